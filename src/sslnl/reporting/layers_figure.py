"""Scores by layer, per measure and subset: Figure 2 of the SSL-NL paper. Many models are rows of a heat map."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sslnl.evaluate_metrics.measure import MeasureInfo
from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.notes import interval_units, subset_title
from sslnl.reporting.report import Report
from sslnl.reporting.sheets import Panel, sheets
from sslnl.reporting.style import CHANCE, COLOURS, LINE, percent_ticks, shortened, wrapped
from sslnl.results.records import Results, TaskRecord

PANEL = 1.3, 1.3  # inches, at least
NOT_COMPARABLE = "Subsets have other tokens and contrasts, so their scores are not comparable."
_DASHES = ((1, 1), (4, 1.5), (5, 1.2, 1, 1.2), (2, 3), (8, 2), (1, 1, 1, 1, 4, 1))  # of what stands beside a task
_THIN: dict[str, Any] = {"linewidth": 0.9, "alpha": 0.8}
_MODELS_IN_A_MAP = 50
_BEST: dict[str, Any] = {"marker": "o", "markersize": 2.6, "color": "white", "markeredgecolor": "black", "markeredgewidth": 0.4, "linestyle": ""}  # fmt: skip # noqa: E501


def takes_heat_maps(results: Results) -> bool:
    return sum(not model.is_floor for model in results.models.values()) > len(COLOURS)


def layers_figure(report: Report) -> Iterator[Figure]:
    """A figure for each page."""
    results, axis = report.results, LayerAxis(report.results)
    tasks = [task for subset in results.subsets for task in report.panels(subset)]
    by_measure = len(results.subsets) > len(set(map(report.title, tasks)))
    groups = defaultdict(list)
    for task in tasks:
        names = subset_title(results, task.subset), report.title(task) + ("*" if report.measure(task).fitted else "")
        heading, title = names[::-1] if by_measure else names
        groups[heading].append((title, task))
    if takes_heat_maps(results):
        yield from _heat_maps(report, axis, list(groups.items()))
        return
    beside = dict.fromkeys(name for task in tasks for name in report.beside(task))
    looks = {name: {"linestyle": (0, dashes), **_THIN} for name, dashes in zip(beside, itertools.cycle(_DASHES))}
    has_long_titles = any(len(title) > 36 for items in groups.values() for title, _ in items)
    width, height = (
        (1.57, 1.6) if has_long_titles or axis.codebooks else (PANEL[0], PANEL[1] + LINE * (len(axis.stacks) > 1))
    )
    height += LINE * max(0, sum(not model.is_floor for model in results.models.values()) - 2)  # for best layers' names
    for figure, panels in sheets(
        list(groups.items()), width, height, axis.model_entries() + _key(report, tasks, looks), grows=0.4
    ):
        first_on_scale: dict[object, Axes] = {}
        for (title, task), ax, inches, _ in panels:
            if (other := first_on_scale.setdefault(report.scale_of(task), ax)) is not ax:
                ax.sharey(other)
            curves = results.curves[task.id].values()
            for curve in curves:
                axis.draw(ax, curve)
            for name, other_task in report.beside(task).items():
                _draw_beside(ax, axis, other_task, looks[name])
            label_panel(ax, report, task, title, inches)
            if not report.measure(task).is_a_cost:
                axis.name_best(ax, [report.best_layer(curve) for curve in curves if len(curve) > 1], inches)
            axis.finish(ax, inches)
        yield figure


def _draw_beside(ax: Axes, axis: LayerAxis, task: TaskRecord, look: dict[str, Any]) -> None:
    """A floor's own lines are grey and dashed too, so beside other models its baselines are left to the tables."""
    curves = axis.results.curves[task.id]
    if len(scores := {score.estimate.score for curve in curves.values() for score in curve}) == 1:
        ax.axhline(scores.pop(), color="0.3", **look)  # it is no model's
        return
    for model in [model for model in curves if not axis.results.models[model].is_floor] or curves:
        axis.mark(ax, curves[model], marker="", **look)


