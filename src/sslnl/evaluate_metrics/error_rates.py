"""Word and character error rates over a corpus, from jiwer's alignments."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jiwer
import numpy as np

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import at_least_wilson, jackknife, without_each
from sslnl.evaluate_metrics.measure import Details, MeasureInfo
from sslnl.evaluate_metrics.tokens import Array

KINDS = ("substitutions", "deletions", "insertions")
_COLUMN = {"substitute": 1, "delete": 2, "insert": 3}


class Hypothesis(NamedTuple):
    """What a model made of one utterance."""

    file_name: str
    start_time: float | None
    end_time: float | None
    speaker_id: str
    reference: str
    hypothesis: str
    substitutions: int
    deletions: int
    insertions: int
    as_decoded: str


WER = MeasureInfo(
    name="wer",
    title="Word error rate",
    quantity="WER",
    higher_is_better=False,
    bounds=(0, np.inf),
    details=Details(Hypothesis, "hypotheses.csv"),
)
CER = replace(WER, name="cer", title="Character error rate", quantity="CER")


def edit_counts(references: Sequence[str], hypotheses: Sequence[str], *, characters: bool = False) -> Array:
    """For each utterance: the reference's length and the three `KINDS`. Among characters, a space counts.

    >>> edit_counts(["de maan", "", "ja"], ["de man", "eh", ""]).tolist()
    [[2, 1, 0, 0], [0, 0, 0, 1], [1, 0, 1, 0]]
    """
    counts = np.zeros((len(references), 4), np.int64)
    counts[:, 0] = [len(text if characters else text.split()) for text in references]
    for row, kind, said, heard in _edits(references, hypotheses, characters):
        counts[row, _COLUMN[kind]] += max(len(said), len(heard))
    return counts


def nearest_wording(parts: Sequence[Sequence[Sequence[str]]], heard: Sequence[str]) -> list[int]:
    """For a reference in parts that each have wordings to choose from, the choices that give the fewest errors.

    >>> nearest_wording([[["ja"]], [["eh"], []], [["nee"], ["neen"]]], ["ja", "neen"])
    [0, 1, 1]
    """
    gap, substitution = 1000, 1001  # of equally few errors, sclite takes those with fewer substitutions
    # For each start of the hypothesis: the least cost of the parts so far, and the choices that give it.
    best: list[tuple[int, tuple[int, ...]]] = [(gap * length, ()) for length in range(len(heard) + 1)]
    for wordings in parts:
        rows = []
        for choice, wording in enumerate(wordings):
            row = [(cost, (*path, choice)) for cost, path in best]
            for word in wording:
                above, row = row, [(row[0][0] + gap, row[0][1])]
                for i, other in enumerate(heard):
                    steps = (above[i], substitution * (word != other)), (above[i + 1], gap), (row[i], gap)
                    row.append(min((cost + extra, path) for (cost, path), extra in steps))
            rows.append(row)
        best = [min(cells) for cells in zip(*rows, strict=True)]
    return list(best[-1][1])


def error_rate(counts: Array, speakers: Sequence[str]) -> Estimate:
    """All errors over the length of all references, from 0 up. Insertions can take it past 1."""
    errors, lengths = counts[:, 1:].sum(axis=1), counts[:, 0]
    names, leave_one_out = without_each(errors, np.array(speakers), lengths)
    rate = jackknife(errors.sum() / lengths.sum(), leave_one_out, names, n_items=lengths.sum(), bounds=(0, np.inf))
    return at_least_wilson(rate) if rate.score <= 1 else rate


def word_errors(references: Sequence[str], hypotheses: Sequence[str]) -> Counter[tuple[str, str]]:
    """How often each word was heard as each other one. In a deletion or insertion, one of the two is empty."""
    errors: Counter[tuple[str, str]] = Counter()
    for _, _, said, heard in _edits(references, hypotheses, False):
        errors.update(zip(said or [""] * len(heard), heard or [""] * len(said), strict=True))
    return errors


def _edits(
    references: Sequence[str], hypotheses: Sequence[str], characters: bool
) -> Iterator[tuple[int, str, Any, Any]]:
    for row, pair in enumerate(zip(references, hypotheses, strict=True)):
        if pair[0] != pair[1]:
            aligned: Any = (jiwer.process_characters if characters else jiwer.process_words)(*pair)
            said, heard = aligned.references[0], aligned.hypotheses[0]
            for part in (part for part in aligned.alignments[0] if part.type != "equal"):
                yield (
                    row,
                    part.type,
                    said[part.ref_start_idx : part.ref_end_idx],
                    heard[part.hyp_start_idx : part.hyp_end_idx],
                )
