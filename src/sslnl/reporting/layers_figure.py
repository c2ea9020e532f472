"""Scores by layer, per measure and subset: Figure 2 of the SSL-NL paper."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sslnl.evaluate_metrics.measures import measure_of
from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.notes import interval_units, subset_title, task_title
from sslnl.reporting.style import CHANCE, legend_below
from sslnl.results.records import Results, TaskRecord

_COLUMNS = 5


def layers_figure(results: Results) -> Figure:
    rows = [(subset, row) for subset, tasks in results.subsets.items() for row in task_rows(tasks)]
    columns, axis = max(len(row) for _, row in rows), LayerAxis(results)
    height = 2.45 * len(rows) + 0.25 * len(results.subsets)
    figure = legend_below(axis.model_entries() + _key(results), 2.6 * columns, height)
    first_with: dict[str, Axes] = {}
    for i, ((subset, row), axes) in enumerate(
        zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True)
    ):
        for task, ax in zip(row, axes, strict=False):
            measure = measure_of(task.measure)  # a level's silhouettes share their scale, and so do subsets
            scale = measure.level if measure.quantity == "silhouette" else measure.name
            if (other := first_with.setdefault(scale, ax)) is not ax:
                ax.sharey(other)
            for curve in results.curves[task.id].values():
                axis.draw(ax, curve)
            if (chance := curve[0].estimate.chance) is not None:
                ax.axhline(chance, **CHANCE)
            ax.set(title=task_title(task) + "*" * measure.fitted, ylabel=measure.quantity)
            axis.finish(ax)
        for ax in axes[len(row) :]:
            ax.remove()
        if i == 0 or rows[i - 1][0] != subset:
            axis.heading(axes[0], subset_title(results, subset))
    return figure


def task_rows(tasks: list[TaskRecord]) -> list[list[TaskRecord]]:
    """One row where the measures fit in it, and otherwise phones above words."""
    if len(tasks) <= _COLUMNS:
        return [tasks]
    levels = ([task for task in tasks if measure_of(task.measure).level == level] for level in ("phone", "word"))
    return [row[start : start + _COLUMNS] for row in levels for start in range(0, len(row), _COLUMNS)]


def _key(results: Results) -> list[tuple[Artist, str]]:
    """Enough for the figure to be read without its caption."""
    entries: list[tuple[Artist, str]] = []
    if any(score.estimate.chance is not None for score in results.scores):
        entries.append((Line2D([], [], **CHANCE), "chance"))
    if any(score.estimate.ci_low is not None for score in results.scores):
        entries.append((Patch(color="black", alpha=0.14, linewidth=0), f"95% interval over {interval_units(results)}"))
    if any(measure_of(task.measure).fitted for task in results.tasks.values()):
        entries.append((Line2D([], [], linestyle=""), "* fitted on train, scored on test"))
    return entries
