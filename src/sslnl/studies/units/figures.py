"""Units' quality against their bitrate, and which units go with which phones."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sslnl.evaluate_metrics.unit_quality import UnitPhone
from sslnl.reporting.layers_figure import axis_label
from sslnl.reporting.notes import model_at, subset_title
from sslnl.reporting.report import Report
from sslnl.reporting.style import legend_below, model_styles, with_intervals
from sslnl.results.records import Score, TaskRecord

_LABEL: dict[str, Any] = {"xytext": (6, 3), "textcoords": "offset points", "size": 7.5}


def beside(report: Report, score: Score, measure: str) -> Score | None:
    """Another measure's score on the same units."""
    task = report.with_measure(report.results.tasks[score.task], measure)
    curve = report.results.curves[task.id].get(score.model, []) if task else []
    return next((other for other in curve if other.layer == score.layer), None)


def bitrate_figure(report: Report, subset: str, measures: list[str]) -> Figure:
    """A dot for each layer and k. Each model's best layer at each k is marked and named."""
    results, styles = report.results, model_styles(report.results)
    for style in styles.values():
        style["linestyle"] = ""
    entries: list[Any] = [(Line2D([], [], **styles[m]), name) for m, name in results.names.items()]
    entries.append((Line2D([], [], color="0.5", marker=".", linestyle="", alpha=0.5), "other layers"))
    figure = legend_below(entries, 5.6 * len(measures), 4.2)
    for name, ax in zip(measures, figure.subplots(1, len(measures), squeeze=False)[0], strict=True):
        best: dict[str, list[tuple[float, Score]]] = defaultdict(list)
        for task in (task for task in report.tasks_of(subset) if task.measure == name):
            for model, curve in results.curves[task.id].items():
                if points := [(cost.estimate.score, s) for s in curve if (cost := beside(report, s, "bitrate"))]:
                    x, scores = zip(*points, strict=True)
                    ax.plot(x, with_intervals(scores)[0], ".", color=styles[model]["color"], alpha=0.35, markersize=4)
                    top = report.best_layer(list(scores))
                    best[model].append((rate := x[scores.index(top)], top))
                    layer = f"{top.layer}, " if len(results.models[model].layers) > 1 else ""
                    ax.annotate(f"{layer}k {task.conditions['k']}", (rate, top.estimate.score), **_LABEL)
        for model, points in best.items():
            rates, (y, low, high) = [rate for rate, _ in points], with_intervals(score for _, score in points)
            ax.errorbar(rates, y, [y - low, high - y], **styles[model], markersize=5.5, elinewidth=0.9)
        ax.set(xscale="log", xlabel="bits a second", ylabel=axis_label(report.measures[name]))
        ax.margins(x=0.16)
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5, 7)))
        ax.xaxis.set_major_formatter(ticker.ScalarFormatter())
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.grid(linewidth=0.4, alpha=0.4)
    figure.suptitle(subset_title(results, subset))
    return figure


def phones_figure(report: Report, subset: str, shown: list[tuple[TaskRecord, Score]]) -> Figure:
    """For each of these scores, the phones of each unit. Units are sorted by their commonest phone."""
    tables = [pd.DataFrame(score.rows(UnitPhone)) for _, score in shown]
    phones = pd.concat(tables).groupby("phone")["tokens"].sum().sort_values(ascending=False, kind="stable").index
    height = min(0.105 * len(phones), 9) + 0.65
    figure = Figure(figsize=(10, height * len(shown) + 0.35), layout="constrained")
    axes = figure.subplots(len(shown), squeeze=False)[:, 0]
    for (task, score), table, ax in zip(shown, tables, axes, strict=True):
        shares = table.pivot(index="phone", columns="unit", values="share").reindex(phones).fillna(0).to_numpy()
        order = np.lexsort([-shares.max(axis=0), shares.argmax(axis=0)])
        image = ax.imshow(shares[:, order], cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        ax.set_yticks(range(len(phones)), phones, size=min(6.5, 600 / len(phones)))
        ax.set(xticks=[], xlabel=f"the {len(order)} commonest units, by their commonest phone")
        ax.set_title(f"{model_at(report.results, score)}, k {task.conditions['k']}", size=8.5)
        ax.tick_params(length=0)
    figure.colorbar(image, ax=axes, shrink=0.8 / len(shown), aspect=25, pad=0.01, label="share of the unit’s time")
    figure.suptitle(subset_title(report.results, subset))
    return figure
