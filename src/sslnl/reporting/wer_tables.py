"""Error rates as tables: Table 1 of the SSL-NL paper, and what lies behind it."""

import itertools
from collections.abc import Iterator

from sslnl.evaluate_metrics.error_rates import KINDS, word_errors
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import difference
from sslnl.reporting.grids import Cell, Grid, cell_of, percent
from sslnl.reporting.notes import subset_title
from sslnl.results.records import Results, Score, TaskRecord
from sslnl.util.wording import count

HYPOTHESIS = ["file_name", "start_time", "end_time", "speaker_id", "reference", "hypothesis", *KINDS, "as_decoded"]
_ERRORS_LISTED = 6


def sets_of(results: Results, measure: str = "wer") -> dict[str, TaskRecord]:
    return {title: task for title, task in _titled(results) if task.measure == measure}


def all_sets(results: Results) -> dict[str, TaskRecord]:
    """Each set's WER or, where its script has no spaces, its CER."""
    return sets_of(results, "cer") | sets_of(results, "wer")


def normaliser_ending(results: Results, task: TaskRecord) -> str:
    """What a title must add where error rates were counted in several ways."""
    normalisers = {other.conditions["normaliser"] for other in results.tasks.values() if other.study == "wer"}
    return f", normaliser {task.conditions['normaliser']}" if len(normalisers) > 1 else ""


def _titled(results: Results) -> Iterator[tuple[str, TaskRecord]]:
    """A title names the split where a source has several here."""
    tasks = [results.tasks[key] for key in results.curves if results.tasks[key].study == "wer"]
    for task in tasks:
        title = subset_title(results, task.subset)
        if len({other.conditions["split"] for other in tasks if other.subset == task.subset}) > 1:
            title += f", {task.conditions['split']}"
        yield title + normaliser_ending(results, task), task


def ranked(results: Results, task: TaskRecord) -> list[Score]:
    return sorted((curve[0] for curve in results.curves[task.id].values()), key=lambda score: score.estimate.score)


def gaps(results: Results, task: TaskRecord) -> Iterator[tuple[Score, Score, Estimate]]:
    """Each pair of models, the better first, with its error rate minus the other's."""
    return ((a, b, difference(a.estimate, b.estimate)) for a, b in itertools.combinations(ranked(results, task), 2))


def wer_grids(results: Results) -> list[Grid]:
    """`results` are those of `wer` alone."""
    return [
        _rates(
            results, "wer", "Word error rate", "The shape of Table 1 in de Heer Kloots et al. (2025). Lower is better."
        ),
        _rates(results, "cer", "Character error rate", "Spaces count as characters."),
        _leads(results),
        _kinds(results),
    ]


def commonest_errors(results: Results) -> Iterator[tuple[str, str, list[list[tuple[str, int]]]]]:
    """For each set and model: the commonest substitutions, deletions and insertions."""
    for title, task in sets_of(results).items():
        for model, (score,) in results.curves[task.id].items():
            said, heard = (
                [row[HYPOTHESIS.index(side)] for row in score.details] for side in ("reference", "hypothesis")
            )
            errors = word_errors(said, heard).most_common()
            kinds = (
                [(" → ".join(filter(None, pair)), n) for pair, n in errors if (bool(pair[0]), bool(pair[1])) == sides]
                for sides in ((True, True), (True, False), (False, True))
            )
            yield title, results.names[model], [kind[:_ERRORS_LISTED] for kind in kinds]


def _rates(results: Results, measure: str, title: str, hint: str) -> Grid:
    sets = sets_of(results, measure)
    rows = [
        (
            [name],
            [cell_of(c[0].estimate if (c := results.curves[task.id].get(model)) else None) for task in sets.values()],
        )
        for model, name in results.names.items()
        if sets
    ]
    return Grid(f"{title}, in %", hint, ["Model"], [("", name) for name in sets], rows)


def _leads(results: Results) -> Grid:
    rows = []
    for title, task in all_sets(results).items():
        for better, worse in itertools.pairwise(ranked(results, task)):
            gap = difference(worse.estimate, better.estimate)
            cell = cell_of(gap, difference=True)
            verdict = (
                f"beyond {task.unit} noise" if cell.clear else f"cannot tell with {count(gap.n_speakers, task.unit)}"
            )
            rows.append(([title, results.names[better.model], results.names[worse.model]], [cell, Cell(verdict)]))
    hint = (
        "Each model against the next, in points of WER (of CER, for a script without spaces), paired by speaker. "
        "All pairs are in comparisons.csv. The intervals hold for these trained models: "
        "another seed may give another gap."
    )
    return Grid(
        "Which model leads", hint, ["Set", "Lower", "Higher"], [("", "gap"), ("", "lead")], rows, in_terminal=False
    )


def _kinds(results: Results) -> Grid:
    rows = [
        ([title, results.names[model]], [Cell(percent(score.counts[kind] / score.estimate.n_items)) for kind in KINDS])
        for title, task in sets_of(results).items()
        for model, (score,) in results.curves[task.id].items()
    ]
    hint = "In % of the references’ words. The three add up to the WER."
    return Grid("Kinds of error", hint, ["Set", "Model"], [("", kind) for kind in KINDS], rows, in_terminal=False)
