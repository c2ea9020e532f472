"""Clips whose audio has been checked, with their normalised text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslnl.loaders.formats.audio import check_recordings
from sslnl.loaders.formats.stm import OPTIONAL
from sslnl.loaders.speech import Choices, Clip
from sslnl.loaders.text import normalise
from sslnl.util.errors import BadAudioError, SslnlError
from sslnl.util.files import digest

_MOST_LETTERS_A_SECOND = 100  # fast speech has some 25
_PAST_THE_END = 0.5  # seconds that a transcriber's last stretch may overshoot


@dataclass(frozen=True)
class Utterance:
    clip: Clip
    file: str  # relative to its source
    text: str
    seconds: float
    key: str  # identifies the audio, whatever its name
    choices: Choices = ()  # normalised, where `text` is not the only right transcript


def checked(clips: Sequence[Clip], folder: Path, label: str, language: str) -> tuple[list[Utterance], list[str]]:
    """The clips that can be used, and what is wrong with the others."""
    recordings = check_recordings((clip.path for clip in clips), f"Checking {label}")
    utterances, faults, n_silent = [], {}, 0
    for clip in clips:
        if isinstance(recording := recordings[clip.path], BadAudioError):
            faults[clip.path] = str(recording)
            continue
        start, end = clip.span or (0, recording.seconds)
        if clip.channel > recording.channels or end > recording.seconds + _PAST_THE_END or start >= recording.seconds:
            faults[clip.path] = (
                f"{clip.path} has no channel {clip.channel or 1} up to {end:.2f} s, which its transcript names: it has "
                f"{recording.channels}, of {recording.seconds:.2f} s. Is it another cut of the audio?"
            )
            continue
        if clip.text and (fault := recording.wrong_channel(clip.channel)):
            faults[clip.path] = f"{clip.path} {fault} Mend the channel, or save that one alone."
            continue
        n_silent += bool(clip.text) and clip.channel in recording.silent
        end = min(end, recording.seconds)
        clip = replace(clip, span=(start, end)) if clip.span else clip
        key = digest(recording.digest, clip.channel if recording.channels > 1 else 0, clip.span)[:20]
        choices = tuple(
            tuple(way if way == OPTIONAL else normalise(way, language) for way in part) for part in clip.choices
        )
        file = clip.path.relative_to(folder).as_posix()
        utterances.append(Utterance(clip, file, normalise(clip.text, language), end - start, key, choices))
    if n_silent > len(utterances) / 2:
        raise SslnlError(
            f"Most recordings of {label} are silent, but have a transcript. Save them again from their source."
        )
    if sum(len(u.text) > _MOST_LETTERS_A_SECOND * u.seconds for u in utterances) > len(utterances) / 2:
        raise SslnlError(
            f"Most utterances of {label} are far too short for their words. Are the times in minutes, or in another "
            "unit? Give seconds."
        )
    return utterances, list(faults.values())
