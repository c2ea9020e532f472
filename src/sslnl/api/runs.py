"""The steps that the commands with results share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, flatten, listed
from sslnl.api.sweep import Job, Started, run_in_turn
from sslnl.encoders.model_record import ModelRecord
from sslnl.loaders.formats.tables import plain_name
from sslnl.loaders.kept_audio import audio_kept
from sslnl.models import Model, check_layers, find_models
from sslnl.reporting.notes import skipped_notes
from sslnl.results.records import Results, selected
from sslnl.sslnl_dataset.sources import Data
from sslnl.studies.caveats import caveats
from sslnl.studies.folder import add_to_folder, earlier_results
from sslnl.studies.layerwise.scoring import Study
from sslnl.util.errors import FailedModelsError, SslnlError
from sslnl.util.progress import log


def results_folder(out: Name | None) -> tuple[Path | None, Results]:
    """The folder to write to, if any, and the results that it has already."""
    if out is None:
        return None, Results()
    folder = Path(out).expanduser()
    return folder, earlier_results(folder)


def each_set(data: Data | list[Data]) -> list[Data]:
    if not isinstance(data, list | tuple):
        return [data]
    if not data:
        raise SslnlError("Name at least one set as data, such as demo.")
    return list(data)


def column_names(names: str | Iterable[str] | None) -> list[str]:
    return list(dict.fromkeys(map(plain_name, listed(names) or ())))


def named_models(names: Iterable[Any], layers: list[str] | None, precision: str) -> list[Model]:
    models = find_models(flatten(names), precision=precision)
    check_layers(models, layers)
    return models


def by_adapter(model: Model, study: Study, language: str | None) -> list[tuple[Model, Study]]:
    """The model with each adapter that the set's languages ask for, and the subsets that go with it."""
    subsets: dict[str | None, list[str]] = {}
    for subset in dict.fromkeys(task.record.subset for task in study.tasks):
        adapter = model.in_language(language, study.eval_set.languages.get(subset, "")).language
        subsets.setdefault(adapter, []).append(subset)
    return [(replace(model, language=adapter), study.of_subsets(names)) for adapter, names in subsets.items()]


def encoder_job(
    model: Model, layers: Sequence[str], studies: Iterable[tuple[Any, dict[str, Any]]], *, device: str | None, seed: int
) -> Job:
    """`studies` take the encoder, its record, the layers and the run's id."""

    def on_layers(study: Any, encoder: Any, record: ModelRecord, run: str) -> Started:
        return study(encoder, record, layers, run)

    return Job(model, device, seed, [(partial(on_layers, study), about) for study, about in studies])


def jobs_by_language(
    plan: Iterable[tuple[Model, Sequence[str]]],
    studies: Sequence[tuple[str, Any, dict[str, Any]]],
    *,
    language: str | None,
    device: str | None,
    seed: int,
) -> list[Job]:
    """A job for each model and adapter. `studies` are as for `encoder_job`, each after the language of its data."""
    jobs = []
    for model, layers in plan:
        work = [(model.in_language(language, spoken).language, study, about) for spoken, study, about in studies]
        jobs += jobs_by_adapter(model, layers, work, device=device, seed=seed)
    return jobs


def jobs_by_adapter(
    model: Model,
    layers: Sequence[str],
    studies: Iterable[tuple[str | None, Any, dict[str, Any]]],
    *,
    device: str | None,
    seed: int,
) -> list[Job]:
    """`studies` are as for `encoder_job`, each after the adapter that it needs."""
    by_language = defaultdict(list)
    for adapter, study, about in studies:
        by_language[adapter].append((study, about))
    return [
        encoder_job(replace(model, language=adapter), layers, parts, device=device, seed=seed)
        for adapter, parts in by_language.items()
    ]


def run_jobs(
    jobs: Sequence[Job],
    folder: Path | None,
    *,
    start: Results | None = None,
    attached: Mapping[str, str] | None = None,
    finish: Callable[[Results], Results] = lambda results: results,
) -> pd.DataFrame:
    """Score, tell the caveats, add the results and the attached files to the folder, and return this run's rows.

    A model that fails costs no other its results. They are saved first, and then the error names it. `finish`
    adds the scores that take all models together.
    """
    with audio_kept() if len(jobs) > 1 else nullcontext():
        results, failures = run_in_turn(jobs, start or Results())
    results = finish(results)
    reasons = list(dict.fromkeys(reason if name in reason else f"{name}: {reason}" for name, reason in failures))
    if not results.scores:
        if failures:
            raise SslnlError("\n".join(reasons))
        raise SslnlError("\n- ".join(["Nothing could be scored:", *skipped_notes(results)]))
    for note in caveats(results):
        log.warning(note)
    if failures:
        failed = [{"model": name, "reason": reason} for name, reason in failures]
        results = replace(results, runs={key: run | {"failed": failed} for key, run in results.runs.items()})
    if folder:
        whole = add_to_folder(folder, results, attached or {})
        results = replace(results, models=whole.models, tasks=selected(whole.tasks, results.tasks))
    if failures:
        kept = f"The other results are in {folder}" if folder else "The other results are in this error's `table`"
        raise FailedModelsError("\n".join([*reasons, f"{kept}."]), results.table())
    return results.table()
