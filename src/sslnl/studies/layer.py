"""One layer's vectors, as the measures take them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.measure import Measure, Outcome, TaskInputs
from sslnl.evaluate_metrics.prediction import TrainSet
from sslnl.evaluate_metrics.tokens import Array, Split, Tokens

type Transform = Callable[[Layer], Array]  # gives other vectors for the same items


class Layer:
    """Tasks on the same tokens come one after another, and share their transform, split and train set."""

    def __init__(self, vectors: Array, index: pd.Index, each: Callable[..., Iterable[Any]] = map) -> None:
        self.vectors, self.positions, self.each = vectors, pd.Series(range(len(index)), index), each
        self._latest: tuple[pd.Index, Split] | None = None
        self._latest_train_set: tuple[pd.Index, TrainSet] | None = None
        self._transformed: tuple[Transform, Layer] | None = None

    def after(self, transform: Transform | None) -> Layer:
        if transform is None:
            return self
        if self._transformed is None or self._transformed[0] != transform:
            self._transformed = transform, Layer(transform(self), self.positions.index, self.each)
        return self._transformed[1]

    def measure(self, measure: Measure, inputs: TaskInputs) -> Outcome:
        return measure.compute(_TaskData(self, inputs.tokens, inputs.extra))

    def tokens(self, rows: pd.DataFrame) -> Tokens:
        vectors = self.vectors[self.positions[rows.index].to_numpy()]
        return Tokens(vectors, rows["label"].to_numpy(str), rows["group"].to_numpy(str))

    def split(self, rows: pd.DataFrame) -> Split:
        if self._latest is None or not self._latest[0].equals(rows.index):
            train, test = (self.tokens(rows[rows["split"] == side]) for side in ("train", "test"))
            # Rounding in the probe's fit depends on the tokens' order, so they get one of their own.
            train = train.select(np.lexsort([train.labels, train.vectors.sum(axis=1, dtype=np.float64)]))
            self._latest = rows.index, Split.standardised(train, test)
        return self._latest[1]

    def train_set(self, rows: pd.DataFrame) -> TrainSet:
        if self._latest_train_set is None or not self._latest_train_set[0].equals(rows.index):
            tokens = self.tokens(rows)
            self._latest_train_set = rows.index, TrainSet(tokens.vectors, tokens.speakers)
        return self._latest_train_set[1]


@dataclass(frozen=True)
class _TaskData:
    layer: Layer
    rows: pd.DataFrame
    extra: Any

    @property
    def tokens(self) -> Tokens:
        return self.layer.tokens(self.rows)

    @property
    def split(self) -> Split:
        return self.layer.split(self.rows)

    def each(self, work: Callable[[Any], Any], parts: Iterable[Any]) -> Iterable[Any]:
        return self.layer.each(work, parts)

    def train_set(self, rows: Array) -> TrainSet:
        return self.layer.train_set(self.rows.iloc[rows])
