"""The report of a study that scores every layer: curves, each model's best layer, and which model leads."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import ClassVar

from matplotlib.figure import Figure

from sslnl.encoders.model_record import training_runs
from sslnl.evaluate_metrics.intervals import difference
from sslnl.evaluate_metrics.layer_choice import best_layer_estimate
from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.layers_figure import NOT_COMPARABLE, layers_figure, takes_heat_maps
from sslnl.reporting.notes import conditions_ending, interval_units, subset_title
from sslnl.reporting.report import Picture, Report, Section
from sslnl.reporting.tables import Cell, Row, Table, cell_of
from sslnl.reporting.training_figure import training_figure
from sslnl.results.comparisons import SHOWN_OF_A_RUN
from sslnl.results.records import Score, TaskRecord
from sslnl.util.files import slug
from sslnl.util.wording import count, some

_HOW_RANKED = (
    "Each model is at its best layer. The gap’s paired 95% interval and p allow for the number of layers that it was "
    "picked from, and p also for the number of pairs of models (Holm). A lead is beyond noise when p is under 0.05 "
    "against every other model. “Cannot tell” does not mean that the models are equal."
)
_AT_BEST = (
    "The layer with the best score, that score and its 95% interval. The best of several layers is a little too good, "
    "and neighbouring layers are often within noise of it."
)


class ByLayerReport(Report):
    """A study need only add its `study`, `measures`, `conditions` and `methods`."""

    about_chance: ClassVar[str] = ""
    subject: ClassVar[str] = ""  # follows a subset's name in the title of its section
    overview_title: ClassVar[str] = "Scores by layer"
    hint: ClassVar[str] = ""  # at the top of each section
    scores_codes: ClassVar[bool] = False  # of a codebook, and not its vectors
    compares_subsets: ClassVar[bool] = True  # in one table
    training_name: ClassVar[str] = "{study}-training-{run}-{subset}"

    def sections(self) -> Iterator[Section]:
        if len(self.results.subsets) > 1 and self.compares_subsets:
            yield Section("All subsets" + (f": {self.subject}" if self.subject else ""), {"": [self.across_subsets()]})
        for subset in self.results.subsets:
            yield Section(self.section_title(subset), {"": self.tables(subset)}, self.hint)

    def section_title(self, subset: str) -> str:
        return subset_title(self.results, subset) + (f": {self.subject}" if self.subject else "")

    def tables(self, subset: str) -> list[Table]:
        tasks = [([self.title(task)], task) for task in self.ranked_tasks(subset)]
        return [self.leads_table(["Measure"], tasks, lambda models: [models], _HOW_RANKED), self.best_layers(subset)]

    def definitions(self) -> dict[str, str]:
        """Of the measures that were taken, as terms for `methods`."""
        titles = defaultdict(list)
        for measure in dict.fromkeys(self.measure(self.results.tasks[task]) for task in self.results.curves):
            titles[measure.definition].append(f"{measure.title} `{measure.name}`")
        return {"; ".join(names): definition for definition, names in titles.items() if definition}

    def summary(self, new_tasks: Collection[str]) -> Iterator[str | Table]:
        shown, names = self.thinned(), self.results.names
        for subset in shown.results.subsets:
            yield f"{self.section_title(subset)}{', at' if self.subject else ':'} each model's best layer"
            score = "score, in %" if self.in_percent else "score"
            yield Table(
                ["measure and model", "layer", score, "95% interval"], list(shown._listed(subset)), right=[score]
            )
            leads = [
                [self._name(ranking.task), names[ranking.models[0]], self.verdict(ranking, *ranking.models).value]
                for ranking in map(self.rank, self.ranked_tasks(subset))
                if len(ranking.models) > 1
            ]
            if leads:
                yield "Which model leads, allowing for the choice of layer"
                yield Table(["measure", "model", "lead"], leads)
        if hidden := len(self.results.models) - len(shown.results.models):
            yield f"The best layers of {count(hidden, 'more checkpoint')} are in the report."

    def headlines(self) -> Iterator[tuple[str, Score]]:
        for task in self.ranked_tasks():
            for curve in self.results.curves[task.id].values():
                estimate = best_layer_estimate([score.estimate for score in curve], self.measure(task))
                yield self.title(task), replace(self.best_layer(curve), estimate=estimate)

    def main_figure(self) -> Iterator[Figure]:
        return layers_figure(self.thinned())

    def overview(self) -> tuple[str, str]:
        shown = self.thinned()
        caption = "Each row is a model, and each panel has its own colour scale."
        if not takes_heat_maps(shown.results):
            caption = (
                f"Bands are 95% intervals over {interval_units(self.results)}. A ring marks a model’s best layer, "
            )
            caption += "which is named above it."
        if len(self.results.subsets) > 1:
            caption += f" {NOT_COMPARABLE}"
        if any("group" in task.conditions for task in self.results.tasks.values()):
            caption += " Each group has other contrasts, so its level is not comparable with that of all contrasts."
        if any(self.measure(task).fitted for task in self.results.tasks.values()):
            caption += " Measures marked * fit a linear map on the train tokens and are scored on the test tokens."
        caption += LayerAxis(self.results).caption(of_codes=self.scores_codes)
        if len(shown.results.models) < len(self.results.models):
            caption += f" Of each training run, {SHOWN_OF_A_RUN} checkpoints are drawn here and in the figures below."
        return self.overview_title, caption

    def pictures(self) -> Iterator[Picture]:
        for number, run in enumerate(training_runs(self.results.models.values()), start=1):
            first, last = (self.results.names[model.id] for model in (run[0], run[-1]))
            caption = (
                f"{len(run)} checkpoints, from {first} to {last}, with a line for each layer. The thick one is the "
                f"best at the last checkpoint, and its band is the 95% interval over {interval_units(self.results)}. "
                "A dotted line is chance."
            )
            for subset in self.results.subsets:
                name = self.training_name.format(study=self.study, run=number, subset=slug(subset))
                yield Picture(name, "Scores over training", caption, training_figure(self, subset, run))

    def ranked_tasks(self, subset: str | None = None) -> list[TaskRecord]:
        """Without baselines, costs, and a measure that is `ranked_by` another, where every model has that one."""
        tasks = [task for name in self.results.subsets if subset in (None, name) for task in self.panels(name)]
        models = {task.key: self.results.curves[task.id].keys() for task in tasks}

        def is_ranked(task: TaskRecord) -> bool:
            measure = self.measure(task)
            other = replace(task, measure=measure.ranked_by + task.measure.removeprefix(measure.name))
            is_ranked_by_other = models[task.key] <= models.get(other.key, set())
            return not (is_ranked_by_other or measure.is_a_cost)

        return list(filter(is_ranked, tasks))

    def best_layers(self, subset: str) -> Table:
        tasks, all_tasks = self.ranked_tasks(subset), self.panels(subset)
        curves = [self.results.curves[task.id] for task in tasks]
        rows: list[Row] = [
            [name, *(self._best_cell(by_model[model]) if model in by_model else "not scored" for by_model in curves)]
            for model, name in self.results.names.items()
            if any(model in by_model for by_model in curves)
        ]
        chances = (self.any_score(task).estimate.chance for task in tasks)
        rows.append(["Chance", *("" if chance is None else self.written(chance) for chance in chances)])
        hint = "Scores are in %. " if self.in_percent else ""
        hint += f"{_AT_BEST} {self.about_chance}"
        if lower := dict.fromkeys(m.title for m in map(self.measure, tasks) if not m.higher_is_better):
            hint += f" Lower is better for {some(lower)}."
        for measure in dict.fromkeys(
            self.measure(task) for task in all_tasks if task not in tasks and self.measure(task).ranked_by
        ):
            hint += f" “{measure.title}” is drawn above, but ranked by “{self.measures[measure.ranked_by].title}”."
        headers = ["Model", *(self.title(task) for task in tasks)]
        return Table(headers, rows, "Each model’s best layer", hint, stacked=True)

    def across_subsets(self) -> Table:
        """Whichever are fewer, the subsets or the models, are its columns."""
        names, cells = self.results.names, dict[tuple[str, str], dict[str, Cell]]()
        by_subset = len(self.results.subsets) <= len(names)
        for task in self.ranked_tasks():
            for model, curve in self.results.curves[task.id].items():
                row, column = names[model], subset_title(self.results, task.subset)
                row, column = (row, column) if by_subset else (column, row)
                cells.setdefault((self.title(task), row), {})[column] = self._best_cell(curve)._replace(note="")
        titles, columns = list(dict.fromkeys(title for title, _ in cells)), list(dict.fromkeys(chain(*cells.values())))
        rows: list[Row] = [
            [title if number == 0 else "", row, *(cells[title, row].get(column, "not scored") for column in columns)]
            for title in titles
            for number, row in enumerate(row for of_title, row in cells if of_title == title)
        ]
        hint = f"{'Scores are in %. ' if self.in_percent else ''}{_AT_BEST} {NOT_COMPARABLE}"
        headers = ["Measure", "Model" if by_subset else "Subset", *columns]
        return Table(headers, rows, "Best layers", hint, n_names=2, stacked=True)

    def at_best_layers(self, task: TaskRecord) -> list[Score]:
        return list(map(self.best_layer, self.results.curves[task.id].values()))

    def effect_cell(self, a: Score | None, b: Score | None) -> Cell:
        """`a` minus `b`, with its paired interval."""
        if not (a and b):
            return Cell("")
        effect = difference(a.estimate, b.estimate)
        is_clear = effect.ci_low is not None and effect.ci_high is not None and effect.ci_low * effect.ci_high > 0
        return cell_of(effect, self.written)._replace(clear=is_clear)

    def score_cell(self, score: Score | None) -> Cell:
        return cell_of(score.estimate, self.written) if score else Cell("")

    def _best_cell(self, curve: list[Score]) -> Cell:
        best = self.best_layer(curve)
        balanced = best.estimate.balanced
        return cell_of(best.estimate, self.written)._replace(
            layer=best.layer if len(self.results.models[best.model].layers) > 1 else "",
            note=f"balanced: {self.written(balanced.score)}" if balanced else "",
        )

    def _listed(self, subset: str) -> Iterator[Row]:
        """The best layers, narrow enough for a terminal."""
        for task in self.ranked_tasks(subset):
            yield [self._name(task)]
            for model, curve in self.results.curves[task.id].items():
                best = self.best_layer(curve)
                cell = cell_of(best.estimate, self.written)
                yield [f"  {self.results.names[model]}", best.layer, cell.value, cell.interval]
                if best.estimate.balanced:
                    cell = cell_of(best.estimate.balanced, self.written)
                    yield ["    balanced over the labels", "", cell.value, cell.interval]

    def _name(self, task: TaskRecord) -> str:
        name = task.measure + conditions_ending(task)
        return name if self.measure(task).higher_is_better else f"{name} (lower is better)"
