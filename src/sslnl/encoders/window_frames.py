"""Every frame of some windows of audio: on disk for a group of layers, and in memory for one layer at a time."""

import math
import os
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
from filelock import FileLock
from numpy.typing import NDArray
from rich import filesize

from sslnl.encoders.embeddings import embed, store_folder
from sslnl.encoders.given.saved import SavedFeatures
from sslnl.encoders.jobs import Channel, channels_of
from sslnl.encoders.passes import AudioReader
from sslnl.encoders.pooling import frames_between, on_host, tiling_windows, window_for
from sslnl.encoders.protocol import Encoder, Hop
from sslnl.encoders.store import Store
from sslnl.loaders.formats.tables import to_number
from sslnl.util.errors import SslnlError
from sslnl.util.progress import tell

_DISK_GB = 20  # unless $SSLNL_FRAMES_GB says otherwise
_OF_A_WINDOW = [*Channel._fields, "audio", "start", "end"]  # the last two in samples


class LayerFrames(NamedTuple):
    frames: NDArray[Any]  # of all windows: frames x dimensions, or units
    starts: NDArray[np.int64]  # of each window, in frames
    lengths: NDArray[np.int64]
    windows: pd.DataFrame
    hop: Hop
    lead: int
    rate: int

    def of_recordings(self) -> list[NDArray[np.int64]]:
        """For windows from `windows_of_recordings`: each recording's rows of the frames, in the order of time."""
        rows = []
        for _, windows in self.windows.groupby("number"):
            parts, firsts = [], windows["first"].tolist()
            for i, start, first, last in zip(windows.index, windows["start"], firsts, [*firsts[1:], None], strict=True):
                parts.append(self.starts[i] + np.arange(self.lengths[i])[frames_between(first, last, start, self.hop)])
            rows.append(np.concatenate(parts))
        return rows


def windows_of_items(items: pd.DataFrame, encoder: Encoder) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """The windows in which some item is most central, and the number of each item's."""
    starts, ends = (np.rint(items[name].to_numpy() * encoder.rate).astype(int) for name in ("start_time", "end_time"))
    n_samples = (items["recording_seconds"].to_numpy() * encoder.rate + 0.5).astype(int)
    spans = np.column_stack([np.zeros_like(n_samples), n_samples])
    for i in np.flatnonzero(n_samples > encoder.whole_up_to * encoder.rate):
        spans[i] = window_for(encoder, int(starts[i]), int(ends[i]), int(n_samples[i]))
    table = items.assign(start=spans[:, 0], end=spans[:, 1])
    numbers = table.groupby(["audio", "channel", "start"], sort=False).ngroup()
    return table.loc[~numbers.duplicated().to_numpy(), _OF_A_WINDOW].reset_index(drop=True), numbers.to_numpy()


def windows_of_recordings(recordings: pd.DataFrame, encoder: Encoder) -> pd.DataFrame:
    """They cover each recording, and have its `number` and the `first` sample that they are most central to."""
    rows = [
        (*channel, audio, *window, number)
        for number, (channel, audio) in enumerate(zip(channels_of(recordings), recordings["audio"], strict=True))
        for window in tiling_windows(encoder, channel.n_samples(encoder.rate))
    ]
    return pd.DataFrame(rows, columns=[*_OF_A_WINDOW, "first", "number"])


