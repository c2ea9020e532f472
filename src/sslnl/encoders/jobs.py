"""Items as jobs for the runner: the windows of audio that go through the model, and the items' spans in them."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sslnl.encoders.pooling import Spans, tiling_windows, window_for
from sslnl.encoders.protocol import Encoder

SEVERAL = "several"  # the group of a job of several recordings

_ALL_CORES_OVER_SECONDS = 60
_ITEMS_IN_A_JOB = 256  # at most, where each is its own context
_JOBS_AT_LEAST = 16  # so that a small sample keeps all cores busy


class Channel(NamedTuple):
    """One channel of one recording. The fields are columns of the items."""

    recording: str
    path: Path
    channel: int
    recording_seconds: float

    def n_samples(self, rate: int) -> int:
        return int(self.recording_seconds * rate + 0.5)


class Window(NamedTuple):
    """What goes through the model at once, in samples."""

    source: Channel
    start: int
    end: int
    spans: Spans  # of its items, from its start


class Job(NamedTuple):
    group: str  # what its outcome is kept under
    keys: list[bytes]  # of the items, in the windows' order
    windows: list[Window]
    alone: bool = False  # it takes all cores

    def samples(self) -> int:
        return sum(window.end - window.start for window in self.windows)


def channels_of(items: pd.DataFrame) -> list[Channel]:
    """Each item's."""
    return [Channel(*row) for row in items[list(Channel._fields)].itertuples(index=False)]


def jobs_of_recordings(items: pd.DataFrame, encoder: Encoder) -> list[Job]:
    """A job for each recording and channel. Only windows that hold an item are run."""
    jobs, sources, keys = [], channels_of(items), items["key"].tolist()
    spans, groups = items[["start", "end"]].to_numpy(), items["group"].tolist()
    for rows in items.groupby(["audio", "channel"]).indices.values():
        source = sources[rows[0]]
        rows_in: dict[tuple[int, int], list[Any]] = defaultdict(list)
        for row, (start, end) in zip(rows, spans[rows].tolist(), strict=True):
            rows_in[window_for(encoder, start, end, source.n_samples(encoder.rate))].append(row)
        in_order = sorted(rows_in.items())
        windows = [Window(source, start, end, spans[inside] - start) for (start, end), inside in in_order]
        in_windows = [keys[row] for _, inside in in_order for row in inside]
        jobs.append(Job(groups[rows[0]], in_windows, windows, _is_long(source)))
    return jobs


def in_batches(jobs: list[Job], max_samples: float) -> list[Job]:
    """Those of one window are joined with others of about their length, up to `max_samples` with the padding."""
    batches: list[list[Job]] = []
    for job in sorted((job for job in jobs if len(job.windows) == 1), key=Job.samples, reverse=True):
        if not batches or (len(batches[-1]) + 1) * batches[-1][0].samples() > max_samples:
            batches.append([])
        batches[-1].append(job)
    joined = (
        Job(SEVERAL, [key for job in batch for key in job.keys], [job.windows[0] for job in batch]) for batch in batches
    )
    return [*(job for job in jobs if len(job.windows) > 1), *joined]


def jobs_of_items(items: pd.DataFrame, max_samples: float) -> list[Job]:
    """Each item is a window. A job has up to `max_samples`, or else one item."""
    whole = {length: np.array([[0, length]]) for length in set(items["end"] - items["start"])}
    windows = [
        Window(source, start, end, whole[end - start])
        for source, start, end in zip(channels_of(items), items["start"], items["end"], strict=True)
    ]
    keys, step = items["key"].tolist(), min(_ITEMS_IN_A_JOB, max(8, math.ceil(len(items) / _JOBS_AT_LEAST)))
    step = max(1, int(min(step, max_samples / max(whole))))
    return [Job("items", keys[i : i + step], windows[i : i + step]) for i in range(0, len(items), step)]


def job_of_all_frames(name: str, source: Channel, encoder: Encoder) -> Job:
    """Each window has one span. Together they cover the recording once."""
    n_samples = source.n_samples(encoder.rate)
    tiles = tiling_windows(encoder, n_samples)
    lasts = [first for _, _, first in tiles[1:]] + [n_samples]
    windows = [
        Window(source, start, end, np.array([[first, last]]) - start)
        for (start, end, first), last in zip(tiles, lasts, strict=True)
    ]
    return Job(name, [], windows, _is_long(source))


def _is_long(source: Channel) -> bool:
    return source.recording_seconds > _ALL_CORES_OVER_SECONDS
