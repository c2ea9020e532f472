"""Removing a property from vectors: LEACE, or each speaker's mean."""

import numpy as np
from scipy import linalg

from sslnl.evaluate_metrics.projections import ledoit_wolf
from sslnl.evaluate_metrics.tokens import Array, Scaling, blocks, sums_by

_BLOCK = 4096
_RANK_TOLERANCE = 1e-10


def leace(vectors: Array, fitted: Array, concept: Array) -> Array:
    """The vectors, changed as little as it takes to give the rows `fitted` zero covariance with the concept.

    `concept` has a row for each of those: one-hot, or a number. With C their covariance with it, and S their own,
    x becomes x - C (C' S^-1 C)^+ C' S^-1 (x - mean). S is shrunk by Ledoit-Wolf, on standardised vectors.
    See Belrose et al. (2023).

    >>> x, z = np.array([[0.0, 1], [1, 0], [4, 1], [5, 3]]), np.array([[0.0], [0], [1], [1]])
    >>> erased = leace(x, np.arange(4), z)
    >>> bool(np.allclose(erased[:2].mean(axis=0), erased[2:].mean(axis=0)))
    True
    """
    scaling = Scaling.of(vectors, fitted)
    x = scaling(vectors[fitted])
    directions, strengths, _ = np.linalg.svd(x.T @ (concept - concept.mean(axis=0)), full_matrices=False)
    directions = directions[:, strengths > _RANK_TOLERANCE * strengths.max()]
    if not directions.size:
        return vectors
    covariance, _ = ledoit_wolf(x.T @ x / len(x), x)
    covariance += _RANK_TOLERANCE * np.eye(len(covariance))  # two rows are not shrunk, and span one direction
    whitened = linalg.solve(covariance, directions, assume_a="positive definite", check_finite=False)
    readout = np.linalg.solve(directions.T @ whitened, whitened.T).T
    spread = np.divide(1, scaling.scale, out=np.zeros(x.shape[1]), where=scaling.scale > 0)
    erased = vectors.astype(np.result_type(vectors, np.float32))
    for rows in blocks(np.arange(len(vectors)), _BLOCK):
        erased[rows] -= scaling(vectors[rows]) @ readout @ (directions.T * spread)
    return erased


def without_means(vectors: Array, groups: Array, counted: Array) -> Array:
    """Each vector minus the mean of its group, which is taken over the rows `counted`. Groups are codes from 0."""
    n = groups.max() + 1
    sizes = np.bincount(groups[counted], minlength=n).clip(1)
    means = sums_by(groups[counted], vectors[counted], n) / sizes[:, None]
    return vectors - means.astype(np.result_type(vectors, np.float32))[groups]
