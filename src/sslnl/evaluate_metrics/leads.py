"""Which layers cannot be told from a model's best, and whether one model's best beats another's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import UPPER_QUANTILE, difference, jackknife_variance, leave_one_out_scores
from sslnl.evaluate_metrics.layer_choice import best_of
from sslnl.evaluate_metrics.tokens import Array

LEVEL = 0.05  # of a two-sided test


@dataclass(frozen=True)
class BestLayer:
    index: int
    estimate: Estimate
    tied: list[int]  # the layers that cannot be told from it, itself among them
    n_choices: int  # that it counts as having been picked from

    @classmethod
    def of(cls, layers: Sequence[Estimate], higher_is_better: bool = True) -> Self:
        """Each other layer is held against the best by a paired t-test, with Holm's adjustment."""
        best = int(best_of([layer.score for layer in layers], higher_is_better))
        others = [i for i in range(len(layers)) if i != best]
        adjusted = holm([paired_p(layers[best], layers[i]) for i in others])
        tied = sorted([best, *(i for i, p in zip(others, adjusted, strict=True) if not p < LEVEL)])
        return cls(best, layers[best], tied, min(len(layers), max(2, len(tied))))

    def minus(self, other: Self, higher_is_better: bool = True) -> tuple[Estimate, float]:
        """The difference with its interval, and its p-value, which is NaN where there is no interval.

        The best of k layers is k times as likely to be lucky. So the interval's end that speaks for a model is taken
        at 2.5% / k, with that model's k, and the p-value is k times that of the paired t-test (Bonferroni).
        """
        gap = difference(self.estimate, other.estimate)
        if gap.why_no_interval:
            return gap, np.nan
        for_higher, for_lower = (self, other) if higher_is_better else (other, self)
        error, degrees = standard_error(leave_one_out_scores(gap)), len(gap.leave_one_out) - 1
        low, high = (
            gap.score + sign * error * special.stdtrit(degrees, 1 - (1 - UPPER_QUANTILE) / model.n_choices)
            for sign, model in ((-1, for_higher), (1, for_lower))
        )
        p = min(1, (for_higher if gap.score > 0 else for_lower).n_choices * paired_p(self.estimate, other.estimate))
        return replace(gap, ci_low=float(low), ci_high=float(high)), p


def standard_error(leave_one_out: Array) -> Array:
    return np.sqrt(jackknife_variance(leave_one_out))


def paired_p(a: Estimate, b: Estimate) -> float:
    """Two-sided, by t over the speakers. NaN where either has no interval."""
    if a.why_no_interval or b.why_no_interval or not a.leave_one_out:
        return np.nan
    gap, error = abs(a.score - b.score), standard_error(leave_one_out_scores(a) - leave_one_out_scores(b))
    if gap < 1e-12:
        return 1.0
    return float(2 * special.stdtr(len(a.leave_one_out) - 1, -gap / max(float(error), 1e-300)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted for their number (Holm, 1979). NaN stays, and does not count.

    >>> holm([0.01, 0.04, 0.03, np.nan])
    [0.03, 0.06, 0.06, nan]
    """
    adjusted = np.array(p_values, float)
    order = np.argsort(adjusted)[: np.isfinite(adjusted).sum()]
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted.tolist()
