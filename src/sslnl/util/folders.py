"""Output folders. A command replaces only what it wrote itself, for the same thing, and never an input."""

import hashlib
import heapq
import itertools
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from sslnl.util.errors import SslnlError
from sslnl.util.files import LOCK, check_writable, digest, file_digest, location_of, locked, stays_inside, write_text
from sslnl.util.records import VERSIONS, read_record, record_text
from sslnl.util.wording import some

_WRITTEN = ".sslnl-files.json"  # name -> the digests that sslnl gave that file
_ORIGIN = ".sslnl-origin.json"  # a fingerprint of each source that the files were made from
_FILES_IN_A_FINGERPRINT = 16

Fingerprint = list[str]


@dataclass(frozen=True)
class _Kind:
    noun: str
    mark: str  # a file that only this command lists as written
    data: tuple[str, ...]  # the files that come out the same when the same thing is made again


_KINDS = {
    "build": _Kind("set", "sslnl.json", ("audio/*",)),
    "export": _Kind("export", "sslnl/README.md", ("sslnl/*/*.parquet",)),
    "convert": _Kind("converted model", "conversion.json", ("model.safetensors",)),
    "manifest": _Kind("manifest", "manifest.json", ("train.tsv", "hours.csv")),
    "finetune": _Kind("fine-tuned model", "finetune.json", ("model*.safetensors",)),
}


@dataclass(frozen=True)
class Output:
    """The folder that a command fills. `inputs` are all that the command reads."""

    folder: Path
    command: str
    inputs: Sequence[object] = ()

    def check(self) -> None:
        """Stop where this run would replace what is not its own. It is quick, so call it before any work."""
        check_writable(self.folder)
        refuse_input(self.folder, self.inputs)
        refuse_other_output(self.folder, self.command)
        if (mark := _KINDS[self.command].mark) in _written(self.folder) and mark in VERSIONS:
            read_record(self.folder / mark)

    @contextmanager
    def writing(self, sources: Sequence[Fingerprint] = ()) -> Iterator[Path]:
        """An empty folder, whose files move in once all are written.

        Files from an earlier run are replaced or removed, but only while nobody has changed them, and only if
        that run's sources are among these `sources`. If it fails, a folder that was made for this is removed again.
        """
        is_new = not self.folder.exists()
        check_writable(self.folder)
        try:
            with locked(self.folder):
                self.check()
                earlier = self._earlier_sources()
                if any(set(one).isdisjoint(itertools.chain(*sources)) for one in earlier):
                    raise self._of_another()
                for left_over in self.folder.glob(".sslnl-partial-*"):
                    shutil.rmtree(left_over)
                with tempfile.TemporaryDirectory(prefix=".sslnl-partial-", dir=self.folder) as staging:
                    yield Path(staging)
                    self._move_in(Path(staging), sources, is_same_thing=bool(earlier))
        finally:
            if is_new and self.folder.is_dir() and {path.name for path in self.folder.iterdir()} <= {LOCK}:
                shutil.rmtree(self.folder)

    def _move_in(self, staging: Path, sources: Sequence[Fingerprint], *, is_same_thing: bool) -> None:
        folder, written = self.folder, _written(self.folder)
        new = {path.relative_to(staging).as_posix(): file_digest(path) for path in staging.rglob("*") if path.is_file()}
        there = {name: file_digest(folder / name) for name in written | new if (folder / name).is_file()}
        changing = sorted(name for name in there if there[name] != new.get(name))
        if foreign := [name for name in changing if there[name] not in written.get(name, [])]:
            raise SslnlError(
                f"{folder} holds {some(foreign)}, which sslnl did not write or which you have changed since. "
                "Move them away, or choose another folder."
            )
        inside = [path for path in _local(self.inputs) if path.is_relative_to(folder.resolve())]
        if read := [name for name in changing if any(map((folder / name).resolve().is_relative_to, inside))]:
            raise SslnlError(f"This would replace {some(read, 3)} in {folder}, which it reads. Choose another folder.")
        if changing and not is_same_thing and not self._has_same_data(there, new):
            raise self._of_another()

        # Listing both versions first lets the same command finish a run that is killed in between.
        if sources:
            write_text(folder / _ORIGIN, record_text(_ORIGIN, {"sources": sources}))
        both = {name: [known for known in (there.get(name), new.get(name)) if known] for name in there | new}
        write_text(folder / _WRITTEN, json.dumps(both))
        for name in there.keys() - new.keys():
            (folder / name).unlink()
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
        write_text(folder / _WRITTEN, json.dumps({name: [new[name]] for name in new}, sort_keys=True))

    def _has_same_data(self, there: dict[str, str], new: dict[str, str]) -> bool:
        """For a folder that records no sources: whether one of its data files has just been made again."""
        data = (name for name in there for pattern in _KINDS[self.command].data if fnmatchcase(name, pattern))
        return not set(new.values()).isdisjoint(there[name] for name in data)

    def _earlier_sources(self) -> list[Fingerprint]:
        if not any((self.folder / name).is_file() for name in _written(self.folder)):
            return []
        return read_record(self.folder / _ORIGIN).get("sources") or []

    def _of_another(self) -> SslnlError:
        return SslnlError(
            f"{self.folder} holds the {_KINDS[self.command].noun} of other input, which would be lost. Choose another "
            "folder, or remove this one first."
        )


def fingerprint(name: str, recordings: Iterable[Path]) -> Fingerprint:
    """Digests of a few recordings. A source shares some with itself after it has been moved, corrected or added to."""
    chosen = heapq.nsmallest(
        _FILES_IN_A_FINGERPRINT, set(recordings), lambda path: (zlib.crc32(os.fsencode(path.name)), path)
    )
    digests = set()
    for path in chosen:
        with suppress(OSError), path.open("rb") as file:
            digests.add(digest(name, hashlib.sha256(file.read(2**22)).hexdigest())[:16])
    return sorted(digests)


def refuse_input(folder: Path, inputs: Iterable[object]) -> None:
    if folder.resolve() in _local(inputs):
        raise SslnlError(f"{folder} is an input of this command. Write the output to a folder of its own.")


def refuse_other_output(folder: Path, command: str) -> None:
    """Stop where another command has filled the folder."""
    written = _written(folder)
    is_filled = any((folder / name).is_file() for name in written)
    owners = [name for name, kind in _KINDS.items() if is_filled and kind.mark in written]
    if (folder / "checkpoints" / "plan.json").is_file():  # it is running, or was killed
        owners.append("finetune")
    if other := next((name for name in owners if name != command), None):
        raise SslnlError(f"{folder} holds the {_KINDS[other].noun} of `sslnl {other}`. Choose another folder.")


def _local(inputs: Iterable[object]) -> list[Path]:
    """Those that are files or folders on this machine."""
    locations = (Path(location_of(name)) for name in inputs if isinstance(name, str | os.PathLike) and name)
    return [path for path in locations if path.is_absolute()]


def _written(folder: Path) -> dict[str, list[str]]:
    try:
        listed = {name: list(digests) for name, digests in dict(json.loads((folder / _WRITTEN).read_bytes())).items()}
    except OSError, ValueError, TypeError:
        return {}
    return {name: digests for name, digests in listed.items() if stays_inside(name)}
