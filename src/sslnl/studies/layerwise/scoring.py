"""Every task on every layer of a model."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from sslnl.encoders.embeddings import embed
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.encoders.store import Store
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measure import Reduction
from sslnl.loaders.eval_set import EvalSet
from sslnl.loaders.formats.audio import read_audio
from sslnl.loaders.items import token_items
from sslnl.results.records import Origin, Results, Scatter, Score, Skipped
from sslnl.studies.by_layer import score_by_layer
from sslnl.studies.layerwise.layer import Layer
from sslnl.studies.layerwise.scatter import scatter_points
from sslnl.studies.layerwise.tasks import Task
from sslnl.studies.long_frames import long_frames_notes
from sslnl.util.errors import UndefinedScoreError


@dataclass(frozen=True)
class Study:
    """What every model in a run is put through."""

    eval_set: EvalSet
    tasks: list[Task]
    scatters: dict[str, pd.DataFrame]  # tokens, by subset

    def of_subsets(self, subsets: Collection[str]) -> Study:
        tokens = self.eval_set.tokens
        return Study(
            replace(self.eval_set, tokens=tokens[tokens["subset"].isin(subsets)]),
            [task for task in self.tasks if task.record.subset in subsets],
            {subset: rows for subset, rows in self.scatters.items() if subset in subsets},
        )

    def items(self) -> pd.DataFrame:
        """All that a model is given."""
        return token_items(self.eval_set, {task.measure.table for task in self.tasks})

    def score(self, encoder: Encoder, model: ModelRecord, layers: Sequence[str], run: str) -> Results:
        """One model's results. What the cache has, vectors or finished scores, is not computed again."""
        tasks = {task.record.id: task for task in self.tasks}
        scatters = {self.eval_set.digest(tokens): subset for subset, tokens in self.scatters.items()}
        tables: dict[Reduction, set[str]] = defaultdict(set)
        for task in self.tasks:
            tables[task.measure.pooling].add(task.measure.table)
        if scatters:
            tables["mean"].add("phone")
        items = {pooling: token_items(self.eval_set, names) for pooling, names in tables.items()}
        if "none" in items:  # frames are too large to keep for other tables' tokens
            items["none"] = items["none"][items["none"]["table"].isin(tables["none"])]

        def embed_tokens(todo: list[str]) -> Iterator[tuple[list[str], list[Store]]]:
            of_items = partial(embed, encoder, read_audio=read_audio, layers=todo, name=model.given_as)
            yield todo, [of_items(rows, pooling=pooling) for pooling, rows in items.items()]

        def compute(stores: Sequence[Store], name: str, parts: list[str], each: Any) -> Iterator[Any]:
            layer = {
                pooling: Layer(store[name], rows.index, each)
                for (pooling, rows), store in zip(items.items(), stores, strict=True)
            }
            for part in parts:
                if task := tasks.get(part):
                    yield _outcome(layer[task.measure.pooling], task)
                else:
                    tokens = layer["mean"].tokens(self.scatters[scatters[part]])
                    yield scatter_points(tokens.vectors, tokens.labels.tolist())

        code: list[Any] = [compute, Layer.measure, scatter_points, *(task.measure.compute for task in self.tasks)]
        label = f"Scoring {model.given_as}"
        outcomes = score_by_layer(
            encoder, layers, [*tasks, *scatters], embed=embed_tokens, compute=compute, code=code, label=label
        )

        results = Results(models={model.id: model}, tasks={key: task.record for key, task in tasks.items()})
        origin = Origin.of(self.eval_set.location).key
        notes = {key: self._long_frames(model, task) for key, task in tasks.items()}
        for layer in layers:
            for record in results.tasks.values():
                outcome = outcomes[layer][record.id]
                if reason := outcome.get("undefined"):
                    results.skipped.append(Skipped(record.subset, record.measure, reason, model.id, layer, origin))
                else:
                    estimate = Estimate.from_dict(outcome["estimate"])
                    of_layer = notes[record.id].get(layer, [])
                    score = Score(model.id, record.id, run, layer, estimate, outcome["details"], notes=of_layer)
                    results.scores.append(score)
            for part, subset in scatters.items():
                results.scatters.append(Scatter(model.id, subset, layer, part, outcomes[layer][part], origin))
        return results

    def _long_frames(self, model: ModelRecord, task: Task) -> dict[str, list[str]]:
        """The notes are the same for all tasks on one table of a subset."""
        tokens, subset = self.eval_set.tokens, task.record.subset
        tokens = tokens[(tokens["subset"] == subset) & (tokens["table"] == task.measure.table)]
        return long_frames_notes(model, tokens["end_time"] - tokens["start_time"], task.measure.level, subset)


def _outcome(layer: Layer, task: Task) -> dict[str, Any]:
    try:
        estimate, details = layer.measure(task.measure, task.inputs)
    except UndefinedScoreError as error:
        return {"undefined": str(error)}
    return {"estimate": asdict(estimate), "details": [list(row) for row in details]}
