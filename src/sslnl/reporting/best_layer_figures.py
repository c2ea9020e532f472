"""Figures that have each model at its best layer."""

import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sslnl.reporting.notes import model_at, subset_title
from sslnl.reporting.report import Report
from sslnl.reporting.style import CHANCE, MAX_MODELS, model_styles
from sslnl.results.comparisons import best_first
from sslnl.results.records import Results, Score, TaskRecord

MAX_CONTRASTS = 60


def at_best_layers(report: Report, task: TaskRecord) -> list[Score]:
    """The best models' best scores, in the order of the models."""
    best = [report.best_layer(curve) for curve in report.results.curves[task.id].values()]
    kept = {score.model for score in best_first(best, report.measure(task))[:MAX_MODELS]}
    return [score for score in best if score.model in kept]


def contrasts_figure(
    report: Report, task: TaskRecord, contrasts: Callable[[Score], Iterable[Any]], label: str
) -> Figure:
    """ABX per contrast, the hardest first. Each of a score's `contrasts` has an `A`, a `B` and a `score`."""
    results, shown, styles = report.results, at_best_layers(report, task), model_styles(report.results)
    table = pd.DataFrame({s.model: {"\n".join(sorted((c.A, c.B))): c.score for c in contrasts(s)} for s in shown})
    leader = best_first(shown, report.measure(task))[0].model
    table = table.sort_values(leader, ascending=report.measure(task).higher_is_better).head(MAX_CONTRASTS)
    figure = Figure(figsize=(max(7, 1 + 0.2 * len(table)), 3.8 + 0.1 * len(shown)), layout="constrained")
    ax, x = figure.subplots(), np.arange(len(table))
    handles = [ax.plot(x, table[s.model], **{**styles[s.model], "linestyle": ""}, markersize=4.5)[0] for s in shown]
    handles.append(ax.axhline(0.5, **CHANCE))
    if fit_upright(phone for pair in table.index for phone in pair.split("\n")):
        ax.set_xticks(x, table.index, size=7.5, linespacing=1.5)
    else:
        ax.set_xticks(x, table.index.str.replace("\n", " – "), rotation=90, size=8)
    ax.set(xlabel="contrast", ylabel=label, xlim=(-1, len(table)), axisbelow=True)
    if report.in_percent:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(linewidth=0.4, alpha=0.4)
    labels = [*(model_at(results, score) for score in shown), "chance"]
    figure.legend(handles, labels, loc="outside lower center", ncols=3 if len(table) > 40 else 2)
    figure.suptitle(subset_title(results, task.subset))
    return figure


def fit_upright(phones: Iterable[str]) -> bool:
    """IPA letters are not to be turned where it can be helped: many are other letters, turned."""
    return all(len(phone) <= 2 for phone in phones)


def model_panels(
    results: Results, task: TaskRecord, shown: list[Score], *, columns: int, inches: float
) -> tuple[Figure, list[Axes]]:
    """A figure with one titled panel per model."""
    columns = min(columns, len(shown))
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(inches * columns + 0.9, inches * rows + 0.6), layout="compressed")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(shown))]
    for score, ax in zip(shown, axes, strict=True):
        ax.set_title(textwrap.fill(model_at(results, score), int(15 * inches)), size=8.5)
    figure.suptitle(subset_title(results, task.subset))
    return figure, axes
