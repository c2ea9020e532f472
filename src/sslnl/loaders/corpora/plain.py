"""Any folder of audio, with what its `metadata.csv` says of each recording."""

from dataclasses import replace
from pathlib import Path

from sslnl.core.errors import SslnlError, abridged, refuse
from sslnl.core.speech import Clip, Credit, Source
from sslnl.core.wording import count, some
from sslnl.loaders.about import read_about
from sslnl.loaders.corpora.layout import Layout, Listing
from sslnl.loaders.formats.audio import FORMATS
from sslnl.loaders.formats.tables import read_table
from sslnl.loaders.matching import ListedFiles, audio_among
from sslnl.loaders.spelling import MISSING, visible

TEXT_COLUMNS = ("text", "transcription", "transcript", "sentence")
_COLUMNS = ("speaker_id", "split", "language", *TEXT_COLUMNS)


def read_plain(listing: Listing) -> Source:
    folder = listing.folder
    if not listing.audio:
        raise SslnlError(f"{folder} holds no audio. Give a folder with {FORMATS} files, at any depth.")
    about = read_about(folder)
    credit = about.sources[0] if len(about.sources) == 1 else Credit(folder.resolve().name)
    clips = [Clip(name, path) for name, path in audio_among(listing.audio).items()]
    source = Source(folder, credit, clips, about.language, about.synthetic)
    return _with_metadata(source, listing, listing.metadata) if listing.metadata else source


def _with_metadata(source: Source, listing: Listing, table: Path) -> Source:
    """The files that the table lists, and beside them the recordings that it has in no format."""
    columns = list(dict.fromkeys([*_COLUMNS, *listing.labels]))
    rows = read_table(table, ["file_name"], [name for name in columns if name != "file_name"], prose=TEXT_COLUMNS)
    files = ListedFiles(listing.folder, listing.audio)
    given: dict[str, dict[str, str]] = {}
    absent, problems = {}, []
    for number, cells in rows.to_dict("index").items():
        place, listed = f"{table.name}, row {number}", cells.pop("file_name")
        matches = files.named(listed)
        if len(matches) > 1:
            problems.append(f"{place}: {listed} could be {some(matches)}. Add its folder.")
        elif not matches:
            absent[place] = _clip(listed, listing.folder / listed, cells)
        elif given.setdefault(matches[0], cells) != cells:
            problems.append(f"{place}: an earlier row says otherwise of {listed}. Remove one.")
    for place, clip in absent.items():
        if others := [name for name in files.namesakes(clip.name) if name not in given]:
            problems.append(f"{place}: {clip.name} is not there, but {some(others, 3)} is. If you mean that, list it.")
    if not given and not problems:
        problems.append(f"{table.name} names none of the recordings, such as {source.clips[0].name}. Check file_name.")
    refuse(abridged(problems), table.name)

    listed_stems = {name.rpartition(".")[0] for name in given}
    clips = [_clip(name, listing.audio[name], cells) for name, cells in given.items()]
    clips += [clip for clip in source.clips if clip.name.rpartition(".")[0] not in listed_stems]
    missing = tuple(clip for clip in absent.values() if clip.name)
    notes = []
    if missing:
        names = some((clip.name for clip in missing), 3)
        notes.append(f"{table.name} lists {count(len(missing), 'recording')} not found: {names}.")
    languages = {clip.labels.get("language", "") for clip in clips} - {"", *MISSING}
    return replace(
        source,
        clips=sorted(clips, key=lambda clip: clip.name),
        language=source.language or (languages.pop() if len(languages) == 1 else ""),
        notes=tuple(notes),
        missing=missing,
    )


def _clip(name: str, path: Path, cells: dict[str, str]) -> Clip:
    """Its labels have `text` where the table has a column for transcripts, also if the cell is empty."""
    labels = {column: cell for column, cell in cells.items() if column != "speaker_id"}
    if texts := [cells[column] for column in TEXT_COLUMNS if column in cells]:
        labels["text"] = texts[0]
    split = cells.get("split", "")
    split = "" if split in MISSING else visible(split).lower()
    return Clip(name, path, cells.get("speaker_id", ""), labels.get("text", ""), split, labels=labels)


LAYOUT = Layout("a plain folder", lambda listing: listing.audio, read_plain)
