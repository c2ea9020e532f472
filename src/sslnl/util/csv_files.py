"""The CSV files that sslnl writes. No cell is a spreadsheet formula, and each reads back exactly."""

import re
from os import PathLike
from pathlib import Path

import pandas as pd

from sslnl.util.files import write_text

NUMERIC = {
    "score", "ci_low", "ci_high", "chance", "n_items", "n_speakers", "difference",
    "start_time", "end_time", "channel", "row", "tokens", "pc1", "pc2", "updates",
    "k", "unit", "share", "hours", "clips", "snippet_s", "size_hours", "train_hours", "group_of_speakers",
    "substitutions", "deletions", "insertions", "balanced_accuracy", "balanced_ci_low", "balanced_ci_high",
    "cka", "fit", "score_a", "score_b", "p", "p_holm", "duration", "intensity", "f0", "f1", "f2",
}  # fmt: skip

# A sign alone, such as SAMPA's @ for schwa, is no formula.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r].)", re.DOTALL)
_GUARDED = re.compile(r"^'(?='*[=+\-@\t\r].)", re.DOTALL)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run gets an apostrophe in front."""
    of_text = [name for name in table if name not in NUMERIC and table[name].dtype != float]
    guarded = {name: table[name].map(lambda text: _FORMULA.sub("'", text)) for name in of_text}
    return table.assign(**guarded).to_csv(index=False, lineterminator="\n")


def read_csv(path: str | PathLike[str]) -> pd.DataFrame:
    """A CSV file that sslnl wrote, exactly: the word `null` stays a word and speaker `007` keeps its zeros."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    for name in table:
        if name in NUMERIC:
            table[name] = [int(cell) if cell.isdigit() else float(cell or "nan") for cell in table[name]]
        else:
            table[name] = table[name].map(lambda text: _GUARDED.sub("", text))
    return table
