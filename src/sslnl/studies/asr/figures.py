"""Error rates by set, and against what the models scored before fine-tuning."""

import itertools
from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.layers_figure import axis_label
from sslnl.reporting.notes import subset_title
from sslnl.reporting.sheets import sheets
from sslnl.reporting.style import LINE, model_styles, percent_ticks, shortened, wrapped
from sslnl.results.records import Results, TaskRecord

_MODELS_IN_A_PANEL = 40


def wer_figure(results: Results, sets: dict[str, TaskRecord]) -> Iterator[Figure]:
    """A panel for each set, with a row for each model."""
    looks = _looks(results)
    parts = list(itertools.batched(looks, _MODELS_IN_A_PANEL, strict=False))
    groups = [("", [(title, task, part) for part in parts for title, task in sets.items()])]
    for figure, panels in sheets(groups, 2.2, 1.4 * LINE * len(parts[0]) + 0.65):
        for (title, task, models), ax, inches, starts_a_row in panels:
            for row, model in enumerate(models):
                for score in results.curves[task.id].get(model, []):
                    _point(ax, score.estimate, row, looks[model])
            names = [shortened(results.names[model], min(1.6, inches / 2)) for model in models]
            ax.set_yticks(range(len(models)), names if starts_a_row or len(parts) > 1 else [""] * len(models))
            ax.set(ylim=(len(models) - 0.5, -0.5), xlim=(0, 1.06 * ax.dataLim.xmax or 0.01))
            ax.set(title=wrapped(title, inches - 0.9), xlabel=task.measure.upper())
            ax.xaxis.set_major_formatter(percent_ticks())
            ax.locator_params(axis="x", nbins=3)
            ax.grid(axis="x", linewidth=0.4, alpha=0.4)
        yield figure


def against_wer_figure(
    layerwise: ByLayerReport, subset: str, recognisers: Results, sets: dict[str, TaskRecord]
) -> Iterator[Figure]:
    """A panel for each measure and test set. There is no page where no recogniser has scores."""
    rankings = {task.id: layerwise.rank(task) for task in layerwise.ranked_tasks(subset)}
    origin = {}  # by recogniser: the scored model that it was fine-tuned from, or else its own encoder
    for model in recognisers.models.values():
        key = model.parent if model.parent in layerwise.results.models else model.encoder
        if key and any(key in ranking.models for ranking in rankings.values()):
            origin[model.id] = key
    sets = {title: task for title, task in sets.items() if origin.keys() & recognisers.curves[task.id].keys()}
    if not sets:
        return
    looks = {model: look for model, look in _looks(recognisers).items() if model in origin}
    entries = []
    for key, look in looks.items():
        name, is_tuned = recognisers.names[key], origin[key] == recognisers.models[key].parent
        entries.append(
            (Line2D([], [], **look), f"{name}, from {layerwise.results.names[origin[key]]}" if is_tuned else name)
        )
    scored_on = subset_title(layerwise.results, subset)
    groups = [
        (f"WER on {title}, scores on {scored_on}", [(task, r) for r in rankings.values()])
        for title, task in sets.items()
    ]
    for figure, panels in sheets(groups, 1.55, 1.55, entries, grows=0.3):
        for (of_wer, ranking), ax, inches, _ in panels:
            for key, (score,) in recognisers.curves[of_wer.id].items():
                if origin.get(key) in ranking.curves:
                    _point(ax, ranking.held_out(origin[key]), score.estimate, looks[key])
            ax.set(title=wrapped(layerwise.title(ranking.task), inches - 0.3), ylabel="WER")
            ax.set_xlabel(wrapped(axis_label(layerwise.measure(ranking.task)), inches - 0.3))
            ax.locator_params(nbins=3)
            ax.margins(0.12)
            ax.yaxis.set_major_formatter(percent_ticks())
            ax.grid(axis="y", linewidth=0.4, alpha=0.4)
        yield figure


def _looks(results: Results) -> dict[str, dict[str, Any]]:
    return {model: style | {"linestyle": "", "markersize": 3.5} for model, style in model_styles(results).items()}


def _point(ax: Axes, x: Estimate, y: Estimate | int, look: dict[str, Any]) -> None:
    at, bar = y.score if isinstance(y, Estimate) else y, {"color": look["color"], "linewidth": 0.9, "alpha": 0.6}
    ax.plot(x.score, at, **look)
    if x.ci_low is not None and x.ci_high is not None:
        ax.hlines(at, x.ci_low, x.ci_high, **bar)
    if isinstance(y, Estimate) and y.ci_low is not None and y.ci_high is not None:
        ax.vlines(x.score, y.ci_low, y.ci_high, **bar)
