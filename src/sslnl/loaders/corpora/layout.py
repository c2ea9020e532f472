"""What a corpus layout is: how to tell that a folder has it, how to read it, and what the commands do with it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from sslnl.loaders.speech import Clip, Corpus, Credit, Tier

METADATA, SPEAKERS = "metadata.csv", "speakers.csv"
WordsAndPhones = dict[str, tuple[Tier, Tier]]  # by clip name


@dataclass(frozen=True)
class Listing:
    """A folder, and what the caller wants of it."""

    folder: Path
    files: Mapping[str, Path]  # by relative name
    audio: Mapping[str, Path]  # those of the files that are recordings
    unlisted: Mapping[str, Sequence[Path]]  # by layout name: the folders that are not among `files`
    metadata: Path | None
    labels: Sequence[str]  # the columns to read
    whole_recordings: bool  # the caller has no use for stretches that an annotation cuts out


@dataclass(frozen=True)
class Layout:
    name: str
    claim: Callable[[Listing], Collection[str] | None]  # the recordings that belong to it; None if it is not there
    read: Callable[[Listing], Corpus]  # each clip has the split that the corpus gives it
    credit: Credit | None = None  # what `read` gives, where the layout is that of one corpus
    work: str = ""  # the key of its paper in `util/works.bib`

    # Reading
    read_alignments: Callable[[Listing, Corpus], WordsAndPhones] | None = None  # where they have a form of their own
    large_folders: Callable[[Path], list[Path]] | None = None  # those that may hold millions of files
    read_rows: Callable[[Listing], tuple[pa.Table, list[str]]] | None = None  # for `probe`, in place of so many clips
    label_remedy: str = f"Put a {METADATA} in the folder, with the columns file_name and {{column}}."

    # What a file's stem tells, also in another folder
    speaker_pattern: re.Pattern[str] | None = None  # with the group `speaker`
    turn_pattern: re.Pattern[str] | None = None  # with the groups `dialogue` and `channel`
    channel_names: tuple[str, ...] = ()  # of a dialogue, as in `speakers.csv`

    # `build`
    tokens_per_speaker: int = 15  # of each phone
    build_follows_split: bool = True
    joins_folders: bool = False  # into one subset for each language
    keeps_locale: bool = False  # zh-TW is not cut to zh

    # `wer` and `finetune`
    set_name: str = ""  # may hold {language}; by default the folder's name
    file_suffix: str = ""  # of a file that may be given in place of its folder
    select: Callable[[Listing, Sequence[str] | None], tuple[str, Listing] | None] | None = None  # by --components
    makes_test_split: bool = False  # it has none, and is not to be scored whole
    train_hours: float | None = None  # by default all

    # `manifest`
    holds_out_speakers: bool = False  # all speech of its dev and test speakers, and not just its test split
    not_for_pretraining: Mapping[str, Callable[[Clip], bool]] = field(default_factory=dict)  # by reason
