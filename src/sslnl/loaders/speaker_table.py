"""`speakers.csv`: labels by speaker, and who speaks in a recording that does not say."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sslnl.core.errors import SslnlError
from sslnl.core.speech import Clip, Source
from sslnl.loaders.folders import portable
from sslnl.loaders.formats.tables import read_table

SPEAKERS = "speakers.csv"


def with_speaker_table(source: Source, table: Path, columns: Sequence[str]) -> Source:
    """The clips with these labels of their speakers.

    A row with a `file_name` is about that recording or document, or with `who` about one voice in it.
    A row without one is about the speaker that the corpus calls `speaker_id`.
    """
    rows = read_table(table, ["speaker_id"], ["file_name", "who", *columns])
    given: dict[tuple[str, str], dict[str, str]] = {}
    for number, cells in rows.to_dict("index").items():
        file, who = _stem(cells.pop("file_name", "")), cells.pop("who", "")
        if given.setdefault((file, who if file else cells["speaker_id"]), cells) != cells:
            raise SslnlError(f"{table.name}, row {number}: an earlier row says otherwise of this speaker. Remove one.")
    seated = {file for file, _ in given}
    voices: dict[str, set[str]] = {}
    for clip in source.clips:
        voices.setdefault(_stem(clip.path.name), set()).add(clip.speaker)

    def labelled(clip: Clip) -> Clip:
        recording = _stem(clip.path.name)
        file = next(
            (name for name in (clip.labels.get("document", "").lower(), recording) if name and name in seated), ""
        )
        cells = given.get((file, clip.speaker), {})
        if file and not cells and len(voices[recording]) == 1:
            cells = given.get((file, ""), {})
        speaker = cells.get("speaker_id") or clip.speaker
        cells = given.get(("", speaker), {}) | {name: cell for name, cell in cells.items() if cell}
        labels = {name: cells[name] for name in columns if cells.get(name)}
        return replace(clip, speaker=speaker, labels={**clip.labels, **labels})

    return replace(source, clips=list(map(labelled, source.clips)))


def _stem(name: str) -> str:
    path = PurePosixPath(portable(name).lower())
    return path.stem if path.suffix[1:2].isalpha() and len(path.suffix) <= 5 else path.name
