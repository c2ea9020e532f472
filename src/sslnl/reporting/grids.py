"""Tables of percentages with intervals, the same on the page and in the terminal."""

from dataclasses import dataclass
from typing import NamedTuple

from sslnl.evaluate_metrics.estimate import Estimate


class Cell(NamedTuple):
    value: str
    interval: str = ""
    clear: bool = False  # a difference beyond noise


@dataclass(frozen=True)
class Grid:
    title: str
    hint: str
    corner: list[str]  # the headers of the rows' names
    columns: list[tuple[str, str]]  # a header over several columns, which may be empty, and the column's own
    rows: list[tuple[list[str], list[Cell]]]
    in_terminal: bool = True
    warns: bool = False  # the hint must be read wherever the numbers are


def percent(value: float) -> str:
    return f"{100 * value:z.1f}".replace("-", "−")


def cell_of(estimate: Estimate | None, *, difference: bool = False) -> Cell:
    if estimate is None:
        return Cell("")
    if estimate.ci_low is None or estimate.ci_high is None:
        return Cell(percent(estimate.score), "no interval")
    interval = f"{percent(estimate.ci_low)} to {percent(estimate.ci_high)}"
    return Cell(percent(estimate.score), interval, difference and estimate.ci_low > 0)
