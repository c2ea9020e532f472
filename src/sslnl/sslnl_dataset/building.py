"""Aligned speech -> the subsets of a new evaluation set."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sslnl.core.errors import SslnlError
from sslnl.core.speech import Clip, Credit, Source
from sslnl.core.wording import count, some
from sslnl.loaders.alignments import Alignments, Level, find_alignments, own_alignments
from sslnl.loaders.corpora import ifadv, mls
from sslnl.loaders.corpora.registry import list_source, read_source
from sslnl.loaders.folders import short_names
from sslnl.loaders.languages import language_code
from sslnl.sslnl_dataset.aligned_tokens import FORMULA, aligned_tokens
from sslnl.sslnl_dataset.paper_rules import sample_subset
from sslnl.sslnl_dataset.source_speakers import find_speakers

_CORPORA = (mls.CREDIT.name, ifadv.CREDIT.name)


@dataclass(frozen=True)
class Reading:
    """How to read the sources. What is None follows from their files."""

    alignments: Path | None
    tiers: Mapping[Level, str | None]
    speakers: str | None
    language: str | None


@dataclass(frozen=True)
class Aligned:
    """Every token that a subset can be sampled from. `clip` is a key of `clips`."""

    credit: Credit
    clips: dict[str, Clip]
    tokens: pd.DataFrame
    dutch: bool
    synthetic: bool
    notes: list[str]


@dataclass(frozen=True)
class Subset:
    aligned: Aligned
    tables: dict[str, pd.DataFrame]
    notes: list[str]


def read_aligned(folders: Sequence[Path], how: Reading) -> list[Aligned]:
    """One subset for each folder, except that parts of MLS, or of IFADV, go together."""
    parts = [_read(folder, how) for folder in folders]
    uses = Counter(part.credit.name.lower() for part in parts)
    by_name = defaultdict(list)
    for folder, part in zip(folders, parts, strict=True):
        name = part.credit.name
        if name not in _CORPORA and uses[name.lower()] > 1:
            name = f"{folder.resolve().parent.name}-{name}"
        name = " ".join(name.replace("\\", " ").replace("/", " ").split()).lstrip("=+-@.") or "speech"
        by_name[name.lower()].append(replace(part, credit=replace(part.credit, name=name)))
    return [_joined(same) for same in by_name.values()]


def sample_subsets(
    subsets: Sequence[Aligned], *, per_speaker: int | None, words: Collection[str] | None, seed: int
) -> list[Subset]:
    sampled = []
    for aligned in subsets:
        n = per_speaker or (10 if aligned.credit.name == ifadv.CREDIT.name else 15)
        sample = sample_subset(aligned.tokens, per_speaker=n, words=words, seed=seed)
        if not sample.tables:
            reasons = [
                f"{aligned.credit.name} has too little aligned speech for any table:",
                *aligned.notes,
                *sample.notes,
            ]
            raise SslnlError("\n- ".join(reasons))
        sampled.append(Subset(aligned, sample.tables, aligned.notes + sample.notes))
    return sampled


def _read(folder: Path, how: Reading) -> Aligned:
    files = list_source(folder)
    source = read_source(folder, files)
    source = replace(source, language=language_code(how.language or source.language))
    alignments = _alignments(source, files, how)
    notes = [*source.notes, *alignments.notes]
    if not any(tier.intervals for levels in alignments.tiers.values() for own in levels.values() for tier in own):
        raise SslnlError(
            f"{folder} has no TextGrid, ELAN or CTM alignments named after its recordings. Make them with "
            "`sslnl align` and build from the folder that it writes, or give their folder with --alignments."
        )
    if bare := [clip.name for clip in source.clips if clip.name not in alignments.tiers]:
        notes.append(f"Left out, for lack of an alignment: {count(len(bare), 'recording')} ({some(bare, 3)}).")
    tokens, dutch, said = aligned_tokens(source, alignments)
    if tokens.empty:
        raise SslnlError("\n- ".join([f"{folder} has no token that can be sampled:", *said]))

    speakers, origin = find_speakers(source, tokens, how.speakers)
    if len(unknown := tokens["clip"][speakers == ""].unique()):
        notes.append(f"Left out, for lack of a speaker: {count(len(unknown), 'recording')} ({some(unknown, 3)}).")
    people = sorted(set(speakers.unique()) - {""})
    if unfit := [name for name in people if FORMULA.match(name) or not name.isprintable()]:
        raise SslnlError(f"{folder}: the speaker {unfit[0]!r} cannot stand in a table as plain text. Rename it.")
    notes.append(f"{count(len(people), 'speaker')}, from {origin}: {some(people)}.")

    clips = {clip.name: clip for clip in source.clips if clip.name in alignments.tiers}
    # MLS's partitions are for training models, not for probing them.
    splits = {name: "" if source.credit.name == mls.CREDIT.name else clip.split for name, clip in clips.items()}
    short = short_names(clips)
    tokens = tokens.assign(speaker_id=speakers, split=tokens["clip"].map(splits), clip=tokens["clip"].map(short))
    credit = replace(source.credit, alignments=alignments.maker or source.credit.alignments)
    return Aligned(
        credit,
        {short[name]: clip for name, clip in clips.items()},
        tokens[speakers != ""],
        dutch,
        source.synthetic,
        notes + said,
    )


def _alignments(source: Source, files: Mapping[str, Path], how: Reading) -> Alignments:
    if dialogues := ifadv.find_dialogues(files):  # then the clips are turns, which other files cannot be timed for
        elsewhere = find_alignments(source, list_source(how.alignments), how.tiers) if how.alignments else None
        return elsewhere if elsewhere and elsewhere.tiers else own_alignments(source, dialogues)
    return find_alignments(source, list_source(how.alignments) if how.alignments else files, how.tiers)


def _joined(parts: list[Aligned]) -> Aligned:
    first, clips = parts[0], {name: clip for part in parts for name, clip in part.clips.items()}
    if len(parts) == 1:
        return first
    if first.credit.name not in _CORPORA or len(clips) < sum(len(part.clips) for part in parts):
        raise SslnlError(f"Two of the sources are both {first.credit.name}. Give it once, or rename one folder.")
    tokens = pd.concat([part.tokens for part in parts]).sort_values("clip", kind="stable", ignore_index=True)
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    return Aligned(first.credit, clips, tokens, all(part.dutch for part in parts), first.synthetic, notes)
