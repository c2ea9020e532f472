"""What a set holds, from any place -> a checked EvalSet, or all its problems at once."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from sslnl.loaders.about import About
from sslnl.loaders.eval_set import TABLES, Contrasts, EvalSet, Note, Recording
from sslnl.sslnl_dataset.reading.recordings import usable_recordings
from sslnl.sslnl_dataset.reading.speakers import fill_from_others, with_groups_and_splits
from sslnl.sslnl_dataset.reading.token_tables import describe, with_one_spelling
from sslnl.util.errors import collecting, refuse
from sslnl.util.wording import count, some


@dataclass(frozen=True)
class RawSet:
    """A set as it was read, with nothing filled in."""

    location: str  # for messages
    about: About
    tokens: pd.DataFrame  # of all tables
    locate: Callable[[str], Path | None]  # an audio_filepath's file
    contrasts: Contrasts | None = None
    word_vectors: Mapping[str, list[float]] = field(default_factory=dict)  # where they come with the tokens
    listed_speakers: Callable[[Collection[str]], dict[str, str]] | None = None  # of audio_filepaths, from other tables
    notes: tuple[Note, ...] = ()
    problems: tuple[str, ...] = ()


def checked(raw: RawSet, *, fitted: Collection[str] = (), seed: int = 0) -> EvalSet:
    """`fitted` names the tables whose split will be used."""
    problems = list(raw.problems)
    tokens, spelling_notes = with_one_spelling(with_subsets(raw.tokens), raw.about)
    recordings, faults = usable_recordings(raw.locate, tokens, raw.location)
    listed: dict[str, str] = {}
    if raw.listed_speakers and (tokens["speaker_id"] == "").any():
        with collecting(problems):
            listed = raw.listed_speakers(tokens["audio_filepath"].unique())
    tokens, notes = with_groups_and_splits(tokens, recordings, listed, seed)
    for note in raw.notes:  # a split that was made before an export is still one that was made
        if note.split_only:
            tokens.loc[(tokens["table"] == note.table) & (tokens["subset"] == note.subset), "split_made"] = True
    tokens["cross_validated"] = (tokens["table"] == "phone") & tokens["subset"].isin(raw.about.cross_validated)
    refuse(problems + faults + _untrained_labels(tokens[tokens["table"].isin(fitted)]), raw.location)
    return EvalSet(
        name=raw.about.name,
        tokens=tokens,
        recordings=recordings,
        notes=tuple(
            dict.fromkeys([*raw.about.left_out, *raw.notes, *spelling_notes, *notes, *oddities(tokens, recordings)])
        ),
        contrasts=raw.contrasts,
        vectors=raw.about.vectors or None,
        word_vectors=raw.word_vectors,
        synthetic=raw.about.synthetic,
        sources=raw.about.sources,
        seed=seed,
        languages={subset: raw.about.language_of(subset) for subset in tokens["subset"].unique()},
    )


def with_subsets(tokens: pd.DataFrame) -> pd.DataFrame:
    """A table without subsets takes them from the other tables, where there is just one to take."""
    named = set(tokens["subset"]) - {""}
    subsets = fill_from_others(tokens["subset"], tokens["audio_filepath"])
    return tokens.assign(subset=subsets.mask(subsets == "", named.pop() if len(named) == 1 else "all"))


def _untrained_labels(tokens: pd.DataFrame) -> list[str]:
    """Labels that a given split tests but never trains on."""
    given = tokens[~tokens["split_made"] & ~tokens["cross_validated"] & (tokens["label"] != "")]
    kinds = ["table", "subset", "label"]
    all_test = (given["split"] == "test").groupby([given[column] for column in kinds]).transform("all")
    return describe(
        given[all_test].drop_duplicates(kinds),
        lambda r: (
            f"the {TABLES[r.table]} {r.label!r} has no train token in {r.subset}. Add train tokens of it, "
            "remove its rows, or ask only for phone_abx and word_rsa."
        ),
    )


def oddities(tokens: pd.DataFrame, recordings: Mapping[str, Recording]) -> Iterator[Note]:
    """What is scored as given, but is more likely a slip than meant."""
    for (table, subset), rows in tokens.groupby(["table", "subset"]):
        if twice := rows.duplicated(["audio_filepath", "channel", "start_time", "end_time"]).sum():
            text = f"The span of an earlier row is repeated by {count(twice, 'row')}; all are scored."
            yield Note(table, subset, text)
        files = rows["audio_filepath"].unique()
        if silent := [name for name in files if len(recordings[name].silent) > recordings[name].channels]:
            yield Note(table, subset, f"Tokens are scored in recordings that are entirely silent: {some(silent, 3)}.")
        if short := [name for name in files if recordings[name].seconds < 0.025]:
            yield Note(table, subset, f"Recordings under 25 ms are padded with zeros to one frame: {some(short, 3)}.")
