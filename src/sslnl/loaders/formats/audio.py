"""The audio reader: WAV, FLAC, MP3 and Ogg, at any rate and channel count."""

import io
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from joblib.externals.loky import get_reusable_executor
from numpy.typing import NDArray

from sslnl.core.cache import recall, remember
from sslnl.core.corpus import Recording
from sslnl.core.errors import BadAudioError
from sslnl.core.files import digest, file_digest
from sslnl.core.progress import run_all, worker_count
from sslnl.core.speech import Clip

SUFFIXES = (".wav", ".flac", ".aiff", ".aif", ".ogg", ".opus", ".mp3")  # lossless first
MAX_HOURS = 10
CLIP_RATE = 16_000
END_TOLERANCE = 0.03  # seconds: aligners round up to their own frames, and decoders differ by a little
_BLOCK = 2**20
_HEADERS_AT_ONCE = 2000
_CHECK_VERSION = 1


class Header(NamedTuple):
    frames: int
    rate: int
    channels: int
    subtype: str


def check_recording(path: Path) -> Recording:
    """Decode a file in full, since headers survive damage and misstate an MP3's length. Cached by content."""
    content = file_digest(path)
    key = digest(content, _CHECK_VERSION)
    if not (facts := recall("recordings", key)):
        with _open(path) as sound:
            frames, heard = 0, False
            for block in _blocks(sound):
                if not np.isfinite(block).all():
                    raise BadAudioError(path, "holds samples that are not numbers. Save it again from its source.")
                frames, heard = frames + len(block), heard or bool(block.any())
                if frames > MAX_HOURS * 3600 * sound.samplerate:
                    raise BadAudioError(path, f"lasts over {MAX_HOURS} hours. Cut it into shorter files.")
            if not frames:
                raise BadAudioError(path, "holds no samples. Save it again from its source.")
            facts = {"seconds": frames / sound.samplerate, "channels": sound.channels, "silent": not heard}
        remember("recordings", key, facts)
    return Recording(path, content, **facts)


def read_audio(path: Path, rate: int, channel: int = 0) -> Iterator[NDArray[np.float32]]:
    """Mono samples at `rate`, block by block: one channel, counted from 1, or with 0 the mean of all."""
    with _open(path) as sound:
        mono = (_mono(block, channel) for block in _blocks(sound))
        if sound.samplerate == rate:
            yield from mono
        else:
            resampler = soxr.ResampleStream(sound.samplerate, rate, 1)
            yield from map(resampler.resample_chunk, mono)
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def read_clip(clip: Clip, rate: int) -> NDArray[np.float32]:
    """A clip's mono samples at `rate`."""
    if clip.span is None:
        return np.concatenate([np.zeros(0, np.float32), *read_audio(clip.path, rate, clip.channel)])
    with _open(clip.path, soundfile.SoundFile) as sound:
        first, last = (round(time * sound.samplerate) for time in clip.span)
        if clip.channel > sound.channels or last > sound.frames + END_TOLERANCE * sound.samplerate:
            raise BadAudioError(
                clip.path,
                f"has no channel {clip.channel} up to {clip.span[1]:.2f} s, which {clip.name} needs. "
                "Replace it with the whole stereo recording.",
            )
        sound.seek(min(first, sound.frames))
        block = sound.read(last - first, dtype="float32", always_2d=True)
        return soxr.resample(_mono(block, clip.channel), sound.samplerate, rate)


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
    """A clip's length, going by the file's header."""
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
    with _open(path) as sound:
        return Header(sound.frames, sound.samplerate, sound.channels, sound.subtype)


def read_headers(paths: Collection[str], label: str) -> dict[str, Header | str]:
    """Each file's header, or what is wrong with it. Many take processes, since soundfile opens one file at a time."""
    names = list(paths)
    parts = [names[start : start + _HEADERS_AT_ONCE] for start in range(0, len(names), _HEADERS_AT_ONCE)]
    work: Callable[[list[str]], list[Header | str]] = _headers
    if len(parts) > 5:
        pool = get_reusable_executor(worker_count())
        work = lambda part: pool.submit(_headers, part).result()  # noqa: E731
    return dict(zip(names, itertools.chain.from_iterable(run_all(work, parts, label)), strict=True))


def _headers(paths: list[str]) -> list[Header | str]:
    found: list[Header | str] = []
    for path in paths:
        try:
            found.append(read_header(path))
        except BadAudioError as error:
            found.append(str(error))
    return found


class _Stream(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, which restarts the MP3 and Opus decoders."""

    def seekable(self) -> bool:
        return False


@contextmanager
def _open(path: Path | str, kind: type[soundfile.SoundFile] = _Stream) -> Iterator[soundfile.SoundFile]:
    try:
        with kind(path) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise BadAudioError(
            path, f"cannot be decoded ({reason}). Replace it with a whole WAV, FLAC, MP3 or Ogg file."
        ) from error


def _mono(block: NDArray[np.float32], channel: int) -> NDArray[np.float32]:
    return block[:, channel - 1].copy() if channel else block.mean(axis=1)


def _blocks(sound: soundfile.SoundFile) -> Iterator[NDArray[np.float32]]:
    while len(block := sound.read(_BLOCK, dtype="float32", always_2d=True)):
        yield block
