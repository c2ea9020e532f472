"""`speakers.csv`: who speaks in a recording that does not say, and labels by speaker. Every command reads it here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslnl.loaders.corpora.registry import LAYOUTS, turn_in_name
from sslnl.loaders.formats.tables import has_columns, read_table
from sslnl.loaders.matching import NameFinder
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.speech import Clip, Corpus
from sslnl.loaders.spelling import MISSING, name_key
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

Cells = dict[str, str]


@dataclass(frozen=True)
class SpeakerTable:
    """A row with a `file_name` is about that recording or document, or with `who` about one voice in it.

    A row without one is about the speaker that the corpus calls `speaker_id`.
    """

    name: str
    rows: list[tuple[int, str, str, Cells]]  # number, file_name, who, and the other cells

    def by_voice(self, clips: Sequence[Clip]) -> dict[tuple[str, str], Cells]:
        """The rows that name a file, by that file's `file_of` and the key of `who`."""
        documents = {clip.labels["document"]: file_of(clip) for clip in clips if "document" in clip.labels}
        document_names, file_names = NameFinder(documents), NameFinder(dict.fromkeys(map(file_of, clips)))
        by_voice: dict[tuple[str, str], Cells] = {}
        for number, file, who, cells in self.rows:
            matches = [documents[name] for name in document_names.named(file)] or file_names.named(file)
            if len(matches) > 1:
                raise SslnlError(f"{self.name}, row {number}: {file} could be {some(matches)}. Add its folder.")
            if matches:
                self._add(by_voice, (matches[0], name_key(who)), cells, number)
        return by_voice

    def applied_to(self, corpus: Corpus) -> Corpus:
        """The clips with the speakers and labels that the table gives them."""
        by_voice, voices = self.by_voice(corpus.clips), defaultdict(set)
        people: dict[tuple[str, str], Cells] = {}
        for number, file, _, cells in self.rows:
            if not file and (key := speaker_key(cells["speaker_id"])):
                self._add(people, ("", key), cells, number)
        for clip in corpus.clips:
            voices[file_of(clip)].add(_who(clip))

        def described(clip: Clip) -> Clip:
            file = file_of(clip)
            of_voice = by_voice.get((file, _who(clip)), {})
            if not of_voice and len(voices[file]) == 1:
                of_voice = by_voice.get((file, ""), {})
            speaker = of_voice.get("speaker_id") or clip.speaker
            labels = dict(clip.labels)
            for cells in (people.get(("", speaker_key(speaker)), {}), of_voice):
                labels |= {column: cell for column, cell in cells.items() if cell and column != "speaker_id"}
            split = labels.get("split", "")
            split = clip.split if split in ("", *MISSING) else split.lower()
            return replace(clip, speaker=speaker, split=split, labels=labels)

        return replace(corpus, clips=list(map(described, corpus.clips)))

    def _add(self, known: dict[tuple[str, str], Cells], key: tuple[str, str], cells: Cells, number: int) -> None:
        earlier = known.setdefault(key, cells)
        if list(map(name_key, earlier.values())) != list(map(name_key, cells.values())):
            raise SslnlError(f"{self.name}, row {number}: an earlier row says otherwise of this speaker. Remove one.")


def read_speaker_table(path: Path, labels: Sequence[str] = ()) -> SpeakerTable:
    """A table with a row for each dialogue and a column for each channel is read as one with a row for each voice."""
    for channels in (layout.channel_names for layout in LAYOUTS):
        if channels and has_columns(path, ["dialogue", channels[0]]):
            rows = [
                (number, cells["dialogue"], channel, {"speaker_id": cells[channel]})
                for number, cells in read_table(path, ["dialogue", *channels]).to_dict("index").items()
                for channel in channels
                if cells["dialogue"]
            ]
            return SpeakerTable(path.name, rows)
    columns = [name for name in dict.fromkeys(["file_name", "who", "split", *labels]) if name != "speaker_id"]
    rows = [
        (number, cells.pop("file_name", ""), cells.pop("who", ""), cells)
        for number, cells in read_table(path, ["speaker_id"], columns).to_dict("index").items()
    ]
    return SpeakerTable(path.name, rows)


def file_of(clip: Clip) -> str:
    """The recording that a clip is cut from, as a table would name it."""
    if turn := turn_in_name(clip.name):
        return f"{turn.dialogue}.wav"
    if not clip.span:
        return clip.name
    return clip.name.rpartition("#")[0] or clip.path.name


def _who(clip: Clip) -> str:
    turn = turn_in_name(clip.name)
    return name_key(turn.channel_name if turn else clip.speaker)
