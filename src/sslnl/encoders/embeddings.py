"""Items through an encoder and into the store: their means, maxima or frames, by layer."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from sslnl.encoders import runner
from sslnl.encoders.pooling import Spans, cut_windows, pool, window_for
from sslnl.encoders.protocol import Encoder, Samples
from sslnl.encoders.store import Rows, Store
from sslnl.evaluate_metrics.measure import Reduction
from sslnl.util.cache import cache_path
from sslnl.util.errors import OutOfMemoryError, SslnlError
from sslnl.util.files import check_free_space, digest
from sslnl.util.wording import count, some

# Raise this with any change to decoding, resampling, windows, taps or pooling.
FORMAT_VERSION = 3
_ALL_CORES_OVER_SECONDS = 60
_ITEMS_IN_A_JOB = 256  # at most, where each is its own context
_JOBS_AT_LEAST = 16  # so that a small sample keeps all cores busy

Context = Literal["recording", "item"]  # what the model hears of an item
AudioReader = Callable[[Path, int, int], Iterable[Samples]]  # path, rate, channel -> blocks


class _Window(NamedTuple):
    """What goes through the model at once, in samples."""

    path: Path
    channel: int
    recording: str
    start: int
    end: int
    spans: Spans  # of its items, from its start


class _Job(NamedTuple):
    group: str  # in the store
    keys: list[bytes]  # of the items, in the windows' order
    windows: list[_Window]
    alone: bool = False

    def samples(self) -> int:
        return sum(window.end - window.start for window in self.windows)


def vector_folder(encoder: Encoder) -> Path:
    return cache_path("vectors", encoder.key[:32])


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

    Pooled vectors are kept for every layer down to the deepest one asked for, and frames only for those asked for.
    `name` is the model's, for messages.
    """
    starts = np.rint(items["start_time"].to_numpy() * encoder.rate)
    if context == "item":  # items of one duration get one length, so that they can share a batch
        ends = starts + np.rint((items["end_time"] - items["start_time"]).round(9).to_numpy() * encoder.rate)
        groups = pd.Series("items", items.index)
    else:
        ends, groups = np.rint(items["end_time"].to_numpy() * encoder.rate), items["audio"].str[:16]
    audio = [int(text[:15], 16) for text in items["audio"]]
    numbers = np.column_stack(
        [audio, items["channel"].to_numpy(np.int64), starts.astype(np.int64), ends.astype(np.int64)]
    )
    keys = [row.tobytes() for row in numbers]
    store = Store(vector_folder(encoder) / digest(FORMAT_VERSION, pooling, context)[:16], keys, layers, set(groups))
    if not store.missing:
        return store

    todo = items.assign(key=pd.Series(keys, items.index, object), start=numbers[:, 2], end=numbers[:, 3], group=groups)
    todo = todo.iloc[list(store.missing.values())].sort_values(["audio", "channel", "start", "end"])
    jobs = _jobs_of_items(todo) if context == "item" else _jobs_of_recordings(todo, encoder)
    depth = 1 + max(encoder.layers.index(layer) for layer in layers)
    kept = [layer for layer in encoder.layers[:depth] if pooling != "none" or layer in layers]
    work = _Encoding(read_audio, depth, kept, pooling, encoder.batch_seconds if context == "item" else 0, context)
    finished = itertools.count()

    def keep(job: _Job, rows: dict[str, Rows]) -> None:
        _check_finite(rows, name, job)
        if next(finished) == 0:
            store.folder.mkdir(parents=True, exist_ok=True)
            needed = _bytes_needed(rows, job, jobs, pooling)
            check_free_space(store.folder, needed, f"Keeping the vectors of {count(len(todo), 'item')}")
        store.put(job.group, job.keys, rows)

    # The number of threads moves a vector's last bit, so it may depend on the recording alone, not on the others.
    for alone in (True, False):
        chosen = sorted((job for job in jobs if job.alone == alone), key=_Job.samples, reverse=True)
        runner.run(encoder, work, chosen, keep, f"Encoding with {name}", size=_Job.samples, alone=alone)
    return store


