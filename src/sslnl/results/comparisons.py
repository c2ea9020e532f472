"""Best layers, paired differences, and which model leads."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

from sslnl.encoders.model_record import training_runs
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import difference
from sslnl.evaluate_metrics.layer_choice import HeldOutBest
from sslnl.evaluate_metrics.measure import MeasureInfo
from sslnl.results.records import Results, Score, TaskRecord

SHOWN_OF_A_RUN = 5


def best_first(scores: Iterable[Score], measure: MeasureInfo) -> list[Score]:
    return sorted(scores, key=lambda score: score.estimate.score, reverse=measure.higher_is_better)


class Ranking:
    """The models on one task, best first, each at layers chosen without the speaker being scored."""

    def __init__(self, task: TaskRecord, measure: MeasureInfo, curves: Mapping[str, list[Score]]) -> None:
        self.task, self.higher_is_better = task, measure.higher_is_better
        self.at_best_layer = {model: best_first(curve, measure)[0] for model, curve in curves.items()}
        self.held_out = {
            model: HeldOutBest.of([score.estimate for score in curve], measure.higher_is_better)
            for model, curve in curves.items()
        }
        self.models = sorted(curves, key=lambda m: self.held_out[m].estimate.score, reverse=measure.higher_is_better)

    def difference(self, a: str, b: str) -> Estimate:
        return self.held_out[a].minus(self.held_out[b])

    def margin(self, ahead: str, behind: str) -> Estimate:
        """By how much the first model is better."""
        return self.difference(ahead, behind) if self.higher_is_better else self.difference(behind, ahead)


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
