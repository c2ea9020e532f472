"""Opening a recording: by libsndfile where its header gives its length, and otherwise by FFmpeg.

Both read a file that is cut short as if it were whole, so each is held to the length that the file states.
"""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import soundfile
from numpy.typing import NDArray

from sslnl.util.errors import BadAudioError

Block = NDArray[np.float32]  # samples x channels

_BLOCK = 2**20
_UNKNOWN_FRAMES = 2**62  # libsndfile gives more than this for a FLAC stream without a length
_UNKNOWN_BYTES = 2**31 - 2**25  # a WAV file that was written to a pipe states about 2 or 4 GB
_SHORT_CHUNK = re.compile(r"^ ?(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_SLACK_SECONDS = 0.25  # containers count a codec's delay and padding in different ways
_PREROLL_SECONDS = 1  # decoded before a stretch, since a frame depends on those before it
_CONTAINERS = "mp3,aac,mov,matroska,ogg,flac,wav,aiff,nistsphere,amr,asf,caf"  # no playlists, which open other files
_CUT_SHORT = "is cut short{}. Copy or download it again."


class Decoder(Protocol):
    rate: int
    channels: int
    subtype: str

    def length(self) -> int:
        """In frames, by the quickest way that can be trusted."""

    def blocks(self) -> Iterator[Block]:
        """All of it, in order."""

    def stretch(self, first: int, last: int) -> Block:
        """These frames, as far as it has them."""


@contextmanager
def opened(path: Path | str) -> Iterator[Decoder]:
    if not os.path.getsize(path):
        raise BadAudioError(path, "is empty. Copy or download it again.")
    with ExitStack() as stack:
        sound = None if str(path).lower().endswith(".mp3") else stack.enter_context(_by_libsndfile(path))
        try:
            if sound and _has_known_length(sound):
                yield _Libsndfile(path, sound)
            else:
                yield stack.enter_context(_by_ffmpeg(path))
        except soundfile.LibsndfileError as error:
            raise _undecodable(path, error.error_string.removeprefix("Error : ")) from error


class _Stream(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, which restarts the Opus decoder."""

    def seekable(self) -> bool:
        return False


def _by_libsndfile(path: Path | str) -> AbstractContextManager[soundfile.SoundFile | None]:
    try:
        return _Stream(path)
    except soundfile.LibsndfileError:
        return nullcontext()


def _has_known_length(sound: soundfile.SoundFile) -> bool:
    """libsndfile guesses an MP3's length, and stops there. In GSM it cannot go to a stretch."""
    return sound.format != "MP3" and 0 < sound.frames < _UNKNOWN_FRAMES and soundfile.SoundFile.seekable(sound)


class _Libsndfile:
    def __init__(self, path: Path | str, sound: soundfile.SoundFile) -> None:
        self.path, self.sound = path, sound
        self.rate, self.channels, self.subtype = sound.samplerate, sound.channels, sound.subtype
        log = sound.extra_info
        if "lacks an end-of-stream" in log:
            raise BadAudioError(path, _CUT_SHORT.format(""))
        if (chunk := _SHORT_CHUNK.search(log)) and 0 < int(chunk[2]) < int(chunk[1]) < _UNKNOWN_BYTES:
            seconds = sound.frames / self.rate
            _check_length(path, seconds, seconds * int(chunk[1]) / int(chunk[2]), slack=0.01)
        if frames := re.search(r"'ds64' chunk of (\d+)", log):  # RF64
            _check_length(path, sound.frames / self.rate, int(frames[1]) / self.rate, slack=0.01)
        if sound.format == "NIST":
            with open(path, "rb") as file:
                stated = re.search(rb"sample_count -i (\d+)", file.read(1024))
            # Some corpora count the samples of both channels.
            if stated and int(stated[1]) != sound.frames * self.channels:
                _check_length(path, sound.frames / self.rate, int(stated[1]) / self.rate, slack=0.01)

    def length(self) -> int:
        return int(self.sound.frames)

    def blocks(self) -> Iterator[Block]:
        return _blocks(self.path, self.sound, self.sound.frames)

    def stretch(self, first: int, last: int) -> Block:
        self.sound.seek(min(first, self.sound.frames))
        return self.sound.read(last - first, dtype="float32", always_2d=True)


@contextmanager
def _by_ffmpeg(path: Path | str) -> Iterator[_Ffmpeg]:
    import av  # slow to import, and most corpora are WAV or FLAC

    try:
        with av.open(f"file:{path}", options={"format_whitelist": _CONTAINERS}) as container:
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise BadAudioError(path, "holds no samples. Save it again from its source.")
            yield _Mp3(path, container) if container.format.name == "mp3" else _Ffmpeg(path, container)
    except PermissionError:
        raise
    except av.FFmpegError as error:
        raise _undecodable(path, str(error.strerror)) from error


class _Ffmpeg:
    subtype = "compressed"

    def __init__(self, path: Path | str, container: Any) -> None:
        self.path, self.container, self.stream = path, container, container.streams.audio[0]
        self.codec = self.stream.codec_context
        self.rate, self.channels = self.codec.sample_rate, self.codec.channels
        if not (self.rate and self.channels):
            raise _undecodable(path, "it states no sampling rate")

    def length(self) -> int:
        return sum(map(len, self.blocks()))

    def blocks(self) -> Iterator[Block]:
        parts, held, frames = [], 0, 0
        for _, part in self._decoded():
            parts.append(part)
            held, frames = held + len(part), frames + len(part)
            if held >= _BLOCK:
                yield np.concatenate(parts)
                parts, held = [], 0
        _check_length(self.path, frames / self.rate, self._stated_seconds())
        if parts:
            yield np.concatenate(parts)

    def stretch(self, first: int, last: int) -> Block:
        origin = self._origin()
        is_far = first > _PREROLL_SECONDS * self.rate
        if is_far:
            target = origin + first / self.rate - _PREROLL_SECONDS
            self.container.seek(int(target / self.stream.time_base), stream=self.stream)
        parts, position = [np.zeros((0, self.channels), np.float32)], None
        for time, part in self._decoded():
            if position is None:
                position = round((time - origin) * self.rate) if is_far else 0
            parts.append(part[max(0, first - position) : max(0, last - position)])
            if (position := position + len(part)) >= last:
                break
        return np.concatenate(parts)

    def _decoded(self) -> Iterator[tuple[float, Block]]:
        """Each frame with its time. A tag between or after an MP3's frames is no audio, and any other fault is."""
        import av

        as_floats: Any = av.AudioResampler("fltp", self.codec.layout, self.rate)
        fault = None
        for packet in self.container.demux(self.stream):
            if fault and packet.size:
                raise fault
            try:
                frames = packet.decode()
            except av.InvalidDataError as error:
                frames, fault = [], None if bytes(packet).startswith((b"ID3", b"TAG")) else error
            for frame in frames:
                if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.channels):
                    raise BadAudioError(self.path, "changes its rate or channels midway. Save it as WAV or FLAC.")
                for planar in [frame] if frame.format.name == "fltp" else as_floats.resample(frame):
                    planes = [np.frombuffer(plane, np.float32, planar.samples) for plane in planar.planes]
                    yield frame.time or 0, np.array(planes).T
        if fault and self.container.format.name != "mp3":
            raise BadAudioError(self.path, _CUT_SHORT.format(""))

    def _stated_seconds(self) -> float:
        """Zero where FFmpeg would only guess it from the bit rate."""
        kind = self.container.format.name
        if kind in ("aac", "amr", "wav") or (kind == "mp3" and not self.stream.start_time):  # no Xing header
            return 0
        if self.stream.duration:
            return float(self.stream.duration * self.stream.time_base)
        if len(self.container.streams) == 1:
            return (self.container.duration or 0) / 1e6
        tag = re.fullmatch(r"(\d+):(\d+):([\d.]+)", self.stream.metadata.get("DURATION", ""))  # beside a video
        return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) - self._origin() if tag else 0

    def _origin(self) -> float:
        return float((self.stream.start_time or 0) * self.stream.time_base)


