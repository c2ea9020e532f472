"""The report of `probe`, in the shape of the tables of Guillaume et al. (2024)."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import ClassVar

from matplotlib.figure import Figure

from sslnl.evaluate_metrics.measure import MeasureInfo
from sslnl.evaluate_metrics.probe import CONFUSIONS
from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.notes import model_at, subset_title
from sslnl.reporting.report import Finding, Methods, Picture, Report, Section
from sslnl.reporting.tables import Cell, Row, Table, cell_of, percent
from sslnl.results.probe_terms import (
    ALL_BUT,
    CORPUS,
    CROSS_VALIDATED,
    EACH,
    GENDER,
    MAIN_QUESTION,
    OTHERS,
    SAME,
    SAMPLE,
    ProbeConditions,
    Question,
)  # fmt: skip
from sslnl.results.records import Score, TaskRecord
from sslnl.studies.probes.figures import probe_layers_figure, probe_pictures
from sslnl.studies.probes.findings import Findings, Key, findings_of
from sslnl.util.wording import count, duration, some

_HINT = (
    "Accuracies in %, on new speakers, with 95% intervals. Each model is at the layer that cross-validation over the "
    "training speakers chose. A difference in blue is beyond noise; any other is one that these speakers cannot tell "
    "from none."
)
_PAIRED = "Paired by test speaker, for these training speakers. “Cannot tell” does not mean that the models are equal."
_METHOD = (
    "Snippets lie side by side between the first and the last speech of a clip, and are never padded. Each went "
    "through each model alone, in float32, and its frames were pooled (by their maximum, unless the title says "
    "otherwise). The probe is multinomial logistic regression (L2, C = 1) on vectors standardised on its training "
    "set. No speaker is in both train and test, and every combination of the balanced columns has the same number "
    "of snippets."
)
_TERMS = {
    "The chosen layer": "The training speakers were dealt into five groups. The chosen layer is the first with the "
    "highest accuracy when each group is held out in turn, at the largest size and with all domains. The test "
    "speakers play no part.",
    "Shuffled labels": "The same probe, after the labels were dealt out again between the training speakers. It is "
    "scored on the true test labels.",
    "Intervals": "An accuracy’s interval is a jackknife over the test speakers, or Wilson’s where that is wider, and "
    "holds for these training speakers. That of a drop also includes the choice of training speakers: both probes "
    "were fitted again without each of the five groups.",
}
_MEASURES = (
    MeasureInfo(name="accuracy", title="accuracy", quantity="accuracy", details=CONFUSIONS),
    MeasureInfo(name=CROSS_VALIDATED, title="cross-validated", quantity="accuracy"),
    MeasureInfo(name="shuffled_accuracy", title="shuffled labels", quantity="accuracy"),
    MeasureInfo(name="balanced_accuracy", title="balanced", quantity="balanced accuracy"),
    MeasureInfo(name="drop", title="drop", quantity="drop", higher_is_better=False, bounds=(-1, 1)),
)


class ProbeReport(Report):
    study = "probe"
    measures: ClassVar = {measure.name: measure for measure in _MEASURES}
    conditions = ProbeConditions
    counts = ("labels", "cells")
    in_percent = True
    hub_task = "audio-classification"

    @cached_property
    def shown(self) -> list[Findings]:
        return findings_of(self.thinned().results)

    def sections(self) -> Iterator[Section]:
        for findings in self.shown:
            tables = {"": [self._leads(findings)]}
            tables |= {_at_layers(findings, model): list(_tables(findings, model)) for model in findings.models}
            has_gender = any("gender" in t.sources.get("balanced in", "").split(", ") for t in findings.tasks.values())
            yield Section(findings.title, tables, f"{_HINT} {GENDER}" if has_gender else _HINT)

    def methods(self) -> Methods:
        rows = []
        for findings in self.shown:
            for number, task in enumerate(_main_tasks(findings)):
                rows.append([
                    "" if number else findings.title,
                    f"{ProbeConditions(**task.conditions).snippet_s:g} s",
                    task.sources["balanced in"],
                    f"{task.counts['train']:,} of {count(task.counts['train_speakers'], 'speaker')}",
                    f"{self.any_score(task).estimate.n_items:,} of {self.interval_over(task)}",
                    task.sources[SAMPLE],
                ])  # fmt: skip
        headers = ["Probe", "Snippet", "Balanced in", "Training snippets", "Test snippets", "Sample"]
        return Methods("Probes", _METHOD, _TERMS, Table(headers, rows))

    def summary(self, new_tasks: Collection[str]) -> Iterator[str | Table]:
        for findings in self.shown:
            if any(task.id in new_tasks for task in findings.tasks.values()):
                for model in findings.models:
                    yield f"{findings.title}, in %. {_at_layers(findings, model)}"
                    yield from _tables(findings, model, matrices=False)

    def headlines(self) -> Iterator[tuple[str, Score]]:
        for findings in findings_of(self.results):
            across = f" across {findings.across}" if findings.across else ""
            for score in itertools.chain(*map(findings.largest, findings.models)):
                c = findings.conditions(score)
                how = f"{c.snippet_s:g} s, {c.pooling}-pooled, trained on {duration(c.train_hours)}"
                yield f"Probe of {c.target}{across} ({how})", score

    def main_figure(self) -> Iterator[Figure]:
        return probe_layers_figure(LayerAxis(self.thinned().results), self.shown)

    def findings(self) -> Iterator[Finding]:
        for findings in findings_of(self.results):
            for seconds in findings.lengths:
                if task := findings.tasks.get(Key(seconds, findings.sizes(seconds)[-1], MAIN_QUESTION)):
                    what = f"the accuracy of a probe for {findings.target} on {seconds:g} s snippets"
                    yield self.finding(task, subset_title(self.results, task.subset), what, picked="cross-validation")

    def overview(self) -> tuple[str, str]:
        axis = LayerAxis(self.thinned().results)
        caption = (
            "At the largest training size, on new speakers. The drop is the mean accuracy of the one-domain probes in "
            f"their own domain minus that in the others.{axis.caption()}"
        )
        return "Probes by layer", caption

    def pictures(self) -> Iterator[Picture]:
        return itertools.chain(*map(probe_pictures, self.shown))

    @classmethod
    def topic(cls, task: TaskRecord) -> str:
        return "{target} at {snippet_s:g} s".format_map(task.conditions)

    def ranked_tasks(self) -> list[TaskRecord]:
        return [task for findings in findings_of(self.results) for task in _main_tasks(findings)]

    def candidates(self, task: TaskRecord) -> dict[str, list[Score]]:
        """Only the layer that cross-validation chose."""
        curves = self.results.curves[task.id].values()
        return {score.model: [score] for curve in curves for score in curve if self.results.is_chosen(score)}

    def _leads(self, findings: Findings) -> Table:
        conditions = [(ProbeConditions(**task.conditions), task) for task in _main_tasks(findings)]
        tasks = [([f"{c.snippet_s:g} s", duration(c.train_hours)], task) for c, task in conditions]
        return self.thinned().leads_table(
            ["Snippet", "Trained on"], tasks, partial(itertools.combinations, r=2), _PAIRED
        )


def _main_tasks(findings: Findings) -> list[TaskRecord]:
    return [task for key, task in findings.tasks.items() if key.question == MAIN_QUESTION]


def _at_layers(findings: Findings, model: str) -> str:
    """The model's name, with the layers that its tables are at."""
    scores = findings.largest(model)
    if len({score.layer for score in scores}) == 1:
        return model_at(findings.results, scores[0])
    layers = (f"{score.layer} for {findings.conditions(score).snippet_s:g} s" for score in scores)
    return f"{findings.results.names[model]}, {some(layers)}"


