"""Which pairs of phones ABX is scored on."""

import itertools
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.loaders.eval_set import GIVEN, Contrasts
from sslnl.loaders.formats.tables import read_table
from sslnl.loaders.spelling import phone_key
from sslnl.sslnl_dataset import dutch
from sslnl.util.errors import SslnlError, abridged, refuse

CONTRASTS = "phone_contrasts.csv"
Pairs = Any  # the path of a table with the columns A and B, pairs of labels, or None
_OUR_LIST = "sslnl's 59 Dutch pairs"


def read_contrasts(path: Path) -> Contrasts:
    table = read_table(path, ["A", "B"])
    bad = table[(table["A"] == "") | (table["B"] == "") | (table["A"] == table["B"])]
    problems = [f"{path.name}, row {row}: a contrast needs two different phones, in A and B." for row in bad.index]
    refuse(abridged(problems), path.name)
    pairs = list(zip(table["A"], table["B"], strict=True))
    return _distinct(_OUR_LIST if set(pairs) == set(dutch.CONTRASTS) else path.name, pairs)


def given_contrasts(given: Pairs) -> Contrasts | None:
    """From a table's path, or from pairs of labels."""
    if given is None or isinstance(given, Contrasts):
        return given
    if isinstance(given, str | os.PathLike):
        return read_contrasts(Path(given).expanduser())
    rows = given.to_numpy() if isinstance(given, pd.DataFrame) else given
    if isinstance(rows, Iterable):
        pairs = [() if isinstance(row, str) or not isinstance(row, Iterable) else _labels(row) for row in rows]
        if pairs and all(len(pair) == len(set(pair)) == 2 and all(pair) for pair in pairs):
            return _distinct(GIVEN, ((a, b) for a, b in pairs))
    raise SslnlError('contrasts must be pairs of two different labels, as in [("p", "b"), ("t", "d")].')


def _labels(row: Any) -> tuple[str, ...]:
    cells = row.tolist() if hasattr(row, "tolist") else row
    return tuple("" if pd.isna(cell) is True else str(cell) for cell in cells)


def choose_contrasts(given: Contrasts | None, labels: Collection[str]) -> Contrasts:
    """The list given, or else the 59 Dutch pairs where the labels are the Dutch phones, or else all pairs."""
    if given:
        by_key = {phone_key(label): label for label in labels}
        respelt = ((by_key.get(phone_key(a), a), by_key.get(phone_key(b), b)) for a, b in given.pairs)
        return _distinct(given.name, ((a, b) for a, b in respelt if a != b))
    if spelt := dutch.dutch_labels(labels):
        pairs = ((spelt.get(a, a), spelt.get(b, b)) for a, b in dutch.CONTRASTS)
        return _distinct(_OUR_LIST, pairs)
    return _distinct("all pairs of phones", itertools.combinations(sorted(labels), 2))


def _distinct(name: str, pairs: Iterable[tuple[str, str]]) -> Contrasts:
    """Both directions of a pair are always scored, so a pair counts once however it is listed."""
    return Contrasts(name, tuple({frozenset(pair): pair for pair in pairs}.values()))
