"""TIMIT: a folder for each speaker, in which each recording has its phones (.phn) and words (.wrd) in samples."""

import re
from pathlib import Path, PurePosixPath

from sslnl.loaders.corpora.layout import Layout, Listing, WordsAndPhones
from sslnl.loaders.formats.tables import read_text
from sslnl.loaders.matching import audio_among
from sslnl.loaders.speech import Clip, Corpus, Credit, Interval, Tier
from sslnl.util.errors import SslnlError
from sslnl.util.wording import count

CREDIT = Credit("TIMIT", "other", "https://catalog.ldc.upenn.edu/LDC93S1")
_RATE = 16_000  # of the times, also in a copy whose audio was resampled
_READ_BY_ALL = ("sa1", "sa2")
_SPEAKER = re.compile(r"(?:dr\d-)?([fm])[a-z]{3}\d")

# The 61 symbols as the 39 classes of Lee and Hon (1989), of which `sil` is one. The glottal stop has none.
_FOLDED = {
    "ao": "aa", "ax": "ah", "ax-h": "ah", "axr": "er", "hv": "hh", "ix": "ih", "el": "l", "em": "m", "en": "n",
    "nx": "n", "eng": "ng", "zh": "sh", "ux": "uw", "q": "",
    **dict.fromkeys(("bcl", "dcl", "gcl", "pcl", "tcl", "kcl", "h#", "pau", "epi"), "sil"),
}  # fmt: skip


def claim(listing: Listing) -> list[str] | None:
    if listing.metadata:
        return None
    aligned = {_stem(name) for name in listing.files if name.lower().endswith(".phn")}
    return [name for name in listing.audio if _stem(name) in aligned] or None


def read_timit(listing: Listing) -> Corpus:
    """Without the two sentences that every speaker reads, which would be in both train and test."""
    words = {_stem(name): path for name, path in listing.files.items() if name.lower().endswith(".wrd")}
    audio = audio_among({name: listing.audio[name] for name in claim(listing) or ()})
    # Some copies have SA1.WAV.wav beside SA1.WAV.
    recordings = {_stem(name): name for name in sorted(audio, reverse=True)}
    clips = []
    for stem, name in sorted(recordings.items()):
        if PurePosixPath(stem).name in _READ_BY_ALL:
            continue
        *above, speaker = (listing.folder.resolve() / name).parent.parts
        split = next((part.lower() for part in above[-2:] if part.lower() in ("train", "test")), "")
        text = " ".join(word.label for word in _intervals(words[stem])) if stem in words else ""
        sex = _SPEAKER.fullmatch(speaker.lower())
        clips.append(Clip(name, audio[name], speaker, text, split, labels={"gender": sex[1]} if sex else {}))
    notes = []
    if n_shared := len(recordings) - len(clips):
        notes.append(f"Left out, as every speaker reads them: {count(n_shared, 'recording')} of sa1 and sa2.")
    if not clips:
        raise SslnlError(f"{listing.folder} has only sa1 and sa2, which every speaker reads. Give more of TIMIT.")
    return Corpus(listing.folder, CREDIT, clips, language="en", notes=tuple(notes))


def read_alignments(listing: Listing, corpus: Corpus) -> WordsAndPhones:
    files = {(_stem(name), name.lower()[-4:]): path for name, path in listing.files.items()}
    tiers: WordsAndPhones = {}
    for clip in corpus.clips:
        phones = _intervals(files[_stem(clip.name), ".phn"])
        folded = [phone._replace(label=label) for phone in phones if (label := _FOLDED.get(phone.label, phone.label))]
        words = files.get((_stem(clip.name), ".wrd"))
        tiers[clip.name] = Tier("words", _intervals(words) if words else []), Tier("phones", folded)
    return tiers


def _stem(name: str) -> str:
    folder, slash, file = name.lower().rpartition("/")
    return folder + slash + file.partition(".")[0]


def _intervals(path: Path) -> list[Interval]:
    intervals = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        cells = line.split()
        if len(cells) == 3 and cells[0].isdecimal() and cells[1].isdecimal():
            intervals.append(Interval(int(cells[0]) / _RATE, int(cells[1]) / _RATE, cells[2].lower()))
        elif cells:
            raise SslnlError(f"{path}, line {number}: is not a first sample, a last sample and a label. Mend it.")
    return intervals


LAYOUT = Layout(
    "TIMIT", claim, read_timit, CREDIT, work="garofolo1993timit", read_alignments=read_alignments, joins_folders=True
)
