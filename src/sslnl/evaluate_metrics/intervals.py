"""Intervals over speakers, for one score and for the difference between two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from sslnl.core.estimate import Estimate
from sslnl.evaluate_metrics.tokens import Array

UPPER_QUANTILE = 0.975


def jackknife(
    score: float,
    left_out: Array,
    speakers: Sequence[str] | Array,
    *,
    n_items: int,
    bounds: tuple[float, float] = (-np.inf, np.inf),
    chance: float | None = None,
    min_speakers: int = 3,
) -> Estimate:
    """The score ± t(n - 1) times the jackknife standard error, clipped to `bounds`.

    `left_out[i]` is the score without `speakers[i]`, or NaN where that score does not exist.
    """
    n = len(speakers)
    scores = {str(s): None if np.isnan(v) else float(v) for s, v in zip(speakers, left_out, strict=True)}
    bare = Estimate(float(score), None, None, int(n_items), scores, chance)
    if n < min_speakers:
        return replace(bare, why_no_interval=f"it takes {min_speakers} evaluated speakers, not {n}")
    if np.isnan(left_out).any():
        return replace(bare, why_no_interval="with one speaker left out, too few tokens remain to score")
    margin = special.stdtrit(n - 1, UPPER_QUANTILE) * np.sqrt((n - 1) * np.var(left_out))
    low, high = np.clip([score - margin, score + margin], *bounds)
    return replace(bare, ci_low=float(low), ci_high=float(high))


def at_least_wilson(accuracy: Estimate) -> Estimate:
    """The accuracy with the Wilson interval, where that is wider: speakers can agree by luck."""
    if accuracy.ci_low is None or accuracy.ci_high is None:
        return accuracy
    p, n, z = accuracy.score, accuracy.n_items, special.ndtri(UPPER_QUANTILE)
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    margin = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    if 2 * margin <= accuracy.ci_high - accuracy.ci_low:
        return accuracy
    low, high = np.clip([centre - margin, centre + margin], [0, p], [p, 1])
    return replace(accuracy, ci_low=float(low), ci_high=float(high))


def difference(a: Estimate, b: Estimate) -> Estimate:
    """`a` minus `b` on the same tokens, with an interval paired by speaker."""
    speakers = list(a.left_out)
    gaps = _left_out(a, speakers) - _left_out(b, speakers)
    gap = jackknife(a.score - b.score, gaps, speakers, n_items=a.n_items)
    if why := a.why_no_interval or b.why_no_interval:
        return replace(gap, ci_low=None, ci_high=None, why_no_interval=why)
    return gap


def best_layer_held_out(layers: Sequence[Estimate]) -> Estimate:
    """A model's score when each speaker is scored at the layer that is best without them.

    The plain maximum over layers is too high, and more so for a deep model. Here a speaker's own
    score at a layer is its jackknife pseudo-value, centred so that the speakers' mean is the
    layer's score. Where every speaker gets the same layer, the result is that layer's score.
    """
    usable = [layer for layer in layers if layer.why_no_interval is None]
    if not usable:
        return max(layers, key=lambda layer: layer.score)
    speakers = list(usable[0].left_out)
    n = len(speakers)
    left_out = np.array([_left_out(layer, speakers) for layer in usable])
    scores = np.array([[layer.score] for layer in usable])
    own = scores + (n - 1) * (left_out.mean(axis=1, keepdims=True) - left_out)
    chosen = own[left_out.argmax(axis=0), np.arange(n)]
    return jackknife(chosen.mean(), (chosen.sum() - chosen) / (n - 1), speakers, n_items=usable[0].n_items)


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, with NaN where there is nothing to divide by."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0)


def _left_out(estimate: Estimate, speakers: Sequence[str]) -> Array:
    return np.array([estimate.left_out[speaker] for speaker in speakers], dtype=float)
