"""The Spoken Dutch Corpus (CGN), cut into phrases."""

import gzip
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sslnl.loaders.corpora.layout import Layout, Listing
from sslnl.loaders.formats.tables import decoded
from sslnl.loaders.formats.textgrid import parse_textgrid
from sslnl.loaders.matching import all_audio
from sslnl.loaders.speech import Clip, Corpus, Credit, Interval
from sslnl.loaders.transcripts import spoken_words
from sslnl.loaders.turns import joined
from sslnl.util.errors import SslnlError, abridged, collecting, refuse
from sslnl.util.wording import dropped, some

CREDIT = Credit("CGN", "other", "https://taalmaterialen.ivdnt.org")
MIN_SECONDS, MAX_SECONDS = 2, 15
_FILE = re.compile(r"(f[nv]\d{6})\.(wav|flac|ort|ort\.gz)", re.IGNORECASE)
_COMPONENT = re.compile(r"comp-([a-o])", re.IGNORECASE)
_NOT_SPEECH = ("BACKGROUND", "COMMENT")
_UNKNOWN = "UNKNOWN"


def claim(listing: Listing) -> list[str] | None:
    """Recordings of CGN with other annotations, and without their .ort files, are not read as CGN."""
    files = listing.files
    kinds = {match[2].lower() for path in files.values() if (match := _FILE.fullmatch(path.name)) and component(path)}
    aligned = any(name.lower().endswith((".textgrid", ".ctm", ".eaf", ".stm")) for name in files)
    if not (kinds & {"ort", "ort.gz"} if aligned else kinds):
        return None
    return [name for name, path in listing.audio.items() if _FILE.fullmatch(path.name)]


def component(path: Path) -> str:
    """The letter of the component that a file lies in, or empty."""
    matches = filter(None, map(_COMPONENT.fullmatch, reversed(path.absolute().parts)))
    return next((match[1].lower() for match in matches), "")


def select(listing: Listing, components: Sequence[str] | None) -> tuple[str, Listing] | None:
    """A name for these components, by default o, and their files. None if the folder is not CGN."""
    letters = sorted({name.lower().removeprefix("comp-") for name in components or "o"})
    if unknown := [letter for letter in letters if not _COMPONENT.fullmatch(f"comp-{letter}")]:
        raise SslnlError(f"CGN has no component {some(unknown)}. Give letters from a to o, such as --components k,o.")
    if not claim(listing):
        return None
    files = {name: path for name, path in listing.files.items() if component(path) in letters}
    if not files:
        raise SslnlError(f"{listing.folder} has no comp-{some(letters)} of CGN. Choose others with --components.")
    return f"CGN-{''.join(letters)}", replace(listing, files=files, audio=all_audio(files))


def read_cgn(listing: Listing) -> Corpus:
    """The phrases of every recording that has a transcript, with the channels averaged."""
    folder, files = listing.folder, listing.files
    named = [
        (match[1].lower(), "ort" in match[2].lower(), path)
        for path in files.values()
        if (match := _FILE.fullmatch(path.name))
    ]
    audio, transcripts = ({name: path for name, is_text, path in named if is_text == kind} for kind in (False, True))
    if not audio.keys() & transcripts.keys():
        raise SslnlError(
            f"{folder} has only CGN's audio or only its .ort files. Give the folder that holds both: data."
        )
    clips: list[Clip] = []
    problems: list[str] = []
    for name in sorted(audio.keys() & transcripts.keys()):
        with collecting(problems):
            clips += _phrases(name, audio[name], transcripts[name])
    refuse(abridged(problems), str(folder))
    notes = dropped(sorted(audio.keys() - transcripts.keys()), "for lack of an .ort file")
    return Corpus(folder, CREDIT, clips, language="nl", notes=tuple(notes))


def _phrases(name: str, audio: Path, transcript: Path) -> list[Clip]:
    content = transcript.read_bytes()
    try:
        content = gzip.decompress(content) if transcript.suffix.lower() == ".gz" else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SslnlError(f"{transcript} cannot be unpacked ({error}). Copy it again.") from error
    tiers = parse_textgrid(decoded(content, transcript.name, western=True), str(transcript))
    chunks = [(chunk, tier.name) for tier in tiers if tier.name not in _NOT_SPEECH for chunk in tier.intervals]
    clips, labels = [], {"component": component(audio)}
    for number, (who, phrase) in enumerate(joined(chunks, _is_a_phrase)):
        if text := spoken_words(" ".join(chunk.label for chunk in phrase)):
            speaker, span = "" if who == _UNKNOWN else who, (phrase[0].start, phrase[-1].end)
            clips.append(Clip(f"{name}_{number}.wav", audio, speaker, text, span=span, labels=labels))
    return clips


def _is_a_phrase(chunks: list[Interval], following: Interval) -> bool:
    """It ends with a sentence once it is long enough, and before it would be too long."""
    start, last = chunks[0].start, chunks[-1]
    return following.end - start > MAX_SECONDS or (last.end - start >= MIN_SECONDS and last.label.endswith((".", "?")))


LAYOUT = Layout(
    "CGN",
    claim,
    read_cgn,
    CREDIT,
    work="oostdijk2000cgn",
    select=select,
    makes_test_split=True,
    train_hours=78,  # as in the SSL-NL paper, with 10 hours each for validation and test
    not_for_pretraining={
        "of telephone speech": lambda clip: clip.labels.get("component") in ("c", "d"),
        "of sermons": lambda clip: clip.labels.get("component") == "m",
        f"over {MAX_SECONDS} s": lambda clip: bool(clip.span and clip.span[1] - clip.span[0] > MAX_SECONDS),
    },
)
