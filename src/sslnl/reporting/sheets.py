"""Panels in rows of the figure's width, on as many pages as they take, each with the legend."""

import itertools
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from sslnl.reporting.drawing import PaperFigure
from sslnl.reporting.style import LETTER, LINE, sheet_size, shortened, wrapped

type Legend = Sequence[tuple[Artist, str]]
_HEADING = 0.17  # inches
_HANDLE = 0.42  # inches of a legend's entry, besides its text


class Panel[Item](NamedTuple):
    item: Item
    ax: Axes
    inches: float  # its width, with its labels
    starts_a_row: bool


def sheets[Item](
    groups: Sequence[tuple[str, Sequence[Item]]], width: float, height: float, legend: Legend = (), *, grows: float = 0
) -> Iterator[tuple[Figure, list[Panel[Item]]]]:
    """Each group of items has its own rows, under a heading that may be empty. A panel has at least these inches.

    One that gets more width also gets the share `grows` of that in height.
    """
    total, page_height = sheet_size()
    longest = max(len(items) for _, items in groups)
    columns = ceil(longest / ceil(longest / max(1, int(total / width + 0.02))))
    labels = [wrapped(label, total - _HANDLE - 0.1) for _, label in legend]
    per_line, legend_height = _legend_shape(labels, total)
    room = max(1.5, page_height - legend_height)
    height = min(height + grows * max(0, total / columns - width), room - _HEADING)
    rows = [(heading, row) for heading, items in groups for row in itertools.batched(items, columns, strict=False)]

    def inches(of_rows: Sequence[tuple[str, Any]]) -> float:
        return height * len(of_rows) + _HEADING * sum(
            bool(name) for name, _ in itertools.groupby(r[0] for r in of_rows)
        )

    while rows:
        n = next((n for n in range(1, len(rows)) if inches(rows[: n + 1]) > room), len(rows))
        page, rows = rows[:n], rows[n:]
        figure = PaperFigure(figsize=(total, min(page_height, inches(page) + legend_height)), layout="constrained")
        if legend:
            handles = [handle for handle, _ in legend]
            figure.legend(handles, labels, loc="outside lower center", ncols=per_line, handlelength=2.4, borderpad=0)
        grid, panels = figure.add_gridspec(len(page), columns), list[Panel[Item]]()
        for number, (heading, row) in enumerate(page):
            for column, item in enumerate(row):
                panels.append(Panel(item, figure.add_subplot(grid[number, column]), total / columns, column == 0))
            if heading and (number == 0 or heading != page[number - 1][0]):
                _add_heading([panel.ax for panel in panels[-len(row) :]], shortened(heading, 0.8 * total))
        yield figure, panels


def _legend_shape(labels: Sequence[str], width: float) -> tuple[int, float]:
    """The most columns that fit, and the height in inches."""
    for n in range(len(labels), 0, -1):
        base, longer = divmod(len(labels), n)
        edges = list(itertools.accumulate([0, *(base + (i < longer) for i in range(n))]))
        columns = ["\n".join(labels[a:b]).split("\n") for a, b in itertools.pairwise(edges)]
        if n == 1 or sum(_HANDLE + LETTER * max(map(len, lines)) for lines in columns) <= width:
            return n, 1.25 * LINE * max(map(len, columns)) + 0.08
    return 1, 0


def _add_heading(row: Sequence[Axes], text: str) -> None:
    """Above the highest title of a row, at the figure's left edge."""

    def titles(renderer: Any) -> Bbox:
        return Bbox.union([ax.title.get_window_extent(renderer) for ax in row])

    above: dict[str, Any] = {"xytext": (0, 2), "textcoords": "offset points", "va": "bottom", "size": 8}
    for ax in row:
        ax.annotate(" ", (0.5, 1), xycoords=ax.title, **above)  # makes room, without widening the panel
    row[-1].annotate(text, (0.005, 1), xycoords=("figure fraction", titles), weight="bold", **above).set_in_layout(
        False
    )