def _tables(findings: Findings, model: str, *, matrices: bool = True) -> Iterator[Table]:
    domains, across, table = findings.domains, findings.across, partial(_table, findings, model)
    measure_of = {measure.title: measure.name for measure in _MEASURES}
    yield table(
        "Accuracy by training size", "The shape of Table 1 in Guillaume et al. (2024).",
        ["accuracy", "shuffled labels"], lambda _, column: Question(measure_of[column]),
    )  # fmt: skip
    if domains:
        means = {
            "in domain": Question("accuracy", EACH, SAME),
            "out of domain": Question("accuracy", EACH, OTHERS),
            "drop": Question("drop", EACH, OTHERS),
        }
        yield table(
            f"Trained on one {across}: the mean in and out of domain",
            "The shape of Table 2. This drop tests whether there is a shift at all.",
            list(means), lambda _, column: means[column],
        )  # fmt: skip
    if domains and matrices:
        yield table(
            f"Trained on one {across}, tested on each", "The shape of Table 3. A column is one test set.",
            domains, partial(Question, "accuracy"), f"Training {across}", domains,
        )  # fmt: skip
        yield table(
            "The drop in each of those cells",
            "The in-domain accuracy of the column minus that of the cell. The intervals are not adjusted for "
            "their number.",
            domains, partial(Question, "drop"), f"Training {across}", domains,
        )  # fmt: skip
    if len(domains) > 2:
        yield table(
            f"Trained on every {across} but one, tested on that one",
            "The shape of Table 4. The drop is from the in-domain probe, which has less training data, so it "
            "understates a shift.",
            ["accuracy", "drop"], lambda test, column: Question(column, ALL_BUT + test, test), "Left out", domains,
        )  # fmt: skip
    if findings.corpora:
        yield table(
            "Tested on other corpora", "As in section 3.3. “Balanced” is the mean over the classes.",
            ["accuracy", "balanced"], lambda test, column: Question(measure_of[column], test_domain=test),
            "Corpus", findings.corpora,
        )  # fmt: skip


def _table(
    findings: Findings, model: str, title: str, hint: str, columns: Sequence[str],
    ask: Callable[[str, str], Question], corner: str = "", names: Sequence[str] = ("",),
) -> Table:  # fmt: skip
    """These columns for each length, and a row for each size and each of any `names`, which stand under `corner`."""
    rows: list[Row] = []
    all_columns = list(itertools.product(findings.lengths, columns))
    for name in names:
        by_hours: dict[float, list[Cell]] = defaultdict(lambda: [Cell("")] * len(all_columns))
        for i, (seconds, column) in enumerate(all_columns):
            question = ask(name, column)
            for score in findings.by_size(model, seconds, question):
                cell = cell_of(score.estimate, percent, difference=question.measure == "drop")
                by_hours[findings.conditions(score).train_hours][i] = cell
        first = [name.removeprefix(CORPUS)] if corner else []
        rows += [[*first, duration(hours), *by_hours[hours]] for hours in sorted(by_hours)]
    headers = [corner, "Trained on"] if corner else ["Trained on"]
    groups = [findings.length_title(seconds) for seconds, _ in all_columns]
    return Table([*headers, *(column for _, column in all_columns)], rows, title, hint, len(headers), groups)
