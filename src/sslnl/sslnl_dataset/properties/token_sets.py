"""A DATA -> the tokens of one level to probe: a set's table, or else a sample of its alignments."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from sslnl.loaders.alignments import Level, name_pattern
from sslnl.loaders.eval_set import EvalSet
from sslnl.loaders.items import token_items
from sslnl.loaders.speech import Credit
from sslnl.sslnl_dataset.building.paper_rules import wastes_labels, with_groups, with_reserves
from sslnl.sslnl_dataset.building.subsets import Reading, Subset, read_aligned
from sslnl.sslnl_dataset.huggingface.exported import shards_in
from sslnl.sslnl_dataset.phones import NO_CONTEXT, folder_of, of_alignments
from sslnl.sslnl_dataset.reading.folder import tables_in
from sslnl.sslnl_dataset.sources import Data, open_set
from sslnl.util.errors import SslnlError
from sslnl.util.wording import count, some

TABLE_OF = {"phone": "phone", "word": "word-clustering"}
AS_READ = Reading.of(None, None, None, None, None)


@dataclass(frozen=True)
class TokenSet:
    """One subset's. `rows` are items with the columns of an `EvalSet`'s tokens, in a fixed order."""

    name: str
    level: str  # phone, word, a tier's name, or snippet
    rows: pd.DataFrame
    data: str
    locations: tuple[str, ...]
    notes: list[str]
    sources: tuple[Credit, ...] = ()
    synthetic: bool = False
    language: str = ""
    digest: str = ""  # of a whole evaluation set
    # Where further columns can be found:
    folder: Path | None = None
    table: str = ""  # the set's table that the rows are from
    reading: Reading = AS_READ
    known: dict[str, pd.Series] = field(default_factory=dict)  # those that came with the rows


def read_token_sets(
    data: Data, level: str, reading: Reading, *, max_tokens: int, seed: int, fitted: bool = True
) -> list[TokenSet]:
    """`fitted` is whether the split will be used."""
    folder = folder_of(data)
    if folder and (level not in TABLE_OF or not (tables_in(folder) or shards_in(folder))):
        return _of_folder(folder, level, reading, max_tokens, seed, fitted)
    if level not in TABLE_OF:
        raise SslnlError(f"This data has no tier {level}. Give --tokens phone or word, or a folder with alignments.")
    eval_set = open_set(data, seed=seed)
    if not (token_sets := of_table(eval_set, level, folder, reading, fitted)):
        raise SslnlError(f"{eval_set.name} has no {TABLE_OF[level]} table. Choose other --tokens.")
    return token_sets


def of_table(
    eval_set: EvalSet, level: str, folder: Path | None, reading: Reading = AS_READ, fitted: bool = True
) -> list[TokenSet]:
    """The rows keep the index that they have in the set."""
    table, digest = TABLE_OF[level], str(eval_set.about()["digest"])
    items = token_items(eval_set, [table])
    return [
        TokenSet(
            subset, level, rows, eval_set.name, (eval_set.location,), eval_set.notes_on(table, subset, fitted=fitted),
            eval_set.sources, eval_set.synthetic, eval_set.languages.get(subset, ""), digest, folder, table, reading,
        )
        for subset, rows in eval_set.in_fixed_order(items[items["table"] == table]).groupby("subset")
    ]  # fmt: skip


def tier_names(folder: Path, reading: Reading) -> set[str]:
    return {name for subset in read_aligned([folder], replace(reading, speakers="one")) for name in subset.tier_names}


def is_a_tier(name: str, tiers: set[str]) -> bool:
    """Whether a tier has this name, alone or beside a speaker's."""
    return any(map(name_pattern("word", name).search, tiers))


def _of_folder(folder: Path, level: str, reading: Reading, max_tokens: int, seed: int, fitted: bool) -> list[TokenSet]:
    try:
        subsets = read_aligned([folder], reading if level in TABLE_OF else reading.of_tier(level))
    except SslnlError as error:
        if level in TABLE_OF or is_a_tier(level, tiers := tier_names(folder, reading)):
            raise
        choices = some(["phone", "word", *sorted(tiers)], 20)
        raise SslnlError(f"{folder} has no tier {level}. Give --tokens one of {choices}.") from error
    return [_of_subset(subset, folder, level, reading, max_tokens, seed, fitted) for subset in subsets]


def _of_subset(
    subset: Subset, folder: Path, level: str, reading: Reading, max_tokens: int, seed: int, fitted: bool
) -> TokenSet:
    """Of a large corpus, only the recordings that the sample lies in are checked."""
    as_level: Level = "phone" if level == "phone" else "word"
    notes: list[str] = []
    tokens = with_groups(subset.tokens, seed, notes if fitted else [])
    tokens = tokens[tokens["level"] == as_level]
    if len(tokens) > max_tokens:
        in_turn = with_reserves(tokens, 0, seed).sort_values(["reserve", "stretch", "start_time"])
        notes.append(
            f"Sampled {max_tokens:,} of {count(len(tokens), 'token')}, in whole recordings and evenly over the "
            "speakers."
        )
        tokens = in_turn.head(max_tokens).sort_index()
    read = of_alignments(replace(subset, tokens=tokens), folder, as_level)
    rows = read.rows.replace({"previous": NO_CONTEXT, "next": NO_CONTEXT}, "")
    rows = rows.assign(cross_validated=level == "phone" and wastes_labels(rows))
    columns = {name for clip in subset.clips.values() for name in clip.labels}
    known = {
        name: rows["clip"].map({key: c.labels.get(name, "") for key, c in subset.clips.items()}) for name in columns
    }
    return TokenSet(
        read.name, level, rows, read.data, (read.location,), read.notes + notes, read.sources, read.synthetic,
        read.language, folder=folder, reading=reading, known=known,
    )  # fmt: skip
