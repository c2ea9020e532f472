"""Pooled vectors for snippets, each encoded alone. The cache keeps them a few hundred to a file."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sslnl.encoders.embeddings import FORMAT_VERSION, AudioReader, check_finite, vector_folder
from sslnl.encoders.pooling import Pooling, cut_windows, pool
from sslnl.encoders.protocol import Encoder, Frames, Samples
from sslnl.util.cache import holds_arrays, load_array, save_arrays
from sslnl.util.distributed import run_distributed
from sslnl.util.files import check_free_space, digest
from sslnl.util.wording import count

_PER_FILE = 256
_FILES_AT_LEAST = 16  # so that a small sample keeps all cores busy
_KEYS = "snippets"


class Snippet(NamedTuple):
    audio: str  # a digest of the file
    channel: int
    start: float  # seconds
    path: Path


@dataclass(frozen=True)
class SnippetVectors:
    """Layer -> snippets x dimensions. A layer is read from the cache when asked for."""

    twins: NDArray[np.intp]  # for each snippet, the last one that has its audio
    width: int  # of the widest layer
    parts: list[tuple[Path, NDArray[np.intp], NDArray[np.intp]]]  # a file, rows in it, and those rows' snippets

    def __getitem__(self, layer: str) -> Frames:
        vectors = np.empty((len(self.twins), load_array(self.parts[0][0], layer).shape[1]), np.float32)
        for path, rows, places in self.parts:
            vectors[places] = load_array(path, layer)[rows]
        repeated = self.twins != np.arange(len(vectors))
        vectors[repeated] = vectors[self.twins[repeated]]
        return vectors


def embed_snippets(
    encoder: Encoder,
    snippets: Sequence[Snippet],
    seconds: float,
    read_audio: AudioReader,
    *,
    layers: Collection[str],
    name: str,
    pooling: Pooling,
) -> SnippetVectors:
    """What the cache has of these snippets, from any earlier sample, is not encoded again."""
    depth, length = 1 + max(encoder.layers.index(layer) for layer in layers), round(seconds * encoder.rate)
    folder = vector_folder(encoder) / f"snippets-{digest(FORMAT_VERSION, length, pooling)[:16]}"
    keys = list(map(_key, snippets))
    missing = {key: place for place, key in enumerate(keys)}
    twins = np.array([missing[key] for key in keys])
    parts = list(_cached(folder, list(layers), missing))

    def keep(own: list[Snippet], found: list[Frames]) -> None:
        check_finite(pooled := dict(zip(encoder.layers, found, strict=False)), name, "the snippets")
        names = list(map(_key, own))
        save_arrays(
            path := folder / f"{digest([key.decode() for key in names], depth)[:32]}.npz", pooled | {_KEYS: names}
        )
        parts.append((path, np.arange(len(own)), np.array([missing[key] for key in names])))

    with encoder.running() as workers:
        widths = [layer.shape[1] for layer in encoder.frames(np.zeros(encoder.min_samples, np.float32), depth)]
        folder.mkdir(parents=True, exist_ok=True)
        check_free_space(
            folder, 4 * sum(widths) * len(missing), f"Keeping the vectors of {count(len(missing), 'snippet')}"
        )
        todo = sorted(snippets[place] for place in missing.values())
        step = min(_PER_FILE, max(8, math.ceil(len(todo) / _FILES_AT_LEAST)))
        jobs = [todo[start : start + step] for start in range(0, len(todo), step)]
        work = partial(_pooled, read_audio, length, depth, pooling)
        run_distributed(work, encoder, jobs, keep, f"Encoding with {name}", workers=workers, size=len)
    return SnippetVectors(twins, max(widths), parts)


def _key(snippet: Snippet) -> bytes:
    return digest(*snippet[:3])[:32].encode()


def _pooled(
    read_audio: AudioReader, length: int, depth: int, pooling: Pooling, encoder: Encoder, snippets: list[Snippet]
) -> list[Frames]:
    """For each layer, a row per snippet. A file is decoded once for its snippets, which are sorted."""

    def cut() -> Iterator[Samples]:
        for (path, channel), own in itertools.groupby(snippets, lambda snippet: (snippet.path, snippet.channel)):
            windows = [(start := round(snippet.start * encoder.rate), start + length) for snippet in own]
            for audio in cut_windows(read_audio(path, encoder.rate, channel), windows):
                yield np.pad(audio, (0, length - len(audio)))  # at another rate, rounding may cost the last sample

    audio, whole, rows = cut(), np.array([[0, length]]), []
    while batch := list(itertools.islice(audio, max(1, int(encoder.batch_seconds * encoder.rate / length)))):
        layers = encoder.frames(np.stack(batch), depth)
        rows += [[pool(frames, whole, encoder.hop, pooling) for frames in own] for own in zip(*layers, strict=True)]
    return list(map(np.concatenate, zip(*rows, strict=True)))


def _cached(
    folder: Path, layers: list[str], missing: dict[bytes, int]
) -> Iterator[tuple[Path, NDArray[np.intp], NDArray[np.intp]]]:
    """The undamaged files that have these layers of any of the snippets, which are taken out of `missing`."""
    for path in sorted(folder.glob("*.npz")):
        if holds_arrays(path, [_KEYS]):
            keys = load_array(path, _KEYS).tolist()
            rows = [row for row, key in enumerate(keys) if key in missing]
            if rows and holds_arrays(path, layers):
                yield path, np.array(rows), np.array([missing.pop(keys[row]) for row in rows])
