"""ZeroSpeech's ABX error rate, on frames or units."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sslnl.evaluate_metrics.abx_cells import AbxDesign, ContrastError, mean_error
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.tokens import Array

_TILE_FRAMES = 1024  # each way, so that their distances stay in the CPU's cache
_ITEMS_AT_ONCE = 4096  # of other speakers

_Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
_Cells = tuple[Array, Array]
_NO_CELLS = np.empty((0, 4), np.int16), np.empty(0, np.float32)


class ItemFrames(NamedTuple):
    frames: Array  # float32 frames x dimensions, or units
    starts: Array  # of each item, in frames
    lengths: Array


def frame_abx(design: AbxDesign, items: ItemFrames, each: _Map = map) -> tuple[Estimate, list[ContrastError]]:
    """The share of triplets in which X is nearer to B than to A, which has X's phone. A tie counts half.

    From 0 to 1; lower is better, and chance is 0.5. Items are compared by DTW: on the angles between their frames, or
    on whether their units are the same. Schatz et al. (2013).

    >>> phones, one = np.array(["a", "a", "b", "b"]), np.zeros(4)
    >>> units = ItemFrames(np.array([1, 1, 1, 2]), starts=np.arange(4), lengths=np.ones(4, int))
    >>> frame_abx(AbxDesign.of(phones, speakers=one, contexts=one, across=False), units)[0].score
    0.5
    """
    contexts = list(itertools.pairwise(design.contexts.tolist()))
    over_contexts, over_blocks = (each, map) if len(contexts) > 1 else (map, each)

    def of_context(blocks: tuple[int, int]) -> _Cells:
        context = _Context(design, items, *blocks)
        of_block = context.across if design.across else context.within
        return _joined(itertools.chain(*over_blocks(of_block, filter(design.has_contrast.item, range(*blocks)))))

    return mean_error(design, *_joined(over_contexts(of_context, contexts)))


def _joined(parts: Iterable[_Cells]) -> _Cells:
    cells, errors = zip(_NO_CELLS, *parts, strict=True)
    return np.concatenate(cells), np.concatenate(errors)


class _Context:
    """One context's items, with their frames side by side."""

    def __init__(self, design: AbxDesign, items: ItemFrames, first_block: int, end_block: int) -> None:
        from sslnl.evaluate_metrics import dtw  # Numba is slow to import, and every report imports this module

        self.dtw = dtw
        self.design, self.end_block, self.first = design, end_block, design.bounds[first_block]
        chosen = design.items[self.first : design.bounds[end_block]]
        lengths = items.lengths[chosen]
        self.bounds = np.append(0, lengths.cumsum())  # of the items, in frames
        rows = np.repeat(items.starts[chosen] - self.bounds[:-1], lengths) + np.arange(self.bounds[-1])
        if items.frames.ndim == 1:
            self.frames = items.frames[rows]
        else:
            self.frames, is_zero = self.dtw.unit_frames(items.frames, rows)
            if is_zero.any():  # they are equal to each other, and at a right angle to all else
                self.frames = np.column_stack([self.frames, is_zero])

    def within(self, block: int) -> list[_Cells]:
        start, end = self.design.bounds[block : block + 2]
        distances = np.zeros((end - start, end - start), np.float32)
        self._warp((start, end), (start, end), distances, distances)
        return [self.dtw.cells_within(distances, self.design.phones[start:end], self.design.speakers[block])]

    def across(self, block: int) -> list[_Cells]:
        """With each later block."""
        bounds, phones, speakers, parts = self.design.bounds, self.design.phones, self.design.speakers, []
        start, end = bounds[block : block + 2]
        for first, last in _runs(bounds, block + 1, self.end_block, _ITEMS_AT_ONCE):
            shape, theirs = (end - start, bounds[last] - bounds[first]), phones[bounds[first] : bounds[last]]
            forward, backward = np.empty(shape, np.float32), np.empty(shape[::-1], np.float32)
            self._warp((start, end), (bounds[first], bounds[last]), forward, backward)
            others = theirs, bounds[first : last + 1], speakers[first:last]
            parts.append(self.dtw.cells_across(forward, backward, phones[start:end], speakers[block], *others))
        return parts

    def _warp(self, rows: tuple[int, int], columns: tuple[int, int], forward: Array, backward: Array) -> None:
        """Between two ranges of the design's items, a tile at a time."""
        (row, row_end), (column, column_end) = ((a - self.first, b - self.first) for a, b in (rows, columns))
        is_square = rows == columns
        for top, bottom in _runs(self.bounds, row, row_end, _TILE_FRAMES):
            for left, right in _runs(self.bounds, top if is_square else column, column_end, _TILE_FRAMES):
                of_rows, of_columns = self.bounds[top : bottom + 1], self.bounds[left : right + 1]
                x, y = self.frames[of_rows[0] : of_rows[-1]], self.frames[of_columns[0] : of_columns[-1]]
                if x.ndim == 1:
                    between = (x[:, None] != y).astype(np.float32)
                else:
                    self.dtw.to_angles(between := x @ y.T)
                self.dtw.warp(
                    between, of_rows, of_columns, forward, backward, (top - row, left - column), bool(is_square)
                )


def _runs(bounds: Array, start: int, end: int, size: int) -> Iterator[tuple[int, int]]:
    """The parts from `start` to `end`, which have these `bounds`, in runs of up to that size or else of one part."""
    while start < end:
        fitting = end if bounds[end] - bounds[start] <= size else bounds.searchsorted(bounds[start] + size, "right") - 1
        stop = max(start + 1, int(fitting))
        yield start, stop
        start = stop
