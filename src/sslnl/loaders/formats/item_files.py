"""ZeroSpeech's item files: a phone or a triphone on each line, with its recording, times, context and speaker."""

import csv
import re
from pathlib import Path

import pandas as pd

from sslnl.loaders.formats.tables import read_text, to_number
from sslnl.util.errors import SslnlError, abridged, refuse

# In the file -> in a table of items.
COLUMNS = {
    "#file": "file", "onset": "start_time", "offset": "end_time", "#phone": "label", "prev-phone": "previous",
    "next-phone": "next", "speaker": "speaker_id",
}  # fmt: skip
_HEADER = " ".join(COLUMNS)
_LINES_ABOVE_THE_HEADER = 20


def read_items(path: Path) -> pd.DataFrame:
    """With each item's `row`. The columns may have any order, and tabs, commas or semicolons between them."""
    lines = read_text(path).splitlines()
    first, separator, header = _header(path, lines)
    rows, problems = [], []
    for number, line in enumerate(lines[first:], start=first + 1):
        cells = _cells(line, separator, len(header))
        if not any(cells) or (len(cells) == len(header) and list(map(_key, cells)) == header):
            continue
        if len(cells) == len(header) and all(cell for cell, name in zip(cells, header, strict=True) if name in _NAMES):
            rows.append([*cells, number])
        else:
            n = sum(map(bool, cells))
            problems.append(f"{path.name}, row {number}: has {n} columns, not {len(header)}. It needs {_HEADER}.")
    refuse(abridged(problems), path.name)
    if not rows:
        raise SslnlError(f"{path.name} has no items. Give a file with a line for each: {_HEADER}.")
    table = pd.DataFrame(rows, columns=[*header, "row"])[[*_NAMES, "row"]].rename(columns=_NAMES)
    times = {name: table[name].map(to_number) for name in ("start_time", "end_time")}
    wrong = table[~((times["start_time"] >= 0) & (times["start_time"] < times["end_time"]))]
    problems = [
        f"{path.name}, row {r.row}: lasts from {r.start_time!r} to {r.end_time!r}. Give seconds, the onset first."
        for r in wrong.itertuples()
    ]
    refuse(abridged(problems), path.name)
    return table.assign(**times)


def items_text(items: pd.DataFrame) -> str:
    table = items[list(COLUMNS.values())].set_axis(list(COLUMNS), axis=1)
    return table.round(7).to_csv(sep=" ", index=False, lineterminator="\n")


def _key(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


_NAMES = {_key(name): column for name, column in COLUMNS.items()}


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines stand above the items, the separator, and the columns' names."""
    for number, line in enumerate(lines[:_LINES_ABOVE_THE_HEADER], start=1):
        if {"onset", "offset"} <= set(re.findall("[a-z]+", line.lower())):
            separator = next((mark for mark in ";," if mark in line), " " if " " in line.strip() else "\t")
            header = list(map(_key, _cells(line, separator, 0)))
            if wrong := [name for name in COLUMNS if header.count(_key(name)) != 1]:
                raise SslnlError(f"{path.name}, row {number}: needs the column {wrong[0]} once, as in {_HEADER}.")
            return number, separator, header
    raise SslnlError(f"{path.name} has no header. Start it with the line {_HEADER}.")


def _cells(line: str, separator: str, expected: int) -> list[str]:
    """A quote is a letter of SAMPA, unless a line can only be read with quotes."""
    cells = line.split() if separator == " " else line.split(separator)
    if '"' in line and (len(cells) != expected or all(cell.count('"') % 2 == 0 for cell in cells)):
        cells = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]
