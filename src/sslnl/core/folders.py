"""Writing a folder of several files without harm to what else it holds."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from sslnl.core.errors import SslnlError
from sslnl.core.files import LOCK, file_digest, refuse_to_overwrite, stays_inside, write_text
from sslnl.core.wording import some

_WRITTEN = ".sslnl-files.json"  # name -> the digests that sslnl gave that file


@contextmanager
def writing_folder(folder: Path) -> Iterator[Path]:
    """An empty folder, whose files move into `folder` once all are written.

    Files from an earlier run are replaced or removed, but only while nobody has changed them. If
    it fails, a folder that was made for this is removed again.
    """
    refuse_to_overwrite(folder, [])
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / LOCK):
            for left_over in folder.glob(".sslnl-partial-*"):
                shutil.rmtree(left_over)
            with tempfile.TemporaryDirectory(prefix=".sslnl-partial-", dir=folder) as staging:
                yield Path(staging)
                _move_in(Path(staging), folder)
    finally:
        if is_new and {path.name for path in folder.iterdir()} <= {LOCK}:
            shutil.rmtree(folder)


def _move_in(staging: Path, folder: Path) -> None:
    new = {path.relative_to(staging).as_posix(): file_digest(path) for path in staging.rglob("*") if path.is_file()}
    old = _written(folder)
    there = {name: file_digest(folder / name) for name in old.keys() | new.keys() if (folder / name).is_file()}
    if others := sorted(name for name, found in there.items() if found not in [*old.get(name, []), new.get(name)]):
        raise SslnlError(
            f"{folder} holds {some(others)}, which sslnl did not write or which you have changed since. "
            "Move them away, or choose another folder."
        )
    # Listing both versions first lets the same command finish a run that is killed in between.
    both = {name: [d for d in (there.get(name), new.get(name)) if d] for name in there | new}
    write_text(folder / _WRITTEN, json.dumps(both))
    for name in there.keys() - new.keys():
        (folder / name).unlink()
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    write_text(folder / _WRITTEN, json.dumps({name: [found] for name, found in new.items()}, sort_keys=True))


def _written(folder: Path) -> dict[str, list[str]]:
    try:
        listed = dict(json.loads((folder / _WRITTEN).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return {name: list(digests) for name, digests in listed.items() if stays_inside(name)}
