"""The probes' figures: curves over layers and sizes, transfer matrices and confusions."""

import itertools
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import PercentFormatter

from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.notes import model_at
from sslnl.reporting.phone_figures import MAX_MODELS, confusion_shares
from sslnl.reporting.style import legend_below, model_styles
from sslnl.results.probe_terms import ALL, CORPUS, EACH, OTHERS, SAME
from sslnl.results.records import Results, Score
from sslnl.studies.probes.findings import Findings
from sslnl.util.wording import duration

_CONTROL: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1.3, "marker": ""}
_CHOSEN: dict[str, Any] = {"marker": "o", "markersize": 8, "fillstyle": "none", "linestyle": "", "clip_on": False}
_COLUMNS = 5
_NUMBERED_UP_TO = 12  # rows of a matrix


def probe_layers_figure(results: Results, everything: list[Findings]) -> Figure:
    """A row for each experiment and snippet length, at the largest training size."""
    axis = LayerAxis(results)
    rows = [
        (findings, seconds, dict(panels[start : start + _COLUMNS]))
        for findings in everything
        for panels in [list(_panels(findings).items())]
        for seconds in findings.lengths
        for start in range(0, len(panels), _COLUMNS)
    ]
    columns = max(len(panels) for *_, panels in rows)
    entries = [*axis.model_entries(), *_KEY, (Line2D([], [], color="black", **_CHOSEN), "chosen by cross-validation")]
    figure = legend_below(entries, 2.9 * columns, 2.75 * len(rows))
    for (findings, seconds, panels), axes in zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True):
        size = findings.sizes(seconds)[-1]
        for ax, (title, question) in zip(axes, panels.items(), strict=False):
            chance = None
            for model in findings.models:
                if curve := findings.curve(model, seconds, size, *question):
                    axis.draw(ax, curve)
                    axis.mark(ax, [s for s in curve if findings.results.is_chosen(s) and curve[1:]], **_CHOSEN)
                    chance = curve[0].estimate.chance
                if question == ("accuracy", ALL, ALL):
                    axis.mark(ax, findings.curve(model, seconds, size, "shuffled_accuracy"), **_CONTROL)
            ax.axhline(chance or 0, **_CHANCE)
            ax.set(title=textwrap.fill(title, 34), ylabel=question[0].replace("_", " "))
            if question[0] != "drop":
                ax.set_ylim(0, 1.03)
            axis.finish(ax)
        for ax in axes[len(panels) :]:
            ax.remove()
        axis.heading(axes[0], f"{findings.title}, {findings.length_title(seconds)}")
    return figure


def sizes_figure(findings: Findings) -> Figure | None:
    if all(len(findings.sizes(seconds)) == 1 for seconds in findings.lengths):
        return None
    styles, panels = model_styles(findings.results), dict(itertools.islice(_panels(findings).items(), _COLUMNS))
    entries = [(Line2D([], [], markersize=4, **styles[m]), findings.results.names[m]) for m in findings.models]
    figure = legend_below([*entries, *_KEY], 2.9 * len(panels), 2.5 * len(findings.lengths) + 0.3)
    for seconds, axes in zip(
        findings.lengths, figure.subplots(len(findings.lengths), len(panels), squeeze=False), strict=True
    ):
        for ax, (title, question) in zip(axes, panels.items(), strict=True):
            hours: dict[float, str] = {}
            for model in findings.models:
                for asked, look in [(question, {}), *[(("shuffled_accuracy", ALL, ALL), _CONTROL)] * (ax is axes[0])]:
                    scores = list(
                        filter(None, (findings.chosen(model, seconds, n, *asked) for n in findings.sizes(seconds)))
                    )
                    x = [findings.results.tasks[s.task].conditions["train_hours"] for s in scores]
                    y, low, high = (
                        np.array([(s.estimate.score, s.estimate.ci_low, s.estimate.ci_high) for s in scores], float)
                        .reshape(-1, 3)
                        .T
                    )
                    ax.plot(x, y, **styles[model] | {"markersize": 3.5} | look)
                    if scores and not look:
                        ax.fill_between(x, low, high, color=styles[model]["color"], alpha=0.14, linewidth=0)
                        ax.axhline(scores[0].estimate.chance or 0, **_CHANCE)
                    hours |= {value: duration(value) for value in x}
            ax.set(
                title=textwrap.fill(title, 34) + f"\n{findings.length_title(seconds)}",
                xscale="log",
                xlabel="training data",
                ylabel=question[0].replace("_", " "),
            )
            ax.set_xticks(list(hours), list(hours.values()), rotation=45 * (len(hours) > 4))
            ax.minorticks_off()
            ax.grid(axis="y", linewidth=0.4, alpha=0.4)
    figure.suptitle(findings.title)
    return figure


