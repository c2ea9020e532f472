"""Where a recording has speech, going by its loudness."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

RATE = 16_000
FRAME = 320  # samples
_CLICK_FRAMES = 3  # a sound this short is not speech
_SILENT_DB = -70


def levels(blocks: Iterable[NDArray[np.float32]]) -> NDArray[np.float32]:
    """The level of each whole frame of 20 ms, in dB below full scale."""
    decibels, rest = [np.empty(0, np.float32)], np.empty(0, np.float32)
    for block in blocks:
        whole, rest = np.split(samples := np.concatenate([rest, block]), [len(samples) // FRAME * FRAME])
        with np.errstate(invalid="ignore", over="ignore"):
            decibels.append(10 * np.log10(whole.reshape(-1, FRAME).var(axis=1) + 1e-12))
    return np.concatenate(decibels)


def snippet_starts(level: NDArray[np.float32], frames: int) -> list[int]:
    """The first frames of stretches this long, side by side between the first and the last speech.

    Speech is within 25 dB of the loudest part and 10 dB above the noise, or else within 10 dB of the
    loudest part. A stretch of which under a quarter is speech is left out.

    >>> snippet_starts(np.repeat(np.float32([-60, -20, -60]), [30, 250, 40]), 100)
    [30, 130]
    """
    if len(level) < frames:
        return []
    level = ndimage.median_filter(level, 2 * _CLICK_FRAMES + 1, mode="mirror")
    loudest, noise = level.max(), np.percentile(level, 10)
    speech = level >= np.maximum(min(max(loudest - 25, noise + 10), loudest - 10), _SILENT_DB)
    if not len(heard := np.flatnonzero(speech)):
        return []
    starts = range(heard[0], heard[-1] + 2 - frames, frames)
    return [start for start in starts if speech[start : start + frames].mean() >= 0.25]
