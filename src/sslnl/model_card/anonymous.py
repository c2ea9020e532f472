"""What is shared of results and of a fine-tuning: no speaker's id and no file name, which are often people's names."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from sslnl.results.merging import merged
from sslnl.results.probe_terms import TEST_DATA
from sslnl.results.records import Origin, Results, Score, TaskRecord
from sslnl.studies.registry import STUDIES
from sslnl.util.files import digest

_EXAMPLES = re.compile(r" \(.*\)|, (?:such as|reading) .*", re.DOTALL)
_COUNT = re.compile(r"\d[\d,]* (?:clip|recording|utterance|token|speaker|document|dialogue|contrast|word)s?\b")
_OF_A_SUBSET = re.compile(r".*? \([^()]*\): (?!No interval|Not scored)")


def anonymous_note(note: str, sources: Collection[str] = ()) -> str:
    """Without the names that it lists. They stand after a colon, in parentheses, or after "such as" or "reading".

    It may start with the name of one of the `sources`.

    >>> anonymous_note("cv: Passed over, as unusable: 2 clips. Anna.wav is empty.", ["cv"])
    'cv: Passed over, as unusable: 2 clips.'
    >>> anonymous_note("Train and test are not apart (Anna, Bert in both), so scores say little.")
    'Train and test are not apart, so scores say little.'
    """
    if start := next((f"{name}: " for name in sources if note.startswith(f"{name}: ")), ""):
        return start + anonymous_note(note.removeprefix(start))
    head, _, rest = note.partition(": ")
    if head.count("(") > head.count(")"):  # that colon was in a name
        head, rest = head.partition(" (")[0], ""
    number = _COUNT.match(rest)
    shortened = _EXAMPLES.sub("", head) + (f": {number[0]}" if number else "")
    return note if shortened == note else f"{shortened.rstrip('.')}."


def anonymous_caveat(line: str) -> str:
    """The same for a line of `caveats`, in which a task's note follows its subset and measures."""
    start = _OF_A_SUBSET.match(line)
    return start[0] + anonymous_note(line[start.end() :]) if start else line


def anonymous_results(results: Results) -> Results:
    """Speakers become numbers, in their old order. The utterances of `wer` go, with their transcripts."""
    origins: dict[str, list[str]] = {}
    for task in results.tasks.values():
        origins.setdefault(task.origin.key, []).append(task.id)
    keys = {key: digest(sorted(ids))[:16] for key, ids in origins.items()}  # not of a path, which could be guessed
    folders = [
        PurePath(name).name
        for run in results.runs.values()
        if run.get("command") == "probe"
        for option in ("data", "test_data")
        for name in run["options"].get(option, ())
    ]

    def task_of(task: TaskRecord) -> TaskRecord:
        return replace(
            task,
            notes=[anonymous_note(note, [task.data, *folders]) for note in task.notes],
            origin=Origin(keys[task.origin.key], task.origin.name.rpartition("/")[2], task.origin.digest),
            options={name: value for name, value in task.options.items() if name != TEST_DATA},
        )

    def score_of(score: Score) -> Score:
        numbered = {str(number): value for number, value in enumerate(score.estimate.leave_one_out.values(), start=1)}
        task = results.tasks[score.task]
        kind = STUDIES[task.study].measure(task).details
        details = score.details if kind and kind.anonymous else []
        return replace(score, estimate=replace(score.estimate, leave_one_out=numbered), details=details)

    anonymous = replace(
        results,
        runs={key: _run_of(run) for key, run in results.runs.items()},
        tasks={key: task_of(task) for key, task in results.tasks.items()},
        scores=list(map(score_of, results.scores)),
        scatters=[replace(scatter, origin=keys.get(scatter.origin, "")) for scatter in results.scatters],
        skipped=[replace(skipped, origin=keys.get(skipped.origin, "")) for skipped in results.skipped],
    )
    return merged(Results(), anonymous)  # which names the subsets again, now without the folders above their sets


def anonymous_finetuning(record: dict[str, Any]) -> dict[str, Any]:
    sources = [source["name"] for source in record.get("sources", ())]
    return record | {"notes": [anonymous_note(note, sources) for note in record.get("notes", ())]}


def _run_of(run: dict[str, Any]) -> dict[str, Any]:
    """Without the other models in the run, and with only the last name of each path."""

    def last_name(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(last_name, value))
        return PurePath(value).name if isinstance(value, str) else value

    options = {
        name: last_name(value) if name in ("data", "test_data", "contrasts") else value
        for name, value in run["options"].items()
        if name != "models"
    }
    return {name: value for name, value in run.items() if name != "failed"} | {"options": options}
