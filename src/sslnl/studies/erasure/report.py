"""The report of `--erase`."""

from collections import ChainMap
from collections.abc import Collection, Iterator
from typing import ClassVar, NamedTuple

from sslnl.evaluate_metrics.abx import PHONE_ABX
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measures import REPORTED, WITHIN
from sslnl.evaluate_metrics.target_probe import ACCURACY
from sslnl.reporting.by_layer import ByLayerReport
from sslnl.reporting.notes import model_at, subset_title
from sslnl.reporting.report import Effect, Finding, Methods
from sslnl.reporting.sentences import MOST_MODELS
from sslnl.reporting.tables import Cell, Row, Table, tokens_cell
from sslnl.results.records import Score, TaskRecord
from sslnl.studies.erasure.erasers import BEFORE, RANDOM, REMAINING, SPEAKER, STUDY
from sslnl.studies.properties.measures import PROBE_MEASURES
from sslnl.studies.properties.report import target_title
from sslnl.util.wording import count

MOST_REMAINING = 0.5  # for a conclusion, by the upper end of its interval
ENOUGH_ITEMS = 2000  # with fewer, that is the likely cause where much remains
_CHECKS = {measure.name: measure for measure in REMAINING.values()}
_METHOD = (
    "A property was erased from each layer by LEACE, fitted on train speakers only, with the covariance of the "
    "standardised vectors shrunk by Ledoit–Wolf. The control is the same eraser for the same values, dealt out at "
    "random. Measures that fit nothing were taken on the other speakers, before and after; a probe was fitted anew on "
    "the erased train tokens. Erasing `speaker` subtracts each speaker’s own mean and uses all speakers, and its "
    "control subtracts the means of random groups of the same sizes."
)
_TERMS = {
    "The share that remains": "(after − chance) / (before − chance), for the probe of what remains. A conclusion needs "
    f"the upper end of the interval of “after” to give at most {MOST_REMAINING:.0%}. Only what a linear probe can read "
    "is erased."
}
_HINT = (
    "Each model is at its best layer before erasure, and effects.csv has every layer. The effect is the score after "
    "erasure minus that after erasing random directions, paired by speaker. “Cannot tell” does not mean no effect."
)


class ErasureConditions(NamedTuple):
    erasure: str  # the column
    erased: str  # that column, `random`, or empty before erasure
    group: str = ""
    target: str = ""
    level: str = ""
    pooling: str = ""
    across: str = ""
    train_domain: str = ""
    test_domain: str = ""


def share_remaining(before: Estimate, after: float) -> float:
    chance = before.chance or 0
    return max(0, (after - chance) / (before.score - chance))


