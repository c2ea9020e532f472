"""The table reader: CSV files and spreadsheets as people save them."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import pandas as pd
from python_calamine import CalamineError

from sslnl.loaders.folders import find
from sslnl.loaders.spelling import visible
from sslnl.util.errors import SslnlError, abridged, first_line, refuse
from sslnl.util.progress import log
from sslnl.util.wording import some

MAX_TABLE_BYTES = 500 * 2**20
_SEPARATORS = ",;\t|"
SPREADSHEETS = (".xlsx", ".xls", ".ods")
_HEADER_WITHIN = 50  # rows
_LINE_BREAK = re.compile(r"[\r\n]")
_NOT_ASCII = re.compile(r"(?a:\w{0,20})[^\x00-\x7f][^\s,;|\"]{0,20}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)


def read_text(path: Path, *, western: bool = False) -> str:
    """A file's text, with accents composed."""
    return decoded(_content(path), path.name, western=western)


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise SslnlError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise SslnlError(f"{path.name} is over {MAX_TABLE_BYTES // 2**20} MB. Use a sample of its rows.")
    return path.read_bytes()


def decoded(content: bytes, name: str, *, western: bool = False) -> str:
    """What is valid UTF-8 is that. The library's best guess would take a lone minus sign, say, for three letters.

    Almost any other bytes are valid Windows-1252, so that is said, unless the file is known to be `western`.
    """
    guesses = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    text = next((guess for guess in guesses if guess.encoding == "utf_8" and b"\0" not in content), guesses.best())
    if text is None:
        raise SslnlError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    if text.encoding == "cp1252" and not western and (word := _NOT_ASCII.search(str(text))):
        log.warning(
            f"{name} is not Unicode, so it is read as Windows-1252, in which it has “{word[0]}”. If that is not "
            "what you wrote, save it as UTF-8.",
            extra={"kind": "encoding"},
        )
    return unicodedata.normalize("NFC", str(text))


def find_table(folder: Path, *names: str) -> Path | None:
    """The CSV file of this name, or else the same table as TSV or as a spreadsheet."""
    *folders, name = names
    forms = [name, *(name.removesuffix(".csv") + suffix for suffix in (".tsv", *SPREADSHEETS))]
    paths = [path for form in forms if (path := find(folder, *folders, form))]
    if len(paths) > 1 and paths[1].stat().st_mtime > paths[0].stat().st_mtime:
        log.warning(f"{paths[0].name} is read, but {paths[1].name} is newer. If that is the right one, keep only it.")
    return paths[0] if paths else None


def table_text(path: Path) -> list[str]:
    """A table's text, or that of each sheet of a spreadsheet as CSV."""
    if path.suffix.lower() not in SPREADSHEETS:
        return [read_text(path)]
    content = io.BytesIO(_content(path))
    try:
        sheets = pd.read_excel(content, None, header=None, dtype=str, na_filter=False, engine="calamine")
    except (CalamineError, ValueError) as error:
        raise SslnlError(f"{path.name} is not a whole spreadsheet ({first_line(error)}). Save it again.") from error
    return [unicodedata.normalize("NFC", sheet.to_csv(index=False, header=False)) for sheet in sheets.values()]


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    prose: Collection[str] = (),
    quoted_tabs: bool = True,
    may_be_empty: bool = False,
) -> pd.DataFrame:
    """The named columns as text, indexed by the row numbers that a spreadsheet shows.

    The header is the first row that holds all required names, in any letter case and with any of
    the usual separators. Rows above it, empty rows, repeats of it and other columns are passed over.
    In the columns `prose`, line breaks and tabs count as spaces. Without `quoted_tabs`, a quote in a
    tab-separated file is a character like any other, unless the header is quoted too.
    """
    text, separator, header_row, header = _find_header(path, required)
    wanted = [name for name in (*required, *optional) if name in header]
    if twice := [name for name in wanted if header.count(name) > 1]:
        raise SslnlError(f"{path.name}, row {header_row}: the column {some(twice)} stands twice. Remove one.")
    indices = [header.index(name) for name in wanted]
    of_prose = [index for index, name in enumerate(wanted) if name in prose]

    is_text = path.suffix.lower() not in SPREADSHEETS
    quoted = quoted_tabs or separator != "\t" or f'"{required[0]}"' in text[:5000].lower()
    rows, problems, number = {}, [], 0
    try:
        for number, cells in enumerate(_rows(text, separator, quoted=quoted), start=1):
            if number <= header_row or not any(cells) or _is_header(cells, header):
                continue
            picked = [cells[index] if index < len(cells) else "" for index in indices]
            for index in of_prose:
                picked[index] = " ".join(picked[index].split())
            if any(cells[len(header) :]):
                problems.append(
                    f"{path.name}, row {number}: has {len(cells)} cells, but the header has {len(header)}. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            elif _LINE_BREAK.search("".join(picked)) or (is_text and _holds_two_rows(cells, separator, len(header))):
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


class _Header(NamedTuple):
    text: str  # of the whole table
    separator: str
    row: int
    names: list[str]


def columns_of(path: Path, required: Sequence[str]) -> list[str]:
    """All names in the header that has these."""
    return list(filter(None, _find_header(path, required).names))


def has_columns(path: Path, names: Sequence[str]) -> bool:
    return any(set(names) <= set(_nearest_header(text, names).names) for text in table_text(path))


def _find_header(path: Path, required: Sequence[str]) -> _Header:
    headers = [_nearest_header(text, required) for text in table_text(path)]
    whole = [header for header in headers if set(required) <= set(header.names)]
    if len(whole) > 1:
        raise SslnlError(f"{path.name} has {len(whole)} sheets with the columns {some(required)}. Keep one.")
    if not whole:
        missing = min(([name for name in required if name not in h.names] for h in headers), key=len, default=required)
        raise SslnlError(
            f"{path.name} has no column {some(missing)}. It needs a header row with {', '.join(required)}."
        )
    return whole[0]


def _nearest_header(text: str, required: Sequence[str]) -> _Header:
    candidates = [
        _Header(text, separator, number, column_names(next(_rows(line, separator), []), required))
        for number, line in enumerate(itertools.islice(io.StringIO(text, newline=None), _HEADER_WITHIN), start=1)
        for separator in _SEPARATORS
        if len(line) < csv.field_size_limit()
    ]
    return max(candidates, key=lambda header: len(set(required) & set(header.names)), default=_Header(text, ",", 1, []))


def _holds_two_rows(cells: list[str], separator: str, width: int) -> bool:
    """A remark may run over lines, but not so that two of its lines have as many cells as a row."""
    joined = separator.join(cells)
    if not _LINE_BREAK.search(joined):
        return False
    return sum(line.count(separator) >= width - 1 for line in _LINE_BREAK.split(joined) if line) > 1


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
    return re.sub(r"[\s_-]+", "_", visible(cell).casefold())
