"""PCA and LDA from covariance matrices, equal to scikit-learn's up to rotation and scale."""

from typing import Literal

import numpy as np
from scipy import linalg

from sslnl.evaluate_metrics.tokens import Array, Split, spectrum, sums_by

Projection = Literal["pca", "lda", "lda_shrunk"]

_RANK_TOLERANCE = 1e-4  # on singular values, as in scikit-learn's LDA


def fit_projection(split: Split, projection: Projection) -> Array:
    """The matrix that takes standardised vectors to (labels - 1) dimensions, or to all there are."""
    names, codes, sizes = np.unique(split.train.labels, return_inverse=True, return_counts=True)
    dims = len(names) - 1
    if projection == "pca":
        return principal_axes(*split.spectrum, dims)
    means = sums_by(codes, split.train.vectors, len(names)) / sizes[:, None]
    between = means * np.sqrt(sizes / len(codes))[:, None]
    residuals = split.train.vectors - means[codes]
    if projection == "lda_shrunk" or len(residuals) >= residuals.shape[1]:
        within = split.covariance - between.T @ between
        whiten = _shrunk_whitening(within, residuals) if projection == "lda_shrunk" else _whitening(within)
    else:
        scale = _scale(np.mean(residuals**2, axis=0))
        whiten = _to_unit_variance(*spectrum(residuals / scale), scale)
    _, spread, axes = np.linalg.svd(between @ whiten, full_matrices=False)
    return whiten @ axes[spread > _RANK_TOLERANCE * spread.max(initial=0)][:dims].T


def principal_axes(variances: Array, axes: Array, dims: int) -> Array:
    """Of a spectrum, the directions of most variance, without those that have none."""
    return axes[:, variances > 1e-12 * variances.max(initial=0)][:, ::-1][:, :dims]


def _whitening(covariance: Array) -> Array:
    """A matrix that turns the covariance into the identity, on the directions that it spans."""
    scale = _scale(np.diag(covariance))
    return _to_unit_variance(*np.linalg.eigh(covariance / np.outer(scale, scale)), scale)


def _shrunk_whitening(within: Array, residuals: Array) -> Array:
    """Where shrinking makes it span all directions, Cholesky's factor does, which is cheaper."""
    shrunk, floor = ledoit_wolf(within, residuals)
    if floor <= max(1e-12, _RANK_TOLERANCE**2 * np.diag(shrunk).max()):
        return _whitening(shrunk)
    return linalg.lapack.dtrtri(linalg.cholesky(shrunk, check_finite=False))[0]


def _scale(variances: Array) -> Array:
    return np.sqrt(np.where(variances > 1e-12, variances, 1))


def _to_unit_variance(strengths: Array, axes: Array, scale: Array) -> Array:
    keep = strengths > _RANK_TOLERANCE**2
    return axes[:, keep] / np.sqrt(strengths[keep]) / scale[:, None]


def ledoit_wolf(covariance: Array, residuals: Array) -> tuple[Array, float]:
    """The covariance shrunk towards a multiple of the identity (Ledoit and Wolf, 2004), and what it gains of that."""
    n, dims = residuals.shape
    target = np.trace(covariance) / dims * np.eye(dims)
    distance = np.sum((covariance - target) ** 2)
    noise = (np.mean(np.einsum("ij,ij->i", residuals, residuals) ** 2) - np.sum(covariance**2)) / n
    weight = np.clip(noise / distance, 0, 1) if distance > 0 else 0
    return (1 - weight) * covariance + weight * target, weight * target[0, 0]
