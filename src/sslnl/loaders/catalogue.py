"""SOURCEs -> one table of their clips with speakers and labels, lean enough for millions of clips."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sslnl.loaders.corpora.reader import check_apart, find_layout, list_corpus, read_listing
from sslnl.loaders.corpora.registry import layout_of
from sslnl.loaders.formats.large_tables import as_text_table
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.speech import Clip, Corpus, Credit
from sslnl.loaders.spelling import class_key, commonest_spellings
from sslnl.util.errors import SslnlError

GENDERS = {
    **dict.fromkeys(("female", "female_feminine", "feminine", "f", "woman"), "female"),
    **dict.fromkeys(("male", "male_masculine", "masculine", "m", "man"), "male"),
}


@dataclass(frozen=True)
class Catalogue:
    """`labels` and the arrays have a row for each clip. A label or speaker that is not known is empty."""

    name: str
    sources: list[Corpus]  # without clips where the layout has `read_rows`
    labels: pd.DataFrame  # categorical
    speakers: pd.Categorical
    names: pa.Array
    starts: NDArray[np.intp]  # each source's first row
    notes: list[str]

    def by_name(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        return rows[pc.sort_indices(self.names.take(rows)).to_numpy()] if len(rows) > 1 else rows

    def clip(self, row: int) -> tuple[Corpus, Clip]:
        index = np.searchsorted(self.starts, row, side="right") - 1
        corpus, name = self.sources[index], self.names[row].as_py()
        return corpus, corpus.clips[row - self.starts[index]] if corpus.clips else Clip(name, corpus.folder / name)


def read_catalogue(folders: Sequence[Path], columns: Sequence[str]) -> Catalogue:
    check_apart(folders)
    sources, tables = zip(*(_read(folder, columns) for folder in folders), strict=True)
    table = pa.concat_tables(t.select(["file_name", "speaker_id", *columns]) for t in tables)
    notes = [f"{corpus.folder.resolve().name}: {note}" for corpus in sources for note in corpus.notes]
    return Catalogue(
        name=" + ".join(dict.fromkeys(folder.resolve().name for folder in folders)),
        sources=list(sources),
        labels=pd.DataFrame({column: _labels(table[column], column) for column in columns}),
        speakers=_in_one_spelling(table["speaker_id"], speaker_key),
        names=table["file_name"].cast(pa.large_string()).combine_chunks(),
        starts=np.cumsum([0, *map(len, tables[:-1])]),
        notes=notes,
    )


def _read(folder: Path, columns: Sequence[str]) -> tuple[Corpus, pa.Table]:
    listing = list_corpus(folder, labels=columns)
    layout, strays = find_layout(listing)
    if layout.read_rows:
        rows, notes = layout.read_rows(listing)
        return Corpus(folder, layout.credit or Credit(layout.name), [], notes=(*strays, *notes)), rows
    corpus = read_listing(listing, layout, strays)
    if not any(clip.speaker for clip in corpus.clips):
        raise SslnlError(
            f"{folder} does not say who speaks, so train and test cannot be kept apart. {remedy(corpus, 'speaker_id')}"
        )
    labels = {column: [_label(corpus, clip, column) for clip in corpus.clips] for column in columns}
    named = {"file_name": [clip.name for clip in corpus.clips], "speaker_id": [clip.speaker for clip in corpus.clips]}
    return corpus, as_text_table(labels | named)


def _label(corpus: Corpus, clip: Clip, column: str) -> str:
    return clip.labels.get(column) or (clip.language or corpus.language if column == "language" else "")


def remedy(corpus: Corpus, column: str) -> str:
    """How to give a source this column."""
    return layout_of(corpus).label_remedy.format(column=column)


def _labels(cells: pa.ChunkedArray, column: str) -> pd.Categorical:
    return _in_one_spelling(cells, class_key, GENDERS if column == "gender" else {})


def _in_one_spelling(
    cells: pa.ChunkedArray, key: Callable[[str], str], renamed: Mapping[str, str] | None = None
) -> pd.Categorical:
    """With sorted categories, so that the order of the rows does not count."""
    given = cells.dictionary_encode().to_pandas().array
    uses = np.bincount(given.codes, minlength=len(given.categories)).tolist()
    spelt = commonest_spellings(dict(zip(given.categories, uses, strict=True)), key).values()
    labels = pd.Categorical([(renamed or {}).get(label.lower(), label) for label in spelt])
    return pd.Categorical.from_codes(labels.codes[given.codes], labels.categories)
