"""A target's name -> its class or number for each token."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from sslnl.loaders.catalogue import GENDERS
from sslnl.loaders.formats.tables import to_number
from sslnl.loaders.phonology import FEATURES, Phone, phones_of, stress_of, without_tone
from sslnl.loaders.spelling import MISSING, class_key, in_one_spelling, phone_key
from sslnl.sslnl_dataset.properties.acoustics import Acoustics
from sslnl.sslnl_dataset.properties.columns import Columns, LabelFile
from sslnl.sslnl_dataset.properties.token_sets import TokenSet
from sslnl.util.errors import SslnlError
from sslnl.util.wording import count, some

OF_WHOLE_SUBSETS = ("language", "subset")
_LABELS = ("previous", "next", "phone", "word")  # spelt as phones are, and never numbers
_CLASSES = ("tone", "stress", *OF_WHOLE_SUBSETS)
_APPLIES_TO = {
    **dict.fromkeys(("manner", "place", "voicing"), "consonants"),
    **dict.fromkeys(("height", "backness", "rounding", "f1", "f2", "stress"), "vowels"),
    **dict.fromkeys(("previous", "next"), "tokens with no pause on that side"),
    "f0": "voiced tokens",
    "tone": "labels with a tone mark",
}


class NoTargetError(SslnlError):
    """These tokens do not have it, though others may."""


@dataclass(frozen=True)
class Target:
    name: str
    values: pd.Series  # under the tokens' index, and only where it applies
    is_number: bool
    applies_to: str = "tokens that have a value"


class Targets:
    """A column of the user's comes before a target of that name that sslnl would derive."""

    def __init__(self, tokens: TokenSet, labels: LabelFile | None = None, classes: Collection[str] = ()) -> None:
        self.tokens, self.rows, self.classes = tokens, tokens.rows, classes
        self.columns, self.acoustics = Columns(tokens, labels), Acoustics(tokens.rows)

    def named(self, name: str) -> Target:
        if column := self.columns.in_tables.get(name):
            target = self._of_cells(name, column.read(), column.where)
        elif derive := self._derived.get(name):
            values = derive().replace("", np.nan).dropna()
            if name in self.classes and values.dtype == float:
                raise SslnlError(f"{name} is a measurement, and cannot be one of --classes. Bin it in a column.")
            target = Target(name, values, values.dtype == float, _APPLIES_TO.get(name, Target.applies_to))
        elif (cells := self.columns.of_tier(name)) is not None:
            target = self._of_cells(name, cells, f"the tier {name}", key=phone_key)
        else:
            raise NoTargetError(f"{self.tokens.name} has no target {name}. Choose from {self.choices()}.")
        if target.values.empty:
            needs = " It needs alignments beside the audio, or a set that `build` made." if name in _LABELS else ""
            raise NoTargetError(
                f"No {self.tokens.level} of {self.tokens.name} has a value for {name}, which is for "
                f"{target.applies_to}.{needs} Or choose from {self.choices(name)}."
            )
        return target

    def choices(self, *but: str) -> str:
        names = dict.fromkeys([*sorted(self.columns.in_tables), *self._derived, *sorted(self.columns.tiers)])
        return some([name for name in names if name not in but], 50) + ", or add your own with --labels"

    @cached_property
    def _derived(self) -> dict[str, Callable[[], pd.Series]]:
        rows, tokens = self.rows, self.tokens
        derived: dict[str, Callable[[], pd.Series]] = {tokens.level: rows["label"].copy}
        if tokens.level != "word":
            derived |= {feature: partial(self._feature, feature) for feature in FEATURES}
            derived |= {"stress": self._stress, "f1": lambda: self._formants[0], "f2": lambda: self._formants[1]}
        return derived | {
            "tone": partial(self._by_label, lambda label: without_tone(label)[1]),
            "previous": partial(self.columns.of_alignments, "previous"),
            "next": partial(self.columns.of_alignments, "next"),
            "duration": lambda: (rows["end_time"] - rows["start_time"]).round(6),
            "f0": self.acoustics.f0,
            "intensity": self.acoustics.intensity,
            "language": lambda: pd.Series(tokens.language or tokens.name, rows.index),
            "subset": lambda: pd.Series(tokens.name, rows.index),
        }

    def _by_label(self, value: Callable[[str], str]) -> pd.Series:
        return self.rows["label"].map({label: value(label) for label in self.rows["label"].unique()})

    @cached_property
    def _phones(self) -> dict[str, Phone]:
        return phones_of(set(self.rows["label"]))

    def _feature(self, name: str) -> pd.Series:
        return self._by_label(lambda label: getattr(self._phones.get(label, Phone()), name))

    @cached_property
    def _formants(self) -> pd.DataFrame:
        if not (vowels := self._feature("height") != "").any():
            return pd.DataFrame(index=self.rows.index, columns=[0, 1], dtype=float)
        return self.acoustics.formants(vowels)

    def _stress(self) -> pd.Series:
        stress = self._by_label(stress_of(set(self.rows["label"])).__getitem__)
        return stress if (stress != "").any() else self.columns.of_alignments("stress")

    def _of_cells(self, name: str, cells: pd.Series, where: str, key: Callable[[str], str] = class_key) -> Target:
        applies_to = _APPLIES_TO[name] if name in ("stress", "previous", "next") else Target.applies_to
        if name in _LABELS:
            return Target(name, in_one_spelling(cells[cells != ""], phone_key), False, applies_to)
        cells = cells[~cells.isin(["", *MISSING])]
        numbers = cells.map({cell: to_number(cell.replace("−", "-")) for cell in cells.unique()}).astype(float)
        if name in (*_CLASSES, *self.classes) or not numbers.notna().mean() > 0.5:
            classes = in_one_spelling(cells, key)
            if name == "gender":
                classes = classes.map(lambda label: GENDERS.get(label.lower(), label))
            return Target(name, classes, False, applies_to)
        if len(text := cells[~np.isfinite(numbers)]):
            raise SslnlError(
                f"In {where}, {name} is numbers, but {count(len(text), 'token')} with text among them "
                f"({some(map(repr, text.unique()), 5)}). Empty those cells, or give --classes {name}."
            )
        return Target(name, numbers, True)
