"""The official SSL-NL set, from Zenodo or from a copy. What its record holds is not known, so all is found by name."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import pandas as pd

from sslnl.loaders.corpora import ifadv, mls
from sslnl.loaders.eval_set import TABLES, Contrasts, Note, table_file
from sslnl.loaders.folders import files_under
from sslnl.loaders.formats.archives import is_archive, member_names, unpacked
from sslnl.loaders.formats.suffixes import AUDIO_SUFFIXES
from sslnl.loaders.speech import Credit
from sslnl.services.zenodo import find_record
from sslnl.sslnl_dataset.contrasts import CONTRASTS, read_contrasts
from sslnl.sslnl_dataset.official.reconstruction import reconstruct
from sslnl.sslnl_dataset.reading.folder import read_folder
from sslnl.sslnl_dataset.reading.raw_set import RawSet, with_subsets
from sslnl.util.cache import cache_path
from sslnl.util.errors import SslnlError, refuse
from sslnl.util.files import file_digest
from sslnl.util.wording import some

NAME, RECORD = "SSL-NL", 15548947
VECTORS = "facebook/fasttext-nl-vectors"
_CORPORA = {credit.name.lower(): credit for credit in (mls.CREDIT, ifadv.CREDIT)}
_TABLE_FILES = {table_file(table): table for table in TABLES}
_LIKELY_NAMES = ("ssl", "mls", "ifadv", "audio", "annot", str(RECORD))

# de Heer Kloots et al. (2025), section 3.
PAPER_COUNTS = {
    ("mls", "phone"): {"tokens": 6086, "labels": 37, "speakers": 11},
    ("ifadv", "phone"): {"tokens": 3294, "labels": 37, "speakers": 9},
    ("mls", "word-clustering"): {"tokens": 450, "labels": 50},
    ("ifadv", "word-clustering"): {"tokens": 448, "labels": 50},
    ("mls", "word-rsa"): {"tokens": 889, "labels": 297},
    ("ifadv", "word-rsa"): {"tokens": 341, "labels": 116},
}


def download_official(contrasts: Contrasts | None) -> RawSet:
    try:
        record = find_record(RECORD)
    except SslnlError as error:
        raise SslnlError(
            f"{error} A copy of it works as --data. To try the tool without it, give --data demo."
        ) from error
    usable = [f for f in record.files if is_archive(f.name) or f.name.lower().endswith((".csv", *AUDIO_SUFFIXES))]
    parts = (file.fetch() for file in sorted(usable, key=lambda file: file.size))
    if not (raw := _gathered([], parts, contrasts)):
        raise SslnlError(
            f"Zenodo record {record.id} has none of {some(_TABLE_FILES)} in {some(f.name for f in record.files)}. "
            "Download it by hand, put its tables in annotations/ under those names, and give that folder."
        )
    raw = as_official(raw, Credit(NAME, record.licence, f"https://zenodo.org/records/{record.id}"))
    return replace(raw, about=replace(raw.about, name=NAME))


def read_copy(path: Path, contrasts: Contrasts | None) -> RawSet | None:
    """A set whose tables lie somewhere in a folder or an archive, as after a download by hand."""
    if path.is_file():
        return _gathered([], [path], contrasts)
    archives = sorted(filter(_is_likely, path.iterdir()), key=lambda archive: archive.stat().st_size)
    near = any(any(path.glob(f"{'*/' * depth}{name}")) for depth in range(4) for name in _TABLE_FILES)
    return _gathered(list(files_under(path, ours_too=True).values()), archives, contrasts) if near or archives else None


def looks_official(raw: RawSet) -> bool:
    """Whether it is a set of MLS and IFADV that names no sources, as one that sslnl built does."""
    return not raw.about.sources and set(raw.tokens["subset"].str.lower()) - {""} == _CORPORA.keys()


def as_official(raw: RawSet, release: Credit | None = None) -> RawSet:
    """With its credits, the paper's word vectors, notes on counts that differ, and any audio that it lacks."""
    tokens = with_subsets(raw.tokens)
    subsets = {name.lower(): name for name in tokens["subset"].unique()}
    remade: dict[str, Path] = {}
    credits = []
    for key, rows in tokens.groupby(tokens["subset"].str.lower()):
        credit = replace(_CORPORA.get(key, Credit("")), name=subsets[key])
        names = rows["audio_filepath"].unique()
        pattern = mls.SEGMENT if key == "mls" else ifadv.TURN
        if not any(map(raw.locate, names)):
            if odd := [name for name in names if not pattern.fullmatch(PurePosixPath(name).stem)]:
                raise SslnlError(
                    f"{raw.location} lacks the audio of {subsets[key]}, and {odd[0]} is not named as a segment of "
                    "MLS or a turn of IFADV, so it cannot be made again. Put the audio where the tables point."
                )
            refuse(raw.problems, raw.location)  # before anything large is fetched
            files, how = reconstruct(key, rows)
            remade |= files
            credit = replace(credit, reconstructed=how)
        credits.append(credit)
    credits.append(release or Credit(NAME, url=f"https://zenodo.org/records/{RECORD}"))
    return replace(
        raw,
        about=replace(raw.about, sources=tuple(credits), language="nl", vectors=raw.about.vectors or VECTORS),
        locate=lambda name: remade.get(name) or raw.locate(name),
        notes=tuple(_against_the_paper(tokens, subsets)),
    )


