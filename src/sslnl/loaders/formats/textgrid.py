"""Praat TextGrids in the long, short and chronological text forms.

All three are a run of numbers and quoted strings, with words between them that mean nothing. Reading
them as that run, with every count checked, is what tells a whole file from one that was cut short.
"""

import itertools
import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sslnl.loaders.formats.tables import read_text
from sslnl.loaders.speech import Interval, Tier
from sslnl.util.errors import SslnlError

_VALUE = re.compile(
    r'![^\r\n]*|\[[^\]\r\n"]*\]|[A-Za-z_]\w*'  # a comment, an index or a word
    r'|("[^"]*(?:""[^"]*)*"|"|[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?)'
)
_CHRONOLOGICAL = "Praat chronological TextGrid text file"
_SAVE_AGAIN = "Open it in Praat and choose Save > Save as text file."
_END_TOLERANCE = 0.001


def read_textgrid(path: Path, *, western: bool = False) -> list[Tier]:
    """The interval tiers, in order. Names may repeat."""
    with path.open("rb") as file:
        if file.read(12) == b"ooBinaryFile":
            raise SslnlError(f"{path} is a binary TextGrid. {_SAVE_AGAIN}")
    return parse_textgrid(read_text(path, western=western), str(path))


def parse_textgrid(text: str, name: str) -> list[Tier]:
    values = _Values(text, name)
    if values.peek() == f'"{_CHRONOLOGICAL}"':
        values.text()
        tiers = _chronological(values)
    elif (values.peek() or "").startswith('"ooTextFile') and values.text() and values.text() == "TextGrid":
        tiers = _by_tier(values)
    else:
        raise SslnlError(f"{name} is not a TextGrid. {_SAVE_AGAIN}")
    if values.peek():
        raise values.error("holds more than its counts of tiers and intervals say")
    return [Tier(tier.name, [interval for interval in tier.intervals if interval.label]) for tier in tiers]


class _Values:
    def __init__(self, text: str, name: str) -> None:
        self.source, self.name, self.at = text, name, 0
        self.values: list[str] = list(filter(None, _VALUE.findall(text)))

    def peek(self) -> str | None:
        return self.values[self.at] if self.at < len(self.values) else None

    def text(self) -> str:
        return _unquoted(self._take(quoted=True))

    def number(self) -> float:
        return float(self._take(quoted=False).replace(",", "."))

    def count(self) -> int:
        if not (n := self.number()).is_integer() or n < 0:
            raise self.error(f"has {n:g} where a count belongs")
        return int(n)

    def interval(self) -> Interval:
        start, end = self.number(), self.number()
        if end < start:
            raise self.error(f"has an interval that runs back from {start:g} to {end:g} s")
        return Interval(start, end, self.text())

    def tier(self) -> tuple[Tier | None, float]:
        """A tier's head: the tier, or None if it holds points, and its end time."""
        if (kind := self.text()) not in ("IntervalTier", "TextTier"):
            raise self.error(f"has {kind[:30]!r} where a tier should begin, so a count of intervals is wrong")
        name, _, end = self.text(), self.number(), self.number()
        return Tier(name, []) if kind == "IntervalTier" else None, end

    def entry(self, tier: Tier | None) -> None:
        if tier:
            tier.intervals.append(self.interval())
        else:
            self.number(), self.text()

    def entries(self, tier: Tier | None, n: int) -> None:
        """All at once where nothing is amiss, which is much faster; otherwise one by one."""
        run = self.values[self.at : self.at + 3 * n]
        with suppress(ValueError):
            starts, ends = list(map(float, run[::3])), list(map(float, run[1::3]))
            labels = [_unquoted(value) for value in run[2::3] if value[0] == '"' and value != '"']
            if tier and len(labels) == n and all(map(operator.le, starts, ends, strict=False)):
                tier.intervals.extend(map(Interval, starts, ends, labels, strict=False))
                self.at += 3 * n
                return
        for _ in range(n):
            self.entry(tier)

    def error(self, fault: str) -> SslnlError:
        offsets = [match.start() for match in _VALUE.finditer(self.source) if match[1]]
        line = len(self.source[: offsets[min(self.at, len(offsets) - 1)] + 1].splitlines())
        return SslnlError(f"{self.name}, line {line}: {fault}. Restore the file from its source, or mend it there.")

    def _take(self, *, quoted: bool) -> str:
        value = self.peek()
        if value is None or value == '"':
            raise self.error("the file is cut short")
        if (value[0] == '"') != quoted:
            wanted = "a label or a new tier" if quoted else "a number"
            raise self.error(f"has {value[:30]} where {wanted} belongs, so a count or a quote is wrong")
        self.at += 1
        return value


def _unquoted(value: str) -> str:
    return value[1:-1].replace('""', '"').strip()


def _by_tier(values: _Values) -> list[Tier]:
    values.number(), values.number()
    tiers = []
    for _ in range(0 if "<absent>" in values.source and not values.peek() else values.count()):
        tier, _ = values.tier()
        values.entries(tier, values.count())
        tiers.append(tier)
    return [tier for tier in tiers if tier]


def _chronological(values: _Values) -> list[Tier]:
    values.number(), values.number()
    heads = [values.tier() for _ in range(values.count())]
    while values.peek():
        if not 1 <= (number := values.count()) <= len(heads):
            raise values.error(f"names tier {number}, but has {len(heads)}")
        values.entry(heads[number - 1][0])
    # This form has no counts, but Praat's intervals always reach the end of their tier.
    if any(tier and (not tier.intervals or tier.intervals[-1].end < end - _END_TOLERANCE) for tier, end in heads):
        raise values.error("the file is cut short")
    return [tier for tier, _ in heads if tier]


def textgrid_text(tiers: Sequence[Tier], seconds: float) -> str:
    """In Praat's long form. What lies between a tier's intervals gets empty ones."""

    def quoted(text: str) -> str:
        return '"' + text.replace('"', '""') + '"'

    span = ["xmin = 0", f"xmax = {seconds}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *span, "tiers? <exists>"]
    lines += [f"size = {len(tiers)}", "item []:"]
    for number, tier in enumerate(tiers, start=1):
        labels = {interval.start: interval.label for interval in tier.intervals}
        times = sorted({0.0, seconds, *labels, *(interval.end for interval in tier.intervals)})
        head = ['class = "IntervalTier"', f"name = {quoted(tier.name)}", *span, f"intervals: size = {len(times) - 1}"]
        lines += [f"    item [{number}]:", *(f"        {line}" for line in head)]
        for index, (start, end) in enumerate(itertools.pairwise(times), start=1):
            cells = f"xmin = {start}", f"xmax = {end}", f"text = {quoted(labels.get(start, ''))}"
            lines += [f"        intervals [{index}]:", *(f"            {cell}" for cell in cells)]
    return "\n".join(lines) + "\n"
