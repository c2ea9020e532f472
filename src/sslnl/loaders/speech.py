"""Speech as a corpus holds it, before any sampling: the records that every corpus layout ends in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

# A transcript in parts, each with the wordings that are right there. See `loaders/formats/stm.py`.
Choices = tuple[tuple[str, ...], ...]


class Interval(NamedTuple):
    """Seconds and a label. The times are NaN where the file gives the label no time of its own."""

    start: float
    end: float
    label: str


@dataclass(frozen=True)
class Tier:
    name: str
    intervals: list[Interval]  # the labelled ones
    speaker: str = ""  # where the file names one apart from the tier's name
    channel: int = 0  # from 1; 0 is the mean of all channels


@dataclass(frozen=True)
class Clip:
    """A recording, or one channel of a stretch of it."""

    name: str  # a relative path with forward slashes, unique in its source
    path: Path
    speaker: str = ""
    text: str = ""
    split: str = ""
    channel: int = 0
    span: tuple[float, float] | None = None  # seconds; None is the whole file
    labels: Mapping[str, str] = field(default_factory=dict, compare=False)  # such as gender
    language: str = ""  # where a corpus of several languages says
    choices: Choices = ()  # where `text` is not the only right transcript


@dataclass(frozen=True)
class Credit:
    """Where a subset's speech came from. What is not known is empty."""

    name: str
    licence: str = ""  # as the Hub spells it, such as cc-by-4.0
    url: str = ""
    alignments: str = ""  # who or what made them
    reconstructed: str = ""  # where the audio came from, if not with the set


@dataclass(frozen=True)
class Corpus:
    folder: Path
    credit: Credit
    clips: list[Clip]
    language: str = ""  # such as nl
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    missing: tuple[Clip, ...] = ()  # what its table lists, and the folder lacks
