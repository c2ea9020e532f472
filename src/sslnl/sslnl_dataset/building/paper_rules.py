"""One subset's three tables, sampled by the rules of de Heer Kloots et al. (2025), section 3."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.measure import twice_on_each_side
from sslnl.sslnl_dataset.reading.speakers import MIN_SPEAKERS, stretches
from sslnl.sslnl_dataset.sampling import commonest_first, sample_by
from sslnl.util.wording import count, some

PAPER_SPEAKERS = 11
POOL_SECONDS = 300  # of each speaker; the time that scoring takes goes with the audio that tokens lie in
CLUSTER_WORDS, CLUSTER_TOKENS = 50, {"train": 6, "test": 3}
RSA_WORDS, RSA_TOKENS = 300, 3


@dataclass
class Sample:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by table, the notes on labels that it lacks
    cross_validated: bool = False  # its phones

    def leave_out(self, table: str, note: str) -> None:
        self.notes.append(note)
        self.left_out.setdefault(table, []).append(note)


def sample_subset(tokens: pd.DataFrame, *, per_speaker: int, words: Collection[str] | None, seed: int) -> Sample:
    """`tokens` have a `clip`, `level`, times, `label`, `speaker_id` and the source's `split`, which may be empty."""
    sample, n_speakers = Sample(), tokens["speaker_id"].nunique()
    tokens, few = with_groups(tokens, seed, sample.notes), n_speakers < MIN_SPEAKERS
    more = PAPER_SPEAKERS / n_speakers if few else 1  # to come to the paper's size
    per_speaker, tokens = math.ceil(per_speaker * more), with_reserves(tokens, POOL_SECONDS * more, seed)
    unit = "recordings" if few else "speakers"

    if len(phones := tokens[tokens["level"] == "phone"]):
        _add_phones(sample, phones, per_speaker, unit, seed)
    else:
        sample.notes.append("There are no aligned phones, so there is no phone table.")
    spoken = tokens[tokens["level"] == "word"]
    if words is not None and len(spoken):
        spoken = spoken[spoken["label"].isin(words)]
        sample.notes.append(f"{spoken['label'].nunique():,} of the list's {count(len(words), 'word')} are spoken here.")
    if len(spoken):
        _add_words(sample, spoken, unit, seed)
    else:
        sample.notes.append("There are no aligned words to take, so there are no word tables.")
    return sample


def with_groups(tokens: pd.DataFrame, seed: int, notes: list[str]) -> pd.DataFrame:
    """With the `stretch`, `group`, `within`, `split` and `split_made` of each, as in an `EvalSet`."""
    n_speakers, last = tokens["speaker_id"].nunique(), tokens.groupby("clip")["end_time"].transform("max")
    tokens = tokens.assign(stretch=stretches(tokens["clip"], tokens["start_time"], last))
    if few := n_speakers < MIN_SPEAKERS:
        notes.append(
            f"With {count(n_speakers, 'speaker')}, recordings (or 30 s stretches of long ones) stand in for speakers, "
            "in the split too. Scores on this subset end in _within, and say nothing about new speakers."
        )
    tokens = tokens.assign(group=tokens["stretch" if few else "speaker_id"], within=few)
    return tokens.assign(split=speaker_split(tokens, seed, notes), split_made=not _has_a_split(tokens))


def _has_a_split(tokens: pd.DataFrame) -> bool:
    sides = set(tokens["split"].unique())
    return sides == {"train", "test"} and bool((tokens.groupby("group")["split"].nunique() == 1).all())


def wastes_labels(tokens: pd.DataFrame) -> bool:
    """Whether a split that was made cannot serve a tenth of the labels that two groups have."""
    usable = tokens[tokens.groupby("label")["group"].transform("nunique") >= 2]
    wasted = usable["label"][~twice_on_each_side(usable)].nunique()
    return bool(tokens["split_made"].all()) and wasted > usable["label"].nunique() / 10


def with_reserves(tokens: pd.DataFrame, seconds: float, seed: int) -> pd.DataFrame:
    """Each speaker's recordings in a seeded order: the first `seconds` are the pool, and the rest wait their turn."""
    spans = tokens.groupby(["speaker_id", "stretch"]).agg(first=("start_time", "min"), last=("end_time", "max"))
    lengths = (spans["last"] - spans["first"]).sample(frac=1, random_state=seed)
    before = lengths.groupby("speaker_id").cumsum() - lengths
    return tokens.join((before - seconds).clip(lower=0).rename("reserve"), on=["speaker_id", "stretch"])


