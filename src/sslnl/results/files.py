"""Results on disk. `results.json` holds everything; the other files in a results folder are views of it."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from platform import platform
from typing import Any

from sslnl.results.merging import UNRECORDED
from sslnl.results.records import Origin, Results, Score, TaskRecord
from sslnl.util.csv_files import write_csv
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import digest, write_text
from sslnl.util.libraries import library_versions
from sslnl.util.records import VERSIONS, damaged, read_record

STORE = "results.json"
FORMAT_VERSION = VERSIONS[STORE]
_REMEDY = "Score again into another folder; what is in the cache is not computed twice."
_LIBRARIES = ("torch", "transformers", "numpy", "scipy", "pandas", "soundfile", "soxr", "gensim")


def describe_run(command: str, options: dict[str, Any], **facts: Any) -> dict[str, Any]:
    """What it takes to repeat a run."""
    started = datetime.now(UTC).isoformat(timespec="seconds")
    return {
        "command": command,
        "date": started,
        "options": options,
        **facts,
        "versions": library_versions(*_LIBRARIES),
        "system": platform(),
    }


def save_results(folder: Path, results: Results) -> None:
    """The store goes first and in one step, so that a run killed here loses nothing."""
    store = {"format_version": FORMAT_VERSION, **{part.name: getattr(results, part.name) for part in fields(results)}}
    write_text(folder / STORE, json.dumps(store, default=vars, allow_nan=False, separators=(",", ":")))
    write_csv(folder / "scores.csv", results.table())
    run = {
        "format_version": FORMAT_VERSION,
        "runs": list(results.runs.values()),
        "models": {
            results.names[m.id]
            + " (with its head)" * (results.names.get(m.encoder or "") == results.names[m.id]): asdict(m)
            for m in results.models.values()
        },
        "tasks": [asdict(task) for tasks in results.subsets.values() for task in tasks],
        "left_out": [{**asdict(gap), "model": results.names.get(gap.model or "")} for gap in results.skipped],
    }
    write_text(folder / "run.json", json.dumps(run, indent=2))


def load_results(folder: Path) -> Results:
    path = folder / STORE
    if not path.is_file():
        raise SslnlError(
            f"{folder} has no {STORE}. Give a folder that `sslnl score`, `probe`, `wer` or `report` wrote."
        )
    from sslnl.results.schema import checked_results  # pydantic is slow to import

    store = read_record(path, _REMEDY)
    try:
        if store["format_version"] == FORMAT_VERSION:
            return checked_results(store)
        return _upgraded(checked_results(_with_new_names(store)))
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(path, first_line(error), _REMEDY) from error


def _with_new_names(store: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 to 3 have `gaps` for `skipped`, and `left_out` for `leave_one_out`."""
    for score in store["scores"]:
        score["estimate"]["leave_one_out"] = score["estimate"]["left_out"]
    return store | {"skipped": store["gaps"]}


def _upgraded(results: Results) -> Results:
    """Formats 1 to 3 do not record where a task's data came from, and have 1 / labels as a probe's chance."""
    runs = {score.task: results.runs[score.run] for score in results.scores}
    # In these formats, a subset's name stood for one set. Its digests keep it apart from one in another folder.
    subsets = defaultdict(list)
    for task in results.tasks.values():
        subsets[task.study, task.subset].append(task)
    keys = {name: UNRECORDED + digest(sorted(task.id for task in own))[:16] for name, own in subsets.items()}
    tasks = {
        key: replace(task, origin=_origin(keys[task.study, task.subset], task, runs[key]))
        for key, task in results.tasks.items()
    }
    origins = {task.subset: task.origin.key for task in tasks.values() if task.study == "score"}
    return replace(
        results,
        tasks=tasks,
        scores=[_with_chance(score, tasks[score.task]) for score in results.scores],
        scatters=[replace(scatter, origin=origins.get(scatter.subset, "")) for scatter in results.scatters],
        skipped=[replace(gap, origin=origins.get(gap.subset, "")) for gap in results.skipped],
    )


def _origin(key: str, task: TaskRecord, run: dict[str, Any]) -> Origin:
    if task.study != "score":
        return Origin(key, task.subset)
    name = Origin.of(str(run["options"].get("data", task.data)).rstrip("/")).name
    return Origin(key, name, str(run.get("data", {}).get("digest", "")))


def _with_chance(score: Score, task: TaskRecord) -> Score:
    """From the confusions, which count the test tokens of each label."""
    if not (task.measure.startswith(("phone_probe", "accuracy")) and score.details):
        return score
    tokens: Counter[str] = Counter()
    for label, _, n in score.details:
        tokens[label] += n
    return replace(score, estimate=replace(score.estimate, chance=max(tokens.values()) / tokens.total()))
