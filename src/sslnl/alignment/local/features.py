"""What the aligner hears: cepstra every 5 ms, normalised for each speaker."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from sslnl.evaluate_metrics.tokens import Array

RATE, HOP = 16_000, 80
FRAME_SECONDS = HOP / RATE
STEP = 2  # frames; the search takes every second one, and only the boundaries are set on them all
WINDOW, BANDS, COEFFICIENTS = 320, 26, 13
DEPTH = 60  # dB below a recording's loud frames, under which everything is silence
_END = 40  # steps
_BLOCK = 4096  # frames
_OFFSETS = np.arange(-6, 7, 2)
_SHAPES = np.array([_OFFSETS == 0, _OFFSETS * (abs(_OFFSETS) <= 4) / 10, (_OFFSETS**2 - 16) / 30])
_DYNAMICS = np.kron(_SHAPES.T, np.eye(COEFFICIENTS)).astype(np.float32)
_COARSE_FIRST = np.append(2, 0.85 ** np.arange(COEFFICIENTS - 1))


def cepstra(blocks: Iterable[Array]) -> Array:
    """Frames x coefficients, of samples that come in blocks. Frame i is centred on the i-th hop."""
    margin, powers = (WINDOW - HOP) // 2, []
    rest, taper = np.zeros(margin + 1, np.float32), np.hamming(WINDOW).astype(np.float32)

    def take(samples: Array) -> Array:
        n = max(0, (len(samples) - 1 - WINDOW) // HOP + 1)
        emphasised = samples[1:] - np.float32(0.97) * samples[:-1]
        for start in range(0, n, _BLOCK):
            windows = sliding_window_view(emphasised, WINDOW)[start * HOP : min(n, start + _BLOCK) * HOP : HOP]
            spectra = fft.rfft(windows * taper)
            powers.append((spectra.real**2 + spectra.imag**2) @ _mel_filters())
        return samples[n * HOP :]

    for block in blocks:
        rest = take(np.concatenate([rest, block]))
    take(np.pad(rest, (0, margin)))
    mel = np.concatenate([np.zeros((0, BANDS), np.float32), *powers])
    floor = np.percentile(mel.max(axis=1), 99) * 10 ** (-DEPTH / 10) if len(mel) else 0
    return fft.dct(np.log(mel + np.float32(floor + 1e-20)), norm="ortho")[:, :COEFFICIENTS].copy()


def normalised(of_speaker: Sequence[Array]) -> list[Array]:
    """Each recording at one loudness, and then all by the mean and spread of the frames that are not silence."""
    levelled = [
        frames - np.eye(COEFFICIENTS, dtype=np.float32)[0] * np.percentile(frames[:, 0], 95) for frames in of_speaker
    ]
    speech = np.concatenate([frames[is_sound(frames)][::STEP] for frames in levelled])
    mean, spread = speech.mean(axis=0), speech.std(axis=0) + 1e-3
    return [(frames - mean) / spread for frames in levelled]


def is_sound(frames: Array) -> Array:
    low, high = np.percentile(frames[:, 0], [3, 97])
    return frames[:, 0] >= low + 0.25 * (high - low)


def with_dynamics(frames: Array, step: int = STEP) -> Array:
    """Every `step`-th frame, with the slope and the curvature of each coefficient over the 60 ms around it."""
    rows = np.arange(0, len(frames), step)[:, None] + _OFFSETS
    around = frames[rows.clip(0, len(frames) - 1)].reshape(len(rows), -1)
    return around @ _DYNAMICS


def backgrounds(features: Array) -> Array:
    """What a recording may sound like where nobody speaks: its quietest frames, and those at each of its ends."""
    loudness = features[:, 0]
    lowest, quiet = np.percentile(loudness, [3, 30])
    ends = (end[end[:, 0] <= quiet] for end in (features[:_END], features[-_END:]))
    means = np.array([np.median(frames, axis=0) for frames in (features[loudness <= lowest], *ends) if len(frames)])
    means[:, COEFFICIENTS:] = 0
    return means


def change(frames: Array) -> Array:
    """At the start of each frame, the log of how much the spectrum changes there, against the usual change."""
    padded = np.pad(frames, ((2, 1), (0, 0)), "edge")
    size = np.linalg.norm((padded[2:-1] + padded[3:] - padded[:-3] - padded[1:-2]) * _COARSE_FIRST, axis=1)
    return np.log(size / (np.median(size) + 1e-6) + 0.1)


@cache
def _mel_filters() -> Array:
    edges = 700 * np.expm1(np.linspace(np.log1p(60 / 700), np.log1p(7600 / 700), BANDS + 2))
    hertz = fft.rfftfreq(WINDOW, 1 / RATE)
    return np.array([np.interp(hertz, corners, [0, 1, 0]) for corners in sliding_window_view(edges, 3)], np.float32).T
