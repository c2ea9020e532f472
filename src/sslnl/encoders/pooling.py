"""From a recording and its spans to one vector per span and layer."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sslnl.encoders.protocol import Encoder, Frames, Samples

Pooling = Literal["mean", "max"]
Spans = NDArray[np.int64]  # spans x (start, end), in samples

WINDOW_SECONDS = 30
_STEP_SECONDS = 20
_MIN_CONTEXT_SECONDS = 2


def pool_recording(
    encoder: Encoder, blocks: Iterable[Samples], n_samples: int, spans: Spans, depth: int, pooling: Pooling
) -> list[Frames]:
    """For each of the first `depth` layers, a row per span. Only windows that hold a span are run."""
    rows_in = defaultdict(list)
    for row, (start, end) in enumerate(spans.tolist()):
        rows_in[window_for(encoder, start, end, n_samples)].append(row)
    windows, pooled = sorted(rows_in), []
    for window, audio in zip(windows, cut_windows(blocks, windows), strict=True):
        layers = encoder.frames(np.pad(audio, (0, max(0, encoder.min_samples - len(audio)))), depth)
        pooled.append([pool(frames, spans[rows_in[window]] - window[0], encoder.hop, pooling) for frames in layers])
    order = np.argsort(np.concatenate([rows_in[window] for window in windows]))
    return [np.concatenate(parts)[order] for parts in zip(*pooled, strict=True)]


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
    step = _STEP_SECONDS * encoder.rate // encoder.hop * encoder.hop
    centred = max(0, (start + end - width) // 2)
    first = min(round(centred / step), math.ceil((n_samples - width) / step)) * step
    if first > max(0, start - context) or first + width < min(n_samples, end + context):
        first = centred // encoder.hop * encoder.hop
    return first, min(first + width, n_samples)


def pool(frames: Frames, spans: Spans, hop: int, pooling: Pooling) -> Frames:
    """Pool frames floor(start / hop) up to ceil(end / hop). A span past the last frame takes that frame."""
    first = np.minimum(spans[:, 0] // hop, len(frames) - 1)
    last = np.maximum(-(-spans[:, 1] // hop), first + 1)
    stretches = (frames[a:b] for a, b in zip(first, last, strict=True))
    with np.errstate(invalid="ignore"):  # the caller names the layer that is not finite
        rows = [x.mean(axis=0, dtype=np.float64) if pooling == "mean" else x.max(axis=0) for x in stretches]
    return np.array(rows, dtype=np.float32)