def _heat_maps(
    report: Report, axis: LayerAxis, groups: Sequence[tuple[str, list[tuple[str, TaskRecord]]]]
) -> Iterator[Figure]:
    parts = list(itertools.batched(report.results.models, _MODELS_IN_A_MAP, strict=False))
    maps = [(heading, [(*item, part) for part in parts for item in items]) for heading, items in groups]
    legend = [(Line2D([], [], **_BEST), "best layer, which is named on the right")]
    for figure, panels in sheets(maps, 3.1, LINE * len(parts[0]) + 0.9, legend):
        for panel in panels:
            _heat_map(figure, panel, report, axis)
        yield figure


def _heat_map(
    figure: Figure, panel: Panel[tuple[str, TaskRecord, tuple[str, ...]]], report: Report, axis: LayerAxis
) -> None:
    (title, task, models), ax, results = panel.item, panel.ax, report.results
    curves, best_layers = results.curves[task.id], []
    values = [score.estimate.score for curve in curves.values() for score in curve]
    colours: dict[str, Any] = {"cmap": "viridis", "norm": Normalize(min(values), max(values) + 1e-9)}
    mesh = ax.pcolormesh(np.full((1, 1), np.nan), **colours)
    for row, model in enumerate(models):
        best_layers.append("")
        if curve := curves.get(model):
            ax.pcolormesh(axis.edges(curve), [row - 0.5, row + 0.5], [[s.estimate.score for s in curve]], **colours)
            if len(curve) > 1:
                ax.plot(axis.position(best := report.best_layer(curve)), row, **_BEST)
                best_layers[-1] = best.layer
    axis.finish(ax, panel.inches - 1.2)
    names = [shortened(results.names[model], min(1.5, panel.inches / 2.4)) for model in models]
    ax.set_yticks(range(len(models)), names if panel.starts_a_row else [""] * len(models))
    ax.set(ylim=(len(models) - 0.5, -0.5), title=wrapped(title, panel.inches - 1))
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(models)), best_layers)
    for side in (ax, right):
        side.tick_params(axis="y", length=0)
    bar = figure.colorbar(mesh, ax=ax, location="bottom", aspect=30, pad=0.01, label=axis_label(report.measure(task)))
    bar.locator = MaxNLocator(3)
    if report.in_percent:
        bar.formatter = percent_ticks()


def label_panel(ax: Axes, report: Report, task: TaskRecord, title: str, inches: float) -> None:
    """With the task's quantity and its chance level."""
    measure = report.measure(task)
    if (chance := report.any_score(task).estimate.chance) is not None and measure.draws_chance:
        ax.axhline(chance, **CHANCE)
    label = wrapped(axis_label(measure), 1.1)
    ax.set(title=wrapped(title, inches - 0.3 - 2 * LINE * label.count("\n")), ylabel=label)
    if report.in_percent:
        ax.yaxis.set_major_formatter(percent_ticks())


def axis_label(measure: MeasureInfo) -> str:
    if measure.higher_is_better or measure.is_a_cost or "error" in measure.quantity:
        return measure.quantity
    return f"{measure.quantity} (lower is better)"


def _key(report: Report, tasks: list[TaskRecord], looks: dict[str, dict[str, Any]]) -> list[tuple[Artist, str]]:
    """Enough for the figure to be read without its caption."""
    entries: list[tuple[Artist, str]] = []
    estimates = {task.id: report.any_score(task).estimate for task in tasks}
    if any(estimates[task.id].chance is not None and report.measure(task).draws_chance for task in tasks):
        entries.append((Line2D([], [], **CHANCE), "chance"))
    entries += [(Line2D([], [], color="0.3", **look), name) for name, look in looks.items()]
    if any(estimate.ci_low is not None for estimate in estimates.values()):
        entries.append((Patch(color="black", alpha=0.14, linewidth=0), f"95% CI, {interval_units(report.results)}"))
    if any(report.measure(task).fitted for task in tasks):
        entries.append((Line2D([], [], linestyle=""), "* on test tokens"))
    return entries
