"""Error rates by set, and against what the models scored before fine-tuning."""

import itertools
import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.layers_figure import axis_label, task_rows
from sslnl.reporting.notes import subset_title
from sslnl.reporting.style import legend_below, model_styles, panel_rows
from sslnl.results.records import Results, TaskRecord

_COLUMNS = 8


def wer_figure(results: Results, sets: dict[str, TaskRecord]) -> Figure:
    looks = _looks(results)
    measures = sorted({task.measure.upper() for task in sets.values()}, reverse=True)
    if len(measures) > 1:
        sets = {f"{title} ({task.measure.upper()})": task for title, task in sets.items()}
    entries = [(Line2D([], [], **look), results.names[model]) for model, look in looks.items()]
    figure = legend_below(entries, 1 + len(sets) * (0.9 + 0.12 * len(looks)), 2.8)
    ax = figure.subplots()
    for x, task in enumerate(sets.values()):
        for i, model in enumerate(looks):
            for score in results.curves[task.id].get(model, []):
                _point(ax, x + 0.6 * ((i + 0.5) / len(looks) - 0.5), score.estimate, looks[model])
    ax.set_xticks(range(len(sets)), [textwrap.fill(name, 16) for name in sets])
    ax.set(xlim=(-0.5, len(sets) - 0.5), ylim=(0, 1.06 * ax.dataLim.ymax or 0.01), ylabel=" or ".join(measures))
    _finish(ax)
    return figure


def against_wer_figure(
    layerwise: ByLayerReport, subset: str, recognisers: Results, sets: dict[str, TaskRecord]
) -> Figure | None:
    """A column for each measure and a row for each test set."""
    rankings = {task.id: layerwise.rank(task) for task in layerwise.ranked_tasks(subset)}
    origin = {}  # by recogniser: the scored model that it was fine-tuned from, or else its own encoder
    for model in recognisers.models.values():
        key = model.parent if model.parent in layerwise.results.models else model.encoder
        if key and any(key in ranking.models for ranking in rankings.values()):
            origin[model.id] = key
    sets = {title: task for title, task in sets.items() if origin.keys() & recognisers.curves[task.id].keys()}
    if not sets:
        return None
    looks = {model: look for model, look in _looks(recognisers).items() if model in origin}
    entries = []
    for key, look in looks.items():
        name, is_tuned = recognisers.names[key], origin[key] == recognisers.models[key].parent
        entries.append(
            (Line2D([], [], **look), f"{name}, from {layerwise.results.names[origin[key]]}" if is_tuned else name)
        )
    rows = list(itertools.product(task_rows(layerwise, layerwise.ranked_tasks(subset), _COLUMNS), sets))
    titles, lengths = list(sets), [len(tasks) for tasks, _ in rows]
    first_of: dict[str, Axes] = {}
    figure = legend_below(entries, 0.5 + 1.8 * max(lengths), 0.7 + 1.8 * len(rows))
    for (tasks, title), axes in zip(rows, panel_rows(figure, lengths), strict=True):
        for task, ax in zip(tasks, axes, strict=True):
            ax.sharex(first_of.setdefault(task.id, ax))
            ax.sharey(axes[0])
            best = rankings[task.id].held_out
            for key, (score,) in recognisers.curves[sets[title].id].items():
                if origin.get(key) in best:
                    _point(ax, best[origin[key]].estimate, score.estimate, looks[key])
            is_first, is_last = title == titles[0], title == titles[-1]
            ax.set_title(layerwise.title(task) if is_first else "", size=8.5)
            ax.set_xlabel(axis_label(layerwise.measure(task)) if is_last else "")
            ax.tick_params(labelbottom=is_last, labelleft=ax is axes[0])
            ax.locator_params(nbins=4)
            ax.margins(0.12)
            _finish(ax)
        axes[0].set_ylabel(textwrap.fill(f"WER, {title}", 24))
    figure.suptitle(f"Scores on {subset_title(layerwise.results, subset)}")
    return figure


def _looks(results: Results) -> dict[str, dict[str, Any]]:
    return {model: style | {"linestyle": "", "markersize": 5} for model, style in model_styles(results).items()}


def _point(ax: Axes, x: Estimate | float, y: Estimate, look: dict[str, Any]) -> None:
    at, bar = x.score if isinstance(x, Estimate) else x, {"color": look["color"], "linewidth": 0.9, "alpha": 0.6}
    ax.plot(at, y.score, **look)
    if y.ci_low is not None and y.ci_high is not None:
        ax.vlines(at, y.ci_low, y.ci_high, **bar)
    if isinstance(x, Estimate) and x.ci_low is not None and x.ci_high is not None:
        ax.hlines(y.score, x.ci_low, x.ci_high, **bar)


def _finish(ax: Axes) -> None:
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", linewidth=0.4, alpha=0.4)
