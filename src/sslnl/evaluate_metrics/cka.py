"""Unbiased linear CKA between many layers at once, a block of pairs of tokens at a time."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sslnl.evaluate_metrics.tokens import Array

MIN_TOKENS = 4
_HELD = 2**24  # products of a block, over all layers


def cka(layers: Sequence[Array], each: Callable[..., Iterable[Array]] = map) -> Array:
    """Layers x layers, from about 0 to 1, and NaN for a layer that is constant. Each has the same tokens, centred.

    With K = XX' and L = YY', diagonals set to zero, H(K, L) is tr(KL) + sum(K) sum(L) / ((n - 1)(n - 2))
    - 2 sum(KL) / (n - 2), and CKA is H(K, L) / sqrt(H(K, K) H(L, L)). See Kornblith et al. (2019).

    >>> x = np.random.default_rng(0).normal(size=(9, 3))
    >>> x -= x.mean(axis=0)
    >>> cka([x, 5 * x[:, ::-1]]).round(5).tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """
    n, step = len(layers[0]), int(np.clip(np.sqrt(_HELD / len(layers)), 128, 512))

    def traces(starts: tuple[int, int]) -> Array:
        rows, columns = (slice(start, start + step) for start in starts)
        grams = np.stack([layer[rows] @ layer[columns].T for layer in layers])
        if rows == columns:
            grams[:, *np.diag_indices(grams.shape[1])] = 0
        by_row = grams.transpose(1, 0, 2)  # short sums, so that float32 loses nothing that shows
        return (by_row @ by_row.transpose(0, 2, 1)).sum(axis=0, dtype=np.float64) * (1 if rows == columns else 2)

    pairs = list(itertools.combinations_with_replacement(range(0, n, step), 2))
    # A row of K sums to zero with its diagonal, and so to minus the token's squared length without.
    lengths = np.array([np.einsum("ij,ij->i", layer, layer, dtype=np.float64) for layer in layers])
    totals = lengths.sum(axis=1)
    hsic = sum(each(traces, pairs)) + np.outer(totals, totals) / ((n - 1) * (n - 2)) - 2 * lengths @ lengths.T / (n - 2)
    own = np.sqrt(np.where(np.diag(hsic) > 1e-9 * totals**2 / n, np.diag(hsic), np.nan))
    return np.minimum(hsic / np.outer(own, own), 1)
