"""Figures that have each model at its best layer."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sslnl.reporting.notes import model_at, subset_title
from sslnl.reporting.report import Report
from sslnl.reporting.sheets import Legend, Panel, sheets
from sslnl.reporting.style import (
    CHANCE,
    LETTER,
    LINE,
    MAX_MODELS,
    model_styles,
    percent_ticks,
    sheet_size,
    shortened,
    wrapped,
)
from sslnl.results.comparisons import best_first
from sslnl.results.records import Results, Score, TaskRecord


def n_contrasts() -> int:
    """That fit side by side in a figure."""
    return min(60, int((sheet_size()[0] - 0.55) / (0.95 * LINE)))


def at_best_layers(report: Report, task: TaskRecord) -> list[Score]:
    """The best models' best scores, in the order of the models."""
    best = [report.best_layer(curve) for curve in report.results.curves[task.id].values()]
    kept = {score.model for score in best_first(best, report.measure(task))[:MAX_MODELS]}
    return [score for score in best if score.model in kept]


def contrasts_figure(
    report: Report, task: TaskRecord, contrasts: Callable[[Score], Iterable[Any]], label: str
) -> Iterator[Figure]:
    """ABX per contrast, the hardest first. Each of a score's `contrasts` has an `A`, a `B` and a `score`."""
    results, shown, styles = report.results, at_best_layers(report, task), model_styles(report.results)
    table = pd.DataFrame({s.model: {"\n".join(sorted((c.A, c.B))): c.score for c in contrasts(s)} for s in shown})
    leader = best_first(shown, report.measure(task))[0].model
    table = table.sort_values(leader, ascending=report.measure(task).higher_is_better).head(n_contrasts())
    looks: dict[str, Any] = {s.model: styles[s.model] | {"linestyle": "", "markersize": 3} for s in shown}
    legend = [(Line2D([], [], **looks[s.model]), model_at(results, s)) for s in shown]
    legend.append((Line2D([], [], **CHANCE), "chance"))
    ((figure, ((_, ax, inches, _),)),) = sheets([(subset_title(results, task.subset), [task])], 1, 2.3, legend)
    x, phones = np.arange(len(table)), [phone for pair in table.index for phone in pair.split("\n")]
    for model, look in looks.items():
        ax.plot(x, table[model], **look)
    ax.axhline(0.5, **CHANCE)
    if fit_upright(phones, (inches - 0.55) / len(table)):
        ax.set_xticks(x, table.index, linespacing=1.5)
    else:
        ax.set_xticks(x, [shortened(pair.replace("\n", " – "), 0.9) for pair in table.index], rotation=90)
    ax.set(xlabel="contrast", ylabel=label, xlim=(-1, len(table)), axisbelow=True)
    if report.in_percent:
        ax.yaxis.set_major_formatter(percent_ticks())
    ax.grid(linewidth=0.4, alpha=0.4)
    yield figure


def fit_upright(phones: Iterable[str], inches: float) -> bool:
    """IPA letters are not to be turned where it can be helped: many are other letters, turned."""
    return all(
        LETTER * (1.15 if phone.isascii() else 0.9) * sum(unicodedata.category(c) not in ("Mn", "Lm") for c in phone)
        <= inches
        for phone in phones
    )


def model_panels(
    results: Results,
    task: TaskRecord,
    shown: list[Score],
    size: tuple[float, float],
    legend: Legend = (),
    grows: float = 0,
) -> Iterator[tuple[Figure, list[Panel[Score]]]]:
    """Pages with one titled panel per model."""
    for figure, panels in sheets([(subset_title(results, task.subset), shown)], *size, legend, grows=grows):
        for score, ax, inches, _ in panels:
            ax.set_title(wrapped(model_at(results, score), inches - 0.3))
        yield figure, panels