def transfer_figure(findings: Findings) -> Figure:
    domains = findings.domains

    def draw(ax: Axes, best: Score) -> Any:
        c = findings.results.tasks[best.task].conditions

        def cells(measure: str) -> list[Score | None]:
            pairs = itertools.product(domains, domains)
            return [findings.chosen(best.model, c["snippet_s"], c["size_hours"], measure, *pair) for pair in pairs]

        values = np.reshape(
            [score.estimate.score if score else np.nan for score in cells("accuracy")], (len(domains), -1)
        )
        for place, score in enumerate(cells("drop")):
            if score and (score.estimate.ci_low or 0) > 0:
                row, column = divmod(place, len(domains))
                ax.add_patch(
                    Rectangle((column - 0.46, row - 0.46), 0.92, 0.92, fill=False, color="#D55E00", linewidth=1.6)
                )
        ax.set(xlabel=f"test {findings.across}", ylabel=f"training {findings.across}")
        return _matrix(ax, values, domains)

    return _matrices(findings, draw, len(domains), "accuracy")


def probe_confusions_figure(findings: Findings) -> Figure:
    def draw(ax: Axes, best: Score) -> Any:
        labels = sorted({label for row in best.details for label in row[:2]})
        ax.set(xlabel=f"predicted {findings.target}", ylabel=f"true {findings.target}")
        return _matrix(ax, confusion_shares(best, labels).to_numpy(), labels)

    classes = max(task.counts["labels"] for task in findings.tasks.values())
    return _matrices(findings, draw, classes, "share of the true class")


_CHANCE: dict[str, Any] = {"color": "#777777", "linewidth": 0.7}  # dots are for the shuffled labels
_KEY: list[tuple[Any, str]] = [
    (Line2D([], [], color="black", **_CONTROL), "shuffled labels"),
    (Line2D([], [], **_CHANCE), "chance"),
    (Patch(color="black", alpha=0.14, linewidth=0), "95% interval over speakers"),
]


def _panels(findings: Findings) -> dict[str, tuple[str, str, str]]:
    """By title: the measure, and the train and test domain."""
    panels = {"Trained on all": ("accuracy", ALL, ALL)}
    if findings.domains:
        panels[f"One {findings.across}, in domain"] = ("accuracy", EACH, SAME)
        panels[f"One {findings.across}, out of domain"] = ("accuracy", EACH, OTHERS)
        panels["Drop"] = ("drop", EACH, OTHERS)
    return panels | {
        f"Tested on {name.removeprefix(CORPUS)}": ("balanced_accuracy", ALL, name) for name in findings.corpora
    }


def _matrices(findings: Findings, draw: Callable[[Axes, Score], Any], n: int, scale: str) -> Figure:
    """A panel for each model and length, at the chosen layer and the largest size."""
    found = (findings.largest(model, seconds) for model in findings.models[:MAX_MODELS] for seconds in findings.lengths)
    shown, inches = list(filter(None, found)), min(6, 2.6 + 0.17 * n)
    columns = min(len(shown), int(12 / inches))
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(max(5, inches * columns + 1), inches * rows + 0.4), layout="compressed")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(shown))]
    for ax, best in zip(axes, shown, strict=True):
        image = draw(ax, best)
        seconds = findings.results.tasks[best.task].conditions["snippet_s"]
        ax.set_title(textwrap.fill(f"{model_at(findings.results, best)}, {seconds:g} s", int(14 * inches)), size=8.5)
    figure.colorbar(image, ax=axes, shrink=0.7, aspect=30, label=scale, format=PercentFormatter(1))
    figure.suptitle(textwrap.fill(findings.title, int(10 * figure.get_figwidth())))
    return figure


def _matrix(ax: Axes, values: Any, labels: list[str]) -> Any:
    names = [label if len(label) <= 24 else f"{label[:23]}…" for label in labels]
    size = min(8.5, 250 / len(labels))
    ax.set_xticks(range(len(names)), names, size=size, rotation=90 * (sum(map(len, names)) > 30))
    ax.set_yticks(range(len(names)), names, size=size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if len(labels) <= _NUMBERED_UP_TO else ():
        if not np.isnan(value):
            ax.text(
                column, row, f"{100 * value:.0f}", ha="center", va="center", color="white" if value > 0.6 else "black"
            )
    return ax.imshow(values, cmap="Blues", vmin=0, vmax=1, interpolation="none")
