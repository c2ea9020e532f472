"""Pooled vectors for a corpus's tokens, computed once per recording and kept in the cache."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslnl.encoders.pooling import Pooling, Spans, pool_recording
from sslnl.encoders.protocol import Encoder, Frames, Samples
from sslnl.loaders.eval_set import EvalSet, Recording
from sslnl.util.cache import cache_path, holds_arrays, load_array, save_arrays
from sslnl.util.distributed import run_distributed
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest

# Raise this with any change to decoding, resampling, windows, taps or pooling.
FORMAT_VERSION = 2
_ALL_CORES_OVER_SECONDS = 60

AudioReader = Callable[[Path, int, int], Iterable[Samples]]  # path, rate, channel -> blocks


@dataclass(frozen=True)
class Embeddings:
    """Layer -> tokens x dimensions. A layer is read from the cache when asked for."""

    index: pd.Index  # the rows of the corpus's tokens that have a vector, in their order there
    files: list[Path]
    rows: NDArray[np.intp]  # of each token, in the files laid end to end

    def __getitem__(self, layer: str) -> Frames:
        return np.concatenate([load_array(path, layer) for path in self.files])[self.rows]


@dataclass(frozen=True)
class _Job:
    name: str
    recording: Recording
    channel: int
    spans: Spans
    key: str


def vector_folder(encoder: Encoder) -> Path:
    return cache_path("vectors", encoder.key[:32])


def check_finite(pooled: Mapping[str, Frames], model: str, recording: str) -> None:
    for layer, vectors in pooled.items():
        if not np.isfinite(vectors).all():
            raise SslnlError(
                f"{model} gives NaN or infinity in layer {layer} on {recording}. Its weights may have diverged: "
                "use another checkpoint, or ask for earlier layers with --layers."
            )


def embed(
    encoder: Encoder,
    eval_set: EvalSet,
    read_audio: AudioReader,
    *,
    tables: Collection[str],
    layers: Collection[str],
    name: str,
    pooling: Pooling = "mean",
) -> Embeddings:
    """The vectors of every token in the recordings that these tables use.

    A recording's one pass serves all its tokens, of any table, and every layer down to the deepest
    one asked for. `name` is the model's, for messages.
    """
    depth = 1 + max(encoder.layers.index(layer) for layer in layers)
    jobs, indices, rows, offset = [], [], [], 0
    for (recording, channel), tokens in eval_set.tokens.groupby(["audio_filepath", "channel"]):
        if tokens["table"].isin(tables).any():
            samples = np.rint(tokens[["start_time", "end_time"]].to_numpy() * encoder.rate).astype(np.int64)
            spans, row = np.unique(samples, axis=0, return_inverse=True)
            key = digest(FORMAT_VERSION, eval_set.recordings[recording].digest, int(channel), spans.tolist(), pooling)
            jobs.append(_Job(recording, eval_set.recordings[recording], int(channel), spans, key))
            indices.append(tokens.index)
            rows.append(offset + row.ravel())
            offset += len(spans)

    def path_of(job: _Job, depth: int) -> Path:
        return vector_folder(encoder) / f"{job.key[:32]}-{depth}.npz"

    def cached(job: _Job) -> Path | None:
        deep_enough = (path_of(job, d) for d in range(depth, len(encoder.layers) + 1))
        return next((path for path in deep_enough if holds_arrays(path, list(layers))), None)

    def keep(job: _Job, found: list[Frames]) -> None:
        check_finite(pooled := dict(zip(encoder.layers, found, strict=False)), name, job.name)
        save_arrays(path_of(job, depth), pooled)

    def seconds(job: _Job) -> float:
        return job.recording.seconds

    found = [cached(job) for job in jobs]
    missing = sorted((job for job, path in zip(jobs, found, strict=True) if not path), key=seconds, reverse=True)
    # The number of threads moves a vector's last bit, so it may depend on the recording alone, not on the others.
    for long, group in itertools.groupby(missing, key=lambda job: seconds(job) > _ALL_CORES_OVER_SECONDS):
        with encoder.running(alone=long) as workers:
            run_distributed(
                partial(_pooled, read_audio, depth, pooling),
                encoder,
                list(group),
                keep,
                f"Encoding with {name}",
                workers=workers,
                size=seconds,
            )
    files = [path or path_of(job, depth) for job, path in zip(jobs, found, strict=True)]
    index = np.concatenate(indices)
    return Embeddings(pd.Index(np.sort(index)), files, np.concatenate(rows)[np.argsort(index)])


def _pooled(read_audio: AudioReader, depth: int, pooling: Pooling, encoder: Encoder, job: _Job) -> list[Frames]:
    audio = read_audio(job.recording.path, encoder.rate, job.channel)
    return pool_recording(encoder, audio, int(job.recording.seconds * encoder.rate + 0.5), job.spans, depth, pooling)
