"""A closer look at phones, each model at its best layer: the vowel scatter, ABX per contrast, confusions."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sslnl.evaluate_metrics.abx import ContrastScore
from sslnl.reporting.best_layer_figures import (
    at_best_layers,
    contrasts_figure,
    model_panels,
    n_contrasts,
)
from sslnl.reporting.matrices import confused_labels, confusion_shares, draw_matrix, matrix_size
from sslnl.reporting.report import Report
from sslnl.reporting.style import COLOURS, MARKERS, MAX_MODELS
from sslnl.results.records import Score, TaskRecord


def phone_figures(report: Report, subset: str) -> Iterator[tuple[str, str, str, Iterable[Figure]]]:
    """Each with its kind, title and caption."""
    task = first_task(report, subset, "phone_pca", "phone_abx", "phone_lda_shrunk", "phone_probe", "phone_lda")
    if task and (points := _scatter_points(report, task)):
        caption = (
            "Tokens of a few phones, from all speakers, on the first two principal components of those tokens. "
            f"Each model is at its best layer for “{report.title(task)}”. Choose the phones with --phones."
        )
        if len(points) < min(len(report.results.curves[task.id]), MAX_MODELS):
            caption += " Models that were scored with other phones are not shown."
        yield "vowels", "Vowel scatter", caption, _vowels_figure(report, task, points)
    if task := first_task(report, subset, "phone_abx"):
        n = task.counts["contrasts"]
        which = f"The {n_contrasts()} hardest of {n:,} contrasts" if n > n_contrasts() else "Each contrast"
        caption = f"{which}, with each model at its best ABX layer. All layers are in abx_contrasts.csv."
        yield (
            "contrasts",
            "ABX per contrast",
            caption,
            contrasts_figure(report, task, lambda score: score.rows(ContrastScore), "ABX accuracy"),
        )
    if task := first_task(report, subset, "phone_probe"):
        caption = (
            "Each model is at its best probe layer. The colour scale is a square root, so that rare confusions "
            "show. Where not all phones fit, those that are confused most are drawn. All are in confusions.csv."
        )
        yield "confusions", "The probe’s confusions", caption, _confusions_figure(report, task)


def first_task(report: Report, subset: str, *measures: str) -> TaskRecord | None:
    """The subset's task of the first of these measures that it has."""
    tasks = {report.measure(task).name: task for task in report.panels(subset)}
    return next((tasks[name] for name in measures if name in tasks), None)


def _scatter_points(report: Report, task: TaskRecord) -> list[tuple[Score, list[list[Any]]]]:
    """At each model's best layer, for the phones that were asked for last."""
    scatters = [scatter for scatter in report.results.scatters if scatter.subset == task.subset]
    points = {(s.model, s.layer): s.points for s in scatters if s.tokens == scatters[-1].tokens}
    return [(s, points[s.model, s.layer]) for s in at_best_layers(report, task) if (s.model, s.layer) in points]


def _vowels_figure(report: Report, task: TaskRecord, shown: list[tuple[Score, list[list[Any]]]]) -> Iterator[Figure]:
    """Figure 1 of the SSL-NL paper."""
    points = {score.model: pd.DataFrame(rows, columns=["phone", "x", "y"]) for score, rows in shown}
    styles = zip(sorted({row[0] for row in shown[0][1]}), itertools.cycle(COLOURS), MARKERS, strict=False)
    looks: dict[str, Any] = {phone: {"color": colour, "marker": marker} for phone, colour, marker in styles}
    legend = [(Line2D([], [], linestyle="", markersize=4, **look), phone) for phone, look in looks.items()]
    for figure, panels in model_panels(report.results, task, [score for score, _ in shown], (1.55, 1.75), legend, 0.25):
        for score, ax, *_ in panels:
            for phone, rows in points[score.model].groupby("phone"):
                ax.scatter(rows["x"], rows["y"], s=6, alpha=0.7, linewidths=0, **looks[phone])
            ax.set(xlabel="PC 1", ylabel="PC 2", xticks=[], yticks=[], box_aspect=1)
        yield figure


def _confusions_figure(report: Report, task: TaskRecord) -> Iterator[Figure]:
    """For each true phone, the share of its test tokens that the probe gives to each phone."""
    shown = at_best_layers(report, task)
    phones = confused_labels(shown)
    for figure, panels in model_panels(report.results, task, shown, matrix_size(phones)):
        for score, ax, inches, _ in panels:
            image = draw_matrix(ax, confusion_shares(score, phones), phones, inches, norm=PowerNorm(0.5, 0, 1))
            ax.set(xlabel="predicted", ylabel="true")
        figure.colorbar(image, ax=figure.axes, shrink=0.6, aspect=30, ticks=[0, 0.05, 0.25, 0.5, 1], label="share")
        yield figure
