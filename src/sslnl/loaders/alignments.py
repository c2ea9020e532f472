"""Annotation files -> each clip's word and phone tiers."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from sslnl.loaders.corpora.layout import Layout, Listing
from sslnl.loaders.formats.ctm import channel_numbers, read_ctm
from sslnl.loaders.formats.elan import read_elan
from sslnl.loaders.formats.textgrid import read_textgrid
from sslnl.loaders.matching import NameFinder
from sslnl.loaders.speech import Corpus, Interval, Tier
from sslnl.loaders.transcripts import is_speech
from sslnl.util.errors import SslnlError, abridged, collecting, refuse
from sslnl.util.wording import count, some

Level = Literal["word", "phone"]
Tiers = dict[Level, list[Tier]]
TierNames = Mapping[Level, str | None]  # those that are not the usual ones
LEVELS: tuple[Level, ...] = ("word", "phone")
DOUBTS, DOUBTED = "doubts", "<doubted>"  # the local aligner's tier, and what becomes of the labels under it
MAX_INTERVALS = 10_000_000  # some 200 hours

_FORMATS = (".textgrid", ".eaf", ".ctm")  # where a recording has several, the first counts
_USUAL_NAMES = {
    "word": r"ORT-MAU|ORT|words?|woord(?:en)?|wrd",
    "phone": r"(?<!ORT-)(?<!KAN-)(?<!KAS-)(?<!TRN-)MAU|phones?|phonemes?|phon|phn|fon(?:eem|emen)",
}
_AROUND_SPEAKER = ' -_@:./()[]"'
_MOST_PHONES = 200  # a CTM with more labels than this holds words


@dataclass
class Alignments:
    tiers: dict[str, Tiers] = field(default_factory=lambda: defaultdict(dict))  # by clip name
    notes: list[str] = field(default_factory=list)
    maker: str = ""
    tier_names: set[str] = field(default_factory=set)  # of all tiers with labels, whatever they hold


def find_alignments(corpus: Corpus, files: Mapping[str, Path], names: TierNames) -> Alignments:
    """The TextGrid, ELAN and CTM files among `files`, matched to clips by name."""
    alignments, clips = Alignments(), NameFinder([clip.name for clip in corpus.clips])
    origins: dict[tuple[str, Level], Path] = {}
    problems: list[str] = []
    orphans, total = [], 0
    for name, path in ((n, p) for suffix in _FORMATS for n, p in files.items() if p.suffix.lower() == suffix):
        with collecting(problems):
            for recording, levels in _read(name, path, names, clips, alignments.tier_names):
                if not (clip := _only(clips.named(recording), recording, path)):
                    orphans.append(recording)
                    continue
                for level, tiers in levels.items():
                    first = origins.setdefault((clip, level), path)
                    if first == path:
                        alignments.tiers[clip][level] = tiers
                        total += sum(len(tier.intervals) for tier in tiers)
                    elif first.suffix.lower() == path.suffix.lower():
                        raise SslnlError(
                            f"{first} and {path} both align {clip}. Give --alignments the folder of the right one."
                        )
        if total > MAX_INTERVALS:
            raise SslnlError(f"{corpus.folder} has over {MAX_INTERVALS:,} aligned words and phones. Give a part of it.")
    refuse(abridged(problems), str(corpus.folder))
    for level in LEVELS:
        used = {tier.name for levels in alignments.tiers.values() for tier in levels.get(level, ())}
        if names.get(level) and not used:
            raise SslnlError(f"No tier or CTM file in {corpus.folder} is named {names[level]}. Check --{level}-tier.")
    if orphans:
        alignments.notes.append(
            f"No audio for the alignments of {count(len(orphans), 'recording')}: {some(orphans, 3)}."
        )
    return alignments


def has_alignment_files(files: Iterable[str]) -> bool:
    return any(name.lower().endswith(_FORMATS) for name in files)


def published_alignments(listing: Listing, layout: Layout, corpus: Corpus) -> Alignments | None:
    """Those that the corpus has in a form of its own."""
    if not layout.read_alignments:
        return None
    alignments = Alignments(maker=f"{corpus.credit.name}'s own")
    for name, (words, phones) in layout.read_alignments(listing, corpus).items():
        alignments.tiers[name] = {"word": [words], "phone": [phones]}
    return alignments


def speech_tiers(tiers: list[Tier], names: TierNames, file: str) -> Tiers:
    """The tiers of words and of phones, each with the speaker that its name gives."""
    tiers = _without_doubted(tiers)
    levels: Tiers = {}
    for level in LEVELS:
        pattern = name_pattern(level, names.get(level))
        matching = [
            replace(tier, speaker=tier.speaker or pattern.sub("", tier.name, count=1).strip(_AROUND_SPEAKER))
            for tier in tiers
            if tier.intervals and pattern.search(tier.name)
        ]
        # Beside a tier named just `words`, one named `word gloss` is no second speaker.
        bare = [tier for tier in matching if pattern.fullmatch(tier.name)]
        matching = bare if bare and not any(t.speaker for t in tiers) else matching
        if len({tier.speaker for tier in matching}) < len(matching):
            raise SslnlError(
                f"{file} has several tiers of {level}s for one speaker: {some(tier.name for tier in matching)}. "
                f"Name one with --{level}-tier, or rename the others."
            )
        if matching:
            levels[level] = matching
    if not levels and any(tier.intervals for tier in tiers):
        raise SslnlError(
            f"{file} has no tier of words or phones that sslnl knows, only {some(repr(t.name) for t in tiers)}. "
            "Name them with --word-tier and --phone-tier, or give --alignments the folder that the aligner wrote."
        )
    return levels


def _without_doubted(tiers: list[Tier]) -> list[Tier]:
    doubts = sorted(interval for tier in tiers if tier.name == DOUBTS for interval in tier.intervals)
    if not doubts:
        return tiers

    def checked(token: Interval) -> Interval:
        middle = (token.start + token.end) / 2
        latest = bisect.bisect(doubts, middle, key=lambda doubt: doubt.start) - 1
        return token._replace(label=DOUBTED) if latest >= 0 and middle < doubts[latest].end else token

    return [replace(tier, intervals=list(map(checked, tier.intervals))) for tier in tiers if tier.name != DOUBTS]


def name_pattern(level: Level, given: str | None) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{re.escape(given) if given else _USUAL_NAMES[level]})(?![^\W_])", re.IGNORECASE)


def _read(name: str, path: Path, names: TierNames, clips: NameFinder, seen: set[str]) -> Iterator[tuple[str, Tiers]]:
    """For each recording that a file annotates, its name and its tiers. The names of all tiers are added to `seen`."""
    if path.suffix.lower() == ".ctm":
        yield from _ctm_tiers(name, path, names)
    elif not clips.named(name):
        yield name, {}
    else:
        tiers = read_elan(path) if path.suffix.lower() == ".eaf" else read_textgrid(path)
        seen.update(tier.name for tier in tiers if tier.intervals)
        yield name, speech_tiers(tiers, names, str(path))


def _ctm_tiers(name: str, path: Path, names: TierNames) -> Iterator[tuple[str, Tiers]]:
    tokens = read_ctm(path)
    level = _ctm_level(name, path, names, [token for track in tokens.values() for token in track])
    by_recording, numbers = defaultdict(list), channel_numbers(channel for _, channel in tokens)
    for (recording, channel), intervals in tokens.items():
        by_recording[recording].append(Tier(channel, intervals, channel=numbers[channel]))
    for recording, tiers in by_recording.items():
        yield recording, {level: [replace(t, speaker=f"channel {t.name}") for t in tiers] if len(tiers) > 1 else tiers}


def _ctm_level(name: str, path: Path, names: TierNames, tokens: list[Interval]) -> Level:
    """A CTM does not say what it holds, so its name, its folder's name or its labels must."""
    for part in reversed(name.split("/")):
        if len(named := [level for level in LEVELS if name_pattern(level, names.get(level)).search(part)]) == 1:
            return named[0]
    labels = {token.label.partition("_")[0] for token in tokens if is_speech(token.label)}
    if len(labels) > _MOST_PHONES or sum(len(label) > 4 for label in labels) > len(labels) / 10 or not labels:
        return "word"
    raise SslnlError(
        f"Does {path} hold words or phones? Put `words` or `phones` in its name or its folder's, or give a part of "
        "that name with --word-tier or --phone-tier."
    )


def _only(matches: list[str], recording: str, path: Path) -> str | None:
    if len(matches) > 1:
        raise SslnlError(
            f"{path}: {recording} could be {some(matches)}. Give the recordings different "
            "names, or put each alignment beside its audio."
        )
    return matches[0] if matches else None
