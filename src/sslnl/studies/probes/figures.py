"""The probes' figures: curves over layers and sizes, transfer matrices and confusions."""

import itertools
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import PercentFormatter

from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.notes import model_at
from sslnl.reporting.report import Picture
from sslnl.reporting.style import MAX_MODELS, legend_below, model_styles, panel_rows, with_intervals
from sslnl.results.probe_terms import ALL, CORPUS, EACH, MAIN_QUESTION, OTHERS, SAME, Question
from sslnl.results.records import Score
from sslnl.studies.layerwise.phone_figures import confused_labels, confusion_shares
from sslnl.studies.probes.findings import Findings
from sslnl.util.files import digest, slug
from sslnl.util.wording import duration

_CONTROL: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1.3, "marker": ""}
_CHOSEN: dict[str, Any] = {"marker": "o", "markersize": 8, "fillstyle": "none", "linestyle": "", "clip_on": False}
_SHUFFLED = Question("shuffled_accuracy")
_COLUMNS = 5
_NUMBERED_UP_TO = 12  # rows of a matrix


def probe_pictures(findings: Findings) -> Iterator[Picture]:
    def picture(kind: str, title: str, caption: str, figure: Figure) -> Picture:
        name = f"probe-{kind}-{slug(findings.target)}-{digest(findings.title)[:6]}"
        return Picture(name, title, caption, figure, section=findings.title)

    if any(len(findings.sizes(seconds)) > 1 for seconds in findings.lengths):
        caption = "Each model is at its chosen layer. A smaller training set is a part of each larger one."
        yield picture("sizes", "Training size", caption, _sizes_figure(findings))
    at = "In %, at the chosen layer and the largest training size."
    if len(findings.models) > MAX_MODELS:
        at += f" The first {MAX_MODELS} models are shown."
    if findings.domains:
        caption = f"{at} A column is one test set. A frame marks a drop from its diagonal cell that is beyond noise."
        yield picture("transfer", "Transfer", caption, _transfer_figure(findings))
    caption = f"{at} The probe is trained on all domains. Every layer and cell is in confusions.csv."
    yield picture("confusions", "Confusions", caption, _confusions_figure(findings))


def probe_layers_figure(axis: LayerAxis, experiments: list[Findings]) -> Figure:
    """A row for each experiment and snippet length, at the largest training size."""
    rows = []
    for findings in experiments:
        panels = list(_panels(findings).items())
        starts = range(0, len(panels), _COLUMNS)
        rows += [(findings, seconds, panels[i : i + _COLUMNS]) for seconds in findings.lengths for i in starts]
    lengths = [len(panels) for *_, panels in rows]
    entries = [*axis.model_entries(), *_KEY, (Line2D([], [], color="black", **_CHOSEN), "chosen by cross-validation")]
    figure = legend_below(entries, 2.9 * max(lengths), 2.75 * len(rows))
    for (findings, seconds, panels), axes in zip(rows, panel_rows(figure, lengths), strict=True):
        size = findings.sizes(seconds)[-1]
        for ax, (title, question) in zip(axes, panels, strict=True):
            chance = None
            for model in findings.models:
                if curve := findings.curve(model, seconds, size, question):
                    axis.draw(ax, curve)
                    chance = curve[0].estimate.chance
                if len(curve) > 1:
                    axis.mark(ax, list(filter(findings.results.is_chosen, curve)), **_CHOSEN)
                if question == MAIN_QUESTION:
                    axis.mark(ax, findings.curve(model, seconds, size, _SHUFFLED), **_CONTROL)
            ax.axhline(chance or 0, **_CHANCE)
            ax.set(title=textwrap.fill(title, 34), ylabel=question.measure.replace("_", " "))
            if question.measure != "drop":
                ax.set_ylim(0, 1.03)
            axis.finish(ax)
        axis.heading(axes[0], f"{findings.title}, {findings.length_title(seconds)}")
    return figure


