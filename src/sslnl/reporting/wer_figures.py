"""Error rates by set, and against what the models scored before fine-tuning."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measures import measure_of
from sslnl.reporting.notes import subset_title, task_title
from sslnl.reporting.style import legend_below, model_styles
from sslnl.reporting.wer_tables import all_sets, sets_of
from sslnl.results.comparisons import rank, ranked_tasks
from sslnl.results.records import Results


def wer_figure(results: Results) -> Figure:
    sets, looks = all_sets(results), _looks(results)
    measures = sorted({task.measure.upper() for task in sets.values()}, reverse=True)
    if len(measures) > 1:
        sets = {f"{title} ({task.measure.upper()})": task for title, task in sets.items()}
    figure = legend_below(_entries(results, looks), 1 + len(sets) * (0.9 + 0.12 * len(looks)), 2.8)
    ax = figure.subplots()
    for place, task in enumerate(sets.values()):
        for i, model in enumerate(looks):
            for score in results.curves[task.id].get(model, []):
                _point(ax, place + 0.6 * ((i + 0.5) / len(looks) - 0.5), score.estimate, looks[model])
    ax.set_xticks(range(len(sets)), [textwrap.fill(name, 16) for name in sets])
    ax.set(xlim=(-0.5, len(sets) - 0.5), ylim=(0, 1.06 * ax.dataLim.ymax or 0.01), ylabel=" or ".join(measures))
    _finish(ax)
    return figure


def origins(layerwise: Results, recognisers: Results) -> dict[str, str]:
    """For each recogniser, the scored model that it was fine-tuned from, or else its own encoder if that is scored."""
    known = (
        (m.id, [key for key in (m.parent, m.encoder) if key in layerwise.models]) for m in recognisers.models.values()
    )
    return {model: keys[0] for model, keys in known if keys}


def against_wer_figure(layerwise: Results, subset: str, recognisers: Results) -> Figure | None:
    """A column for each measure and a row for each test set."""
    origin, tasks = origins(layerwise, recognisers), ranked_tasks(layerwise, subset)
    origin = {model: key for model, key in origin.items() if any(key in layerwise.curves[task.id] for task in tasks)}
    sets = {title: t for title, t in sets_of(recognisers).items() if origin.keys() & recognisers.curves[t.id].keys()}
    if not sets:
        return None
    looks = {model: look for model, look in _looks(recognisers).items() if model in origin}
    entries = [
        (
            handle,
            name + f", from {layerwise.names[origin[model]]}" * (origin[model] == recognisers.models[model].parent),
        )
        for model, (handle, name) in zip(looks, _entries(recognisers, looks), strict=True)
    ]
    figure = legend_below(entries, 0.5 + 1.8 * len(tasks), 0.7 + 1.8 * len(sets))
    grid = figure.subplots(len(sets), len(tasks), sharex="col", sharey="row", squeeze=False)
    for task, axes in zip(tasks, grid.T, strict=True):
        best = rank(layerwise, task).held_out
        for (title, tested), ax in zip(sets.items(), axes, strict=True):
            for model, look in looks.items():
                for score in recognisers.curves[tested.id].get(model, []) if origin[model] in best else ():
                    _point(ax, best[origin[model]].estimate, score.estimate, look)
            ax.set_ylabel(textwrap.fill(f"WER, {title}", 24) if task is tasks[0] else "")
            ax.locator_params(nbins=4)
            ax.margins(0.12)
            _finish(ax)
        axes[0].set_title(task_title(task), size=8.5)
        axes[-1].set_xlabel(measure_of(task.measure).quantity)
    figure.suptitle(f"Scores on {subset_title(layerwise, subset)}")
    return figure


def _looks(results: Results) -> dict[str, dict[str, Any]]:
    return {model: style | {"linestyle": "", "markersize": 5} for model, style in model_styles(results).items()}


def _entries(results: Results, looks: dict[str, dict[str, Any]]) -> list[tuple[Line2D, str]]:
    return [(Line2D([], [], **look), results.names[model]) for model, look in looks.items()]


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
