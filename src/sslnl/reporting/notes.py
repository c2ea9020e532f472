"""What results say in words, the same in the terminal and on the page."""

from collections import defaultdict
from collections.abc import Iterable

from sslnl.loaders.eval_set import SYNTHETIC
from sslnl.results.records import RECONSTRUCTED, Results, Score, TaskRecord
from sslnl.util.wording import some


def interval_units(results: Results) -> str:
    return " or ".join(sorted({f"{task.unit}s" for task in results.tasks.values()}, reverse=True))


def conditions_ending(task: TaskRecord) -> str:
    """For a task's title, such as `, context any`."""
    return "".join(f", {name} {value}" for name, value in task.conditions.items() if value != "")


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


def synthetic(results: Results) -> list[str]:
    return [SYNTHETIC.format(name) for name in sorted({task.data for task in results.tasks.values() if task.synthetic})]


def skipped_notes(results: Results) -> list[str]:
    """The scores that were asked for and do not exist."""
    layers = defaultdict(list)
    for skip in results.skipped:
        layers[skip.subset, skip.measure, skip.model, skip.reason].append(skip.layer)
    return by_subset(
        (subset, measure, f"Not scored{f' for {results.names[model]} at {some(at)}' if model else ''}: {reason}.")
        for (subset, measure, model, reason), at in layers.items()
    )


def by_subset(notes: Iterable[tuple[str, str, str]]) -> list[str]:
    """One line for each subset and text, naming the measures that it concerns."""
    measures: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for subset, measure, text in notes:
        measures[subset, text][measure] = None
    return [f"{subset} ({some(names, 4)}): {text}" for (subset, text), names in measures.items()]
