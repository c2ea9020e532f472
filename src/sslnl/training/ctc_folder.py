"""The folder of a fine-tuning: checkpoints while it runs, and then the best model with its record."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from sslnl.encoders.model_record import FINETUNING, UTTERANCES
from sslnl.util.csv_files import write_csv
from sslnl.util.errors import SslnlError
from sslnl.util.files import LOCK, check_free_space, refuse_to_overwrite, write_text
from sslnl.util.folders import Output, refuse_other_output
from sslnl.util.records import read_record, record_text

CHECKPOINTS = "checkpoints"
_PLAN = f"{CHECKPOINTS}/plan.json"
_WRITTEN = ["config.json", "model*.safetensors*", "vocab.json", "*_config.json", FINETUNING, UTTERANCES]
_BYTES_A_WEIGHT = 3 * 12  # the best checkpoint, the last and the next, each with Adam's two moments


def recorded(folder: Path) -> dict[str, Any] | None:
    """The plan of the run in this folder, finished or not. A folder with another model in it is refused."""
    refuse_other_output(folder, "finetune")
    for path in (folder / _PLAN, folder / FINETUNING):
        if isinstance(plan := read_record(path, "Choose another folder.").get("plan"), dict):
            return plan
    empty = (folder / CHECKPOINTS).is_dir() and not any((folder / CHECKPOINTS).glob("[!.]*"))
    refuse_to_overwrite(folder, _WRITTEN if empty else [CHECKPOINTS, *_WRITTEN])
    return None


def is_finished(folder: Path, plan: dict[str, Any]) -> bool:
    """Whether this very run has ended there. The folder of another run is refused."""
    there = recorded(folder)
    if there is not None and (changed := [name for name in plan if plan[name] != there.get(name)]):
        raise SslnlError(
            f"{folder} holds a fine-tuning that differs in {', '.join(changed)}. Repeat its command, or choose "
            "another folder."
        )
    return (folder / FINETUNING).exists() and not (folder / _PLAN).exists()


@contextmanager
def claimed(folder: Path, plan: dict[str, Any], weights: int) -> Iterator[None]:
    """For one run at a time. Once that has ended well, its checkpoints go."""
    (folder / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / CHECKPOINTS / LOCK).acquire(timeout=0)
    except Timeout as error:
        raise SslnlError(
            f"Another fine-tuning is running in {folder}. Wait for it, or choose another folder."
        ) from error
    with lock:
        has = sum(path.stat().st_size for path in (folder / CHECKPOINTS).rglob("*"))
        check_free_space(folder, _BYTES_A_WEIGHT * weights - has, "Keeping the checkpoints", "choose another folder")
        write_text(folder / _PLAN, record_text("plan.json", {"plan": plan}))
        yield
        (folder / _PLAN).unlink()
    shutil.rmtree(folder / CHECKPOINTS)


def write_model(folder: Path, best: Path, parts: list[Any], record: dict[str, Any], utterances: pd.DataFrame) -> None:
    """`parts` are the tokenizer and the feature extractor."""
    with Output(folder, "finetune").writing() as staging:
        for path in (best / "config.json", *best.glob("model*.safetensors*")):
            shutil.copyfile(path, staging / path.name)
        for part in parts:
            part.save_pretrained(staging)
        write_csv(staging / UTTERANCES, utterances)
        write_text(staging / FINETUNING, record_text(FINETUNING, record))
