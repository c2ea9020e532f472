"""Intervals over speakers, for one score and for the difference between two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.tokens import Array, sums_by
from sslnl.util.errors import UndefinedScoreError

UPPER_QUANTILE = 0.975


def jackknife_variance(leave_one_out: Array) -> Array:
    """Along the last axis."""
    return (leave_one_out.shape[-1] - 1) * np.var(leave_one_out, axis=-1)


def jackknife(
    score: float,
    leave_one_out: Array,
    speakers: Sequence[str] | Array,
    *,
    n_items: int,
    bounds: tuple[float, float] = (-np.inf, np.inf),
    chance: float | None = None,
    min_speakers: int = 3,
    floor: float = 0,
    extra_variance: float = 0,
    extra_degrees: int | None = None,
) -> Estimate:
    """The score ± t(n - 1) times the jackknife standard error, clipped to `bounds`.

    `leave_one_out[i]` is the score without `speakers[i]`, or NaN where that score does not exist. Its
    variance counts as at least `floor`. An `extra_variance` that rests on few degrees of freedom
    lowers those of t, by Satterthwaite's rule.
    """
    n = len(speakers)
    scores = {str(s): None if np.isnan(v) else float(v) for s, v in zip(speakers, leave_one_out, strict=True)}
    bare = Estimate(float(score), None, None, int(n_items), scores, chance)
    if n < min_speakers:
        return replace(bare, why_no_interval=f"it takes {min_speakers} evaluated speakers, not {n}")
    if np.isnan(leave_one_out).any():
        return replace(bare, why_no_interval="with one speaker left out, too few tokens remain to score")
    variance, degrees = max(float(jackknife_variance(leave_one_out)), floor), n - 1.0
    if extra_degrees and extra_variance:
        degrees = (variance + extra_variance) ** 2 / (variance**2 / degrees + extra_variance**2 / extra_degrees)
    margin = special.stdtrit(degrees, UPPER_QUANTILE) * np.sqrt(variance + extra_variance)
    low, high = np.clip([score - margin, score + margin], *bounds)
    return replace(bare, ci_low=float(low), ci_high=float(high))


def without_each(values: Array, speakers: Array, sizes: Array | None = None) -> tuple[Array, Array]:
    """The speakers, and without each the sum of the values over that of the sizes: by default, their mean."""
    names, codes = np.unique(speakers, return_inverse=True)
    sums, counts = np.bincount(codes, values), np.bincount(codes, sizes)
    return names, ratio(sums.sum() - sums, counts.sum() - counts)


def accuracy(right: Array, labels: Array, speakers: Array) -> Estimate:
    """The share that is right. Chance is what always answering the commonest of these true labels gets."""
    names, leave_one_out = without_each(right, speakers)
    chance = float(np.unique(labels, return_counts=True)[1].max() / len(labels))
    return at_least_wilson(
        jackknife(right.mean(), leave_one_out, names, n_items=len(right), bounds=(0, 1), chance=chance)
    )


def balanced_accuracy(right: Array, labels: Array, speakers: Array) -> Estimate:
    """The mean over the labels of the share that is right, from 0 to 1 (chance 1 / labels).

    >>> balanced_accuracy(np.array([1, 1, 1, 0]), np.array(list("fffm")), np.array(list("1234"))).score
    0.5
    """
    names, codes = np.unique(speakers, return_inverse=True)
    is_of = labels[:, None] == np.unique(labels)
    hits, sizes = (sums_by(codes, values * 1.0, len(names)) for values in (is_of * right[:, None], is_of))
    leave_one_out = ratio(hits.sum(axis=0) - hits, sizes.sum(axis=0) - sizes).mean(axis=1)
    score = np.mean(hits.sum(axis=0) / sizes.sum(axis=0))
    as_if = int(is_of.shape[1] ** 2 / np.sum(1 / sizes.sum(axis=0)))  # items that would be as precise if balanced
    chance = 1 / is_of.shape[1]
    estimate = at_least_wilson(jackknife(score, leave_one_out, names, n_items=as_if, bounds=(0, 1), chance=chance))
    return replace(estimate, n_items=len(right))


def r_squared(predicted: Array, true: Array, speakers: Array) -> Estimate:
    """One minus the squared error over the variance of the true values. It is 1 at best, and 0 for their mean.

    >>> r_squared(np.array([1.0, 2, 2]), np.array([1.0, 2, 3]), np.array(list("123"))).score
    0.5
    """
    if not np.ptp(true):
        raise UndefinedScoreError("all test tokens have the same value")
    names, codes = np.unique(speakers, return_inverse=True)
    centred = (true - true.mean()) / true.std()
    moments = np.column_stack([np.ones(len(true)), centred, centred**2, ((predicted - true) / true.std()) ** 2])
    sums = sums_by(codes, moments, len(names))
    n, total, squares, errors = (sums.sum(axis=0) - sums).T
    leave_one_out = 1 - ratio(errors, (squares - ratio(total**2, n)).round(9))
    score = 1 - moments[:, 3].mean()
    return jackknife(score, leave_one_out, names, n_items=len(true), bounds=(-np.inf, 1), chance=0.0)


def at_least_wilson(share: Estimate) -> Estimate:
    """The accuracy with the Wilson interval, where that is wider: speakers can agree by luck."""
    if share.ci_low is None or share.ci_high is None:
        return share
    p, n, z = share.score, share.n_items, special.ndtri(UPPER_QUANTILE)
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    margin = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    if 2 * margin <= share.ci_high - share.ci_low:
        return share
    low, high = np.clip([centre - margin, centre + margin], [0, p], [p, 1])
    return replace(share, ci_low=float(low), ci_high=float(high))


def difference(a: Estimate, b: Estimate) -> Estimate:
    """`a` minus `b` on the same tokens, with an interval paired by speaker."""
    differences = leave_one_out_scores(a) - leave_one_out_scores(b)
    estimate = jackknife(a.score - b.score, differences, list(a.leave_one_out), n_items=a.n_items)
    if why := a.why_no_interval or b.why_no_interval:
        return replace(estimate, ci_low=None, ci_high=None, why_no_interval=why)
    return estimate


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, with NaN where there is nothing to divide by."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0)


def leave_one_out_scores(estimate: Estimate) -> Array:
    """Speakers are paired by their order, since released results do not name them."""
    return np.array(list(estimate.leave_one_out.values()), dtype=float)
