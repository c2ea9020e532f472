"""What a folder holds, loaded to be sure of it, and the facts that are recorded of it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sslnl.encoders.model_record import FINETUNING
from sslnl.loaders.eval_set import EvalSet
from sslnl.model_card.citing import Kind
from sslnl.models import find_model
from sslnl.sslnl_dataset.huggingface.exported import shards_in
from sslnl.sslnl_dataset.reading.folder import tables_in
from sslnl.sslnl_dataset.sources import open_set
from sslnl.training.manifests import RECORD
from sslnl.util.errors import SslnlError
from sslnl.util.records import read_record


@dataclass(frozen=True)
class Subject:
    kind: Kind
    ids: tuple[str, ...]  # a model's in `score` and in `wer`, or a set's digest
    facts: dict[str, Any] = field(default_factory=dict)
    eval_set: EvalSet | None = None


def is_metric(folder: Path) -> bool:
    return (folder / f"{folder.resolve().name}.py").is_file()


def subject_in(folder: Path) -> Subject:
    if (folder / "config.json").is_file():
        return _model(folder.absolute())
    if folder.is_dir() and (tables_in(folder) or shards_in(folder)):
        eval_set = open_set(folder)
        return Subject("dataset", (str(eval_set.about()["digest"]),), {"exported": not tables_in(folder)}, eval_set)
    raise SslnlError(
        f"{folder} holds no model and no evaluation set. Give a folder that convert, finetune, build or export wrote."
    )


def training_facts(folder: Path, conversion: dict[str, Any] | None) -> dict[str, Any]:
    """From a folder that `manifest` wrote. Nothing in a checkpoint proves that it was trained on those files."""
    path = folder / RECORD if folder.is_dir() else folder.with_name(RECORD)
    try:
        record = read_record(path, "Give --manifest a folder that `sslnl manifest` wrote.")
        licences = {source["name"]: source["licence"] for source in record["sources"]}
        hours = [
            {key: row[key] for key in ("source", "split", "hours")} | {"licence": licences[row["source"]]}
            for row in record["hours"]
        ]
        updates = record["options"]["updates"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SslnlError(f"{path} cannot be read. Give --manifest a folder that `sslnl manifest` wrote.") from error
    if conversion and conversion["model_class"].endswith("PreTraining") and (conversion["updates"] or 0) > updates:
        raise SslnlError(
            f"The model has had {conversion['updates']:,} updates, and {path} is for {updates:,}. Give its own "
            "run's folder."
        )
    return {"hours": hours, "excluded": [eval_set["name"] for eval_set in record.get("excluded", ())]}


def ids_in_languages(folder: Path, languages: Collection[str]) -> tuple[str, ...]:
    """A model's further ids: with the adapter of each of these languages, or as Whisper when it is told each."""
    ids, encoder = [], find_model(folder)
    for language in sorted(languages):
        with suppress(SslnlError):  # it has no such language, or cannot transcribe
            if encoder.adapters:
                with encoder.in_language(language).loaded(device="cpu") as (_, record):
                    ids.append(record.id)
            if (recogniser := find_model(folder, head=True).in_language(language)).language:
                with recogniser.loaded(device="cpu") as (_, record):
                    ids.append(record.id)
    return tuple(ids)


def _model(folder: Path) -> Subject:
    model = find_model(folder)
    if not model.family.fits_a_card:
        raise SslnlError(f"sslnl has no card for a model of type {model.config['model_type']}. Write one by hand.")
    with model.loaded(device="cpu") as (loaded, record):
        encoder: Any = loaded
        facts = {
            "architecture": record.architecture,
            "blocks": len(record.layers) - 2,
            "width": encoder.model.config.hidden_size,
            "parameters": encoder.model.num_parameters(),
            "rate": encoder.rate,
            "normalised": record.normalised,
            "weights_digest": record.weights_digest,
            "notes": record.notes,
            "conversion": model.conversion if model.conversion.get("weights_digest") == record.weights_digest else None,
            "transcribes": any(
                name.endswith(("ForCTC", model.family.head_name)) for name in model.config.get("architectures") or ()
            ),
            "finetuning": None,
        }
    if not facts["transcribes"]:
        return Subject("model", (record.id,), facts)
    _, whole = find_model(folder, head=True).load(device="cpu")
    finetuning = read_record(folder / FINETUNING) if whole.parent else None
    return Subject("model", (record.id, whole.id), facts | {"finetuning": finetuning})
