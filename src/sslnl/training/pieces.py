"""Clips -> pieces of 2 to 20 s in files that fairseq can read: mono, at 16 kHz."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sslnl.loaders.formats.audio import CLIP_RATE, Header, encoded, read_header, read_headers
from sslnl.loaders.speech import Clip
from sslnl.util.errors import BadAudioError
from sslnl.util.files import LOCK, atomic, digest, stamp
from sslnl.util.progress import run_all
from sslnl.util.wording import count, some

MIN_SECONDS, MAX_SECONDS = 2, 20
_AS_IT_IS = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+\.(wav|flac)")  # fits on a manifest's line
_AT_LEAST = 200  # clips in a round


class Piece(NamedTuple):
    clip: Clip
    file: str  # the clip's own, or one that is made for it
    samples: int
    rate: int  # of the clip's own file


def prepare(
    clips: Sequence[Clip], hours: float | None, folder: Path, name: str, seed: int
) -> tuple[list[Piece], list[str]]:
    """Pieces of seeded clips, up to the hours, and notes. Only those clips are opened, and none is converted twice.

    The clips' paths and `folder` are absolute.
    """
    waiting = [clips[index] for index in np.random.default_rng(seed).permutation(len(clips)).tolist()]
    wanted = math.inf if hours is None else hours * 3600 * CLIP_RATE
    pieces: list[Piece] = []
    faults: list[str] = []
    total, seen, short = 0, 0, 0

    def convert(piece: Piece) -> list[Piece]:
        try:
            return _made(piece, folder)
        except BadAudioError as error:
            faults.append(str(error))
            return []

    while seen < len(waiting) and total < wanted:
        # As many as the hours still take, going by the clips so far.
        n = len(waiting) if hours is None else max(_AT_LEAST, int((wanted - total) * seen / total) if total else seen)
        batch, seen = waiting[seen : seen + n], seen + n
        to_make: list[Piece] = []
        expected = total
        for piece in _planned(batch, folder, name, faults):
            if piece.samples < MIN_SECONDS * CLIP_RATE:
                short += 1
                continue
            (pieces if piece.file == str(piece.clip.path) else to_make).append(piece)
            if (expected := expected + piece.samples) >= wanted:
                break
        pieces += itertools.chain.from_iterable(run_all(convert, to_make, f"Converting {name}"))
        total = sum(piece.samples for piece in pieces)

    notes = [f"Passed over: {count(short, 'clip')} under {MIN_SECONDS} s."] if short else []
    if faults:
        notes.append(f"Passed over, as unusable: {count(len(faults), 'clip')}. {some(sorted(set(faults)), 3)}")
    if narrow := len({piece.clip.path for piece in pieces if piece.rate < CLIP_RATE}):
        notes.append(f"Sampled below 16 kHz, and resampled: {count(narrow, 'recording')}.")
    return sorted(pieces, key=lambda piece: (piece.clip.name, piece.clip.span or ())), notes


def _planned(clips: Sequence[Clip], folder: Path, name: str, faults: list[str]) -> Iterator[Piece]:
    """From the headers alone."""
    headers = read_headers({str(clip.path) for clip in clips}, f"Reading {name}")
    for clip in clips:
        if isinstance(header := headers[path := str(clip.path)], str):
            faults.append(header)
        elif _is_ready(header) and not clip.span and _AS_IT_IS.fullmatch(path):
            yield Piece(clip, path, header.frames, header.rate)
        else:
            yield from _cut(clip, header, folder)


def _is_ready(header: Header) -> bool:
    fits = (header.rate, header.channels) == (CLIP_RATE, 1) and header.frames <= MAX_SECONDS * CLIP_RATE
    return fits and header.subtype.startswith("PCM")


def _cut(clip: Clip, header: Header, folder: Path) -> Iterator[Piece]:
    """A long clip goes in equal parts. A file's name tells what it was made from."""
    start, end = clip.span or (0, math.inf)
    end = min(end, header.frames / header.rate)
    n, origin = max(1, math.ceil((end - start) / MAX_SECONDS)), [str(clip.path), stamp(clip.path), clip.channel]
    for i in range(n):
        span = start + (end - start) * i / n, start + (end - start) * (i + 1) / n
        part, key = replace(clip, span=span) if n > 1 or clip.span else clip, digest(origin, span)
        file = folder / key[:2] / f"{key[:20]}.flac"
        yield Piece(part, str(file), round((span[1] - span[0]) * CLIP_RATE), header.rate)


def _made(piece: Piece, folder: Path) -> list[Piece]:
    """With the length of the file that was made."""
    if not (path := Path(piece.file)).exists():
        content = encoded(piece.clip, "FLAC", at_most=MAX_SECONDS * CLIP_RATE)
        folder.mkdir(exist_ok=True)
        (folder / LOCK).touch()  # so that it is never taken for a part of a source around it
        with atomic(path) as file:
            file.write(content)
    samples = read_header(path).frames
    return [piece._replace(samples=samples)] if samples >= MIN_SECONDS * CLIP_RATE else []
