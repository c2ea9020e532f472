"""Tables, the same for the page, the terminal and the card."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.results.records import TaskRecord


class Cell(NamedTuple):
    value: str
    interval: str = ""
    clear: bool = False  # a difference beyond noise
    layer: str = ""
    note: str = ""


Row = Sequence[str | Cell]


@dataclass(frozen=True)
class Table:
    """One without rows is not shown."""

    headers: Sequence[str]
    rows: Sequence[Row]
    title: str = ""
    hint: str = ""
    n_names: int = 1  # the first columns, which say what a row is of
    groups: Sequence[str] = ()  # for each other column, a header that it shares with its neighbours
    right: Collection[str] = ()  # the headers of columns that are aligned to the right
    stacked: bool = False  # intervals stand below their scores
    headed: bool = False  # where room is short, the first column becomes headings among the rows
    has_verdicts: bool = False  # its last column must stay in sight, however narrow the screen
    warns: bool = False  # the hint must be read wherever the numbers are

    def cells(self) -> Iterator[list[Cell]]:
        return ([Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows)


def number(value: float) -> str:
    return f"{value:z.3f}".replace("-", "−")


def percent(value: float) -> str:
    return f"{100 * value:z.1f}".replace("-", "−")


def p_value(p: float) -> str:
    """Empty for NaN. One under 0.05 is never rounded up to that."""
    if math.isnan(p):
        return ""
    if not 0.001 <= p <= 0.999:
        return "< 0.001" if p < 0.001 else "> 0.999"
    return f"{min(p, 0.049) if p < 0.05 else p:.3f}"


def cell_of(estimate: Estimate, written: Callable[[float], str], *, difference: bool = False) -> Cell:
    if estimate.ci_low is None or estimate.ci_high is None:
        return Cell(written(estimate.score), "no interval")
    interval = f"{written(estimate.ci_low)} to {written(estimate.ci_high)}"
    return Cell(written(estimate.score), interval, difference and estimate.ci_low > 0)


def commonest(counts: Iterable[tuple[str, int]], n: int) -> str:
    """Such as `a → b (3), c → d (2)`, with lines breaking only after a comma."""
    first = sorted(counts, key=lambda item: -item[1])[:n]
    return ", ".join(f"{what} ({times})".replace(" ", "\N{NO-BREAK SPACE}") for what, times in first) or "none"


def tokens_cell(task: TaskRecord) -> Cell:
    """How many a task rests on, and how many it leaves out."""
    counts, form = task.counts, "{tokens:,}"
    if "train" in counts:
        form = "{train:,} train, {test:,} test"
    elif "folds" in counts:
        form = "{tokens:,} in {folds} folds"
    return Cell(form.format_map(counts), note=f"{counts['left_out']:,} left out" if counts.get("left_out") else "")
