"""Clips -> pieces of 2 to 20 s in files that fairseq can read: mono, at 16 kHz."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from sslnl.core.errors import BadAudioError
from sslnl.core.files import LOCK, atomic, digest, stamp
from sslnl.core.progress import run_all
from sslnl.core.speech import Clip
from sslnl.core.wording import count, some
from sslnl.loaders.audio import CLIP_RATE, encoded, read_header

MIN_SECONDS, MAX_SECONDS = 2, 20
_AS_IT_IS = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+\.(wav|flac)")  # fits on a manifest's line
_AT_LEAST, _AT_ONCE = 200, 256  # clips in a round, and in a thread's turn


@dataclass(frozen=True)
class Piece:
    clip: Clip
    file: Path
    samples: int
    rate: int  # of the clip's own file


def prepare(
    clips: Sequence[Clip], hours: float | None, folder: Path, name: str, seed: int
) -> tuple[list[Piece], list[str]]:
    """Pieces of seeded clips, up to the hours, and notes. Only those clips are opened, and none is converted twice."""
    waiting = [clips[index] for index in np.random.default_rng(seed).permutation(len(clips))]
    wanted = math.inf if hours is None else hours * 3600 * CLIP_RATE
    pieces: list[Piece] = []
    faults: list[BadAudioError] = []
    skipped: Counter[str] = Counter()
    total, seen = 0, 0

    def each(work: partial[list[Piece]], items: Sequence[object], label: str) -> list[Piece]:
        def turn(start: int) -> list[Piece]:
            done = []
            for item in items[start : start + step]:
                try:
                    done += work(item)
                except BadAudioError as error:
                    faults.append(error)
            return done

        step = min(_AT_ONCE, 1 + len(items) // 64)
        return [piece for done in run_all(turn, range(0, len(items), step), f"{label} {name}") for piece in done]

    while seen < len(waiting) and total < wanted:
        # As many as the hours still take, going by the clips so far.
        n = len(waiting) if hours is None else max(_AT_LEAST, int((wanted - total) * seen / total) if total else seen)
        planned = each(partial(_plan, folder=folder), batch := waiting[seen : seen + n], "Reading")
        seen += len(batch)
        chosen, expected = [], total
        for piece in planned:
            if expected >= wanted:
                break
            if piece.samples < MIN_SECONDS * CLIP_RATE:
                skipped["short"] += 1
            else:
                chosen.append(piece)
                expected += piece.samples
        in_place = [piece for piece in chosen if piece.file == piece.clip.path.absolute()]
        made = each(
            partial(_made), [piece for piece in chosen if piece.file != piece.clip.path.absolute()], "Converting"
        )
        pieces += in_place + made
        total += sum(piece.samples for piece in in_place + made)

    notes = [f"Passed over: {count(skipped['short'], 'clip')} under {MIN_SECONDS} s."] * bool(skipped)
    if reasons := sorted({str(fault) for fault in faults}):
        notes.append(f"Passed over, as unusable: {count(len(faults), 'clip')}. {some(reasons, 3)}")
    if narrow := len({piece.clip.path for piece in pieces if piece.rate < CLIP_RATE}):
        notes.append(f"Sampled below 16 kHz, and resampled: {count(narrow, 'recording')}.")
    return sorted(pieces, key=lambda piece: (piece.clip.name, piece.clip.span or ())), notes


def _plan(clip: Clip, folder: Path) -> list[Piece]:
    """From the header alone. A long clip is cut into equal parts."""
    header = read_header(clip.path)
    start, end = clip.span or (0, header.frames / header.rate)
    ready = (header.rate, header.channels) == (CLIP_RATE, 1) and header.subtype.startswith("PCM")
    if ready and not clip.span and end <= MAX_SECONDS and _AS_IT_IS.fullmatch(str(clip.path.absolute())):
        return [Piece(clip, clip.path.absolute(), header.frames, header.rate)]
    end = min(end, header.frames / header.rate)
    edges = np.linspace(start, end, max(1, math.ceil((end - start) / MAX_SECONDS)) + 1).tolist()
    pieces = []
    for span in itertools.pairwise(edges):
        key = digest(str(clip.path.resolve()), stamp(clip.path), clip.channel, span)
        part = clip if len(edges) == 2 and not clip.span else replace(clip, span=span)
        pieces.append(
            Piece(part, folder / key[:2] / f"{key[:20]}.flac", round((span[1] - span[0]) * CLIP_RATE), header.rate)
        )
    return pieces


def _made(piece: Piece) -> list[Piece]:
    """With its real length, which an MP3's header may misstate."""
    if not piece.file.exists():
        content = encoded(piece.clip, "FLAC", at_most=MAX_SECONDS * CLIP_RATE)
        (folder := piece.file.parents[1]).mkdir(exist_ok=True)
        (folder / LOCK).touch()  # so that it is never taken for a part of a source around it
        with atomic(piece.file) as file:
            file.write(content)
    samples = read_header(piece.file).frames
    return [replace(piece, samples=samples)] * (samples >= MIN_SECONDS * CLIP_RATE)
