"""Whether IFADV's turns, cut again, are those that a set's tables mean.

The tables' times come from another aligner, so single tokens may disagree with IFADV's own alignments.
A turn under the wrong number, or a shifted timeline, disagrees as a whole.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath
from statistics import median

import pandas as pd

from sslnl.core.speech import Clip, Tier
from sslnl.loaders.audio import END_TOLERANCE
from sslnl.loaders.ifadv import NUMBERINGS, Dialogue
from sslnl.loaders.transcripts import plain_word
from sslnl.sslnl_dataset.dutch import SPELLINGS

_WORD_WITHIN, _PHONE_WITHIN, _MAX_SHIFT = 0.5, 0.15, 0.05  # seconds, between the middles of two tokens
_PHONES_THAT_TELL = 6
_IPA = {label: ipa for spelling in SPELLINGS.values() for label, ipa in spelling.items()}
# A transcript may have been written out before it was aligned.
_IN_FULL = {
    "'t": "het", "'n": "een", "z'n": "zijn", "m'n": "mijn", "'m": "hem", "'r": "er", "d'r": "der", "'s": "is",
    "'ns": "eens", "zo'n": "zo een", "da's": "dat is",
}  # fmt: skip


def confirmed_turns(dialogue: Dialogue, tokens: pd.DataFrame) -> tuple[list[Clip], list[str]]:
    """The turns that `tokens` name, under the numbering that fits best, and where even that does not fit."""
    attempts = []
    for counts in NUMBERINGS:
        turns = {PurePosixPath(turn.name).stem: turn for turn in dialogue.turns(counts)}
        wanted = [turns[name] for name in sorted(set(tokens["turn"])) if name in turns]
        attempts.append((wanted, list(_mismatches(dialogue, turns, tokens))))
    return min(attempts, key=lambda attempt: len(attempt[1]))


def _mismatches(dialogue: Dialogue, turns: dict[str, Clip], tokens: pd.DataFrame) -> Iterator[str]:
    all_words: list[float] = []
    all_phones: list[float] = []
    for name, rows in tokens.groupby("turn"):
        if not (turn := turns.get(name)) or not turn.span:
            yield f"{name}: {dialogue.transcript.name} has no turn of that number on that channel."
            continue
        if (end := rows["end_time"].max()) > (seconds := turn.span[1] - turn.span[0]) + END_TOLERANCE:
            yield f"{name}: a token ends at {end:g} s, but that turn lasts {seconds:.2f} s."
            continue
        own_words, own_phones = dialogue.aligned(turn)
        words = _offsets(rows[rows["table"] != "phone"], own_words, phones=False)
        phones = _offsets(rows[rows["table"] == "phone"], own_phones, phones=True)
        if words and _share(words, _WORD_WITHIN) < 1 / 2:
            yield f"{name}: IFADV's alignment has other words at those times ({turn.text[:60]!r})."
        elif len(phones) >= _PHONES_THAT_TELL and _share(phones, _PHONE_WITHIN) < 1 / 3:
            yield f"{name}: IFADV's alignment has other phones at those times."
        all_words += words
        all_phones += phones
    near = [x for x in all_words if abs(x) <= _WORD_WITHIN] + [x for x in all_phones if abs(x) <= _PHONE_WITHIN]
    if all_phones and (share := _share(all_phones, _PHONE_WITHIN)) < 1 / 2:
        yield f"{dialogue.name}: IFADV's alignment confirms only {share:.0%} of the phones."
    elif near and abs(shift := median(near)) > _MAX_SHIFT:
        yield f"{dialogue.name}: the tables' times are {shift:+.2f} s from those of IFADV's alignment."


def _offsets(rows: pd.DataFrame, tier: Tier, *, phones: bool) -> list[float]:
    """For each token, the seconds from the nearest one of its label in the tier; infinity if there is none."""

    def readings(label: str) -> set[str]:
        word = plain_word(label)
        return (
            {_IPA.get(label, label)}
            if phones
            else {word.replace("'", ""), *_IN_FULL.get(word, "").split(), *word.split("-")}
        )

    own = [((start + end) / 2, readings(label)) for start, end, label in tier.intervals]
    return [
        min(((start + end) / 2 - at for at, said in own if said & label), key=abs, default=float("inf"))
        for start, end, label in zip(rows["start_time"], rows["end_time"], map(readings, rows["label"]), strict=True)
    ]


def _share(offsets: list[float], within: float) -> float:
    return sum(abs(offset) <= within for offset in offsets) / len(offsets)
