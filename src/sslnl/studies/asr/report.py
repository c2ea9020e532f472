"""The report of `wer`: Table 1 of the SSL-NL paper, and what lies behind it."""

import itertools
from collections.abc import Collection, Iterator
from typing import ClassVar

from matplotlib.figure import Figure

from sslnl.evaluate_metrics.error_rates import CER, KINDS, WER, Hypothesis, word_errors
from sslnl.evaluate_metrics.measure import MeasureInfo
from sslnl.reporting.notes import interval_units, subset_title
from sslnl.reporting.report import Finding, Methods, Picture, Report, Section
from sslnl.reporting.tables import Table, cell_of, commonest, percent
from sslnl.results.records import Score, TaskRecord
from sslnl.studies.asr.evaluation_sets import WerConditions
from sslnl.studies.asr.figures import against_wer_figure, wer_figure
from sslnl.studies.layerwise.report import ScoreReport
from sslnl.util.files import slug
from sslnl.util.wording import duration, some

_ERRORS_LISTED = 6
_METHOD = (
    "Each utterance was decoded alone, greedily, in float32 and without a language model; one over 60 s (30 s for "
    "Whisper) in windows. References and hypotheses went through the same normaliser: lower case, no punctuation or "
    "transcription codes, hyphens as spaces, digits as they are. An error rate is all of jiwer’s substitutions, "
    "deletions and insertions over the length of all references. Its interval is a jackknife over the speakers, or "
    "Wilson’s where that is wider."
)


class WerReport(Report):
    study = "wer"
    measures: ClassVar = {measure.name: measure for measure in (WER, CER)}
    conditions = WerConditions
    counts = ("utterances", "words", "seconds")
    in_percent = True
    figure_files = ("wer.p[dn][fg]",)
    page_title = "How well the models transcribe"
    hub_task = "automatic-speech-recognition"

    def sections(self) -> Iterator[Section]:
        leads = self.leads_table(
            ["Set"],
            [([title], task) for title, task in self.all_sets().items()],
            itertools.pairwise,
            "Each model against the next, in points of WER (of CER, for a script without spaces), paired by speaker. "
            "All pairs are in comparisons.csv. The intervals hold for these trained models: another seed may give "
            "another gap.",
        )
        hint = "Over each whole set, with 95% intervals. Each hypothesis stands beside its reference in hypotheses.csv."
        yield Section("Transcription", {"": [*self._rates(), leads, *self._errors()]}, hint)

    def methods(self) -> Methods:
        rows = []
        for title, task in self.all_sets().items():
            split, normaliser = WerConditions(**task.conditions)
            words = f"{task.counts['words']:,}" if task.measure == WER.name else ""
            size = f"{task.counts['utterances']:,}", words, duration(task.counts["seconds"] / 3600)
            rows.append([title, split, *size, self.interval_over(task), normaliser])
        headers = ["Set", "Split", "Utterances", "Words", "Length", "Intervals over", "Normaliser"]
        return Methods("Transcription", _METHOD, {}, Table(headers, rows, right=["Utterances", "Words"]))

    def summary(self, new_tasks: Collection[str]) -> list[Table]:
        return self._rates()

    def headlines(self) -> Iterator[tuple[str, Score]]:
        for score in self.results.in_order():
            task = self.results.tasks[score.task]
            yield self.measure(task).quantity + self._normaliser_ending(task), score

    def pictures(self) -> Iterator[Picture]:
        caption = f"Bars are 95% intervals over {interval_units(self.results)}."
        yield Picture("wer", "Error rates", f"{caption} Each set has its own axis.", self.main_figure())
        caption += (
            " A fine-tuned model stands at the score of the model that it came from, and any other at that of its own "
            "encoder, with each speaker scored at the layer that is best without them. A few models cannot show a "
            "correlation."
        )
        layerwise = ScoreReport(self.all_results)
        for subset in layerwise.results.subsets:
            figure = against_wer_figure(layerwise, subset, self.results, self.sets(WER))
            yield Picture(f"wer-against-{slug(subset)}", "Each measure against WER", caption, figure)

    def main_figure(self) -> Iterator[Figure]:
        return wer_figure(self.results, self.all_sets())

    def findings(self) -> Iterator[Finding]:
        for title, task in self.all_sets().items():
            yield self.finding(task, title, self.measure(task).quantity)

    def caveats(self) -> list[str]:
        if len(normalisers := self._normalisers()) == 1:
            return []
        return [
            f"The error rates were counted with different normalisers ({some(normalisers)}), and are not comparable "
            "across them. Run `sslnl wer` again for the models that have only the earlier one."
        ]

    def sets(self, measure: MeasureInfo) -> dict[str, TaskRecord]:
        """By title, which names the split where a source has several here."""
        sets = {}
        for subset, tasks in self.results.subsets.items():
            splits = [WerConditions(**task.conditions).split for task in tasks]
            for task, split in zip(tasks, splits, strict=True):
                title = subset_title(self.results, subset) + (f", {split}" if len(set(splits)) > 1 else "")
                if task.measure == measure.name and self.is_wanted(task):
                    sets[title + self._normaliser_ending(task)] = task
        return sets

    def all_sets(self) -> dict[str, TaskRecord]:
        """Each set's WER or, where its script has no spaces, its CER."""
        return self.sets(CER) | self.sets(WER)

    def word_error_rates(self) -> Iterator[tuple[str, Score]]:
        """Each model's on each set, with the set's title."""
        for title, task in self.sets(WER).items():
            yield from ((title, score) for (score,) in self.results.curves[task.id].values())

    def _normalisers(self) -> list[str]:
        return sorted({WerConditions(**task.conditions).normaliser for task in self.results.tasks.values()})

    def _normaliser_ending(self, task: TaskRecord) -> str:
        """What a title must add where error rates were counted in several ways."""
        return f", normaliser {WerConditions(**task.conditions).normaliser}" if len(self._normalisers()) > 1 else ""

    def _rates(self) -> list[Table]:
        hints = {
            WER: "The shape of Table 1 in de Heer Kloots et al. (2025). Lower is better.",
            CER: "Spaces count as characters.",
        }
        tables = []
        for measure, hint in hints.items():
            if sets := self.sets(measure):
                columns = [self.results.curves[task.id] for task in sets.values()]
                rows = [
                    [
                        name,
                        *(cell_of(column[model][0].estimate, percent) if model in column else "" for column in columns),
                    ]
                    for model, name in self.results.names.items()
                ]
                tables.append(Table(["Model", *sets], rows, f"{measure.title}, in %", hint))
        return tables

    def _errors(self) -> list[Table]:
        shares, examples = [], []
        for title, score in self.word_error_rates():
            names, rows = [title, self.results.names[score.model]], score.rows(Hypothesis)
            shares.append([*names, *(percent(score.counts[kind] / score.estimate.n_items) for kind in KINDS)])
            errors = word_errors([row.reference for row in rows], [row.hypothesis for row in rows]).items()
            kinds = (
                [(f"{said} → {heard}", n) for (said, heard), n in errors if said and heard],
                [(said, n) for (said, heard), n in errors if not heard],
                [(heard, n) for (said, heard), n in errors if not said],
            )
            examples.append([*names, *(commonest(kind, _ERRORS_LISTED) for kind in kinds)])
        hint = "In % of the references’ words. The three add up to the WER."
        headers = ["Set", "Model", "Substituted: said → heard (times)", "Deleted", "Inserted"]
        return [
            Table(["Set", "Model", *KINDS], shares, "Kinds of error", hint, n_names=2),
            Table(headers, examples, "Commonest errors", n_names=2),
        ]