def _sizes_figure(findings: Findings) -> Figure:
    styles, panels = model_styles(findings.results), list(_panels(findings).items())[:_COLUMNS]
    entries = [(Line2D([], [], markersize=4, **styles[m]), findings.results.names[m]) for m in findings.models]
    figure = legend_below([*entries, *_KEY], 2.9 * len(panels), 2.5 * len(findings.lengths) + 0.3)
    for seconds, axes in zip(findings.lengths, panel_rows(figure, [len(panels)] * len(findings.lengths)), strict=True):
        for ax, (title, question) in zip(axes, panels, strict=True):
            hours: dict[float, str] = {}
            for model in findings.models:
                for asked in (question, _SHUFFLED) if question == MAIN_QUESTION else (question,):
                    scores = findings.by_size(model, seconds, asked)
                    x, (y, low, high) = [findings.conditions(s).train_hours for s in scores], with_intervals(scores)
                    look = _CONTROL if asked == _SHUFFLED else {}
                    ax.plot(x, y, markersize=3.5, **styles[model] | look)
                    if scores and asked != _SHUFFLED:
                        ax.fill_between(x, low, high, color=styles[model]["color"], alpha=0.14, linewidth=0)
                        ax.axhline(scores[0].estimate.chance or 0, **_CHANCE)
                    hours |= {value: duration(value) for value in x}
            ax.set(
                title=textwrap.fill(title, 34) + f"\n{findings.length_title(seconds)}",
                xscale="log",
                xlabel="training data",
                ylabel=question.measure.replace("_", " "),
            )
            ax.set_xticks(list(hours), list(hours.values()), rotation=45 * (len(hours) > 4))
            ax.minorticks_off()
            ax.grid(axis="y", linewidth=0.4, alpha=0.4)
    figure.suptitle(findings.title)
    return figure


def _transfer_figure(findings: Findings) -> Figure:
    domains = findings.domains

    def draw(ax: Axes, best: Score) -> Any:
        c = findings.conditions(best)

        def cells(measure: str) -> list[Score | None]:
            pairs = itertools.product(domains, domains)
            return [findings.chosen(best.model, c.snippet_s, c.size_hours, Question(measure, *pair)) for pair in pairs]

        values = np.reshape(
            [score.estimate.score if score else np.nan for score in cells("accuracy")], (len(domains), -1)
        )
        for i, score in enumerate(cells("drop")):
            if score and (score.estimate.ci_low or 0) > 0:
                row, column = divmod(i, len(domains))
                ax.add_patch(
                    Rectangle((column - 0.46, row - 0.46), 0.92, 0.92, fill=False, color="#D55E00", linewidth=1.6)
                )
        ax.set(xlabel=f"test {findings.across}", ylabel=f"training {findings.across}")
        return _matrix(ax, values, domains)

    return _matrices(findings, draw, len(domains), "accuracy")


def _confusions_figure(findings: Findings) -> Figure:
    def draw(ax: Axes, best: Score) -> Any:
        labels = confused_labels([best])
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


def _panels(findings: Findings) -> dict[str, Question]:
    """By title."""
    panels = {"Trained on all": MAIN_QUESTION}
    if findings.domains:
        panels[f"One {findings.across}, in domain"] = Question("accuracy", EACH, SAME)
        panels[f"One {findings.across}, out of domain"] = Question("accuracy", EACH, OTHERS)
        panels["Drop"] = Question("drop", EACH, OTHERS)
    return panels | {
        f"Tested on {name.removeprefix(CORPUS)}": Question("balanced_accuracy", ALL, name) for name in findings.corpora
    }


def _matrices(findings: Findings, draw: Callable[[Axes, Score], Any], n: int, scale: str) -> Figure:
    """A panel for each model and length, at the chosen layer and the largest size."""
    shown = [score for model in findings.models[:MAX_MODELS] for score in findings.largest(model)]
    inches = min(6, 2.6 + 0.17 * n)
    columns = min(len(shown), int(12 / inches))
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(max(5, inches * columns + 1), inches * rows + 0.4), layout="compressed")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(shown))]
    for ax, best in zip(axes, shown, strict=True):
        image = draw(ax, best)
        seconds = findings.conditions(best).snippet_s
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
