"""A closer look at phones, each model at its best layer: the vowel scatter, ABX per contrast, confusions."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from sslnl.evaluate_metrics.abx import ContrastScore
from sslnl.evaluate_metrics.probe import Confusion
from sslnl.reporting.best_layer_figures import (
    MAX_CONTRASTS,
    at_best_layers,
    contrasts_figure,
    fit_upright,
    model_panels,
)
from sslnl.reporting.report import Report
from sslnl.reporting.style import COLOURS, MARKERS, MAX_MODELS
from sslnl.results.records import Score, TaskRecord


def phone_figures(report: Report, subset: str) -> Iterator[tuple[str, str, str, Figure]]:
    """Each with its kind, title and caption."""
    task = first_task(report, subset, "phone_pca", "phone_abx", "phone_lda_shrunk", "phone_probe", "phone_lda")
    if task and (figure := _vowels_figure(report, task)):
        caption = (
            "Tokens of a few phones, from all speakers, on the first two principal components of those tokens. "
            f"Each model is at its best layer for “{report.title(task)}”. Choose the phones with --phones."
        )
        if len(figure.axes) < min(len(report.results.curves[task.id]), MAX_MODELS):
            caption += " Models that were scored with other phones are not shown."
        yield "vowels", "Vowel scatter", caption, figure
    if task := first_task(report, subset, "phone_abx"):
        n = task.counts["contrasts"]
        which = f"The {MAX_CONTRASTS} hardest of {n:,} contrasts" if n > MAX_CONTRASTS else "Each contrast"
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
            "show. All layers are in confusions.csv."
        )
        yield "confusions", "The probe’s confusions", caption, _confusions_figure(report, task)


def first_task(report: Report, subset: str, *measures: str) -> TaskRecord | None:
    """The subset's task of the first of these measures that it has."""
    tasks = {report.measure(task).name: task for task in report.results.subsets.get(subset, ())}
    return next((tasks[name] for name in measures if name in tasks), None)


def _vowels_figure(report: Report, task: TaskRecord) -> Figure | None:
    """Figure 1 of the SSL-NL paper, for the phones that were asked for last."""
    results = report.results
    scatters = [scatter for scatter in results.scatters if scatter.subset == task.subset]
    points = {(s.model, s.layer): s.points for s in scatters if s.tokens == scatters[-1].tokens}
    shown = [score for score in at_best_layers(report, task) if (score.model, score.layer) in points]
    if not shown:
        return None
    figure, axes = model_panels(results, task, shown, columns=4, inches=3.0)
    for score, ax in zip(shown, axes, strict=True):
        tokens = pd.DataFrame(points[score.model, score.layer], columns=["phone", "x", "y"]).groupby("phone")
        handles = [
            ax.scatter(rows["x"], rows["y"], s=13, color=colour, marker=marker, alpha=0.7, linewidths=0)
            for (_, rows), colour, marker in zip(tokens, itertools.cycle(COLOURS), MARKERS, strict=False)
        ]
        ax.set(xlabel="PC 1", ylabel="PC 2", xticks=[], yticks=[], box_aspect=1)
    labels = list(map(str, tokens.groups))
    figure.legend(handles, labels, loc="outside lower center", ncols=6, markerscale=1.8, fontsize=10, handletextpad=0)
    return figure


def _confusions_figure(report: Report, task: TaskRecord) -> Figure:
    """For each true phone, the share of its test tokens that the probe gives to each phone."""
    shown = at_best_layers(report, task)
    phones = confused_labels(shown)
    figure, axes = model_panels(report.results, task, shown, columns=2, inches=5.0)
    text: dict[str, Any] = {"size": min(8.5, 250 / len(phones))}
    for score, ax in zip(shown, axes, strict=True):
        image = ax.imshow(
            confusion_shares(score, phones), cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="none"
        )
        if fit_upright(phones):  # on two lines in turn
            ax.set_xticks(range(len(phones)), ["\n" * (i % 2) + phone for i, phone in enumerate(phones)], **text)
        else:
            ax.set_xticks(range(len(phones)), phones, rotation=90, **text)
        ax.set_yticks(range(len(phones)), phones, **text)
        ax.set(xlabel="predicted", ylabel="true")
        ax.tick_params(length=0)
    ticks = [0, 0.05, 0.25, 0.5, 1]
    figure.colorbar(image, ax=axes, shrink=0.5, aspect=30, ticks=ticks, label="share of the true phone's test tokens")
    return figure


def confused_labels(scores: Iterable[Score]) -> list[str]:
    return sorted({label for score in scores for row in score.rows(Confusion) for label in (row.true, row.predicted)})


def confusion_shares(score: Score, labels: list[str]) -> pd.DataFrame:
    counts = pd.DataFrame(score.rows(Confusion)).pivot(index="true", columns="predicted", values="tokens")
    counts = counts.reindex(index=labels, columns=labels)
    return counts.fillna(0).div(counts.sum(axis=1).clip(lower=1), axis=0)
