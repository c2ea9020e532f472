"""One recording's alignment, and the table of how well all of them fit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from sslnl.loaders.alignments import DOUBTS
from sslnl.loaders.formats.textgrid import textgrid_text
from sslnl.loaders.speech import Interval, Tier
from sslnl.util.wording import count, some

FITS = "fit.csv"
WRONG = "does not fit its transcript"


@dataclass(frozen=True)
class Aligned:
    seconds: float
    words: list[Interval]
    phones: list[Interval]
    doubts: list[Interval]  # each with its reason
    fit: float

    @property
    def tiers(self) -> list[Tier]:
        tiers = [Tier("words", self.words), Tier("phones", self.phones)]
        return [*tiers, Tier(DOUBTS, self.doubts)] if self.doubts else tiers

    def textgrid(self) -> str:
        return textgrid_text(self.tiers, self.seconds)

    def row(self) -> dict[str, object]:
        """Of `FITS`."""
        reasons = {doubt[:2]: doubt.label for doubt in self.doubts if doubt.label != WRONG}
        doubted = dict.fromkeys(f"{word.label} ({reasons[word[:2]]})" for word in self.words if word[:2] in reasons)
        failed = not self.words or len(reasons) < len(self.doubts)
        return {"fit": round(self.fit, 3), "failed": "yes" if failed else "no", "doubted_words": "; ".join(doubted)}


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
