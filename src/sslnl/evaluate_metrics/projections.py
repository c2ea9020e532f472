"""PCA and LDA from covariance matrices, equal to scikit-learn's up to rotation and scale."""

from typing import Literal

import numpy as np

from sslnl.evaluate_metrics.tokens import Array, Split, sums_by

Projection = Literal["pca", "lda", "lda_shrunk"]

_RANK_TOLERANCE = 1e-4  # on singular values, as in scikit-learn's LDA


def fit_projection(split: Split, projection: Projection) -> Array:
    """The matrix that takes standardised vectors to (labels - 1) dimensions, or to all there are."""
    names, codes, sizes = np.unique(split.train.labels, return_inverse=True, return_counts=True)
    dims = len(names) - 1
    if projection == "pca":
        return principal_axes(split.covariance, dims)
    means = sums_by(codes, split.train.vectors, len(names)) / sizes[:, None]
    between = means * np.sqrt(sizes / len(codes))[:, None]
    within = split.covariance - between.T @ between
    if projection == "lda_shrunk":
        whiten = _whitening(_ledoit_wolf(within, split.train.vectors - means[codes]))
    else:
        whiten = _whitening(within)
    _, spread, axes = np.linalg.svd(between @ whiten, full_matrices=False)
    return whiten @ axes[spread > _RANK_TOLERANCE * spread.max(initial=0)][:dims].T


def principal_axes(covariance: Array, dims: int) -> Array:
    """The directions of most variance, as columns, without those that have none."""
    variances, axes = np.linalg.eigh(covariance)
    return axes[:, variances > 1e-12 * variances[-1]][:, ::-1][:, :dims]


def _whitening(covariance: Array) -> Array:
    """A matrix that turns the covariance into the identity, on the directions that it spans."""
    variances = np.diag(covariance)
    scale = np.sqrt(np.where(variances > 1e-12, variances, 1))
    strengths, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    keep = strengths > _RANK_TOLERANCE**2
    return axes[:, keep] / np.sqrt(strengths[keep]) / scale[:, None]


def _ledoit_wolf(covariance: Array, residuals: Array) -> Array:
    """The residuals' covariance, shrunk towards a multiple of the identity (Ledoit and Wolf, 2004)."""
    n, dims = residuals.shape
    target = np.trace(covariance) / dims * np.eye(dims)
    distance = np.sum((covariance - target) ** 2)
    noise = (np.mean(np.einsum("ij,ij->i", residuals, residuals) ** 2) - np.sum(covariance**2)) / n
    weight = np.clip(noise / distance, 0, 1) if distance > 0 else 0
    return (1 - weight) * covariance + weight * target
