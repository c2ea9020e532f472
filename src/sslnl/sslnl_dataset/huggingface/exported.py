"""The rows of a dataset, in Parquet files, on the Hub or in memory -> a RawSet.

The rows alone are the set, so whatever was filtered or changed in them is what gets scored.
"""

import hashlib
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from sslnl.loaders.about import About
from sslnl.loaders.eval_set import TABLES, Contrasts, EvalSet, Note
from sslnl.loaders.formats.suffixes import AUDIO_SUFFIXES
from sslnl.loaders.hub import HubPath, hub_errors
from sslnl.sslnl_dataset.reading.raw_set import RawSet, oddities
from sslnl.sslnl_dataset.reading.token_tables import OPTIONAL, REQUIRED, typed_tokens
from sslnl.util.cache import cache_path, get_cached, put_cached
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import atomic, digest, file_digest, stays_inside
from sslnl.util.wording import some

FORMAT_VERSION = 1
DEFAULT = "default"  # the config with a row per recording
FOLDER, SHARDS = "sslnl", "data"  # what `export` writes, and where the default config lies in it
COLUMNS = {"phone": "phones", "word-clustering": "clustering_words", "word-rsa": "rsa_words"}  # table -> its column
_SHARD = re.compile(r"(.+)-\d+-of-(\d+)\.parquet")

Row = dict[str, Any]


def described(eval_set: EvalSet) -> str:
    """The `about` of every row: what the set is besides its tokens."""
    about = About(eval_set.name, eval_set.synthetic, eval_set.vectors or "", sources=eval_set.sources)
    in_folds = tuple(sorted(set(eval_set.tokens["subset"][eval_set.tokens["cross_validated"]])))
    about = replace(about.in_languages(eval_set.languages), cross_validated=in_folds)
    recomputed = set(oddities(eval_set.tokens, eval_set.recordings))
    more = {
        "format_version": FORMAT_VERSION,
        "contrasts": eval_set.contrasts and asdict(eval_set.contrasts),
        "notes": [asdict(note) for note in eval_set.notes if note not in recomputed],
        "tokens": Counter(eval_set.tokens["table"]),
    }
    return json.dumps(asdict(about) | more, ensure_ascii=False)


def public_names(eval_set: EvalSet) -> dict[str, str]:
    """Each audio_filepath as the rows have it. One that leads out of the set would give away a local path."""
    return {
        name: name if stays_inside(name) else f"{recording.digest[:12]}/{PurePosixPath(name).name}"
        for name, recording in eval_set.recordings.items()
    }


def set_id(eval_set: EvalSet) -> str:
    """What ties the rows of a token table, which have no audio, to the set that has it."""
    audio = {public: eval_set.recordings[name].digest for name, public in public_names(eval_set).items()}
    pairs = eval_set.contrasts and eval_set.contrasts.pairs
    return digest(audio, pairs, eval_set.word_vectors or eval_set.vectors)[:16]


def cache_location(eval_set: EvalSet, data: str) -> None:
    put_cached("places", digest(set_id(eval_set)), data)


def shards_in(folder: Path) -> list[Path]:
    return sorted((folder / SHARDS).glob("*.parquet")) or sorted((folder / FOLDER / SHARDS).glob("*.parquet"))


def on_hub(name: str) -> HubPath | None:
    """The dataset repo that a name means, unless it looks more like a local path with a slip in it."""
    hub = HubPath.parse(name.replace("hf://datasets/", "hf://"))
    if hub and "/" in hub.repo and (name.startswith("hf://") or not Path(name.partition("/")[0]).is_dir()):
        return replace(hub, kind="dataset")
    return None


def read_hub(hub: HubPath, name: str) -> RawSet:
    with hub_errors(name):
        hub = hub.pinned_to((hub / "README.md").fetch())
        shards = [(hub / SHARDS / file).fetch() for file in sorted((hub / SHARDS).files()) if file.endswith(".parquet")]
    if not shards:
        raise SslnlError(f"{name} has no Parquet files in {SHARDS}/. Give a dataset that `sslnl export` wrote.")
    return read_shards(shards, name)


def read_shards(shards: list[Path], location: str) -> RawSet:
    import pyarrow as pa  # slow to import, and most sets are plain folders
    import pyarrow.parquet as pq

    n_shards = Counter(named.groups() for path in shards if (named := _SHARD.fullmatch(path.name)))
    if short := [split for (split, of), n in n_shards.items() if n != int(of)]:
        raise SslnlError(f"{location} lacks Parquet files of {some(short)}. Copy or export the set again.")

    def rows() -> Iterator[Row]:
        for path in shards:
            try:
                file = pq.ParquetFile(path, page_checksum_verification=True)
                yield from (row for batch in file.iter_batches(8) for row in batch.to_pylist())
            except (pa.ArrowException, OSError) as error:
                raise SslnlError(f"{path} cannot be read ({first_line(error)}). Copy or export it again.") from error

    return _from_recordings(rows(), location)


