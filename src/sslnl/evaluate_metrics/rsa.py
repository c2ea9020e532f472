"""Representational similarity, summed block by block so that no full distance matrix is held."""

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import jackknife, ratio
from sslnl.evaluate_metrics.measure import (
    Measure,
    Outcome,
    Resources,
    TaskInputs,
    dropped_note,
)
from sslnl.evaluate_metrics.tokens import Array, Tokens, standardise, sums_by, unit_length
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.wording import count, some

_BLOCK = 2**20


def rsa(tokens: Tokens, text_vectors: Array) -> Estimate:
    """How alike speech and text arrange the words, from -1 to 1 (chance 0).

    The Pearson correlation between the cosine distances of the speech vectors and those of the text
    vectors (one per token), over all pairs of tokens of different words. See de Heer Kloots et al.
    (2025), section 3.2.2.

    >>> x = np.array([[0.0, 1], [1, 3], [4, 0], [5, 5]])
    >>> round(rsa(Tokens(x, np.array(list("abcd")), np.array(list("1122"))), 3 * x).score, 6)
    1.0
    """
    speech, text = unit_length(standardise(tokens.vectors)), unit_length(standardise(text_vectors))
    words = np.unique(tokens.labels, return_inverse=True)[1]
    speakers, codes = np.unique(tokens.speakers, return_inverse=True)
    total, by_speaker = np.zeros(6), np.zeros((len(speakers), 6))
    step = max(64, _BLOCK // len(tokens))
    for start in range(0, len(tokens), step):
        # A block of rows meets the tokens after it, so that each pair comes once.
        rows, later = slice(start, start + step), slice(start, None)
        pair = np.triu(words[rows, None] != words[later], k=1)
        x, y = pair * (speech[rows] @ speech[later].T), pair * (text[rows] @ text[later].T)
        two_speakers = codes[rows, None] != codes[later]
        moments = (pair, x, y, x * x, y * y, x * y)
        by_row = np.stack([m.sum(axis=1) for m in moments], axis=1)
        by_column = np.stack([m.sum(axis=0, where=two_speakers) for m in moments], axis=1)
        total += by_row.sum(axis=0)
        by_speaker += sums_by(codes[rows], by_row, len(speakers)) + sums_by(codes[later], by_column, len(speakers))
    score = float(_pearson(total[None])[0])
    if np.isnan(score):
        raise UndefinedScoreError("all pairs of different words are equally far apart, in speech or in text")
    return jackknife(score, _pearson(total - by_speaker), speakers, n_items=total[0], bounds=(-1, 1), chance=0.0)


def _pearson(moments: Array) -> Array:
    """Correlations from rows of sums: 1, x, y, xx, yy, xy. NaN where x or y is constant."""
    _, x, y, xx, yy, xy = ratio(moments, moments[:, :1]).T
    spread_x, spread_y = (np.sqrt(np.where(v > 1e-12, v, 0)) for v in (xx - x * x, yy - y * y))
    return np.clip(ratio(xy - x * y, spread_x * spread_y), -1, 1)


def _prepare(rows: pd.DataFrame, resources: Resources) -> TaskInputs:
    text = resources.word_vectors()
    if text is None:
        raise UndefinedScoreError("it needs word vectors: give --vectors, or put words.vec in the set's folder")
    known = rows["label"].isin(text.vectors)
    words = sorted(set(rows["label"][known]))
    if len(words) < 3:
        raise UndefinedScoreError(f"it needs three words, and {text.name} has vectors for {len(words)} of the table's")
    notes = dropped_note(rows[~known], f"{text.name} has no vector for")
    for how in sorted(set(text.stand_ins.values())):
        if replaced := [word for word in words if text.stand_ins.get(word) == how]:
            notes.append(f"RSA takes the vectors of {count(len(replaced), 'word')} {how}: {some(replaced)}.")
    return TaskInputs(
        rows[known],
        extra=np.array([text.vectors[word] for word in rows["label"][known]]),
        digests={"word vectors": text.digest(words)},
        sources={"word vectors": text.name} | ({"revision": text.revision} if text.revision else {}),
        counts={"left_out": int((~known).sum())},
        notes=notes,
    )


WORD_RSA = Measure(
    name="word_rsa",
    title="Word RSA",
    phrase="the representational similarity (Pearson r) to word vectors",
    quantity="Pearson r",
    works=("kriegeskorte2008rsa",),
    definition="Pearson correlation between cosine distances of speech vectors and of text vectors, over all pairs of "
    "tokens of different words.",
    table="word-rsa",
    prepare=_prepare,
    compute=lambda data: Outcome(rsa(data.tokens, data.extra)),
    bounds=(-1, 1),
    rests_on="word vectors",
)
