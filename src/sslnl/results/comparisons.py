"""Best layers, paired differences, and which model leads."""

import itertools
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from sslnl.encoders.model_record import training_runs
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import UPPER_QUANTILE, difference, leave_one_out_scores
from sslnl.evaluate_metrics.layer_choice import HeldOutBest
from sslnl.evaluate_metrics.leads import LEVEL, BestLayer, holm, standard_error
from sslnl.evaluate_metrics.measure import MeasureInfo
from sslnl.results.records import Results, Score, TaskRecord

SHOWN_OF_A_RUN = 5


def best_first(scores: Iterable[Score], measure: MeasureInfo) -> list[Score]:
    return sorted(scores, key=lambda score: score.estimate.score, reverse=measure.higher_is_better)


class Comparison(NamedTuple):
    """Of two models at their best layers. The p-values are NaN where there is no interval."""

    difference: Estimate  # the better model's score minus the other's
    p: float
    p_holm: float  # adjusted over all pairs of models in the task

    @property
    def is_clear(self) -> bool:
        return self.p_holm < LEVEL


class Ranking:
    """The models on one task, each at its best layer, and the best first.

    `models` has only those that are `shown`. The others still count in Holm's adjustment, so hiding changes no number.
    """

    def __init__(
        self, task: TaskRecord, measure: MeasureInfo, curves: Mapping[str, list[Score]], shown: Container[str]
    ) -> None:
        self.task, self.curves, self.higher_is_better = task, curves, measure.higher_is_better
        self.best = {m: BestLayer.of([s.estimate for s in curve], self.higher_is_better) for m, curve in curves.items()}
        self.at_best_layer = {model: curves[model][best.index] for model, best in self.best.items()}
        self._all_models = [score.model for score in best_first(self.at_best_layer.values(), measure)]
        self.models = [model for model in self._all_models if model in shown]

    @cached_property
    def comparisons(self) -> dict[tuple[str, str], Comparison]:
        """By the model that is ahead and the one that is behind."""
        pairs = list(itertools.combinations(self._all_models, 2))
        tests = [self.best[a].minus(self.best[b], self.higher_is_better) for a, b in pairs]
        adjusted = holm([p for _, p in tests])
        return {pair: Comparison(*test, p) for pair, test, p in zip(pairs, tests, adjusted, strict=True)}

    def margin(self, ahead: str, behind: str) -> Estimate:
        """By how much the first model is better."""
        gap = self.comparisons[ahead, behind].difference
        if self.higher_is_better:
            return gap
        low, high = (None if end is None else -end for end in (gap.ci_high, gap.ci_low))
        return replace(gap, score=-gap.score, ci_low=low, ci_high=high)

    def held_out(self, model: str) -> Estimate:
        """With each speaker scored at the layer that is best without them."""
        return HeldOutBest.of([score.estimate for score in self.curves[model]], self.higher_is_better).estimate


def thinned(results: Results) -> Results:
    """With only a few checkpoints of each training run, evenly spread from its first to its last."""
    hidden = set()
    for run in training_runs(results.models.values()):
        kept = {round(i * (len(run) - 1) / (SHOWN_OF_A_RUN - 1)) for i in range(SHOWN_OF_A_RUN)}
        hidden |= {model.id for i, model in enumerate(run) if i not in kept}
    return results.only([score for score in results.scores if score.model not in hidden])


def layer_differences(results: Results) -> Iterator[tuple[Score, Score, Estimate]]:
    """Each pair of models at each layer that both have. A model of one layer meets every layer.

    Within a training run, a checkpoint meets only the next and the last.
    """
    runs = training_runs(results.models.values())
    far = {(a.id, b.id) for run in runs for i, a in enumerate(run) for b in run[i + 2 : -1]}
    for curves in results.curves.values():
        for first, second in (pair for pair in itertools.combinations(curves, 2) if pair not in far):
            has_one_layer = any(len(results.models[model].layers) == 1 for model in (first, second))
            for a, b in itertools.product(curves[first], curves[second]):
                if a.layer == b.layer or has_one_layer:
                    yield a, b, difference(a.estimate, b.estimate)


def between_layers(
    curve: Sequence[Score], best: int | None = None
) -> Iterator[tuple[Score, Score, float, float, float]]:
    """A later layer of one model minus an earlier one, with the ends of the paired interval or NaN.

    With `best`, only neighbours and the pairs with that layer.
    """
    earlier, later = np.triu_indices(len(curve), 1)
    if best is not None:
        wanted = (later - earlier == 1) | (earlier == best) | (later == best)
        earlier, later = earlier[wanted], later[wanted]
    scores, margins = np.array([score.estimate.score for score in curve]), np.full(len(later), np.nan)
    has_interval = np.array([score.estimate.ci_low is not None for score in curve])
    if has_interval.any() and curve[0].estimate.leave_one_out:
        without = np.array([leave_one_out_scores(score.estimate) for score in curve])
        margins = special.stdtrit(without.shape[1] - 1, UPPER_QUANTILE) * standard_error(
            without[later] - without[earlier]
        )
        margins[~(has_interval[earlier] & has_interval[later])] = np.nan
    for a, b, gap, margin in zip(
        later.tolist(), earlier.tolist(), scores[later] - scores[earlier], margins, strict=True
    ):
        yield curve[a], curve[b], gap, gap - margin, gap + margin
