"""Digests, and writes that are whole or not at all."""

import functools
import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from filelock import FileLock
from rich import filesize

from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

LOCK = ".sslnl.lock"  # in an output folder, held while it is written
_PARTIAL = re.compile(r"(\.[0-9a-f]{32}\.partial)(?:\.lock)?")


def digest(*parts: object) -> str:
    """The SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def slug(text: str) -> str:
    """A part of a file name for users' text: itself where that is safe."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:40]
    return safe if safe == text else f"{safe}-{digest(text)[:6]}"


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def stamp(path: Path) -> list[int]:
    """A file's size and time of change: a cheap sign that it is as it was."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def check_free_space(
    folder: Path, size: int, what: str, remedy: str = "set SSLNL_CACHE to a folder on a larger disk"
) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise SslnlError(
            f"{what} takes {filesize.decimal(size)}, and {folder} has {filesize.decimal(free)} free. "
            f"Free some space, or {remedy}."
        )


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep_once(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with FileLock(f"{partial}.lock"):
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
    except OSError as error:
        raise SslnlError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another folder."
        ) from error
    finally:
        _remove_partial(partial)


def sweep_partials(folder: Path) -> None:
    """Remove the unfinished files that killed runs left here. One that is being written has its lock held."""
    names = {match[1] for name in os.listdir(folder) if (match := _PARTIAL.fullmatch(name))}
    for name in names:
        with suppress(OSError):  # also where the lock is taken
            with FileLock(folder / f"{name}.lock", timeout=0):
                (folder / name).unlink(missing_ok=True)
            _remove_partial(folder / name)


_sweep_once = functools.cache(sweep_partials)


def _remove_partial(partial: Path) -> None:
    for path in (partial, Path(f"{partial}.lock")):
        with suppress(OSError):
            path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def stays_inside(name: str) -> bool:
    """Whether a relative name from someone else stays in the folder that it is joined to, on any system."""
    path = PureWindowsPath(name)
    return not path.anchor and ".." not in path.parts


def check_writable(folder: Path) -> None:
    """Stop before any work where its outcome could not be saved. Only a try tells, on a network disk above all."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise SslnlError(
            f"{nearest} is not a folder that you can write to ({error.strerror}). Choose another."
        ) from error


def refuse_to_overwrite(folder: Path, patterns: Iterable[str]) -> None:
    """Stop where writing these names into a folder that is not ours would replace someone's files."""
    check_writable(folder)
    if taken := sorted(path.name for pattern in patterns for path in folder.glob(pattern)):
        raise SslnlError(f"{folder} holds {some(taken)}, which this command would overwrite. Choose another folder.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """An output folder, for one writer at a time, without what killed runs left in it."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        sweep_partials(folder)
        yield


def location_of(data: object) -> str:
    """Where an input lies: the same for every spelling of one local path. A name on the Hub stays as it is."""
    name = os.path.expanduser(str(data))
    return os.path.realpath(name) if os.path.exists(name) else name
