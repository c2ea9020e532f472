"""Snippets from a catalogue, in a seeded order and a speaker at a time. A clip is decoded when its turn comes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sslnl.loaders import silence
from sslnl.loaders.catalogue import Catalogue
from sslnl.loaders.formats.audio import read_audio
from sslnl.loaders.speech import Clip, Corpus
from sslnl.util.cache import get_cached, put_cached
from sslnl.util.errors import BadAudioError
from sslnl.util.files import digest, file_digest
from sslnl.util.progress import progress_bar, worker_count

_FORMAT_VERSION = 3  # raise it with any change to where snippets lie
_FRAMES_A_SECOND = silence.RATE // silence.FRAME
_STEP = 64  # snippets that each stream gives in one round


class Snippet(NamedTuple):
    source: Corpus
    clip: Clip
    row: int  # in the catalogue
    speaker: str
    audio: str  # a digest of the file
    start: float  # seconds into the file
    recording_seconds: float


Stream = Iterator[Snippet]


class SnippetSampler:
    """Draws snippets of one length. It gives no audio twice, also where a file stands under two names."""

    def __init__(self, seconds: float, seed: int) -> None:
        self.frames, self.seed = int(np.ceil(round(seconds * _FRAMES_A_SECOND, 6))), seed
        self.faults: set[str] = set()
        self.copies: set[str] = set()
        self._owners: dict[tuple[Any, ...], tuple[int, int]] = {}
        self._digests: dict[Path, str] = {}
        self._levels: dict[tuple[str, int], NDArray[np.float32]] = {}  # of the files that hold several clips

    def speakers(self, catalogue: Catalogue, rows: NDArray[np.intp]) -> dict[str, Stream]:
        """The snippets of each speaker of these rows. The speakers' order depends on the seed and their names."""
        codes = catalogue.speakers.codes[rows]
        order = np.argsort(codes, kind="stable")
        present, firsts = np.unique(codes[order], return_index=True)
        names = catalogue.speakers.categories[present].tolist()
        keys = {name: digest(self.seed, name) for name in names}
        of_each = dict(zip(names, np.split(rows[order], firsts[1:]), strict=True))
        return {
            name: self._of(catalogue, of_each[name], name, keys[name]) for name in sorted(keys, key=keys.__getitem__)
        }

    def in_step(
        self, streams: Mapping[Any, Stream], n: int, label: str, *, evenly: bool = True
    ) -> dict[Any, list[Snippet]]:
        """Up to `n` snippets of each stream. `evenly`, all stop soon after one has run out.

        So does a stream that gives little but copies.
        """
        snippets: dict[Any, list[Snippet]] = {key: [] for key in streams}
        active, goal, given = list(streams), 0, dict.fromkeys(streams, 0)

        def more(key: Any) -> list[Snippet]:
            return list(itertools.islice(streams[key], goal - len(snippets[key])))

        with ThreadPoolExecutor(worker_count()) as pool, progress_bar(label, n * len(streams)) as advance:
            while active and (len(active) == len(streams) or not evenly):
                goal = min(n, goal + min(_STEP, 1 + goal // 8))
                for key, new in zip(list(active), list(pool.map(more, active)), strict=True):
                    given[key] += len(new)
                    if len(snippets[key]) + len(new) < goal or given[key] > _STEP + 4 * len(snippets[key]):
                        active.remove(key)
                    snippets[key] += filter(self._is_no_copy, new)
                    advance(len(new))
                if all(len(snippets[key]) == n for key in active):
                    break
        return snippets

    def _is_no_copy(self, drawn: Snippet) -> bool:
        owner = id(drawn.source), drawn.row
        if is_copy := self._owners.setdefault((drawn.audio, drawn.clip.channel, drawn.clip.span), owner) != owner:
            self.copies.add(drawn.clip.name)
        return not is_copy

    def _of(self, catalogue: Catalogue, rows: NDArray[np.intp], speaker: str, key: str) -> Stream:
        rng = np.random.default_rng(int(key[:16], 16))
        for row in rng.permutation(catalogue.by_name(rows)).tolist():
            corpus, clip = catalogue.clip(row)
            try:
                audio, starts, length = self._starts(clip)
            except (BadAudioError, OSError) as error:
                reason = error.reason if isinstance(error, BadAudioError) else f"cannot be read ({error.strerror})."
                self.faults.add(f"{clip.path.relative_to(corpus.folder).as_posix()} {reason}")
                continue
            for start in rng.permutation(starts).tolist():
                yield Snippet(corpus, clip, row, speaker, audio, start / _FRAMES_A_SECOND, length / _FRAMES_A_SECOND)

    def _starts(self, clip: Clip) -> tuple[str, list[int], int]:
        """The file's digest, where its snippets start, and its length. Both are in frames."""
        audio = self._digests[clip.path] = self._digests.get(clip.path) or file_digest(clip.path)
        key = digest(_FORMAT_VERSION, audio, clip.channel, clip.span, self.frames)
        if (known := get_cached("snippets", key)) is None:
            if (level := self._levels.get((audio, clip.channel))) is None:
                level = silence.levels(read_audio(clip.path, silence.RATE, clip.channel))
            if not np.isfinite(level).all():
                raise BadAudioError(clip.path, "holds samples that are not numbers.")
            first, last = 0, len(level)
            if clip.span:
                self._levels[audio, clip.channel] = level
                start, end = (round(time * _FRAMES_A_SECOND, 6) for time in clip.span)
                first, last = int(np.ceil(start)), int(end)
            starts = [first + start for start in silence.snippet_starts(level[first:last], self.frames)]
            put_cached("snippets", key, known := [starts, len(level)])
        return audio, known[0], known[1]


def in_turn(streams: Iterable[Stream]) -> Stream:
    """One of each, round after round, so that any number of snippets is spread over as many streams as can be."""
    left = list(streams)
    while left:
        this_round, left = left, []
        for stream in this_round:
            if drawn := next(stream, None):
                left.append(stream)
                yield drawn


def tried(speakers: Mapping[str, Stream], enough: int) -> dict[str, Stream]:
    """Without the speakers who turn out to have no snippet, until `enough` have been found who do."""
    kept: dict[str, Stream] = {}
    for name, stream in speakers.items():
        if len(kept) >= enough:
            kept[name] = stream
        elif first := next(stream, None):
            kept[name] = itertools.chain([first], stream)
    return kept
