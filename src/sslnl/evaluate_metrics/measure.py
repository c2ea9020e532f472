"""What a measure is: what it needs, how its tokens are settled, how it is computed and how it reads."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import pandas as pd

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.prediction import TrainSet
from sslnl.evaluate_metrics.tokens import Array, Split, Tokens
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.wording import count, some

Reduction = Literal["mean", "max", "none"]  # with none, a token's "vector" is its frames x dimensions


class Resources(Protocol):
    """What a set, or the caller, has besides tokens."""

    def contrasts(self, labels: Collection[str]) -> Any:
        """The pairs of these phones that ABX is to take, as `name`, `pairs` and `groups`."""

    def word_vectors(self) -> Any:
        """A `WordVectors` for the set's words, or None. They are read on first use."""

    def digest(self, value: object) -> str: ...


@dataclass(frozen=True)
class Companion:
    """A further score that comes out of the same computation, such as a baseline. It adds to what its task says."""

    measure: str
    conditions: dict[str, Any] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class TaskInputs:
    """What a measure takes besides a model's vectors, and what results should say of it."""

    tokens: pd.DataFrame
    extra: Any = None  # the measure's own, such as contrasts
    digests: dict[str, str] = field(default_factory=dict)  # of what scores must share to be compared
    sources: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shares_speakers: bool = False  # between train and test
    companions: Sequence[Companion] = ()


class LayerData(Protocol):
    """One task's tokens in one layer."""

    @property
    def tokens(self) -> Tokens: ...

    @property
    def split(self) -> Split:
        """Train and test, standardised. The fitted measures of a table share it."""

    @property
    def extra(self) -> Any: ...

    def each(self, work: Callable[[Any], Any], parts: Iterable[Any]) -> Iterable[Any]:
        """`map`, over any cores that are free."""

    def train_set(self, rows: Array) -> TrainSet:
        """Of the tokens at these positions. Tasks that follow each other share it where their tokens are the same."""


class Outcome(NamedTuple):
    estimate: Estimate  # with the chance level, where there is one
    details: Sequence[Sequence[Any]] = ()  # rows of the type that the measure's `details` names
    companions: Sequence[Estimate] = ()  # in the order of the inputs' companions


def all_tokens(rows: pd.DataFrame, resources: Resources) -> TaskInputs:
    return TaskInputs(rows)


class Details(NamedTuple):
    """The rows that come with each score of a measure."""

    row: Any  # a NamedTuple, whose fields are the columns
    file: str  # in a results folder
    anonymous: bool = False  # they name no speaker or recording, so they may be released


@dataclass(frozen=True, kw_only=True)
class MeasureInfo:
    """How a measure's scores read: all that a report needs to know of it."""

    name: str
    title: str
    quantity: str  # the axis label
    definition: str = ""
    phrase: str = ""  # its name within a sentence, where its title and quantity would read badly
    fitted: bool = False  # on train, and scored on test
    higher_is_better: bool = True
    bounds: tuple[float, float] = (0, 1)
    ranked_by: str = ""  # a steadier measure that ranks layers and models in its place
    baseline_of: str = ""  # a measure whose panel it is drawn in. A baseline ranks nothing.
    draws_chance: bool = True  # False where scores lie so far from it that their curves would look flat
    is_a_cost: bool = False  # it ranks nothing either
    axis: str = ""  # measures that name the same one are drawn on one scale
    details: Details | None = None

    @property
    def level(self) -> str:
        """Measures of one level stand side by side in figures."""
        return ""


@dataclass(frozen=True, kw_only=True)
class Measure(MeasureInfo):
    """`prepare` runs once, before any model loads, and `compute` on each layer. Both may raise UndefinedScoreError.

    `prepare` gets rows with a `label`, a `group` (the speaker) and, for a fitted measure, a `split`.
    """

    table: str  # of the set: phone, word-clustering or word-rsa
    compute: Callable[[LayerData], Outcome]
    prepare: Callable[[pd.DataFrame, Resources], TaskInputs] = all_tokens
    pooling: Reduction = "mean"
    needs_speakers: bool = False  # for the score itself, and not only for its interval
    min_speakers: int = 3  # for an interval
    rests_on: str = ""  # what its scores depend on besides the tokens
    works: tuple[str, ...] = ()  # the keys of what to cite for it, besides the SSL-NL paper
    one_blas_thread: bool = False  # where it has threads of its own, or NumPy's and SciPy's pools would fight

    @property
    def level(self) -> str:
        return self.table.partition("-")[0]


def train_and_test(rows: pd.DataFrame, resources: Resources) -> TaskInputs:
    if is_cross_validated(rows):  # a small set, most of whose labels its one split cannot serve
        trained = twice_on_each_side(rows)
        notes = dropped_note(rows[~trained], "the fixed split has under 2 train or 2 test tokens of")
    else:  # a split that was given and has such labels is refused when the set is read
        trained = rows["label"].isin(rows["label"][rows["split"] == "train"].unique())
        notes = dropped_note(rows[~trained], "the split that was made has no train token of")
    train, test = (rows[trained & (rows["split"] == side)] for side in ("train", "test"))
    if train["label"].nunique() < 2 or test.empty:
        raise UndefinedScoreError("it needs train tokens of two labels, and test tokens")
    if len(test) < (rows["split"] == "test").sum() / 2 and not is_cross_validated(rows):
        raise UndefinedScoreError("most test tokens have a label that no train token has, so it needs fewer classes")
    if shared := sorted(set(train["group"].unique()) & set(test["group"].unique())):
        notes.append(
            f"Train and test are not apart ({some(shared, 3)} in both), so scores say nothing of new speakers."
        )
    counts = {"train": len(train), "test": len(test), "left_out": int((~trained).sum())}
    return TaskInputs(rows[trained], counts=counts, notes=notes, shares_speakers=bool(shared))


def is_cross_validated(rows: pd.DataFrame) -> bool:
    return "cross_validated" in rows and bool(rows["cross_validated"].any())


def twice_on_each_side(rows: pd.DataFrame) -> pd.Series:
    """Whether each token's label has two tokens in train and two in test."""
    train, test = ((rows["split"] == side).groupby(rows["label"]).transform("sum") for side in ("train", "test"))
    return (train >= 2) & (test >= 2)


def dropped_note(rows: pd.DataFrame, because: str) -> list[str]:
    if rows.empty:
        return []
    return [f"Left out: {count(len(rows), 'token')}, because {because} {some(sorted(set(rows['label'])))}."]
