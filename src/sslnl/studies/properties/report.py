"""The report of `probe --tokens`."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sslnl.evaluate_metrics.measures import WITHIN
from sslnl.evaluate_metrics.target_probe import BALANCED_ACCURACY, IDENTITY, R2
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.notes import model_at, subset_title
from sslnl.reporting.report import Effect, Methods
from sslnl.reporting.tables import Cell, Row, Table, tokens_cell
from sslnl.results.records import Score, TaskRecord
from sslnl.studies.properties.measures import BASELINES, PROBE_MEASURES
from sslnl.studies.properties.planning import STUDY, TargetConditions
from sslnl.studies.properties.scoring import TOKENS

_METHOD = (
    "Each recording went through each model alone, and a token’s vector is the mean of the frames that it overlaps, "
    "unless the title says otherwise. Each probe was fitted on the train speakers’ standardised vectors, and scored on "
    "the test speakers. Intervals are a jackknife over those, and hold for these train speakers."
)
_TERMS = {
    "Shuffled targets": "The same probe, after the targets were dealt out again over the train tokens, or over the "
    "train speakers where each has one value.",
    "The token’s label alone": "The commonest class, or the mean, of the train tokens with the same phone or word. A "
    "layer that does not beat it may only know which phone or word it is.",
    "Labels not trained on": "For a target that follows from the label. In three folds, the probe is tested on phones "
    "or words that it was not trained on. A class with only one of those is left out, which raises chance.",
}
_ACOUSTICS = {
    "duration": "In seconds.",
    "intensity": "The token’s mean power, in dB above the median of its speaker’s tokens.",
    "f0": "The median of Praat’s pitch over the token, in semitones above the median of its speaker’s tokens.",
    "f1": "Praat’s (Burg) at the vowel’s midpoint, in Hz, with a ceiling of 5,500 Hz for a speaker whose median F0 is "
    "over 160 Hz, and else 5,000.",
}
_ACOUSTICS["f2"] = _ACOUSTICS["f1"]
_AT_BEST = (
    "Each model is at its best layer, which is a little too good; scores.csv has every layer. Classes are scored by "
    "balanced accuracy and numbers by R². A difference is paired by speaker, and is blue where it is beyond noise."
)
_ACROSS = (
    "Each model is at the layer that is best within the test domain. The drop is that score minus the one of a probe "
    "from another domain, on the same test tokens. Its interval holds for these train speakers."
)


def target_title(conditions: Mapping[str, Any]) -> str:
    """Such as `voicing of phones, in nl`."""
    target, level, pooling, across, train, test = (conditions.get(name, "") for name in TargetConditions._fields)
    target = target.upper() if target in ("f0", "f1", "f2") else target
    parts = [f"{target} of {level}s" if level in ("phone", "word") else f"{target} of each {level}"]
    if pooling != "mean":
        parts.append(f"{pooling} pooling")
    if across:
        parts.append(f"{across} {test}" if train == test else f"{across} {test}, trained on {train}")
    return ", ".join(parts)


class TargetReport(ByLayerReport):
    study = STUDY
    commands = ("probe",)
    measures = PROBE_MEASURES
    conditions = TargetConditions
    counts = ("tokens", "labels")
    subject = "probes on tokens"
    overview_title = "Probes on tokens, by layer"

    @classmethod
    def topic(cls, task: TaskRecord) -> str:
        return str(task.conditions["target"])

    def title(self, task: TaskRecord) -> str:
        return target_title(task.conditions) + (" (within)" if task.measure.endswith(WITHIN) else "")

    def all_panels(self, subset: str) -> list[TaskRecord]:
        """Classes first."""
        tasks = [task for task in self.tasks_of(subset) if self.measure(task).name in (BALANCED_ACCURACY, R2)]
        in_domain = (task for task in tasks if task.conditions["train_domain"] == task.conditions["test_domain"])
        return sorted(in_domain, key=lambda task: self.measure(task).name)

    def phrase(self, task: TaskRecord) -> str:
        return f"the {self.measure(task).quantity} of a probe for {self.title(task)}"

    def scale_of(self, task: TaskRecord) -> object:
        return task.measure, task.conditions["target"]

    def beside(self, task: TaskRecord) -> dict[str, TaskRecord]:
        baselines = {what: self.with_measure(task, start + task.measure) for start, what in BASELINES.items()}
        others = {f"trained on {domain}": other for domain, other in self._from_other_domains(task).items()}
        return {name: other for name, other in baselines.items() if other} | others

    def effects(self) -> Iterator[Effect]:
        for task in self.ranked_tasks():
            if identity := self.with_measure(task, IDENTITY + task.measure):
                yield Effect("probe minus identity", task, identity)
            for domain, other in self._from_other_domains(task).items():
                yield Effect(f"drop when trained on {domain}", task, other)

    def tables(self, subset: str) -> list[Table]:
        leads, shown = super().tables(subset)[0], self.thinned()
        return [shown.best_layers(subset), shown._across_table(subset), leads]

    def summary(self, new_tasks: Collection[str]) -> Iterator[str | Table]:
        shown = self.thinned()
        for subset in shown.results.subsets:
            yield f"{self.section_title(subset)}, by balanced accuracy or R²"
            yield from (shown.best_layers(subset), shown._across_table(subset))

    def best_layers(self, subset: str) -> Table:
        rows: list[Row] = []
        for task in self.panels(subset):
            for best in self.at_best_layers(task):
                shuffled, identity, unseen = (
                    self.counterpart(best, self.with_measure(task, start + task.measure)) for start in BASELINES
                )
                rows.append([
                    self.title(task), model_at(self.results, best), self._with_chance(best), self.score_cell(shuffled),
                    self.score_cell(identity), self.effect_cell(best, identity), self._with_chance(unseen),
                ])  # fmt: skip
        headers = ["Target", "Model", "Score", "Shuffled", "Label alone", "Gain over label", "Unseen labels"]
        return Table(headers, rows, "Each model’s best layer", _AT_BEST, n_names=2, stacked=True, headed=True)

    def methods(self) -> Methods:
        panels = [task for subset in self.results.subsets for task in self.panels(subset)]
        rows: list[Row] = [
            [
                subset_title(self.results, task.subset),
                self.title(task),
                str(task.counts["labels"] or "a number"),
                tokens_cell(task),
                self.interval_over(task),
                task.sources.get(TOKENS, ""),
            ]
            for task in panels
        ]
        table = Table(["Subset", "Target", "Classes", "Tokens", "Intervals over", "Values"], rows)
        targets = {task.conditions["target"] for task in panels}
        measured = {f"`{name}`, unless a table gave it": text for name, text in _ACOUSTICS.items() if name in targets}
        return Methods("Probes on tokens", _METHOD, self.definitions() | _TERMS | measured, table)

    def _with_chance(self, score: Score | None) -> Cell:
        chance = score.estimate.chance if score else None
        return self.score_cell(score)._replace(note=f"chance {self.written(chance)}" if chance else "")

    def _from_other_domains(self, task: TaskRecord) -> dict[str, TaskRecord]:
        """The probes that were trained elsewhere, on this task's test tokens."""
        domains = {other.conditions["train_domain"] for other in self.results.subsets[task.subset]}
        others = sorted(domains - {task.conditions["train_domain"]})
        return {name: other for name in others if (other := self.with_measure(task, task.measure, train_domain=name))}

    def _across_table(self, subset: str) -> Table:
        rows: list[Row] = []
        for task in self.panels(subset):
            for best in self.at_best_layers(task):
                for domain, other in self._from_other_domains(task).items():
                    outside = self.counterpart(best, other)
                    cells = self.score_cell(best), self.score_cell(outside), self.effect_cell(best, outside)
                    rows.append([self.title(task), model_at(self.results, best), domain, *cells])
        headers = ["Tested on", "Model", "Trained on", "In domain", "Out of domain", "Drop"]
        return Table(headers, rows, "Across domains", _ACROSS, n_names=3, stacked=True, headed=True)
