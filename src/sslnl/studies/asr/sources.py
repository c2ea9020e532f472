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
    corpus: Corpus  # its clips all have a transcript, which may be empty
    location: str


def read_transcribed(paths: Sequence[Path], components: Sequence[str] | None) -> list[Transcribed]:
    check_apart(paths)
    parts = [(path, part) for path in paths for part in _read(path, components)]
    uses = Counter(part.name for _, part in parts)
    names = [part.name if uses[part.name] == 1 else "/".join(path.resolve().parts[-2:]) for path, part in parts]
    if len(set(names)) < len(names):
        raise SslnlError("Two sources have the same name, which the results go by. Rename a folder.")
    return [replace(part, name=name) for (_, part), name in zip(parts, names, strict=True)]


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
    corpus = read_listing(listing, *find_layout(listing))
    return [_with_text(_name(part), path, part) for part in by_language(corpus)]


def _name(corpus: Corpus) -> str:
    name = layout_of(corpus).set_name
    return name.format(language=corpus.language) if name and corpus.language else corpus.folder.resolve().name


def _with_text(name: str, path: Path, corpus: Corpus) -> Transcribed:
    """An empty cell of a table says that nothing is spoken. A clip that no table lists has no transcript."""
    clips = [clip for clip in corpus.clips if clip.text or "text" in clip.labels]
    if not any(clip.text for clip in clips):
        raise SslnlError(
            f"{corpus.folder} has no transcripts. Put a {METADATA} there with the columns file_name, text and "
            "speaker_id, or an STM file."
        )
    notes = list(corpus.notes)
    if n_dropped := len(corpus.clips) - len(clips):
        notes.append(f"Left out, for lack of a transcript: {count(n_dropped, 'clip')}.")
    return Transcribed(name, replace(corpus, clips=clips, notes=tuple(notes)), location_of(path))
