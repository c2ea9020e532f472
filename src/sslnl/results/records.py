"""Results in memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from sslnl.encoders.model_record import ModelRecord, display_names
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measures import MEASURES, WITHIN
from sslnl.results.probe_terms import CROSS_VALIDATED, EXPERIMENT, TEST_SETS
from sslnl.util import files

COLUMNS = ["model", "subset", "measure", "layer", "score", "ci_low", "ci_high", "chance", "n_items", "n_speakers"]
NO_LAYER = ""  # of a score that is of the whole model
RECONSTRUCTED = "reconstructed"  # as a task's source of audio, where that did not come with the set
BALANCED = {"balanced_accuracy": "score", "balanced_ci_low": "ci_low", "balanced_ci_high": "ci_high"}  # column -> field


@dataclass(frozen=True)
class Origin:
    """Which set or corpus a task's data came from. Two with one name differ in this."""

    key: str = ""  # a digest of where it lay
    name: str = ""  # the last two names of that path
    digest: str = ""  # of a whole set, which a copy of it shares

    @classmethod
    def of(cls, *places: str, digest: str = "") -> Origin:
        names = ("/".join(part for part in re.split(r"[\\/]", place)[-2:] if part) for place in places)
        return cls(files.digest(sorted(places))[:16], " + ".join(names), digest)


def option_value(name: str, content: object) -> str:
    """A name with a digest, so that two lists of one name stay two."""
    return f"{name}#{files.digest(content)[:8]}"


@dataclass(frozen=True)
class TaskRecord:
    """One measure on one subset, with all that it was taken on. Scores compare only within a task."""

    id: str
    subset: str
    measure: str
    data: str
    synthetic: bool
    digests: dict[str, str]  # of the tokens and, where used, the contrasts or word vectors
    sources: dict[str, str]  # the names of the contrasts or word vectors, and the latter's Hub revision
    counts: dict[str, int]
    unit: str  # what intervals are over: speaker or recording
    notes: list[str]
    study: str = "score"  # the command that made it
    conditions: dict[str, Any] = field(default_factory=dict)  # further columns of scores.csv
    origin: Origin = Origin()
    options: dict[str, str] = field(default_factory=dict)  # what the user chose that shapes it, such as the seed
    own_subset: str = ""  # its name in its set, where `subset` says more to tell it from another

    @property
    def key(self) -> tuple[Any, ...]:
        """What no two tasks in one folder share."""
        return self.subset, self.measure, *self.conditions.values()

    @property
    def names(self) -> set[str]:
        """Those by which a user may ask for it."""
        return {self.measure, self.measure.removesuffix(WITHIN), self.conditions.get("target", self.measure)}

    @property
    def experiment(self) -> tuple[Any, ...] | None:
        """Of a task on a sample of speakers: what it shares with those at other sizes and in other domains."""
        if not self.conditions.keys() >= set(EXPERIMENT):
            return None
        return self.subset, *(self.conditions[name] for name in EXPERIMENT)

    def digest_key(self, what: str) -> tuple[Any, ...] | None:
        """Tasks that have the same key must have the same digest of `what`."""
        return self.experiment if what == TEST_SETS else (what, *self.key)


@dataclass(frozen=True)
class Score:
    model: str  # ids of a ModelRecord, a TaskRecord and a run
    task: str
    run: str
    layer: str
    estimate: Estimate
    details: list[list[Any]]  # as stored; `rows` gives them their type
    counts: dict[str, int] = field(default_factory=dict)  # further columns of scores.csv
    notes: list[str] = field(default_factory=list)  # on this model and task; each follows the model's name

    def rows[Row](self, kind: type[Row]) -> list[Row]:
        return [kind(*row) for row in self.details]


@dataclass(frozen=True)
class Scatter:
    """Some phones' tokens on their first two principal components."""

    model: str
    subset: str
    layer: str
    tokens: str  # a digest
    points: list[list[Any]]  # label, x, y
    origin: str = ""  # the key


@dataclass(frozen=True)
class Skipped:
    """A score that was asked for and does not exist: for one model's layer, or else for all."""

    subset: str
    measure: str
    reason: str
    model: str | None = None
    layer: str | None = None
    origin: str = ""  # the key


class Preference(NamedTuple):
    """The subsets and measures that a user wants drawn, in their order. None at all means all."""

    subsets: Sequence[str] = ()
    measures: Sequence[str] = ()
    whole: Results | None = None  # that they were chosen from

    def place_of(self, task: TaskRecord) -> int | None:
        """Among the measures, which a probe's target may stand for. None where the task is not wanted."""
        places = (i for i, name in enumerate(self.measures) if name in task.names)
        return next(places, None) if self.measures else 0


