"""ABX discrimination over every triplet, counted by sorting instead of one by one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import at_least_wilson, jackknife, ratio
from sslnl.evaluate_metrics.measure import (
    Companion,
    Details,
    LayerData,
    Measure,
    MeasureInfo,
    Outcome,
    Resources,
    TaskInputs,
    dropped_note,
)
from sslnl.evaluate_metrics.tokens import Array, Scaling, Tokens, unit_length
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.wording import count, some

# Cosines are sorted as integers, with a speaker and the A-or-B bit packed beside them. Steps of
# 2**-40 are far above float64 noise, so equal vectors tie, and far below real differences.
_TO_STEPS = 2.0**12 + 2  # added to a cosine, this leaves it in the last 42 bits of a float64, in those steps
_COSINE_BITS = 42
_SPEAKER_BITS = 20
_IS_A = 1 << _SPEAKER_BITS
_BLOCK = 2**17
_HELD = 2**23  # cosines

_Pairs = Sequence[tuple[str, str]]
_Map = Callable[..., Iterable[Any]]


class ContrastScore(NamedTuple):
    A: str
    B: str
    score: float


@dataclass(frozen=True)
class AbxResult:
    estimate: Estimate
    by_contrast: list[ContrastScore]
    by_group: list[Estimate]


def abx(tokens: Tokens, contrasts: _Pairs, each: _Map = map, groups: Iterable[_Pairs] = ()) -> AbxResult:
    """How often X is nearer by cosine to A, of its own label, than to B, from 0 to 1 (chance 0.5).

    A contrast (p, q) takes every triplet with A and X of p, B of q and three different speakers; a
    tie counts half. The score is the mean over both directions of all contrasts that have a
    triplet. See de Heer Kloots et al. (2025), section 3.1.2. `each` maps the labels, which may run side by side.
    Each of the `groups` is some of the contrasts, and gets a score of its own, over the same speakers.

    >>> x = np.array([[1.0, 0], [1, 0.1], [1, 0.2], [0, 1], [0.1, 1], [0.2, 1]])
    >>> abx(Tokens(x, np.array(list("pppbbb")), np.array(list("123123"))), [("p", "b")]).estimate.score
    1.0
    """
    speakers, codes = np.unique(tokens.speakers, return_inverse=True)
    triplets = triplet_counts(tokens.labels, tokens.speakers, contrasts)
    if not triplets:
        raise UndefinedScoreError("no contrast has a triplet from three different speakers")
    labels, others = _Labels(tokens, codes, list(triplets), each), defaultdict(list)
    for p, q in triplets:
        others[p].append(q)
    wins_of = each(lambda p: _wins(labels, p, others[p]), others)
    by_direction = {
        (p, q): one for p, of_p in zip(others, wins_of, strict=True) for q, one in zip(others[p], of_p, strict=True)
    }
    wins = np.array([by_direction[direction] for direction in triplets])
    counts = np.array(list(triplets.values()))

    # Each triplet is counted under each of its three speakers.
    all_wins, all_counts = wins.sum(axis=1, keepdims=True) / 3, counts.sum(axis=1, keepdims=True) / 3
    scores = dict(zip(triplets, (all_wins / all_counts).ravel(), strict=True))
    without = ratio(all_wins - wins, all_counts - counts)
    heard = counts.any(axis=0)

    def mean_over(pairs: _Pairs) -> Estimate:
        wanted = set(map(frozenset, pairs))
        rows = np.array([frozenset(direction) in wanted for direction in triplets])
        leave_one_out = ratio(np.nansum(without[rows], axis=0), np.isfinite(without[rows]).sum(axis=0))
        estimate = jackknife(
            float(np.mean(all_wins[rows] / all_counts[rows])),
            leave_one_out[heard],
            speakers[heard],
            n_items=round(all_counts[rows].sum()),
            bounds=(0, 1),
            chance=0.5,
            min_speakers=4,
        )
        return at_least_wilson(estimate)

    directions = {(p, q): [scores[d] for d in ((p, q), (q, p)) if d in scores] for p, q in contrasts}
    by_contrast = [ContrastScore(*pair, float(np.mean(scores))) for pair, scores in directions.items() if scores]
    return AbxResult(mean_over(contrasts), by_contrast, list(map(mean_over, groups)))


def triplet_counts(labels: Array, speakers: Array, contrasts: _Pairs) -> dict[tuple[str, str], Array]:
    """For each direction (p, q) that has triplets, how many of them each speaker is in."""
    names, codes = np.unique(speakers, return_inverse=True)
    tokens_of = {p: np.bincount(codes[labels == p], minlength=len(names)).astype(float) for p in np.unique(labels)}
    by_direction = {}
    for pair in contrasts:
        for p, q in (pair, pair[::-1]):
            if p in tokens_of and q in tokens_of:
                a, b = tokens_of[p], tokens_of[q]
                counts = 2 * a * _pairs_of_others(a, b) + b * _pairs_of_others(a, a)
                if counts.any():
                    by_direction[p, q] = counts
    return by_direction


def _pairs_of_others(a: Array, b: Array) -> Array:
    """For each speaker, the pairs of tokens that two different other speakers make."""
    return (a.sum() - a) * (b.sum() - b) - (a @ b - a * b)


class _Labels:
    """Each label's unit vectors and speakers. Where they are few, both directions of a contrast share its cosines."""

    def __init__(self, tokens: Tokens, speakers: Array, pairs: _Pairs, each: _Map) -> None:
        vectors, scaling = tokens.vectors, Scaling.of(tokens.vectors)
        rows = {label: np.flatnonzero(tokens.labels == label) for label in {label for pair in pairs for label in pair}}
        units = each(lambda of_label: unit_length(scaling(vectors[of_label])), rows.values())
        self.units, self.n_speakers = dict(zip(rows, units, strict=True)), speakers.max() + 1
        self.speakers = {label: speakers[of_label] for label, of_label in rows.items()}
        self.held: dict[tuple[str, str], Array] = {}
        once = [(p, q) for p, q in pairs if p < q]
        if sum(len(rows[p]) * len(rows[q]) for p, q in once) <= _HELD:
            for (p, q), cosines in zip(once, each(lambda pair: self.cosines(*pair), once), strict=True):
                self.held[p, q], self.held[q, p] = cosines, cosines.T

    def cosines(self, p: str, q: str, rows: slice = slice(None)) -> Array:
        return self.held[p, q][rows].copy() if (p, q) in self.held else self.units[p][rows] @ self.units[q].T