class WindowFrames:
    """A group's frames stay in the cache until it has been scored, so that a run that was stopped resumes."""

    def __init__(self, encoder: Encoder, windows: pd.DataFrame, read_audio: AudioReader, name: str) -> None:
        self.encoder, self.windows, self.read_audio, self.name = encoder, windows, read_audio, name
        self._store: Store | None = None

    def groups(self, layers: Sequence[str]) -> Iterator[list[str]]:
        """As many layers at a time as the bound on disk allows. Each group costs a forward pass."""
        if (largest := max(self.layer_bytes[layer] for layer in layers)) > psutil.virtual_memory().available:
            raise SslnlError(
                f"One layer of {self.name} takes {filesize.decimal(largest)} on these recordings, which is more "
                "memory than is free. Give a part of the corpus."
            )
        if isinstance(self.encoder, SavedFeatures):
            yield list(layers)
            return
        folder = store_folder(self.encoder, "none", "item")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            held = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
            groups = self._within(layers, min(_disk_bound(), 0.8 * (shutil.disk_usage(folder.parent).free + held)))
            if len(groups) > 1:
                size = filesize.decimal(sum(self.layer_bytes[layer] for layer in layers))
                tell(f"The frames of {self.name} take {size}, so its layers go in {len(groups)} groups.")
            for group in groups:
                rate = self.encoder.rate
                items = self.windows.assign(
                    start_time=self.windows["start"] / rate, end_time=self.windows["end"] / rate
                )
                self._store = embed(
                    self.encoder, items, self.read_audio, layers=group, name=self.name, pooling="none", context="item"
                )
                yield group
                shutil.rmtree(folder, ignore_errors=True)

    @cached_property
    def layer_bytes(self) -> dict[str, int]:
        """At most."""
        return {layer: int(self._most_frames(layer).sum()) * size for layer, size in self._frame_bytes().items()}

    def __getitem__(self, layer: str) -> LayerFrames:
        """Filled a window at a time, so that the layer is never in memory twice."""
        most, frames, end = self._most_frames(layer), None, 0
        starts, lengths = np.zeros_like(most), np.zeros_like(most)
        for window, values in self._each_window(layer):
            if frames is None:
                frames = np.empty((most.sum(), *values.shape[1:]), values.dtype)
            starts[window], lengths[window] = end, min(len(values), most[window])
            end += lengths[window]
            frames[starts[window] : end] = values[: lengths[window]]
        assert frames is not None
        encoder = self.encoder
        return LayerFrames(frames[:end], starts, lengths, self.windows, self._hop(layer), encoder.lead, encoder.rate)

    def _each_window(self, layer: str) -> Iterator[tuple[int, NDArray[Any]]]:
        if isinstance(self.encoder, SavedFeatures):
            for window, channel in enumerate(channels_of(self.windows)):
                yield window, self.encoder.read(channel, [layer])[layer]
        elif self._store:
            for windows, arrays in self._store.in_parts(layer):
                yield from zip(windows, arrays, strict=True)

    def _hop(self, layer: str) -> Hop:
        return self.encoder.hops[self.encoder.layers.index(layer)]

    def _most_frames(self, layer: str) -> NDArray[np.int64]:
        """In each window. Any further frame would lie after its end."""
        hop, n_samples = self._hop(layer), (self.windows["end"] - self.windows["start"]).to_numpy() + self.encoder.lead
        return -(-n_samples * hop.denominator // hop.numerator)

    def _frame_bytes(self) -> dict[str, int]:
        encoder = self.encoder
        if isinstance(encoder, SavedFeatures):
            return encoder.frame_bytes
        noise = np.random.default_rng(0).normal(0, 0.1, (1, max(encoder.rate, encoder.min_samples))).astype(np.float32)
        with encoder.running():
            frames = encoder.frames(noise, len(encoder.layers))
        return {layer: on_host(x[0, :1]).nbytes for layer, x in zip(encoder.layers, frames, strict=True)}

    def _within(self, layers: Sequence[str], bound: float) -> list[list[str]]:
        groups: list[list[str]] = []
        size = math.inf
        for layer in layers:
            if (size := size + self.layer_bytes[layer]) > bound:
                groups.append([])
                size = self.layer_bytes[layer]
            groups[-1].append(layer)
        return groups


def _disk_bound() -> float:
    if not 0 <= (gb := to_number(text := os.environ.get("SSLNL_FRAMES_GB", "").strip() or str(_DISK_GB))) < math.inf:
        raise SslnlError(f"SSLNL_FRAMES_GB is {text!r}. Give gigabytes, such as {_DISK_GB}.")
    return gb * 1e9
