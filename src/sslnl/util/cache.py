"""The cache folder. Every entry carries a checksum, and a damaged entry counts as missing."""

import gzip
import json
import os
import shutil
import threading
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from sslnl.util.files import atomic, digest, stamp

# What users see and clear -> its folders.
PARTS = {
    "vectors": ("vectors",),
    "scores": ("scores", "transcripts"),
    "data": ("zenodo", "unpacked", "reconstructed", "audio", "demo", "words"),
    "other": (
        "checksums", "folders", "listings", "metrics", "models", "places", "recordings", "records", "releases",
        "snippets",
    ),
}  # fmt: skip

# NumPy parses an array's header with `ast`, which on some Python 3.11 releases fails when two threads do so at once.
_ONE_AT_A_TIME = threading.Lock()


def cache_path(*parts: str) -> Path:
    """A place under `$SSLNL_CACHE`, or else under the user's cache folder."""
    return Path(os.environ.get("SSLNL_CACHE") or user_cache_path("sslnl")).expanduser().absolute().joinpath(*parts)


def get_cached(kind: str, key: str) -> Any:
    """What `remember` stored, or None."""
    try:
        return json.loads(gzip.decompress(_json_path(kind, key).read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error):
        return None


def put_cached(kind: str, key: str, value: object) -> None:
    with atomic(_json_path(kind, key)) as file:
        file.write(gzip.compress(json.dumps(value, allow_nan=False).encode(), compresslevel=1))


def made_once(kind: str, key: str, make: Callable[[Path], object]) -> Path:
    """A folder that `make` fills. It is made again if any of its files has changed since."""
    folder = cache_path(kind, key[:32])
    folder.parent.mkdir(parents=True, exist_ok=True)

    def state() -> str:
        return digest(
            sorted([str(path.relative_to(folder)), *stamp(path)] for path in folder.rglob("*") if path.is_file())
        )

    with FileLock(f"{folder}.lock"):
        if not folder.is_dir() or get_cached("folders", key) != state():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            put_cached("folders", key, state())
    return folder


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as file:
        np.savez(file, **arrays)


def holds_arrays(path: Path, names: list[str]) -> bool:
    """Whether the file has these arrays, undamaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return all(archive.read(f"{name}.npy") for name in names)
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return False


def load_array(path: Path, name: str) -> NDArray[Any]:
    with _ONE_AT_A_TIME, np.load(path) as arrays:
        return arrays[name]


def _json_path(kind: str, key: str) -> Path:
    return cache_path(kind, key[:2], f"{key}.json.gz")
