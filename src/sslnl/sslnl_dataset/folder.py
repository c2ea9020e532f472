"""An evaluation set in a folder."""

import os
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from sslnl.core.about import About
from sslnl.core.corpus import TABLES, table_file
from sslnl.core.errors import collecting, refuse
from sslnl.loaders.about import read_about
from sslnl.loaders.corpora.registry import METADATA
from sslnl.loaders.folders import find, portable
from sslnl.loaders.formats.tables import read_table
from sslnl.sslnl_dataset.contents import Contents
from sslnl.sslnl_dataset.contrasts import CONTRASTS, read_contrasts
from sslnl.sslnl_dataset.token_tables import read_tokens

WORD_VECTORS = "words.vec"


def tables_in(folder: Path) -> dict[str, Path]:
    return {table: path for table in TABLES if (path := find(folder, "annotations", table_file(table)))}


def read_folder(folder: Path, tables: Mapping[str, Path], contrasts: Path | None) -> Contents:
    """The set with these token tables. `contrasts` replaces its own list."""
    problems: list[str] = []
    rows, about, pairs = [], About(), None
    for table, path in tables.items():
        with collecting(problems):
            tokens, faults = read_tokens(path, table)
            rows.append(tokens)
            problems += faults
    with collecting(problems):
        about = read_about(folder)
    if contrasts := contrasts or find(folder, CONTRASTS) or find(folder, "annotations", CONTRASTS):
        with collecting(problems):
            pairs = read_contrasts(contrasts)
    if not rows:
        refuse(problems, str(folder))
    vectors = str(find(folder, WORD_VECTORS) or about.vectors)
    return Contents(
        place=str(folder),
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


def _listed_speakers(folder: Path) -> dict[str, str]:
    if not (path := find(folder, METADATA)):
        return {}
    rows = read_table(path, ["file_name"], ["speaker_id"])
    if "speaker_id" not in rows:
        return {}
    rows = rows[rows["speaker_id"] != ""].drop_duplicates().drop_duplicates("file_name", keep=False)
    return dict(zip(rows["file_name"].map(portable), rows["speaker_id"], strict=True))
