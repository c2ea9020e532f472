"""Finding files in other people's folders."""

import os
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path
from posixpath import commonpath, dirname

from sslnl.util.errors import SslnlError
from sslnl.util.files import LOCK

ABOUT = "sslnl.json"
MAX_FILES = 2_000_000
CONVERTED_AUDIO = "converted-audio"  # in the folder of a manifest


def find(folder: Path, *names: str) -> Path | None:
    """The path under `folder` with these names, in any letter case."""
    for name in names:
        if not (folder / name).exists():
            others = sorted(folder.iterdir()) if folder.is_dir() else []
            name = next((other.name for other in others if other.name.lower() == name), name)
        folder /= name
    return folder if folder.exists() else None


def files_under(folder: Path, *, ours_too: bool = False, skipped: Collection[Path] = ()) -> dict[str, Path]:
    """Every file by its relative name, sorted, with accents composed.

    Hidden files are passed over, and the `skipped` folders. So are folders further down that sslnl copied audio
    into, unless `ours_too`.
    """
    paths: dict[str, Path] = {}
    for here, folders, files in walk(folder, skipped):
        is_ours = ABOUT in files or (here.name == CONVERTED_AUDIO and LOCK in files)
        if is_ours and here != folder and not ours_too:
            folders.clear()
            continue
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        paths |= {unicodedata.normalize("NFC", prefix + name): here / name for name in files if name[0] != "."}
        if len(paths) > MAX_FILES:
            raise SslnlError(f"{folder} holds over {MAX_FILES:,} files. Give a folder further down.")
    return dict(sorted(paths.items()))


def walk(folder: Path, skipped: Collection[Path] = ()) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, in sorted order and without hidden folders. Links are followed, but no folder comes twice."""
    seen = set()
    for root, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(root)) in seen or Path(root) in skipped:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield Path(root), folders, files


def check_not_among(out: Path, sources: Collection[Path]) -> None:
    """Stop where a set or alignments would go among a source's own files, which `files_under` would then pass over."""
    is_inside = any(out.resolve().is_relative_to(source.resolve()) for source in sources)
    if is_inside and out.is_dir() and not (out / ABOUT).exists() and files_under(out):
        raise SslnlError(f"{out} holds files of the source. Write the output to a folder of its own.")


def short_names(names: Collection[str]) -> dict[str, str]:
    """Each relative name without the folders that all of them lie in."""
    shared = commonpath([dirname(name) for name in names])
    return {name: name.removeprefix(f"{shared}/") for name in names}


def portable(path: str) -> str:
    """A path from a table, with forward slashes."""
    return path.replace("\\", "/").removeprefix("./")
