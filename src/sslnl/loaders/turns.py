"""Transcribed chunks -> longer stretches of one speaker."""

from collections.abc import Callable, Iterable

from sslnl.loaders.speech import Interval

MAX_GAP = 0.5


def joined[Who: (int, str)](
    chunks: Iterable[tuple[Interval, Who]], is_full: Callable[[list[Interval], Interval], bool] = lambda *_: False
) -> list[tuple[Who, list[Interval]]]:
    """One speaker's chunks go together while at most 0.5 s, and no chunk of another, lies between them.

    `is_full` tells whether a stretch takes no further chunk.
    """
    stretches: list[tuple[Who, list[Interval]]] = []
    for chunk, who in sorted(chunks, key=lambda pair: (pair[0].start, pair[1])):
        last, so_far = stretches[-1] if stretches else (None, [])
        if last == who and chunk.start - so_far[-1].end <= MAX_GAP and not is_full(so_far, chunk):
            so_far.append(chunk)
        else:
            stretches.append((who, [chunk]))
    return stretches
