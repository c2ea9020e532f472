"""Tab-separated tables of millions of rows, in which a quote is a character like any other."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sslnl.loaders.formats.tables import column_names, read_table
from sslnl.util.errors import SslnlError

MAX_BYTES = 8 * 2**30


def read_large_table(path: Path, required: Sequence[str], optional: Sequence[str], *, prose: str) -> pa.Table:
    """The named columns as text, in no fixed order of rows. Tabs and line breaks may stand in the column `prose`.

    A file that was saved in another form than tabs in UTF-8 goes through `read_table`.
    """
    if path.stat().st_size > MAX_BYTES:
        raise SslnlError(f"{path} is over {MAX_BYTES // 2**30} GB. Use a sample of its rows.")
    with path.open("rb") as file:
        header = column_names(file.readline(2**16).decode(errors="replace").split("\t"), required)
    if set(required) <= set(header) and len(set(header)) == len(header):
        with suppress(pa.ArrowInvalid):
            return _as_published(path, header, [name for name in (*required, *optional) if name in header], prose)
    return as_text_table(read_table(path, required, optional, prose=[prose], quoted_tabs=False, may_be_empty=True))


def as_text_table(columns: Any) -> pa.Table:
    """From a DataFrame, or lists by name."""
    return pa.table({name: pa.array(list(columns[name]), pa.string()) for name in columns})


def _as_published(path: Path, header: list[str], wanted: list[str], prose: str) -> pa.Table:
    odd: list[str] = []

    def set_aside(row: Any) -> str:
        odd.append(row.text)
        return "skip"

    table = csv.read_csv(
        pa.input_stream(path, compression=None),
        csv.ReadOptions(column_names=header, skip_rows=1, use_threads=False, block_size=2**24),  # keeps `odd` in order
        csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=set_aside),
        csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
    )
    if sum(line.count("\t") >= len(header) for line in odd) > len(table):
        raise pa.ArrowInvalid("most rows are longer than the header, and not by a tab in their prose")
    rows = list(_mended(odd, len(header), header.index(prose) if prose in header else len(header) - 1))
    table = pa.concat_tables([table, as_text_table({n: [row[header.index(n)] for row in rows] for n in wanted})])
    table = pa.table({name: pc.utf8_trim(table[name], " " if name == prose else ' "') for name in wanted})
    first = table[wanted[0]]  # empty in an empty row, and its own name where two files were joined
    return table.filter(pc.not_equal(pc.utf8_lower(first), wanted[0]))


def _mended(lines: list[str], width: int, prose: int) -> Iterator[list[str]]:
    """Rows from lines with too few or too many cells. A row is broken where its prose has a quoted line break."""
    waiting = lines[::-1]
    while waiting:
        cells = waiting.pop().split("\t")
        while (
            waiting and len(cells) == prose + 1 < width and cells[prose].startswith('"') and cells[prose].count('"') % 2
        ):
            rest = waiting[-1].split("\t")
            if len(rest) not in (1, width - prose):
                break
            cells[prose:] = [f"{cells[prose]} {rest[0]}", *rest[1:]]
            waiting.pop()
        last = prose + 1 + max(0, len(cells) - width)
        yield [*cells[:prose], " ".join(cells[prose:last]), *cells[last:], *[""] * width][:width]
