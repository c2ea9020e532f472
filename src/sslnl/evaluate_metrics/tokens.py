"""Labelled vectors, and the standardising that every measure starts with."""

from collections.abc import Iterator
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
class Scaling:
    """To zero mean and unit variance per dimension. A constant dimension becomes zero."""

    mean: Array
    scale: Array

    @classmethod
    def of(cls, vectors: Array, rows: Array | None = None) -> Self:
        """In one pass over all vectors or these rows, of which a block is copied at a time."""
        rows = np.arange(len(vectors)) if rows is None else rows
        origin, sums = vectors[rows[0]].astype(np.float64), np.zeros((2, vectors.shape[1]))
        for block in (vectors[part] - origin for part in blocks(rows, 128)):
            sums += block.sum(axis=0), np.einsum("ij,ij->j", block, block)
        mean, squares = sums / len(rows)
        spread = np.sqrt((squares - mean**2).clip(0))
        return cls(origin + mean, np.divide(1, spread, out=np.zeros(len(mean)), where=spread > 0))

    def __call__(self, vectors: Array) -> Array:
        centred = vectors - self.mean
        centred *= self.scale
        return centred


@dataclass(frozen=True)
class Split:
    """Train and test tokens, both standardised on train. Fitted measures share its moments."""

    train: Tokens
    test: Tokens

    @classmethod
    def standardised(cls, train: Tokens, test: Tokens) -> Self:
        scaling = Scaling.of(train.vectors)
        return cls(*(replace(tokens, vectors=scaling(tokens.vectors)) for tokens in (train, test)))

    @cached_property
    def covariance(self) -> Array:
        return self.train.vectors.T @ self.train.vectors / len(self.train)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        few = len(self.train) < self.train.vectors.shape[1]
        return spectrum(self.train.vectors) if few else np.linalg.eigh(self.covariance)


def standardise(vectors: Array) -> Array:
    """In float64."""
    return Scaling.of(vectors)(vectors)


def blocks(rows: Array, size: int) -> Iterator[Array]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def spectrum(x: Array) -> tuple[Array, Array]:
    """The rising variances and the axes, as columns, of centred rows. Few rows give just the axes that they span."""
    if len(x) >= x.shape[1]:
        return np.linalg.eigh((x.T @ x).astype(np.float64) / len(x))
    x = x.astype(np.float64)
    squares, mixes = np.linalg.eigh(x @ x.T)
    keep = squares > 1e-12 * squares[-1]
    return squares[keep] / len(x), x.T @ (mixes[:, keep] / np.sqrt(squares[keep]))


def unit_length(vectors: Array) -> Array:
    """Rows whose dot products are cosines. A zero row stays zero: cosine 0 with everything."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors * (1 / np.where(norms > 0, norms, 1))


def sums_by(codes: Array, values: Array, n: int) -> Array:
    """The sum of the rows of `values` for each code from 0 to n - 1."""
    rows = len(codes)
    return sparse.csr_array((np.ones(rows), (codes, np.arange(rows))), shape=(n, rows)) @ values
