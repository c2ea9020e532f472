"""Which pairs of phones ABX is scored on."""

import itertools
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.loaders import dutch
from sslnl.loaders.eval_set import GIVEN, Contrasts
from sslnl.loaders.formats.tables import read_table
from sslnl.loaders.phonology import near_pairs
from sslnl.loaders.spelling import class_key, in_one_spelling, phone_key
from sslnl.util.errors import SslnlError, abridged, refuse

CONTRASTS = "phone_contrasts.csv"
Pair = tuple[str, str]
Pairs = Any  # the path of a table with the columns A and B, `near`, pairs of labels, or None
NEAR = Contrasts("near", ())  # its pairs follow from each subset's phones
_OUR_LIST = "sslnl's 59 Dutch pairs"


def read_contrasts(path: Path) -> Contrasts:
    table = read_table(path, ["A", "B"], ["group"])
    bad = table[(table["A"] == "") | (table["B"] == "") | (table["A"] == table["B"])]
    problems = [f"{path.name}, row {row}: a contrast needs two different phones, in A and B." for row in bad.index]
    refuse(abridged(problems), path.name)
    pairs = list(zip(table["A"], table["B"], strict=True))
    name = _OUR_LIST if set(pairs) == set(dutch.CONTRASTS) else path.name
    return _distinct(name, pairs, _grouped(pairs, table.get("group", ())))


def _grouped(pairs: list[Pair], names: Iterable[str]) -> dict[str, list[Pair]]:
    """A pair without a name is in no group, and one that is listed under two names is in both."""
    groups = defaultdict(list)
    for pair, name in zip(pairs, in_one_spelling(pd.Series(list(names), dtype=str), class_key), strict=False):
        if name:
            groups[name].append(pair)
    return groups


def given_contrasts(given: Pairs) -> Contrasts | None:
    """From a table's path, `near`, or pairs of labels, each with or without the name of its group."""
    if given is None or isinstance(given, Contrasts):
        return given
    if isinstance(given, str) and given.lower() == NEAR.name:
        return NEAR
    if isinstance(given, str | os.PathLike):
        return read_contrasts(Path(given).expanduser())
    rows = given.to_numpy() if isinstance(given, pd.DataFrame) else given
    if isinstance(rows, Iterable):
        pairs = [() if isinstance(row, str) or not isinstance(row, Iterable) else _labels(row) for row in rows]
        if pairs and all(len(row) in (2, 3) and row[0] != row[1] and all(row[:2]) for row in pairs):
            listed = [(a, b) for a, b, *_ in pairs]
            return _distinct(GIVEN, listed, _grouped(listed, ("".join(row[2:]) for row in pairs)))
    raise SslnlError('contrasts must be pairs of two different labels, as in [("p", "b"), ("t", "d")].')


def _labels(row: Any) -> tuple[str, ...]:
    cells = row.tolist() if hasattr(row, "tolist") else row
    return tuple("" if pd.isna(cell) is True else str(cell) for cell in cells)


def choose_contrasts(given: Contrasts | None, labels: Collection[str]) -> Contrasts:
    """The list given, or else the 59 Dutch pairs where the labels are the Dutch phones, or else all pairs."""
    if given == NEAR:
        return _distinct("pairs that differ in one feature", near_pairs(labels))
    if given:
        by_key = {phone_key(label): label for label in labels}

        def respelt(pairs: Iterable[Pair]) -> list[Pair]:
            spelt = ((by_key.get(phone_key(a), a), by_key.get(phone_key(b), b)) for a, b in pairs)
            return [(a, b) for a, b in spelt if a != b]

        return _distinct(given.name, respelt(given.pairs), {name: respelt(g) for name, g in given.groups.items()})
    if spelt := dutch.dutch_labels(labels):
        pairs = ((spelt.get(a, a), spelt.get(b, b)) for a, b in dutch.CONTRASTS)
        return _distinct(_OUR_LIST, pairs)
    return _distinct("all pairs of phones", itertools.combinations(sorted(labels), 2))


def _distinct(name: str, pairs: Iterable[Pair], groups: Mapping[str, list[Pair]] | None = None) -> Contrasts:
    """Both directions of a pair are always scored, so a pair counts once however it is listed."""

    def once(listed: Iterable[Pair]) -> tuple[Pair, ...]:
        return tuple({frozenset(pair): pair for pair in listed}.values())

    return Contrasts(name, once(pairs), {group: once(listed) for group, listed in (groups or {}).items()})
