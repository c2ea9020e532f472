"""Aligned speech -> the subsets of a new evaluation set."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from sslnl.alignment.local.aligned import Aligned
from sslnl.loaders.alignments import Alignments, TierNames, find_alignments, has_alignment_files, published_alignments
from sslnl.loaders.corpora.layout import Layout, Listing
from sslnl.loaders.corpora.reader import by_language, find_layout, list_corpus, read_listing, with_listed_languages
from sslnl.loaders.corpora.registry import layout_named, layout_of
from sslnl.loaders.eval_set import TABLES, Note
from sslnl.loaders.folders import files_under, short_names
from sslnl.loaders.languages import language_code
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.speech import Clip, Corpus, Credit
from sslnl.loaders.spelling import in_one_spelling
from sslnl.loaders.splits import split_roles
from sslnl.sslnl_dataset.building.aligned_tokens import FORMULA, aligned_tokens
from sslnl.sslnl_dataset.building.paper_rules import Sample, sample_subset
from sslnl.sslnl_dataset.building.source_speakers import find_speakers, speaker_table
from sslnl.sslnl_dataset.building.transcribed import align_locally, has_transcripts
from sslnl.util.errors import SslnlError
from sslnl.util.progress import few_warnings
from sslnl.util.wording import count, dropped, some


@dataclass(frozen=True)
class Reading:
    """How to read the sources. What is None follows from their files."""

    alignments: Path | None
    tiers: TierNames
    speakers: str | None
    language: str | None
    verbatim: bool = False  # the word tier holds something else
    aligns: bool = False  # a source that has only transcripts is aligned, with this dictionary and seed
    dictionary: Path | None = None
    seed: int = 0

    def of_tier(self, name: str) -> Self:
        """To read this tier in place of the words."""
        return replace(self, tiers={**self.tiers, "word": name}, verbatim=True)

    @classmethod
    def of(
        cls, alignments: Any, word_tier: str | None, phone_tier: str | None, speakers: Any, language: str | None
    ) -> Self:
        """From a command's options of these names."""
        folder = Path(alignments).expanduser() if alignments else None
        return cls(
            folder, {"word": word_tier, "phone": phone_tier}, os.fspath(speakers) if speakers else None, language
        )


@dataclass(frozen=True)
class Subset:
    credit: Credit
    clips: dict[str, Clip]
    tokens: pd.DataFrame  # all that can be sampled; `clip` is a key of `clips`
    dutch: bool
    synthetic: bool
    notes: list[str]
    language: str
    tier_names: frozenset[str] = frozenset()  # all that its files have
    made: dict[str, Aligned] = field(default_factory=dict)  # by clip, where it was aligned just now
    sample: Sample = field(default_factory=Sample)


def read_aligned(folders: Sequence[Path], how: Reading) -> list[Subset]:
    """A subset for each folder and language, except that the parts of a corpus in one language go together."""
    parts = [(folder, part) for folder in folders for part in _read(folder, how)]
    by_name = defaultdict(list)
    for folder, part in parts:
        name = part.credit.name
        namesakes = [(its_folder, other) for its_folder, other in parts if other.credit.name.lower() == name.lower()]
        if not layout_named(name).joins_folders and any(its_folder != folder for its_folder, _ in namesakes):
            name = f"{folder.resolve().parent.name}-{name}"
            namesakes = [(its_folder, other) for its_folder, other in namesakes if its_folder == folder]
        if any(other.language != part.language for _, other in namesakes):
            name = f"{name}-{part.language or folder.resolve().name}"
        name = " ".join(name.replace("\\", " ").replace("/", " ").split()).lstrip("=+-@.") or "speech"
        by_name[name].append(part)
    if len({name.lower() for name in by_name}) < len(by_name):
        raise SslnlError(f"The sources' names differ only in letter case ({some(by_name)}). Rename a folder.")
    return [_joined(name, same, how.language) for name, same in by_name.items()]


def sampled(subset: Subset, *, per_speaker: int | None, words: Collection[str] | None, seed: int) -> Subset:
    per_speaker = per_speaker or layout_named(subset.credit.name).tokens_per_speaker
    sample = sample_subset(subset.tokens, per_speaker=per_speaker, words=words, seed=seed)
    notes = subset.notes + sample.notes
    if not sample.tables:
        raise SslnlError("\n- ".join([f"{subset.credit.name} has too little aligned speech for any table:", *notes]))
    return replace(subset, sample=sample, notes=notes)


def left_out(subset: Subset) -> list[Note]:
    """What each table of a sampled subset lacks of its source, other than pauses."""
    notes = []
    for table in subset.sample.tables:
        lost = re.compile(rf"Left out|Never sampled: \S+ {TABLES[table]} tokens? that (?!are pauses)")
        texts = [*filter(lost.match, subset.notes), *subset.sample.left_out.get(table, ())]
        notes += [Note(table, subset.credit.name, text) for text in texts]
    return notes


