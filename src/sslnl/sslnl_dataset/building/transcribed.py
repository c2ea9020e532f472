"""A source with transcripts and no alignments: as much of it as a set needs, aligned on this machine."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sslnl.alignment.folder import lengths_of, with_transcript
from sslnl.alignment.local.aligned import Aligned, fit_notes, fit_table
from sslnl.loaders.alignments import Alignments, speech_tiers
from sslnl.loaders.formats.audio import check_recording, stated_seconds
from sslnl.loaders.speech import Clip, Corpus
from sslnl.sslnl_dataset.building.paper_rules import PAPER_SPEAKERS, POOL_SECONDS
from sslnl.sslnl_dataset.building.source_speakers import find_speakers
from sslnl.sslnl_dataset.reading.speakers import MIN_SPEAKERS
from sslnl.util.errors import BadAudioError, SslnlError
from sslnl.util.progress import few_warnings, tell
from sslnl.util.wording import count, dropped, duration

ENOUGH_SECONDS = 3600


def has_transcripts(corpus: Corpus) -> bool:
    return any(with_transcript(clip).text for clip in corpus.clips)


def align_locally(
    corpus: Corpus, language: str, dictionary: Path | None, speakers: str | None, seed: int
) -> tuple[Corpus, Alignments, dict[str, Aligned]]:
    """The part of a corpus in one language that was aligned, and its alignments, also by the clip's name."""
    from sslnl.alignment.local.aligner import MAX_MINUTES, LocalAligner  # Numba is slow to import

    aligner = LocalAligner(language, dictionary, corpus.folder)
    voices = pd.DataFrame({"clip": [clip.name for clip in corpus.clips], "level": "phone", "tier": ""})
    known = zip(corpus.clips, find_speakers(corpus, voices, speakers)[0], strict=True)
    with few_warnings("encoding"):
        clips, unreadable = _needed([replace(clip, speaker=speaker) for clip, speaker in known if speaker], seed)
    if not clips:
        raise SslnlError(f"No recording of {corpus.folder} has a speaker, a transcript and whole audio. Add them.")
    lengths = lengths_of(clips, MAX_MINUTES)
    amount = f"{len(clips):,} of {count(len(corpus.clips), 'recording')} ({duration(sum(lengths.values()) / 3600)})"
    tell(f"{corpus.folder} has transcripts and no alignments. Aligning {amount} here; nothing is uploaded.")
    made: dict[str, Aligned] = {}
    aligner.trained(lengths, seed).align(clips, lambda clip, aligned: made.update({clip.name: aligned}))

    made = {clip.name: made[clip.name] for clip in clips}
    notes = [f"Aligned {amount} with {aligner.name}.", *fit_notes(fit_table({n: one.row() for n, one in made.items()}))]
    notes += dropped(unreadable, "as they cannot be decoded")
    tiers = {name: speech_tiers(aligned.tiers, {}, name) for name, aligned in made.items()}
    return replace(corpus, clips=clips), Alignments(tiers, notes, aligner.name), made


def _needed(clips: list[Clip], seed: int) -> tuple[list[Clip], list[str]]:
    """Seeded minutes of each speaker, from the one with most recordings down, until there is an hour.

    With the names of those that were passed over, as they cannot be decoded.
    """
    by_speaker = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(clips)):
        by_speaker[clips[index].speaker].append(index)
    each = POOL_SECONDS * (PAPER_SPEAKERS / max(1, len(by_speaker)) if len(by_speaker) < MIN_SPEAKERS else 1)
    chosen, unreadable, total = {}, [], 0.0
    for indices in sorted(by_speaker.values(), key=len, reverse=True):
        seconds = 0.0
        for index in indices:
            if seconds < each and (clip := with_transcript(clips[index])).text:
                try:
                    seconds += stated_seconds(clip) if clip.span else check_recording(clip.path).seconds
                    chosen[index] = clip
                except BadAudioError:
                    unreadable.append(clip.name)
        if (total := total + min(seconds, each)) >= ENOUGH_SECONDS:
            break
    return [chosen[index] for index in sorted(chosen)], sorted(unreadable)
