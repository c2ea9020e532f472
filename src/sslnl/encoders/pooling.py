"""The window that a span is encoded in, and the pooling of its frames."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sslnl.encoders.protocol import Encoder, Frames, Hop, Samples
from sslnl.evaluate_metrics.measure import Reduction
from sslnl.util.errors import SslnlError

Pooling = Literal["mean", "max"]
Spans = NDArray[np.int64]  # spans x (start, end), in samples

MAX_WIDTH = 2**14  # of a layer: the fitted measures hold matrices of width x width
WINDOW_SECONDS = 30
_STEP_SECONDS = 20
_MIN_CONTEXT_SECONDS = 2


def cut_windows(blocks: Iterable[Samples], windows: list[tuple[int, int]]) -> Iterator[Samples]:
    """The samples of each of the sorted windows, holding no more of the recording than one window needs."""
    stream, held, first = iter(blocks), np.empty(0, np.float32), 0
    for start, end in windows:
        while first + len(held) < end and (block := next(stream, None)) is not None:
            keep = min(start, first + len(held))
            held, first = np.concatenate([held[keep - first :], block]), keep
        yield held[start - first : end - first]


def window_for(encoder: Encoder, start: int, end: int, n_samples: int) -> tuple[int, int]:
    """The stretch of a recording that a span is encoded in. It depends on no other span.

    Windows of 30 s start every 20 s, and a span takes the one whose middle is nearest. A span too
    long to keep 2 s on both sides there gets a window centred on itself.
    """
    if n_samples <= encoder.whole_up_to * encoder.rate:
        return 0, n_samples
    width, context = WINDOW_SECONDS * encoder.rate, _MIN_CONTEXT_SECONDS * encoder.rate
    hop, step = _hop_and_step(encoder)
    centred = max(0, (start + end - width) // 2)
    first = min(round(centred / step), math.ceil((n_samples - width) / step)) * step
    if first > max(0, start - context) or first + width < min(n_samples, end + context):
        first = centred // hop * hop
    return first, min(first + width, n_samples)


def tiling_windows(encoder: Encoder, n_samples: int) -> list[tuple[int, int, int]]:
    """The start and end of each window of a recording, and the sample from which it is the most central one."""
    if n_samples <= encoder.whole_up_to * encoder.rate:
        return [(0, n_samples, 0)]
    width, (_, step) = WINDOW_SECONDS * encoder.rate, _hop_and_step(encoder)
    starts = range(0, n_samples - width + step, step)
    return [(start, min(start + width, n_samples), start + (width - step) // 2 if start else 0) for start in starts]


def frames_between(first: int, last: int | None, window_start: int, hop: Hop) -> slice:
    """A window's frames from one sample of the recording to another, or to its end.

    They are counted from the recording's start, so that rounding cannot add up over windows.
    """
    before = round(window_start / hop)
    return slice(round(first / hop) - before, None if last is None else round(last / hop) - before)


def _hop_and_step(encoder: Encoder) -> tuple[int, int]:
    """A window starts on a frame of every layer, where their rates allow that."""
    hop = math.lcm(*(hop.numerator for hop in encoder.hops))
    hop = hop if hop <= encoder.rate else 1
    return hop, _STEP_SECONDS * encoder.rate // hop * hop


def pool_layers(frames: dict[str, Any], spans: Spans, hops: dict[str, Hop], pooling: Reduction) -> dict[str, Any]:
    """`pool` for each layer. A GPU, which is slow to start an operation, takes layers of one rate side by side."""
    on_device = all(not isinstance(x, np.ndarray) and x.ndim == 2 for x in frames.values())
    if pooling == "none" or not on_device or len({(hops[layer], len(x)) for layer, x in frames.items()}) > 1:
        return {layer: pool(x, spans, hops[layer], pooling) for layer, x in frames.items()}
    import torch

    pooled = pool(torch.cat(list(frames.values()), dim=1), spans, hops[next(iter(frames))], pooling)
    ends = np.cumsum([x.shape[1] for x in frames.values()])
    return dict(zip(frames, np.hsplit(pooled, ends[:-1]), strict=True))


def pool(frames: Any, spans: Spans, hop: Hop, pooling: Reduction) -> Frames | list[Frames]:
    """Pool frames floor(start / hop) up to ceil(end / hop). A span past the last frame takes that frame.

    `frames` are an array, or a tensor on a GPU, from where only the outcome is copied. Units are only cut out:
    `pool_units` takes those of all items, since it must know how many different ones there are.
    """
    scaled = spans * hop.denominator
    first = np.minimum(scaled[:, 0] // hop.numerator, len(frames) - 1)
    last = np.clip(-(-scaled[:, 1] // hop.numerator), first + 1, len(frames))
    if frames.ndim == 1:
        frames, pooling = on_host(frames), "none"
    if not isinstance(frames, np.ndarray):
        return _pool_tensor(frames, first, last, pooling)
    stretches = [frames[a:b] for a, b in zip(first, last, strict=True)]
    if pooling == "none":
        return [stretch.copy() for stretch in stretches]
    with np.errstate(invalid="ignore"):  # the caller names the layer that is not finite
        rows = [x.mean(axis=0, dtype=np.float64) if pooling == "mean" else x.max(axis=0) for x in stretches]
    return np.array(rows, dtype=np.float32)


def pool_units(units: Sequence[NDArray[np.integer]] | NDArray[np.object_], pooling: Pooling) -> Frames:
    """As one-hot frames, so the mean is each unit's share of an item. Column i is unit i.

    >>> pool_units([np.array([0, 2, 2, 2]), np.array([1])], "mean")
    array([[0.25, 0.  , 0.75],
           [0.  , 1.  , 0.  ]], dtype=float32)
    """
    flat, lengths = np.concatenate(list(units)), np.array([len(of_item) for of_item in units])
    if flat.max() >= MAX_WIDTH:
        raise SslnlError(
            f"There is a unit {flat.max():,}, and a vector can have {MAX_WIDTH:,} dimensions. Number the units from 0, "
            "or give their vectors."
        )
    counts = np.zeros((len(lengths), flat.max() + 1), np.float32)
    np.add.at(counts, (np.repeat(np.arange(len(lengths)), lengths), flat), 1)
    counts /= lengths[:, None] if pooling == "mean" else np.maximum(counts, 1)
    return counts


def on_host(frames: Any) -> NDArray[Any]:
    return frames if isinstance(frames, np.ndarray) else frames.cpu().numpy()


def _pool_tensor(
    frames: Any, first: NDArray[np.int64], last: NDArray[np.int64], pooling: Reduction
) -> Frames | list[Frames]:
    """All spans in a few operations, since a GPU is slow to start one."""
    import torch

    times = np.arange(len(frames))
    inside = torch.from_numpy((first[:, None] <= times) & (times < last[:, None])).to(frames.device)
    if pooling == "mean":
        return (inside.to(frames.dtype) @ frames / inside.sum(dim=1, keepdim=True)).cpu().numpy()
    span, time = inside.nonzero().T
    if pooling == "none":
        return np.split(frames[time].cpu().numpy(), np.cumsum(last - first)[:-1])
    maxima = frames.new_zeros(len(first), frames.shape[1])
    rows = span[:, None].expand(-1, frames.shape[1])
    return maxima.scatter_reduce(0, rows, frames[time], "amax", include_self=False).cpu().numpy()
