"""Clips whose audio has been checked, with their normalised text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslnl.core.corpus import Recording
from sslnl.core.errors import BadAudioError
from sslnl.core.files import digest
from sslnl.core.progress import run_all
from sslnl.core.speech import Clip
from sslnl.loaders.formats.audio import check_recording
from sslnl.loaders.text import normalise

_PAST_THE_END = 0.5  # seconds that a transcriber's last stretch may overshoot


@dataclass(frozen=True)
class Utterance:
    clip: Clip
    file: str  # relative to its source
    text: str
    seconds: float
    key: str  # identifies the audio, whatever its name


def checked(clips: Sequence[Clip], folder: Path, label: str) -> tuple[list[Utterance], list[str]]:
    """The clips that can be used, and what is wrong with the others."""

    def check(path: Path) -> Recording | str:
        try:
            return check_recording(path)
        except BadAudioError as error:
            return str(error)

    paths = list(dict.fromkeys(clip.path for clip in clips))
    recordings = dict(zip(paths, run_all(check, paths, f"Checking {label}"), strict=True))
    found, faults = [], {}
    for clip in clips:
        if isinstance(recording := recordings[clip.path], str):
            faults[clip.path] = recording
            continue
        start, end = clip.span or (0, recording.seconds)
        if clip.channel > recording.channels or end > recording.seconds + _PAST_THE_END or start >= recording.seconds:
            faults[clip.path] = (
                f"{clip.path} has no channel {clip.channel or 1} up to {end:.2f} s, which its transcript names: it has "
                f"{recording.channels}, of {recording.seconds:.2f} s. Is it another cut of the audio?"
            )
            continue
        end = min(end, recording.seconds)
        clip = replace(clip, span=(start, end)) if clip.span else clip
        key = digest(recording.digest, clip.channel if recording.channels > 1 else 0, clip.span)[:20]
        found.append(Utterance(clip, clip.path.relative_to(folder).as_posix(), normalise(clip.text), end - start, key))
    return found, list(faults.values())
