"""How figures look, and how large they are."""

import itertools
import textwrap
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.ticker import FuncFormatter

from sslnl.results.records import Results, Score

# Okabe and Ito's colour-blind safe palette, less its yellow. Markers repeat the distinction in grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "h", "*")
MAX_MODELS = 8  # in a figure that has a panel for each
CHANCE: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 0.9}
_FLOOR_DASHES = ((4, 1.5), (6, 1.5, 1.5, 1.5), (2, 1))

MM = 1 / 25.4  # inches
WIDTHS = {"column": 80, "page": 170}  # mm, as in Interspeech's template
PAGE_HEIGHT = 220  # mm, which leaves room for a caption on A4 and on US Letter
ONE_PAGE = 5000  # mm, as a height that holds all
POINTS = 7  # the smallest text
LETTER, LINE = 0.6 * POINTS / 72, 1.2 * POINTS / 72  # the inches that such text takes

_SETTINGS = {
    "font.family": "DejaVu Sans",  # comes with matplotlib, and has all of the IPA
    "font.size": POINTS,
    "text.parse_math": False,
    "axes.titlesize": POINTS,
    "axes.titlepad": 4,
    "axes.labelpad": 2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    **{
        f"{axis}tick.major.{name}": value
        for axis in "xy"
        for name, value in (("size", 2.5), ("pad", 2), ("width", 0.6))
    },
    "xtick.minor.size": 1.3,
    "xtick.minor.width": 0.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "figure.constrained_layout.wspace": 0.02,
    "figure.constrained_layout.hspace": 0.02,
    "figure.titlesize": 8,
    "figure.titleweight": "bold",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "sslnl",
}


def styled(width: float = WIDTHS["page"], height: float = PAGE_HEIGHT) -> AbstractContextManager[None]:
    """Figures that are made within it are so many mm wide, and go on to another page past that height."""
    return matplotlib.style.context(["default", _SETTINGS | {"figure.figsize": (width * MM, height * MM)}])


def sheet_size() -> tuple[float, float]:
    """In inches."""
    width, height = matplotlib.rcParams["figure.figsize"]
    return width, height


def wrapped(text: str, inches: float) -> str:
    return textwrap.fill(text, max(4, int(inches / LETTER)), break_on_hyphens=True, max_lines=4, placeholder="…")


def shortened(text: str, inches: float) -> str:
    """Cut in the middle, since names mostly differ at their ends."""
    most = max(5, int(inches / LETTER))
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def percent_ticks() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{round(100 * share, 6):zg}%".replace("-", "−"))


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


def with_intervals(scores: Iterable[Score]) -> Any:
    """Three arrays: the scores, and the ends of their intervals or NaN."""
    return np.array([(s.estimate.score, s.estimate.ci_low, s.estimate.ci_high) for s in scores], float).reshape(-1, 3).T
