"""A recording in pieces of up to a minute, each with its words: their best path, their fit and their times."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslnl.alignment.local.features import FRAME_SECONDS, STEP, backgrounds, change, with_dynamics
from sslnl.alignment.local.graph import NO_WORD, Graph
from sslnl.alignment.local.lexicon import Word
from sslnl.alignment.local.model import STATES, AcousticModel
from sslnl.alignment.local.search import expected_boundaries, free_score
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.speech import Interval

LONGEST = round(60 / FRAME_SECONDS)  # frames
_PHONES_AHEAD = 1500  # more than anyone says in that time
_SHARPNESS = 0.1  # of the likelihoods. Frames overlap, so each counts for less than it claims.
_CHANGE_BONUS = 3
_REACH = 10  # frames


@dataclass(frozen=True, eq=False)
class Piece:
    start: int  # its first frame in the recording
    frames: Array
    words: Sequence[Word]
    numbers: Mapping[str, int]

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.words, self.numbers)

    @cached_property
    def features(self) -> Array:
        return with_dynamics(self.frames)

    @cached_property
    def backgrounds(self) -> Array:
        return backgrounds(self.features)

    def scores(self, model: AcousticModel) -> Array:
        return model.scores(self.features, self.backgrounds)

    @property
    def span(self) -> tuple[float, float]:
        return self.start * FRAME_SECONDS, (self.start + len(self.frames)) * FRAME_SECONDS

    def densities(self, model: AcousticModel) -> Array:
        """At each step of the best path."""
        return self.graph.densities[self.graph.search(self.scores(model))[1]]

    def fit(self, model: AcousticModel) -> float:
        """How much better its words fit than the same phones backwards, as a share of what any phones could gain.

        It is 1 where no other phones fit better, and about 0 for the words of another recording.
        """
        scores = self.scores(model)
        backwards = [word._replace(variants=tuple(v[::-1] for v in word.variants)) for word in reversed(self.words)]
        own, control = (graph.search(scores)[0] for graph in (self.graph, Graph(backwards, self.numbers)))
        if not np.isfinite(own):
            return 0.0
        return float(np.clip((own - control) / max(free_score(scores, STATES) - control, 1e-3), 0, 1))

    def intervals(self, model: AcousticModel) -> tuple[list[Interval], list[Interval]]:
        """Of its words and its phones. Words that do not fit in it are spread evenly, and get no phones."""
        graph, path = self.graph, self.graph.search(self.scores(model))[1]
        if not len(path):
            edges = np.linspace(*self.span, len(self.words) + 1).round(7).tolist()
            return [Interval(edges[i], edges[i + 1], word.label) for i, word in enumerate(self.words)], []
        entered = np.flatnonzero(np.diff(path, prepend=-1))
        states = path[entered]
        starts_a_phone = np.diff(graph.phones[states], prepend=-1, append=-1) != 0
        bounds = expected_boundaries(
            _SHARPNESS * model.scores(with_dynamics(self.frames, 1), self.backgrounds),
            graph.densities[states],
            np.append(STEP * entered, len(self.frames)),
            change(self.frames),
            _CHANGE_BONUS * starts_a_phone.astype(float),
            _REACH,
        )
        times = ((self.start + bounds[starts_a_phone]) * FRAME_SECONDS).round(3).tolist()
        phones, words = [], dict[int, Interval]()
        for i, state in enumerate(states[starts_a_phone[:-1]]):
            if (word := graph.words[state]) != NO_WORD:
                phones.append(Interval(times[i], times[i + 1], graph.labels[graph.phones[state]]))
                start = words[word].start if word in words else times[i]
                words[word] = Interval(start, times[i + 1], self.words[word].label)
        return list(words.values()), phones


def pieces_of(
    frames: Array, words: Sequence[Word], numbers: Mapping[str, int], model: AcousticModel
) -> Iterator[Piece]:
    """A long recording is searched a minute ahead, and cut in the longest pause of that minute's second quarter."""
    start, first = 0, 0
    phones_before = np.cumsum([0, *(len(word.variants[0]) for word in words)])
    while len(frames) - start > LONGEST and first < len(words):
        ahead = words[first : max(first + 1, np.searchsorted(phones_before, phones_before[first] + _PHONES_AHEAD))]
        window = Piece(start, frames[start : start + LONGEST], ahead, numbers)
        said = window.graph.words[window.graph.search(window.scores(model), to_the_end=False)[1]]
        cut = _cut(said)
        n_said = int(said[:cut].max()) + 1
        if n_said:
            yield Piece(start, frames[start : start + STEP * cut], words[first : first + n_said], numbers)
        start, first = start + STEP * cut, first + n_said
    if first < len(words):
        yield Piece(start, frames[start:], words[first:], numbers)


def _cut(said: Array) -> int:
    """`said` is the word at each step."""
    low, high = len(said) // 4, len(said) // 2
    edges = np.append(np.flatnonzero(np.diff(said, prepend=-2)), len(said))
    starts, ends = edges[:-1], edges[1:]
    pauses = np.where(said[starts] == NO_WORD, ends.clip(low, high) - starts.clip(low, high), 0)
    if pauses.any():
        return int(max(low, starts[pauses.argmax()]) + pauses.max() // 2)
    return int(edges[np.searchsorted(edges, low)])
