"""Words -> the states that can say them: each word's pronunciations side by side, and a pause that may follow."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from sslnl.alignment.local.lexicon import NOISE, Word
from sslnl.alignment.local.model import FILLER, FIRST_PHONE, PAUSE, STATES
from sslnl.alignment.local.search import best_path
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.phonology import without_tone

NO_WORD = -1
_PAUSE_STATES = (0, 1, 1, 1, 1, 2)  # so a pause lasts 60 ms or more, and a stop's closure is none
_PAUSE_COST = 10


@cache
def sound_of(phone: str) -> str:
    """Stress and tone are written, but have no states of their own."""
    return without_tone(phone)[0]


def numbered(transcripts: Sequence[Sequence[Word]]) -> dict[str, int]:
    """The number of each sound in the acoustic model."""
    phones = {phone for words in transcripts for word in words for variant in word.variants for phone in variant}
    sounds = sorted(set(map(sound_of, phones)) - {NOISE})
    return {"": PAUSE, NOISE: FILLER} | {sound: FIRST_PHONE + i for i, sound in enumerate(sounds)}


class Graph:
    """Each state has a density, a word (or NO_WORD) and a phone, which is an index into `labels`."""

    def __init__(self, words: Sequence[Word], numbers: Mapping[str, int]) -> None:
        self.labels: list[str] = []
        states: list[tuple[int, int, int]] = []
        joins: dict[int, tuple[list[int], int]] = {}

        def chain(phones: Sequence[str], word: int, after: list[int], shape: Sequence[int], cost: int = 0) -> int:
            joins[len(states)] = after, cost
            for phone in phones:
                states.extend((STATES * numbers[sound_of(phone)] + i, word, len(self.labels)) for i in shape)
                self.labels.append(phone)
            return len(states) - 1

        ends = [chain([""], NO_WORD, [], [1])]
        for number, word in enumerate(words):
            ends = [chain(variant, number, ends, range(STATES)) for variant in word.variants]
            is_last = number == len(words) - 1
            ends.append(chain([""], NO_WORD, ends[:], *(([0, 1], 0) if is_last else (_PAUSE_STATES, _PAUSE_COST))))
        self.densities, self.words, self.phones = np.array(states, np.int32).T.copy()
        self._joins, self._ends = np.array(list(joins), np.int32), np.array(ends)
        self._costs = np.array([cost for _, cost in joins.values()], np.float32)
        self._sources = np.full((len(joins), max(len(after) for after, _ in joins.values())), -1, np.int32)
        for row, (after, _) in zip(self._sources, joins.values(), strict=True):
            row[: len(after)] = after
        self._starts = np.array([0, *self._joins[self.words[self._joins] == 0]])
        self.fewest_frames = STATES * sum(min(map(len, word.variants)) for word in words)

    def search(self, scores: Array, *, to_the_end: bool = True) -> tuple[float, Array]:
        """The best path's score, and its state at each frame. It is empty where the frames are too few."""
        if to_the_end and len(scores) < self.fewest_frames:
            return -np.inf, np.zeros(0, np.int32)
        ends = self._ends if to_the_end else np.arange(len(self.densities))
        return best_path(scores, self.densities, self._joins, self._sources, self._costs, self._starts, ends)
