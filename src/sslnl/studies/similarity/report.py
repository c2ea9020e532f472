"""The report of `similarity`."""

import math
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sslnl.evaluate_metrics.measure import Details, MeasureInfo
from sslnl.reporting.drawing import PaperFigure
from sslnl.reporting.notes import subset_title
from sslnl.reporting.report import Finding, Methods, Picture, Report, Section
from sslnl.reporting.style import LINE, sheet_size, shortened
from sslnl.reporting.tables import Row, Table, number
from sslnl.results.records import Score, TaskRecord
from sslnl.studies.similarity.scoring import MEAN_CKA, OTHER_MODEL, STUDY, LayerSimilarity, SimilarityConditions
from sslnl.util.files import slug

FILE = "similarity.csv"
MAX_DRAWN = 5  # models
_PAIR = ["model_a", "layer_a", "model_b", "layer_b"]
_METHOD = (
    "Unbiased linear CKA between two layers’ vectors of the same phone tokens, with every dimension standardised. It "
    "is 1 where one layer is the other rotated, and about 0 where they are unrelated. It describes these tokens, and "
    "has no interval. It follows the directions of most variance, so two layers can be alike and still differ in what "
    "a probe can read."
)
_MEASURE = MeasureInfo(
    name=MEAN_CKA,
    title="Mean CKA",
    quantity="CKA",
    definition="A layer’s CKA, averaged over the other model’s layers.",
    is_a_cost=True,
    details=Details(LayerSimilarity, FILE, anonymous=True),
)


