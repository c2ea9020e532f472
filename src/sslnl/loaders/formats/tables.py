"""The table reader: CSV files as people save them."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from sslnl.core.errors import SslnlError, abridged, refuse
from sslnl.core.wording import some

MAX_TABLE_BYTES = 500 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows
_LINE_BREAK = re.compile(r"[\r\n]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)


def read_text(path: Path) -> str:
    """A file's text, with accents composed."""
    if not path.is_file():
        raise SslnlError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise SslnlError(f"{path.name} is over {MAX_TABLE_BYTES // 2**20} MB. Use a sample of its rows.")
    return decoded(path.read_bytes(), path.name)


def decoded(content: bytes, name: str) -> str:
    """What is valid UTF-8 is that. The library's best guess would take a lone minus sign, say, for three letters."""
    found = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    text = next((one for one in found if one.encoding == "utf_8" and b"\0" not in content), found.best())
    if text is None:
        raise SslnlError(f"{name} is not text. Save it as CSV in UTF-8.")
    return unicodedata.normalize("NFC", str(text))


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    prose: str = "",
    quoted_tabs: bool = True,
    may_be_empty: bool = False,
) -> pd.DataFrame:
    """The named columns as text, indexed by the row numbers that a spreadsheet shows.

    The header is the first row that holds all required names, in any letter case and with any of
    the usual separators. Rows above it, empty rows, repeats of it and other columns are passed over.
    In the column `prose`, line breaks and tabs count as spaces. Without `quoted_tabs`, a quote in a
    tab-separated file is a character like any other, unless the header is quoted too.
    """
    text = read_text(path)
    separator, header_row, header = _find_header(path, text, required)
    wanted = [name for name in (*required, *optional) if name in header]
    if twice := [name for name in wanted if header.count(name) > 1]:
        raise SslnlError(f"{path.name}, row {header_row}: the column {some(twice)} stands twice. Remove one.")
    places = [header.index(name) for name in wanted]

    # A remark in another column may run over lines, but not over what looks like a row.
    swallowed_row = re.compile(rf"[\r\n](?:[^\r\n{separator}]*[{separator}]){{{len(header) - 1}}}")
    quoted = quoted_tabs or separator != "\t" or f'"{required[0]}"' in text[:5000].lower()
    rows, problems, number = {}, [], 0
    try:
        for number, cells in enumerate(_rows(text, separator, quoted=quoted), start=1):
            if number <= header_row or not any(cells) or _is_header(cells, header):
                continue
            picked = [cells[place] if place < len(cells) else "" for place in places]
            if prose in wanted:
                picked[wanted.index(prose)] = " ".join(picked[wanted.index(prose)].split())
            if any(cells[len(header) :]):
                problems.append(
                    f"{path.name}, row {number}: has {len(cells)} cells, but the header has {len(header)}. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            elif _LINE_BREAK.search("".join(picked)) or any(swallowed_row.search(cell) for cell in cells):
                problems.append(f"{path.name}, row {number}: a cell runs over several lines. Is a quote left open?")
            elif _CONTROL.search("".join(picked)):
                problems.append(f"{path.name}, row {number}: holds a control character. Remove it from {picked}.")
            rows[number] = picked
    except csv.Error as error:
        problems.append(f"{path.name}, row {number + 1}: {error}. Is a quote left open?")
    refuse(abridged(problems), path.name)
    if not (rows or may_be_empty):
        raise SslnlError(f"{path.name} has a header but no rows. Fill it or remove it.")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=wanted, dtype=str)


def to_number(cell: str) -> float:
    """A number with a decimal point or comma; NaN for anything else."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else float("nan")


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    candidates = [
        (separator, number, column_names(next(_rows(line, separator), []), required))
        for number, line in enumerate(itertools.islice(io.StringIO(text, newline=None), _HEADER_WITHIN), start=1)
        for separator in _SEPARATORS
        if len(line) < csv.field_size_limit()
    ]
    nearest = max(candidates, key=lambda found: len(set(required) & set(found[2])), default=(",", 1, []))
    if missing := [name for name in required if name not in nearest[2]]:
        raise SslnlError(
            f"{path.name} has no column {some(missing)}. It needs a header row with {', '.join(required)}, "
            "saved as CSV."
        )
    return nearest


def _rows(text: str, separator: str, *, quoted: bool = True) -> Iterator[list[str]]:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    for cells in csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, quoting=quoting):
        yield [cell.strip() for cell in cells]


def _is_header(cells: list[str], header: list[str]) -> bool:
    """Whether a row repeats the header, as in files joined end to end. `a,b` under `A,B` is a contrast."""
    return len(header) > 2 and plain_name(cells[0]) == plain_name(header[0]) and column_names(cells, header) == header


def column_names(cells: list[str], spellings: Sequence[str]) -> list[str]:
    """A header's names in lower case with underscores, or as in `spellings`."""
    spelt = {plain_name(name): name for name in spellings}
    return [spelt.get(plain_name(cell), plain_name(cell)) for cell in cells]


def plain_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.lstrip("\ufeff").strip().casefold())
