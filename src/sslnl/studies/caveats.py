"""Everything that was assumed, filled in or left out."""

from sslnl.evaluate_metrics.measures import WITHIN
from sslnl.reporting.notes import by_subset, skipped_notes, synthetic
from sslnl.results.records import Results
from sslnl.studies.registry import STUDIES, reports_of
from sslnl.util.local_paths import without_paths


def caveats(results: Results) -> list[str]:
    tasks = [task for tasks in results.subsets.values() for task in tasks]
    notes = [f"{results.names[model.id]} {note}" for model in results.models.values() for note in model.notes]
    notes += dict.fromkeys(f"{results.names[s.model]} {note}" for s in results.scores for note in s.notes)
    notes += by_subset((task.subset, STUDIES[task.study].topic(task), note) for task in tasks for note in task.notes)
    if any(task.measure.endswith(WITHIN) for task in tasks):
        notes.append(
            f"Measures whose name ends in {WITHIN} were not taken on new speakers, and say nothing about them."
        )
    notes += by_subset(
        (task.subset, STUDIES[task.study].topic(task), f"No interval: {why.replace('speaker', task.unit)}.")
        for task in tasks
        for curve in results.curves[task.id].values()
        for score in curve
        if (why := score.estimate.why_no_interval)
    )
    notes += [note for report in reports_of(results) for note in report.caveats()]
    return synthetic(results) + notes + skipped_notes(results) + _failures(results)


def _failures(results: Results) -> list[str]:
    """The models that could not be run, unless they have been scored since."""
    latest = {results.models[score.model].given_as: results.runs.get(score.run, {}) for score in results.scores}
    notes = (
        "Not scored: {model}. {reason}".format_map(failure).replace(failure["model"], without_paths(failure["model"]))
        for run in results.runs.values()
        for failure in run.get("failed", ())
        if failure in latest.get(failure["model"], run).get("failed", ())
    )
    return list(dict.fromkeys(notes))
