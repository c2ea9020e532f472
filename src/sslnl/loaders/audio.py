"""The audio reader: WAV, FLAC, MP3 and Ogg, at any rate and channel count."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from sslnl.core.cache import recall, remember
from sslnl.core.corpus import Recording
from sslnl.core.errors import BadAudioError
from sslnl.core.files import digest, file_digest

MAX_HOURS = 10
_BLOCK = 2**20
_CHECK_VERSION = 1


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
        mono = (block[:, channel - 1].copy() if channel else block.mean(axis=1) for block in _blocks(sound))
        if sound.samplerate == rate:
            yield from mono
        else:
            resampler = soxr.ResampleStream(sound.samplerate, rate, 1)
            yield from map(resampler.resample_chunk, mono)
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


class _Stream(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, which restarts the MP3 and Opus decoders."""

    def seekable(self) -> bool:
        return False


@contextmanager
def _open(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with _Stream(path) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise BadAudioError(
            path, f"cannot be decoded ({reason}). Replace it with a whole WAV, FLAC, MP3 or Ogg file."
        ) from error


def _blocks(sound: soundfile.SoundFile) -> Iterator[NDArray[np.float32]]:
    while len(block := sound.read(_BLOCK, dtype="float32", always_2d=True)):
        yield block
