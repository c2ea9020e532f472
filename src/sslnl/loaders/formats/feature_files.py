"""Frames and units that were saved elsewhere: `.npy`, `.pt` and JSON Lines. Reading them runs none of their code."""

import json
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslnl.loaders.formats.tables import read_text
from sslnl.loaders.formats.torch_files import load_tensors
from sslnl.util.errors import SslnlError, abridged, collecting, first_line, refuse

SUFFIXES = (".npy", ".pt")
_NAME_KEYS = ("file", "audio", "path", "file_name", "audio_filepath", "name", "id")
_UNIT_KEYS = ("units", "codes", "tokens")


def read_array(path: Path) -> NDArray[Any]:
    try:
        if path.suffix.lower() == ".npy":
            return np.asarray(np.lib.format.open_memmap(path, mode="r"))
        return to_numpy(load_tensors(path))
    except pickle.UnpicklingError as error:
        raise SslnlError("holds more than a tensor, or is damaged. Save one tensor with `torch.save`") from error
    except (OSError, ValueError, RuntimeError, EOFError, LookupError) as error:
        raise SslnlError(f"cannot be read ({first_line(error)}). Save it again, as one array of numbers") from error


def to_numpy(value: Any) -> NDArray[Any]:
    """Of a tensor, an array, or a list of equally shaped ones."""
    try:
        if isinstance(value, list | tuple) and value and hasattr(value[0], "shape"):
            return np.stack([to_numpy(part) for part in value])
        if hasattr(value, "detach"):
            value = value.detach().cpu()
            return (value.float() if value.is_floating_point() else value).numpy()
        if (array := np.asarray(value)).dtype != object:
            return array
    except TypeError, ValueError, RuntimeError:
        pass
    raise SslnlError(f"is a {type(value).__name__} that is no array of numbers. Give frames x dimensions, or units")


def read_units(path: Path) -> dict[str, NDArray[Any]]:
    """By recording, from lines such as `{"file": "a17.wav", "units": [4, 4, 17]}`."""
    units: dict[str, NDArray[Any]] = {}
    problems: list[str] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), start=1):
        with collecting(problems):
            if line.strip():
                name, values = _line(line, f"{path.name}, line {number}")
                if not np.array_equal(units.setdefault(name, values), values):
                    raise SslnlError(f"{path.name}, line {number}: {name} has had other units before. Keep one line.")
    refuse(abridged(problems, 3), path.name)
    if not units:
        raise SslnlError(f"{path.name} is empty. Give a JSON Lines file with each recording's units.")
    return units


def _line(line: str, where: str) -> tuple[str, NDArray[Any]]:
    try:
        fields = {key.strip().lower(): value for key, value in json.loads(line).items()}
        name, units = ([fields[key] for key in keys if key in fields][0] for keys in (_NAME_KEYS, _UNIT_KEYS))  # noqa: RUF015
        values = np.array([int(unit) for unit in units.split()] if isinstance(units, str) else units)
        if values.dtype.kind == "f" and (values == values.round()).all() and np.abs(values).max(initial=0) < 2**53:
            values = values.astype(np.int64)
    except (ValueError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise SslnlError(f'{where}: is not like {{"file": "a17.wav", "units": [4, 4, 17]}}. Write it so.') from error
    if values.dtype.kind != "i":
        raise SslnlError(f"{where}: its units are not whole numbers. Save frames of other numbers as .npy files.")
    return str(name), values
