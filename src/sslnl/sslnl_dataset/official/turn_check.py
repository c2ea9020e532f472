"""Whether IFADV's turns, cut again, are those that a set's tables mean.

A turn's channel, length and words do not depend on an aligner, so one that is wrong in those is a mismatch.
The times come from another aligner than IFADV's, which goes astray now and then, so they are judged in bulk.
"""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from statistics import median

import pandas as pd

from sslnl.loaders.corpora.ifadv import NUMBERINGS, Dialogue
from sslnl.loaders.dutch import SPELLINGS
from sslnl.loaders.formats.audio import END_TOLERANCE
from sslnl.loaders.speech import Clip, Tier
from sslnl.loaders.transcripts import plain_word

_NEAR, _MAX_SHIFT = 0.15, 0.05  # seconds, between the middles of two tokens
_TOKENS_THAT_TELL = 6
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
    timings: dict[str, list[float]] = {}
    for name, rows in tokens.groupby("turn"):
        if not (turn := turns.get(name)) or not turn.span:
            yield f"{name}: {dialogue.transcript.name} has no turn of that number on that channel."
            continue
        words, phones = (rows[(rows["table"] == "phone") == wanted] for wanted in (False, True))
        word_tier, phone_tier = dialogue.aligned(turn)
        spoken = [*turn.text.split(), *(interval.label for interval in word_tier.intervals)]
        said = {form for word in spoken for form in _word_forms(word)}
        if (end := rows["end_time"].max()) > (seconds := turn.span[1] - turn.span[0]) + END_TOLERANCE:
            yield f"{name}: a token ends at {end:g} s, but that turn lasts {seconds:.2f} s."
        elif sum(not _word_forms(word) & said for word in words["label"]) > len(words) / 2:
            yield f"{name}: that turn has other words ({turn.text[:60]!r})."
        else:
            timings[name] = _offsets(words, word_tier, _word_forms) + _offsets(phones, phone_tier, _phone_forms)

    telling = {name: offsets for name, offsets in timings.items() if len(offsets) >= _TOKENS_THAT_TELL}
    astray = [name for name, offsets in telling.items() if len(_near(offsets)) < len(offsets) / 3]
    every = [offset for offsets in timings.values() for offset in offsets]
    if len(astray) > max(1, len(telling) / 4):
        yield from (f"{name}: IFADV's alignment has other words and phones at those times." for name in astray)
    elif len(near := _near(every)) < len(every) / 2:
        yield f"{dialogue.name}: IFADV's alignment confirms only {len(near) / len(every):.0%} of the tokens."
    elif near and abs(shift := median(near)) > _MAX_SHIFT:
        yield f"{dialogue.name}: the tables' times are {shift:+.2f} s from those of IFADV's alignment."


def _offsets(rows: pd.DataFrame, tier: Tier, forms: Callable[[str], set[str]]) -> list[float]:
    """For each token, the seconds from the nearest one of its label in the tier; infinity if there is none."""
    middles = [((start + end) / 2, forms(label)) for start, end, label in tier.intervals]
    return [
        min(((start + end) / 2 - at for at, said in middles if said & label), key=abs, default=float("inf"))
        for start, end, label in zip(rows["start_time"], rows["end_time"], map(forms, rows["label"]), strict=True)
    ]


def _near(offsets: list[float]) -> list[float]:
    return [offset for offset in offsets if abs(offset) <= _NEAR]


def _word_forms(label: str) -> set[str]:
    word = plain_word(label)
    return {word.replace("'", ""), *_IN_FULL.get(word, "").split(), *word.split("-")}


def _phone_forms(label: str) -> set[str]:
    return {_IPA.get(label, label)}
