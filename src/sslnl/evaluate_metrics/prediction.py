"""Classes by logistic regression and numbers by ridge regression, on a fixed split or on folds of speakers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sslnl.evaluate_metrics.logistic import Logistic
from sslnl.evaluate_metrics.tokens import Array, Scaling, spectrum
from sslnl.util.errors import UndefinedScoreError

PENALTIES = 10 ** np.arange(-1, 7.5, 0.5)
PENALTY_FOLDS = 5
FOLDS = 10  # of a small set


class Fold(NamedTuple):
    """Positions among a task's tokens."""

    train: Array
    test: Array


def folds_of(speakers: Array, n: int) -> list[Fold]:
    """Up to `n`, into which the speakers are dealt in the order of their names. Each token is tested once.

    >>> [fold.test.tolist() for fold in folds_of(np.array(list("abcab")), 2)]
    [[0, 2, 3], [1, 4]]
    """
    fold = np.unique(speakers, return_inverse=True)[1] % n
    if not fold.any():
        raise UndefinedScoreError("cross-validation needs two speakers or recordings to train on")
    return [Fold(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(fold.max() + 1)]


class TrainSet:
    """Vectors to fit on, which are standardised. All targets share their decompositions."""

    def __init__(self, vectors: Array, speakers: Array) -> None:
        self.scaling, self.speakers = Scaling.of(vectors), speakers
        self.x = self.scaling(vectors)

    def classify(self, codes: Array, vectors: Array, rows: Array | slice = slice(None)) -> Array:
        """The code of each of the `vectors`, by the phone probe's regression. It is fitted on these train `rows`."""
        known, dense = np.unique(codes[rows], return_inverse=True)
        if len(known) == 1:
            return np.full(len(vectors), known[0])
        regression = Logistic([self.x[rows]], len(dense), *self._spectrum, len(known))
        weights, intercept = regression.weights(regression.fit(dense))
        return known[(self.scaling(vectors) @ weights + intercept).argmax(axis=1)]

    def regress(self, values: Array, vectors: Array) -> Array:
        """The value of each of the `vectors`, by ridge regression with a free intercept.

        Its penalty is that of `PENALTIES` with the least squared error over five folds of the train speakers.
        """
        errors = np.zeros(len(PENALTIES))
        for (train, test), squares, axes in self._penalty_folds:
            centred = np.zeros(len(values))
            centred[train] = values[train] - values[train].mean()
            weights = axes @ ((centred @ self.x @ axes)[:, None] / (squares[:, None] + PENALTIES))
            predicted = (self.x[test] + self.x[test].sum(axis=0) / len(train)) @ weights + values[train].mean()
            errors += np.sum((predicted - values[test, None]) ** 2, axis=0)
        variances, axes = self._spectrum
        shrunk = (values - values.mean()) @ self.x @ axes / (len(values) * variances + PENALTIES[errors.argmin()])
        return self.scaling(vectors) @ (axes @ shrunk) + values.mean()

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        if len(self.x) < self.x.shape[1]:
            return spectrum(self.x)
        return np.linalg.eigh(self._gram / len(self.x))

    @cached_property
    def _gram(self) -> Array:
        return self.x.T @ self.x

    @cached_property
    def _penalty_folds(self) -> list[tuple[Fold, Array, Array]]:
        """With the sums of squares and the axes of each fold's own train vectors, centred."""
        decomposed = []
        for fold in folds_of(self.speakers, PENALTY_FOLDS):
            if len(fold.train) < self.x.shape[1]:
                variances, axes = spectrum(self.x[fold.train] - self.x[fold.train].mean(axis=0))
                decomposed.append((fold, variances * len(fold.train), axes))
            else:  # all rows sum to zero, so the fold's moments follow from those of the rows that it holds out
                held_out = self.x[fold.test]
                total = held_out.sum(axis=0)
                gram = self._gram - held_out.T @ held_out - np.outer(total, total) / len(fold.train)
                decomposed.append((fold, *np.linalg.eigh(gram)))
        return decomposed
