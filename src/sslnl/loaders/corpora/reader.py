"""A SOURCE's folder -> its clips, whichever corpus it is. Every command finds a corpus here."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sslnl.loaders.corpora import plain
from sslnl.loaders.corpora.layout import METADATA, SPEAKERS, Layout, Listing
from sslnl.loaders.corpora.registry import LAYOUTS
from sslnl.loaders.folders import files_under
from sslnl.loaders.formats.tables import find_table
from sslnl.loaders.languages import language_code
from sslnl.loaders.matching import all_audio
from sslnl.loaders.speaker_table import read_speaker_table
from sslnl.loaders.speakers import with_one_spelling
from sslnl.loaders.speech import Corpus
from sslnl.loaders.spelling import MISSING, in_one_spelling
from sslnl.util.errors import SslnlError
from sslnl.util.progress import few_warnings, tell
from sslnl.util.wording import dropped


def read_corpus(folder: Path, *, whole_recordings: bool = False, speakers: Path | None = None) -> Corpus:
    """`speakers` takes the place of its own `speakers.csv`."""
    listing = list_corpus(folder, whole_recordings=whole_recordings)
    return read_listing(listing, *find_layout(listing), speakers=speakers)


def list_corpus(folder: Path, *, labels: Sequence[str] = (), whole_recordings: bool = False) -> Listing:
    if not folder.is_dir():
        raise SslnlError(f"{folder} is not a folder. Give the folder that holds the audio.")
    unlisted = {layout.name: layout.large_folders(folder) for layout in LAYOUTS if layout.large_folders}
    files = files_under(folder, skipped=list(itertools.chain(*unlisted.values())))
    return Listing(folder, files, all_audio(files), unlisted, find_table(folder, METADATA), labels, whole_recordings)


def find_layout(listing: Listing, layouts: Sequence[Layout] = LAYOUTS) -> tuple[Layout, list[str]]:
    """The folder's layout, which it tells the user, and a note on recordings that lie outside it."""
    claims = [(layout, claimed) for layout in layouts if (claimed := layout.claim(listing)) is not None]
    layout, claimed = claims[0] if claims else (plain.LAYOUT, listing.audio)
    for other, also_claimed in claims[1:]:
        if not set(also_claimed) & set(claimed):
            raise SslnlError(f"{listing.folder} holds both {layout.name} and {other.name}. Give the folder of each.")
    strays = sorted(listing.audio.keys() - set(claimed))
    if claimed and len(strays) > len(claimed):
        raise SslnlError(
            f"{listing.folder} holds {layout.name}, and more recordings that are no part of it, such as {strays[0]}. "
            "Give the folder of each."
        )
    tell(f"Reading {listing.folder} as {layout.name}.")
    return layout, dropped(strays, f"as no part of {layout.name}")


def read_listing(listing: Listing, layout: Layout, notes: Sequence[str], *, speakers: Path | None = None) -> Corpus:
    """`layout` and `notes` are what `find_layout` gave."""
    with few_warnings("encoding"):
        corpus = layout.read(listing)
    corpus = replace(corpus, notes=(*notes, *corpus.notes))
    if table := speakers or find_table(listing.folder, SPEAKERS):
        corpus = read_speaker_table(table, listing.labels).applied_to(corpus)
    return with_one_spelling([corpus])[0]


def with_listed_languages(corpus: Corpus) -> Corpus:
    """The phones of two languages are never one class, so a table's `language` column counts too."""
    listed = pd.Series([clip.labels.get("language", "") for clip in corpus.clips]).replace(MISSING, "")
    if not (listed != "").any():
        return corpus
    languages = in_one_spelling(listed, lambda name: language_code(name).casefold())
    clips = [replace(clip, language=language) for clip, language in zip(corpus.clips, languages, strict=True)]
    return replace(corpus, clips=clips)


def by_language(corpus: Corpus) -> list[Corpus]:
    """A source for each language that its clips are in."""
    clips = defaultdict(list)
    for clip in corpus.clips:
        clips[clip.language or corpus.language].append(clip)
    return [replace(corpus, clips=spoken, language=language) for language, spoken in sorted(clips.items())] or [corpus]


def check_apart(folders: Sequence[Path]) -> None:
    if not folders:
        raise SslnlError("Name at least one folder of speech.")
    for one, other in itertools.combinations([folder.resolve() for folder in folders], 2):
        if one.is_relative_to(other) or other.is_relative_to(one):
            raise SslnlError(f"{other} has recordings that an earlier source has too. Give each once.")
