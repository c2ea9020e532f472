"""A user's arrays as layers of frames, and whether their length fits the audio."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslnl.encoders.pooling import MAX_WIDTH
from sslnl.util.errors import SslnlError

MAX_FRAME_RATE = 48_000
_SLACK_FRAMES, _SLACK_SECONDS = 3, 0.08  # models lose or add frames at the ends, and MP3 decoders differ
_USUAL_RATES = (6.25, 10, 12.5, 20, 25, 40, 50, 62.5, 75, 80, 100, 200)


def frame_rate(value: object, of: str) -> Fraction:
    """From a number, or from text such as `12,5`, `50 Hz` or `44100/512`."""
    text = str(value).lower().removesuffix("hz").replace(",", ".")
    try:
        numerator, _, denominator = text.partition("/")
        rate = Fraction(float(numerator) / float(denominator or 1)).limit_denominator(10_000)
    except ValueError, ArithmeticError:
        rate = Fraction(0)
    if not 1 <= rate <= MAX_FRAME_RATE:
        raise SslnlError(
            f"{of}: the frame rate is {value}. Give frames a second, from 1 to {MAX_FRAME_RATE:,}: 50 for 20 ms frames."
        )
    return rate


def stacked_layers(array: NDArray[Any]) -> list[NDArray[Any]]:
    """Each as frames x dimensions or, for units, as frames. A batch of one is taken out.

    >>> [layer.shape for layer in stacked_layers(np.zeros((2, 1, 50, 8)))]
    [(50, 8), (50, 8)]
    >>> [layer.shape for layer in stacked_layers(np.zeros((50, 1), int))]
    [(50,)]
    """
    if array.dtype.kind not in "fiu" or not array.ndim or not array.size:
        raise SslnlError(f"holds {array.dtype} of shape {array.shape}. Give frames x dimensions, or units")
    is_units = array.dtype.kind != "f"
    if is_units and array.ndim > 1 and array.shape[-1] == 1:
        array = array[..., 0]
    elif not is_units and array.ndim == 1:  # one number a frame, such as F0
        array = array[:, None]
    n_axes = 1 if is_units else 2
    if sum(length > 1 for length in array.shape[:-n_axes]) > 1:
        raise SslnlError(f"has the shape {array.shape}. Give {_axes(is_units)}, or layers x {_axes(is_units)}")
    return list(array.reshape(-1, *array.shape[-n_axes:]))


def check_values(frames: NDArray[Any]) -> None:
    if frames.ndim == 1:
        if frames.min() < 0:
            raise SslnlError(f"has a unit {frames.min()}. Integers are read as units, from 0: cut off any padding")
    elif frames.shape[1] > MAX_WIDTH:
        raise SslnlError(f"has {frames.shape[1]:,} dimensions. Reduce them to {MAX_WIDTH:,} or fewer")
    elif not np.isfinite(frames).all():
        first = np.isfinite(frames).all(axis=1).argmin()
        raise SslnlError(f"has NaN or infinity, first in frame {first}. Make it again, in float32")


def check_length(frames: NDArray[Any], shape: tuple[int, ...], seconds: float, rate: Fraction) -> None:
    """`frames` are one layer of an array of this `shape`."""
    if _fits(len(frames), seconds, rate):
        return
    fault = f"has {len(frames):,} frames for {seconds:.2f} s, where {float(rate):g} a second give {seconds * rate:,.0f}"
    if any(length > 1 and _fits(length, seconds, rate) for length in shape):
        axes = _axes(frames.ndim == 1)
        raise SslnlError(f"{fault}. Its shape is {shape}: if the axes are swapped, give {axes}, or layers x {axes}")
    exact = len(frames) / seconds
    usual = [usual for usual in _USUAL_RATES if _fits(len(frames), seconds, Fraction(usual))]
    fitting = min(usual, key=lambda usual: abs(math.log(usual / exact)), default=round(exact, 1))
    raise SslnlError(f"{fault}. A rate of {fitting:g} would fit, unless the frames are padded or of other audio")


def width_of(frames: NDArray[Any]) -> str:
    return "units" if frames.ndim == 1 else f"{frames.shape[1]:,} dimensions"


def as_computed(frames: NDArray[Any]) -> NDArray[Any]:
    """In the types that models give."""
    with np.errstate(over="ignore"):  # what does not fit becomes infinite, and is refused as that
        return frames.astype(np.int64 if frames.ndim == 1 else np.float32, copy=False)


def _fits(n_frames: int, seconds: float, rate: Fraction) -> bool:
    return abs(n_frames - seconds * rate) <= max(_SLACK_FRAMES, _SLACK_SECONDS * rate)


def _axes(is_units: bool) -> str:
    return "frames" if is_units else "frames x dimensions"
