"""Checks on arguments that the commands share."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sslnl.util.errors import SslnlError

Name = str | os.PathLike[str]
Listed = str | Iterable[str] | None  # as in "a,b" or ["a", "b"]


def flatten(items: Iterable[Any]) -> list[Any]:
    """Names or models given one by one, or as a list. Paths become text."""
    flat: list[Any] = []
    for item in items:
        flat.extend(item if isinstance(item, Iterable) and not isinstance(item, str) else [item])
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in flat]


def paths(names: Name | Iterable[Name | Iterable[Name]] | None) -> list[Path]:
    return [Path(name).expanduser() for name in flatten(flatten([names or []]))]


def speech_folders(names: Name | Iterable[Name | Iterable[Name]] | None) -> list[Path]:
    """`demo` is the demo's recordings with their transcripts, unless there is a folder of that name."""
    from sslnl.sslnl_dataset.demo.voices import demo

    return [demo() if path == Path("demo") and not path.exists() else path for path in paths(names)]


def optional_path(name: Name | None) -> Path | None:
    return Path(name).expanduser() if name else None


def listed(value: str | int | Iterable[str | int] | None) -> list[str] | None:
    """The items of `"a,b"` or of `["a", "b"]`."""
    if value is None:
        return None
    items = str(value).split(",") if isinstance(value, str | int) else map(str, value)
    return [item.strip() for item in items if item.strip()]


def check_pooling(pooling: str, *, or_none: bool = False) -> None:
    if pooling not in ("mean", "max") and not (or_none and pooling == "none"):
        raise SslnlError(f"There is no pooling {pooling}. Choose {'mean, max or none' if or_none else 'mean or max'}.")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise SslnlError(f"The seed is {seed}. Give a whole number from 0 to {2**32 - 1}.")


def chosen(value: str | Iterable[str], choices: Sequence[str], option: str) -> list[str]:
    """One or more of the choices, in any letter case, and in their order."""
    given = {item.lower() for item in listed(value) or [""]}
    if unknown := sorted(given - set(choices)):
        raise SslnlError(f"{option} has {unknown[0]!r}. Choose from {', '.join(choices)}.")
    return [choice for choice in choices if choice in given]
