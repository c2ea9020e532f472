"""The IFADV dialogues: their files, their turns and their own alignments."""

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from sslnl.loaders.corpora.layout import Layout, Listing, WordsAndPhones
from sslnl.loaders.formats.textgrid import read_textgrid
from sslnl.loaders.speech import Clip, Corpus, Credit, Interval, Tier
from sslnl.loaders.transcripts import plain_word, spoken_words
from sslnl.loaders.turns import joined
from sslnl.util.errors import SslnlError, collecting, refuse
from sslnl.util.wording import count, dropped, some

CREDIT = Credit("IFADV", "agpl-3.0", "https://zenodo.org/records/14906857")
ZENODO_RECORD = 14906857
TURN = re.compile(r"(?P<dialogue>DVA\d+[A-Z]+)_ti-\d+_ch-(?P<channel>[12])")
TIER_NAMES = ("spreker1", "spreker2")  # on the left and the right channel
_DIALOGUE = re.compile(r"DVA\d+[A-Z]+(?![A-Za-z])")
_SHIFTED = ("DVA2C", "DVA12S")  # only their Shift files follow the audio
_FILLER = re.compile(r"g+|x+|m+|uh?m|kch|.")

# Which chunks count decides how turns are numbered. The first way is that of an SSL-NL author's public pipeline.
NUMBERINGS: tuple[Callable[[str], bool], ...] = (
    lambda text: not all(_FILLER.fullmatch(word) for word in spoken_words(text).replace("-", " ").split()),
    lambda text: bool(spoken_words(text)),
    lambda text: True,
)


@dataclass(frozen=True)
class Dialogue:
    name: str
    transcript: Path
    alignment: Path | None
    audio: Path | None

    def turns(self, counts: Callable[[str], bool] = NUMBERINGS[0]) -> list[Clip]:
        turns = joined((chunk, channel) for chunk, channel in self._chunks if counts(chunk.label))
        return [
            Clip(
                f"{self.name}_ti-{index}_ch-{channel}.wav",
                self.audio or Path(),
                text=spoken_words(" ".join(chunk.label for chunk in chunks)),
                channel=channel,
                span=(chunks[0].start, chunks[-1].end),
            )
            for index, (channel, chunks) in enumerate(turns)
        ]

    def aligned(self, turn: Clip) -> tuple[Tier, Tier]:
        """The words and phones whose middle lies in a turn, timed from its start."""
        start, end = turn.span or (0, 0)

        def cut(tier: Tier) -> Tier:
            first, last = (bisect.bisect(tier.intervals, 2 * t, key=lambda i: i.start + i.end) for t in (start, end))
            intervals = [Interval(i.start - start, i.end - start, i.label) for i in tier.intervals[first:last]]
            return replace(tier, intervals=intervals)

        words, phones = self.alignments[turn.channel]
        return cut(words), cut(phones)

    @cached_property
    def alignments(self) -> dict[int, tuple[Tier, Tier]]:
        """Words and phones by channel. Each channel's name stands three times: words, pronunciations, phones."""
        if self.alignment is None:
            raise SslnlError(f"IFADV's alignment of {self.name} is missing: Annotations/awd/{self.name}_aligned.stg.")
        by_channel = _by_channel(self.alignment, 3)
        return {channel: (tiers[0], tiers[2]) for channel, tiers in by_channel.items()}

    @cached_property
    def _chunks(self) -> list[tuple[Interval, int]]:
        by_channel = _by_channel(self.transcript, 1)
        return [(chunk, channel) for channel, (tier,) in by_channel.items() for chunk in tier.intervals]


