"""Results on disk. `results.json` holds everything; the other files in a results folder are views of it."""

import json
from dataclasses import asdict, fields
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from platform import platform, python_version
from typing import Any

from sslnl.core.csv_files import write_csv
from sslnl.core.errors import SslnlError, first_line
from sslnl.core.estimate import Estimate
from sslnl.core.files import write_text
from sslnl.core.model_record import ModelRecord
from sslnl.core.results import Gap, Results, Scatter, Score, TaskRecord
from sslnl.core.version import VERSION

FORMAT_VERSION = 3  # 2 has only the results of `score`, and 1 also lacks a model's `updates` and `run`
STORE = "results.json"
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


def library_versions(*names: str) -> dict[str, str]:
    return {"sslnl": VERSION, "python": python_version(), **{name: metadata.version(name) for name in names}}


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
        "left_out": [{**asdict(gap), "model": results.names.get(gap.model or "")} for gap in results.gaps],
    }
    write_text(folder / "run.json", json.dumps(run, indent=2))


def load_results(folder: Path) -> Results:
    path = folder / STORE
    if not path.is_file():
        raise SslnlError(
            f"{folder} has no {STORE}. Give a folder that `sslnl score`, `probe`, `wer` or `report` wrote."
        )
    try:
        store = json.loads(path.read_bytes())
        if store["format_version"] > FORMAT_VERSION:
            raise SslnlError(f"{path} was written by a later version of sslnl. Upgrade sslnl to read it.")
        results = Results(
            runs=store["runs"],
            models={key: ModelRecord(**model) for key, model in store["models"].items()},
            tasks={key: TaskRecord(**task) for key, task in store["tasks"].items()},
            scores=[Score(**{**score, "estimate": Estimate(**score["estimate"])}) for score in store["scores"]],
            scatters=[Scatter(**scatter) for scatter in store["scatters"]],
            gaps=[Gap(**gap) for gap in store["gaps"]],
        )
        results.table()  # fails where a score names a model, task or layer that is not there
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SslnlError(
            f"{path} is damaged or was not written by sslnl ({first_line(error)}). Score again into another "
            "folder; what is in the cache is not computed twice."
        ) from error
    return results
