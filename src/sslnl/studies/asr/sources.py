"""SOURCEs with transcripts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslnl.loaders.corpora import cgn, common_voice, ifadv, mls, stm
from sslnl.loaders.corpora.layout import METADATA
from sslnl.loaders.corpora.reader import by_language, check_apart, list_corpus, read_listing
from sslnl.loaders.matching import all_audio
from sslnl.loaders.speech import Corpus
from sslnl.util.errors import SslnlError
from sslnl.util.files import location_of
from sslnl.util.wording import count, some

_COMPONENTS = "abcdefghijklmno"


@dataclass(frozen=True)
class Transcribed:
    name: str
    source: Corpus  # its clips all have a transcript, which may be empty
    place: str


def read_transcribed(paths: Sequence[Path], components: Sequence[str] | None) -> list[Transcribed]:
    """`components` are those of CGN; by default o."""
    check_apart(paths)
    letters = sorted({name.lower().removeprefix("comp-") for name in components or "o"})
    if unknown := [letter for letter in letters if len(letter) != 1 or letter not in _COMPONENTS]:
        raise SslnlError(f"CGN has no component {some(unknown)}. Give letters from a to o, such as --components k,o.")
    found = [(path, one) for path in paths for one in _read(path, letters)]
    uses = Counter(one.name for _, one in found)
    names = [one.name if uses[one.name] == 1 else "/".join(path.resolve().parts[-2:]) for path, one in found]
    if len(set(names)) < len(names):
        raise SslnlError("Two sources have the same name, which the results go by. Rename a folder.")
    return [replace(one, name=name) for (_, one), name in zip(found, names, strict=True)]


def _read(path: Path, components: list[str]) -> list[Transcribed]:
    """One for each language of a corpus that has several."""
    if path.suffix.lower() == ".stm" and path.is_file():
        listing = list_corpus(path.parent)
        listing = replace(listing, files={path.name: path}, common_voice=(), metadata=None)
        return [_with_text(path.stem, path, read_listing(listing, layout=stm.LAYOUT))]
    listing = list_corpus(path)
    if cgn.claim(listing):
        own = {name: file for name, file in listing.files.items() if cgn.component(file) in components}
        if not own:
            raise SslnlError(f"{path} has no comp-{some(components)} of CGN. Choose others with --components.")
        source = read_listing(replace(listing, files=own, audio=all_audio(own)))
        return [_with_text(f"CGN-{''.join(components)}", path, source)]
    return [_with_text(_name(source), path, source) for source in by_language(read_listing(listing))]


def _name(source: Corpus) -> str:
    known = {mls.CREDIT: "MLS", common_voice.CREDIT: "CV"}
    if source.credit in known and source.language:
        return f"{known[source.credit]}-{source.language}"
    return ifadv.CREDIT.name if source.credit == ifadv.CREDIT else source.folder.resolve().name


def _with_text(name: str, path: Path, source: Corpus) -> Transcribed:
    """An empty cell of a table says that nothing is spoken. A clip that no table lists has no transcript."""
    clips = [clip for clip in source.clips if clip.text or "text" in clip.labels]
    if not any(clip.text for clip in clips):
        raise SslnlError(
            f"{source.folder} has no transcripts. Put a {METADATA} there with the columns file_name, text and "
            "speaker_id, or an STM file."
        )
    bare = len(source.clips) - len(clips)
    notes = [f"Left out, for lack of a transcript: {count(bare, 'clip')}."] * bool(bare)
    return Transcribed(name, replace(source, clips=clips, notes=(*source.notes, *notes)), location_of(path))
