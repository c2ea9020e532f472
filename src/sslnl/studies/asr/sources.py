"""SOURCEs with transcripts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslnl.core.errors import SslnlError
from sslnl.core.speech import Clip, Source
from sslnl.core.wording import count, some
from sslnl.loaders.corpora import cgn, common_voice, ifadv, mls
from sslnl.loaders.corpora.registry import METADATA, check_apart, list_source, read_source
from sslnl.loaders.corpora.stm import read_stm
from sslnl.loaders.folders import find
from sslnl.sslnl_dataset.source_speakers import with_seated_speakers

_TEXT_COLUMNS = ("text", "transcription", "transcript", "sentence")
_COMPONENTS = "abcdefghijklmno"


@dataclass(frozen=True)
class Transcribed:
    name: str
    source: Source  # its clips all have a transcript, which may be empty


def read_transcribed(paths: Sequence[Path], components: Sequence[str] | None) -> list[Transcribed]:
    """`components` are those of CGN; by default o."""
    check_apart(paths)
    letters = sorted({name.lower().removeprefix("comp-") for name in components or "o"})
    if unknown := [letter for letter in letters if len(letter) != 1 or letter not in _COMPONENTS]:
        raise SslnlError(f"CGN has no component {some(unknown)}. Give letters from a to o, such as --components k,o.")
    found = [_read(path, letters) for path in paths]
    uses = Counter(one.name for one in found)
    names = [
        one.name if uses[one.name] == 1 else "/".join(path.resolve().parts[-2:])
        for one, path in zip(found, paths, strict=True)
    ]
    if len(set(names)) < len(names):
        raise SslnlError("Two sources have the same name, which the results go by. Rename a folder.")
    return [replace(one, name=name) for one, name in zip(found, names, strict=True)]


def _read(path: Path, components: list[str]) -> Transcribed:
    if path.suffix.lower() == ".stm" and path.is_file():
        return _with_text(path.stem, read_stm(path.parent, list_source(path.parent), [path]))
    name, files = path.resolve().name, list_source(path)
    references = [file for file in files.values() if file.suffix.lower() == ".stm"]
    if references and not find(path, METADATA):
        return _with_text(name, read_stm(path, files, references))
    if cgn.is_cgn(files):
        own = {key: file for key, file in files.items() if cgn.component(file) in components}
        if not own:
            raise SslnlError(f"{path} has no comp-{some(components)} of CGN. Choose others with --components.")
        return _with_text(f"CGN-{''.join(components)}", cgn.read_cgn(path, own))
    source = with_seated_speakers(read_source(path, files, labels=_TEXT_COLUMNS), None)
    known = {mls.CREDIT: "MLS", common_voice.CREDIT: "CV"}
    if source.credit in known and source.language:
        name = f"{known[source.credit]}-{source.language}"
    return _with_text(ifadv.CREDIT.name if source.credit == ifadv.CREDIT else name, source)


def _with_text(name: str, source: Source) -> Transcribed:
    """An empty cell of a table says that nothing is spoken. A clip that no table lists has no transcript."""

    def text_of(clip: Clip) -> str | None:
        return next((clip.labels[column] for column in _TEXT_COLUMNS if column in clip.labels), clip.text or None)

    clips = [replace(clip, text=text) for clip in source.clips if (text := text_of(clip)) is not None]
    if not any(clip.text for clip in clips):
        raise SslnlError(
            f"{source.folder} has no transcripts. Put a {METADATA} there with the columns file_name, text and "
            "speaker_id, or an STM file."
        )
    bare = len(source.clips) - len(clips)
    notes = [f"Left out, for lack of a transcript: {count(bare, 'clip')}."] * bool(bare)
    return Transcribed(name, replace(source, clips=clips, notes=(*source.notes, *notes)))
