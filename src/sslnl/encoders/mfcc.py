"""MFCCs: the baseline that no learning went into."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from sslnl.encoders.given.encoder import GivenEncoder
from sslnl.encoders.protocol import Frames, Samples
from sslnl.util.files import digest

SETTINGS = {"rate": 16_000, "window": 400, "hop": 160, "fft": 512, "bands": 40, "coefficients": 13, "version": 1}


class MfccEncoder(GivenEncoder):
    """13 coefficients with first and second differences, from 25 ms windows every 10 ms."""

    name = architecture = "mfcc"
    layers = ("mfcc",)
    rate, hops = SETTINGS["rate"], (SETTINGS["hop"],)
    key = digest("mfcc", SETTINGS)

    def frames(self, audio: Samples, depth: int) -> list[Frames]:
        return [np.stack([self._frames(row) for row in audio])]

    def _frames(self, audio: Samples) -> Frames:
        width, hop = SETTINGS["window"], SETTINGS["hop"]
        emphasised = np.append(audio[:1], audio[1:] - 0.97 * audio[:-1]).astype(np.float64)
        # Window i is centred on the i-th hop, which is the stretch that pooling takes it for.
        margin = (width - hop) // 2
        padded = np.pad(emphasised, (margin, margin + -len(audio) % hop))
        windows = sliding_window_view(padded, width)[::hop] * np.hamming(width)
        power = np.abs(fft.rfft(windows, SETTINGS["fft"])) ** 2
        log_mel = np.log(np.maximum(power @ _mel_filters().T, 1e-10))
        cepstra = fft.dct(log_mel, norm="ortho")[:, : SETTINGS["coefficients"]]
        first = _slope(cepstra)
        return np.hstack([cepstra, first, _slope(first)]).astype(np.float32)


def _mel_filters() -> NDArray[np.float64]:
    """Triangles spaced evenly on the HTK mel scale, up to half the sampling rate."""
    edges = 700 * np.expm1(np.linspace(0, np.log1p(SETTINGS["rate"] / 2 / 700), SETTINGS["bands"] + 2))
    hertz = fft.rfftfreq(SETTINGS["fft"], 1 / SETTINGS["rate"])
    return np.array([np.interp(hertz, corners, [0, 1, 0]) for corners in sliding_window_view(edges, 3)])


def _slope(frames: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least-squares slope over five frames."""
    x = np.pad(frames, ((2, 2), (0, 0)), mode="edge")
    return (x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10