@dataclass(frozen=True)
class Results:
    runs: dict[str, dict[str, Any]] = field(default_factory=dict)
    models: dict[str, ModelRecord] = field(default_factory=dict)
    tasks: dict[str, TaskRecord] = field(default_factory=dict)
    scores: list[Score] = field(default_factory=list)
    scatters: list[Scatter] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each model's name, by id."""
        return display_names(self.models.values())

    @cached_property
    def preference(self) -> Preference:
        """It is never stored."""
        return Preference()

    def presented(self, names: dict[str, str], preference: Preference) -> Results:
        """For drawing: with the models in the order of these names, by id."""
        shown = replace(self, models={model: self.models[model] for model in names})
        vars(shown).update(names=names, preference=preference)
        return shown

    @cached_property
    def curves(self) -> dict[str, dict[str, list[Score]]]:
        """Task id -> model id -> scores, by subset, measure, model and layer."""
        curves: dict[str, dict[str, list[Score]]] = {}
        for task in sorted(self.tasks.values(), key=_task_order):
            curves[task.id] = {model: [] for model in self.models}
        for score in sorted(self.scores, key=lambda s: [NO_LAYER, *self.models[s.model].layers].index(s.layer)):
            curves[score.task][score.model].append(score)
        return {task: {m: curve for m, curve in by_model.items() if curve} for task, by_model in curves.items()}

    @cached_property
    def subsets(self) -> dict[str, list[TaskRecord]]:
        """Each subset's tasks, in the usual order of the measures."""
        subsets = defaultdict(list)
        for task in map(self.tasks.__getitem__, self.curves):
            subsets[task.subset].append(task)
        return {name: subsets[name] for name in (*self.preference.subsets, *subsets) if name in subsets}

    def only(self, scores: list[Score]) -> Results:
        """With these of its scores, and their models and tasks. The models keep their names."""
        models, tasks = selected(self.models, (s.model for s in scores)), selected(self.tasks, (s.task for s in scores))
        part = replace(self, models=models, tasks=tasks, scores=scores)
        return part.presented(selected(self.names, models), self.preference)

    def of(self, study: str) -> Results:
        return self.only([score for score in self.scores if self.tasks[score.task].study == study])

    @cached_property
    def chosen_layers(self) -> dict[tuple[str, object], str]:
        """By model and experiment: the first layer that cross-validates best at the largest training size."""
        validated = (task for task in self.tasks.values() if task.measure == CROSS_VALIDATED)
        return {
            (model, task.experiment): max(curve, key=lambda score: score.estimate.score).layer
            for task in sorted(validated, key=lambda task: task.conditions["train_hours"])
            for model, curve in self.curves[task.id].items()
        }

    def is_chosen(self, score: Score) -> bool:
        return self.chosen_layers.get((score.model, self.tasks[score.task].experiment)) == score.layer

    def in_order(self) -> list[Score]:
        return [score for model in self.models for curve in self.curves.values() for score in curve.get(model, [])]

    def row_key(self, score: Score) -> tuple[Any, ...]:
        """A score's model id, subset, measure, layer and conditions, which no other score shares."""
        subset, measure, *conditions = self.tasks[score.task].key
        return score.model, subset, measure, score.layer, *conditions

    def table(self) -> pd.DataFrame:
        """One row per number, as in scores.csv."""
        scores = self.in_order()
        rows = [
            (self.names[s.model], *self.row_key(s)[1:4], *(getattr(s.estimate, name) for name in COLUMNS[4:]))
            for s in scores
        ]
        table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[4:8], float))
        updates = pd.array([self.models[score.model].updates for score in scores], dtype="Int64")
        table = table if updates.isna().all() else table.assign(updates=updates)
        if any(score.estimate.balanced for score in scores):
            for column, name in BALANCED.items():
                table[column] = pd.Series([getattr(s.estimate.balanced, name, None) for s in scores], dtype=float)
        counts = pd.DataFrame([score.counts for score in scores])
        return table.join(self.conditions(scores)).join(
            counts.astype("Int64") if counts.isna().any(axis=None) else counts
        )

    def conditions(self, scores: list[Score]) -> pd.DataFrame:
        """The further columns, a row for each of the scores. There are none for a plain `score`."""
        rows = [dict(self.tasks[score.task].conditions) for score in scores]
        for score, row in zip(scores, rows, strict=True):
            if self.tasks[score.task].experiment:
                row["best_layer"] = "yes" if self.is_chosen(score) else "no"
        table = pd.DataFrame(rows, index=range(len(rows)))
        for name in table.select_dtypes(float):  # whole numbers stay so beside the rows of other studies
            if all(type(row.get(name, 0)) is int for row in rows):
                table[name] = table[name].astype("Int64")
        return table.fillna(dict.fromkeys(table.select_dtypes(exclude="number"), ""))


def _task_order(task: TaskRecord) -> tuple[Any, ...]:
    """The measures that have a usual order come first."""
    if (measure := task.measure.removesuffix(WITHIN)) in MEASURES:
        return 0, task.study, task.subset, tuple(task.conditions.values()), list(MEASURES).index(measure), task.measure
    return 1, task.study, task.subset, tuple(task.conditions.values()), task.measure


def selected(records: dict[str, Any], ids: Iterable[str]) -> dict[str, Any]:
    used = set(ids)
    return {key: record for key, record in records.items() if key in used}
