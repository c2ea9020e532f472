"""Same-different word discrimination, counted block by block so that no full matrix of cosines is held."""

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import jackknife
from sslnl.evaluate_metrics.measure import Measure, Outcome, Resources, TaskInputs
from sslnl.evaluate_metrics.tokens import Array, Tokens, blocks, standardise, unit_length
from sslnl.util.errors import UndefinedScoreError

MAX_TOKENS, MAX_SAME_WORD_PAIRS = 30_000, 10_000_000
_TIE = 1e-12  # between cosines: far above float64 noise, and far below real differences
_BLOCK = 2**22  # cosines


def word_ap(tokens: Tokens) -> Estimate:
    """The average precision of cosine similarity for "the same word", from 0 to 1.

    It is taken over all pairs of tokens by different speakers. Each same-word pair has a precision: the share of
    same-word pairs among those that are at least as similar. The score is their mean, and chance is the share of
    same-word pairs among all. See Carlin et al. (2011).

    >>> x = np.array([[1.0, 0], [1, 0.1], [0, 1], [0.1, 1]])
    >>> word_ap(Tokens(x, np.array(["cat", "cat", "dog", "dog"]), np.array(list("1212")))).score
    1.0
    """
    unit = unit_length(standardise(tokens.vectors))
    words = np.unique(tokens.labels, return_inverse=True)[1]
    names, speakers = np.unique(tokens.speakers, return_inverse=True)
    cosines, speakers_of_pairs = _same_word_pairs(unit, words, speakers)
    thresholds = cosines - _TIE
    first_tied = np.searchsorted(cosines, thresholds)

    def false_alarms(speaker: int, is_partner: Array) -> Array:
        """At each threshold, the pairs of different words by this speaker and these partners that reach it."""
        counts, partners = np.zeros(len(thresholds) + 1, np.int64), unit[is_partner]
        for rows in blocks(np.flatnonzero(speakers == speaker), _BLOCK // len(unit)):
            different = np.sort((unit[rows] @ partners.T)[words[rows, None] != words[is_partner]])
            np.add.at(counts, np.searchsorted(thresholds, different, side="right"), 1)
        return _sums_from_each(counts)[1:]

    def average_precision(is_kept: Array, alarms: Array) -> float:
        hits = _sums_from_each(is_kept)[first_tied[is_kept]]
        return float(np.mean(hits / (hits + alarms[is_kept]))) if len(hits) else np.nan

    alarms = np.zeros(len(thresholds), np.int64)
    for speaker in range(len(names)):
        alarms += false_alarms(speaker, speakers > speaker)
    leave_one_out = [
        average_precision((speakers_of_pairs != s).all(axis=0), alarms - false_alarms(s, speakers != s))
        for s in range(len(names))
    ]
    score, n_pairs = average_precision(np.ones(len(cosines), bool), alarms), _count_pairs(speakers)
    return jackknife(
        score, np.array(leave_one_out), names, n_items=n_pairs, bounds=(0, 1), chance=len(cosines) / n_pairs
    )


def _same_word_pairs(unit: Array, words: Array, speakers: Array) -> tuple[Array, Array]:
    """Their rising cosines, and a column for each with its two speakers."""
    cosines, pairs = [], []
    for word in range(words.max() + 1):
        vectors, said_by = unit[words == word], speakers[words == word]
        for rows in blocks(np.arange(len(vectors)), _BLOCK // len(vectors)):
            first, second = np.nonzero(said_by[rows, None] < said_by)
            cosines.append((vectors[rows] @ vectors.T)[first, second])
            pairs.append(np.array([said_by[rows][first], said_by[second]], np.int32))
    order = np.concatenate(cosines).argsort()
    return np.concatenate(cosines)[order], np.hstack(pairs)[:, order]


def _sums_from_each(values: Array) -> Array:
    return values[::-1].cumsum()[::-1]


def _count_pairs(speakers: Array | pd.Series) -> int:
    """Of tokens by different speakers."""
    sizes = np.unique(speakers, return_counts=True)[1]
    return int(sizes.sum() ** 2 - sizes @ sizes) // 2


def _prepare(rows: pd.DataFrame, resources: Resources) -> TaskInputs:
    n_same = sum(_count_pairs(speakers) for _, speakers in rows.groupby("label")["group"])
    if not 0 < n_same < _count_pairs(rows["group"]):
        raise UndefinedScoreError("it needs two words, and one word from two speakers")
    if len(rows) > MAX_TOKENS or n_same > MAX_SAME_WORD_PAIRS:
        raise UndefinedScoreError(
            f"it takes up to {MAX_TOKENS:,} tokens and {MAX_SAME_WORD_PAIRS:,} same-word pairs, and the table has "
            f"{len(rows):,} and {n_same:,}"
        )
    return TaskInputs(rows)


WORD_AP = Measure(
    name="word_ap",
    title="Word discrimination",
    phrase="the average precision of word discrimination",
    quantity="average precision",
    definition="Average precision of cosine similarity for “the same word”, over all pairs of tokens by different "
    "speakers. It is not in the SSL-NL paper.",
    table="word-clustering",
    prepare=_prepare,
    compute=lambda data: Outcome(word_ap(data.tokens)),
    needs_speakers=True,
    works=("carlin2011",),
)
