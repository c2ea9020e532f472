"""How figures look, and how they are saved."""

import io
import itertools
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sslnl.results.records import Results, Score

# Okabe and Ito's colour-blind safe palette, less its yellow. Markers repeat the distinction in grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "h", "*")
MAX_MODELS = 8  # in a figure that has a panel for each
CHANCE: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 0.9}
_FLOOR_DASHES = ((4, 1.5), (6, 1.5, 1.5, 1.5), (2, 1))

_SETTINGS = {
    "font.family": "DejaVu Sans",  # comes with matplotlib, and has all of the IPA
    "font.size": 8.5,
    "text.parse_math": False,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.frameon": False,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.04,
    "figure.titlesize": 10.5,
    "figure.titleweight": "bold",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "sslnl",
}


def styled() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", _SETTINGS])


def model_styles(results: Results) -> dict[str, dict[str, Any]]:
    """By model id, its line in every figure. Floors are grey and dashed."""
    trained = [model.id for model in results.models.values() if not model.is_floor]
    floors = [model.id for model in results.models.values() if model.is_floor]
    colours: Any = COLOURS
    if len(trained) > len(COLOURS):
        colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(trained)))
    styles: dict[str, dict[str, Any]] = {
        model: {"color": colour, "marker": marker, "linestyle": "-"}
        for model, colour, marker in zip(trained, colours, itertools.cycle(MARKERS), strict=False)
    }
    looks = zip(itertools.cycle(("#333333", "#888888")), itertools.cycle("x+1"), itertools.cycle(_FLOOR_DASHES))
    for model, (grey, marker, dashes) in zip(floors, looks, strict=False):
        styles[model] = {"color": grey, "marker": marker, "linestyle": (0, dashes)}
    return styles


def legend_below(entries: Sequence[tuple[Artist, str]], width: float, height: float) -> Figure:
    """An empty figure of at least these inches, with room for its legend."""
    handles, labels = zip(*entries, strict=True)
    entry = 0.7 + 0.07 * max(map(len, labels))
    width = max(width, 4.2, entry)
    per_line = max(1, int(width / entry))
    figure = Figure(figsize=(width, height + 0.2 * -(-len(labels) // per_line) + 0.15), layout="constrained")
    figure.legend(handles, labels, loc="outside lower center", ncols=per_line, handlelength=3)
    return figure


def with_intervals(scores: Iterable[Score]) -> Any:
    """Three arrays: the scores, and the ends of their intervals or NaN."""
    return np.array([(s.estimate.score, s.estimate.ci_low, s.estimate.ci_high) for s in scores], float).reshape(-1, 3).T


def panel_rows(figure: Figure, lengths: Sequence[int]) -> list[list[Axes]]:
    """Rows of so many panels each."""
    grid = figure.add_gridspec(len(lengths), max(lengths))
    return [[figure.add_subplot(grid[row, column]) for column in range(n)] for row, n in enumerate(lengths)]


def render(figure: Figure, *formats: str) -> dict[str, bytes]:
    """The figure as `pdf`, `svg` or `png`, laid out once for all of them."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    files = {}
    for name in formats:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=name, dpi=200)
        files[name] = buffer.getvalue()
    return files