def _jobs_of_recordings(items: pd.DataFrame, encoder: Encoder) -> list[_Job]:
    """A job for each recording and channel. Only windows that hold an item are run."""
    jobs = []
    for (_, channel), rows in items.groupby(["audio", "channel"]):
        path, seconds, spans = (
            rows["path"].iloc[0],
            rows["recording_seconds"].iloc[0],
            rows[["start", "end"]].to_numpy(),
        )
        rows_in = defaultdict(list)
        for row, (start, end) in enumerate(spans.tolist()):
            rows_in[window_for(encoder, start, end, int(seconds * encoder.rate + 0.5))].append(row)
        in_order, keys = sorted(rows_in.items()), rows["key"].tolist()
        windows = [
            _Window(path, int(channel), rows["recording"].iloc[0], start, end, spans[inside] - start)
            for (start, end), inside in in_order
        ]
        keys = [keys[row] for _, inside in in_order for row in inside]
        jobs.append(_Job(rows["group"].iloc[0], keys, windows, seconds > _ALL_CORES_OVER_SECONDS))
    return jobs


def _jobs_of_items(items: pd.DataFrame) -> list[_Job]:
    whole = {length: np.array([[0, length]]) for length in set(items["end"] - items["start"])}
    windows = [
        _Window(path, channel, recording, start, end, whole[end - start])
        for path, channel, recording, start, end in items[["path", "channel", "recording", "start", "end"]].to_numpy()
    ]
    keys, step = items["key"].tolist(), min(_ITEMS_IN_A_JOB, max(8, math.ceil(len(items) / _JOBS_AT_LEAST)))
    return [_Job("items", keys[i : i + step], windows[i : i + step]) for i in range(0, len(items), step)]


@dataclass
class _Encoding:
    """The work on one job."""

    read_audio: AudioReader
    depth: int
    layers: list[str]
    pooling: Reduction
    batch_seconds: float  # halved whenever a batch does not fit
    context: Context

    def __call__(self, encoder: Encoder, passes: Executor, job: _Job) -> dict[str, Rows]:
        parts: list[dict[str, Rows]] = []
        for length, equal in itertools.groupby(self._decoded(encoder, job), lambda pair: len(pair[0])):
            while batch := list(itertools.islice(equal, max(1, int(self.batch_seconds * encoder.rate / length)))):
                parts += passes.submit(self._pooled, encoder, batch).result()
        if self.pooling == "none":
            return {layer: [frames for part in parts for frames in part[layer]] for layer in self.layers}
        return {layer: np.concatenate([part[layer] for part in parts]) for layer in self.layers}

    def _decoded(self, encoder: Encoder, job: _Job) -> Iterator[tuple[Samples, Spans]]:
        """Each window's samples with its spans. A recording is decoded once, as a stream."""
        for (path, channel), group in itertools.groupby(job.windows, lambda window: window[:2]):
            windows = list(group)
            cuts = cut_windows(self.read_audio(path, encoder.rate, channel), [(w.start, w.end) for w in windows])
            for window, audio in zip(windows, cuts, strict=True):
                # At another rate, rounding may cost an item its last sample.
                length = window.end - window.start if self.context == "item" else len(audio)
                yield np.pad(audio, (0, max(length, encoder.min_samples) - len(audio))), window.spans

    def _pooled(self, encoder: Encoder, batch: list[tuple[Samples, Spans]]) -> list[dict[str, Rows]]:
        try:
            frames = encoder.frames(np.stack([audio for audio, _ in batch]), self.depth)
        except OutOfMemoryError:
            if len(batch) == 1:
                raise
        else:
            layers = [
                layer for layer in zip(encoder.layers, encoder.hops, frames, strict=False) if layer[0] in self.layers
            ]
            return [
                {layer: pool(all_frames[i], spans, hop, self.pooling) for layer, hop, all_frames in layers}
                for i, (_, spans) in enumerate(batch)
            ]
        half = len(batch) // 2  # outside the handler, whose error keeps the failed pass's memory
        self.batch_seconds = half * len(batch[0][0]) / encoder.rate
        return self._pooled(encoder, batch[:half]) + self._pooled(encoder, batch[half:])


def _check_finite(rows: dict[str, Rows], model: str, job: _Job) -> None:
    for layer, values in rows.items():
        if not all(np.isfinite(array).all() for array in (values if isinstance(values, list) else [values])):
            names = sorted({window.recording for window in job.windows})
            raise SslnlError(
                f"{model} gives NaN or infinity in layer {layer} on {some(names, 1)}. Its weights may have diverged: "
                "use another checkpoint, or ask for earlier layers with --layers."
            )


def _bytes_needed(rows: dict[str, Rows], done: _Job, jobs: list[_Job], pooling: Reduction) -> int:
    """For all jobs, going by one. Frames grow with the items' length, and vectors with their number."""

    def size(job: _Job) -> int:
        return sum(int(np.diff(w.spans).sum()) for w in job.windows) if pooling == "none" else len(job.keys)

    return sum(row.nbytes for values in rows.values() for row in values) * sum(map(size, jobs)) // max(1, size(done))
