"""Results on disk. `results.json` holds everything; the other files in a results folder are views of it."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from platform import platform
from typing import Any

from sslnl.evaluate_metrics.probe import Confusion
from sslnl.results.merging import UNRECORDED
from sslnl.results.records import Origin, Results, Score, TaskRecord
from sslnl.util.csv_files import write_csv
from sslnl.util.files import digest, write_text
from sslnl.util.libraries import library_versions
from sslnl.util.records import VERSIONS

STORE = "results.json"
FORMAT_VERSION = VERSIONS[STORE]
_LIBRARIES = ("torch", "transformers", "numpy", "scipy", "pandas", "soundfile", "soxr")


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
    models = {}
    for model in results.models.values():
        name = results.names[model.id]
        is_also_an_encoder = results.names.get(model.encoder or "") == name
        models[f"{name} (with its head)" if is_also_an_encoder else name] = asdict(model)
    run = {
        "format_version": FORMAT_VERSION,
        "runs": list(results.runs.values()),
        "models": models,
        "tasks": [asdict(task) for tasks in results.subsets.values() for task in tasks],
        "left_out": [{**asdict(skip), "model": results.names.get(skip.model or "")} for skip in results.skipped],
    }
    write_text(folder / "run.json", json.dumps(run, indent=2))


def with_new_names(store: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 to 3 have `gaps` for `skipped`, and `left_out` for `leave_one_out`."""
    for score in store["scores"]:
        score["estimate"]["leave_one_out"] = score["estimate"]["left_out"]
    return store | {"skipped": store["gaps"]}


def upgraded(results: Results) -> Results:
    """Formats 1 to 3 do not record where a task's data came from, and have 1 / labels as a probe's chance."""
    runs = {score.task: results.runs[score.run] for score in results.scores}
    # In these formats, a subset's name stood for one set. Its digests keep it apart from one in another folder.
    subsets = defaultdict(list)
    for task in results.tasks.values():
        subsets[task.study, task.subset].append(task)
    keys = {name: UNRECORDED + digest(sorted(task.id for task in tasks))[:16] for name, tasks in subsets.items()}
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
        skipped=[replace(skip, origin=origins.get(skip.subset, "")) for skip in results.skipped],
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
    for row in score.rows(Confusion):
        tokens[row.true] += row.tokens
    return replace(score, estimate=replace(score.estimate, chance=max(tokens.values()) / tokens.total()))
