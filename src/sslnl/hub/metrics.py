"""The `evaluate` modules."""

from collections.abc import Mapping
from typing import Any, ClassVar

import evaluate
import numpy as np
import pyarrow as pa
from datasets import Features, List, Value

from sslnl.api.arguments import check_seed, listed
from sslnl.api.given_vectors import checked_columns, open_for_measures, score_vectors
from sslnl.api.metrics import Scorer, by_subset_and_layer
from sslnl.evaluate_metrics.measures import MEASURES, Measure
from sslnl.model_card.metric_cards import METRICS, MetricCard
from sslnl.models import check_layers, find_model, with_layers
from sslnl.studies.caveats import caveats
from sslnl.util.errors import SslnlError
from sslnl.util.progress import log
from sslnl.util.wording import some

_COLUMNS = {
    "embeddings": List(Value("float64")),
    "labels": Value("string"),
    "speakers": Value("string"),
    "splits": Value("string"),
    "text_vectors": List(Value("float64")),
}
_OF_A_MODEL = ("model", "data", "layers", "device", "precision", "language", "feature_extractor")
_ALIASES = {"predictions": "embeddings", "references": "labels", "prediction": "embeddings", "reference": "labels"}


class _Metric(evaluate.Metric):
    card: ClassVar[MetricCard]

    def _info(self) -> evaluate.MetricInfo:
        columns = [name for name in _COLUMNS if name in ("embeddings", "labels", "speakers", *self.card.options)]
        return evaluate.MetricInfo(
            description=f"{self.card.measure.definition} {self.card.scale}",
            citation=self.card.citation,
            inputs_description=f"\n\n{self.card.usage()}",
            features=Features({name: _COLUMNS[name] for name in columns}),
            license="mit",
        )

    def compute(self, **inputs: Any) -> dict[str, Any] | None:
        """Score the vectors given here and added before, or every layer of a model."""
        inputs = self._known(inputs, [*self.features, *self.card.options, *_OF_A_MODEL, "seed"])
        if isinstance(inputs.get("text_vectors"), Mapping) and "vectors" not in inputs:
            inputs["vectors"] = inputs.pop("text_vectors")
        check_seed(seed := inputs.get("seed", 0))
        measure, columns = self._measure(inputs), {name: inputs[name] for name in self.features if name in inputs}
        if "model" in inputs:
            if columns or len(self):
                raise SslnlError(f"Give either model= or your own {some(columns) or 'batches'}, not both.")
            return _score_model(measure, inputs, seed)
        if stray := [name for name in _OF_A_MODEL if name in inputs]:
            raise SslnlError(f"{stray[0]}= goes with model=. Give a model, or leave it out.")
        if len(self) or self.num_process > 1:
            if columns:
                self.add_batch(**columns)
            self.info.format = "arrow"  # far faster than lists of numbers
            if (columns := super().compute()) is None:  # not the main process
                return None
        options = {"contrasts": inputs.get("contrasts"), "vectors": inputs.get("vectors"), "seed": seed}
        return score_vectors(measure, checked_columns(_as_arrays(columns)), **options)

    def add_batch(self, **inputs: Any) -> None:
        """Add tokens for the next `compute`."""
        columns = checked_columns(self._known(inputs, list(self.features)))
        if self.writer is None:
            super().add_batch(**{name: [] for name in self.features})
        n, schema = len(columns["labels"]), self.features.arrow_schema
        arrays = [_as_arrow(columns[part.name]) if part.name in columns else pa.nulls(n, part.type) for part in schema]
        self.writer.write_table(pa.Table.from_arrays(arrays, schema=schema))

    def add(self, **inputs: Any) -> None:
        """Add one token for the next `compute`."""
        self.add_batch(**{name: [value] for name, value in inputs.items() if value is not None})

    def _compute(self, **columns: Any) -> dict[str, Any]:
        """Only gathers the batches, so that an error in scoring leaves no files or locks behind."""
        return {name: pa.concat_arrays(column.chunks) for name, column in columns.items()}

    def _known(self, inputs: dict[str, Any], names: list[str]) -> dict[str, Any]:
        inputs = {_ALIASES.get(name, name): value for name, value in inputs.items() if value is not None}
        if unknown := [name for name in inputs if name not in names]:
            raise SslnlError(
                f"{self.card.name} takes no {unknown[0]}= here. It takes {', '.join(dict.fromkeys(names))}."
            )
        return inputs

    def _measure(self, inputs: dict[str, Any]) -> Measure:
        return self.card.measure

    def _download_and_prepare(self, dl_manager: Any) -> None:
        if self.config_name != "default":
            raise SslnlError(f"{self.card.name} has no config {self.config_name}. Give options to compute().")


class SslnlAbx(_Metric):
    card = METRICS["sslnl_abx"]


class SslnlProbe(_Metric):
    card = METRICS["sslnl_probe"]


class SslnlRsa(_Metric):
    card = METRICS["sslnl_rsa"]


class SslnlSilhouette(_Metric):
    card = METRICS["sslnl_silhouette"]

    def _measure(self, inputs: dict[str, Any]) -> Measure:
        level, projection = inputs.get("level", "phone"), inputs.get("projection", "lda_shrunk")
        measure = MEASURES.get(f"{level}_{projection}".lower())
        if measure is None or measure.quantity != "silhouette":
            raise SslnlError("level must be phone or word, and projection pca, lda or lda_shrunk.")
        return measure


def _score_model(measure: Measure, inputs: dict[str, Any], seed: int) -> dict[str, Any]:
    model = find_model(
        inputs["model"], feature_extractor=inputs.get("feature_extractor"), precision=inputs.get("precision", "float32")
    )
    check_layers([model], wanted := listed(inputs.get("layers")))
    data, contrasts, vectors = inputs.get("data", "sslnl"), inputs.get("contrasts"), inputs.get("vectors")
    eval_set, source = open_for_measures(data, [measure], contrasts=contrasts, vectors=vectors, seed=seed)
    scorer = Scorer(eval_set, [measure], source)
    ((model, layers),) = with_layers([model], wanted, scorer.study.items())
    results = scorer(model, layers, device=inputs.get("device"), seed=seed, language=inputs.get("language"))
    for note in caveats(results):
        log.warning(note)
    return by_subset_and_layer(results, layers)


def _as_arrow(column: np.ndarray[Any, Any]) -> pa.Array:
    if column.ndim == 1:
        return pa.array(column, pa.string())
    return pa.FixedSizeListArray.from_arrays(column.ravel(), column.shape[1]).cast(pa.list_(pa.float64()))


def _as_arrays(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Gathered batches as NumPy arrays. An input that no batch had is left out."""
    return {
        name: column.to_numpy(zero_copy_only=False) if isinstance(column, pa.Array) else column
        for name, column in columns.items()
        if not (isinstance(column, pa.Array) and column.null_count == len(column))
    }
