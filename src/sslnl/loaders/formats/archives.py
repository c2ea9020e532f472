"""Zip and tar archives, unpacked into the cache. No member can land outside its folder."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from sslnl.loaders.folders import MAX_FILES, portable
from sslnl.util.cache import made_once
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import check_free_space, digest, stamp, stays_inside

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def check_checksums(path: Path, name: str) -> None:
    """Of a file that torch saved. Mapping it skips its zip format's checksums, which torch can write as zero."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if (damaged := archive.testzip()) and archive.getinfo(damaged).CRC:
                raise SslnlError(f"{name} is damaged: {damaged} does not match its checksum. Fetch or copy it again.")


def member_names(archive: Path) -> list[str]:
    with _members(archive) as members:
        return [member.name for member in members]


def unpacked(archive: Path, wanted: Callable[[str], bool] = bool) -> Path:
    """A folder with the wanted files of an archive. Links are passed over; a name that leads out refuses it all."""

    def unpack(folder: Path) -> None:
        with _members(archive) as members:
            chosen = [member for member in members if wanted(member.name)]
            check_free_space(folder, sum(member.size for member in chosen), f"Unpacking {archive.name}")
            for member in chosen:
                (path := folder / portable(member.name)).parent.mkdir(parents=True, exist_ok=True)
                with member.open() as source, path.open("wb") as target:  # type: ignore[union-attr]
                    shutil.copyfileobj(source, target)

    chosen = None if wanted is bool else list(filter(wanted, member_names(archive)))
    return made_once("unpacked", digest(str(archive.resolve()), stamp(archive), chosen), unpack)


@contextmanager
def _members(archive: Path) -> Iterator[list[_Member]]:
    try:
        with zipfile.ZipFile(archive) if archive.suffix.lower() == ".zip" else tarfile.open(archive) as file:
            if isinstance(file, zipfile.ZipFile):
                members = [
                    _Member(m.filename, m.file_size, partial(file.open, m)) for m in file.filelist if not m.is_dir()
                ]
            else:
                members = [_Member(m.name, m.size, partial(file.extractfile, m)) for m in file if m.isfile()]
            if outside := next((member.name for member in members if not stays_inside(member.name)), None):
                raise SslnlError(
                    f"{archive.name} holds {outside!r}, which leads out of its folder, so nothing was unpacked. "
                    "Tell whoever made it."
                )
            if len(members) > MAX_FILES:
                raise SslnlError(
                    f"{archive.name} holds over {MAX_FILES:,} files. Unpack the part that you need by hand."
                )
            yield members
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, RuntimeError) as error:
        raise SslnlError(
            f"{archive} cannot be unpacked ({first_line(error)}). Fetch it again, or unpack it by hand."
        ) from error