class SimilarityReport(Report):
    study = STUDY
    measures: ClassVar = {MEAN_CKA: _MEASURE}
    conditions = SimilarityConditions
    counts = ("tokens",)
    page_title = "How alike the models’ layers are"

    @classmethod
    def topic(cls, task: TaskRecord) -> str:
        return STUDY

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The rows of similarity.csv. Each pair of layers stands both ways round."""
        results, rows = self.results, []
        for score in results.in_order():
            task = results.tasks[score.task]
            other = self.all_results.names.get(task.sources.get(OTHER_MODEL, ""), task.conditions["other_model"])
            of_score = results.names[score.model], score.layer
            if task.sources.get(OTHER_MODEL, score.model) not in self.all_results.models:  # it is not to be shown
                continue
            rows += [(*of_score, other, *row, task.subset) for row in score.details]
        pairs = pd.DataFrame(rows, columns=[*_PAIR, "cka", "subset"])
        mirrored = pairs.rename(columns=dict(zip(_PAIR, _PAIR[2:] + _PAIR[:2], strict=True)))
        return pd.concat([pairs, mirrored]).drop_duplicates([*_PAIR, "subset"], ignore_index=True)

    @property
    def _subsets(self) -> list[str]:
        return [subset for subset in self.results.subsets if subset in set(self.pairs["subset"])]

    def csv_tables(self) -> dict[str, pd.DataFrame]:
        return {FILE: self.pairs}

    def ranked_tasks(self) -> list[TaskRecord]:
        return []

    def headlines(self) -> Iterator[tuple[str, Score]]:
        yield from ()

    def sections(self) -> Iterator[Section]:
        for subset in self._subsets:
            title = f"{subset_title(self.results, subset)}: similarity of layers"
            yield Section(title, {"": list(self._nearest(subset))})

    def summary(self, new_tasks: Collection[str]) -> Iterator[str | Table]:
        for subset in self._subsets:
            yield f"{subset_title(self.results, subset)}: each layer’s most similar layer, by CKA"
            yield from self._nearest(subset)

    def pictures(self) -> Iterator[Picture]:
        for subset in self._subsets:
            caption = f"Linear CKA between all layers, on the phones of {subset}. The numbers are in {FILE}."
            if len(self._layers(subset)) < self.pairs["model_a"][self.pairs["subset"] == subset].nunique():
                caption += f" {MAX_DRAWN} of the models are shown here and in the tables."
            yield Picture(f"{STUDY}-{slug(subset)}", "Similarity of layers", caption, [self._heat_maps(subset)])

    def main_figure(self) -> Iterator[Figure]:
        return map(self._heat_maps, self._subsets)

    def findings(self) -> Iterator[Finding]:
        yield from ()

    def methods(self) -> Methods:
        rows = [
            [subset_title(self.results, subset), f"{task.counts['tokens']:,}", self.interval_over(task)]
            for subset, (task, *_) in self.results.subsets.items()
        ]
        terms = {f"`{MEAN_CKA}` in scores.csv": _MEASURE.definition}
        return Methods("Similarity of layers", _METHOD, terms, Table(["Subset", "Tokens", "Of"], rows))

    def _layers(self, subset: str) -> dict[str, list[str]]:
        """By the name of each model that is shown, those that were compared. The models are spread evenly."""
        compared = self.pairs[self.pairs["subset"] == subset].groupby("model_a")["layer_a"].agg(set)
        layers = {
            name: [layer for layer in self.results.models[model].layers if layer in compared[name]]
            for model, name in self.results.names.items()
            if name in compared
        }
        shown = np.linspace(0, len(layers) - 1, MAX_DRAWN).round()
        return {name: of_model for i, (name, of_model) in enumerate(layers.items()) if i in shown}

    def _matrix(self, subset: str) -> pd.DataFrame:
        pairs = self.pairs[self.pairs["subset"] == subset]
        index = pd.MultiIndex.from_tuples(
            [(m, layer) for m, layers in self._layers(subset).items() for layer in layers]
        )
        return pairs.pivot(index=_PAIR[:2], columns=_PAIR[2:], values="cka").reindex(index=index, columns=index)

    def _nearest(self, subset: str) -> Iterator[Table]:
        matrix, layers = self._matrix(subset), self._layers(subset)
        for model, of_model in layers.items():
            rows: list[Row] = []
            for layer in of_model:
                others = matrix.loc[model, layer].drop((model, layer)).dropna()
                nearest = {name: of_other.idxmax() for name, of_other in others.groupby(level=0)}
                cells = {name: f"{key[1]} ({number(others[key])})" for name, key in nearest.items()}
                rows.append([layer, *(cells.get(name, "") for name in layers)])
            yield Table(["Layer", *layers], rows, f"The most similar other layer, for each of {model}")

    def _heat_maps(self, subset: str) -> Figure:
        """One for each pair of models, below the diagonal."""
        matrix, layers = self._matrix(subset), self._layers(subset)
        width = min(sheet_size()[0], sheet_size()[1] - 0.3)
        shares = np.array([np.clip(len(of_model), 2, 18) for of_model in layers.values()])
        inches = (width - 1.35) * shares / shares.sum()
        figure = PaperFigure(figsize=(sheet_size()[0], width - 0.35), layout="constrained")
        grid = figure.add_gridspec(len(layers), len(layers), width_ratios=inches, height_ratios=inches)
        for row, a in enumerate(layers):
            for column, b in enumerate(list(layers)[: row + 1]):
                ax = figure.add_subplot(grid[row, column])
                values = matrix.loc[[a], [b]].to_numpy(float)
                image = ax.imshow(values, cmap="viridis", vmin=0, vmax=1, aspect="auto", interpolation="none")
                sides = (ax.yaxis, a, inches[row], column == 0), (ax.xaxis, b, inches[column], row == len(layers) - 1)
                for axis, name, room, is_outer in sides:
                    named = (
                        range(0, len(layers[name]), math.ceil(len(layers[name]) * LINE / room))
                        if is_outer
                        else range(0)
                    )
                    axis.set_ticks(named, [shortened(layers[name][i], 0.45) for i in named])
                    axis.set_label_text(shortened(name, room + 0.2) if is_outer and layers[name] != [name] else "")
                ax.tick_params(axis="x", labelrotation=90)
                ax.tick_params(length=0)
                ax.spines[:].set_visible(False)
        figure.colorbar(image, ax=figure.axes, shrink=0.6, label="CKA")
        figure.suptitle(shortened(subset_title(self.results, subset), 0.8 * width), x=0.01, ha="left")
        return figure
