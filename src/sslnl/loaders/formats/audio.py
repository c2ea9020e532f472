"""The audio reader: any usual format, at any rate and channel count."""

import hashlib
import io
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
import soxr
from joblib.externals.loky import get_reusable_executor
from numpy.typing import NDArray

from sslnl.loaders.eval_set import Recording
from sslnl.loaders.formats.decoders import opened
from sslnl.loaders.speech import Clip
from sslnl.util.cache import get_cached, put_cached
from sslnl.util.errors import BadAudioError
from sslnl.util.files import digest, file_digest
from sslnl.util.progress import run_all, worker_count

FORMATS = "WAV, FLAC, MP3, Ogg, M4A, WebM or SPHERE"
MAX_HOURS = 10
CLIP_RATE = 16_000
END_TOLERANCE = 0.03  # seconds: aligners round up to their own frames, and decoders differ by a little
_SILENT = 2 / 2**15  # the dither of a 16-bit recording
_HEADERS_AT_ONCE = 500
_CHECK_VERSION = 2


class Header(NamedTuple):
    frames: int
    rate: int
    channels: int
    subtype: str


def check_recording(path: Path) -> Recording:
    """Decode a file in full, since headers survive damage. Cached by content."""
    content = file_digest(path)
    key = digest(content, _CHECK_VERSION)
    if not (facts := get_cached("recordings", key)):
        facts = _facts(path)
        put_cached("recordings", key, facts)
    return Recording(path, content, **facts | {"silent": tuple(facts["silent"])})


def check_recordings(paths: Iterable[Path], label: str) -> dict[Path, Recording | BadAudioError]:
    """Each file's facts, or what is wrong with it."""

    def check(path: Path) -> Recording | BadAudioError:
        try:
            return check_recording(path)
        except BadAudioError as error:
            return BadAudioError(path, error.reason)  # without the traceback, which holds on to samples
        except PermissionError:
            return BadAudioError(path, "may not be read. Check its permissions.")

    distinct = list(dict.fromkeys(paths))
    return dict(zip(distinct, run_all(check, distinct, label), strict=True))


def _facts(path: Path) -> dict[str, Any]:
    with opened(path) as sound:
        frames, peaks, samples = 0, np.zeros(1 + sound.channels), hashlib.sha256()
        for block in sound.blocks():
            if not np.isfinite(block).all():
                raise BadAudioError(path, "holds samples that are not numbers. Save it again from its source.")
            if (frames := frames + len(block)) > MAX_HOURS * 3600 * sound.rate:
                raise BadAudioError(path, f"lasts over {MAX_HOURS} hours. Cut it into shorter files.")
            peaks = np.maximum(peaks, [np.abs(_mono(block, channel)).max() for channel in range(len(peaks))])
            samples.update(np.ascontiguousarray(block).data)
    if not frames:
        raise BadAudioError(path, "holds no samples. Save it again from its source.")
    silent = np.flatnonzero(peaks <= _SILENT).tolist()
    return {"seconds": frames / sound.rate, "channels": sound.channels, "silent": silent, "sound": samples.hexdigest()}


def read_audio(path: Path, rate: int, channel: int = 0) -> Iterator[NDArray[np.float32]]:
    """Mono samples at `rate`, block by block: one channel, counted from 1, or with 0 the mean of all."""
    with opened(path) as sound:
        if channel > sound.channels:
            raise BadAudioError(path, f"has no channel {channel}. Replace it with the whole stereo recording.")
        mono = (_mono(block, channel) for block in sound.blocks())
        if sound.rate == rate:
            yield from mono
        else:
            resampler = soxr.ResampleStream(sound.rate, rate, 1)
            yield from map(resampler.resample_chunk, mono)
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def read_clip(clip: Clip, rate: int) -> NDArray[np.float32]:
    """A clip's mono samples at `rate`."""
    if clip.span is None:
        return np.concatenate([np.zeros(0, np.float32), *read_audio(clip.path, rate, clip.channel)])
    with opened(clip.path) as sound:
        first, last = (round(time * sound.rate) for time in clip.span)
        block = sound.stretch(first, last)
        if clip.channel > sound.channels or len(block) < last - first - END_TOLERANCE * sound.rate:
            raise BadAudioError(
                clip.path,
                f"has no channel {clip.channel} up to {clip.span[1]:.2f} s, which {clip.name} needs. "
                "Replace it with the whole stereo recording.",
            )
        return soxr.resample(_mono(block, clip.channel), sound.rate, rate)


def encoded(clip: Clip, form: str = "WAV", *, at_most: int | None = None) -> bytes:
    """A clip as a 16-bit mono file at 16 kHz, of `at_most` so many samples."""
    samples = read_clip(clip, CLIP_RATE)
    if not (len(samples) and np.isfinite(samples).all()):
        raise BadAudioError(clip.path, f"holds no samples for {clip.name}, or NaN. Save it again from its source.")
    soundfile.write(file := io.BytesIO(), samples[:at_most].clip(-1, 1), CLIP_RATE, "PCM_16", format=form)
    return file.getvalue()


def clip_bytes(clip: Clip) -> bytes:
    """A clip as a file of its own. A whole recording keeps its bytes."""
    return encoded(clip) if clip.span else clip.path.read_bytes()


def stated_seconds(clip: Clip) -> float:
    """A clip's length, from the file's header where it has one."""
    if clip.span:
        return clip.span[1] - clip.span[0]
    header = read_header(clip.path)
    return header.frames / header.rate


def stated_lengths(clips: Sequence[Clip]) -> list[float]:
    """`stated_seconds` of many clips. One that cannot be opened has none."""
    headers = read_headers({str(clip.path) for clip in clips if not clip.span}, "Reading lengths")
    whole = {path: 0 if isinstance(h, str) else h.frames / h.rate for path, h in headers.items()}
    return [stated_seconds(clip) if clip.span else whole[str(clip.path)] for clip in clips]


def read_header(path: Path | str) -> Header:
    with opened(path) as sound:
        return Header(sound.length(), sound.rate, sound.channels, sound.subtype)


def read_headers(paths: Collection[str], label: str) -> dict[str, Header | str]:
    """Each file's header, or what is wrong with it. Many take processes, since soundfile opens one file at a time."""
    names = list(paths)
    parts = [names[start : start + _HEADERS_AT_ONCE] for start in range(0, len(names), _HEADERS_AT_ONCE)]
    work: Callable[[list[str]], list[Header | str]] = _headers
    if len(parts) > 20:
        pool = get_reusable_executor(worker_count())
        work = lambda part: pool.submit(_headers, part).result()  # noqa: E731
    return dict(zip(names, itertools.chain.from_iterable(run_all(work, parts, label)), strict=True))


def _headers(paths: list[str]) -> list[Header | str]:
    headers: list[Header | str] = []
    for path in paths:
        try:
            headers.append(read_header(path))
        except (BadAudioError, OSError) as error:
            headers.append(str(error))
    return headers


def _mono(block: NDArray[np.float32], channel: int) -> NDArray[np.float32]:
    return block[:, channel - 1].copy() if channel else block.mean(axis=1)
