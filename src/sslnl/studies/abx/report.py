"""The report of `abx`."""

from collections.abc import Iterator
from typing import ClassVar

from sslnl.evaluate_metrics.abx_cells import ContrastError
from sslnl.evaluate_metrics.measure import Details, MeasureInfo
from sslnl.reporting.best_layer_figures import contrasts_figure, n_contrasts
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.notes import subset_title
from sslnl.reporting.report import Methods, Picture
from sslnl.reporting.tables import Table
from sslnl.results.records import Score, TaskRecord
from sslnl.studies.abx.scoring import ITEMS, SPAN, AbxConditions
from sslnl.util.files import slug

_METHOD = (
    "This is the ABX of ZeroSpeech and Libri-Light. A and X are tokens of one phone, and B of another; a triplet is "
    "wrong if X is nearer to B than to A, and a tie counts half. The distance between two items is that of dynamic "
    "time warping, over the length of its path: on the angles between frames, which are not standardised, or on "
    "whether units and codebooks’ codes are the same. An item has the frames whose centres lie in it; with "
    "`libri-light` slicing, all but the last. Error rates are averaged over contexts and X’s speakers, then over the "
    "speakers of A and B, then over ordered pairs of phones."
)
_TERMS = {
    "Context": "`within`: A, B and X have the same previous and next phone, and every triplet counts. `any`: they need "
    "not, and each speaker gives a seeded sample of each phone.",
    "Intervals": "A jackknife over the speakers, each left out both as A and B and as X, or Wilson’s where that is "
    "wider. The intervals hold for these phones and contexts.",
}


def error_measure(name: str, title: str, definition: str, details: Details | None = None) -> MeasureInfo:
    return MeasureInfo(
        name=name,
        title=title,
        quantity="ABX error",
        phrase="the " + title.replace("ABX", "ABX error"),
        definition=definition,
        higher_is_better=False,
        draws_chance=False,
        axis="ABX error",
        details=details,
    )


_CONTRASTS = Details(ContrastError, "abx_errors.csv", anonymous=True)
_MEASURES = (
    error_measure("abx_within_speaker", "ABX within speaker", "A, B and X are by one speaker.", _CONTRASTS),
    error_measure("abx_across_speaker", "ABX across speakers", "A and B are by one speaker, X by another.", _CONTRASTS),
)


class AbxReport(ByLayerReport):
    study = "abx"
    measures: ClassVar = {measure.name: measure for measure in _MEASURES}
    conditions = AbxConditions
    counts = ("items", "tokens", "labels", "cells")
    in_percent = True
    scores_codes = True
    subject = "ABX on frames"
    overview_title = "ABX error rates by layer"
    hint = (
        "Error rates in %, so lower is better, and chance is 50. They cannot be compared with the Phone ABX of "
        "sslnl score, which is an accuracy on pooled vectors."
    )

    def title(self, task: TaskRecord) -> str:
        context, slicing = AbxConditions(**task.conditions)
        parts = [self.measure(task).title, "within context" if context == "within" else "any context"]
        return ", ".join(parts if slicing == "exact" else [*parts, "Libri-Light’s slicing"])

    @classmethod
    def topic(cls, task: TaskRecord) -> str:
        return "abx"

    def pictures(self) -> Iterator[Picture]:
        yield from super().pictures()
        shown = self.thinned()
        for subset in shown.results.subsets:
            # Across speakers where that was taken, since it has more cells.
            for (context, slicing), task in {task.key[2:]: task for task in shown.panels(subset)}.items():
                caption = (
                    f"{self.title(task)}, with each model at its best layer. These are up to {n_contrasts()} of the "
                    "pairs that many speakers have, the hardest for the best model first. Such a list makes that model "
                    "look a little worse than it is. Every pair and layer is in abx_errors.csv."
                )
                figure = contrasts_figure(shown, task, _common_contrasts, "ABX error")
                name = f"abx-contrasts-{slug(subset)}-{slug(context)}-{slug(slicing)}"
                yield Picture(name, "The hardest contrasts", caption, figure, self.section_title(subset))

    def methods(self) -> Methods:
        rows = [
            [
                subset_title(self.results, subset),
                self.title(task),
                f"{task.counts['tokens']:,} of {task.counts['items']:,} {task.sources.get(SPAN, 'item')}s",
                f"{task.counts['cells']:,}",
                self.interval_over(task),
                task.sources.get(ITEMS, ""),
            ]
            for subset in self.results.subsets
            for task in self.tasks_of(subset)
        ]
        headers = ["Subset", "Measure", "In a cell", "Cells", "Intervals over", "Item file"]
        return Methods("ABX on frames", _METHOD, self.definitions() | _TERMS, Table(headers, rows, right=["Cells"]))


def _common_contrasts(score: Score) -> list[ContrastError]:
    """A pair that few speakers have rests on a few triplets, and would top the list by luck."""
    contrasts = score.rows(ContrastError)
    most = max(contrast.n_speakers for contrast in contrasts)
    return [contrast for contrast in contrasts if contrast.n_speakers > 0.75 * most]
