"""Units' quality against their bitrate, and which units go with which phones."""

from collections import defaultdict
from collections.abc import Iterator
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
from sslnl.reporting.sheets import sheets
from sslnl.reporting.style import LINE, model_styles, shortened, with_intervals, wrapped
from sslnl.results.records import Score, TaskRecord

_MOST_PHONES = 75
_LABEL: dict[str, Any] = {"xytext": (4, 2), "textcoords": "offset points"}


def beside(report: Report, score: Score, measure: str) -> Score | None:
    """Another measure's score on the same units."""
    return report.counterpart(score, report.with_measure(report.results.tasks[score.task], measure))


def bitrate_figure(report: Report, subset: str, measures: list[str]) -> Iterator[Figure]:
    """A dot for each layer and k. Each model's best layer at each k is marked and named."""
    results, styles = report.results, model_styles(report.results)
    for style in styles.values():
        style["linestyle"] = ""
    entries: list[Any] = [(Line2D([], [], **styles[m]), name) for m, name in results.names.items()]
    entries.append((Line2D([], [], color="0.5", marker=".", linestyle="", alpha=0.5), "other layers"))
    ((figure, panels),) = sheets([(subset_title(results, subset), measures)], 3.1, 2.6, entries, grows=0.15)
    for name, ax, *_ in panels:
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
            ax.errorbar(rates, y, [y - low, high - y], **styles[model], markersize=4, elinewidth=0.9)
        ax.set(xscale="log", xlabel="bits a second", ylabel=axis_label(report.measures[name]))
        ax.margins(x=0.16)
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(ticker.ScalarFormatter())
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.grid(linewidth=0.4, alpha=0.4)
    yield figure


def phones_figure(report: Report, subset: str, shown: list[tuple[TaskRecord, Score]]) -> Iterator[Figure]:
    """For each of these scores, the commonest phones of each unit. Units are sorted by their commonest phone."""
    tables = {score.model: pd.DataFrame(score.rows(UnitPhone)) for _, score in shown}
    sizes = pd.concat(tables.values()).groupby("phone")["tokens"].sum()
    phones = sizes.sort_values(ascending=False, kind="stable").index[:_MOST_PHONES]
    heading, height = subset_title(report.results, subset), 0.85 * LINE * len(phones) + 0.45
    for figure, panels in sheets([(heading, shown)], 6, max(1.2, height)):
        for (task, score), ax, inches, _ in panels:
            table = tables[score.model].pivot(index="phone", columns="unit", values="share")
            shares = table.reindex(phones).fillna(0).to_numpy()
            order = np.lexsort([-shares.max(axis=0), shares.argmax(axis=0)])
            image = ax.imshow(shares[:, order], cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
            ax.set_yticks(range(len(phones)), [shortened(phone, 0.6) for phone in phones])
            ax.set(xticks=[], xlabel=f"the {len(order)} commonest units")
            ax.set_title(wrapped(f"{model_at(report.results, score)}, k {task.conditions['k']}", inches - 1))
            ax.tick_params(length=0)
        figure.colorbar(image, ax=figure.axes, shrink=0.8 / len(panels), aspect=25, pad=0.01, label="share of its time")
        yield figure
