"""A folder of recordings with STM references, as N-Best has them."""

from pathlib import Path

from sslnl.loaders.corpora.layout import Layout, Listing
from sslnl.loaders.formats.stm import read_stm
from sslnl.loaders.matching import NameFinder, audio_among
from sslnl.loaders.speech import Clip, Corpus, Credit
from sslnl.util.errors import abridged, refuse
from sslnl.util.wording import some


def claim(listing: Listing) -> list[str] | None:
    if listing.metadata or listing.whole_recordings or not _references(listing):
        return None
    return list(listing.audio)


def read_references(listing: Listing) -> Corpus:
    """A clip for each line that is scored."""
    folder = listing.folder
    recordings = NameFinder(audio_among(listing.audio))
    clips: dict[tuple[object, ...], Clip] = {}
    problems: dict[str, str] = {}
    for path in _references(listing):
        for line, name, channel, speaker, span, text, choices in read_stm(path):
            where = f"{path.name}, line {line}"
            if len(matches := recordings.named(name)) != 1:
                fault = f"could be {some(matches)}" if matches else f"has no audio under {folder}"
                problems.setdefault(name, f"{where}: {name} {fault}. Put one recording of that name there.")
                continue
            number, audio = f"{matches[0]}#{len(clips)}", listing.audio[matches[0]]
            clip = Clip(number, audio, speaker, text, "", channel, span, {"text": text}, choices=choices)
            if clips.setdefault((audio, channel, speaker, span), clip).text != text:
                problems[where] = (
                    f"{where}: an earlier line has other words for this stretch. Give one STM file as the SOURCE."
                )
    refuse(abridged(list(problems.values())), str(folder))
    return Corpus(folder, Credit(folder.resolve().name), list(clips.values()))


def _references(listing: Listing) -> list[Path]:
    return [path for name, path in listing.files.items() if name.lower().endswith(".stm")]


LAYOUT = Layout("STM references", claim, read_references, file_suffix=".stm")
