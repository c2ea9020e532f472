"""Which pairs of phones ABX is scored on."""

import itertools
from collections.abc import Collection, Iterable
from pathlib import Path

from sslnl.core.corpus import Contrasts
from sslnl.core.errors import abridged, refuse
from sslnl.loaders.formats.tables import read_table
from sslnl.sslnl_dataset import dutch

CONTRASTS = "phone_contrasts.csv"
_OUR_LIST = "sslnl's 59 Dutch pairs"


def read_contrasts(path: Path) -> Contrasts:
    table = read_table(path, ["A", "B"])
    bad = table[(table["A"] == "") | (table["B"] == "") | (table["A"] == table["B"])]
    problems = [f"{path.name}, row {row}: a contrast needs two different phones, in A and B." for row in bad.index]
    refuse(abridged(problems), path.name)
    pairs = list(zip(table["A"], table["B"], strict=True))
    return _distinct(_OUR_LIST if set(pairs) == set(dutch.CONTRASTS) else path.name, pairs)


def given_contrasts(pairs: Iterable[tuple[str, str]]) -> Contrasts:
    return _distinct("those given", pairs)


def choose_contrasts(given: Contrasts | None, labels: Collection[str]) -> Contrasts:
    """The list given, or else the 59 Dutch pairs where the labels are the Dutch phones, or else all pairs."""
    if given:
        return given
    if spelt := dutch.dutch_labels(labels):
        pairs = ((spelt.get(a, a), spelt.get(b, b)) for a, b in dutch.CONTRASTS)
        return _distinct(_OUR_LIST, pairs)
    return _distinct("all pairs of phones", itertools.combinations(sorted(labels), 2))


def _distinct(name: str, pairs: Iterable[tuple[str, str]]) -> Contrasts:
    """Both directions of a pair are always scored, so a pair counts once however it is listed."""
    return Contrasts(name, tuple({frozenset(pair): pair for pair in pairs}.values()))
