"""Scores by layer, per measure and subset: Figure 2 of the SSL-NL paper."""

import textwrap
from itertools import cycle
from math import ceil
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from sslnl.evaluate_metrics.measure import MeasureInfo
from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.notes import interval_units, subset_title
from sslnl.reporting.report import Report
from sslnl.reporting.style import CHANCE, legend_below, panel_rows
from sslnl.results.records import TaskRecord

_COLUMNS = 5
_DASHES = ((1, 1), (4, 1.5), (5, 1.2, 1, 1.2), (2, 3), (8, 2), (1, 1, 1, 1, 4, 1))  # of what stands beside a task
_THIN: dict[str, Any] = {"linewidth": 1.1, "alpha": 0.8}


def layers_figure(report: Report) -> Figure:
    results, axis = report.results, LayerAxis(report.results)
    panels = {name: report.panels(name) for name in results.subsets}
    names = (name for tasks in panels.values() for task in tasks for name in report.beside(task))
    looks = {name: {"linestyle": (0, dashes), **_THIN} for name, dashes in zip(dict.fromkeys(names), cycle(_DASHES))}
    rows = [row for tasks in panels.values() for row in task_rows(report, tasks)]
    columns = max(map(len, rows))
    height = 2.45 * len(rows) + 0.25 * len(results.subsets)
    figure = legend_below(
        axis.model_entries() + _key(report, looks), max(2.6 * columns, min(3.6 * columns, 7.5)), height
    )
    first_on_scale: dict[object, Axes] = {}
    for row, axes in zip(rows, panel_rows(figure, [len(row) for row in rows]), strict=True):
        for task, ax in zip(row, axes, strict=True):
            if (other := first_on_scale.setdefault(report.scale_of(task), ax)) is not ax:
                ax.sharey(other)
            for curve in results.curves[task.id].values():
                axis.draw(ax, curve)
            for name, other_task in report.beside(task).items():
                _draw_beside(ax, axis, other_task, looks[name])
            label_panel(ax, report, task)
            axis.finish(ax)
        if row[0] is panels[row[0].subset][0]:
            axis.heading(axes[0], subset_title(results, row[0].subset))
    return figure


def _draw_beside(ax: Axes, axis: LayerAxis, task: TaskRecord, look: dict[str, Any]) -> None:
    """A floor's own lines are grey and dashed too, so beside other models its baselines are left to the tables."""
    curves = axis.results.curves[task.id]
    if len(scores := {score.estimate.score for curve in curves.values() for score in curve}) == 1:
        ax.axhline(scores.pop(), color="0.3", **look)  # it is no model's
        return
    for model in [model for model in curves if not axis.results.models[model].is_floor] or curves:
        axis.mark(ax, curves[model], marker="", **look)


def task_rows(report: Report, tasks: list[TaskRecord], columns: int = _COLUMNS) -> list[list[TaskRecord]]:
    """One row where they fit in it. Otherwise tasks that are alike have their own rows, of about equal length."""
    if len(tasks) <= columns:
        return [tasks]
    rows = []
    for row in dict.fromkeys(map(report.row_of, tasks)):
        alike = [task for task in tasks if report.row_of(task) == row]
        length = ceil(len(alike) / ceil(len(alike) / columns))
        rows += [alike[start : start + length] for start in range(0, len(alike), length)]
    return rows


def label_panel(ax: Axes, report: Report, task: TaskRecord) -> None:
    """With the task's title, its quantity and its chance level."""
    measure = report.measure(task)
    if (chance := report.any_score(task).estimate.chance) is not None and measure.draws_chance:
        ax.axhline(chance, **CHANCE)
    ax.set(title=textwrap.fill(report.title(task), 32) + ("*" if measure.fitted else ""), ylabel=axis_label(measure))
    if report.in_percent:
        ax.yaxis.set_major_formatter(PercentFormatter(1))


def axis_label(measure: MeasureInfo) -> str:
    return (
        measure.quantity if measure.higher_is_better or measure.is_a_cost else f"{measure.quantity} (lower is better)"
    )


def _key(report: Report, looks: dict[str, dict[str, Any]]) -> list[tuple[Artist, str]]:
    """Enough for the figure to be read without its caption."""
    results = report.results
    entries: list[tuple[Artist, str]] = []
    drawn = (score for score in results.scores if report.measure(results.tasks[score.task]).draws_chance)
    if any(score.estimate.chance is not None for score in drawn):
        entries.append((Line2D([], [], **CHANCE), "chance"))
    entries += [(Line2D([], [], color="0.3", **look), name) for name, look in looks.items()]
    if any(score.estimate.ci_low is not None for score in results.scores):
        entries.append((Patch(color="black", alpha=0.14, linewidth=0), f"95% interval over {interval_units(results)}"))
    if any(report.measure(task).fitted for task in results.tasks.values()):
        entries.append((Line2D([], [], linestyle=""), "* fitted on train, scored on test"))
    return entries
