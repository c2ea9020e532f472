"""Any folder of audio, with what its `metadata.csv` says of each recording."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sslnl.loaders.about import read_about
from sslnl.loaders.corpora.layout import Layout, Listing
from sslnl.loaders.formats.audio import FORMATS, Header, read_headers
from sslnl.loaders.formats.tables import read_table, to_number
from sslnl.loaders.matching import ListedFiles, audio_among
from sslnl.loaders.speech import Clip, Corpus, Credit
from sslnl.loaders.spelling import MISSING, visible
from sslnl.loaders.splits import split_role
from sslnl.util.errors import SslnlError, abridged, refuse
from sslnl.util.wording import count, dropped, some

TEXT_COLUMNS = ("text", "transcription", "transcript", "sentence")
_COLUMNS = ("speaker_id", "split", "language", *TEXT_COLUMNS)
_STRETCH_COLUMNS = ("channel", "start_time", "end_time")  # as in a set's tables
_SAME_LENGTH = 0.1  # seconds

Stretch = tuple[int, tuple[float, float] | None]  # channel and span, as in a clip
Row = tuple[str, str, dict[str, str]]  # how a message names it, the name of its recording, and its other cells


def read_plain(listing: Listing) -> Corpus:
    folder = listing.folder
    if not listing.audio:
        raise SslnlError(f"{folder} holds no audio. Give a folder with {FORMATS} files, at any depth.")
    about = read_about(folder)
    credit = about.sources[0] if len(about.sources) == 1 else Credit(folder.resolve().name)
    clips = [Clip(name, path) for name, path in audio_among(listing.audio).items()]
    corpus = Corpus(folder, credit, clips, about.language, about.synthetic)
    if listing.metadata:
        corpus = _with_metadata(corpus, listing, listing.metadata)
    read = {clip.path for clip in corpus.clips}
    twins = sorted(name for name, path in listing.audio.items() if path not in read)
    notes = dropped(twins, "as the same name is there in another format")
    return _with_folder_splits(replace(corpus, notes=(*corpus.notes, *notes)))


def _with_folder_splits(corpus: Corpus) -> Corpus:
    """Folders such as train and test are splits, where no table gives any. One such name alone may be a person's."""
    if any(clip.split for clip in corpus.clips):
        return corpus
    splits = [next(filter(split_role, clip.name.lower().split("/")[:-1]), "") for clip in corpus.clips]
    if len(set(map(split_role, splits)) - {""}) < 2:
        return corpus
    clips = [replace(clip, split=split) for clip, split in zip(corpus.clips, splits, strict=True)]
    note = f"Its folders are taken as its splits ({some(sorted(set(splits) - {''}))})."
    return replace(corpus, clips=clips, notes=(*corpus.notes, note))


def _with_metadata(corpus: Corpus, listing: Listing, table: Path) -> Corpus:
    """The files that the table lists, and beside them the recordings that it has in no format."""
    columns = list(dict.fromkeys([*_COLUMNS, *_STRETCH_COLUMNS, *listing.labels]))
    rows = read_table(table, ["file_name"], [name for name in columns if name != "file_name"], prose=TEXT_COLUMNS)
    unused = _unused_columns(rows, listing)
    matched, missing = _matched(rows, listing, table.name)
    used = [column for column in _STRETCH_COLUMNS if column in rows and column not in unused]
    clips = _clips(matched, listing, table.name, used)
    listed_stems = {name.rpartition(".")[0] for _, name, _ in matched}
    clips += [clip for clip in corpus.clips if clip.name.rpartition(".")[0] not in listed_stems]

    notes = [f"Not used to cut the audio: the column {some(unused)} of {table.name}."] if unused else []
    if missing:
        names = some((clip.name for clip in missing), 3)
        notes.append(f"{table.name} lists {count(len(missing), 'recording')} not found: {names}.")
    languages = {clip.labels.get("language", "") for clip in clips} - {"", *MISSING}
    return replace(
        corpus,
        clips=sorted(clips, key=lambda clip: clip.name),
        language=corpus.language or (languages.pop() if len(languages) == 1 else ""),
        notes=tuple(notes),
        missing=missing,
    )


