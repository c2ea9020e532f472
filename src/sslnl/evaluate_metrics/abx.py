"""ABX discrimination over every triplet, counted by sorting instead of one by one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sslnl.core.errors import UndefinedScoreError
from sslnl.core.estimate import Estimate
from sslnl.evaluate_metrics.intervals import at_least_wilson, jackknife, ratio
from sslnl.evaluate_metrics.tokens import Array, Scaling, Tokens, blocks, unit_length

# Cosines are sorted as integers, with a speaker and the A-or-B bit packed beside them. Steps of
# 2**-40 are far above float64 noise, so equal vectors tie, and far below real differences.
_STEPS = 2.0**40
_COSINE_BITS = 42
_SPEAKER_BITS = 20
_BLOCK = 2**17


@dataclass(frozen=True)
class AbxResult:
    estimate: Estimate
    by_contrast: list[tuple[str, str, float]]


def abx(tokens: Tokens, contrasts: Sequence[tuple[str, str]], each: Callable[..., Iterable[Any]] = map) -> AbxResult:
    """How often X is nearer by cosine to A, of its own label, than to B, from 0 to 1 (chance 0.5).

    A contrast (p, q) takes every triplet with A and X of p, B of q and three different speakers; a
    tie counts half. The score is the mean over both directions of all contrasts that have a
    triplet. See de Heer Kloots et al. (2025), section 3.1.2. `each` maps the labels, which may run side by side.

    >>> x = np.array([[1.0, 0], [1, 0.1], [1, 0.2], [0, 1], [0.1, 1], [0.2, 1]])
    >>> abx(Tokens(x, np.array(list("pppbbb")), np.array(list("123123"))), [("p", "b")]).estimate.score
    1.0
    """
    speakers, codes = np.unique(tokens.speakers, return_inverse=True)
    triplets = triplet_counts(tokens.labels, tokens.speakers, contrasts)
    if not triplets:
        raise UndefinedScoreError("no contrast has a triplet from three different speakers")
    scaling, others = Scaling.of(tokens.vectors), defaultdict(list)
    for p, q in triplets:
        others[p].append(q)
    rows = {label: np.flatnonzero(tokens.labels == label) for label in {label for pair in triplets for label in pair}}
    of = dict(
        zip(rows, each(lambda own: (unit_length(scaling(tokens.vectors[own])), codes[own]), rows.values()), strict=True)
    )
    found = each(lambda p: _wins(of[p], [of[q] for q in others[p]], len(speakers)), others)
    by_direction = {
        (p, q): one for p, own in zip(others, found, strict=True) for q, one in zip(others[p], own, strict=True)
    }
    wins = np.array([by_direction[direction] for direction in triplets])
    counts = np.array(list(triplets.values()))

    # Each triplet is counted under each of its three speakers.
    all_wins, all_counts = wins.sum(axis=1, keepdims=True) / 3, counts.sum(axis=1, keepdims=True) / 3
    scores = dict(zip(triplets, (all_wins / all_counts).ravel(), strict=True))
    without = ratio(all_wins - wins, all_counts - counts)
    left_out = ratio(np.nansum(without, axis=0), np.isfinite(without).sum(axis=0))
    heard = counts.any(axis=0)
    estimate = jackknife(
        float(np.mean(list(scores.values()))),
        left_out[heard],
        speakers[heard],
        n_items=round(all_counts.sum()),
        bounds=(0, 1),
        chance=0.5,
        min_speakers=4,
    )
    directions = {(p, q): [scores[d] for d in ((p, q), (q, p)) if d in scores] for p, q in contrasts}
    return AbxResult(at_least_wilson(estimate), [(p, q, float(np.mean(s))) for (p, q), s in directions.items() if s])


def triplet_counts(
    labels: Array, speakers: Array, contrasts: Sequence[tuple[str, str]]
) -> dict[tuple[str, str], Array]:
    """For each direction (p, q) that has triplets, how many of them each speaker is in."""
    names, codes = np.unique(speakers, return_inverse=True)
    tokens_of = {p: np.bincount(codes[labels == p], minlength=len(names)).astype(float) for p in np.unique(labels)}
    found = {}
    for pair in contrasts:
        for p, q in (pair, pair[::-1]):
            if p in tokens_of and q in tokens_of:
                a, b = tokens_of[p], tokens_of[q]
                counts = 2 * a * _pairs_of_others(a, b) + b * _pairs_of_others(a, a)
                if counts.any():
                    found[p, q] = counts
    return found


def _pairs_of_others(a: Array, b: Array) -> Array:
    """For each speaker, the pairs of tokens that two different other speakers make."""
    return (a.sum() - a) * (b.sum() - b) - (a @ b - a * b)


def _wins(a: tuple[Array, Array], others: list[tuple[Array, Array]], n_speakers: int) -> list[Array]:
    """For X and A of one label and B of each of the others, the won triplets that each speaker is in.

    A label comes as its unit vectors and their speakers.
    """
    wins = [np.zeros(n_speakers) for _ in others]
    step = max(32, _BLOCK // (len(a[0]) + max(len(b[0]) for b in others)))
    for x, speakers in zip(blocks(a[0], step), blocks(a[1], step), strict=True):

        def nearness(to: tuple[Array, Array], if_own: int, x: Array = x, speakers: Array = speakers) -> Array:
            return np.where(speakers[:, None] == to[1], if_own, np.rint((x @ to[0].T + 2) * _STEPS).astype(np.int64))

        # An A of X's own speaker is put furthest and such a B nearest, where they are in no won pair.
        to_a = nearness(a, 0)
        for b, total in zip(others, wins, strict=True):
            is_a, whose = np.repeat([1, 0], [len(a[1]), len(b[1])]), np.concatenate([a[1], b[1]])
            by_x, by_a_or_b = _ordered_pairs(
                np.hstack([to_a, nearness(b, 2**_COSINE_BITS - 1)]), is_a, whose, n_speakers
            )
            total += np.bincount(speakers, by_x, n_speakers) + by_a_or_b
    return wins


def _ordered_pairs(nearness: Array, is_a: Array, whose: Array, n_speakers: int) -> tuple[Array, Array]:
    """Count the pairs of two speakers in which A is nearer than B: per row, and per speaker in the pair."""
    by_row, by_speaker = np.zeros(len(nearness)), np.zeros(n_speakers)
    n_a, grouped = is_a.sum(), np.sort(whose)
    # Sorting ties once with A last and once with A first, and averaging, counts them half.
    for passes, flip in enumerate((0, 1), start=1):
        key = nearness << 1 | (is_a ^ flip)

        order = np.sort(key << _SPEAKER_BITS | whose, axis=1)
        here_a = (order >> _SPEAKER_BITS & 1) ^ flip
        a_so_far = here_a.cumsum(axis=1)
        as_b = (1 - here_a) * (n_a - a_so_far)
        as_a = here_a * (np.arange(1, len(whose) + 1) - a_so_far)
        by_row += as_b.sum(axis=1)
        by_speaker += np.bincount((order & (2**_SPEAKER_BITS - 1)).ravel(), (as_a + as_b).ravel(), n_speakers)

        # Take back the pairs whose A and B share a speaker: the same count, within each speaker.
        here_a = (np.sort(whose << (_COSINE_BITS + 1) | key, axis=1) & 1) ^ flip
        a_up_to_speaker = np.bincount(whose[is_a == 1], minlength=n_speakers).cumsum()[grouped]
        shared = (1 - here_a) * (a_up_to_speaker - here_a.cumsum(axis=1))
        by_row -= shared.sum(axis=1)
        by_speaker -= 2 * np.bincount(grouped, shared.sum(axis=0), n_speakers)

        # Neighbours that differ in the A-or-B bit alone are a tie.
        if passes == 1 and not ((order[:, 1:] ^ order[:, :-1]) >> _SPEAKER_BITS == 1).any():
            break
    return by_row / passes, by_speaker / passes