class _Mp3(_Ffmpeg):
    def length(self) -> int:
        """Counting the packets takes a tenth of the time of decoding them."""
        packets = sum(packet.duration or 0 for packet in self.container.demux(self.stream))
        seconds, stated = float(packets * self.stream.time_base) - self._origin(), self._stated_seconds()
        _check_length(self.path, seconds, stated)
        is_padded = stated and 0 < seconds - stated < _SLACK_SECONDS
        return round((stated if is_padded else seconds) * self.rate)

    def blocks(self) -> Iterator[Block]:
        """By libsndfile where its guess of the length is enough, since its threads run side by side."""
        frames = self.length()
        with _by_libsndfile(self.path) as sound:
            if sound and 0 < frames <= sound.frames:
                yield from _blocks(self.path, sound, frames)
                return
        with _by_ffmpeg(self.path) as again:
            yield from _Ffmpeg.blocks(again)


def _blocks(path: Path | str, sound: soundfile.SoundFile, expected: int) -> Iterator[Block]:
    frames = 0
    while len(block := sound.read(_BLOCK, dtype="float32", always_2d=True)):
        frames += len(block)
        yield block
    _check_length(path, frames / sound.samplerate, expected / sound.samplerate)


def _check_length(path: Path | str, seconds: float, stated: float, slack: float = _SLACK_SECONDS) -> None:
    if seconds < stated - slack:
        raise BadAudioError(path, _CUT_SHORT.format(f": it has {seconds:.2f} of the {stated:.2f} s that it states"))


def _undecodable(path: Path | str, reason: str) -> BadAudioError:
    return BadAudioError(path, f"cannot be decoded ({reason.rstrip('.')}). Replace it with a whole audio file.")
