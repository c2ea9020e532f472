"""The probes' figures: curves over layers and sizes, transfer matrices and confusions."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.matrices import confused_labels, confusion_shares, draw_matrix, matrix_size
from sslnl.reporting.notes import model_at
from sslnl.reporting.report import Picture
from sslnl.reporting.sheets import sheets
from sslnl.reporting.style import MAX_MODELS, model_styles, percent_ticks, with_intervals, wrapped
from sslnl.results.probe_terms import ALL, CORPUS, EACH, MAIN_QUESTION, OTHERS, SAME, Question
from sslnl.results.records import Score
from sslnl.studies.probes.findings import Findings
from sslnl.util.files import digest, slug
from sslnl.util.wording import duration

_CONTROL: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1, "marker": ""}
_CHOSEN: dict[str, Any] = {"marker": "o", "markersize": 5.5, "fillstyle": "none", "linestyle": "", "clip_on": False}
_SHUFFLED = Question("shuffled_accuracy")


def probe_pictures(findings: Findings) -> Iterator[Picture]:
    def picture(kind: str, title: str, caption: str, figure: Iterable[Figure]) -> Picture:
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


def probe_layers_figure(axis: LayerAxis, experiments: list[Findings]) -> Iterator[Figure]:
    """A row for each experiment and snippet length, at the largest training size."""
    groups = [
        (
            f"{findings.title}, {findings.length_title(seconds)}",
            [(findings, seconds, *p) for p in _panels(findings).items()],
        )
        for findings in experiments
        for seconds in findings.lengths
    ]
    entries = [*axis.model_entries(), *_KEY, (Line2D([], [], color="black", **_CHOSEN), "chosen layer")]
    for figure, panels in sheets(groups, 1.55, 1.6, entries, grows=0.3):
        for (findings, seconds, title, question), ax, inches, _ in panels:
            size, chosen = findings.sizes(seconds)[-1], list[Score]()
            chance = None
            for model in findings.models:
                if curve := findings.curve(model, seconds, size, question):
                    axis.draw(ax, curve)
                    chance = curve[0].estimate.chance
                if len(curve) > 1:
                    chosen += filter(findings.results.is_chosen, curve)
                if question == MAIN_QUESTION:
                    axis.mark(ax, findings.curve(model, seconds, size, _SHUFFLED), **_CONTROL)
            ax.axhline(chance or 0, **_CHANCE)
            ax.set(title=wrapped(title, inches - 0.3), ylabel=question.measure.replace("_", " "))
            if question.measure != "drop":
                ax.set_ylim(0, 1.03)
            axis.name_best(ax, chosen, inches)
            axis.finish(ax, inches)
        yield figure


def _sizes_figure(findings: Findings) -> Iterator[Figure]:
    styles = model_styles(findings.results)
    entries = [(Line2D([], [], markersize=3, **styles[m]), findings.results.names[m]) for m in findings.models]
    groups = [
        (f"{findings.title}, {findings.length_title(seconds)}", [(seconds, *p) for p in _panels(findings).items()])
        for seconds in findings.lengths
    ]
    for figure, panels in sheets(groups, 1.55, 1.7, [*entries, *_KEY], grows=0.3):
        for (seconds, title, question), ax, inches, _ in panels:
            hours: dict[float, str] = {}
            for model in findings.models:
                for asked in (question, _SHUFFLED) if question == MAIN_QUESTION else (question,):
                    scores = findings.by_size(model, seconds, asked)
                    x, (y, low, high) = [findings.conditions(s).train_hours for s in scores], with_intervals(scores)
                    look = _CONTROL if asked == _SHUFFLED else {}
                    ax.plot(x, y, markersize=2.5, **styles[model] | look)
                    if scores and asked != _SHUFFLED:
                        ax.fill_between(x, low, high, color=styles[model]["color"], alpha=0.14, linewidth=0)
                        ax.axhline(scores[0].estimate.chance or 0, **_CHANCE)
                    hours |= {value: duration(value) for value in x}
            ax.set(
                title=wrapped(title, inches - 0.3),
                xscale="log",
                xlabel="training data",
                ylabel=question.measure.replace("_", " "),
            )
            ax.set_xticks(list(hours), list(hours.values()), rotation=90 * (len(hours) > 2))
            ax.minorticks_off()
            ax.grid(axis="y", linewidth=0.4, alpha=0.4)
        yield figure


def _transfer_figure(findings: Findings) -> Iterator[Figure]:
    domains = findings.domains

    def draw(ax: Axes, best: Score, inches: float) -> Any:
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
        return draw_matrix(ax, values, domains, inches)

    return _matrices(findings, draw, domains, "accuracy")


def _confusions_figure(findings: Findings) -> Iterator[Figure]:
    def draw(ax: Axes, best: Score, inches: float) -> Any:
        labels = confused_labels([best])
        ax.set(xlabel=f"predicted {findings.target}", ylabel=f"true {findings.target}")
        return draw_matrix(ax, confusion_shares(best, labels), labels, inches)

    return _matrices(findings, draw, confused_labels(_shown(findings)), "share")


_CHANCE: dict[str, Any] = {"color": "#777777", "linewidth": 0.7}  # dots are for the shuffled labels
_KEY: list[tuple[Any, str]] = [
    (Line2D([], [], color="black", **_CONTROL), "shuffled labels"),
    (Line2D([], [], **_CHANCE), "chance"),
    (Patch(color="black", alpha=0.14, linewidth=0), "95% CI, speakers"),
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


def _shown(findings: Findings) -> list[Score]:
    """Each model and length, at the chosen layer and the largest size."""
    return [score for model in findings.models[:MAX_MODELS] for score in findings.largest(model)]


def _matrices(
    findings: Findings, draw: Callable[[Axes, Score, float], Any], labels: list[str], scale: str
) -> Iterator[Figure]:
    for figure, panels in sheets([(findings.title, _shown(findings))], *matrix_size(labels)):
        for best, ax, inches, _ in panels:
            image, seconds = draw(ax, best, inches), findings.conditions(best).snippet_s
            ax.set_title(wrapped(f"{model_at(findings.results, best)}, {seconds:g} s", inches - 0.8))
        figure.colorbar(image, ax=figure.axes, shrink=0.7, aspect=30, label=scale, format=percent_ticks())
        yield figure
