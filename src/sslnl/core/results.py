"""Results in memory, and the rules for putting two sets of them together."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from sslnl.core.errors import refuse
from sslnl.core.estimate import Estimate
from sslnl.core.measures import MEASURES, measure_of
from sslnl.core.model_record import ModelRecord, display_names, in_training_order
from sslnl.core.wording import some

COLUMNS = ["model", "subset", "measure", "layer", "score", "ci_low", "ci_high", "chance", "n_items", "n_speakers"]
RECONSTRUCTED = "reconstructed"  # as a task's source of audio, where that did not come with the set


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


@dataclass(frozen=True)
class Score:
    model: str  # ids of a ModelRecord, a TaskRecord and a run
    task: str
    run: str
    layer: str
    estimate: Estimate
    details: list[list[Any]]  # ABX: A, B, score. Probe: true label, predicted label, tokens.


@dataclass(frozen=True)
class Scatter:
    """Some phones' tokens on their first two principal components."""

    model: str
    subset: str
    layer: str
    tokens: str  # a digest
    points: list[list[Any]]  # label, x, y


@dataclass(frozen=True)
class Gap:
    """A score that was asked for and does not exist: for one model's layer, or else for all."""

    subset: str
    measure: str
    reason: str
    model: str | None = None
    layer: str | None = None


@dataclass(frozen=True)
class Results:
    runs: dict[str, dict[str, Any]] = field(default_factory=dict)
    models: dict[str, ModelRecord] = field(default_factory=dict)
    tasks: dict[str, TaskRecord] = field(default_factory=dict)
    scores: list[Score] = field(default_factory=list)
    scatters: list[Scatter] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each model's name, by id."""
        return display_names(self.models.values())

    @cached_property
    def curves(self) -> dict[str, dict[str, list[Score]]]:
        """Task id -> model id -> scores, by subset, measure, model and layer."""
        curves: dict[str, dict[str, list[Score]]] = {}
        for task in sorted(self.tasks.values(), key=_task_order):
            curves[task.id] = {model: [] for model in self.models}
        for score in sorted(self.scores, key=lambda s: self.models[s.model].layers.index(s.layer)):
            curves[score.task][score.model].append(score)
        return {task: {m: found for m, found in by_model.items() if found} for task, by_model in curves.items()}

    @cached_property
    def subsets(self) -> dict[str, list[TaskRecord]]:
        """Each subset's tasks, in the usual order of the measures."""
        subsets = defaultdict(list)
        for task in map(self.tasks.__getitem__, self.curves):
            subsets[task.subset].append(task)
        return dict(subsets)

    def in_order(self) -> list[Score]:
        return [score for model in self.models for curve in self.curves.values() for score in curve.get(model, [])]

    def place(self, score: Score) -> tuple[str, str, str, str]:
        """A score's model id, subset, measure and layer, which no other score shares."""
        return score.model, self.tasks[score.task].subset, self.tasks[score.task].measure, score.layer

    def table(self) -> pd.DataFrame:
        """One row per number, as in scores.csv."""
        rows = [
            (self.names[s.model], *self.place(s)[1:], *(getattr(s.estimate, name) for name in COLUMNS[4:]))
            for s in self.in_order()
        ]
        table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[4:8], float))
        updates = pd.array([self.models[score.model].updates for score in self.in_order()], dtype="Int64")
        return table if updates.isna().all() else table.assign(updates=updates)

    def used_tasks(self) -> list[tuple[TaskRecord, str]]:
        """Each task with the name of each model that was scored on it."""
        return [(self.tasks[task], self.names[model]) for task, curve in self.curves.items() for model in curve]

    def updated(self, newer: "Results") -> "Results":
        """These results with the newer ones added, replacing only what was computed again."""
        again = {*map(newer.place, newer.scores), *((g.model, g.subset, g.measure, g.layer) for g in newer.gaps)}
        scores = [score for score in self.scores if self.place(score) not in again] + newer.scores
        tasks = _only(self.tasks | newer.tasks, (score.task for score in scores))
        scored = {(task.subset, measure_of(task.measure).name) for task in tasks.values()}
        gaps = [g for g in self.gaps if (g.model, g.subset, g.measure, g.layer) not in again] + newer.gaps
        merged = Results(
            runs=_only(self.runs | newer.runs, (score.run for score in scores)),
            models={model.id: model for model in in_training_order((self.models | newer.models).values())},
            tasks=tasks,
            scores=scores,
            scatters=_last_of(self.scatters + newer.scatters),
            gaps=[gap for gap in gaps if gap.model or (gap.subset, gap.measure) not in scored],
        )
        refuse_mixed(merged.used_tasks())
        return merged


def refuse_mixed(used: Iterable[tuple[TaskRecord, str]]) -> None:
    """Stop where one measure and subset would hold scores made on different tokens, contrasts or word vectors."""
    first: dict[tuple[str, str], tuple[TaskRecord, str]] = {}
    clashes = defaultdict(list)
    for task, model in used:
        other, other_model = first.setdefault((task.subset, task.measure), (task, model))
        if what := next((what for what in task.digests if task.digests[what] != other.digests[what]), None):
            clashes[task.subset, what, other_model, model].append(task.measure)
    problems = [
        f"In {subset}, the scores of {a} and of {b} rest on different {what} ({some(dict.fromkeys(measures), 9)}), "
        f"so they cannot stand side by side. Score all models on the same {what}, or keep them in separate folders."
        for (subset, what, a, b), measures in clashes.items()
    ]
    refuse(problems, "The comparison")


def _task_order(task: TaskRecord) -> tuple[str, int, str]:
    return task.subset, list(MEASURES.values()).index(measure_of(task.measure)), task.measure


def _only(records: dict[str, Any], ids: Iterable[str]) -> dict[str, Any]:
    used = set(ids)
    return {key: record for key, record in records.items() if key in used}


def _last_of(scatters: list[Scatter]) -> list[Scatter]:
    """The latest scatter for each model, subset and layer, with the latest at the end."""
    latest: dict[tuple[str, str, str], Scatter] = {}
    for scatter in reversed(scatters):
        latest.setdefault((scatter.model, scatter.subset, scatter.layer), scatter)
    return list(latest.values())[::-1]