def _wins(labels: _Labels, p: str, others: list[str]) -> list[Array]:
    """For X and A of one label and B of each of the others, the won triplets that each speaker is in."""
    of, wins = labels.speakers, [np.zeros(labels.n_speakers) for _ in others]
    step = max(32, _BLOCK // (len(of[p]) + max(len(of[q]) for q in others)))
    for rows in (slice(start, start + step) for start in range(0, len(of[p]), step)):
        to_a = _keys(labels.cosines(p, p, rows), of[p][rows], of[p], is_a=True)
        for q, total in zip(others, wins, strict=True):
            to_b = _keys(labels.cosines(p, q, rows), of[p][rows], of[q], is_a=False)
            by_x, by_a_or_b = _ordered_pairs(np.hstack([to_a, to_b]), of[p], of[q], labels.n_speakers)
            total += np.bincount(of[p][rows], by_x, labels.n_speakers) + by_a_or_b
    return wins


def _keys(cosines: Array, of_x: Array, whose: Array, *, is_a: bool) -> Array:
    """Turn cosines, in place, into integers: the cosine, then the A-or-B bit, then that token's speaker."""
    # An A of X's own speaker is put furthest and such a B nearest, where they are in no won pair.
    np.copyto(cosines, -1.5 if is_a else 1.5, where=of_x[:, None] == whose)
    cosines += _TO_STEPS
    keys = cosines.view(np.int64)
    keys <<= _SPEAKER_BITS + 1
    keys |= _IS_A * is_a | whose
    return keys


def _ordered_pairs(keys: Array, of_a: Array, of_b: Array, n_speakers: int) -> tuple[Array, Array]:
    """Count the pairs of two speakers in which A is nearer than B: per row, and per speaker in the pair.

    As in the Mann-Whitney test, these follow from the places that the A's take when a row is sorted.
    """
    whose, places = np.concatenate([of_a, of_b]), np.arange(1, keys.shape[1] + 1, dtype=np.int32)
    n_a, n_b = (np.bincount(codes, minlength=n_speakers) for codes in (of_a, of_b))
    grouped = np.sort(whose)
    own_places = (places - np.searchsorted(grouped, grouped)).astype(float)  # among the tokens of one speaker
    least, own_least = len(of_a) * (len(of_a) + 1) / 2, n_a * (n_a + 1) / 2

    by_row, by_speaker = np.zeros(len(keys)), np.zeros(n_speakers)
    # Sorting ties once with A last and once with A first, and averaging, counts them half.
    for flip in (0, 1):
        if flip:
            keys ^= _IS_A
        order = np.sort(keys, axis=1)
        low = order.astype(np.int32)
        here_a = (low >> _SPEAKER_BITS & 1) ^ flip
        taken = here_a * places
        by_row += taken.sum(axis=1) - least
        taken -= here_a.cumsum(axis=1, dtype=np.int32)  # for an A, the B's before it; for a B, minus the A's
        by_speaker += np.bincount((low & _IS_A - 1).ravel(), taken.ravel(), n_speakers) + len(keys) * len(of_a) * n_b

        # Take back the pairs whose A and B share a speaker: the same count, within each speaker.
        within = keys >> _SPEAKER_BITS
        within |= whose << _COSINE_BITS + 1
        within.sort(axis=1)
        here_a = ((within.astype(np.int8) & 1) ^ flip).astype(float)
        by_row -= here_a @ own_places - own_least.sum()
        by_speaker -= 2 * (np.bincount(grouped, here_a.sum(axis=0) * own_places, n_speakers) - len(keys) * own_least)

        # Neighbours that differ in the A-or-B bit alone are a tie.
        order >>= _SPEAKER_BITS
        if not flip and not (order[:, 1:] ^ order[:, :-1] == 1).any():
            break
    return by_row / (1 + flip), by_speaker / (1 + flip)


def _prepare(rows: pd.DataFrame, resources: Resources) -> TaskInputs:
    listed = resources.contrasts(set(rows["label"].unique()))
    possible = triplet_counts(rows["label"].to_numpy(str), rows["group"].to_numpy(str), listed.pairs)
    directions = {pair: (pair in possible) + (pair[::-1] in possible) for pair in listed.pairs}
    pairs = [pair for pair, n in directions.items() if n]
    if not pairs:
        raise UndefinedScoreError(
            f"no contrast in {listed.name} has a triplet from three different speakers; "
            f"the table's phones are {some(sorted(set(rows['label'])))}"
        )
    notes = []
    if lacking := ["–".join(pair) for pair, n in directions.items() if n == 0]:
        notes.append(
            f"ABX leaves out {count(len(lacking), 'contrast')} that the tokens give no triplet for: {some(lacking)}."
        )
    if one_way := ["–".join(pair) for pair, n in directions.items() if n == 1]:
        notes.append(f"ABX has triplets in one direction only for {some(one_way)}.")
    unused = rows[~rows["label"].isin({label for pair in pairs for label in pair})]
    scored = set(map(frozenset, pairs))
    groups = {name: [pair for pair in group if frozenset(pair) in scored] for name, group in listed.groups.items()}
    if empty := [name for name, group in groups.items() if not group]:
        notes.append(f"ABX has no triplet for any contrast of the group {some(empty)}.")
    groups = {name: group for name, group in groups.items() if group}

    def about(of_pairs: _Pairs) -> dict[str, Any]:
        digests = {"contrasts": resources.digest(sorted(map(sorted, of_pairs)))}
        return {"digests": digests, "counts": {"contrasts": len(of_pairs), "left_out": len(unused)}}

    return TaskInputs(
        rows,  # all of them are standardised on
        extra=(pairs, list(groups.values())),
        sources={"contrasts": listed.name},
        notes=notes + dropped_note(unused, "no ABX contrast has"),
        companions=[Companion(GROUP_ABX.name, {"group": name}, **about(group)) for name, group in groups.items()],
        **about(pairs),
    )


def _compute(data: LayerData) -> Outcome:
    contrasts, groups = data.extra
    result = abx(data.tokens, contrasts, data.each, groups)
    return Outcome(result.estimate, result.by_contrast, result.by_group)


GROUP_ABX = MeasureInfo(
    name="group_abx",
    title="Phone ABX",
    quantity="accuracy",
    definition="Phone ABX over one group of the contrasts.",
)
PHONE_ABX = Measure(
    name="phone_abx",
    title="Phone ABX",
    quantity="accuracy",
    definition="The share of triplets (A and X of one phone, B of another, three different speakers) in which X is "
    "nearer to A than to B by cosine, averaged over both directions of all contrasts. Every triplet counts.",
    works=("schatz2013abx",),
    table="phone",
    prepare=_prepare,
    compute=_compute,
    details=Details(ContrastScore, "abx_contrasts.csv", anonymous=True),
    needs_speakers=True,
    min_speakers=4,
    rests_on="contrasts",
    one_blas_thread=True,
)
