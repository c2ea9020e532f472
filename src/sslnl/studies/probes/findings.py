"""Probe results by experiment, for the figures and tables."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from sslnl.results.probe_terms import ALL, CORPUS, MAIN_QUESTION, SAME, ProbeConditions, Question
from sslnl.results.records import Results, Score, TaskRecord


class Key(NamedTuple):
    seconds: float
    size: float
    question: Question


@dataclass(frozen=True)
class Findings:
    """One target on one corpus, at each snippet length and training size."""

    results: Results
    subset: str
    target: str
    across: str
    pooling: str
    tasks: dict[Key, TaskRecord]

    @property
    def title(self) -> str:
        synthetic = " (synthetic speech)" if any(task.synthetic for task in self.tasks.values()) else ""
        across = f" across {self.across}" if self.across else ""
        return f"{self.subset}{synthetic}: {self.target}{across}{', mean-pooled' if self.pooling == 'mean' else ''}"

    @property
    def models(self) -> list[str]:
        scored = {model for task in self.tasks.values() for model in self.results.curves[task.id]}
        return [model for model in self.results.models if model in scored]

    @property
    def lengths(self) -> list[float]:
        return sorted({key.seconds for key in self.tasks})

    @property
    def domains(self) -> list[str]:
        questions = (key.question for key in self.tasks)
        return sorted({q.train_domain for q in questions if q.train_domain == q.test_domain} - {ALL, SAME})

    @property
    def corpora(self) -> list[str]:
        return sorted({key.question.test_domain for key in self.tasks if key.question.test_domain.startswith(CORPUS)})

    def length_title(self, seconds: float) -> str:
        """With a warning where the clips allow fewer classes or domains at this length than at another."""
        cells = {key.seconds: task.counts["cells"] for key, task in self.tasks.items()}
        most = max(cells.values())
        return f"{seconds:g} s" if cells[seconds] == most else f"{seconds:g} s (only {cells[seconds]} of {most} cells)"

    def sizes(self, seconds: float | None = None) -> list[float]:
        return sorted({key.size for key in self.tasks if seconds in (None, key.seconds)})

    def conditions(self, score: Score) -> ProbeConditions:
        return ProbeConditions(**self.results.tasks[score.task].conditions)

    def curve(self, model: str, seconds: float, size: float, question: Question) -> list[Score]:
        task = self.tasks.get(Key(seconds, size, question))
        return self.results.curves[task.id].get(model, []) if task else []

    def chosen(self, model: str, seconds: float, size: float, question: Question) -> Score | None:
        """At the layer that cross-validation chose."""
        return next(filter(self.results.is_chosen, self.curve(model, seconds, size, question)), None)

    def by_size(self, model: str, seconds: float, question: Question) -> list[Score]:
        """At the chosen layer, and at each size that this model was probed at."""
        return [score for size in self.sizes(seconds) if (score := self.chosen(model, seconds, size, question))]

    def largest(self, model: str) -> list[Score]:
        """For each length, the accuracy at the chosen layer and the model's largest size."""
        return [scores[-1] for seconds in self.lengths if (scores := self.by_size(model, seconds, MAIN_QUESTION))]


def findings_of(results: Results) -> list[Findings]:
    """`results` are those of `probe` alone."""
    groups: dict[tuple[str, str, str, str], dict[Key, TaskRecord]] = defaultdict(dict)
    for task in (results.tasks[key] for key in results.curves):
        c = ProbeConditions(**task.conditions)
        key = Key(c.snippet_s, c.size_hours, Question(task.measure, c.train_domain, c.test_domain))
        groups[task.subset, c.target, c.across, c.pooling][key] = task
    return [Findings(results, *experiment, tasks) for experiment, tasks in groups.items()]