def _gathered(files: list[Path], parts: Iterable[Path], contrasts: Contrasts | None) -> RawSet | None:
    """Take in one part after another, until the tables and all their audio are there."""
    raw = _among(files, contrasts)
    parts = iter(parts)  # each may be a download
    while not (raw and set(raw.tokens["table"]) == set(TABLES) and has_its_audio(raw)):
        if not (part := next(parts, None)):
            break
        files = [*files, *_opened(part, depth=2)]
        raw = _among(files, contrasts)
    return raw


def _opened(path: Path, depth: int) -> Iterator[Path]:
    if depth and is_archive(path.name):
        for inner in files_under(unpacked(path), ours_too=True).values():
            yield from _opened(inner, depth - 1)
    else:
        yield path


def _among(files: list[Path], contrasts: Contrasts | None) -> RawSet | None:
    by_name = defaultdict(list)
    for path in files:
        by_name[path.name.lower()].append(path)
    tables = {table: file for name, table in _TABLE_FILES.items() if (file := _the_one(by_name[name]))}
    if not tables:
        return None
    beside = next(iter(tables.values())).parent
    root = beside.parent if beside.name.lower() == "annotations" else beside
    listed = None if contrasts else _the_one(by_name[CONTRASTS])
    raw = read_folder(root, tables, read_contrasts(listed) if listed else contrasts)
    if not ((fetched := root.is_relative_to(cache_path())) or looks_official(raw)):
        # Any other set keeps to its own folder, and takes nothing from those beside it.
        if len({path.parent for path in tables.values()}) > 1:
            raise SslnlError(f"These are tables of several sets: {some(tables.values())}. Give the folder of one.")
        return read_folder(root, tables, contrasts)
    if fetched and raw.about.name == root.name:  # the cache's names mean nothing
        name = NAME if looks_official(raw) else "unnamed"
        raw = replace(raw, about=replace(raw.about, name=name))
    return replace(raw, locate=partial(_locate, raw.locate, by_name))


def _locate(locate: Callable[[str], Path | None], by_name: Mapping[str, list[Path]], name: str) -> Path | None:
    """MLS's segments and IFADV's turns have names that no other recording has, so their folder does not matter."""
    path = PurePosixPath(name)
    is_unique = mls.SEGMENT.fullmatch(path.stem) or ifadv.TURN.fullmatch(path.stem)
    candidates = [other for other in by_name.get(path.name.lower(), []) if is_unique or other.match(name)]
    return locate(name) or _the_one(candidates)


def _the_one(paths: list[Path]) -> Path | None:
    if len(paths) > 1 and len(set(map(file_digest, paths))) > 1:
        raise SslnlError(f"There are different files of one name: {some(paths, 3)}. Give the folder of the right set.")
    return paths[0] if paths else None


def has_its_audio(raw: RawSet) -> bool:
    return all(map(raw.locate, raw.tokens["audio_filepath"].unique()))


def _is_likely(path: Path) -> bool:
    """Whether a file is an archive of the set, and not whatever else lies in a folder of downloads."""
    if not (path.is_file() and is_archive(path.name)):
        return False
    return any(part in path.name.lower() for part in _LIKELY_NAMES) or (
        path.suffix.lower() == ".zip" and any(PurePosixPath(name).name in _TABLE_FILES for name in member_names(path))
    )


def _against_the_paper(tokens: pd.DataFrame, subsets: Mapping[str, str]) -> Iterator[Note]:
    for (subset, table), paper in PAPER_COUNTS.items():
        rows = tokens[(tokens["subset"].str.lower() == subset) & (tokens["table"] == table)]
        sizes = {"tokens": len(rows), "labels": rows["label"].nunique(), "speakers": rows["speaker_id"].nunique()}
        differences = [f"{sizes[what]:,} {what} (the paper has {n:,})" for what, n in paper.items() if sizes[what] != n]
        if differences:
            text = f"The table differs from the SSL-NL paper's. It has {', '.join(differences)}."
            yield Note(table, subsets.get(subset, subset), text)
