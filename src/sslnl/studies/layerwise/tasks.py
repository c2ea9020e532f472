"""What is to be scored: each measure on each subset, with its tokens settled before any model loads."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial

from sslnl.encoders.word_vectors import WordVectors, vectors_for
from sslnl.evaluate_metrics.measure import TaskInputs
from sslnl.evaluate_metrics.measures import WITHIN, Measure
from sslnl.loaders.eval_set import GIVEN, Contrasts, EvalSet, table_file
from sslnl.results.records import RECONSTRUCTED, Origin, Skipped, TaskRecord, option_value
from sslnl.sslnl_dataset.contrasts import choose_contrasts
from sslnl.studies.tasks import Task
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.files import digest


@dataclass
class GivenResources:
    """The `Resources` of a set, or of the caller's own vectors."""

    listed: Contrasts | None
    read_word_vectors: Callable[[], WordVectors | None]
    digest = staticmethod(digest)

    def contrasts(self, labels: Collection[str]) -> Contrasts:
        return choose_contrasts(self.listed, set(labels))

    def word_vectors(self) -> WordVectors | None:
        return self._word_vectors

    @cached_property
    def _word_vectors(self) -> WordVectors | None:
        return self.read_word_vectors()


def plan_tasks(eval_set: EvalSet, measures: list[Measure], vectors: str | None) -> tuple[list[Task], list[Skipped]]:
    """The tasks that this set allows, and why it does not allow the others."""
    resources = GivenResources(eval_set.contrasts, partial(vectors_for, eval_set, vectors))
    tasks, skipped, origin = [], [], Origin.of(eval_set.location, digest=str(eval_set.about()["digest"]))

    def option(what: str) -> str:
        """The name of what a task rests on, where the user gave that in place of the set's own."""
        if what == "contrasts" and eval_set.contrasts and eval_set.contrasts_given:
            return option_value(eval_set.contrasts.name, sorted(map(sorted, eval_set.contrasts.pairs)))
        if what == "word vectors" and (vectors or eval_set.vectors == GIVEN) and (text := resources.word_vectors()):
            return option_value(text.name, text.source)
        return "of the set"

    for subset, tokens in eval_set.in_fixed_order(eval_set.tokens).groupby("subset"):
        for measure in measures:
            rows = tokens[tokens["table"] == measure.table]
            try:
                if rows.empty:
                    raise UndefinedScoreError(f"it needs rows in annotations/{table_file(measure.table)}")
                inputs = measure.prepare(rows, resources)
            except UndefinedScoreError as error:
                skipped.append(Skipped(subset, measure.name, str(error), origin=origin.key))
                continue
            options = {what: option(what) for what in inputs.digests}
            tasks.append(Task(measure, inputs, _record(eval_set, origin, options, subset, measure, inputs)))
    return tasks, skipped


def _record(
    eval_set: EvalSet, origin: Origin, options: dict[str, str], subset: str, measure: Measure, inputs: TaskInputs
) -> TaskRecord:
    tokens = inputs.tokens
    by_recording = bool(tokens["within"].any())
    name = measure.name + (WITHIN if by_recording or inputs.shares_speakers else "")
    # Word vectors come first: other vectors often mean other tokens too, and they are the cause to name.
    digests = {**inputs.digests, "tokens": eval_set.digest(tokens, *(["split"] if measure.fitted else []))}
    if measure.fitted and tokens["split_made"].any():
        options["seed"] = str(eval_set.seed)
    sources = inputs.sources
    if eval_set.reconstructed(subset):
        sources = {**sources, "audio": RECONSTRUCTED}
    return TaskRecord(
        id=digest(subset, name, digests),
        subset=subset,
        measure=name,
        data=eval_set.name,
        synthetic=eval_set.synthetic,
        digests=digests,
        sources=sources,
        counts={"tokens": len(tokens), "labels": int(tokens["label"].nunique()), "left_out": 0, **inputs.counts},
        unit="recording" if by_recording else "speaker",
        notes=eval_set.notes_on(measure.table, subset, fitted=measure.fitted) + inputs.notes,
        origin=origin,
        options=options,
    )
