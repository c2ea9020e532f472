"""The inner loops of ABX on frames, compiled by Numba: distances between frames, DTW, and counting triplets."""

import numpy as np
from numba import njit

from sslnl.evaluate_metrics.tokens import Array

# arccos(x) = sqrt(1 - x) times this polynomial, to 2e-8, for x from 0 to 1 (Abramowitz and Stegun, 4.4.46).
_ARCCOS = (
    -0.0012624911, 0.0066700901, -0.0170881256, 0.0308918810, -0.0501743046, 0.0889789874, -0.2145988016, 1.5707963050,
)  # fmt: skip
_ANGLE = tuple(np.float32(coefficient / np.pi) for coefficient in _ARCCOS)


@njit(nogil=True, cache=True, fastmath=True)
def unit_frames(frames: Array, rows: Array) -> tuple[Array, Array]:
    """These rows at length 1, and which of them are zero."""
    unit, is_zero = np.empty((len(rows), frames.shape[1]), np.float32), np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        frame, squares = frames[row], 0.0
        for j in range(len(frame)):
            squares += np.float64(frame[j]) * frame[j]
        is_zero[i] = squares == 0
        scale = np.float32(1 / np.sqrt(squares) if squares else 0)
        for j in range(len(frame)):
            unit[i, j] = frame[j] * scale
    return unit, is_zero


@njit(nogil=True, cache=True, fastmath=True)
def to_angles(cosines: Array) -> None:
    """arccos / pi, in place. The library's arccos takes one number at a time, and would take longer than all else."""
    flat, one = cosines.reshape(-1), np.float32(1)
    for i in range(len(flat)):
        x = min(abs(flat[i]), one)
        angle = _ANGLE[0] * x + _ANGLE[1]
        angle = (((((angle * x + _ANGLE[2]) * x + _ANGLE[3]) * x + _ANGLE[4]) * x + _ANGLE[5]) * x + _ANGLE[6]) * x
        angle = (angle + _ANGLE[7]) * np.sqrt(one - x)
        flat[i] = angle if flat[i] >= 0 else one - angle


@njit(nogil=True, cache=True)
def warp(
    between: Array, rows: Array, columns: Array, forward: Array, backward: Array, at: tuple[int, int], upper: bool
) -> None:
    """DTW between each item of the rows and each of the columns, from the distances `between` their frames.

    `rows` and `columns` are the items' bounds in frames. `forward[r, c]` gets the distance with the row's item as X,
    and `backward[c, r]` with the column's, both counted from `at`. They share their costs, and differ only in which
    path a tie takes. With `upper`, only pairs with c > r are taken.
    """
    longest = np.diff(columns).max()
    cost, steps, steps_back = np.empty(longest), np.empty(longest, np.int64), np.empty(longest, np.int64)
    for r in range(len(rows) - 1):
        first, end = rows[r] - rows[0], rows[r + 1] - rows[0]
        for c in range(max(0, at[0] + r + 1 - at[1]) if upper else 0, len(columns) - 1):
            start, n = np.uint64(columns[c] - columns[0]), np.uint64(columns[c + 1] - columns[c])
            total = 0.0
            for j in range(n):
                total += between[np.uint64(first), start + j]
                cost[j], steps[j], steps_back[j] = total, j + 1, j + 1
            length = length_back = steps[n - np.uint64(1)]
            for i in range(np.uint64(first + 1), np.uint64(end)):
                diagonal, of_diagonal, of_diagonal_back = np.inf, 0, 0
                total, length, length_back = np.inf, 0, 0  # of the cell to the left
                for j in range(n):
                    above, of_above, of_above_back = cost[j], steps[j], steps_back[j]
                    length = length if total <= above else of_above
                    length_back = of_above_back if above <= total else length_back
                    straight = min(total, above)
                    length = 1 + (of_diagonal if diagonal <= straight else length)
                    length_back = 1 + (of_diagonal_back if diagonal <= straight else length_back)
                    total = min(diagonal, straight) + between[i, start + j]
                    cost[j], steps[j], steps_back[j] = total, length, length_back
                    diagonal, of_diagonal, of_diagonal_back = above, of_above, of_above_back
            forward[at[0] + r, at[1] + c] = total / length
            backward[at[1] + c, at[0] + r] = total / length_back


@njit(nogil=True, cache=True)
def cells_within(distances: Array, phones: Array, speaker: int) -> tuple[Array, Array]:
    """The cells of one speaker's items, which are sorted by phone, and each one's error rate.

    A cell is the speaker of A and B, the speaker of X, the phone of A and X, and that of B.
    """
    cells, errors = _empty(len(np.unique(phones)) ** 2)
    n = _count(distances, 0, 0, phones, phones, (speaker, speaker), cells, errors, 0)
    return cells[:n], errors[:n]


@njit(nogil=True, cache=True)
def cells_across(
    forward: Array, backward: Array, phones: Array, speaker: int, their_phones: Array, bounds: Array, others: Array
) -> tuple[Array, Array]:
    """The same between one speaker and each of some `others`, in both directions. `bounds` are those of their items."""
    cells, errors = _empty(2 * len(np.unique(phones)) * len(their_phones))
    n = 0
    for i, other in enumerate(others):
        first = bounds[i] - bounds[0]
        theirs = their_phones[first : bounds[i + 1] - bounds[0]]
        n = _count(forward, 0, first, phones, theirs, (other, speaker), cells, errors, n)
        n = _count(backward, first, 0, theirs, phones, (speaker, other), cells, errors, n)
    return cells[:n].copy(), errors[:n].copy()


@njit(nogil=True, cache=True)
def _empty(n_cells: int) -> tuple[Array, Array]:
    return np.empty((n_cells, 4), np.int16), np.empty(n_cells, np.float32)


@njit(nogil=True, cache=True)
def _count(
    distances: Array, row: int, column: int, x_phones: Array, phones: Array, speakers: tuple[int, int],
    cells: Array, errors: Array, n: int,
) -> int:  # fmt: skip
    """Add cells after the first n. X's items start at `row` of the distances, and those of A and B at `column`."""
    if phones[0] == phones[-1]:
        return n
    is_within, halves, x_end = speakers[0] == speakers[1], np.empty(len(phones), np.int64), 0
    while (x_start := x_end) < len(x_phones):
        phone = x_phones[x_start]
        x_end = np.searchsorted(x_phones, phone, side="right")
        a_start, a_end = np.searchsorted(phones, phone), np.searchsorted(phones, phone, side="right")
        n_pairs = (x_end - x_start) * (a_end - a_start - is_within)
        if n_pairs <= 0:
            continue
        halves[:] = 0  # for each B, 2 for each wrong triplet and 1 for each tie
        for x in range(x_start, x_end):
            from_x = distances[row + x][column : column + len(phones)]
            for a in range(a_start, a_end):
                if not (is_within and a == x):
                    to_a = from_x[a]
                    for b in range(len(phones)):
                        halves[b] += (to_a > from_x[b]) + (to_a >= from_x[b])
        b_end = 0
        while (b_start := b_end) < len(phones):
            b_end = np.searchsorted(phones, phones[b_start], side="right")
            if phones[b_start] != phone:
                cells[n, 0], cells[n, 1], cells[n, 2], cells[n, 3] = speakers[0], speakers[1], phone, phones[b_start]
                errors[n] = halves[b_start:b_end].sum() / (2 * n_pairs * (b_end - b_start))
                n += 1
    return n