def speaker_split(tokens: pd.DataFrame, seed: int, notes: list[str]) -> pd.Series:
    """The source's own, if it keeps the groups apart. Otherwise a third for testing, and three where half allows."""
    if _has_a_split(tokens):
        notes.append("The split is the source's own.")
        return tokens["split"]
    if (tokens["split"] != "").any():
        notes.append("The source's own split is not followed: it does not put each speaker in either train or test.")
    names = np.random.default_rng(seed).permutation(sorted(tokens["group"].unique()))
    n_test = min(max(3, len(names) // 3), len(names) // 2)
    return tokens["group"].isin(names[:n_test]).map({True: "test", False: "train"})


def _add_phones(sample: Sample, phones: pd.DataFrame, n: int, unit: str, seed: int) -> None:
    drawn = sample_by(phones, ["speaker_id", "label"], n, seed)
    enough = drawn.groupby("label")["group"].transform("nunique") >= 2
    if rare := _with_counts(drawn[~enough]):
        sample.leave_out("phone", f"Phones too rare to keep (under 2 {unit}): {rare}.")
    sample.cross_validated = wastes_labels(drawn)
    if sample.cross_validated:
        sample.notes.append(f"One split would waste many phones, so the probes are cross-validated over {unit}.")
    else:
        is_trained = (drawn["split"] == "train").groupby(drawn["label"]).transform("any")
        if untrained := _with_counts(drawn[enough & ~is_trained]):
            sample.leave_out("phone", f"Phones too rare to keep (none in train): {untrained}.")
        enough &= is_trained
    kept = drawn[enough]
    sizes = kept["label"].value_counts()
    if short := _with_counts(kept[kept["label"].map(sizes) < sizes.median() / 2]):
        sample.notes.append(f"Phones kept with under half of the usual {sizes.median():,.0f} tokens: {short}.")
    _add(sample, "phone", kept, labels_needed=2)


def _add_words(sample: Sample, words: pd.DataFrame, unit: str, seed: int) -> None:
    commonest = commonest_first(words["label"])
    apart = sample_by(sample_by(words, ["label", "stretch"], 1, seed), ["label", "group"], 1, seed)

    sides = [sample_by(apart[apart["split"] == side], ["label"], n, seed) for side, n in CLUSTER_TOKENS.items()]
    drawn = pd.concat(sides).sort_index()
    chosen = commonest[commonest.isin(drawn["label"][twice_on_each_side(drawn)])][:CLUSTER_WORDS]
    if passed := [word for word in commonest[:CLUSTER_WORDS] if word not in chosen]:
        sample.leave_out(
            "word-clustering",
            f"Too rare for clustering (under 2 {unit} in train or test): {len(passed)} of the "
            f"{min(CLUSTER_WORDS, len(commonest))} most frequent words ({some(passed)}).",
        )
    _add(sample, "word-clustering", drawn[drawn["label"].isin(chosen)], labels_needed=2)

    said_by = apart["label"].value_counts().clip(upper=RSA_TOKENS)[commonest]
    chosen = said_by[said_by > 1].sort_values(ascending=False, kind="stable").index[:RSA_WORDS]
    if len(chosen) < RSA_WORDS and (lone := list(said_by.index[said_by == 1])):
        note = f"Too rare for RSA (under 2 {unit}): {count(len(lone), 'word')} ({some(lone, 5)})."
        sample.leave_out("word-rsa", note)
    drawn = sample_by(apart[apart["label"].isin(chosen)], ["label"], RSA_TOKENS, seed)
    _add(sample, "word-rsa", drawn, labels_needed=3)


def _add(sample: Sample, table: str, rows: pd.DataFrame, *, labels_needed: int) -> None:
    if rows["label"].nunique() >= labels_needed:
        sample.tables[table] = rows
    else:
        sample.notes.append(f"There is no {table} table: it needs {labels_needed} labels that are not too rare.")


def _with_counts(tokens: pd.DataFrame) -> str:
    return some((f"{label} ({n})" for label, n in tokens["label"].value_counts().sort_index().items()), 20)
