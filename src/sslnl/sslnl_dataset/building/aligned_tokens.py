"""A source's tiers -> the tokens that may be sampled, and a count of those that may not."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from sslnl.loaders.alignments import DOUBTED, LEVELS, Alignments
from sslnl.loaders.eval_set import MAX_TOKEN_SECONDS
from sslnl.loaders.formats.audio import END_TOLERANCE
from sslnl.loaders.speech import Corpus
from sslnl.loaders.spelling import visible
from sslnl.loaders.transcripts import is_said_as_spelt, is_speech, plain_word
from sslnl.sslnl_dataset.building.inventory import phone_inventory
from sslnl.sslnl_dataset.sampling import commonest_first
from sslnl.util.wording import count, some

# Tables keep their labels as they are, so these cannot go in. SAMPA's @U is no formula.
FORMULA = re.compile(r"[=+\-].|@.*[(|!]")
_TOUCHING = 0.002  # seconds between two tokens that have no pause between them
_NOT_ONE_LABEL = re.compile(r"[\s\x00-\x1f\x7f]")


def aligned_tokens(
    corpus: Corpus, alignments: Alignments, language: str, *, verbatim: bool = False
) -> tuple[pd.DataFrame, bool, list[str]]:
    """The tokens, whether their phones are the Dutch ones, and notes.

    A token has its `clip`, `level`, `tier` (the speaker that the tier names), `channel`, times, `label`, `stress` and
    its neighbours. With `verbatim`, the tier that stands for words holds something else, and is not cleaned.
    """
    tiers = [
        (clip, level, tier)
        for clip in corpus.clips
        for level, of_level in alignments.tiers.get(clip.name, {}).items()
        for tier in of_level
    ]
    heads = pd.DataFrame(
        [(c.name, level, t.speaker, t.channel, c.span[1] - c.span[0] if c.span else np.inf) for c, level, t in tiers],
        columns=["clip", "level", "tier", "channel", "seconds"],
    )
    tokens = heads.loc[heads.index.repeat([len(tier.intervals) for *_, tier in tiers])].reset_index(drop=True)
    intervals = [interval for *_, tier in tiers for interval in tier.intervals]
    tokens[["start_time", "end_time", "label"]] = pd.DataFrame(intervals, columns=["start", "end", "label"])
    sieve = _Sieve(tokens)
    sieve.drop(sieve.tokens["start_time"].isna(), "have no times of their own")
    sieve.drop(sieve.tokens["label"] == DOUBTED, "the aligner doubts")
    if verbatim:
        sieve.drop(sieve.tokens["level"] == "phone", None)
        sieve.respell("word", visible)
        sieve.drop_labels(lambda label: not label, None)
    else:
        _only_speech(sieve, language)

    inventory = phone_inventory(sieve.tokens["label"][sieve.tokens["level"] == "phone"], language)
    sieve.drop_labels(lambda label: label not in inventory.labels, "are not among the 37 Dutch phones", "phone")
    stress = sieve.tokens["label"].map(inventory.stress).where(sieve.tokens["level"] == "phone", "")
    sieve.tokens = sieve.tokens.assign(stress=stress.astype(str))
    sieve.respell("phone", inventory.labels.__getitem__)

    start, end, seconds = (sieve.tokens[name] for name in ("start_time", "end_time", "seconds"))
    outside = (start < -END_TOLERANCE) | (end > seconds + END_TOLERANCE)
    sieve.tokens = sieve.tokens.assign(
        start_time=start.clip(lower=0).round(6), end_time=end.clip(upper=seconds).round(6)
    )
    sieve.drop(outside, "reach over the edge of their turn or recording")
    length = sieve.tokens["end_time"] - sieve.tokens["start_time"]
    fits = (length > 0) & (length <= MAX_TOKEN_SECONDS)
    sieve.drop(~fits, f"have no duration, or last over {MAX_TOKEN_SECONDS:g} s")
    sieve.drop(sieve.tokens.duplicated(), "stand twice in their alignment")
    return with_neighbours(sieve.tokens.drop(columns="seconds")), inventory.dutch, [*inventory.notes, *sieve.notes]


def _only_speech(sieve: _Sieve, language: str) -> None:
    for level in LEVELS:
        sieve.respell(level, lambda label: label if _NOT_ONE_LABEL.search(label) else visible(label))
    sieve.drop_noise()
    sieve.drop_labels(lambda label: not is_said_as_spelt(label), "are marked as broken off or unsure", "word")
    sieve.respell("word", lambda word: plain_word(word, language))
    sieve.drop_labels(lambda label: not label.strip("'-"), None)
    sieve.drop_labels(_NOT_ONE_LABEL.search, "hold a space or a line break")
    sieve.drop_labels(FORMULA.match, "a spreadsheet would run as a formula")


def with_neighbours(tokens: pd.DataFrame) -> pd.DataFrame:
    """With the `previous` and `next` label of the same tier, or none at a pause, and the times that the three span."""
    in_order = tokens.sort_values("start_time", kind="stable").groupby(["clip", "level", "tier"])
    before, after = (in_order[["label", "start_time", "end_time"]].shift(step).loc[tokens.index] for step in (1, -1))
    return tokens.assign(
        previous=before["label"].where((tokens["start_time"] - before["end_time"]).abs() < _TOUCHING, ""),
        next=after["label"].where((after["start_time"] - tokens["end_time"]).abs() < _TOUCHING, ""),
        first_time=before["start_time"],
        last_time=after["end_time"],
    )


class _Sieve:
    """Tokens, from which each step takes some out and says which."""

    def __init__(self, tokens: pd.DataFrame) -> None:
        self.tokens = tokens
        self.notes: list[str] = []

    def drop(self, wrong: pd.Series, why: str | None) -> None:
        if why:
            for level, rows in self.tokens[wrong].groupby("level"):
                labels = map(repr, commonest_first(rows["label"]))
                self.notes.append(f"Never sampled: {count(len(rows), f'{level} token')} that {why} ({some(labels)}).")
        self.tokens = self.tokens[~wrong]

    def drop_labels(self, is_wrong: Callable[[str], object], why: str | None, level: str | None = None) -> None:
        self.drop(self._where(is_wrong, level), why)

    def drop_noise(self) -> None:
        """Pauses and noise marks, and the phones that an aligner has spelt a noise out in."""
        noise = self._where(lambda label: not is_speech(label), "word")
        words, phones = self.tokens[noise].dropna(), self.tokens[self.tokens["level"] == "phone"].dropna()
        inside = pd.Series(False, self.tokens.index)
        if len(words) and len(phones):
            middles = phones.assign(at=(phones["start_time"] + phones["end_time"]) / 2).sort_values("at")
            spans = words[["clip", "tier"]].assign(at=words["start_time"], until=words["end_time"]).sort_values("at")
            until = pd.merge_asof(middles, spans, on="at", by=["clip", "tier"])["until"].to_numpy()
            inside[middles.index] = middles["at"].to_numpy() < until
        marks = noise | self._where(lambda label: not is_speech(label, phone=True), "phone")
        self.drop(marks, "are pauses or noise marks")
        self.drop(inside[~marks], "lie in a word marked as noise or unknown")

    def respell(self, level: str, spell: Callable[[str], str]) -> None:
        labels, is_level = self.tokens["label"], self.tokens["level"] == level
        spelt = labels[is_level].map({label: spell(label) for label in labels[is_level].unique()}).astype(str)
        self.tokens = self.tokens.assign(label=labels.mask(is_level, spelt))

    def _where(self, test: Callable[[str], object], level: str | None) -> pd.Series:
        labels = self.tokens["label"]
        passes = labels.isin([label for label in labels.unique() if test(label)])
        return passes & (self.tokens["level"] == level) if level else passes
