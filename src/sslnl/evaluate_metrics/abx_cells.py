"""The cells of ZeroSpeech's ABX: which items they take, and their mean with its interval."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import at_least_wilson, jackknife, ratio
from sslnl.evaluate_metrics.tokens import Array
from sslnl.util.errors import SslnlError, UndefinedScoreError

MAX_CELLS = 50_000_000
MAX_SPEAKERS, MAX_PHONES = 10_000, 500


class ContrastError(NamedTuple):
    A: str
    B: str
    score: float  # the mean of both directions
    n_speakers: int  # of A and B


@dataclass(frozen=True)
class AbxDesign:
    """The items that are in some cell, in blocks of one context and speaker, and in a block by phone."""

    across: bool
    items: Array  # their positions in the caller's table
    phones: Array  # of each item, as a code
    bounds: Array  # of the blocks, in items
    speakers: Array  # of each block, as a code
    has_contrast: Array  # of each block: whether it has two phones. In a context, these blocks come first.
    contexts: Array  # their bounds, in blocks
    phone_names: Array
    speaker_names: Array
    n_cells: int

    @classmethod
    def of(cls, phones: Array, speakers: Array, contexts: Array, *, across: bool) -> Self:
        """Each array has a value for each item."""
        table = pd.DataFrame({"context": contexts, "speaker": speakers, "phone": phones})
        table = table.apply(lambda column: pd.factorize(column, sort=True)[0])
        n_tokens = table.groupby(["context", "speaker", "phone"])["phone"].transform("size")
        n_other_phones = table.groupby(["context", "speaker"])["phone"].transform("nunique") - 1
        is_first = ~table.duplicated()
        in_context, in_block = ([table["context"], table[name]] for name in ("phone", "speaker"))
        if across:
            n_x_speakers = is_first.groupby(in_context).transform("sum") - 1
            contrasts = is_first & (n_other_phones > 0)
            is_x = contrasts.groupby(in_context).transform("sum") > (n_other_phones > 0)
        else:
            n_x_speakers, is_x = (n_tokens > 1).astype(int), False
        cells = is_first * n_x_speakers * n_other_phones
        is_a_or_b = cells.groupby(in_block).transform("sum") > 0
        _check_size(int(cells.sum()), table, across)

        used = table.assign(only_x=~is_a_or_b)[is_a_or_b | is_x].sort_values(["context", "only_x", "speaker", "phone"])
        items = used.index.to_numpy()
        starts = np.flatnonzero(~used.duplicated(["context", "speaker"]))
        phone_codes, phone_names = pd.factorize(phones[items], sort=True)
        speaker_codes, speaker_names = pd.factorize(speakers[items], sort=True)
        return cls(
            across,
            items,
            phone_codes,
            np.append(starts, len(items)),
            speaker_codes[starts],
            ~used["only_x"].to_numpy()[starts],
            np.append(np.flatnonzero(~used["context"].iloc[starts].duplicated()), len(starts)),
            phone_names,
            speaker_names,
            int(cells.sum()),
        )


def _check_size(n_cells: int, table: pd.DataFrame, across: bool) -> None:
    n_speakers, n_phones = table["speaker"].nunique(), table["phone"].nunique()
    if across and n_speakers < 2:
        raise UndefinedScoreError("it takes two speakers, and there is one")
    if not n_cells:
        also = "another speaker who says one of them there" if across else "says one of them twice"
        raise UndefinedScoreError(f"there is no cell: that takes a speaker with two phones in one context, and {also}")
    if n_cells > MAX_CELLS or n_speakers > MAX_SPEAKERS or n_phones > MAX_PHONES:
        raise SslnlError(
            f"ABX would have {n_cells:,} cells, {n_speakers:,} speakers and {n_phones:,} phones. The limits are "
            f"{MAX_CELLS:,}, {MAX_SPEAKERS:,} and {MAX_PHONES}. Give a part of the corpus, such as its test speakers."
        )


def mean_error(design: AbxDesign, cells: Array, errors: Array) -> tuple[Estimate, list[ContrastError]]:
    """Over contexts and X's speakers together, then over the speakers of A and B, then over ordered pairs of phones.

    A speaker is left out in both roles.
    """
    n_phones, n_speakers = len(design.phone_names), len(design.speaker_names)
    keys = (cells[:, 0].astype(np.int64) * n_phones + cells[:, 2]) * n_phones + cells[:, 3]
    row_of, keys = pd.factorize(keys)  # a row is a speaker of A and B with a pair of phones
    speaker_of, pair_of = np.divmod(keys, n_phones**2)

    def totals(chosen: Array | slice) -> tuple[Array, Array]:
        return np.bincount(row_of[chosen], errors[chosen], len(keys)), np.bincount(row_of[chosen], minlength=len(keys))

    def by_pair(sums: Array, counts: Array) -> tuple[Array, Array]:
        has_cells = counts > 0
        n = np.bincount(pair_of[has_cells], minlength=n_phones**2)
        return ratio(np.bincount(pair_of[has_cells], sums[has_cells] / counts[has_cells], len(n)), n), n

    sums, counts = totals(slice(None))
    of_pairs, n_of_pairs = by_pair(sums, counts)
    by_x = np.argsort(cells[:, 1], kind="stable")
    leave_one_out = np.full(n_speakers, np.nan)
    for speaker, as_x in enumerate(np.split(by_x, np.bincount(cells[:, 1], minlength=n_speakers).cumsum()[:-1])):
        its_sums, its_counts = totals(as_x)
        without, n = by_pair(sums - its_sums, (counts - its_counts) * (speaker_of != speaker))
        if n.any():
            leave_one_out[speaker] = np.nanmean(without)
    score, n_items = float(np.nanmean(of_pairs)), len(design.items)
    estimate = jackknife(score, leave_one_out, design.speaker_names, n_items=n_items, bounds=(0, 1), chance=0.5)
    shape = n_phones, n_phones
    return at_least_wilson(estimate), _contrasts(design.phone_names, of_pairs.reshape(shape), n_of_pairs.reshape(shape))


def _contrasts(names: Array, errors: Array, n_speakers: Array) -> list[ContrastError]:
    either = np.maximum(n_speakers, n_speakers.T)
    mean = ratio(np.nan_to_num(errors) + np.nan_to_num(errors.T), np.sign(n_speakers) + np.sign(n_speakers.T))
    pairs = zip(*np.nonzero(np.triu(either)), strict=True)
    return [
        ContrastError(str(names[p]), str(names[q]), round(float(mean[p, q]), 6), int(either[p, q])) for p, q in pairs
    ]
