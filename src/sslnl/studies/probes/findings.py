"""Probe results by experiment, for the figures and tables."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import difference
from sslnl.results.probe_terms import ALL, CORPUS, SAME
from sslnl.results.records import Results, Score, TaskRecord


@dataclass(frozen=True)
class Findings:
    """One target on one corpus, at each snippet length and training size."""

    results: Results
    subset: str
    target: str
    across: str
    pooling: str
    tasks: dict[tuple[float, float, str, str, str], TaskRecord]  # by seconds, size, measure, train and test domain

    @property
    def title(self) -> str:
        synthetic = any(task.synthetic for task in self.tasks.values())
        marks = f" across {self.across}" * bool(self.across) + ", mean-pooled" * (self.pooling == "mean")
        return f"{self.subset}{' (synthetic speech)' * synthetic}: {self.target}{marks}"

    @property
    def models(self) -> list[str]:
        scored = {model for task in self.tasks.values() for model in self.results.curves[task.id]}
        return [model for model in self.results.models if model in scored]

    @property
    def lengths(self) -> list[float]:
        return sorted({key[0] for key in self.tasks})

    @property
    def domains(self) -> list[str]:
        return sorted({key[3] for key in self.tasks if key[3] == key[4]} - {ALL, SAME})

    @property
    def corpora(self) -> list[str]:
        return sorted({key[4] for key in self.tasks if key[4].startswith(CORPUS)})

    def length_title(self, seconds: float) -> str:
        """With a warning where the clips allow fewer classes or domains at this length than at another."""
        cells = {key[0]: task.counts["cells"] for key, task in self.tasks.items()}
        most = max(cells.values())
        return f"{seconds:g} s" + f" (only {cells[seconds]} of {most} cells)" * (cells[seconds] < most)

    def sizes(self, seconds: float | None = None) -> list[float]:
        return sorted({key[1] for key in self.tasks if seconds in (None, key[0])})

    def curve(
        self, model: str, seconds: float, size: float, measure: str = "accuracy", train: str = ALL, test: str = ALL
    ) -> list[Score]:
        task = self.tasks.get((seconds, size, measure, train, test))
        return self.results.curves[task.id].get(model, []) if task else []

    def chosen(
        self, model: str, seconds: float, size: float, measure: str = "accuracy", train: str = ALL, test: str = ALL
    ) -> Score | None:
        """At the layer that cross-validation chose."""
        return next(filter(self.results.is_chosen, self.curve(model, seconds, size, measure, train, test)), None)

    def largest(self, model: str, seconds: float) -> Score | None:
        """The accuracy at the chosen layer and the largest size that this model was probed at."""
        return next(filter(None, (self.chosen(model, seconds, size) for size in self.sizes(seconds)[::-1])), None)

    def gaps(self) -> Iterator[tuple[Score, Score, Estimate]]:
        """Each pair of models at their chosen layers, the better first."""
        for seconds in self.lengths:
            for size in self.sizes(seconds):
                scores = filter(None, (self.chosen(model, seconds, size) for model in self.models))
                for a, b in itertools.combinations(sorted(scores, key=lambda score: -score.estimate.score), 2):
                    yield a, b, difference(a.estimate, b.estimate)


def findings_of(results: Results) -> list[Findings]:
    groups: dict[tuple[str, ...], dict[tuple[float, float, str, str, str], TaskRecord]] = defaultdict(dict)
    for task in (results.tasks[key] for key in results.curves):
        if task.study == "probe":
            c = task.conditions
            key = c["snippet_s"], c["size_hours"], task.measure, c["train_domain"], c["test_domain"]
            groups[task.subset, c["target"], c["across"], c["pooling"]][key] = task
    return [
        Findings(results, subset, target, across, pooling, tasks)
        for (subset, target, across, pooling), tasks in groups.items()
    ]
