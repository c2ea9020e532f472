"""Tables and sentences as LaTeX that needs only booktabs, and compiles with any engine whatever the text holds."""

import itertools
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator

from sslnl.reporting.tables import Cell, Table

MARK = "% Written by sslnl"
_ROWS_AT_ONCE = 40  # a longer tabular would run off the page
_HEADER_LETTERS, _CELL_LETTERS = 14, 30
_SYMBOLS = {
    **{symbol: "\\" + symbol for symbol in "#$%&_"}, **{symbol: f"{{{symbol}}}" for symbol in "[]*-`!?,'"},
    "{": r"\ensuremath{\{}", "}": r"\ensuremath{\}}", "\\": r"\ensuremath{\backslash}", "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}", "<": r"\ensuremath{<}", ">": r"\ensuremath{>}", "|": r"\ensuremath{|}", '"': "{''}",
    "−": r"\ensuremath{-}", "→": r"\ensuremath{\rightarrow}", "±": r"\ensuremath{\pm}", "×": r"\ensuremath{\times}",
    "²": r"\textsuperscript{2}", "–": "--", "—": "---", "‘": "`", "’": "'", "“": "``", "”": "''", "…": r"\dots{}",
    "\N{NO-BREAK SPACE}": "~", "ß": r"\ss{}", "æ": r"\ae{}", "œ": r"\oe{}", "ø": r"\o{}", "ł": r"\l{}", "ı": r"\i{}",
}  # fmt: skip
_PLAIN = "-,!?'"  # but for the ligatures that they can start
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327", "`'^~=u.\"rvc", strict=True))
# A letter that the engine or its font lacks is printed as its code, and so never lost in silence.
_LETTER = (
    r'\providecommand\sslnlchar[2]{\ifdefined\Umathcode\iffontchar\font\string"#2 #1\else[U+#2]\fi\else[U+#2]\fi}%'
)
_FITTED = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\resizebox{\linewidth}{!}{\box0}\else\leavevmode\box0\fi"
    r"\else\leavevmode\box0\fi}"
)


def escaped(text: str) -> str:
    r"""
    >>> print(escaped("a_b é ɛ --"))
    a\_b \'{e} \sslnlchar{ɛ}{025B} {-}-
    """
    text = unicodedata.normalize("NFC", " ".join(text.replace("\N{NO-BREAK SPACE}", "\0").split()))
    parts = []
    for letter, following in itertools.pairwise(text.replace("\0", "\N{NO-BREAK SPACE}") + " "):
        base, *accents = list(unicodedata.normalize("NFD", letter))
        if letter in _SYMBOLS and not (letter in _PLAIN and following not in (letter, "`")):
            parts.append(_SYMBOLS[letter])
        elif letter.isascii():
            parts.append(letter if letter.isprintable() else "")
        elif base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
            parts.append(f"\\{_ACCENTS[accents[0]]}{{{base}}}")
        else:
            parts.append(f"\\sslnlchar{{{letter if letter.isprintable() else ''}}}{{{ord(letter):04X}}}")
    return "".join(parts)


def paragraphs_tex(paragraphs: Iterable[str]) -> str:
    return _file("The findings of the report.", "\n\n".join(map(escaped, paragraphs)))


def table_tex(table: Table, about: str) -> str:
    """A tabular, for a `table` environment of the user's. With graphicx, one that is too wide is scaled to fit."""
    parts = ["\n".join(_tabular(table, rows)) for rows in itertools.batched(table.cells(), _ROWS_AT_ONCE, strict=False)]
    return _file(f"{about} {table.hint}", "\n\n".join(parts))


def _file(about: str, body: str) -> str:
    comments = (f"% {line}" for line in textwrap.wrap("".join(c if c.isprintable() else " " for c in about), 110))
    return "\n".join(
        [f"{MARK}, which replaces it at each run.", *comments, *([_LETTER] * ("sslnlchar" in body)), body, ""]
    )


def _tabular(table: Table, rows: Iterable[list[Cell]]) -> Iterator[str]:
    columns = "".join("r" if header in table.right else "l" for header in table.headers)
    yield r"{\footnotesize\setlength\tabcolsep{4pt}\setbox0\hbox{%"
    yield rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}"
    yield r"\toprule"
    if table.groups:
        spans = (
            rf"\multicolumn{{{len(list(same))}}}{{l}}{{{escaped(name)}}}"
            for name, same in itertools.groupby(table.groups)
        )
        yield "& " * table.n_names + " & ".join(spans) + r" \\"
    yield " & ".join(_lines(_wrapped(header, _HEADER_LETTERS), "b") for header in table.headers) + r" \\"
    yield r"\midrule"
    for row in rows:
        yield " & ".join(_cell(cell, stacked=table.stacked) for cell in row) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}}%"
    yield _FITTED


def _cell(cell: Cell, *, stacked: bool) -> str:
    lines = _wrapped(cell.value + (f" at {cell.layer}" if cell.layer else ""), _CELL_LETTERS)
    lines = [rf"\textbf{{{line}}}" if cell.clear else line for line in lines]
    for small in filter(None, (cell.interval and f"({cell.interval})", cell.note)):
        if stacked or not lines:
            lines.append(rf"{{\scriptsize {escaped(small)}}}")
        else:
            lines[-1] += rf" {{\scriptsize {escaped(small)}}}"
    return _lines(lines, "t")


def _wrapped(text: str, letters: int) -> list[str]:
    return list(map(escaped, textwrap.wrap(text, letters, break_long_words=len(text) > 200, break_on_hyphens=False)))


def _lines(lines: list[str], position: str) -> str:
    if len(lines) <= 1:
        return "".join(lines)
    return rf"\begin{{tabular}}[{position}]{{@{{}}l@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
