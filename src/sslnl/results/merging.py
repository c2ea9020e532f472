"""Putting results together. A score is replaced only by one of the same data and options; all others are kept.

Where two tasks would then have one name, their subsets say what tells them apart: `dutch/all` beside
`frisian/all`, or `all, contrasts near.csv` beside `all, contrasts far.csv`.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sslnl.encoders.model_record import in_training_order
from sslnl.evaluate_metrics.measures import WITHIN
from sslnl.results.probe_terms import TEST_DATA
from sslnl.results.records import Results, Scatter, Score, Skipped, TaskRecord, selected
from sslnl.util.errors import refuse
from sslnl.util.wording import some

UNRECORDED = "unrecorded-"  # starts the origin of tasks from before results recorded one
Tasks = Mapping[str, TaskRecord]


def merged(earlier: Results, newer: Results) -> Results:
    """Both, with the newer scores in place of those that were computed again."""
    earlier, newer = _with_own_names(earlier), _with_own_names(newer)
    newer = _with_origins(newer, _same_data(earlier.tasks, newer.tasks))
    again = {(score.model, score.layer, key) for score in newer.scores for key in _keys(newer.tasks[score.task])}
    undefined = set(map(_skipped_key, newer.skipped))

    def is_kept(score: Score) -> bool:
        task = earlier.tasks[score.task]
        is_computed_again = any((score.model, score.layer, key) in again for key in _keys(task))
        return not is_computed_again and _score_key(score, task) not in undefined

    scores = list(filter(is_kept, earlier.scores)) + newer.scores
    tasks = selected(earlier.tasks | newer.tasks, (score.task for score in scores))
    tried = undefined | {_score_key(score, newer.tasks[score.task]) for score in newer.scores}
    scored = {(task.origin.key, task.subset, task.measure.removesuffix(WITHIN)) for task in tasks.values()}
    skipped = [skip for skip in earlier.skipped if _skipped_key(skip) not in tried] + newer.skipped
    results = _told_apart(
        Results(
            runs=selected(earlier.runs | newer.runs, (score.run for score in scores)),
            models={model.id: model for model in in_training_order((earlier.models | newer.models).values())},
            tasks=tasks,
            scores=scores,
            scatters=_latest(earlier.scatters + newer.scatters),
            skipped=[skip for skip in skipped if skip.model or (skip.origin, skip.subset, skip.measure) not in scored],
        )
    )
    _refuse_mixed((results.tasks[task], results.names[model]) for task, model in _uses(results.scores))
    return results


def refuse_clash(earlier: Results, tasks: Iterable[TaskRecord], again: Collection[tuple[str, str]]) -> None:
    """Stop before any model loads, where scores that a run does not replace cannot stand beside its own.

    `again` are the names and layers of the run's models.
    """
    earlier, run = _with_own_names(earlier), Results(tasks={task.id: task for task in tasks})
    run = _with_origins(run, _same_data(earlier.tasks, run.tasks))
    replaced = {key for task in run.tasks.values() for key in _keys(task)}
    standing = [
        score
        for score in earlier.scores
        if (earlier.models[score.model].given_as, score.layer) not in again
        or replaced.isdisjoint(_keys(earlier.tasks[score.task]))
    ]
    uses = [(task, f"{earlier.names[model]} (already in the output folder)") for task, model in _uses(standing)]
    uses += [(task, "this run") for task in run.tasks]
    named = _told_apart(Results(tasks=selected(earlier.tasks | run.tasks, (task for task, _ in uses)))).tasks
    _refuse_mixed((named[task], user) for task, user in uses)


def refuse_other_versions(parts: Sequence[tuple[object, Results]]) -> None:
    """Stop where folders hold scores on two versions of one set, since it cannot be told which is the later."""
    tasks: dict[str, TaskRecord] = {}
    uses = []
    for folder, part in parts:
        part = _with_own_names(part)
        tasks |= _with_origins(part, _same_data(tasks, part.tasks)).tasks
        uses += [(task, f"{part.names[model]} (in {folder})") for task, model in _uses(part.scores)]
    named = _told_apart(Results(tasks=tasks)).tasks
    _refuse_mixed((named[task], user) for task, user in uses)


def _keys(task: TaskRecord) -> tuple[Any, Any]:
    """A task is done again by one with its id, or by one that only an edit of its data can have changed."""
    return task.id, (task.origin.key, task.key, frozenset(task.options.items()))


def _score_key(score: Score, task: TaskRecord) -> tuple[Any, ...]:
    return score.model, score.layer, task.origin.key, task.subset, task.measure


def _skipped_key(skip: Skipped) -> tuple[Any, ...]:
    return skip.model, skip.layer, skip.origin, skip.subset, skip.measure


def _uses(scores: Iterable[Score]) -> Iterable[tuple[str, str]]:
    return dict.fromkeys((score.task, score.model) for score in scores)


def _grouped[Item](items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _same_data(earlier: Tasks, newer: Tasks) -> dict[str, str]:
    """For newer origins that are a copy of an earlier one, as after a move or an export, the earlier key."""
    known = _grouped(earlier.values(), lambda task: task.origin.key)
    same: dict[str, str] = {}
    for key, tasks in _grouped(newer.values(), lambda task: task.origin.key).items():
        if key in known:
            continue
        for other, its_tasks in known.items():
            if _marks(tasks, other) & _marks(its_tasks, other) and not _is_mixed(tasks + its_tasks, by_options=True):
                same.setdefault(key, other)
    return same


def _marks(tasks: list[TaskRecord], earlier_key: str) -> set[Any]:
    """What a copy of the data would share. Early results of a corpus have only its name to go by."""
    marks: set[Any] = {task.id for task in tasks} | {task.origin.digest for task in tasks if task.origin.digest}
    if earlier_key.startswith(UNRECORDED):
        marks |= {(task.study, task.subset) for task in tasks if not task.origin.digest}
    return marks


def _is_mixed(tasks: Iterable[TaskRecord], *, by_options: bool) -> bool:
    """Whether two of them have one key, and if asked the same options, but rest on different data."""
    first: dict[Any, str] = {}
    for task in tasks:
        for what, value in task.digests.items():
            key = task.digest_key(what), frozenset(task.options.items()) if by_options else None
            if first.setdefault(key, value) != value:
                return True
    return False


def _with_origins(results: Results, keys: Mapping[str, str]) -> Results:
    if not keys:
        return results
    tasks = {
        task.id: replace(task, origin=replace(task.origin, key=keys.get(task.origin.key, task.origin.key)))
        for task in results.tasks.values()
    }
    return replace(
        results,
        tasks=tasks,
        scatters=[replace(scatter, origin=keys.get(scatter.origin, scatter.origin)) for scatter in results.scatters],
        skipped=[replace(skip, origin=keys.get(skip.origin, skip.origin)) for skip in results.skipped],
    )


def _with_own_names(results: Results) -> Results:
    """With each subset named as in its set."""
    tasks = {key: replace(t, subset=t.own_subset, own_subset="") for key, t in results.tasks.items() if t.own_subset}
    names = {(task.origin.key, results.tasks[key].subset): task.subset for key, task in tasks.items()}
    return _renamed(results, tasks, names) if tasks else results


def _told_apart(results: Results) -> Results:
    """With a longer name for each subset that another set has too, or that was scored in several ways."""
    names: dict[str, str] = {}
    for tasks in _grouped(results.tasks.values(), lambda task: (task.study, task.subset)).values():
        by_origin = _grouped(tasks, lambda task: task.origin.key)
        sets = _set_names([of_set[-1] for of_set in by_origin.values()])
        for key, of_set in by_origin.items():
            for alike in _grouped(of_set, lambda task: task.experiment or task.key).values():
                endings = _option_endings(alike) if _is_mixed(alike, by_options=False) else {}
                names |= {task.id: sets[key] + endings.get(task.id, "") for task in alike}
    changed = {
        key: replace(task, subset=names[key], own_subset=task.subset)
        for key, task in results.tasks.items()
        if names[key] != task.subset
    }
    # A scatter or a skipped score is of a whole subset, so it goes with the name that says least.
    longest_first = sorted(results.tasks.values(), key=lambda task: -len(names[task.id]))
    of_subsets = {(task.origin.key, task.subset): names[task.id] for task in longest_first}
    return _renamed(results, changed, of_subsets) if changed else results


def _renamed(results: Results, tasks: Tasks, subsets: Mapping[tuple[str, str], str]) -> Results:
    return replace(
        results,
        tasks=results.tasks | dict(tasks),
        scatters=[replace(s, subset=subsets.get((s.origin, s.subset), s.subset)) for s in results.scatters],
        skipped=[
            replace(skip, subset=subsets.get((skip.origin, skip.subset), skip.subset)) for skip in results.skipped
        ],
    )


def _set_names(tasks: list[TaskRecord]) -> dict[str, str]:
    """By origin, given a task of each: the subset's name, after the plainest name that tells the sets apart."""
    if len(tasks) == 1:
        return {tasks[0].origin.key: tasks[0].subset}
    folders = [task.origin.name.rpartition("/")[2] for task in tasks]
    ways = (
        [task.data for task in tasks],
        folders,
        [task.origin.name for task in tasks],
        [f"{folder}#{task.origin.key[-6:]}" for folder, task in zip(folders, tasks, strict=True)],
    )
    names = next((way for way in ways if len(set(way)) == len(way)), ways[-1])
    return {
        task.origin.key: name if folder == task.subset and folder in name else f"{name}/{task.subset}"
        for task, folder, name in zip(tasks, folders, names, strict=True)
    }


