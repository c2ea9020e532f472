"""One annotation table -> typed rows, and what is wrong with them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.loaders.about import About
from sslnl.loaders.eval_set import TABLES, Note, table_file
from sslnl.loaders.folders import portable
from sslnl.loaders.formats.tables import read_table, to_number
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.spelling import MISSING, in_one_spelling, name_key, phone_key, visible, word_key
from sslnl.loaders.splits import train_or_test
from sslnl.util.errors import SslnlError, abridged
from sslnl.util.wording import some

MAX_TOKENS = 1_000_000
REQUIRED = ["audio_filepath", "start_time", "end_time"]  # and the label
_FORMULA_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#NAAM?", "#ERROR!")
OPTIONAL = ["speaker_id", "subset", "split", "channel"]


def read_tokens(path: Path, table: str) -> tuple[pd.DataFrame, list[str]]:
    """The table's rows and problems. A time that cannot be used is NaN, and a missing cell is empty."""
    return typed_tokens(read_table(path, [*REQUIRED, TABLES[table]], OPTIONAL), table)


def typed_tokens(cells: pd.DataFrame, table: str) -> tuple[pd.DataFrame, list[str]]:
    """The same, from cells of text that are indexed by row number."""
    label = TABLES[table]
    if len(cells) > MAX_TOKENS:
        raise SslnlError(f"{table_file(table)} has {len(cells):,} rows, and the limit is {MAX_TOKENS:,}. Use a sample.")
    cells = cells.rename(columns={label: "label"}).assign(table=table, row=cells.index)
    cells = cells.assign(**{name: "" for name in OPTIONAL if name not in cells})

    start, end = cells["start_time"].map(to_number), cells["end_time"].map(to_number)
    channel = cells["channel"].map(lambda cell: to_number(cell) if cell else 0.0)
    split = cells["split"].map({name: _split(name) for name in cells["split"].unique()}).astype(str)
    has_split = (split != "").groupby(cells["subset"].str.lower()).transform("any") & (table != "word-rsa")
    no_subset = cells["subset"] == ""
    bad_channel = (cells["channel"] != "") & ~channel.isin(range(1, 1025))
    checks: list[tuple[pd.Series, Callable[[Any], str]]] = [
        (cells["audio_filepath"] == "", lambda _: "has no audio_filepath. Fill it in or remove the row."),
        (cells["label"].map(visible) == "", lambda _: f"has no {label}. Fill it in or remove the row."),
        (cells["label"].isin(_FORMULA_ERRORS), lambda r: f"a spreadsheet has made the {label} {r.label}. Restore it."),
        (start.isna(), lambda r: f"start_time is {r.start_time!r}. Give seconds, as in 1.25."),
        (end.isna(), lambda r: f"end_time is {r.end_time!r}. Give seconds, as in 1.25."),
        (start < 0, lambda r: f"starts at {r.start_time} s. Count from the start of the recording."),
        (end <= start, lambda r: f"runs from {r.start_time} to {r.end_time} s. Is end_time a duration?"),
        (bad_channel, lambda r: f"channel is {r.channel!r}. Count from 1, or leave it empty for the mean of all."),
        (has_split & ~split.isin(["train", "test"]), lambda r: f"split is {r.split!r}. Write train or test."),
        (no_subset & ~no_subset.all(), lambda _: "has no subset, but other rows do. Fill it in."),
    ]
    problems = [problem for wrong, say in checks for problem in describe(cells[wrong], say)]
    tokens = cells.assign(
        audio_filepath=cells["audio_filepath"].map(portable),
        start_time=start,
        end_time=end.where(end > start),
        channel=channel.mask(bad_channel, 0).astype(int),
        split=split,
    )
    return tokens, problems


def _split(name: str) -> str:
    return "" if name in MISSING else train_or_test(name)


def describe(rows: pd.DataFrame, say: Callable[[Any], str]) -> list[str]:
    """One kind of problem, said for these rows with their file and number, or else with `where` they are from."""
    if "where" in rows:
        return abridged([f"{row.where}: {say(row)}" for row in rows.itertuples()])
    return abridged([f"{table_file(row.table)}, row {row.row}: {say(row)}" for row in rows.itertuples()])


def with_one_spelling(tokens: pd.DataFrame, about: About) -> tuple[pd.DataFrame, list[Note]]:
    """Each subset, speaker, word and phone in its commonest spelling, with notes on what that changes."""
    spelt = tokens.assign(
        subset=in_one_spelling(tokens["subset"], name_key),
        speaker_id=in_one_spelling(tokens["speaker_id"], speaker_key),
    )
    is_phone = tokens["table"] == "phone"
    spelt.loc[is_phone, "label"] = in_one_spelling(tokens["label"][is_phone], phone_key)
    words = spelt[~is_phone]
    for language, rows in words.groupby(words["subset"].map(about.language_of)):
        spelt.loc[rows.index, "label"] = in_one_spelling(rows["label"], partial(word_key, language=language))
    notes = []
    for column in ("subset", "speaker_id", "label"):
        changed = spelt[(spelt[column] != tokens[column]) & (spelt[column] != "")]
        for (table, subset), rows in changed.groupby(["table", "subset"]):
            pairs = sorted(set(tokens.loc[rows.index, column] + " as " + rows[column]))
            notes.append(Note(table, subset, f"Spellings were evened out, reading {some(pairs, 5)}."))
    return spelt, notes
