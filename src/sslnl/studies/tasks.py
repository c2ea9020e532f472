"""Tasks on items' vectors, on every layer of a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from sslnl.encoders.embeddings import Context, embed
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.encoders.store import Store
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measure import Measure, Reduction, TaskInputs
from sslnl.evaluate_metrics.measures import WITHIN
from sslnl.loaders.formats.audio import read_audio
from sslnl.reporting.notes import conditions_ending
from sslnl.results.records import Results, Score, Skipped, TaskRecord
from sslnl.studies.by_layer import start_by_layer
from sslnl.studies.layer import Layer, Transform
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.files import digest

type _Outcomes = dict[str, dict[str, Any]]  # by layer and part
type _Notes = Callable[[Task], Mapping[str, list[str]]]


@dataclass(frozen=True)
class Task:
    """One computation on each layer. Its record's id stands for all that goes into it."""

    measure: Measure
    inputs: TaskInputs
    record: TaskRecord
    transform: Transform | None = None  # of the vectors, before the measure

    @cached_property
    def records(self) -> list[TaskRecord]:
        """Its own, and those of its companions."""
        own, ending = self.record, WITHIN if self.record.measure.endswith(WITHIN) else ""
        companions = (
            replace(
                own,
                id=digest(own.id, asdict(companion)),
                measure=companion.measure + ending,
                conditions=own.conditions | companion.conditions,
                digests=own.digests | companion.digests,
                counts=own.counts | companion.counts,
                notes=[],
            )
            for companion in self.inputs.companions
        )
        return [own, *companions]


@dataclass(frozen=True)
class TaskRunner:
    tasks: Sequence[Task]
    items: Mapping[Reduction, pd.DataFrame]  # those of all tasks with that pooling, under the index of their tokens
    context: Context = "recording"
    # Whatever else is wanted of each layer's means, as JSON, by a digest of what it depends on.
    views: Mapping[str, Callable[[Layer], Any]] = field(default_factory=dict)

    def start(
        self,
        encoder: Encoder,
        model: ModelRecord,
        layers: Sequence[str],
        run: str,
        notes: _Notes,
    ) -> Callable[[], tuple[Results, _Outcomes]]:
        """Run the model. What is returned needs it no more, and gives its results and the views by layer.

        What the cache has is not computed again. `notes` gives those on this model for a task, by layer.
        """
        tasks = self._by_part

        def embed_items(todo: list[str]) -> Iterator[tuple[list[str], list[Store]]]:
            of_items = partial(embed, encoder, read_audio=read_audio, layers=todo, name=model.given_as)
            yield todo, [of_items(rows, pooling=pooling, context=self.context) for pooling, rows in self.items.items()]

        def compute(stores: Sequence[Store], name: str, parts: list[str], each: Any) -> Iterator[Any]:
            layer = {
                pooling: Layer(store[name], rows.index, each)
                for (pooling, rows), store in zip(self.items.items(), stores, strict=True)
            }
            for part in parts:
                task = tasks.get(part)
                yield _outcome(layer[task.measure.pooling], task) if task else self.views[part](layer["mean"])

        code: list[Any] = [compute, Layer.measure, *self.views.values()]
        code += filter(None, (function for task in self.tasks for function in (task.measure.compute, task.transform)))
        parts, label = [*tasks, *self.views], f"Scoring {model.given_as}"
        finish = start_by_layer(encoder, layers, parts, embed=embed_items, compute=compute, code=code, label=label)
        return lambda: self._results(finish(), model, run, notes)

    @cached_property
    def _by_part(self) -> dict[str, Task]:
        return {"+".join(record.id for record in task.records): task for task in self.tasks}

    def _results(self, outcomes: _Outcomes, model: ModelRecord, run: str, notes: _Notes) -> tuple[Results, _Outcomes]:
        tasks = self._by_part
        records = {record.id: record for task in self.tasks for record in task.records}
        results, of_tasks = Results(models={model.id: model}, tasks=records), list(map(notes, tasks.values()))
        for layer in outcomes:
            for (part, task), by_layer in zip(tasks.items(), of_tasks, strict=True):
                outcome = outcomes[layer][part]
                if reason := outcome.get("undefined"):
                    results.skipped.append(replace(skipped(task.record, reason), model=model.id, layer=layer))
                    continue
                for record, fields in zip(task.records, outcome["estimates"], strict=True):
                    details = outcome["details"] if record is task.record else []
                    score = Score(model.id, record.id, run, layer, Estimate.from_dict(fields), details)
                    results.scores.append(replace(score, notes=by_layer.get(layer, [])))
        return results, outcomes


def skipped(task: TaskRecord, reason: str) -> Skipped:
    """It names the task's conditions, so that it never stands for a score under others."""
    return Skipped(task.subset, task.measure + conditions_ending(task), reason, origin=task.origin.key)


def _outcome(layer: Layer, task: Task) -> dict[str, Any]:
    try:
        estimate, details, companions = layer.after(task.transform).measure(task.measure, task.inputs)
    except UndefinedScoreError as error:
        return {"undefined": str(error)}
    rows = list(map(list, details)) if task.measure.details else []
    return {"estimates": list(map(asdict, [estimate, *companions])), "details": rows}
