"""The report of `units`."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar

from sslnl.evaluate_metrics.measure import Details, MeasureInfo
from sslnl.evaluate_metrics.unit_quality import UnitPhone
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.notes import subset_title
from sslnl.reporting.report import Methods, Picture
from sslnl.reporting.style import MAX_MODELS
from sslnl.reporting.tables import Cell, Row, Table, cell_of, number
from sslnl.results.records import Score, TaskRecord
from sslnl.studies.abx.report import error_measure
from sslnl.studies.units.figures import beside, bitrate_figure, phones_figure
from sslnl.studies.units.scoring import SHUFFLED, UnitConditions
from sslnl.util.files import slug
from sslnl.util.wording import count

_METHOD = (
    "k-means was fitted on the train speakers’ frames, which were not standardised. A codebook’s codes and given units "
    "were taken as they are, and k is their number. Everything was scored on the test speakers. In the middle of every "
    "10 ms lies a point, with the phone of the alignment and the unit of the frame that holds it. All pauses are one "
    "class."
)
_TERMS = {
    "Shuffled units": "The same units, dealt out again over the test speakers’ frames. PNMI and phone purity rise with "
    "k and on little data, and this shows by how much.",
    "Intervals": "A jackknife over the test speakers. These measures are biased on few speakers, so the interval also "
    "reaches as far from the score that the jackknife corrects for that. It holds for these centroids.",
}
_QUALITIES = (
    MeasureInfo(
        name="pnmi",
        title="PNMI",
        quantity="PNMI",
        definition="The mutual information of phones and units, over the entropy of the phones.",
        details=Details(UnitPhone, "unit_phones.csv", anonymous=True),
    ),
    MeasureInfo(
        name="phone_purity",
        title="Phone purity",
        quantity="purity",
        definition="The share of points that have their unit’s commonest phone.",
    ),
    MeasureInfo(
        name="cluster_purity",
        title="Cluster purity",
        quantity="purity",
        definition="The share of points that have their phone’s commonest unit.",
    ),
)
_ON_UNITS = "The ABX error rate of the units, by whether they are the same, on the test speakers’ triphones."
_MEASURES = (
    *_QUALITIES,
    MeasureInfo(
        name="bitrate",
        title="Bitrate",
        quantity="bits a second",
        definition="Frames a second times the entropy of their units. Repeats are not merged. It is a cost.",
        higher_is_better=False,
        is_a_cost=True,
        bounds=(0, float("inf")),
    ),
    error_measure("unit_abx_within_speaker", "ABX within speaker", _ON_UNITS),
    error_measure("unit_abx_across_speaker", "ABX across speakers", _ON_UNITS),
    *(
        MeasureInfo(name=SHUFFLED + m.name, title=f"{m.title}, shuffled", quantity="shuffled units", baseline_of=m.name)
        for m in _QUALITIES
    ),
)


class UnitReport(ByLayerReport):
    study = "units"
    measures: ClassVar = {measure.name: measure for measure in _MEASURES}
    conditions = UnitConditions
    counts = ("labels", "train_speakers")
    scores_codes = True
    subject = "discrete units"
    overview_title = "Discrete units by layer"
    hint = "Compare models at one k, or at one bitrate: PNMI and phone purity rise with k, and cluster purity falls."

    @classmethod
    def topic(cls, task: TaskRecord) -> str:
        return "units"

    def best_layers(self, subset: str) -> Table:
        """All measures at the one layer that a user would cluster."""
        taken = {task.measure for task in self.results.subsets[subset]}
        measures = [measure for measure in _MEASURES if measure.name in taken and not measure.baseline_of]
        rows: list[Row] = []
        for task, best in self._at_best_layers(subset):
            cells = (self._cell(best, measure) for measure in measures)
            rows.append([self.results.names[best.model], str(task.conditions["k"]), best.layer, *cells])
        hint = (
            "All at the layer with the highest PNMI, with 95% intervals. The best of several layers is a little too "
            "good, and neighbouring layers are often within noise of it. The bitrate is in bits a second."
        )
        headers = ["Model", "k", "Layer", *(measure.title for measure in measures)]
        return Table(headers, rows, "Each model’s best layer", hint, n_names=3, stacked=True)

    def summary(self, new_tasks: Collection[str]) -> Iterator[str | Table]:
        shown = self.thinned()
        for subset in shown.results.subsets:
            yield f"{self.section_title(subset)}, at the layer with the highest PNMI"
            yield replace(shown.best_layers(subset), title="")

    def pictures(self) -> Iterator[Picture]:
        yield from super().pictures()
        shown = self.thinned()
        for subset in shown.results.subsets:
            section, taken = self.section_title(subset), {task.measure for task in shown.results.subsets[subset]}
            caption = (
                "Each dot is a layer at one k. A marker is a model’s best layer at that k, with its 95% interval. A "
                "codebook’s bitrate is that of its own codes alone."
            )
            figure = bitrate_figure(shown, subset, [m for m in ("pnmi", "unit_abx_across_speaker") if m in taken])
            yield Picture(f"units-bitrate-{slug(subset)}", "Quality against bitrate", caption, figure, section)
            smallest = {score.model: (task, score) for task, score in reversed(shown._at_best_layers(subset))}
            caption = (
                "Each model is at its smallest k, and at the layer with the highest PNMI there. A column is a unit, "
                "and shows the phones that have a tenth of its time or more. Every layer is in unit_phones.csv."
            )
            figure = phones_figure(shown, subset, list(smallest.values())[::-1][:MAX_MODELS])
            yield Picture(f"units-phones-{slug(subset)}", "Which units go with which phones", caption, figure, section)

    def methods(self) -> Methods:
        rows = []
        for subset, (task, *_) in self.results.subsets.items():
            fitted_on = count(task.counts["train_speakers"], "speaker")
            rows.append(
                [subset_title(self.results, subset), str(task.counts["labels"]), fitted_on, self.interval_over(task)]
            )
        table = Table(["Subset", "Classes", "Fitted on", "Scored on"], rows, right=["Classes"])
        return Methods("Discrete units", _METHOD, self.definitions() | _TERMS, table)

    def _at_best_layers(self, subset: str) -> list[tuple[TaskRecord, Score]]:
        """By PNMI, for each model and then each k."""
        tasks = [task for task in self.tasks_of(subset) if task.measure == "pnmi"]
        curves = ((task, self.results.curves[task.id].get(model)) for model in self.results.models for task in tasks)
        return [(task, self.best_layer(curve)) for task, curve in curves if curve]

    def _cell(self, best: Score, measure: MeasureInfo) -> Cell:
        if not (score := beside(self, best, measure.name)):
            return Cell("not scored")
        cell = cell_of(score.estimate, "{:,.0f}".format if measure.is_a_cost else number)
        shuffled = beside(self, best, SHUFFLED + measure.name)
        return cell._replace(note=f"shuffled: {number(shuffled.estimate.score)}") if shuffled else cell
