"""What a study gives to the page, the terminal and the card."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import pandas as pd
from matplotlib.figure import Figure

from sslnl.evaluate_metrics.measure import MeasureInfo
from sslnl.evaluate_metrics.measures import WITHIN
from sslnl.reporting.drawing import as_bytes, as_pdf, finished
from sslnl.reporting.notes import conditions_ending, subset_title
from sslnl.reporting.sentences import sentences
from sslnl.reporting.style import sheet_size
from sslnl.reporting.tables import Cell, Row, Table, cell_of, number, p_value, percent
from sslnl.results.comparisons import Ranking, best_first, thinned
from sslnl.results.records import Results, Score, TaskRecord
from sslnl.util.wording import count, some


class Section(NamedTuple):
    title: str
    tables: Mapping[str, Sequence[Table]]  # by heading, which may be empty
    hint: str = ""


class Picture:
    """`section` is the title of the one that it is in. Without one, it tops the page and is also a PNG file.

    A figure that does not fit a page has several. One without any is not shown.
    """

    def __init__(self, name: str, title: str, caption: str, pages: Iterable[Figure], section: str = "") -> None:
        self.name, self.title, self.caption, self.section = name, title, caption, section
        self.inches, self.svgs, self.files = sheet_size()[0], list[bytes](), dict[str, bytes]()

        def drawn() -> Iterator[Figure]:
            for page in map(finished, pages):
                page.set_layout_engine(None)  # so that each format is not laid out again
                self.svgs.append(as_bytes(page, "svg"))
                if not (section or self.files):
                    self.files["png"] = as_bytes(page, "png")
                yield page

        self.files["pdf"] = as_pdf(drawn())


class Finding(NamedTuple):
    """Sentences for a paper, on one measure and subset."""

    subset: str
    text: str


class Methods(NamedTuple):
    """In `text` and `terms`, code stands between backticks."""

    title: str
    text: str
    terms: Mapping[str, str]
    table: Table


class NoConditions(NamedTuple):
    pass


class Effect(NamedTuple):
    """Two tasks on the same speakers, whose difference `a` minus `b` is of interest for each model and layer."""

    name: str
    a: TaskRecord
    b: TaskRecord


class Report:
    """One study's part of some results. A study whose scores are curves over layers starts from `ByLayerReport`."""

    study: ClassVar[str]  # its tasks' `study`
    commands: ClassVar[tuple[str, ...]] = ()  # that make it, unless that is the one of its name
    measures: ClassVar[Mapping[str, MeasureInfo]]
    conditions: ClassVar[Any] = NoConditions  # a NamedTuple, of which each task holds the dict
    counts: ClassVar[tuple[str, ...]] = ()  # those that each task must have
    in_percent: ClassVar[bool] = False
    figure_files: ClassVar[tuple[str, ...]] = ()  # patterns, for those that do not start with `STUDY-`
    writes_empty_csv: ClassVar[bool] = False
    page_title: ClassVar[str] = "What the models encode, layer by layer"
    hub_task: ClassVar[str] = "feature-extraction"  # on a card

    def __init__(self, all_results: Results) -> None:
        self.all_results, self.results = all_results, all_results.of(self.study)
        self._rankings: dict[str, Ranking] = {}

    def sections(self) -> Iterable[Section]:
        raise NotImplementedError

    def methods(self) -> Methods:
        raise NotImplementedError

    def summary(self, new_tasks: Collection[str]) -> Iterable[str | Table]:
        """Headings and tables for the terminal. What has none of the `new_tasks` may be left out."""
        raise NotImplementedError

    def headlines(self) -> Iterable[tuple[str, Score]]:
        """The scores for a card, each with a title."""
        raise NotImplementedError

    def findings(self) -> Iterable[Finding]:
        for task in self.ranked_tasks():
            yield self.finding(task, subset_title(self.results, task.subset), self.phrase(task))

    def main_figure(self) -> Iterable[Figure]:
        """Its pages. `sslnl.plot` gives it, and the first study's is on a card."""
        return ()

    def overview(self) -> tuple[str, str] | None:
        """The title and caption of a main figure over layers. The first study's is `layers.pdf`."""
        return None

    def pictures(self) -> Iterable[Picture]:
        return ()

    def caveats(self) -> list[str]:
        """Besides the notes of its models and tasks."""
        return []

    def effects(self) -> Iterable[Effect]:
        """For effects.csv."""
        return ()

    def csv_tables(self) -> Mapping[str, pd.DataFrame]:
        """By file, those that do not have the usual form of a measure's details."""
        return {}

    def all_panels(self, subset: str) -> list[TaskRecord]:
        """The tasks that get a panel of their own, and may rank models."""
        return [task for task in self.tasks_of(subset) if not self.measure(task).baseline_of]

    def panels(self, subset: str) -> list[TaskRecord]:
        """Those that the user wants, in their order."""
        wanted = filter(self.is_wanted, self.all_panels(subset) if subset in self.results.subsets else ())
        return sorted(wanted, key=lambda task: self.results.preference.place_of(task) or 0)

    def is_wanted(self, task: TaskRecord) -> bool:
        return self.results.preference.place_of(task) is not None

    def phrase(self, task: TaskRecord) -> str:
        """Its score's name within a sentence, such as `phone ABX accuracy`."""
        if phrase := self.measure(task).phrase:
            return phrase + self.title(task).removeprefix(self.measure(task).title)
        name, _, rest = self.title(task).partition(", ")
        name = name if name[:2].isupper() else name[0].lower() + name[1:]
        words = [word for word in self.measure(task).quantity.split() if word.lower() not in name.lower().split()]
        return " ".join([name, *words]) + (f" ({rest})" if rest else "")

    def finding(self, task: TaskRecord, where: str, what: str, picked: str = "") -> Finding:
        return Finding(task.subset, sentences(self.results, self.rank(task), where, what, self.in_percent, picked))

    def beside(self, task: TaskRecord) -> Mapping[str, TaskRecord]:
        """The tasks that are drawn in its panel, by their name in the legend."""
        baselines = (other for other in self.measures.values() if other.baseline_of == self.measure(task).name)
        return {m.quantity: other for m in baselines if (other := self.with_measure(task, m.name))}

    @classmethod
    def made_by(cls) -> tuple[str, ...]:
        return cls.commands or (cls.study,)

    @classmethod
    def topic(cls, task: TaskRecord) -> str:
        """What a task's notes are about."""
        return task.measure

    @classmethod
    def measure(cls, task: TaskRecord) -> MeasureInfo:
        return cls.measures[task.measure.removesuffix(WITHIN)]

    def title(self, task: TaskRecord) -> str:
        within = " (within)" if task.measure.endswith(WITHIN) else ""
        return self.measure(task).title + within + conditions_ending(task)

    def tasks_of(self, subset: str) -> list[TaskRecord]:
        """By their conditions, and then in the order of the measures."""
        order = list(self.measures)
        return sorted(self.results.subsets[subset], key=lambda t: (t.key[2:], order.index(self.measure(t).name)))

    def scale_of(self, task: TaskRecord) -> object:
        """Tasks that have the same share their y axis."""
        return self.measure(task).axis or self.measure(task).name

    def with_measure(self, task: TaskRecord, measure: str, **conditions: Any) -> TaskRecord | None:
        """The task of another measure on the same subset, under the same conditions but for those given."""
        return self._by_key.get(replace(task, measure=measure, conditions=task.conditions | conditions).key)

    def counterpart(self, score: Score, task: TaskRecord | None) -> Score | None:
        """The score of the same model and layer in another task."""
        curve = self.results.curves[task.id].get(score.model, []) if task else []
        return next((other for other in curve if other.layer == score.layer), None)

    @cached_property
    def _by_key(self) -> dict[tuple[Any, ...], TaskRecord]:
        return {task.key: task for task in self.results.tasks.values()}

    def thinned(self) -> Self:
        return type(self)(thinned(self.results))

    def written(self, value: float) -> str:
        return percent(value) if self.in_percent else number(value)

    def any_score(self, task: TaskRecord) -> Score:
        """For what all scores of a task share, such as chance."""
        return next(iter(self.results.curves[task.id].values()))[0]

    def interval_over(self, task: TaskRecord) -> str:
        return count(self.any_score(task).estimate.n_speakers, task.unit)

    def best_layer(self, curve: list[Score]) -> Score:
        return best_first(curve, self.measure(self.results.tasks[curve[0].task]))[0]

    def ranked_tasks(self) -> list[TaskRecord]:
        """Those on which models are compared."""
        return list(self.results.tasks.values())

    def candidates(self, task: TaskRecord) -> Mapping[str, list[Score]]:
        """By model, the scores among which its best layer is chosen."""
        return self.results.curves[task.id]

    def rank(self, task: TaskRecord) -> Ranking:
        if task.id not in self._rankings:
            curves = self._before_choosing.candidates(task)
            self._rankings[task.id] = Ranking(task, self.measure(task), curves, self.results.models)
        return self._rankings[task.id]

    @cached_property
    def _before_choosing(self) -> Self:
        whole = self.results.preference.whole
        return type(self)(whole) if whole else self

    def contender(self, score: Score) -> Cell:
        """A model in a table of leads, with the score that it is there for."""
        layer = f" at {score.layer}" if score.layer and len(self.results.models[score.model].layers) > 1 else ""
        return Cell(self.results.names[score.model], note=self.written(score.estimate.score) + layer)

    def verdict(self, ranking: Ranking, leader: str, *rivals: str) -> Cell:
        """Whether its lead over each rival is beyond noise. It never says that two models are equal."""
        close = [self.results.names[rival] for rival in rivals if not ranking.comparisons[leader, rival].is_clear]
        if not close:
            return Cell(f"beyond {ranking.task.unit} noise", clear=True)
        text = f"cannot tell with {self.interval_over(ranking.task)}"
        return Cell(f"{text} (against {some(close, 3)})" if len(rivals) > 1 else text)

    def leads_table(
        self,
        headers: Sequence[str],
        tasks: Iterable[tuple[Row, TaskRecord]],
        contests: Callable[[list[str]], Iterable[Sequence[str]]],
        hint: str,
    ) -> Table:
        """`tasks` come with their cells under `headers`.

        `contests` takes the models, best first, and gives for each row a model and those that it is held against.
        """

        def rows() -> Iterator[Row]:
            for names, task in tasks:
                ranking = self.rank(task)
                for leader, *rivals in contests(ranking.models):
                    if rivals:
                        pair = (self.contender(ranking.at_best_layer[model]) for model in (leader, rivals[0]))
                        comparison = ranking.comparisons[leader, rivals[0]]
                        margin = cell_of(ranking.margin(leader, rivals[0]), self.written)
                        cells = margin._replace(clear=comparison.is_clear), p_value(comparison.p_holm)
                        yield [*names, *pair, *cells, self.interval_over(task), self.verdict(ranking, leader, *rivals)]

        columns = [*headers, "Ahead", "Behind", "Gap", "p", "Over", "Lead"]
        return Table(columns, list(rows()), "Which model leads", hint, len(headers), stacked=True, has_verdicts=True)
