"""Word lists: one word on a line, or a table with a column `word`."""

import re
from pathlib import Path

from sslnl.loaders.formats.tables import read_table, table_text
from sslnl.loaders.transcripts import plain_word
from sslnl.util.errors import SslnlError

_HEADERS = ("word", "words", "woord", "woorden")


def read_word_list(path: Path, language: str = "") -> set[str]:
    """The entries, spelt as `plain_word` spells the words of an alignment."""
    lines = [re.split(r"[,;\t|]", line) for text in table_text(path) for line in text.splitlines()]
    rows = [
        cells for line in lines if (cells := [word for cell in line if (word := plain_word(cell.strip(), language))])
    ]
    # `word` is a Dutch word too, so it is a header only in the first row, or near the top of a table.
    top = {cell for row in [row for row in rows if len(row) > 1][:2] for cell in row}
    if header := next((name for name in _HEADERS if name in top), None):
        words = {plain_word(word, language) for word in read_table(path, [header])[header]} - {""}
    else:
        body = rows[1:] if rows and rows[0][0] in _HEADERS else rows
        words = {word for row in body for word in row}
    if not words:
        raise SslnlError(f"{path.name} holds no words. Write one on each line.")
    return words