def _option_endings(tasks: list[TaskRecord]) -> dict[str, str]:
    """By task id, the options that differ between them. A value keeps its digest only where its name does not tell."""
    endings = dict.fromkeys((task.id for task in tasks), "")
    for option in sorted({option for task in tasks for option in task.options} - {TEST_DATA}):
        values = {task.options.get(option, "") for task in tasks}
        names = {value: value.rpartition("#")[0] or value for value in values}
        are_names_enough = len(set(names.values())) == len(values)
        for task in tasks:
            if len(values) > 1 and (value := task.options.get(option)):
                endings[task.id] += f", {option} {names[value] if are_names_enough else value}"
    return endings


def _refuse_mixed(uses: Iterable[tuple[TaskRecord, str]]) -> None:
    """Stop where one measure and subset would hold scores on two versions of the same data."""
    first: dict[Any, tuple[TaskRecord, str]] = {}
    clashes = defaultdict(list)
    for task, model in uses:
        others = {what: first.setdefault(task.digest_key(what), (task, model)) for what in task.digests}
        if what := next((what for what in others if task.digests[what] != others[what][0].digests[what]), None):
            clashes[task.subset, what, others[what][1], model].append(task.measure)
    problems = [
        f"In {subset}, the scores of {a} and of {b} rest on different {what} ({some(dict.fromkeys(measures), 9)}), "
        f"so they cannot stand side by side. Score all models on the same {what}, or keep them in separate folders."
        for (subset, what, a, b), measures in clashes.items()
    ]
    refuse(problems, "The comparison")


def _latest(scatters: list[Scatter]) -> list[Scatter]:
    """The latest scatter for each model, subset and layer, with the latest at the end."""
    latest: dict[tuple[str, ...], Scatter] = {}
    for scatter in reversed(scatters):
        latest.setdefault((scatter.model, scatter.origin, scatter.subset, scatter.layer), scatter)
    return list(latest.values())[::-1]
