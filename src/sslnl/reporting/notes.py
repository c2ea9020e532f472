"""What results say in words, the same in the terminal and on the page."""

from collections import defaultdict
from collections.abc import Iterable

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measures import WITHIN, measure_of
from sslnl.loaders.eval_set import SYNTHETIC
from sslnl.results.comparisons import Ranking
from sslnl.results.records import RECONSTRUCTED, Results, Score, TaskRecord
from sslnl.util.local_paths import without_paths
from sslnl.util.wording import count, some


def number(value: float) -> str:
    return f"{value:z.3f}".replace("-", "−")


def interval(estimate: Estimate) -> str:
    if estimate.ci_low is None or estimate.ci_high is None:
        return "no interval"
    return f"{number(estimate.ci_low)} to {number(estimate.ci_high)}"


def interval_units(results: Results) -> str:
    return " or ".join(sorted({f"{task.unit}s" for task in results.tasks.values()}, reverse=True))


def task_title(task: TaskRecord) -> str:
    return measure_of(task.measure).title + (" (within)" if task.measure.endswith(WITHIN) else "")


def model_at(results: Results, score: Score) -> str:
    """The model's name, with the layer where it has more than one."""
    return results.names[score.model] + (f", {score.layer}" if len(results.models[score.model].layers) > 1 else "")


def subset_title(results: Results, subset: str) -> str:
    tasks = results.subsets[subset]
    marks = {
        "synthetic speech": any(t.synthetic for t in tasks),
        RECONSTRUCTED: any("audio" in t.sources for t in tasks),
    }
    return subset + "".join(f" ({mark})" for mark, applies in marks.items() if applies)


def verdict(results: Results, ranking: Ranking) -> str:
    """Whether the leader's lead is beyond noise. It never says that two models are equal."""
    unit = ranking.task.unit
    if not (close := ranking.too_close):
        return f"beyond {unit} noise"
    n = count(ranking.held_out[ranking.leader].estimate.n_speakers, unit)
    return f"cannot tell with {n}" + (
        f" from {some((results.names[m] for m in close), 3)}" if len(ranking.lead) > 1 else ""
    )


def synthetic(results: Results) -> list[str]:
    return [SYNTHETIC.format(name) for name in sorted({task.data for task in results.tasks.values() if task.synthetic})]


def caveats(results: Results) -> list[str]:
    """Everything that was assumed, filled in or left out."""
    tasks = [task for tasks in results.subsets.values() for task in tasks]
    notes = [f"{results.names[model.id]} {note}" for model in results.models.values() for note in model.notes]
    notes += dict.fromkeys(f"{results.names[s.model]} {note}" for s in results.scores for note in s.notes)
    notes += _by_subset((task.subset, _concern(task), note) for task in tasks for note in task.notes)
    if any(task.measure.endswith(WITHIN) for task in tasks):
        notes.append(
            f"Measures whose name ends in {WITHIN} were not taken on new speakers, and say nothing about them."
        )
    notes += _by_subset(
        (task.subset, task.measure, f"No interval: {why.replace('speaker', task.unit)}.")
        for task in tasks
        for curve in results.curves[task.id].values()
        for score in curve
        if (why := score.estimate.why_no_interval)
    )
    if len(normalisers := sorted({task.conditions["normaliser"] for task in tasks if task.study == "wer"})) > 1:
        notes.append(
            f"The error rates were counted with different normalisers ({some(normalisers)}), and are not comparable "
            "across them. Run `sslnl wer` again for the models that have only the earlier one."
        )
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


def _concern(task: TaskRecord) -> str:
    """What a task's notes are about."""
    return "{target} at {snippet_s:g} s".format_map(task.conditions) if task.study == "probe" else task.measure


def skipped_notes(results: Results) -> list[str]:
    """The scores that were asked for and do not exist."""
    layers = defaultdict(list)
    for gap in results.skipped:
        layers[gap.subset, gap.measure, gap.model, gap.reason].append(gap.layer)
    return _by_subset(
        (subset, measure, f"Not scored{f' for {results.names[model]} at {some(at)}' if model else ''}: {reason}.")
        for (subset, measure, model, reason), at in layers.items()
    )


def _by_subset(notes: Iterable[tuple[str, str, str]]) -> list[str]:
    """One line for each subset and text, naming the measures that it concerns."""
    measures: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for subset, measure, text in notes:
        measures[subset, text][measure] = None
    return [f"{subset} ({', '.join(names)}): {text}" for (subset, text), names in measures.items()]
