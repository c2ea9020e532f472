"""The one store of what models give for items: vectors, frames and transcripts, in safetensors files.

A file holds some items' keys and an array for each layer. Any of its items and layers can be read without the others.
Each array has a checksum, and a damaged file counts as missing.
"""

import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sslnl.util.files import atomic, digest

Rows = NDArray[Any] | list[NDArray[Any]]  # for each item a row, or an array whose length is its own
_KEYS, _LENGTHS = ".keys", ".lengths"


class _Part(NamedTuple):
    file: Path
    rows: list[int]  # in the file
    positions: list[int]  # of the same items, among those asked for


class Store:
    """These items' arrays, by layer. `folder` stands for the model and for all else that shapes them.

    `keys` are equally long. Only files of the `groups` are looked at, so that other data in the folder cost nothing.
    """

    def __init__(self, folder: Path, keys: Sequence[bytes], layers: Collection[str], groups: Collection[str]) -> None:
        self.folder, self.layers = folder, list(layers)
        self.missing = {key: position for position, key in reversed(list(enumerate(keys)))}  # a repeat's first
        self._firsts = np.array([self.missing[key] for key in keys], np.intp)
        self._parts: list[_Part] = []
        self.layer_bytes: dict[str, int] = defaultdict(int)  # at most
        names = os.listdir(folder) if folder.is_dir() else []
        for name in sorted(name for name in names if name.partition("-")[0] in groups):
            self._find_in(folder / name)

    def put(self, group: str, keys: Sequence[bytes], rows: Mapping[str, Rows]) -> None:
        arrays = {_KEYS: np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1)}
        for layer, values in rows.items():
            if isinstance(values, list):
                arrays[layer + _LENGTHS] = np.array([len(value) for value in values], np.int64)
                arrays[layer] = np.concatenate(values)
            else:
                arrays[layer] = np.ascontiguousarray(values)
        path = self.folder / f"{group}-{digest(_checksum(arrays[_KEYS]), keys[0].hex(), list(rows))[:16]}.safetensors"
        with atomic(path) as file:
            file.write(save(arrays, {name: _checksum(array) for name, array in arrays.items()}))
        self._add(path, dict(enumerate(keys)), arrays)

    def __getitem__(self, layer: str) -> NDArray[Any]:
        """Items x dimensions or, where lengths differ, an array of arrays."""
        whole = None
        for positions, values in self.in_parts(layer):
            if whole is None:
                whole = np.empty((len(self._firsts), *values.shape[1:]), values.dtype)
            whole[positions] = values
        assert whole is not None and not self.missing
        repeats = np.flatnonzero(self._firsts != np.arange(len(whole)))
        whole[repeats] = whole[self._firsts[repeats]]
        return whole

    def in_parts(self, layer: str) -> Iterator[tuple[list[int], NDArray[Any]]]:
        """A file at a time: the positions of some items, and their rows. A repeated item comes once."""
        for part in self._parts:
            with safe_open(part.file, "np") as file:
                values = file.get_tensor(layer)
                if layer + _LENGTHS in file.metadata():
                    ends = file.get_tensor(layer + _LENGTHS).cumsum()
                    values = np.fromiter(np.split(values, ends[:-1]), object, len(ends))
            yield part.positions, values[part.rows]

    def _find_in(self, path: Path) -> None:
        try:
            with safe_open(path, "np") as file:
                checksums = file.metadata() or {}
                arrays = {_KEYS: file.get_tensor(_KEYS)}
                wanted = {row: key for row, key in enumerate(map(bytes, arrays[_KEYS])) if key in self.missing}
                if not wanted or checksums.keys() != set(file.keys()):
                    return
                names = self.layers + [name for name in checksums if name.removesuffix(_LENGTHS) in self.layers]
                arrays |= {name: file.get_tensor(name) for name in set(names)}
        except OSError, SafetensorError, ValueError, TypeError:
            return
        if all(checksums.get(name) == _checksum(array) for name, array in arrays.items()):
            self._add(path, wanted, arrays)

    def _add(self, path: Path, keys: Mapping[int, bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
        self._parts.append(_Part(path, list(keys), [self.missing.pop(key) for key in keys.values()]))
        for layer in self.layers:
            self.layer_bytes[layer] += arrays[layer].nbytes


def _checksum(array: NDArray[Any]) -> str:
    return f"{array.dtype} {array.shape} {zlib.crc32(array.ravel().view(np.uint8).data)}"
