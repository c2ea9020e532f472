"""The cache folder. Every entry carries a checksum, and a damaged entry counts as missing."""

import gzip
import json
import os
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from sslnl.util.files import atomic, digest, stamp

# What users see and clear -> its folders.
PARTS = {
    "vectors": ("vectors",),
    "scores": ("scores", "transcripts"),
    "data": ("zenodo", "unpacked", "reconstructed", "audio", "demo", "words"),
    "other": (
        "acoustics", "checksums", "folders", "listings", "metrics", "models", "places", "recordings", "records",
        "releases", "snippets",
    ),
}  # fmt: skip


def cache_path(*parts: str) -> Path:
    """A place under `$SSLNL_CACHE`, or else under the user's cache folder."""
    return Path(os.environ.get("SSLNL_CACHE") or user_cache_path("sslnl")).expanduser().absolute().joinpath(*parts)


def get_cached(kind: str, key: str) -> Any:
    """What `put_cached` stored, or None."""
    try:
        return json.loads(gzip.decompress(_json_path(kind, key).read_bytes()))
    except OSError, EOFError, ValueError, zlib.error:
        return None


def put_cached(kind: str, key: str, value: object) -> None:
    with atomic(_json_path(kind, key)) as file:
        file.write(gzip.compress(json.dumps(value, allow_nan=False).encode(), compresslevel=1))


def remembered(kind: str, key: str, compute: Callable[[], object]) -> Any:
    """From the cache, or else computed and stored. Either way it is as JSON gives it back."""
    if (boxed := get_cached(kind, key)) is None:
        put_cached(kind, key, boxed := json.loads(json.dumps([compute()])))
    return boxed[0]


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


def _json_path(kind: str, key: str) -> Path:
    return cache_path(kind, key[:2], f"{key}.json.gz")
