"""Items through an encoder and into the store: their means, maxima or frames, by layer."""

import itertools
import math
from collections.abc import Collection
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslnl.encoders.given.saved import SavedFeatures
from sslnl.encoders.jobs import SEVERAL, Job, Window, in_batches, jobs_of_items, jobs_of_recordings
from sslnl.encoders.layer_names import are_units
from sslnl.encoders.passes import AudioReader, Passes, run_jobs
from sslnl.encoders.pooling import pool_layers, pool_units
from sslnl.encoders.protocol import Encoder, Hop
from sslnl.encoders.store import Rows, Store
from sslnl.evaluate_metrics.measure import Reduction
from sslnl.util.cache import cache_path
from sslnl.util.files import check_free_space, digest
from sslnl.util.wording import count

# Raise this with any change to decoding, resampling, windows, taps or pooling.
FORMAT_VERSION = 4
_FRAMES_IN_A_JOB = 90  # seconds of them, which are in memory at once

Context = Literal["recording", "item"]  # what the model hears of an item


class _Embeddings(Store):
    pooling: Reduction

    def __getitem__(self, layer: str) -> NDArray[Any]:
        rows = super().__getitem__(layer)
        return pool_units(rows, self.pooling) if self.pooling != "none" and rows.dtype == object else rows


def vector_folder(encoder: Encoder) -> Path:
    return cache_path("vectors", encoder.key[:32])


def store_folder(encoder: Encoder, pooling: Reduction, context: Context) -> Path:
    return vector_folder(encoder) / digest(FORMAT_VERSION, pooling, context)[:16]


def embed(
    encoder: Encoder,
    items: pd.DataFrame,
    read_audio: AudioReader,
    *,
    layers: Collection[str],
    name: str,
    pooling: Reduction = "mean",
    context: Context = "recording",
) -> Store:
    """By layer, a row for each of the `items`. Only those that the store lacks go through the model.

    A model's pooled vectors are kept for every layer down to the deepest one asked for, and frames only for those
    asked for. `name` is the model's, for messages.
    """
    is_saved = isinstance(encoder, SavedFeatures)
    by_item = context == "item" and not is_saved  # saved frames are of whole recordings
    starts = np.rint(items["start_time"].to_numpy() * encoder.rate)
    if by_item:  # items of one duration get one length, so that they can share a batch
        ends = starts + np.rint((items["end_time"] - items["start_time"]).round(9).to_numpy() * encoder.rate)
        groups = pd.Series("items", items.index)
    else:
        ends, groups = np.rint(items["end_time"].to_numpy() * encoder.rate), items["audio"].str[:16]
    audio = [int(text[:15], 16) for text in items["audio"]]
    numbers = np.column_stack(
        [audio, items["channel"].to_numpy(np.int64), starts.astype(np.int64), ends.astype(np.int64)]
    )
    keys = [row.tobytes() for row in numbers]
    folder = store_folder(encoder, pooling, context)
    store = _Embeddings(folder, keys, layers, {*groups, SEVERAL})
    store.pooling = pooling
    if not store.missing:
        return store

    todo = items.assign(key=pd.Series(keys, items.index, object), start=numbers[:, 2], end=numbers[:, 3], group=groups)
    todo = todo.iloc[list(store.missing.values())].sort_values(["audio", "channel", "start", "end"])
    max_samples = _FRAMES_IN_A_JOB * encoder.rate if pooling == "none" else math.inf
    jobs = jobs_of_items(todo, max_samples) if by_item else jobs_of_recordings(todo, encoder)
    if encoder.takes_padding and not by_item:
        jobs = in_batches(jobs, encoder.batch_seconds * encoder.rate)
    passed = encoder.layers[: 1 + max(map(encoder.layers.index, layers))]
    keeps_all = pooling != "none" and not is_saved
    kept = [layer for layer in passed if layer in layers or (keeps_all and not are_units(layer))]
    reduce = partial(_pooled, pooling, encoder.lead)
    batch_seconds = encoder.batch_seconds if by_item or encoder.takes_padding else 0
    passes = Passes(name, read_audio, kept, reduce, batch_seconds, exact_lengths=by_item)
    finished = itertools.count()

    def keep(job: Job, rows: dict[str, Rows]) -> None:
        if next(finished) == 0:
            folder.mkdir(parents=True, exist_ok=True)
            needed = _bytes_needed(rows, job, jobs, pooling)
            check_free_space(folder, needed, f"Keeping the vectors of {count(len(todo), 'item')}")
        store.put(job.group, job.keys, rows)

    run_jobs(encoder, partial(_rows_of_job, passes), jobs, keep, name)
    return store


def _pooled(
    pooling: Reduction, lead: int, frames: dict[str, Any], window: Window, hops: dict[str, Hop]
) -> dict[str, Rows]:
    return pool_layers(frames, window.spans + lead, hops, pooling)


def _rows_of_job(passes: Passes, encoder: Encoder, threads: Executor, job: Job) -> dict[str, Rows]:
    windows, rows = list(passes.of(encoder, threads, job)), dict[str, Rows]()
    for layer in passes.layers:
        parts = [window[layer] for window in windows]
        rows[layer] = list(itertools.chain(*parts)) if isinstance(parts[0], list) else np.concatenate(parts)
    passes.check_finite(rows, job)
    return rows


def _bytes_needed(rows: dict[str, Rows], done: Job, jobs: list[Job], pooling: Reduction) -> int:
    """For all jobs, going by one. Frames grow with the items' length, and vectors with their number."""

    def size(job: Job) -> int:
        return sum(int(np.diff(w.spans).sum()) for w in job.windows) if pooling == "none" else len(job.keys)

    return sum(row.nbytes for values in rows.values() for row in values) * sum(map(size, jobs)) // max(1, size(done))
