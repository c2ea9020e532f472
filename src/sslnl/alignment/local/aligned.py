"""One recording's alignment, and the table of how well all of them fit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from sslnl.loaders.alignments import DOUBTS
from sslnl.loaders.formats.textgrid import textgrid_text
from sslnl.loaders.speech import Interval, Tier
from sslnl.util.wording import count, some

FITS = "fit.csv"


@dataclass(frozen=True)
class Aligned:
    seconds: float
    tiers: list[Tier]  # words, phones, and doubts if there are any
    fit: float
    failed: bool  # in whole or in part
    doubted_words: list[str]  # each with the reason

    @classmethod
    def of(
        cls,
        seconds: float,
        words: list[Interval],
        phones: list[Interval],
        doubts: list[Interval],
        fit: float,
        *,
        failed: bool,
    ) -> Self:
        """The last frame may reach past the end of the audio."""

        def tier(name: str, intervals: list[Interval]) -> Tier:
            return Tier(name, [one._replace(end=min(one.end, seconds)) for one in intervals if one.start < seconds])

        tiers = [tier("words", words), tier("phones", phones), *([tier(DOUBTS, doubts)] if doubts else [])]
        reasons = {doubt[:2]: doubt.label for doubt in doubts}
        doubted = [f"{word.label} ({reasons[word[:2]]})" for word in words if word[:2] in reasons]
        return cls(seconds, tiers, fit, failed, doubted)

    def textgrid(self) -> str:
        return textgrid_text(self.tiers, self.seconds)

    def row(self) -> dict[str, object]:
        """Of `FITS`."""
        doubted = "; ".join(dict.fromkeys(self.doubted_words))
        return {"fit": round(self.fit, 3), "failed": "yes" if self.failed else "no", "doubted_words": doubted}


def fit_table(rows: Mapping[str, Mapping[str, object]]) -> pd.DataFrame:
    """`rows` are by the recording's name. The worst come first."""
    table = pd.DataFrame([{"file_name": name, **row} for name, row in rows.items()])
    return table.astype({"fit": float}).sort_values(["fit", "file_name"], ignore_index=True)


def fit_notes(table: pd.DataFrame) -> list[str]:
    notes = []
    if len(failed := table["file_name"][table["failed"] == "yes"]):
        notes.append(
            f"Left out, in whole or in part, as the transcript does not fit: {count(len(failed), 'recording')} "
            f"({some(failed, 3)})."
        )
    if words := Counter(word for cell in table["doubted_words"] for word in cell.split("; ") if word):
        listed = some((word for word, _ in words.most_common()), 5)
        notes.append(f"Left out, as their phones are doubtful: {count(len(words), 'word')} ({listed}).")
    return notes
