"""Best layers, paired differences, and which model leads."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from sslnl.encoders.model_record import training_runs
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import difference
from sslnl.evaluate_metrics.layer_choice import HeldOutBest
from sslnl.evaluate_metrics.measures import measure_of
from sslnl.results.records import Results, Score, TaskRecord

SHOWN_OF_A_RUN = 5


@dataclass(frozen=True)
class Ranking:
    """The models on one task, best first, each at layers chosen without the speaker being scored."""

    task: TaskRecord
    held_out: dict[str, HeldOutBest]  # by model id

    @property
    def leader(self) -> str:
        return next(iter(self.held_out))

    def gaps(self) -> Iterator[tuple[str, str, Estimate]]:
        """Each pair of models, the better first, with the difference between them."""
        for a, b in itertools.combinations(self.held_out, 2):
            yield a, b, self.held_out[a].minus(self.held_out[b])

    @cached_property
    def lead(self) -> dict[str, Estimate]:
        """The leader's margin over each other model, the nearest first."""
        return {b: gap for _, b, gap in itertools.islice(self.gaps(), len(self.held_out) - 1)}

    @property
    def too_close(self) -> list[str]:
        """The models over which the lead is not beyond speaker noise."""
        return [model for model, gap in self.lead.items() if gap.ci_low is None or gap.ci_low <= 0]


def ranked_tasks(results: Results, subset: str) -> list[TaskRecord]:
    """A subset's tasks, without plain LDA where every model has shrunk LDA to be ranked by."""
    tasks = {task.measure: task for task in results.subsets[subset]}

    def has_shrunk_twin(task: TaskRecord) -> bool:
        twin = measure_of(task.measure).ranked_by and tasks.get(task.measure.replace("_lda", "_lda_shrunk"))
        return bool(twin and results.curves[task.id].keys() <= results.curves[twin.id].keys())

    return [task for task in tasks.values() if not has_shrunk_twin(task)]


def thinned(results: Results) -> Results:
    """With only a few checkpoints of each training run, evenly spread from its first to its last."""
    hidden = set()
    for run in training_runs(results.models.values()):
        kept = {round(i * (len(run) - 1) / (SHOWN_OF_A_RUN - 1)) for i in range(SHOWN_OF_A_RUN)}
        hidden |= {model.id for i, model in enumerate(run) if i not in kept}
    return results.only([score for score in results.scores if score.model not in hidden])


def best_layer(curve: list[Score]) -> Score:
    return max(curve, key=lambda score: score.estimate.score)


def rank(results: Results, task: TaskRecord) -> Ranking:
    held_out = {m: HeldOutBest.of([s.estimate for s in curve]) for m, curve in results.curves[task.id].items()}
    return Ranking(task, dict(sorted(held_out.items(), key=lambda item: -item[1].estimate.score)))


def rankings(results: Results, subset: str) -> list[Ranking]:
    """A ranking for each task that has two models or more."""
    return [rank(results, task) for task in ranked_tasks(results, subset) if len(results.curves[task.id]) > 1]


def layer_differences(results: Results) -> Iterator[tuple[Score, Score, Estimate]]:
    """Each pair of models at each layer that both have. The one layer of `mfcc` meets every layer.

    Within a training run, a checkpoint meets only the next and the last.
    """
    runs = training_runs(results.models.values())
    far = {(a.id, b.id) for run in runs for i, a in enumerate(run) for b in run[i + 2 : -1]}
    for curves in results.curves.values():
        for first, second in (pair for pair in itertools.combinations(curves, 2) if pair not in far):
            for a, b in itertools.product(curves[first], curves[second]):
                if a.layer == b.layer or "mfcc" in (a.layer, b.layer):
                    yield a, b, difference(a.estimate, b.estimate)
