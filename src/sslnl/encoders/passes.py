"""A job's windows to their frames, by forward passes or from files, and at once to what is kept of those."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sslnl.encoders import runner
from sslnl.encoders.given.saved import SavedFeatures
from sslnl.encoders.jobs import Channel, Job, Window
from sslnl.encoders.pooling import cut_windows
from sslnl.encoders.protocol import Encoder, Hop, Samples
from sslnl.encoders.store import Rows
from sslnl.loaders.kept_audio import LONGEST_SECONDS, can_keep, decoded_once
from sslnl.util.errors import OutOfMemoryError, SslnlError
from sslnl.util.wording import some

AudioReader = Callable[[Path, int, int], Iterable[Samples]]  # path, rate, channel -> blocks
# Takes a window's frames, which may lie on a GPU, and the hops. Those and its outcome are by layer.
Reduce = Callable[[dict[str, Any], Window, dict[str, Hop]], dict[str, Rows]]
_Batch = list[tuple[Samples, Window]]


@dataclass
class Passes:
    model: str  # its name, for messages
    read_audio: AudioReader
    layers: list[str]
    reduce: Reduce
    batch_seconds: float = 0  # halved whenever a batch does not fit
    exact_lengths: bool = False  # at another rate, rounding may cost a window its last sample

    def of(self, encoder: Encoder, threads: Executor, job: Job) -> Iterator[dict[str, Rows]]:
        """For each window in turn, by layer."""
        if isinstance(encoder, SavedFeatures):
            for window in job.windows:
                yield self._reduced(encoder, encoder.read(window.source, self.layers), window)
            return
        for batch in self._batches(encoder, job):
            yield from threads.submit(self._forward, encoder, batch).result()

    def check_finite(self, rows: dict[str, Rows], job: Job) -> None:
        for layer, values in rows.items():
            if not all(np.isfinite(array).all() for array in (values if isinstance(values, list) else [values])):
                names = sorted({window.source.recording for window in job.windows})
                raise SslnlError(
                    f"{self.model} gives NaN or infinity in layer {layer} on {some(names, 1)}. Its weights may have "
                    "diverged: use another checkpoint, or ask for earlier layers with --layers."
                )

    def _batches(self, encoder: Encoder, job: Job) -> Iterator[_Batch]:
        batch: _Batch = []
        for audio, window in self._decoded(encoder, job):
            if batch and not self._fits(encoder, batch, len(audio)):
                yield batch
                batch = []
            batch.append((audio, window))
        if batch:
            yield batch

    def _fits(self, encoder: Encoder, batch: _Batch, length: int) -> bool:
        if length != len(batch[0][0]) and not encoder.takes_padding:
            return False
        return (len(batch) + 1) * max(length, _longest(batch)) <= self.batch_seconds * encoder.rate

    def _decoded(self, encoder: Encoder, job: Job) -> Iterator[tuple[Samples, Window]]:
        """A recording is decoded once, as a stream."""
        for source, group in itertools.groupby(job.windows, lambda window: window.source):
            windows, blocks = list(group), self._blocks(source, encoder.rate)
            for window, audio in zip(windows, cut_windows(blocks, [(w.start, w.end) for w in windows]), strict=True):
                length = window.end - window.start if self.exact_lengths else len(audio)
                yield np.pad(audio, (0, max(length, encoder.min_samples) - len(audio))), window

    def _blocks(self, source: Channel, rate: int) -> Iterable[Samples]:
        key, blocks = (source.path, source.channel, rate), self.read_audio(source.path, rate, source.channel)
        if source.recording_seconds > LONGEST_SECONDS or not can_keep(key):
            return blocks
        return [decoded_once(key, lambda: np.concatenate(list(blocks)))]

    def _forward(self, encoder: Encoder, batch: _Batch) -> list[dict[str, Rows]]:
        depth = 1 + max(map(encoder.layers.index, self.layers))
        audio = [stretch for stretch, _ in batch]
        try:
            if len(set(map(len, audio))) == 1:
                layers = encoder.frames(np.stack(audio), depth)
            else:
                layers = encoder.padded_frames(audio, depth)
        except OutOfMemoryError:
            if len(batch) == 1:
                raise
        else:
            frames = dict(zip(encoder.layers, layers, strict=False))
            return [
                self._reduced(encoder, {layer: frames[layer][i] for layer in self.layers}, window)
                for i, (_, window) in enumerate(batch)
            ]
        half = len(batch) // 2  # outside the handler, whose error keeps the failed pass's memory
        self.batch_seconds = half * _longest(batch) / encoder.rate
        return self._forward(encoder, batch[:half]) + self._forward(encoder, batch[half:])

    def _reduced(self, encoder: Encoder, frames: dict[str, Any], window: Window) -> dict[str, Rows]:
        hops = dict(zip(encoder.layers, encoder.hops, strict=True))
        return self.reduce({layer: frames[layer] for layer in self.layers}, window, hops)


def _longest(batch: _Batch) -> int:
    return max(len(audio) for audio, _ in batch)


def run_jobs(
    encoder: Encoder, work: runner.Work[Job, Any], jobs: Sequence[Job], keep: Callable[[Job, Any], object], name: str
) -> None:
    """The number of threads moves a vector's last bit, so it depends on the recording alone, not on the others."""
    for alone in (True, False):
        chosen = sorted((job for job in jobs if job.alone == alone), key=Job.samples, reverse=True)
        runner.run(encoder, work, chosen, keep, f"Encoding with {name}", size=Job.samples, alone=alone)
