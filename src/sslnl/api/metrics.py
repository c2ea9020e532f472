"""Scores as plain dicts, for the `evaluate` metrics and the `Trainer` callback."""

from collections.abc import Mapping
from typing import Any

from sslnl.api.runs import by_adapter
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measures import Measure
from sslnl.loaders.eval_set import SYNTHETIC, EvalSet
from sslnl.models import Model
from sslnl.reporting.notes import skipped_notes
from sslnl.results.records import BALANCED, COLUMNS, Results, selected
from sslnl.studies.layerwise.scoring import Study
from sslnl.studies.layerwise.tasks import plan_tasks
from sslnl.util.errors import SslnlError

Result = dict[str, Any]


class Scorer:
    """Measures on one set, planned once, for one model after another."""

    def __init__(self, eval_set: EvalSet, measures: list[Measure], vectors: str | None) -> None:
        tasks, self.skipped = plan_tasks(eval_set, measures, vectors)
        self.study = Study(eval_set, tasks, {})
        if not tasks:
            raise SslnlError("\n- ".join(["Nothing can be scored:", *skipped_notes(Results(skipped=self.skipped))]))

    def __call__(
        self, model: Model, layers: tuple[str, ...], *, device: str | None, seed: int, language: str | None = None
    ) -> Results:
        """Without the companions of a measure, such as ABX by group."""
        results, wanted = Results(skipped=self.skipped), {task.record.id for task in self.study.tasks}
        for adapted, study in by_adapter(model, self.study, language):
            with adapted.loaded(device=device, seed=seed) as (encoder, record):
                part = study.start(encoder, record, layers, run="")()
            results = Results(
                models=results.models | part.models,
                tasks=results.tasks | selected(part.tasks, wanted),
                scores=results.scores + [score for score in part.scores if score.task in wanted],
                skipped=results.skipped + part.skipped,
            )
        return results


def by_subset_and_layer(results: Results, layers: tuple[str, ...]) -> dict[str, dict[str, Result]]:
    """For one model and measure. A layer on which the measure has no value has a score of None."""
    model = next(iter(results.models.values()))  # its notes are the same with any adapter
    by_subset: dict[str, dict[str, Result]] = {}
    for task in results.tasks.values():
        scores = {score.layer: score for score in results.scores if score.task == task.id}
        reasons = {skipped.layer: skipped.reason for skipped in results.skipped if skipped.subset == task.subset}
        notes = [SYNTHETIC.format(task.data)] if task.synthetic else []
        notes += [f"The model {note}" for note in model.notes] + task.notes
        by_subset[task.subset] = {}
        for layer in layers:
            score = scores.get(layer)
            of_layer = [f"The model {note}" for note in score.notes] if score else []
            estimate = score.estimate if score else reasons[layer]
            by_subset[task.subset][layer] = as_result(estimate, task.measure, task.sources, notes + of_layer)
    return by_subset


def as_result(estimate: Estimate | str, measure: str, sources: Mapping[str, str], notes: list[str]) -> Result:
    """`estimate` may be the reason why there is none."""
    numbers = {name: getattr(estimate, name, None) for name in COLUMNS[4:]}
    if balanced := getattr(estimate, "balanced", None):
        numbers |= {column: getattr(balanced, name) for column, name in BALANCED.items()}
    if isinstance(estimate, str):
        notes = [*notes, f"Not scored: {estimate}."]
    elif estimate.why_no_interval:
        notes = [*notes, f"No interval: {estimate.why_no_interval}."]
    origins = {what.replace(" ", "_"): name for what, name in sources.items()}
    return {**numbers, "measure": measure, **origins, "notes": list(notes)}
