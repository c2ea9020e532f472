"""The report of `score`."""

import itertools
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sslnl.evaluate_metrics.measures import REPORTED
from sslnl.evaluate_metrics.probe import Confusion
from sslnl.reporting.best_layer_figures import at_best_layers
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.notes import conditions_ending, model_at, subset_title
from sslnl.reporting.report import Effect, Methods, Picture
from sslnl.reporting.style import MAX_MODELS
from sslnl.reporting.tables import Row, Table, commonest, tokens_cell
from sslnl.results.records import TaskRecord
from sslnl.studies.layerwise.phone_figures import first_task, phone_figures
from sslnl.util.files import slug

_CONFUSIONS_LISTED = 8
_METHOD = (
    "Each recording went through each model alone, in float32; one over 60 s (30 s for Whisper and audio LLMs) went "
    "through in 30 s windows. Saved features were taken as they were, and units as one-hot frames. A token’s vector is "
    "the mean of the frames that it overlaps. `CNN` is the convolutions’ output, `embeds` the first Transformer "
    "block’s input, and `T1` onwards each block’s output. Every dimension was standardised: on the train tokens where "
    "something is fitted, and otherwise on all tokens of the table. Each subset was scored on its own."
)
_INTERVALS = (
    "Each score was computed again with each evaluated speaker left out, keeping what was fitted. With n speakers, the "
    "95% interval is the score ± t(n − 1) times the jackknife standard error, or for an accuracy the Wilson interval "
    "where that is wider. The intervals hold for these phones and words and these train speakers, and are not "
    "adjusted for the number of measures."
)
_GROUPS = (
    "Each model is at its best layer over all contrasts, and effects.csv has every layer. The difference is paired by "
    "speaker, and holds for these contrasts: it does not tell how other pairs of the two kinds would do."
)
_BY_RECORDING = (
    " Where the table below says so, recordings stand in for speakers, in the measures and in their intervals."
)


class GroupConditions(NamedTuple):
    group: str = ""  # of contrasts


class ScoreReport(ByLayerReport):
    study = "score"
    measures = REPORTED
    conditions = GroupConditions
    counts = ("tokens", "labels")
    training_name = "training-{run}-{subset}"
    figure_files = ("vowels-*.pdf", "contrasts-*.pdf", "confusions-*.pdf", "training-*.pdf", "training-*.png")
    writes_empty_csv = True
    about_chance = (
        "A probe’s chance is the share of the commonest test label; where the labels are unbalanced, “balanced” is "
        "its mean accuracy over them."
    )

    def tables(self, subset: str) -> list[Table]:
        shown, rows = self.thinned(), []
        if task := first_task(shown, subset, "phone_probe"):
            for score in at_best_layers(shown, task):
                errors = [
                    (f"{c.true} → {c.predicted}", c.tokens) for c in score.rows(Confusion) if c.true != c.predicted
                ]
                rows.append([model_at(self.results, score), commonest(errors, _CONFUSIONS_LISTED)])
        confusions = Table(["Model", "True → predicted (tokens)"], rows, "Commonest confusions")
        return [*super().tables(subset), shown._groups_table(subset), confusions]

    def summary(self, new_tasks: Collection[str]) -> Iterator[str | Table]:
        yield from super().summary(new_tasks)
        shown = self.thinned()
        yield from map(shown._groups_table, shown.results.subsets)

    def effects(self) -> Iterator[Effect]:
        for tasks in self.results.subsets.values():
            for a, b in itertools.combinations([task for task in tasks if "group" in task.conditions], 2):
                if a.digests["tokens"] == b.digests["tokens"]:
                    yield Effect(f"{a.conditions['group']} minus {b.conditions['group']}", a, b)

    def _groups_table(self, subset: str) -> Table:
        rows: list[Row] = []
        effects, whole = [e for e in self.effects() if e.a.subset == subset], first_task(self, subset, "phone_abx")
        for best in self.at_best_layers(whole) if whole else ():
            for effect in effects:
                a, b = self.counterpart(best, effect.a), self.counterpart(best, effect.b)
                if a and b:
                    cells = self.score_cell(a), self.score_cell(b), self.effect_cell(a, b)
                    rows.append([model_at(self.results, best), effect.name, *cells])
        headers = ["Model", "Groups", "First", "Second", "Difference"]
        return Table(headers, rows, "ABX by group of contrasts", _GROUPS, n_names=2, stacked=True)

    def pictures(self) -> Iterator[Picture]:
        yield from super().pictures()
        shown = self.thinned()
        for subset in shown.results.subsets:
            for kind, title, caption, figure in phone_figures(shown, subset):
                if len(shown.results.models) > MAX_MODELS:
                    caption += f" Only the best {MAX_MODELS} models are shown."
                yield Picture(
                    f"{kind}-{slug(subset)}", title, caption, figure, section=subset_title(self.results, subset)
                )

    def methods(self) -> Methods:
        by_recording = any(task.unit == "recording" for task in self.results.tasks.values())
        terms = self.definitions() | {"Intervals": _INTERVALS + _BY_RECORDING if by_recording else _INTERVALS}
        rows = [
            [subset_title(self.results, subset) if task is tasks[0] else "", *self._about(task)]
            for subset, tasks in self.results.subsets.items()
            for task in tasks
        ]
        headers = ["Subset", "Measure", "Labels", "Tokens", "Intervals over", "Uses"]
        return Methods("Phones and words", _METHOD, terms, Table(headers, rows, right=["Labels"]))

    def _about(self, task: TaskRecord) -> Row:
        counts = task.counts
        uses = (f"{counts.get(what, '')} {what}: {name}" for what, name in task.sources.items() if what != "revision")
        return (
            task.measure + conditions_ending(task),
            str(counts["labels"]),
            tokens_cell(task),
            self.interval_over(task),
            "; ".join(uses),
        )
