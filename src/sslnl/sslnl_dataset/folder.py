"""An evaluation set in a folder -> a checked Corpus, or all its problems at once."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.core.corpus import TABLES, Corpus, Note, Recording, table_file
from sslnl.core.errors import SslnlError, collecting, refuse
from sslnl.core.wording import count, some
from sslnl.loaders.tables import read_table, read_text
from sslnl.sslnl_dataset.contrasts import read_contrasts
from sslnl.sslnl_dataset.recordings import check_recordings
from sslnl.sslnl_dataset.speakers import fill_from_others, with_groups_and_splits
from sslnl.sslnl_dataset.token_tables import describe, in_one_case, portable_paths, read_tokens

ABOUT = "sslnl.json"
OFFICIAL_VECTORS = "facebook/fasttext-nl-vectors"
_CONTRASTS = "phone_contrasts.csv"
_OFFICIAL_SUBSETS = {"mls", "ifadv"}


def read_folder(folder: Path, *, contrasts: Path | None = None, fitted: Collection[str] = (), seed: int = 0) -> Corpus:
    """Read and check a set. `contrasts` replaces its own list; `fitted` names the tables whose split will be used."""
    paths = {table: path for table in TABLES if (path := _find(folder, "annotations", table_file(table)))}
    if not paths:
        raise SslnlError(
            f"{folder} holds no evaluation set. Give the folder that has annotations/ in it, with at least one of "
            f"{some(map(table_file, TABLES))}."
        )
    problems: list[str] = []
    tables, about, pairs = [], {}, None
    for table, path in paths.items():
        with collecting(problems):
            rows, faults = read_tokens(path, table)
            tables.append(rows)
            problems += faults
    with collecting(problems):
        about = _read_about(folder)
    if contrasts := contrasts or _find(folder, _CONTRASTS) or _find(folder, "annotations", _CONTRASTS):
        with collecting(problems):
            pairs = read_contrasts(contrasts)
    if not tables:
        refuse(problems, str(folder))

    tokens, case_notes = in_one_case(_with_subsets(pd.concat(tables, ignore_index=True)))
    recordings, faults = check_recordings(folder, tokens)
    listed: dict[str, str] = {}
    if (tokens["speaker_id"] == "").any():
        with collecting(problems):
            listed = _listed_speakers(folder)
    tokens, notes = with_groups_and_splits(tokens, recordings, listed, seed)
    refuse(problems + faults + _untrained_labels(tokens[tokens["table"].isin(fitted)]), str(folder))

    official = set(tokens["subset"].str.lower()) == _OFFICIAL_SUBSETS
    vectors = _find(folder, "words.vec") or about.get("vectors") or (official and OFFICIAL_VECTORS)
    return Corpus(
        name=str(about.get("name") or folder.resolve().name),
        tokens=tokens,
        recordings=recordings,
        notes=(*case_notes, *notes, *_oddities(tokens, recordings)),
        contrasts=pairs,
        vectors=str(vectors) if vectors else None,
        synthetic=bool(about.get("synthetic")),
    )


def _find(folder: Path, *names: str) -> Path | None:
    """The path under `folder` with these names, in any letter case."""
    for name in names:
        if not (folder / name).exists():
            others = sorted(folder.iterdir()) if folder.is_dir() else []
            name = next((other.name for other in others if other.name.lower() == name), name)
        folder /= name
    return folder if folder.exists() else None


def _read_about(folder: Path) -> dict[str, Any]:
    path = _find(folder, ABOUT)
    try:
        return dict(json.loads(read_text(path))) if path else {}
    except (ValueError, TypeError) as error:
        raise SslnlError(f"{ABOUT} is not a JSON object ({error}). Mend or remove it.") from error


def _with_subsets(tokens: pd.DataFrame) -> pd.DataFrame:
    """A table without subsets takes them from the other tables, where there is just one to take."""
    named = set(tokens["subset"]) - {""}
    subsets = fill_from_others(tokens["subset"], tokens["audio_filepath"])
    return tokens.assign(subset=subsets.mask(subsets == "", named.pop() if len(named) == 1 else "all"))


def _listed_speakers(folder: Path) -> dict[str, str]:
    if not (path := _find(folder, "metadata.csv")):
        return {}
    rows = read_table(path, ["file_name"], ["speaker_id"])
    if "speaker_id" not in rows:
        return {}
    rows = rows[rows["speaker_id"] != ""].drop_duplicates().drop_duplicates("file_name", keep=False)
    return dict(zip(portable_paths(rows["file_name"]), rows["speaker_id"], strict=True))


def _untrained_labels(tokens: pd.DataFrame) -> list[str]:
    """Labels that a given split tests but never trains on."""
    given = tokens[~tokens["split_made"] & (tokens["label"] != "")]
    kinds = ["table", "subset", "label"]
    all_test = (given["split"] == "test").groupby([given[column] for column in kinds]).transform("all")
    return describe(
        given[all_test].drop_duplicates(kinds),
        lambda r: (
            f"the {TABLES[r.table]} {r.label!r} has no train token in {r.subset}. Add train tokens of it, "
            "remove its rows, or ask only for phone_abx and word_rsa."
        ),
    )


def _oddities(tokens: pd.DataFrame, recordings: dict[str, Recording]) -> Iterator[Note]:
    """What is scored as given, but is more likely a slip than meant."""
    for (table, subset), rows in tokens.groupby(["table", "subset"]):
        if twice := rows.duplicated(["audio_filepath", "channel", "start_time", "end_time"]).sum():
            yield Note(
                table, subset, f"The span of an earlier row is repeated by {count(twice, 'row')}; all are scored."
            )
        files = rows["audio_filepath"].unique()
        if silent := [name for name in files if recordings[name].silent]:
            yield Note(table, subset, f"Tokens are scored in recordings that are entirely silent: {some(silent, 3)}.")
        if short := [name for name in files if recordings[name].seconds < 0.025]:
            yield Note(table, subset, f"Recordings under 25 ms are padded with zeros to one frame: {some(short, 3)}.")
