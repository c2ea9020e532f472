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
    extra_variance: float = 0,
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
    margin = special.stdtrit(n - 1, UPPER_QUANTILE) * np.sqrt((n - 1) * np.var(left_out) + extra_variance)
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


def difference(a: Estimate, b: Estimate, extra_variance: float = 0) -> Estimate:
    """`a` minus `b` on the same tokens, with an interval paired by speaker."""
    speakers = list(a.left_out)
    gaps = left_out_scores(a, speakers) - left_out_scores(b, speakers)
    gap = jackknife(a.score - b.score, gaps, speakers, n_items=a.n_items, extra_variance=extra_variance)
    if why := a.why_no_interval or b.why_no_interval:
        return replace(gap, ci_low=None, ci_high=None, why_no_interval=why)
    return gap


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, with NaN where there is nothing to divide by."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0)


def left_out_scores(estimate: Estimate, speakers: Sequence[str]) -> Array:
    return np.array([estimate.left_out[speaker] for speaker in speakers], dtype=float)
