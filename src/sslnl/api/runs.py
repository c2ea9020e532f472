"""The steps that the commands with results share."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.core.model_record import ModelRecord
from sslnl.core.progress import log
from sslnl.core.results import Results
from sslnl.encoders.protocol import Encoder
from sslnl.models import Model
from sslnl.reporting.folder import add_to_folder
from sslnl.reporting.notes import caveats


def for_each_model(
    plan: Sequence[tuple[Model, tuple[str, ...]]],
    studies: Sequence[Callable[[Encoder, ModelRecord, Sequence[str], str], Results]],
    about: dict[str, Any],
    *,
    device: str | None,
    seed: int,
) -> Results:
    """The studies' results for each model's layers. One that has the weights of an earlier one is passed over."""
    results, run = Results(), uuid.uuid4().hex
    for model, layers in plan:
        with model.loaded(device=device, seed=seed) as (encoder, record):
            for study in () if is_listed(record, results) else studies:
                results = results.updated(replace(study(encoder, record, layers, run), runs={run: about}))
    return results


def is_listed(model: ModelRecord, results: Results) -> bool:
    if twin := results.models.get(model.id):
        log.warning(f"{model.given_as} has the same weights and settings as {twin.given_as}, so it is listed once.")
    return twin is not None


def finish(results: Results, folder: Path | None, attached: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Tell the caveats, add the results and the attached files to the folder, and return this run's rows."""
    for note in caveats(results):
        log.warning(note)
    if folder:
        results = replace(results, models=add_to_folder(folder, results, attached or {}).models)
    return results.table()