def _read(folder: Path, how: Reading) -> list[Subset]:
    """A part for each language that has alignments."""
    listing = list_corpus(folder, whole_recordings=True)
    layout, strays = find_layout(listing)
    corpus = read_listing(listing, layout, strays, speakers=speaker_table(how.speakers))
    with few_warnings("encoding"):
        alignments = _alignments(listing, layout, corpus, how)
    tiers = alignments.tiers.items()
    aligned = {
        name for name, levels in tiers if any(tier.intervals for of_level in levels.values() for tier in of_level)
    }
    parts = by_language(with_listed_languages(corpus))
    if (
        not aligned
        and how.aligns
        and not (how.alignments or has_alignment_files(listing.files))
        and has_transcripts(corpus)
    ):
        return [_aligned_part(part, how) for part in parts if has_transcripts(part)]
    if not aligned:
        raise SslnlError(
            f"{folder} has no TextGrid, ELAN or CTM alignments named after its recordings. Give their folder with "
            "--alignments, or make them from transcripts with `sslnl align --local` and give the folder that it writes."
        )
    if how.dictionary:
        raise SslnlError(
            f"{folder} is aligned already. Leave out --dictionary, or align it anew with `sslnl align --local`."
        )
    if bare := [part.language for part in parts if aligned.isdisjoint(clip.name for clip in part.clips)]:
        alignments.notes.append(f"Left out, for lack of alignments: the recordings in {some(bare)}.")
    return [_part(part, alignments, how) for part in parts if part.language not in bare]


def _aligned_part(corpus: Corpus, how: Reading) -> Subset:
    language = how.language or corpus.language
    corpus, alignments, made = align_locally(corpus, language, how.dictionary, how.speakers, how.seed)
    short = short_names(list(made))
    return replace(_part(corpus, alignments, how), made={short[name]: aligned for name, aligned in made.items()})


def _part(corpus: Corpus, alignments: Alignments, how: Reading) -> Subset:
    folder, notes = corpus.folder, [*corpus.notes, *alignments.notes]
    notes += dropped([c.name for c in corpus.clips if c.name not in alignments.tiers], "for lack of an alignment")
    language = language_code(how.language or corpus.language)
    tokens, dutch, said = aligned_tokens(corpus, alignments, language, verbatim=how.verbatim)
    if tokens.empty:
        raise SslnlError("\n- ".join([f"{folder} has no token that can be sampled:", *said]))

    speakers, origin = find_speakers(corpus, tokens, how.speakers)
    notes += dropped(tokens["clip"][speakers == ""].unique(), "for lack of a speaker")
    people = sorted(set(speakers.unique()) - {""})
    if unfit := [name for name in people if FORMULA.match(name) or not name.isprintable()]:
        raise SslnlError(f"{folder}: the speaker {unfit[0]!r} cannot stand in a table as plain text. Rename it.")
    notes.append(f"{count(len(people), 'speaker')}, from {origin}: {some(name[:24] for name in people)}.")

    clips = {clip.name: clip for clip in corpus.clips if clip.name in alignments.tiers}
    roles = split_roles((clip.split for clip in clips.values()), folder)
    follows_split = layout_named(corpus.credit.name).build_follows_split
    splits = {name: roles[clip.split] if follows_split else "" for name, clip in clips.items()}
    short = short_names(clips)
    tokens = tokens.assign(speaker_id=speakers, split=tokens["clip"].map(splits), clip=tokens["clip"].map(short))
    credit = replace(corpus.credit, alignments=alignments.maker or corpus.credit.alignments)
    return Subset(
        credit,
        {short[name]: clip for name, clip in clips.items()},
        tokens[speakers != ""],
        dutch,
        corpus.synthetic,
        notes + said,
        corpus.language if layout_of(corpus).keeps_locale else language_code(corpus.language),
        frozenset(alignments.tier_names),
    )


def _alignments(listing: Listing, layout: Layout, corpus: Corpus, how: Reading) -> Alignments:
    """Those that were given, or else the corpus's own, or else the files among its recordings."""
    if how.alignments:
        if not how.alignments.is_dir():
            raise SslnlError(f"{how.alignments} is not a folder. Give the folder that holds the alignments.")
        given = find_alignments(corpus, files_under(how.alignments), how.tiers)
        return given if given.tiers or how.verbatim else published_alignments(listing, layout, corpus) or given
    files = dict(listing.files)
    for folder in itertools.chain(*listing.unlisted.values()):
        files |= {path.relative_to(listing.folder).as_posix(): path for path in files_under(folder).values()}
    published = None if how.verbatim else published_alignments(listing, layout, corpus)
    return published or find_alignments(corpus, files, how.tiers)


def _joined(name: str, parts: list[Subset], language: str | None) -> Subset:
    first, clips = parts[0], {key: clip for part in parts for key, clip in part.clips.items()}
    tokens = first.tokens
    if len(parts) > 1:
        if not layout_named(first.credit.name).joins_folders or len(clips) < sum(len(part.clips) for part in parts):
            raise SslnlError(f"Two of the sources are both {name}. Give it once, or rename one folder.")
        tokens = pd.concat([part.tokens for part in parts]).sort_values("clip", kind="stable", ignore_index=True)
        tokens["speaker_id"] = in_one_spelling(tokens["speaker_id"], speaker_key)
    return Subset(
        replace(first.credit, name=name),
        clips,
        tokens,
        all(part.dutch for part in parts),
        first.synthetic,
        list(dict.fromkeys(note for part in parts for note in part.notes)),
        language or first.language,
        frozenset(name for part in parts for name in part.tier_names),
        {name: aligned for part in parts for name, aligned in part.made.items()},
    )
