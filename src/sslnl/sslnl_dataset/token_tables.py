"""One annotation table -> typed rows, and what is wrong with them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.core.corpus import TABLES, Note, table_file
from sslnl.core.errors import SslnlError, abridged
from sslnl.core.wording import some
from sslnl.loaders.folders import portable
from sslnl.loaders.formats.tables import read_table, to_number

MAX_TOKENS = 1_000_000
REQUIRED = ["audio_filepath", "start_time", "end_time"]  # and the label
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
    split = cells["split"].str.lower()
    has_split = (split != "").groupby(cells["subset"].str.lower()).transform("any") & (table != "word-rsa")
    no_subset = cells["subset"] == ""
    bad_channel = (cells["channel"] != "") & ~channel.isin(range(1, 1025))
    checks: list[tuple[pd.Series, Callable[[Any], str]]] = [
        (cells["audio_filepath"] == "", lambda _: "has no audio_filepath. Fill it in or remove the row."),
        (cells["label"] == "", lambda _: f"has no {label}. Fill it in or remove the row."),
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


def describe(rows: pd.DataFrame, say: Callable[[Any], str]) -> list[str]:
    """One kind of problem, said for these rows with their file and number."""
    return abridged([f"{table_file(row.table)}, row {row.row}: {say(row)}" for row in rows.itertuples()])


def in_one_case(tokens: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    """Subsets, speakers and words that differ only in letter case take their commonest spelling. Phones never do."""
    tokens, notes = tokens.copy(), []
    for column in ("subset", "speaker_id", "label"):
        rows = tokens[tokens["table"] != "phone"] if column == "label" else tokens
        rarest_first = rows[column].value_counts().sort_index().sort_values(kind="stable").index
        commonest = {value.lower(): value for value in rarest_first}
        rows = rows.assign(old=rows[column], **{column: rows[column].map(str.lower).map(commonest)})
        tokens.loc[rows.index, column] = rows[column]
        for (table, subset), changed in rows[rows["old"] != rows[column]].groupby(["table", "subset"]):
            pairs = sorted(set(changed["old"] + " as " + changed[column]))
            notes.append(Note(table, subset, f"Letter case was evened out, reading {some(pairs, 5)}."))
    return tokens, notes
