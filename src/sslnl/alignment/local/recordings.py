"""The recordings of a corpus with their words: a sample to learn from, and batches of one speaker."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sslnl.alignment.local.features import RATE, cepstra
from sslnl.alignment.local.lexicon import Word
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.formats.audio import read_audio, read_clip
from sslnl.loaders.speech import Clip
from sslnl.util.errors import BadAudioError

TRAINING_SECONDS = 1200
_BATCH_SECONDS = 600  # of one speaker, who is normalised and adapted to on so much at a time


@dataclass(frozen=True)
class Recording:
    clip: Clip
    words: list[Word]
    seconds: float

    @property
    def speaker(self) -> str:
        return self.clip.speaker or self.clip.name

    def cepstra(self) -> Array:
        clip = self.clip
        with np.errstate(invalid="ignore", over="ignore"):
            frames = cepstra([read_clip(clip, RATE)] if clip.span else read_audio(clip.path, RATE, clip.channel))
        if not np.isfinite(frames).all():
            raise BadAudioError(clip.path, "has samples that are not numbers. Replace it with a whole audio file.")
        return frames


def training_sample(recordings: list[Recording], seed: int) -> list[Recording]:
    """Seeded, and from each speaker in turn."""
    taken: dict[str, float] = defaultdict(float)
    turns = {}
    for index in np.random.default_rng(seed).permutation(len(recordings)):
        turns[index] = taken[recordings[index].speaker]
        taken[recordings[index].speaker] += recordings[index].seconds
    order = sorted(turns, key=turns.__getitem__)
    before = np.cumsum([0, *(recordings[index].seconds for index in order)])
    return [recordings[index] for index in sorted(order[: np.searchsorted(before, TRAINING_SECONDS)])]


def batches_of(recordings: Sequence[Recording]) -> Iterator[list[Recording]]:
    """Each of one speaker, and of about equal length."""
    by_speaker = defaultdict(list)
    for recording in recordings:
        by_speaker[recording.speaker].append(recording)
    for of_speaker in by_speaker.values():
        n = min(len(of_speaker), 1 + int(sum(recording.seconds for recording in of_speaker) / _BATCH_SECONDS))
        yield from (of_speaker[i::n] for i in range(n))
