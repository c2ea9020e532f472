"""CKA between all layers of all models in a run, on one subset's phones."""

import itertools
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from sslnl.encoders.embeddings import embed
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.evaluate_metrics.cka import MIN_TOKENS, cka
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.tokens import Array, standardise
from sslnl.loaders.formats.audio import read_audio
from sslnl.results.records import Origin, Results, Score, Skipped, TaskRecord, option_value
from sslnl.sslnl_dataset.phones import digest_of
from sslnl.sslnl_dataset.properties.token_sets import TokenSet
from sslnl.util.cache import cache_path
from sslnl.util.errors import SslnlError
from sslnl.util.files import check_free_space, digest
from sslnl.util.progress import worker_count
from sslnl.util.wording import count

STUDY, MEAN_CKA = "similarity", "mean_cka"
OTHER_MODEL = "other model"  # a task's source: that model's id
MAX_TOKENS, MAX_LAYERS = 20_000, 1000


class SimilarityConditions(NamedTuple):
    other_model: str


class LayerSimilarity(NamedTuple):
    other_layer: str
    cka: float


class SimilarityStudy:
    """It gathers each model's vectors on disk, so that no two models are loaded at once."""

    def __init__(self, tokens: TokenSet, seed: int) -> None:
        if len(tokens.rows) < MIN_TOKENS:
            raise SslnlError(f"CKA needs {MIN_TOKENS} tokens, and {tokens.name} has {len(tokens.rows)}. Give more.")
        if len(tokens.rows) > MAX_TOKENS:
            note = f"CKA is of a seeded sample of {MAX_TOKENS:,} of the {len(tokens.rows):,} tokens."
            tokens = replace(
                tokens, rows=tokens.rows.sample(MAX_TOKENS, random_state=seed), notes=[*tokens.notes, note]
            )
        self.tokens, self.run = tokens, ""
        self.layers: dict[tuple[str, str], Array] = {}  # by model id and layer

    def gather(self, encoder: Encoder, model: ModelRecord, layers: Sequence[str], run: str) -> Results:
        store, self.run = embed(encoder, self.tokens.rows, read_audio, layers=layers, name=model.given_as), run
        (folder := cache_path()).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:  # the maps keep it until they are dropped
            for layer in layers:
                vectors, start = standardise(store[layer]).astype(np.float32), file.tell()
                check_free_space(folder, vectors.nbytes, f"Comparing {count(len(layers), 'layer')}")
                file.write(vectors)
                file.flush()
                self.layers[model.id, layer] = np.asarray(np.memmap(file, np.float32, "r", start, vectors.shape))
        return Results(models={model.id: model})

    def compare(self, results: Results) -> Results:
        """`results` have the models that were gathered."""
        if not self.layers:
            return Results()
        with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(worker_count()) as pool:
            matrix = cka(list(self.layers.values()), pool.map)
        names, origin = list(self.layers), Origin.of(*self.tokens.locations, digest=self.tokens.digest)
        self.layers.clear()
        varying = [i for i in range(len(names)) if not np.isnan(matrix[i, i])]
        skipped = [
            Skipped(self.tokens.name, MEAN_CKA, "its vectors are all the same", *names[i], origin.key)
            for i in sorted(set(range(len(names))) - set(varying))
        ]
        tasks, scores, n_speakers = {}, [], self.tokens.rows["group"].nunique()
        for other, group in itertools.groupby(varying, lambda i: names[i][0]):
            task, columns = self._record(other, results.names[other], origin), list(group)
            tasks[task.id] = task
            for i in varying:
                estimate = Estimate(float(matrix[i, columns].mean()), None, None, len(self.tokens.rows), {})
                details = [[names[j][1], float(matrix[i, j])] for j in columns]
                model, layer = names[i]
                scores.append(Score(model, task.id, self.run, layer, replace(estimate, unlisted=n_speakers), details))
        return Results(models=results.models, tasks=tasks, scores=scores, skipped=skipped)

    def _record(self, other: str, name: str, origin: Origin) -> TaskRecord:
        tokens, digests = self.tokens, {"tokens": digest_of(self.tokens.rows), "other models": other}
        return TaskRecord(
            id=digest(tokens.name, MEAN_CKA, digests),
            subset=tokens.name,
            measure=MEAN_CKA,
            data=tokens.data,
            synthetic=tokens.synthetic,
            digests=digests,
            sources={OTHER_MODEL: other},
            counts={"tokens": len(tokens.rows)},
            unit="speaker",
            notes=tokens.notes,
            study=STUDY,
            conditions=SimilarityConditions(name)._asdict(),
            origin=origin,
            options={OTHER_MODEL: option_value(name, other)},
        )
