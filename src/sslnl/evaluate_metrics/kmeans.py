"""k-means on some rows of a large array, which is never copied whole."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from sslnl.evaluate_metrics.tokens import Array, blocks

_BLOCK = 2048
# Lloyd's iterations, on ever larger samples: for each, the frames a centroid, and how many iterations.
_STAGES = ((100, 8), (300, 5), (1000, 4))
_SMALLEST_SAMPLE = 10_000
_FRAMES_TO_START_FROM = 10  # for each centroid

_Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def fit_kmeans(frames: Array, rows: Array, k: int, seed: int, each: _Map = map) -> Array:
    """The k centroids of `frames[rows]`, from a greedy k-means++ start.

    >>> frames = np.float32([[0], [2], [10], [12]])
    >>> np.sort(fit_kmeans(frames, np.arange(4), k=2, seed=0).ravel()).tolist()
    [1.0, 11.0]
    """
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(rows)
    centroids = _start(frames[shuffled[: max(_FRAMES_TO_START_FROM * k, _SMALLEST_SAMPLE // 2)]], k, rng)
    for per_centroid, n_iterations in _STAGES:
        sample = np.sort(shuffled[: max(per_centroid * k, _SMALLEST_SAMPLE)])
        for _ in range(n_iterations):
            centroids = _moved(centroids, frames, sample, each)
    return centroids


def assign(frames: Array, centroids: Array, each: _Map = map) -> Array:
    """Each frame's nearest centroid."""
    parts = (frames[start : start + _BLOCK] for start in range(0, len(frames), _BLOCK))
    return np.concatenate(list(each(_nearest_of(centroids), parts)))


def _nearest_of(centroids: Array) -> Callable[[Array], Array]:
    """Around the centroids' mean, since frames that lie far from zero would lose their differences in float32."""
    mean = centroids.mean(axis=0, dtype=np.float64)
    centred = (centroids - mean).astype(np.float32)
    offsets = (centred @ mean + np.square(centred, dtype=np.float64).sum(axis=1) / 2).astype(np.float32)
    return lambda x: (x @ centred.T - offsets).argmax(axis=1)


def _moved(centroids: Array, frames: Array, sample: Array, each: _Map) -> Array:
    """One of Lloyd's iterations. A centroid without frames stays."""
    nearest, k = _nearest_of(centroids), len(centroids)

    def totals(rows: Array) -> tuple[Array, Array]:
        units = nearest(x := frames[rows])
        members = sparse.csc_array((np.ones(len(x), np.float32), units, np.arange(len(x) + 1)), shape=(k, len(x)))
        return members @ x, np.bincount(units, minlength=k)

    sums, counts = np.zeros(centroids.shape), np.zeros(k)
    for of_block, n in each(totals, blocks(sample, _BLOCK)):
        sums += of_block
        counts += n
    return np.where(counts[:, None] > 0, sums / counts.clip(1)[:, None], centroids).astype(np.float32)


def _start(sample: Array, k: int, rng: np.random.Generator) -> Array:
    """Each next centroid is the best of a few frames, drawn by their squared distance from those so far."""
    x = sample - sample.mean(axis=0)
    squares = np.einsum("ij,ij->i", x, x)

    def distances(rows: Array) -> Array:
        return (squares[rows, None] + squares - 2 * (x @ x[rows].T).T).clip(0)

    chosen, n_candidates = [0], 2 + int(math.log(k))
    nearest = distances(np.array(chosen))[0]
    for _ in range(1, k):
        cumulative = nearest.cumsum(dtype=np.float64)
        candidates = cumulative.searchsorted(rng.random(n_candidates) * cumulative[-1])
        with_each = np.minimum(nearest, distances(candidates))
        best = with_each.sum(axis=1).argmin()
        chosen.append(candidates[best])
        nearest = with_each[best]
    return sample[chosen]