def _unused_columns(rows: pd.DataFrame, listing: Listing) -> list[str]:
    """Of those that could name a stretch: all where whole recordings are wanted, and else those without numbers."""
    there = [column for column in _STRETCH_COLUMNS if column in rows]
    unused = {column for column in there if listing.whole_recordings or rows[column].map(to_number).isna().all()}
    if not {"start_time", "end_time"} <= set(there) - unused:
        unused |= {"start_time", "end_time"}
    return [column for column in there if column in unused]


def _matched(rows: pd.DataFrame, listing: Listing, table: str) -> tuple[list[Row], tuple[Clip, ...]]:
    """The rows with their recordings, and a clip for each row whose recording is not there."""
    files = ListedFiles(listing.folder, listing.audio)
    matched, absent, problems = [], {}, []
    for number, cells in rows.to_dict("index").items():
        row, listed = f"{table}, row {number}", cells.pop("file_name")
        matches = files.named(listed)
        if len(matches) > 1:
            problems.append(f"{row}: {listed} could be {some(matches)}. Add its folder.")
        elif matches:
            matched.append((row, matches[0], cells))
        else:
            absent[row] = _clip(listed, listing.folder / listed, cells)
    names = {name for _, name, _ in matched}
    for row, clip in absent.items():
        if others := [name for name in files.namesakes(clip.name) if name not in names]:
            problems.append(
                f"{row}: {clip.name} is not in {listing.folder}, but {some(others, 3)} is. If you mean that, list it."
            )
    if not matched and not problems:
        problems.append(f"{table} names none of the recordings, such as {min(listing.audio)}. Check file_name.")
    refuse(abridged(problems), table)
    return matched, tuple(clip for clip in absent.values() if clip.name)


def _clips(rows: list[Row], listing: Listing, table: str, cutting: list[str]) -> list[Clip]:
    """A clip for each row, cut by these columns. One that only repeats another counts once."""
    paths = {str(listing.audio[name]) for _, name, _ in rows} if cutting else set()
    headers = read_headers(paths, "Reading lengths") if paths else {}
    given: dict[tuple[str, Stretch], dict[str, str]] = {}
    problems = []
    for row, name, cells in rows:
        header = headers.get(str(listing.audio[name]))  # a file that cannot be opened is named when it is needed
        try:
            where = {column: cells[column] for column in cutting}
            stretch = _stretch(where, header) if isinstance(header, Header) else (0, None)
        except ValueError as error:
            problems.append(f"{row}: {error}")
            continue
        if given.setdefault((name, stretch), cells) != cells:
            problems.append(f"{row}: an earlier row says otherwise of {name}. Remove one.")
    refuse(abridged(problems), table)

    clips = []
    for number, ((name, (channel, span)), cells) in enumerate(given.items()):
        path = listing.audio[name]
        if channel and not span and isinstance(header := headers[str(path)], Header):
            span = (0, header.frames / header.rate)
        clips.append(replace(_clip(f"{name}#{number}" if span else name, path, cells), channel=channel, span=span))
    return clips


def _stretch(cells: Mapping[str, str], header: Header) -> Stretch:
    """A mono file, or one that is as long as the span, has been cut out already: the cells say where from."""
    channel, *times = (cells.get(column, "") for column in _STRETCH_COLUMNS)
    number = to_number(channel) if channel and header.channels > 1 else None
    if number is not None and number not in range(1, header.channels + 1):
        raise ValueError(f"asks for channel {channel} of {header.channels}. Count from 1.")
    start, end = map(to_number, times)
    if any(times) and not 0 <= start < end:
        raise ValueError(f"lasts from {times[0]!r} to {times[1]!r}. Give seconds from the file's start, as in 1.25.")
    is_whole = not any(times) or abs(end - start - header.frames / header.rate) < _SAME_LENGTH
    return int(number or 0), None if is_whole else (start, end)


def _clip(name: str, path: Path, cells: dict[str, str]) -> Clip:
    """Its labels have `text` where the table has a column for transcripts, also if the cell is empty."""
    labels = {column: cell for column, cell in cells.items() if column != "speaker_id"}
    if texts := [cells[column] for column in TEXT_COLUMNS if column in cells]:
        labels["text"] = texts[0]
    split = cells.get("split", "")
    split = "" if split in MISSING else visible(split).lower()
    return Clip(name, path, cells.get("speaker_id", ""), labels.get("text", ""), split, labels=labels)


LAYOUT = Layout("a plain folder", lambda listing: listing.audio, read_plain)
