"""Extracted vectors on disk: `tokens.csv`, one `.npy` file per layer, and `extract.json`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslnl.encoders.model_record import EXTRACTION
from sslnl.util.csv_files import write_csv
from sslnl.util.errors import SslnlError
from sslnl.util.files import atomic, check_writable, locked, refuse_to_overwrite, write_text
from sslnl.util.records import read_record, record_text


def check_extraction_folder(folder: Path, names: Iterable[str], contents: str | None = None) -> None:
    """Stop where the folder holds someone's files under these names, or an extraction with other `contents`."""
    if not (record := read_record(folder / EXTRACTION, "Choose another folder.")):
        refuse_to_overwrite(folder, ["tokens.csv", *names])
    elif contents not in (None, record.get("contents")):
        raise SslnlError(f"{folder} holds vectors of another model, set or pooling. Choose another folder.")
    check_writable(folder)


@contextmanager
def extraction_folder(folder: Path, about: dict[str, Any], tokens: pd.DataFrame, names: list[str]) -> Iterator[None]:
    """Locked, with its record and its tokens, for files of these names. `about["contents"]` identifies them."""
    with locked(folder):
        check_extraction_folder(folder, names, about["contents"])
        write_text(folder / EXTRACTION, record_text(EXTRACTION, about))
        write_csv(folder / "tokens.csv", tokens)
        yield


def save_vectors(
    folder: Path, about: dict[str, Any], tokens: pd.DataFrame, layers: list[str], read: Callable[[str], NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """Write a layer at a time, and return each mapped from its file."""
    with extraction_folder(folder, about, tokens, [f"{layer}.npy" for layer in layers]):
        for layer in layers:
            with atomic(folder / f"{layer}.npy") as file:
                np.save(file, read(layer))
    return {layer: np.load(folder / f"{layer}.npy", mmap_mode="c") for layer in layers}