def read_dataset(data: Any, open_set: Callable[[str], EvalSet]) -> RawSet:
    """What `load_dataset` returned: any config, whole or one split, streaming or not."""
    parts = list(data.values()) if isinstance(data, Mapping) else [data]
    if not parts or not all(hasattr(part, "with_format") for part in parts):
        raise SslnlError(
            f"data is a {type(data).__name__}. Give a folder, a name, or what load_dataset('sslnl') returned."
        )
    rows = (row for part in parts for batch in part.with_format("arrow").iter(8) for row in batch.to_pylist())
    if (first := next(rows, None)) is None:
        raise SslnlError("The dataset has no rows. Check its filter.")
    if "set_id" in first:
        return _from_tokens([first, *rows], open_set)
    return _from_recordings(itertools.chain([first], rows), "The dataset")


def _from_recordings(rows: Iterable[Row], location: str) -> RawSet:
    tokens: dict[str, list[Row]] = defaultdict(list)
    audio: dict[str, Path] = {}
    abouts = set()
    for row in rows:
        if missing := [column for column in ("audio", "audio_filepath", "subset", "about") if column not in row]:
            raise SslnlError(
                f"{location} has no column {some(missing)}. Give the rows as sslnl made them, with those kept."
            )
        name = row["audio_filepath"]
        if not (content := (row["audio"] or {}).get("bytes")):
            raise SslnlError(f"{location} has no audio bytes for {name}. Keep the file's bytes in its `audio` column.")
        if audio.setdefault(name, stored := _stored(content, PurePosixPath(name).suffix.lower())) != stored:
            raise SslnlError(f"{location} has two different recordings named {name}. Give each its own audio_filepath.")
        abouts.add(row["about"])
        for table, column in COLUMNS.items():
            tokens[table] += [
                token | {"audio_filepath": name, "subset": row["subset"]} for token in row.get(column) or ()
            ]
    if len(abouts) > 1:
        raise SslnlError(f"{location} mixes the rows of several sets. Score each on its own.")
    return _raw_set(location, "".join(abouts), tokens, audio)


def _from_tokens(rows: list[Row], open_set: Callable[[str], EvalSet]) -> RawSet:
    table = "phone" if "phone" in rows[0] else "word-rsa" if "text_vector" in rows[0] else "word-clustering"
    wanted = {row["set_id"] for row in rows}
    for data in filter(None, (get_cached("places", digest(rows[0]["set_id"])), f"./{FOLDER}")):
        with suppress(SslnlError):
            if wanted == {set_id(eval_set := open_set(data))}:
                audio = {public: eval_set.recordings[name].path for name, public in public_names(eval_set).items()}
                return _raw_set("The dataset", described(eval_set), {table: rows}, audio)
    raise SslnlError(
        f"The config {table} has no audio, and its set has changed or is not on this machine. "
        "Give the default config: call load_dataset without a config name."
    )


def _raw_set(location: str, about: str, tokens: Mapping[str, list[Row]], audio: Mapping[str, Path]) -> RawSet:
    tokens = {table: rows for table, rows in tokens.items() if rows}
    if not tokens:
        raise SslnlError(f"{location} has no tokens. Keep at least one of the columns {some(COLUMNS.values())}.")
    try:
        given = json.loads(about)
        if given["format_version"] > FORMAT_VERSION:
            raise SslnlError(f"{location} was written by a later version of sslnl. Upgrade sslnl to read it.")
        listed = given["contrasts"]
        contrasts = listed and _contrasts(listed)
        typed = [typed_tokens(_cells(rows, TABLES[table]), table) for table, rows in tokens.items()]
        notes = [Note(**note) for note in given["notes"]]
        for table, rows in tokens.items():
            if len(rows) < (whole := given["tokens"].get(table, 0)):
                text = f"This is a part of the set: {len(rows):,} of the table's {whole:,} tokens, over all subsets."
                notes += [Note(table, subset, text) for subset in sorted({row["subset"] for row in rows})]
        return RawSet(
            location=location,
            about=About.of(given),
            tokens=pd.concat([rows for rows, _ in typed], ignore_index=True),
            locate=audio.get,
            contrasts=contrasts,
            word_vectors={r["word"]: r["text_vector"] for r in tokens.get("word-rsa", ()) if r.get("text_vector")},
            notes=tuple(notes),
            problems=tuple(problem for _, problems in typed for problem in problems),
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SslnlError(f"{location} is not as sslnl wrote it ({error!r}). Load or export it again.") from error


def _contrasts(listed: Mapping[str, Any]) -> Contrasts:
    groups = {name: tuple((a, b) for a, b in pairs) for name, pairs in listed.get("groups", {}).items()}
    return Contrasts(listed["name"], tuple((a, b) for a, b in listed["pairs"]), groups)


def _cells(rows: list[Row], label: str) -> pd.DataFrame:
    """As a table on disk has them, so that the same checks apply."""
    cells = {
        name: ["" if row.get(name) is None else str(row[name]) for row in rows]
        for name in (*REQUIRED, label, *OPTIONAL)
    }
    return pd.DataFrame(cells, index=range(1, len(rows) + 1), dtype=str)


def _stored(content: bytes, suffix: str) -> Path:
    name = hashlib.sha256(content).hexdigest()
    path = cache_path("audio", name[:2], name + suffix if suffix in AUDIO_SUFFIXES else name)
    if not (path.is_file() and file_digest(path) == name):
        with atomic(path) as file:
            file.write(content)
    return path
