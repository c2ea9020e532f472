"""SOURCEs with transcripts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sslnl.loaders.corpora.layout import METADATA
from sslnl.loaders.corpora.reader import by_language, check_apart, find_layout, list_corpus, read_listing
from sslnl.loaders.corpora.registry import LAYOUTS, layout_of
from sslnl.loaders.speech import Corpus
from sslnl.util.errors import SslnlError
from sslnl.util.files import location_of
from sslnl.util.wording import count


@dataclass(frozen=True)
class Transcribed:
    name: str
    source: Corpus  # its clips all have a transcript, which may be empty
    place: str


def read_transcribed(paths: Sequence[Path], components: Sequence[str] | None) -> list[Transcribed]:
    check_apart(paths)
    found = [(path, one) for path in paths for one in _read(path, components)]
    uses = Counter(one.name for _, one in found)
    names = [one.name if uses[one.name] == 1 else "/".join(path.resolve().parts[-2:]) for path, one in found]
    if len(set(names)) < len(names):
        raise SslnlError("Two sources have the same name, which the results go by. Rename a folder.")
    return [replace(one, name=name) for (_, one), name in zip(found, names, strict=True)]


def _read(path: Path, components: Sequence[str] | None) -> list[Transcribed]:
    """One for each language of a corpus that has several."""
    for layout in LAYOUTS:
        if path.is_file() and layout.file_suffix and layout.file_suffix == path.suffix.lower():
            listing = replace(list_corpus(path.parent), files={path.name: path}, metadata=None)
            return [_with_text(path.stem, path, read_listing(listing, *find_layout(listing, [layout])))]
    listing = list_corpus(path)
    for layout in LAYOUTS:
        if layout.select and (selection := layout.select(listing, components)):
            name, listing = selection
            return [_with_text(name, path, read_listing(listing, *find_layout(listing)))]
    source = read_listing(listing, *find_layout(listing))
    return [_with_text(_name(part), path, part) for part in by_language(source)]


def _name(source: Corpus) -> str:
    name = layout_of(source).set_name
    return name.format(language=source.language) if name and source.language else source.folder.resolve().name


def _with_text(name: str, path: Path, source: Corpus) -> Transcribed:
    """An empty cell of a table says that nothing is spoken. A clip that no table lists has no transcript."""
    clips = [clip for clip in source.clips if clip.text or "text" in clip.labels]
    if not any(clip.text for clip in clips):
        raise SslnlError(
            f"{source.folder} has no transcripts. Put a {METADATA} there with the columns file_name, text and "
            "speaker_id, or an STM file."
        )
    notes = list(source.notes)
    if n_dropped := len(source.clips) - len(clips):
        notes.append(f"Left out, for lack of a transcript: {count(n_dropped, 'clip')}.")
    return Transcribed(name, replace(source, clips=clips, notes=tuple(notes)), location_of(path))
