"""Square matrices of labels, such as confusions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sslnl.evaluate_metrics.probe import Confusion
from sslnl.reporting.best_layer_figures import fit_upright
from sslnl.reporting.style import LETTER, LINE, sheet_size, shortened
from sslnl.results.records import Score

_LABEL_INCHES = 0.8  # at most
_AROUND = 1.0  # inches of a panel for its titles and its colour bar


def confused_labels(scores: Iterable[Score]) -> list[str]:
    """All, or as many of those that are confused most as fit a figure."""
    errors: dict[str, int] = {}
    for row in (row for score in scores for row in score.rows(Confusion)):
        for label in (row.true, row.predicted):
            errors[label] = errors.get(label, 0) + row.tokens * (row.true != row.predicted)
    most = int((sheet_size()[0] - _AROUND - _label_inches(list(errors))) / (0.9 * LINE))
    return sorted(sorted(errors, key=errors.__getitem__, reverse=True)[: max(2, most)])


def confusion_shares(score: Score, labels: list[str]) -> Any:
    """Of each true label's test tokens."""
    counts = pd.DataFrame(score.rows(Confusion)).pivot(index="true", columns="predicted", values="tokens").fillna(0)
    return counts.div(counts.sum(axis=1), axis=0).reindex(index=labels, columns=labels).fillna(0).to_numpy()


def matrix_size(labels: Sequence[str]) -> tuple[float, float]:
    """Of a panel, in inches."""
    side = max(0.9, len(labels) * (0.9 * LINE if len(labels) > 12 else 0.22)) + _label_inches(labels)
    return side + _AROUND, side + 0.6


def draw_matrix(ax: Axes, values: Any, labels: Sequence[str], inches: float, **colours: Any) -> Any:
    """Shares from 0 to 1, which are written in % where there is room. `inches` is the panel's width."""
    names = [shortened(label, _LABEL_INCHES) for label in labels]
    cell = min(inches - _AROUND - _label_inches(labels), matrix_size(labels)[1] - 0.6) / len(labels)
    if fit_upright(names, cell):
        ax.set_xticks(range(len(names)), names)
    elif fit_upright(names, 1.8 * cell) and len(names) > 12:  # on two lines in turn
        ax.set_xticks(range(len(names)), ["\n" * (i % 2) + name for i, name in enumerate(names)])
    else:
        ax.set_xticks(range(len(names)), names, rotation=90)
    ax.set_yticks(range(len(names)), names)
    ax.tick_params(length=0)
    for (row, column), value in np.ndenumerate(values) if cell >= 3.3 * LETTER else ():
        if not np.isnan(value):
            ax.text(
                column, row, f"{100 * value:.0f}", ha="center", va="center", color="white" if value > 0.6 else "black"
            )
    return ax.imshow(values, cmap="Blues", interpolation="none", **(colours or {"vmin": 0, "vmax": 1}))


def _label_inches(labels: Sequence[str]) -> float:
    return min(_LABEL_INCHES, LETTER * max(map(len, labels), default=0))
