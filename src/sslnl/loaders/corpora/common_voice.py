"""Common Voice, of any release: one language, or a folder of languages."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sslnl.loaders.corpora.layout import Layout, Listing
from sslnl.loaders.folders import walk
from sslnl.loaders.formats.large_tables import read_large_table
from sslnl.loaders.languages import iso_codes
from sslnl.loaders.speech import Clip, Corpus, Credit
from sslnl.util.errors import SslnlError
from sslnl.util.wording import count, some

CREDIT = Credit("Common Voice", "cc0-1.0", "https://commonvoice.mozilla.org")
_TABLES = {"validated": "", "train": "train", "dev": "dev", "test": "test"}  # -> the split; a later one counts
_SPELLINGS = {"language": ("locale",), "accent": ("accent", "accents"), "accents": ("accent", "accents")}


def clip_folders(folder: Path) -> list[Path]:
    """Those that have Common Voice's tables beside them. None of them is listed for this."""
    clips = []
    for here, folders, files in walk(folder):
        if "clips" in folders and any(f"{table}.tsv" in files for table in _TABLES):
            clips.append(here / "clips")
            folders.clear()
    return clips


def claim(listing: Listing) -> list[str] | None:
    """Its clips are not among the listed files."""
    return [] if listing.unlisted[LAYOUT.name] else None


def read_common_voice(listing: Listing) -> Corpus:
    """The validated clips that are there."""
    folder = listing.folder
    rows, notes = clip_rows(replace(listing, labels=["sentence", "language"]), splits=True)
    columns = (rows[name].to_pylist() for name in ("file_name", "speaker_id", "sentence", "split", "language"))
    by_name = {name: cells for name, *cells in zip(*columns, strict=True)}
    # Early releases have no column for the locale, so it is the folder's name, if that is one.
    locales = {name: name if iso_codes(name) else "" for name in rows["language"].unique().to_pylist()}
    clips = [
        Clip(name, folder / name, speaker, " ".join(text.split()), split, language=locales[locale])
        for name, (speaker, text, split, locale) in sorted(by_name.items())
    ]
    if len(locales) > 1:
        notes.append(f"It holds {len(locales)} languages: {some(sorted(locales))}.")
    return Corpus(folder, CREDIT, clips, "".join(locales.values()) if len(locales) == 1 else "", notes=tuple(notes))


def clip_rows(listing: Listing, *, splits: bool = False) -> tuple[pa.Table, list[str]]:
    """The `file_name`, `speaker_id`, `split` and labels of the clips that are there, and notes.

    With `splits`, a clip stands once for each table that lists it.
    """
    folder, columns = listing.folder, listing.labels
    parts, missing = [], []
    for clip_folder in listing.unlisted[LAYOUT.name]:
        there = pa.array(os.listdir(clip_folder), pa.string())
        prefix = clip_folder.relative_to(folder).as_posix()
        tables = [name for name in _TABLES if clip_folder.with_name(f"{name}.tsv").is_file()]
        for name in tables[:1] if "validated" in tables and not splits else tables:
            rows = _rows(clip_folder.with_name(f"{name}.tsv"), columns)
            files = rows["path"]
            files = pc.if_else(pc.match_substring(files, "."), files, _joined(files, ".mp3"))  # release 1 has no suffix
            is_there = pc.is_in(files, there)
            missing += rows["path"].filter(pc.invert(is_there)).chunks
            cells = {"file_name": _joined(f"{prefix}/", files), "speaker_id": rows["client_id"]}
            cells |= {column: rows[column] for column in columns} | {"split": pa.repeat(_TABLES[name], len(rows))}
            parts.append(pa.table(cells).filter(is_there))
    if not len(clips := pa.concat_tables(parts)):
        raise SslnlError(f"{folder} has none of the clips that its tables list. Unpack the whole release.")
    lost = pa.chunked_array(missing, pa.string()).unique()
    note = f"The tables list {count(len(lost), 'clip')} not found, such as {some(lost[:3].to_pylist())}."
    return clips, [note] if len(lost) else []


def _rows(path: Path, columns: Sequence[str]) -> pa.Table:
    """With each of the columns, however this release spells it. One that it lacks is empty."""
    spellings = {column: _SPELLINGS.get(column, (column,)) for column in columns}
    optional = {name for names in spellings.values() for name in names} - {"client_id", "path"}
    rows = read_large_table(path, ["client_id", "path"], sorted(optional), prose="sentence")
    table = {"client_id": rows["client_id"], "path": rows["path"]}
    for column, names in spellings.items():
        cells = next((rows[name] for name in names if name in rows.column_names), pa.repeat("", len(rows)))
        if column == "language":
            cells = pc.if_else(pc.equal(cells, ""), path.parent.resolve().name, cells)
        table[column] = cells
    return pa.table(table).filter(pc.not_equal(rows["path"], ""))


def _joined(*texts: object) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*texts, "")


LAYOUT = Layout(
    "Common Voice",
    claim,
    read_common_voice,
    CREDIT,
    work="ardila2020commonvoice",
    large_folders=clip_folders,
    read_rows=clip_rows,
    label_remedy="Choose a column of its validated.tsv, such as gender, age or accent, or else language.",
    joins_folders=True,
    keeps_locale=True,
    set_name="CV-{language}",
    holds_out_speakers=True,  # its dev set is used in evaluation as well
)
