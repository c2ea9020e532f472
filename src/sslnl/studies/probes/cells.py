"""Which combinations of labels a balanced sample can hold."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence

from sslnl.util.wording import count, some

Cell = tuple[str, ...]  # a value of each column
MIN_SPEAKERS = 4  # in a cell: two to train on and two to test on


def full_grid(columns: Sequence[str], speakers: Mapping[Cell, int], target: str) -> tuple[list[Cell], list[str]]:
    """Every combination of as many values as have enough speakers in all of theirs, and why the others are left out.

    There are no cells where a column would keep fewer than two values. The value with the largest
    share of short cells goes first, and the target's last.

    >>> full_grid(["gender"], {("female",): 9, ("male",): 30, ("other",): 1}, "gender")
    ([('female',), ('male',)], ['gender other has 1 speaker'])
    """
    levels = [sorted({cell[i] for cell in speakers}) for i in range(len(columns))]
    full = [cell for cell, n in speakers.items() if n >= MIN_SPEAKERS]
    reasons: list[str] = []
    while speakers and min(map(len, levels)) >= 2:
        size = math.prod(map(len, levels))
        if len(full) == size:
            return sorted(full), reasons
        has = Counter(pair for cell in full for pair in enumerate(cell))
        spare = [i for i, values in enumerate(levels) if len(values) > 2] or range(len(levels))
        shares = {(i, value): has[i, value] * len(levels[i]) / size for i in spare for value in levels[i]}
        worst = min(shares, key=lambda pair: (shares[pair], columns[pair[0]] == target))
        hopeless = [(i, value) for i, values in enumerate(levels) for value in values if not has[i, value]]
        gone = [pair for pair in hopeless if pair in shares] or hopeless or [worst]
        reasons += [_why(columns, levels, speakers, *pair) for pair in gone]
        for i, value in gone:
            levels[i].remove(value)
        kept = list(map(set, levels))
        full = [cell for cell in full if all(map(set.__contains__, kept, cell, strict=True))]
    alone = [
        f"{column} has only {some(values) or 'empty cells'}"
        for column, values in zip(columns, levels, strict=True)
        if len(values) < 2
    ]
    return [], reasons or alone


def cell_name(columns: Sequence[str], cell: Cell) -> str:
    return ", ".join(f"{column} {value}" for column, value in zip(columns, cell, strict=True))


def _why(columns: Sequence[str], levels: list[list[str]], speakers: Mapping[Cell, int], i: int, value: str) -> str:
    cells = itertools.product(*levels[:i], [value], *levels[i + 1 :])
    short = next((cell for cell in cells if speakers.get(cell, 0) < MIN_SPEAKERS), ())
    others = cell_name([*columns[:i], *columns[i + 1 :]], short[:i] + short[i + 1 :])
    return f"{columns[i]} {value} has {count(speakers.get(short, 0), 'speaker')}" + (others and f" with {others}")
