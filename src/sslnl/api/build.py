"""`sslnl build`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sslnl.api.arguments import Name, check_seed, optional_path, speech_folders
from sslnl.encoders.word_vectors import word_vectors
from sslnl.loaders.about import ABOUT, About
from sslnl.loaders.folders import check_not_among
from sslnl.loaders.formats.word_lists import read_word_list
from sslnl.sslnl_dataset.building.set_writer import write_set
from sslnl.sslnl_dataset.building.subsets import Reading, left_out, read_aligned, sampled
from sslnl.sslnl_dataset.reading.folder import WORD_VECTORS
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest, write_text
from sslnl.util.folders import Output, fingerprint
from sslnl.util.progress import log
from sslnl.util.version import VERSION


def build(
    *sources: Name | Iterable[Name],
    out: Name,
    alignments: Name | None = None,
    speakers: Name | None = None,
    word_tier: str | None = None,
    phone_tier: str | None = None,
    language: str | None = None,
    dictionary: Name | None = None,
    words: Name | None = None,
    vectors: Name | None = None,
    per_speaker: int | None = None,
    licence: str | None = None,
    seed: int = 0,
) -> Path:
    """Sample an evaluation set from speech, by the rules of the SSL-NL paper. Returns its folder.

    A source that has transcripts and no alignments is aligned on this machine first.

    Args:
        sources: Folders of Common Voice, MLS, IFADV, TIMIT, or any audio with transcripts or with TextGrid, ELAN or
            CTM files. Each is a subset.
        out: The set's folder.
        alignments: The folder of the alignments, if they are not under the source.
        speakers: `tiers`, `folders`, `files`, `one`, a table, or a regular expression on file names with one group.
            By default, `metadata.csv` or the names of the tiers.
        word_tier: The name of the word tier, if it is not a usual one.
        phone_tier: The name of the phone tier, if it is not a usual one.
        language: What is spoken, if the source is to be aligned and does not say. Of alignments, `nl` maps labels to
            the 37 Dutch phones, and any other code keeps them; by default, the labels tell.
        dictionary: Pronunciations for aligning, in the Montreal Forced Aligner's format. They come before eSpeak NG's.
        words: A word list to sample from. By default, the frequent words.
        vectors: Word vectors for RSA, as in `score`. Those of the sampled words are stored with the set.
        per_speaker: Tokens of each phone per speaker. By default 15, and 10 for IFADV.
        licence: Of the sources whose licence is not known, such as `cc-by-4.0`.
        seed: For the split and the samples.
    """
    check_seed(seed)
    folders, folder = speech_folders(sources), Path(out).expanduser()
    if not folders:
        raise SslnlError("Name at least one folder of speech.")
    if per_speaker is not None and per_speaker < 1:
        raise SslnlError(f"--per-speaker is {per_speaker}. Give 1 or more.")
    output = Output(folder, "build", [*folders, alignments, speakers, words, vectors, dictionary])
    output.check()
    check_not_among(folder, folders)
    word_list = read_word_list(Path(words).expanduser()) if words else None
    reading = Reading.of(alignments, word_tier, phone_tier, speakers, language)
    reading = replace(reading, aligns=True, dictionary=optional_path(dictionary), seed=seed)
    subsets = []
    for subset in read_aligned(folders, reading):
        in_its_spelling = read_word_list(Path(words).expanduser(), subset.language) if words else None
        subsets.append(sampled(subset, per_speaker=per_speaker, words=in_its_spelling, seed=seed))

    credits = tuple(replace(c, licence=c.licence or licence or "") for c in (s.credit for s in subsets))
    notes = [f"{credit.name}: {note}" for credit, subset in zip(credits, subsets, strict=True) for note in subset.notes]
    notes += [
        f"{c.name}: Its licence is not known. Give --licence before you share the set."
        for c in credits
        if not c.licence
    ]
    recordings = [
        fingerprint(credit.name, (clip.path for clip in subset.clips.values()))
        for credit, subset in zip(credits, subsets, strict=True)
    ]
    with output.writing(recordings) as staging:
        tokens = write_set(staging, subsets)
        if rsa_words := set(tokens["label"][tokens["table"] == "word-rsa"]):
            notes += _store_vectors(staging, vectors, rsa_words)
        sampling = {
            "sslnl": VERSION, "seed": seed, "per_speaker": per_speaker, "kept": _kept(tokens), "notes": notes,
            "word_list": words and {"name": Path(words).name, "digest": digest(sorted(word_list or ()))},
        }  # fmt: skip
        synthetic = any(subset.synthetic for subset in subsets)
        languages = {subset.credit.name: subset.language for subset in subsets}
        about = About(" and ".join(credit.name for credit in credits), synthetic, sources=credits)
        about = replace(
            about.in_languages(languages),
            cross_validated=tuple(subset.credit.name for subset in subsets if subset.sample.cross_validated),
            left_out=tuple(note for subset in subsets for note in left_out(subset)),
        )
        write_text(staging / ABOUT, about.json(sampling=sampling))
    for note in notes:
        log.warning(note)
    return folder


def _store_vectors(folder: Path, source: Name | None, words: set[str]) -> list[str]:
    if source is None:
        return [
            "RSA needs word vectors: give --vectors here or to `score`. The paper's are facebook/fasttext-nl-vectors."
        ]
    table = word_vectors(os.fspath(source), words)
    if not table.vectors:
        raise SslnlError(f"{table.name} has a vector for none of the sampled words. Is it of another language?")
    lines = [" ".join([word, *(f"{x:.9g}" for x in vector)]) for word, vector in sorted(table.vectors.items())]
    write_text(folder / WORD_VECTORS, "\n".join([f"{len(lines)} {lines[0].count(' ')}", *lines, ""]))
    return [f"{WORD_VECTORS} has {len(lines):,} of the {len(words):,} RSA words, from {table.name}."]


def _kept(tokens: pd.DataFrame) -> list[dict[str, object]]:
    return [
        {"subset": subset, "table": table, "tokens": len(rows), "labels": rows["label"].nunique()}
        | {f"{side}_speakers": rows["speaker_id"][rows["split"] == side].nunique() for side in ("train", "test")}
        | {"recordings": rows["audio_filepath"].nunique()}
        for (subset, table), rows in tokens.groupby(["subset", "table"])
    ]
