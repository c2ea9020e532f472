"""What a probe experiment asks for, and the clips and cells that the data give it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslnl.loaders.catalogue import Catalogue, remedy
from sslnl.results.probe_terms import ALL, ALL_BUT, CORPUS, EACH, OTHERS, SAME
from sslnl.studies.probes.cells import MIN_SPEAKERS, Cell, full_grid
from sslnl.util.errors import SslnlError
from sslnl.util.wording import count, some

BALANCED_BY_DEFAULT = ("gender", "language")
MAX_CLASSES, MAX_DOMAINS = 500, 50
_TWO_GENDERS = ("female", "male")


@dataclass(frozen=True)
class Design:
    target: str
    across: str  # empty without domains
    balance: tuple[str, ...] | None  # None is the default
    train_hours: tuple[float, ...]  # ascending; for each language, where languages are balanced
    test_hours: float
    seed: int
    erase: str = ""  # a column that the sample must have too

    @property
    def required(self) -> list[str]:
        return [
            column for column in dict.fromkeys([self.target, self.across, self.erase, *(self.balance or ())]) if column
        ]

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *(BALANCED_BY_DEFAULT if self.balance is None else ())]))


@dataclass(frozen=True)
class Grid:
    """The columns are sorted, so that swapping the target and the domain gives the same sample."""

    columns: list[str]
    rows: dict[Cell, NDArray[np.intp]]  # of the catalogue
    notes: list[str]


def balanced_grid(catalogue: Catalogue, design: Design) -> Grid:
    """Going by the tables alone. A default column is balanced only where it crosses with the required ones."""
    known = known_clips(catalogue, design.required)
    optional = [c for c in design.wanted if c not in design.required and catalogue.labels[c][known].nunique() > 1]
    for extra in (chosen for n in range(len(optional), -1, -1) for chosen in itertools.combinations(optional, n)):
        columns = sorted([*design.required, *extra])
        labels, notes = labelled(catalogue, columns)
        groups = labels.assign(_speaker=catalogue.speakers.codes[labels.index]).groupby(columns, observed=True)
        speakers = {_cell(cell): n for cell, n in groups["_speaker"].nunique().items()}
        cells, reasons = full_grid(columns, speakers, design.target)
        if cells:
            _check_levels(design, columns, cells)
            rows = {_cell(cell): labels.index.to_numpy()[indices] for cell, indices in groups.indices.items()}
            notes += [
                f"Not balanced in {c}, which does not cross with {some(design.required)} here."
                for c in optional
                if c not in extra
            ]
            return Grid(columns, {cell: rows[cell] for cell in cells}, notes + too_few(reasons))
    raise SslnlError(
        f"{catalogue.name} cannot be balanced in {some(design.required)}: {'; '.join(reasons[:5])}. Each column needs "
        f"two values, and each combination of them {MIN_SPEAKERS} speakers. Give more data, or other columns."
    )


def too_few(reasons: Sequence[str], speakers: str = "speakers") -> list[str]:
    if not reasons:
        return []
    rest = f"; and {len(reasons) - 8:,} more" if len(reasons) > 8 else ""
    return [f"Left out, as a cell needs {MIN_SPEAKERS} {speakers}: {'; '.join(reasons[:8])}{rest}."]


def known_clips(catalogue: Catalogue, columns: Sequence[str]) -> pd.Series:
    """Whether a clip has a speaker and all these labels. A column that no clip has is refused."""
    has = catalogue.labels[list(columns)] != ""
    for column in columns:
        if not has[column].any():
            raise SslnlError(
                f"No clip of {catalogue.name} has a label {column}. {remedy(catalogue.sources[0], column)} "
                "For a property of phones or words, add --tokens."
            )
    return has.all(axis=1) & (catalogue.speakers != "")


def labelled(catalogue: Catalogue, columns: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """These labels of the clips that have them all and a speaker, and notes on the others."""
    labels, notes = catalogue.labels[list(columns)], []
    for column, cells in [("speaker", catalogue.speakers), *((name, labels[name].array) for name in columns)]:
        if (unknown := cells[labels.index] == "").any():
            notes.append(f"Left out, for lack of a {column}: {count(unknown.sum(), 'clip')}.")
            labels = labels[~unknown]
    if "gender" in columns and set(_TWO_GENDERS) <= set(labels["gender"].unique()):
        others = labels["gender"][~labels["gender"].isin(_TWO_GENDERS)]
        if len(others):
            voices = pd.Series(catalogue.speakers.codes[others.index]).groupby(others.array, observed=True).nunique()
            named = (f"{gender} ({count(n, 'speaker')})" for gender, n in voices.items())
            notes.append(f"Left out, as gender is cut to two classes: {some(named)}.")
            labels = labels.drop(others.index)
    return labels, notes


def _cell(key: str | Cell) -> Cell:
    return (key,) if isinstance(key, str) else key


def _check_levels(design: Design, columns: list[str], cells: list[Cell]) -> None:
    levels = {column: {cell[i] for cell in cells} for i, column in enumerate(columns)}
    for column, most in ((design.target, MAX_CLASSES), (design.across, MAX_DOMAINS)):
        if len(levels.get(column, ())) > most:
            raise SslnlError(
                f"{column} has {len(levels[column]):,} values, and {most} is the limit. Group or drop some."
            )
    for domain in levels.get(design.across, ()):
        if domain in (ALL, EACH, SAME, OTHERS) or domain.startswith((ALL_BUT, CORPUS)):
            raise SslnlError(f"The results use “{domain}” as a name of their own. Rename that {design.across}.")
