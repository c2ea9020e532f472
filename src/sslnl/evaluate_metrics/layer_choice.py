"""A model's score at its best layer, without the gain from having many layers to pick from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import jackknife, leave_one_out_scores
from sslnl.evaluate_metrics.measure import MeasureInfo
from sslnl.evaluate_metrics.tokens import Array


def best_of(scores: Sequence[float] | Array, higher_is_better: bool) -> Any:
    """The index of the first best score, along the first axis."""
    return np.argmax(scores, axis=0) if higher_is_better else np.argmin(scores, axis=0)


@dataclass(frozen=True)
class HeldOutBest:
    """A model's score when each speaker is scored at the layer that is best without them."""

    estimate: Estimate
    choice_variance: float = 0  # what the choice of layer adds to the variance over speakers

    @classmethod
    def of(cls, layers: Sequence[Estimate], higher_is_better: bool = True) -> Self:
        """Where one layer is clearly the best, this is that layer's estimate."""
        usable = [layer for layer in layers if layer.why_no_interval is None]
        if not usable or len(layers) == 1:
            return cls(layers[best_of([layer.score for layer in layers], higher_is_better)])
        speakers = list(usable[0].leave_one_out)
        n = len(speakers)
        scores = np.array([layer.score for layer in usable])
        leave_one_out = np.array([leave_one_out_scores(layer) for layer in usable])
        # A speaker's own score is its jackknife pseudo-value, centred so that the speakers' mean is the layer's score.
        by_speaker = scores[:, None] + (n - 1) * (leave_one_out.mean(axis=1, keepdims=True) - leave_one_out)
        chosen = by_speaker[best_of(leave_one_out, higher_is_better), np.arange(n)]
        estimate = jackknife(chosen.mean(), (chosen.sum() - chosen) / (n - 1), speakers, n_items=usable[0].n_items)

        # Each speaker's layer depends on all the others, which the spread of `chosen` does not show. That matters
        # where layers are within noise of the best one: it adds about the variance that such a layer has of its own,
        # which is half that of its difference from the best.
        best = best_of(scores, higher_is_better)
        variance = np.var(by_speaker[best] - by_speaker, axis=1, ddof=1) / n
        rivals = (abs(scores[best] - scores) <= 2 * np.sqrt(variance)) & (np.arange(len(usable)) != best)
        return cls(estimate, float(variance[rivals].mean() / 2) if rivals.any() else 0)


def best_layer_estimate(layers: Sequence[Estimate], measure: MeasureInfo) -> Estimate:
    """What a model scores at its best layer, without the gain from choosing that on the speakers who are scored."""
    best = layers[best_of([layer.score for layer in layers], measure.higher_is_better)]
    held_out = HeldOutBest.of(layers, measure.higher_is_better)
    if not held_out.choice_variance and np.isclose(held_out.estimate.score, best.score):
        return best
    return jackknife(
        float(np.clip(held_out.estimate.score, *measure.bounds)),
        leave_one_out_scores(held_out.estimate),
        list(best.leave_one_out),
        n_items=best.n_items,
        bounds=measure.bounds,
        chance=best.chance,
        extra_variance=held_out.choice_variance,
    )
