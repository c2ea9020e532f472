"""Every frame of some recordings on disk: a folder for each layer, with a `.pt` file for each recording."""

import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rich import filesize

from sslnl.encoders.given.endings import file_names
from sslnl.encoders.jobs import Job, Window, channels_of, job_of_all_frames
from sslnl.encoders.passes import Passes, run_jobs
from sslnl.encoders.pooling import frames_between, on_host
from sslnl.encoders.protocol import Encoder, Hop
from sslnl.loaders.formats.audio import read_audio
from sslnl.loaders.formats.feature_files import read_array
from sslnl.util.errors import SslnlError
from sslnl.util.files import atomic, check_free_space
from sslnl.util.progress import tell
from sslnl.util.wording import count, duration


@dataclass(frozen=True)
class FrameFolder(Mapping[str, NDArray[Any]]):
    """One layer's frames by their file's name, each read when it is asked for."""

    folder: Path
    names: Mapping[str, object]

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.names:
            raise KeyError(name)
        return read_array(self.folder / f"{name}.pt")

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def save_frames(
    folder: Path, encoder: Encoder, items: pd.DataFrame, layers: list[str], model: str
) -> dict[str, FrameFolder]:
    """Of the items' recordings. Those that the folder has already are not run again. `model` is its name."""
    names = file_names(channels_of(items.drop_duplicates(["recording", "channel"])))
    jobs = [job_of_all_frames(name, channel, encoder) for channel, name in names.items()]
    todo = [job for job in jobs if not all(path.exists() for path in _paths(folder, layers, job).values())]
    passes = Passes(model, read_audio, layers, _of_spans)

    def check_written(job: Job, _: None) -> None:
        if not all(path.exists() for path in _paths(folder, layers, job).values()):
            raise SslnlError(f"Another machine has no {folder}. Give a folder that all machines share.")

    if todo:
        size, hours = _size(encoder, passes, todo), sum(job.windows[0].source.recording_seconds for job in todo) / 3600
        what = f"Every frame of {count(len(layers), 'layer')} for {count(len(todo), 'recording')} ({duration(hours)})"
        check_free_space(folder, size, what, "choose fewer --layers")
        tell(f"{what} takes {filesize.decimal(size)}.")
        run_jobs(encoder, partial(_write, passes, folder.absolute()), todo, check_written, model)
    return {layer: FrameFolder(folder / layer, dict.fromkeys(names.values())) for layer in layers}


def _paths(folder: Path, layers: list[str], job: Job) -> dict[str, Path]:
    return {layer: folder / layer / f"{job.group}.pt" for layer in layers}


def _of_spans(frames: dict[str, Any], window: Window, hops: dict[str, Hop]) -> dict[str, Any]:
    return {layer: _of_span(of_layer, window, hops[layer]) for layer, of_layer in frames.items()}


def _of_span(frames: Any, window: Window, hop: Hop) -> NDArray[Any]:
    """The frames that this window adds."""
    first, last = (window.spans[0] + window.start).tolist()
    frames = on_host(frames[frames_between(first, None if last == window.end else last, window.start, hop)])
    return np.array(frames[:, None] if frames.ndim == 1 else frames, order="C")  # fastabx takes units as frames x 1


def _size(encoder: Encoder, passes: Passes, jobs: list[Job]) -> int:
    """In bytes, going by the width of the first frames of the shortest recording."""
    with encoder.running(), ThreadPoolExecutor(1) as threads:
        first_window = next(passes.of(encoder, threads, min(jobs, key=Job.samples)))
    n_samples = sum(job.windows[0].source.n_samples(encoder.rate) for job in jobs)
    hops = dict(zip(encoder.layers, encoder.hops, strict=True))
    return round(sum(n_samples / hops[layer] * frames[0].nbytes for layer, frames in first_window.items()))


def _write(passes: Passes, folder: Path, encoder: Encoder, threads: Executor, job: Job) -> None:
    """The windows of a long recording gather on disk, so that memory does not grow with its length."""
    import torch  # takes seconds

    with ExitStack() as stack:
        gathered: dict[str, Any] = {}
        for layers in passes.of(encoder, threads, job):
            passes.check_finite(layers, job)
            if len(job.windows) > 1:
                for layer, part in layers.items():
                    if layer not in gathered:
                        gathered[layer] = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                    gathered[layer].write(part)
        for layer, path in _paths(folder, passes.layers, job).items():
            frames: Any = layers[layer]
            if gathered:
                gathered[layer].flush()
                frames = np.memmap(gathered[layer], frames.dtype).reshape(-1, frames.shape[1])
            with atomic(path) as file:
                torch.save(torch.from_numpy(frames), file)
