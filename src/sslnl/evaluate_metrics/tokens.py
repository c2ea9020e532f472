"""Labelled vectors, and the standardising that every measure starts with."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]


@dataclass(frozen=True)
class Tokens:
    """One vector, label and speaker per token."""

    vectors: Array
    labels: Array
    speakers: Array

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, rows: Array) -> Self:
        return type(self)(self.vectors[rows], self.labels[rows], self.speakers[rows])


@dataclass(frozen=True)
class Split:
    """Train and test tokens, both standardised on train. Fitted measures share its moments."""

    train: Tokens
    test: Tokens

    @classmethod
    def standardised(cls, train: Tokens, test: Tokens) -> Self:
        return cls(*(replace(t, vectors=standardise(t.vectors, on=train.vectors)) for t in (train, test)))

    @cached_property
    def covariance(self) -> Array:
        return self.train.vectors.T @ self.train.vectors / len(self.train)


def standardise(vectors: Array, on: Array | None = None) -> Array:
    """Zero mean and unit variance per dimension, in float64. A constant dimension becomes zero."""
    on = vectors if on is None else on
    varies = on.max(axis=0) > on.min(axis=0)
    scale = np.divide(1, on.std(axis=0, dtype=np.float64), out=np.zeros(on.shape[1]), where=varies)
    centred = vectors - on.mean(axis=0, dtype=np.float64)
    centred *= scale
    return centred


def unit_length(vectors: Array) -> Array:
    """Rows whose dot products are cosines. A zero row stays zero: cosine 0 with everything."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


def sums_by(codes: Array, values: Array, n: int) -> Array:
    """The sum of the rows of `values` for each code from 0 to n - 1."""
    rows = len(codes)
    return sparse.csr_array((np.ones(rows), (codes, np.arange(rows))), shape=(n, rows)) @ values
