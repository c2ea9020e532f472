"""Scores over the updates of a training run, a line for each layer."""

from collections.abc import Iterator
from statistics import median

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from sslnl.encoders.model_record import ModelRecord
from sslnl.reporting.layers_figure import label_panel
from sslnl.reporting.notes import subset_title
from sslnl.reporting.report import Report
from sslnl.reporting.sheets import sheets
from sslnl.reporting.style import with_intervals
from sslnl.results.records import TaskRecord


def training_figure(report: Report, subset: str, run: list[ModelRecord]) -> Iterator[Figure]:
    """A figure for each page, and none where the run has no scores on this subset."""
    results, ids = report.results, {model.id for model in run}
    tasks = [task for task in report.panels(subset) if len(ids & results.curves[task.id].keys()) > 1]
    if not tasks:
        return
    scored = {score.layer for score in results.scores if score.model in ids}
    layers = [layer for layer in run[0].layers if layer in scored]
    colours = ListedColormap(colormaps["viridis"](np.linspace(0, 0.92, len(layers))))
    steps = ScalarMappable(BoundaryNorm(np.arange(len(layers) + 1) - 0.5, len(layers)), colours)
    named = range(0, len(layers), 1 + len(layers) // 8)
    for figure, panels in sheets([(subset_title(results, subset), tasks)], 1.6, 1.6, grows=0.3):
        for task, ax, inches, _ in panels:
            _panel(ax, report, task, run, layers, colours)
            label_panel(ax, report, task, report.title(task), inches - 0.15)
        key = figure.colorbar(steps, ax=figure.axes, aspect=30, pad=0.01)
        key.set_ticks(list(named), labels=[layers[i] for i in named])
        key.minorticks_off()
        yield figure


def _panel(
    ax: Axes, report: Report, task: TaskRecord, run: list[ModelRecord], layers: list[str], colours: ListedColormap
) -> None:
    by_model = report.results.curves[task.id]
    curves = {model.updates or 0: by_model[model.id] for model in run if model.id in by_model}
    best = report.best_layer(curves[max(curves)])
    for i, layer in enumerate(layers):
        scores = {updates: score for updates, curve in curves.items() for score in curve if score.layer == layer}
        x, (y, low, high) = list(scores), with_intervals(scores.values())
        leads = layer == best.layer
        ax.plot(x, y, color=colours(i), marker="o", markersize=1.6 + leads, linewidth=0.8 + leads, zorder=2 + leads)
        if leads:
            ax.fill_between(x, low, high, color=colours(i), alpha=0.18, linewidth=0)
    if min(curves) > 0 and median(curves) < max(curves) / 5:  # saved ever less often
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(3, steps=[1, 2, 5, 10], integer=True))
    ax.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    ax.set_xlabel("updates")
    ax.locator_params(axis="y", nbins=5)
    ax.grid(axis="y", linewidth=0.4, alpha=0.4)
