"""Files that torch saved, in either of its formats. Only torch's own restricted loader unpickles them."""

import pickle
import pickletools
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

LEGACY_START = b"\x80\x02\x8a\x0a"
_ELEMENT_BYTES = {
    "Double": 8, "Float": 4, "Half": 2, "BFloat16": 2, "Long": 8, "Int": 4, "Short": 2, "Char": 1, "Byte": 1, "Bool": 1,
}  # fmt: skip
_PUT, _GET = ("BINPUT", "LONG_BINPUT"), ("BINGET", "LONG_BINGET")
_STRINGS = ("BINUNICODE", "SHORT_BINSTRING", "BINSTRING")
_BLOCK = 2**24


def is_legacy(path: Path) -> bool:
    """Whether it is in the format from before torch 1.6, as many published checkpoints are."""
    with path.open("rb") as file:
        return file.read(len(LEGACY_START)) == LEGACY_START


def load_tensors(path: Path, *, mmap: bool = False) -> Any:
    """torch loads the legacy format only by running its code, so such a file is first copied into the zip format."""
    import torch  # takes seconds

    if not is_legacy(path):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
    with path.open("rb") as legacy, tempfile.TemporaryFile() as zipped:
        _repack(legacy, zipped)
        zipped.seek(0)
        return torch.load(zipped, map_location="cpu", weights_only=True)


def _repack(legacy: IO[bytes], target: IO[bytes]) -> None:
    """The legacy format is three pickles of no interest, that of the object, one of its storages' keys, and those."""
    for _ in range(3):
        list(pickletools.genops(legacy))
    pickled, element_bytes = _object(legacy)
    keys = [str(argument) for code, argument, _ in pickletools.genops(legacy) if code.name in _STRINGS]
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr("archive/data.pkl", pickled)
        archive.writestr("archive/version", "3\n")
        for key in keys:
            left = int.from_bytes(_read(legacy, 8), "little") * element_bytes[key]
            with archive.open(f"archive/data/{key}", "w", force_zip64=left > 2**30) as storage:
                while left:
                    left -= storage.write(_read(legacy, min(left, _BLOCK)))


def _object(legacy: IO[bytes]) -> tuple[bytes, dict[str, int]]:
    """Its pickle as the zip format has it, and the size of each storage's numbers. The pickle is read, and not run.

    It names a storage by a tuple: "storage", its class, its key, its device, its length, and a None that has to go.
    """
    start, values, memo = legacy.tell(), list[tuple[Any, int]](), dict[int, Any]()
    element_bytes, dropped, latest = {}, [], None
    operations: Any = pickletools.genops(legacy)
    for code, argument, position in operations:
        if code.name in _PUT:
            memo[argument] = latest
        elif code.name == "BINPERSID":
            (kind, _), (key, _), _, _, (view, at), _ = values[-6:]
            if view != "NONE":
                raise pickle.UnpicklingError("it is from before torch 0.4")
            element_bytes[key] = _ELEMENT_BYTES[kind.removeprefix("torch ").removesuffix("Storage")]
            dropped.append(at - start)
            values.clear()
        else:
            latest = code.name if argument is None else argument
            if code.name in _GET:
                latest = memo[argument]
            values.append((latest, position))
    length = legacy.tell() - start
    legacy.seek(start)
    pickled = legacy.read(length)
    return b"".join(pickled[a + 1 : b] for a, b in zip([-1, *dropped], [*dropped, length], strict=True)), element_bytes


def _read(file: IO[bytes], n_bytes: int) -> bytes:
    if len(data := file.read(n_bytes)) < n_bytes:
        raise EOFError("it ends within a tensor")
    return data
