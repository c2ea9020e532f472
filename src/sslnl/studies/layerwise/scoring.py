"""Every task on every layer of a model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from sslnl.encoders import embeddings
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.evaluate_metrics.abx import abx
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measures import Measure
from sslnl.evaluate_metrics.probe import probe
from sslnl.evaluate_metrics.rsa import rsa
from sslnl.evaluate_metrics.silhouette import held_out_silhouette
from sslnl.evaluate_metrics.tokens import Array, Split, Tokens
from sslnl.loaders.eval_set import EvalSet
from sslnl.loaders.formats.audio import read_audio
from sslnl.results.records import Origin, Results, Scatter, Score, Skipped
from sslnl.studies.code_digest import code_digest
from sslnl.studies.layerwise import scatter
from sslnl.studies.layerwise.tasks import Task, TaskInputs
from sslnl.util.cache import get_cached, put_cached
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.files import digest
from sslnl.util.progress import run_all


@dataclass(frozen=True)
class Study:
    """What every model in a run is put through."""

    eval_set: EvalSet
    tasks: list[Task]
    scatters: dict[str, pd.DataFrame]  # tokens, by subset

    def of_subsets(self, subsets: Collection[str]) -> "Study":
        tokens = self.eval_set.tokens
        return Study(
            replace(self.eval_set, tokens=tokens[tokens["subset"].isin(subsets)]),
            [task for task in self.tasks if task.record.subset in subsets],
            {subset: rows for subset, rows in self.scatters.items() if subset in subsets},
        )

    def score(self, encoder: Encoder, model: ModelRecord, layers: Sequence[str], run: str) -> Results:
        """One model's results. What the cache has, vectors or finished scores, is not computed again."""
        drawn = {subset: self.eval_set.digest(tokens) for subset, tokens in self.scatters.items()}
        ids = [task.record.id for task in self.tasks] + list(drawn.values())

        def key(layer: str, job: str) -> str:
            return digest(code_digest(scatter.__file__, __file__), embeddings.FORMAT_VERSION, encoder.key, layer, job)

        done = {layer: {job: get_cached("scores", key(layer, job)) for job in ids} for layer in layers}
        if todo := [layer for layer in layers if None in done[layer].values()]:
            tables = {task.measure.table for task in self.tasks}
            vectors = embeddings.embed(
                encoder, self.eval_set, read_audio, tables=tables, layers=todo, name=model.given_as
            )

            def score_layer(layer: str) -> None:
                for job, compute in self._jobs(Layer(vectors[layer], vectors.index), drawn).items():
                    if done[layer][job] is None:
                        done[layer][job] = compute()
                        if encoder.cached:
                            put_cached("scores", key(layer, job), done[layer][job])

            on_each_layer(score_layer, todo, f"Scoring {model.given_as}")

        results = Results(models={model.id: model}, tasks={task.record.id: task.record for task in self.tasks})
        origin = Origin.of(self.eval_set.place).key
        for layer in layers:
            for task in results.tasks.values():
                found = done[layer][task.id]
                if "undefined" in found:
                    results.skipped.append(
                        Skipped(task.subset, task.measure, found["undefined"], model.id, layer, task.origin.key)
                    )
                else:
                    estimate = Estimate.from_dict(found["estimate"])
                    results.scores.append(Score(model.id, task.id, run, layer, estimate, found["details"]))
            results.scatters.extend(
                Scatter(model.id, s, layer, job, done[layer][job], origin) for s, job in drawn.items()
            )
        return results

    def _jobs(self, layer: "Layer", drawn: dict[str, str]) -> dict[str, Callable[[], Any]]:
        jobs: dict[str, Callable[[], Any]] = {task.record.id: partial(layer.outcome, task) for task in self.tasks}
        return jobs | {drawn[subset]: partial(layer.scatter, tokens) for subset, tokens in self.scatters.items()}


def on_each_layer(work: Callable[[str], None], layers: Sequence[str], label: str) -> None:
    with threadpool_limits(1, user_api="blas"):  # a layer per core
        run_all(work, layers, label)


class Layer:
    """One layer's vectors. The fitted measures of a table come one after another, and share their split."""

    def __init__(self, vectors: Array, index: pd.Index, each: Any = map) -> None:
        self.each = each  # maps the parts of a measure
        self.vectors, self.positions = vectors, pd.Series(range(len(index)), index)
        self.splits: dict[tuple[str, str], Split] = {}

    def outcome(self, task: Task) -> dict[str, Any]:
        try:
            estimate, details = self.measure(task.measure, task.inputs, task.record.subset)
        except UndefinedScoreError as error:
            return {"undefined": str(error)}
        return {"estimate": asdict(estimate), "details": [list(row) for row in details]}

    def scatter(self, rows: pd.DataFrame) -> list[list[Any]]:
        return scatter.scatter_points(self._tokens(rows).vectors, rows["label"].tolist())

    def measure(self, measure: Measure, inputs: TaskInputs, subset: str) -> tuple[Estimate, Sequence[tuple[Any, ...]]]:
        """The estimate, and its details by contrast or by label."""
        match measure.method:
            case "abx":
                discrimination = abx(self._tokens(inputs.tokens), inputs.contrasts, self.each)
                return discrimination.estimate, discrimination.by_contrast
            case "rsa":
                return rsa(self._tokens(inputs.tokens), inputs.text_vectors), []
            case "probe":
                probed = probe(self._split((subset, measure.table), inputs.tokens))
                return probed.estimate, probed.confusions
            case projection:
                return held_out_silhouette(self._split((subset, measure.table), inputs.tokens), projection), []

    def _split(self, key: tuple[str, str], rows: pd.DataFrame) -> Split:
        if key not in self.splits:
            train, test = (self._tokens(rows[rows["split"] == side]) for side in ("train", "test"))
            # Rounding in the probe's fit depends on the tokens' order, so they get one of their own.
            train = train.select(np.lexsort([train.labels, train.vectors.sum(axis=1, dtype=np.float64)]))
            self.splits = {key: Split.standardised(train, test)}
        return self.splits[key]

    def _tokens(self, rows: pd.DataFrame) -> Tokens:
        vectors = self.vectors[self.positions[rows.index].to_numpy()]
        return Tokens(vectors, rows["label"].to_numpy(str), rows["group"].to_numpy(str))
