"""The report of `score`."""

from collections.abc import Iterator

from sslnl.evaluate_metrics.measures import MEASURES
from sslnl.evaluate_metrics.probe import Confusion
from sslnl.reporting.best_layer_figures import at_best_layers
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.notes import model_at, subset_title
from sslnl.reporting.report import Methods, Picture
from sslnl.reporting.style import MAX_MODELS
from sslnl.reporting.tables import Cell, Row, Table, commonest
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
_BY_RECORDING = (
    " Where the table below says so, recordings stand in for speakers, in the measures and in their intervals."
)


class ScoreReport(ByLayerReport):
    study = "score"
    measures = MEASURES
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
        return [*super().tables(subset), Table(["Model", "True → predicted (tokens)"], rows, "Commonest confusions")]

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
        tokens = ("{train:,} train, {test:,} test" if "train" in counts else "{tokens:,}").format_map(counts)
        dropped = f"{counts['left_out']:,} left out" if counts.get("left_out") else ""
        uses = (f"{counts.get(what, '')} {what}: {name}" for what, name in task.sources.items() if what != "revision")
        return (
            task.measure,
            str(counts["labels"]),
            Cell(tokens, note=dropped),
            self.interval_over(task),
            "; ".join(uses),
        )
