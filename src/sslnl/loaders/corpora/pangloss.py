"""The Pangloss Collection: XML annotations with their audio."""

import math
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from sslnl.loaders.corpora.layout import SPEAKERS, Layout, Listing
from sslnl.loaders.formats.tables import to_number
from sslnl.loaders.formats.xml_files import read_xml
from sslnl.loaders.matching import NameFinder, audio_among
from sslnl.loaders.speech import Clip, Corpus, Credit, Interval
from sslnl.loaders.turns import joined
from sslnl.util.errors import SslnlError, abridged, collecting, refuse
from sslnl.util.wording import dropped, some

CREDIT = Credit("Pangloss", url="https://pangloss.cnrs.fr")  # each recording has a licence of its own
_REMEDY = f"Put a {SPEAKERS} in the folder, with the columns file_name, speaker_id and labels such as gender."
_UNITS = {"TEXT": "S", "WORDLIST": "W"}
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def find_documents(files: Mapping[str, Path]) -> list[str]:
    """The names of the XML files that hold a text or a word list."""

    def is_document(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(4096).replace(b"\0", b"")  # UTF-16 too
        return bool(re.search(rb"<(\w+:)?(TEXT|WORDLIST)\b", start))

    return [name for name, path in files.items() if path.suffix.lower() == ".xml" and is_document(path)]


def claim(listing: Listing) -> list[str] | None:
    if listing.metadata or listing.whole_recordings or not find_documents(listing.files):
        return None
    return list(listing.audio)


def read_pangloss(listing: Listing) -> Corpus:
    """Each speaker's stretches of timed sentences. A text without times, and with one speaker, is taken whole.

    A clip's speaker is the sentences' `who`, which may be empty. Its labels are `language` and `document`.
    """
    folder, files = listing.folder, listing.files
    recordings = NameFinder(audio_among(files))
    clips: dict[str, list[Clip]] = {}
    problems: list[str] = []
    silent, again = [], []
    for name in find_documents(files):
        with collecting(problems):
            root = _parse(files[name])
            linked = [unquote(sound.get("href", "")) for sound in root.iter("SOUNDFILE")]
            matches = next(filter(None, map(recordings.named, [name, *linked, root.get("id", "")])), [])
            if len(matches) > 1:
                raise SslnlError(f"{name} could be of {some(matches)}. Put it beside its audio.")
            if not matches:
                silent.append(name)
            elif matches[0] in clips:
                again.append(name)
            else:
                clips[matches[0]] = _stretches(name, root, matches[0], files[matches[0]])
    refuse(abridged(problems), str(folder))
    if not any(clips.values()):
        raise SslnlError(f"{folder} has Pangloss XML files, but no audio for them. Give each recording its XML's name.")
    untimed = [name for name, stretches in clips.items() if not stretches]
    notes = dropped(silent, "for lack of audio", "document")
    notes += dropped(again, "as another one is of the same recording", "document")
    notes += dropped(untimed, "with several speakers and no times", "document")
    return Corpus(folder, CREDIT, [clip for stretches in clips.values() for clip in stretches], notes=tuple(notes))


def _parse(path: Path) -> ElementTree.Element:
    try:
        return read_xml(path)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise SslnlError(f"{path} is not whole XML ({error}). Download it again.") from error


def _stretches(name: str, root: ElementTree.Element, recording: str, audio: Path) -> list[Clip]:
    labels = {"language": root.get(_LANGUAGE, ""), "document": name}
    chunks, voices, reached = [], set(), 0.0
    for unit in root.iterfind(_UNITS.get(root.tag, "S")):
        voices.add(who := unicodedata.normalize("NFC", unit.get("who", "").strip()))
        if (times := unit.find("AUDIO")) is not None:
            start, end = (to_number(times.get(side, "").strip()) for side in ("start", "end"))
            if 0 <= start < end < math.inf:
                chunks.append((Interval(start, end, ""), who))
    if not chunks:
        return [Clip(recording, audio, "".join(voices), labels=labels)] if len(voices) <= 1 else []
    clips = []
    stretches = joined(chunks)
    for i, (who, sentences) in enumerate(stretches):  # where two overlap, that part is of neither
        start, end = max(sentences[0].start, reached), max(chunk.end for chunk in sentences)
        reached = max(reached, end)
        if i + 1 < len(stretches):
            end = min(end, stretches[i + 1][1][0].start)
        if start < end:
            clips.append(Clip(f"{recording}#{i}", audio, who, span=(start, end), labels=labels))
    return clips


LAYOUT = Layout("Pangloss", claim, read_pangloss, CREDIT, work="michailovsky2014pangloss", label_remedy=_REMEDY)
