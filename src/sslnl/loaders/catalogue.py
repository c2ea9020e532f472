"""SOURCEs -> one table of their clips with speakers and labels, lean enough for millions of clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sslnl.core.errors import SslnlError
from sslnl.core.speech import Clip, Credit, Source
from sslnl.loaders.corpora import common_voice, pangloss
from sslnl.loaders.corpora.registry import METADATA, check_apart, list_source, read_source
from sslnl.loaders.folders import find
from sslnl.loaders.formats.large_tables import as_text_table
from sslnl.loaders.speaker_table import SPEAKERS, with_speaker_table

_GENDERS = {
    **dict.fromkeys(("female", "female_feminine", "feminine", "f", "woman"), "female"),
    **dict.fromkeys(("male", "male_masculine", "masculine", "m", "man"), "male"),
}
_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "?")  # na and nan are languages


@dataclass(frozen=True)
class Catalogue:
    """`labels` and the arrays have a row for each clip. A label or speaker that is not known is empty."""

    name: str
    sources: list[Source]  # Common Voice's have no clips here, as there may be millions
    labels: pd.DataFrame  # categorical
    speakers: pd.Categorical
    names: pa.Array
    starts: NDArray[np.intp]  # each source's first row
    notes: list[str]

    def by_name(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        return rows[pc.sort_indices(self.names.take(rows)).to_numpy()] if rows[1:].size else rows

    def clip(self, row: int) -> tuple[Source, Clip]:
        place = np.searchsorted(self.starts, row, side="right") - 1
        source, name = self.sources[place], self.names[row].as_py()
        return source, source.clips[row - self.starts[place]] if source.clips else Clip(name, source.folder / name)


def read_catalogue(folders: Sequence[Path], columns: Sequence[str]) -> Catalogue:
    check_apart(folders)
    sources, tables = zip(*(_read(folder, columns) for folder in folders), strict=True)
    table = pa.concat_tables(t.select(["file_name", "speaker_id", *columns]) for t in tables)
    notes = [f"{source.folder.resolve().name}: {note}" for source in sources for note in source.notes]
    return Catalogue(
        name=" + ".join(dict.fromkeys(folder.resolve().name for folder in folders)),
        sources=list(sources),
        labels=pd.DataFrame({column: _labels(table[column], column) for column in columns}),
        speakers=_categorical(table["speaker_id"]),
        names=table["file_name"].cast(pa.large_string()).combine_chunks(),
        starts=np.cumsum([0, *map(len, tables[:-1])]),
        notes=notes,
    )


def _read(folder: Path, columns: Sequence[str]) -> tuple[Source, pa.Table]:
    if places := common_voice.language_folders(folder):
        rows, notes = common_voice.clip_rows(folder, places, columns)
        return Source(folder, common_voice.CREDIT, [], notes=tuple(notes)), rows
    files = list_source(folder)
    if not find(folder, METADATA) and (documents := pangloss.find_documents(files)):
        source = pangloss.read_pangloss(folder, files, documents)
    else:
        source = read_source(folder, files, labels=columns)
    if table := find(folder, SPEAKERS):
        source = with_speaker_table(source, table, columns)
    if not any(clip.speaker for clip in source.clips):
        raise SslnlError(
            f"{folder} does not say who speaks, so train and test cannot be kept apart. "
            f"{remedy(source.credit, 'speaker_id')}"
        )
    labels = {
        column: [clip.labels.get(column) or (source.language if column == "language" else "") for clip in source.clips]
        for column in columns
    }
    named = {"file_name": [clip.name for clip in source.clips], "speaker_id": [clip.speaker for clip in source.clips]}
    return source, as_text_table(labels | named)


def remedy(credit: Credit, column: str) -> str:
    """How to give a source this column."""
    if credit == common_voice.CREDIT:
        return "Choose a column of its validated.tsv, such as gender, age or accent, or else language."
    if credit == pangloss.CREDIT:
        return f"Put a {SPEAKERS} in the folder, with the columns file_name, speaker_id and labels such as gender."
    return f"Put a {METADATA} in the folder, with the columns file_name and {column}."


def _categorical(cells: pa.ChunkedArray) -> pd.Categorical:
    """With sorted categories, so that the order of the rows does not count."""
    found = cells.dictionary_encode().to_pandas().array
    return found.reorder_categories(found.categories.sort_values())


def _labels(cells: pa.ChunkedArray, column: str) -> pd.Categorical:
    """Spellings that differ in spaces or letter case are one label, but a single letter keeps its case."""
    found = _categorical(cells)
    uses = np.bincount(found.codes, minlength=len(found.categories))
    usual: dict[str, str] = {}
    spelt: dict[Any, str] = {}
    for label in found.categories[np.argsort(-uses, kind="stable")]:
        spaced = " ".join(label.split())
        folded = spaced.casefold() if spaced[1:] else spaced
        spelt[label] = "" if label in _MISSING else usual.setdefault(folded, spaced)
        if column == "gender":
            spelt[label] = _GENDERS.get(label.lower(), spelt[label])
    labels, codes = np.unique([spelt[label] for label in found.categories], return_inverse=True)
    return pd.Categorical.from_codes(codes[found.codes], labels.tolist())
