"""What a corpus layout is: a way to tell that a folder has it, and a way to read it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sslnl.loaders.speech import Corpus, Tier

METADATA = "metadata.csv"
OwnTiers = dict[str, tuple[Tier, Tier]]  # by clip name: its words and its phones


@dataclass(frozen=True)
class Listing:
    """A folder, and what the caller wants of it."""

    folder: Path
    files: Mapping[str, Path]  # by relative name; without Common Voice's, of which there may be millions
    audio: Mapping[str, Path]  # those of the files that are recordings
    common_voice: Sequence[Path]  # the folders of its languages
    metadata: Path | None
    labels: Sequence[str]  # the columns to read
    whole_recordings: bool  # the caller has no use for stretches that an annotation cuts out


@dataclass(frozen=True)
class Layout:
    name: str
    claim: Callable[[Listing], Collection[str] | None]  # the recordings that belong to it; None if it is not there
    read: Callable[[Listing], Corpus]
    own_tiers: Callable[[Listing, Corpus], OwnTiers] | None = None  # where it has alignments in a form of its own