def find_dialogues(files: Mapping[str, Path]) -> dict[str, Dialogue]:
    """The transcribed dialogues among these files, each with the variants that follow its audio."""
    variants: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for path in files.values():
        if dialogue := _DIALOGUE.match(path.name):
            variants[dialogue[0], path.suffix.lower()].append(path)

    def best(name: str, *suffixes: str) -> Path | None:
        def rank(path: Path) -> tuple[bool, ...]:
            lacks = {tag: tag not in path.stem.lower() for tag in ("shift", "corr", "original", "nodia")}
            return (
                name in _SHIFTED and lacks["shift"],
                lacks["corr"],
                lacks["shift"],
                not lacks["original"],
                not lacks["nodia"],
            )

        return min((path for suffix in suffixes for path in variants.get((name, suffix), ())), key=rank, default=None)

    def audio(name: str) -> Path | None:
        paths = [*variants.get((name, ".flac"), ()), *variants.get((name, ".wav"), ())]
        return next((path for path in paths if path.stem == name), None)

    names = sorted({name for name, _ in variants})
    return {name: Dialogue(name, ort, best(name, ".stg"), audio(name)) for name in names if (ort := best(name, ".ort"))}


def claim(listing: Listing) -> list[str] | None:
    if not find_dialogues(listing.files):
        return None
    return [name for name, path in listing.audio.items() if _DIALOGUE.match(path.name)]


def read_ifadv(listing: Listing) -> Corpus:
    """The turns of every dialogue that has audio. Who speaks on a channel is not in these files."""
    folder, dialogues = listing.folder, find_dialogues(listing.files)
    heard = [dialogue for dialogue in dialogues.values() if dialogue.audio]
    if not heard:
        raise SslnlError(f"{folder} has IFADV's transcripts but not its audio. Unpack AudioFLAC.zip into it too.")
    clips: list[Clip] = []
    problems: list[str] = []
    for dialogue in heard:
        with collecting(problems):
            clips += dialogue.turns()
    refuse(problems, str(folder))
    notes = dropped([d.name for d in dialogues.values() if not d.audio], "for lack of audio", "dialogue")
    if early := [d.name for d in heard if d.name in _SHIFTED and "shift" not in d.transcript.name.lower()]:
        notes.append(f"The Shift transcript of {some(early)} is missing. In IFADV's release the others are 6 s off.")
    return Corpus(folder, CREDIT, clips, language="nl", notes=tuple(notes))


def read_alignments(listing: Listing, corpus: Corpus) -> WordsAndPhones:
    """Its own alignments, cut into its turns."""
    dialogues, tiers = find_dialogues(listing.files), {}
    written: dict[str, int] = defaultdict(int)
    agreed: dict[str, int] = defaultdict(int)
    for clip in corpus.clips:
        if (dialogue := dialogues[clip.name.partition("_")[0]]).alignment:
            tiers[clip.name] = dialogue.aligned(clip)
            said = {plain_word(word.label) for word in tiers[clip.name][0].intervals}
            written[dialogue.name] += len(clip.text.split())
            agreed[dialogue.name] += sum(word in said for word in clip.text.split())
    problems = [
        f"{dialogues[name].alignment} has only {agreed[name] / n:.0%} of the words where the transcript "
        "has them, so one of the two does not follow the audio. Restore both from IFADV's Annotations.zip."
        for name, n in written.items()
        if agreed[name] < 0.7 * n
    ]
    refuse(problems, str(corpus.folder))
    return tiers


def _by_channel(path: Path, n: int) -> dict[int, list[Tier]]:
    tiers = read_textgrid(path, western=True)
    by_channel = {
        channel: [t for t in tiers if t.name.lower() == name] for channel, name in enumerate(TIER_NAMES, start=1)
    }
    if any(len(named) != n for named in by_channel.values()):
        raise SslnlError(
            f"{path} should have {count(n, 'tier')} each for spreker1 and spreker2, but has "
            f"{some(tier.name for tier in tiers) or 'none'}. Restore it from IFADV's Annotations.zip."
        )
    return by_channel


LAYOUT = Layout(
    "IFADV",
    claim,
    read_ifadv,
    CREDIT,
    work="vanson2008ifadv",
    read_alignments=read_alignments,
    turn_pattern=TURN,
    channel_names=TIER_NAMES,
    tokens_per_speaker=10,
    joins_folders=True,
    set_name="IFADV",
)
