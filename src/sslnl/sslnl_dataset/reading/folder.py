"""An evaluation set in a folder."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from sslnl.loaders.about import About, read_about
from sslnl.loaders.corpora.layout import METADATA, SPEAKERS
from sslnl.loaders.eval_set import TABLES, Contrasts, table_file
from sslnl.loaders.folders import find
from sslnl.loaders.formats.tables import find_table, read_table
from sslnl.loaders.matching import ListedFiles
from sslnl.loaders.speaker_table import read_speaker_table
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.speech import Clip, Corpus, Credit
from sslnl.sslnl_dataset.contrasts import CONTRASTS, read_contrasts
from sslnl.sslnl_dataset.reading.raw_set import RawSet
from sslnl.sslnl_dataset.reading.token_tables import read_tokens
from sslnl.util.errors import collecting, refuse

WORD_VECTORS = "words.vec"


def tables_in(folder: Path) -> dict[str, Path]:
    return {table: path for table in TABLES if (path := find_table(folder, "annotations", table_file(table)))}


def read_folder(folder: Path, tables: Mapping[str, Path], contrasts: Contrasts | None) -> RawSet:
    """The set with these token tables. `contrasts` replaces its own list."""
    problems: list[str] = []
    rows, about, pairs = [], About(), contrasts
    for table, path in tables.items():
        with collecting(problems):
            tokens, faults = read_tokens(path, table)
            rows.append(tokens)
            problems += faults
    with collecting(problems):
        about = read_about(folder)
    if not contrasts and (listed := find_table(folder, CONTRASTS) or find_table(folder, "annotations", CONTRASTS)):
        with collecting(problems):
            pairs = read_contrasts(listed)
    if not rows:
        refuse(problems, str(folder))
    vectors = str(find(folder, WORD_VECTORS) or about.vectors)
    return RawSet(
        location=str(folder),
        about=replace(about, name=about.name or folder.resolve().name, vectors=vectors),
        tokens=pd.concat(rows, ignore_index=True),
        locate=partial(_locate, folder),
        contrasts=pairs,
        listed_speakers=partial(_listed_speakers, folder),
        problems=tuple(problems),
    )


def _locate(folder: Path, name: str) -> Path | None:
    """The file, whether its name has composed accents or, as macOS writes them, decomposed ones."""
    paths = (folder / form for form in (name, unicodedata.normalize("NFD", name)))
    return next((path for path in paths if os.path.isfile(path)), None)


def _listed_speakers(folder: Path, files: Collection[str]) -> dict[str, str]:
    """The one speaker that `speakers.csv`, or else `metadata.csv`, gives each of these recordings."""
    clips = [Clip(name, folder / name) for name in files]
    if metadata := find_table(folder, METADATA):
        finder = ListedFiles(folder, {clip.name: clip.path for clip in clips})
        people: dict[str, dict[str, str]] = defaultdict(dict)
        for row in read_table(metadata, ["file_name"], ["speaker_id"]).to_dict("records"):
            matches, speaker = finder.named(row["file_name"]), row.get("speaker_id", "")
            if len(matches) == 1 and speaker_key(speaker):
                people[matches[0]][speaker_key(speaker)] = speaker
        sole = {name: "".join(ids.values()) for name, ids in people.items() if len(ids) == 1}
        clips = [replace(clip, speaker=sole.get(clip.name, "")) for clip in clips]
    if table := find_table(folder, SPEAKERS):
        clips = read_speaker_table(table).applied_to(Corpus(folder, Credit(folder.name), clips)).clips
    return {clip.name: clip.speaker for clip in clips if clip.speaker}
