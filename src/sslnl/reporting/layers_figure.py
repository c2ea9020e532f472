"""Scores by layer, per measure and subset: Figure 2 of the SSL-NL paper."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sslnl.core.measures import measure_of
from sslnl.core.results import Results, Score, TaskRecord
from sslnl.reporting.notes import interval_units, subset_title, task_title
from sslnl.reporting.style import CHANCE, model_styles

_COLUMNS = 5
_FRONT_END = {"CNN": -0.17, "embeds": 0.0}  # on the axis of relative depth


def layers_figure(results: Results) -> Figure:
    rows = [(subset, row) for subset, tasks in results.subsets.items() for row in task_rows(tasks)]
    columns = max(len(row) for _, row in rows)
    styles, depths = model_styles(results), depths_of(results)
    handles, labels = _legend(results, styles)
    entry = 0.7 + 0.07 * max(map(len, labels))  # inches
    width = max(2.6 * columns, 4.2, entry)
    per_line = max(1, int(width / entry))
    height = 2.45 * len(rows) + 0.25 * len(results.subsets) + 0.2 * -(-len(labels) // per_line) + 0.15

    figure = Figure(figsize=(width, height), layout="constrained")
    first_with: dict[str, Axes] = {}
    for i, ((subset, row), axes) in enumerate(
        zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True)
    ):
        for task, ax in zip(row, axes, strict=False):
            measure = measure_of(task.measure)  # a level's silhouettes share their scale, and so do subsets
            scale = measure.level if measure.quantity == "silhouette" else measure.name
            if (other := first_with.setdefault(scale, ax)) is not ax:
                ax.sharey(other)
            _panel(ax, results, task, styles, depths)
        for ax in axes[len(row) :]:
            ax.remove()
        if i == 0 or rows[i - 1][0] != subset:
            place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "xytext": (-34, 22)}
            axes[0].annotate(subset_title(results, subset), (0, 1), weight="bold", size=10.5, **place)
    figure.legend(handles, labels, loc="outside lower center", ncols=per_line, handlelength=3)
    return figure


def depths_of(results: Results) -> set[int]:
    """The numbers of Transformer blocks that the models have."""
    return {len(model.layers) - len(_FRONT_END) for model in results.models.values() if len(model.layers) > 1}


def _legend(results: Results, styles: dict[str, dict[str, Any]]) -> tuple[list[Artist], list[str]]:
    """The models, and enough besides for the figure to be read without its caption."""
    entries: list[tuple[Artist, str]] = [
        (Line2D([], [], markersize=4, **_line(results, model, styles)), name) for model, name in results.names.items()
    ]
    if any(score.estimate.chance is not None for score in results.scores):
        entries.append((Line2D([], [], **CHANCE), "chance"))
    if any(score.estimate.ci_low is not None for score in results.scores):
        entries.append((Patch(color="black", alpha=0.14, linewidth=0), f"95% interval over {interval_units(results)}"))
    if any(measure_of(task.measure).fitted for task in results.tasks.values()):
        entries.append((Line2D([], [], linestyle=""), "* fitted on train, scored on test"))
    return [handle for handle, _ in entries], [label for _, label in entries]


def task_rows(tasks: list[TaskRecord]) -> list[list[TaskRecord]]:
    """One row where the measures fit in it, and otherwise phones above words."""
    if len(tasks) <= _COLUMNS:
        return [tasks]
    levels = ([task for task in tasks if measure_of(task.measure).level == level] for level in ("phone", "word"))
    return [row[start : start + _COLUMNS] for row in levels for start in range(0, len(row), _COLUMNS)]


def _line(results: Results, model: str, styles: dict[str, dict[str, Any]]) -> dict[str, Any]:
    flat = len(results.models[model].layers) == 1
    return {**styles[model], "linewidth": 1.2, **({"marker": ""} if flat else {})}


def _panel(ax: Axes, results: Results, task: TaskRecord, styles: dict[str, dict[str, Any]], depths: set[int]) -> None:
    for model, curve in results.curves[task.id].items():
        layers, line = results.models[model].layers, _line(results, model, styles)
        score, low, high = np.array([_values(point) for point in curve], dtype=float).T
        band = {"color": line["color"], "alpha": 0.14, "linewidth": 0}
        if len(layers) == 1:
            ax.axhline(score[0], **line)
            if not np.isnan(low[0]):
                ax.axhspan(low[0], high[0], **band)
            continue
        x = [_position(point.layer, layers, depths) for point in curve]
        ax.plot(x, score, markersize=2.8, **line)
        if len(curve) > 1:
            ax.fill_between(x, low, high, **band)
        else:
            ax.vlines(x, low, high, color=line["color"], linewidth=4, alpha=0.3)
    if (chance := curve[0].estimate.chance) is not None:
        ax.axhline(chance, **CHANCE)
    measure = measure_of(task.measure)
    ax.set(title=task_title(task) + "*" * measure.fitted, ylabel=measure.quantity)
    ax.use_sticky_edges = False
    ax.locator_params(axis="y", nbins=5)
    ax.grid(axis="y", linewidth=0.4, alpha=0.4)
    _layer_axis(ax, depths)


def _values(point: Score) -> tuple[float | None, ...]:
    return point.estimate.score, point.estimate.ci_low, point.estimate.ci_high


def _position(layer: str, layers: list[str], depths: set[int]) -> float:
    block = layers.index(layer) - 1
    if len(depths) == 1:
        return block
    return _FRONT_END.get(layer, block / (len(layers) - len(_FRONT_END)))


def _layer_axis(ax: Axes, depths: set[int]) -> None:
    if not depths:
        ax.set_xticks([])
    elif len(depths) == 1:
        (depth,) = depths
        step = -(-depth // 12)
        blocks = range(step, depth + 1, step)
        ticks = {-1: "CNN", **({0: "embeds"} if step == 1 else {}), **{block: f"T{block}" for block in blocks}}
        ax.set_xticks(list(ticks), list(ticks.values()), rotation=90)
        ax.set_xlim(-1.5, depth + 0.5)
    else:
        ax.set_xticks([*_FRONT_END.values(), 0.25, 0.5, 0.75, 1], ["CNN", "0", "¼", "½", "¾", "1"])
        ax.set(xlim=(-0.22, 1.05), xlabel="relative depth")