class ErasureReport(ByLayerReport):
    study = STUDY
    commands = ("score", "probe")
    measures: ClassVar = ChainMap(PROBE_MEASURES, REPORTED, _CHECKS)  # type: ignore[arg-type]
    conditions = ErasureConditions
    counts = ("tokens", "labels")
    compares_subsets = False
    subject = "erasure"
    overview_title = "Before and after erasure"

    @classmethod
    def topic(cls, task: TaskRecord) -> str:
        return f"erasing {task.conditions['erasure']}"

    def title(self, task: TaskRecord) -> str:
        if self._is_a_check(task):
            return f"What remains of {task.conditions['erasure']}"
        return f"{self._what(task)}; erasing {task.conditions['erasure']}"

    def all_panels(self, subset: str) -> list[TaskRecord]:
        """Before erasure, with the check of each erasure first."""
        tasks = (task for task in self.results.subsets[subset] if task.conditions["erased"] == BEFORE)
        shown, order = [task for task in tasks if self.measure(task).name != ACCURACY], list(self.measures)
        return sorted(shown, key=lambda task: (self._setting(task), order.index(self._kind(task)), task.key[2:]))

    def _setting(self, task: TaskRecord) -> tuple[str, ...]:
        conditions = ErasureConditions(**task.conditions)
        return conditions.erasure, conditions.level, conditions.pooling, conditions.across

    def scale_of(self, task: TaskRecord) -> object:
        return super().scale_of(task), self._setting(task), task.conditions.get("target")

    def beside(self, task: TaskRecord) -> dict[str, TaskRecord]:
        after, control = self._after_and_control(task)
        named = {"random directions erased": control, "the property erased": after}
        return {name: other for name, other in named.items() if other}

    def effects(self) -> Iterator[Effect]:
        for before in (task for task in self.results.tasks.values() if task.conditions["erased"] == BEFORE):
            after, control = self._after_and_control(before)
            if after and control:
                yield Effect("after minus before", after, before)
                yield Effect("after minus random", after, control)
                yield Effect("random minus before", control, before)

    def headlines(self) -> Iterator[tuple[str, Score]]:
        """None: a score before or after erasure means little without the other."""
        yield from ()

    def findings(self) -> Iterator[Finding]:
        shown = self.thinned()
        for task in shown.ranked_tasks():
            parts = [shown._sentence(task, best) for best in shown.at_best_layers(task)[:MOST_MODELS]]
            where, erased = subset_title(self.results, task.subset), task.conditions["erasure"]
            opening = f"On {where}, we erased {erased} and measured {self._what(task)} ({self.interval_over(task)})."
            yield Finding(task.subset, " ".join([opening, *filter(None, parts)]))

    def _sentence(self, task: TaskRecord, best: Score) -> str:
        after, control = (self.counterpart(best, other) for other in self._after_and_control(task))
        if not (after and control):
            return ""
        if doubt := self._doubt(task, best):
            return f"For {model_at(self.results, best)}, no conclusion can be drawn, since {doubt}."
        effect = self.effect_cell(after, control)
        before, then, at_random = (self.written(score.estimate.score) for score in (best, after, control))
        interval = "no interval" if effect.interval == "no interval" else f"95% CI {effect.interval}"
        return (
            f"For {model_at(self.results, best)}, it went from {before} to {then}, against {at_random} after erasing "
            f"random directions: a difference of {effect.value} ({interval})."
        )

    def tables(self, subset: str) -> list[Table]:
        shown = self.thinned()
        return [shown._effects_table(subset), shown._remaining_table(subset)]

    def summary(self, new_tasks: Collection[str]) -> Iterator[str | Table]:
        for subset in self.thinned().results.subsets:
            yield self.section_title(subset)
            yield from self.tables(subset)

    def caveats(self) -> list[str]:
        shown, notes = self.thinned(), []
        for subset in shown.results.subsets:
            for task in shown.ranked_tasks(subset):
                for best in shown.at_best_layers(task):
                    if doubt := shown._doubt(task, best):
                        about = f"{subset} ({self.topic(task)}): No conclusion for {model_at(self.results, best)}"
                        notes.append(f"{about}, since {doubt}.")
        return list(dict.fromkeys(notes))

    def methods(self) -> Methods:
        rows: list[Row] = [
            [subset_title(self.results, subset), self.title(task), tokens_cell(task), self.interval_over(task)]
            for subset in self.results.subsets
            for task in self.panels(subset)
        ]
        table = Table(["Subset", "Measure", "Tokens", "Intervals over"], rows)
        return Methods("Erasure", _METHOD, self.definitions() | _TERMS, table)

    def _what(self, task: TaskRecord) -> str:
        conditions = ErasureConditions(**task.conditions)
        what = target_title(task.conditions) if conditions.target else self.measure(task).title
        ending = " (within)" if task.measure.endswith(WITHIN) else ""
        return what + (f", {conditions.group}" if conditions.group else "") + ending

    def _kind(self, task: TaskRecord) -> str:
        """Groups of contrasts follow ABX on them all."""
        return PHONE_ABX.name if "group" in task.conditions else self.measure(task).name

    def _is_a_check(self, task: TaskRecord) -> bool:
        return self.measure(task).name in _CHECKS

    def _after_and_control(self, before: TaskRecord) -> tuple[TaskRecord | None, TaskRecord | None]:
        erasure = before.conditions["erasure"]
        return self.with_measure(before, before.measure, erased=erasure), self.with_measure(
            before, before.measure, erased=RANDOM
        )

    def _check_of(self, task: TaskRecord) -> TaskRecord | None:
        checks = filter(self._is_a_check, self.all_panels(task.subset))
        return next((check for check in checks if self._setting(check) == self._setting(task)), None)

    def _doubt(self, task: TaskRecord, score: Score) -> str:
        """Why nothing follows from the erasure at this score's layer; empty where it worked."""
        conditions, check = ErasureConditions(**task.conditions), self._check_of(task)
        if conditions.erasure == SPEAKER:
            return ""
        before = self.counterpart(score, check)
        after = self.counterpart(score, self._after_and_control(check)[0]) if check else None
        if not (check and before and after):
            return "what remains could not be measured"
        name, doubt = conditions.erasure, ""
        if before.estimate.ci_low is None or after.estimate.ci_high is None:
            doubt = f"the probe of what remains of {name} has no interval"
        elif before.estimate.ci_low <= (before.estimate.chance or 0):
            doubt = f"the test {task.unit}s do not show {name} beyond noise even before erasure"
        elif (at_most := share_remaining(before.estimate, after.estimate.ci_high)) > MOST_REMAINING:
            share = share_remaining(before.estimate, after.estimate.score)
            doubt = f"{share:.0%} of {name} remains, and it may be {min(at_most, max(1, share)):.0%}"
        if doubt and (n_fitted := check.counts.get("erased_on", 0)) < ENOUGH_ITEMS:
            items = count(n_fitted + check.counts["tokens"], "snippet" if "snippet" in conditions.level else "token")
            doubt += f". {items} are too few to erase it: {n_fitted:,} fit the eraser, and it takes thousands"
        if not doubt and conditions.target == name:
            return f"a probe of {name} on the eraser’s own train items is at chance by construction"
        return doubt

    def _effects_table(self, subset: str) -> Table:
        rows: list[Row] = []
        for task in self.ranked_tasks(subset):
            for best in self.at_best_layers(task):
                after, control = (self.counterpart(best, other) for other in self._after_and_control(task))
                effect = self.effect_cell(after, control)
                if self._doubt(task, best):
                    effect, verdict = effect._replace(clear=False), Cell("no conclusion")
                elif after and control and effect.clear:
                    verdict = Cell("falls" if after.estimate.score < control.estimate.score else "rises")
                else:
                    verdict = Cell(f"cannot tell with {self.interval_over(task)}")
                scores = map(self.score_cell, (best, after, control))
                rows.append([self.title(task), model_at(self.results, best), *scores, effect, verdict])
        headers = ["Measure", "Model", "Before", "After", "Random", "Effect", "The score"]
        return Table(headers, rows, "What erasure does", _HINT, has_verdicts=True, n_names=2, stacked=True, headed=True)

    def _remaining_table(self, subset: str) -> Table:
        rows: dict[tuple[str, ...], Row] = {}
        for task in self.panels(subset):
            check = self._check_of(task)
            for best in self.at_best_layers(task) if task is check or task in self.ranked_tasks(subset) else ():
                before = self.counterpart(best, check)
                after = self.counterpart(best, self._after_and_control(check)[0]) if check else None
                if check and before and after:
                    chance = before.estimate.chance or 0
                    is_read = before.estimate.score > chance
                    share = f"{share_remaining(before.estimate, after.estimate.score):.0%}" if is_read else ""
                    rows[check.id, best.model, best.layer] = [
                        check.conditions["erasure"], model_at(self.results, best), self.score_cell(before),
                        self.score_cell(after)._replace(note=f"chance {self.written(chance)}"), share,
                    ]  # fmt: skip
        hint = "By balanced accuracy or R²: at the layer that held most of it, and at the layers of the table above."
        headers = ["Erased", "Model", "Before", "After", "Share that remains"]
        return Table(
            headers, list(rows.values()), "How much of the property remains", hint, n_names=2, stacked=True, headed=True
        )
