"""The columns that a user's files give each token: from tables, and from other tiers of the alignments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sslnl.loaders.alignments import Level, has_alignment_files
from sslnl.loaders.corpora.layout import METADATA, SPEAKERS
from sslnl.loaders.eval_set import TABLES
from sslnl.loaders.folders import files_under
from sslnl.loaders.formats.tables import columns_of, find_table, has_columns, plain_name, read_table
from sslnl.loaders.matching import ListedFiles
from sslnl.loaders.phonology import without_stress
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.spelling import MISSING, class_key, phone_key, word_key
from sslnl.sslnl_dataset.building.source_speakers import speaker_table
from sslnl.sslnl_dataset.building.subsets import Reading, read_aligned
from sslnl.sslnl_dataset.phones import in_recordings
from sslnl.sslnl_dataset.properties.token_sets import TokenSet, is_a_tier, tier_names
from sslnl.sslnl_dataset.reading.folder import tables_in
from sslnl.sslnl_dataset.reading.token_tables import OPTIONAL, REQUIRED
from sslnl.util.errors import SslnlError

_NO_TARGETS = {*REQUIRED, *OPTIONAL, "file_name", "who", "text"}
_SPAN = ["recording", "start_time", "end_time"]


class Column(NamedTuple):
    where: str  # for messages
    read: Callable[[], pd.Series]  # text for each token, which is empty where there is none


@dataclass(frozen=True)
class LabelFile:
    """The user's own classes or numbers, by phone or by word."""

    name: str
    key: str
    cells: pd.DataFrame

    @classmethod
    def read(cls, path: Path) -> LabelFile:
        key = next((name for name in ("phone", "word", "label") if has_columns(path, [name])), None)
        if not key or len(columns := columns_of(path, [key])) < 2:
            raise SslnlError(f"{path.name} needs a header with phone, word or label, and a column for each target.")
        return cls(path.name, key, read_table(path, [key], [name for name in dict.fromkeys(columns) if name != key]))

    @property
    def targets(self) -> list[str]:
        return [name for name in self.cells if name != self.key]

    def column(self, tokens: TokenSet, name: str) -> pd.Series:
        """A label that is not listed with its stress is looked up without it."""
        key = partial(word_key, language=tokens.language) if tokens.level == "word" else phone_key
        listed, labels = _by_key(self.cells[self.key].map(key), self.cells[name], self.name), tokens.rows["label"]
        cells = {label: listed.get(key(label), listed.get(key(without_stress(label)[0]), "")) for label in set(labels)}
        return labels.map(cells)


class Columns:
    """Each is read only when it is asked for."""

    def __init__(self, tokens: TokenSet, labels: LabelFile | None = None) -> None:
        self.tokens, self.rows, self.labels = tokens, tokens.rows, labels
        self._read: dict[tuple[str | None, Level], pd.DataFrame] = {}

    @cached_property
    def in_tables(self) -> dict[str, Column]:
        """Where several have a column, the first counts: --labels, the token table, speakers.csv, metadata.csv."""
        tokens, columns = self.tokens, dict[str, Column]()

        def add(path: Path | None, key: list[str], read: Callable[[Path, str], pd.Series]) -> None:
            if path and has_columns(path, key):
                for name in set(columns_of(path, key)) - _NO_TARGETS - set(key):
                    columns[name] = Column(path.name, partial(read, path, name))

        for name, cells in tokens.known.items():
            if name not in _NO_TARGETS and (cells != "").any():
                columns[name] = Column(tokens.data, cells.copy)
        if tokens.folder:
            add(find_table(tokens.folder, METADATA), ["file_name"], self._by_recording)
            speakers = speaker_table(tokens.reading.speakers) or find_table(tokens.folder, SPEAKERS)
            add(speakers, ["speaker_id"], self._by_speaker)
        if tokens.folder and tokens.table:
            add(tables_in(tokens.folder).get(tokens.table), [*REQUIRED, TABLES[tokens.table]], self._by_row)
        if labels := self.labels:
            columns |= {name: Column(labels.name, partial(labels.column, tokens, name)) for name in labels.targets}
        return columns

    def of_alignments(self, name: str) -> pd.Series:
        """`previous`, `next`, `stress` or `tier`. A table's token takes that of the aligned token with its span."""
        if not self.tokens.table:
            return self.rows[name]
        if not self.has_alignments:
            return pd.Series("", self.rows.index)
        aligned = self._aligned(self.tokens.reading, "phone" if self.tokens.level == "phone" else "word")
        aligned = aligned[[*_SPAN, name]].round(3).drop_duplicates(_SPAN, keep=False)
        return self.rows[_SPAN].round(3).merge(aligned, how="left")[name].set_axis(self.rows.index).fillna("")

    @cached_property
    def has_alignments(self) -> bool:
        tokens = self.tokens
        if not tokens.folder:
            return False
        return not tokens.table or bool(tokens.reading.alignments) or has_alignment_files(files_under(tokens.folder))

    @cached_property
    def tiers(self) -> set[str]:
        if not (self.tokens.folder and self.has_alignments):
            return set()
        return {"phone", "word", *tier_names(self.tokens.folder, self.tokens.reading)}

    def of_tier(self, name: str) -> pd.Series | None:
        """Its label at each token's midpoint. Where a recording has the tier for several speakers, the token's own."""
        reading = self.tokens.reading
        spelt = next((tier for tier in sorted(self.tiers) if plain_name(tier) == name), name)
        if not is_a_tier(spelt, self.tiers):
            return None
        if name in ("phone", "word"):
            intervals = self._aligned(reading, "phone" if name == "phone" else "word")
        else:
            intervals = self._aligned(reading.of_tier(spelt), "word")
        n_tiers = intervals.groupby("recording")["tier"].nunique()
        several = n_tiers.index[n_tiers > 1]

        def keyed(rows: pd.DataFrame, tiers: pd.Series, at: pd.Series) -> pd.DataFrame:
            voices = tiers.where(rows["recording"].isin(several), "")
            return pd.DataFrame({"key": (rows["recording"] + "\n" + voices).astype(str), "at": at}).sort_values("at")

        voices = self.of_alignments("tier") if len(several) else pd.Series("", self.rows.index)
        middles = keyed(self.rows, voices, (self.rows["start_time"] + self.rows["end_time"]) / 2)
        starts = keyed(intervals, intervals["tier"], intervals["start_time"]).join(intervals[["end_time", "label"]])
        joined = pd.merge_asof(middles, starts, on="at", by="key").set_axis(middles.index)
        return joined["label"].where(joined["at"] < joined["end_time"], "").loc[self.rows.index]

    def _aligned(self, reading: Reading, level: Level) -> pd.DataFrame:
        folder, key = self.tokens.folder, (reading.tiers["word"], level)
        assert folder
        if key not in self._read:
            subsets = read_aligned([folder], replace(reading, speakers="one"))
            rows = pd.concat([in_recordings(subset, folder, level) for subset in subsets], ignore_index=True)
            self._read[key] = rows.rename(columns={"audio_filepath": "recording"})
        return self._read[key]

    def _by_row(self, path: Path, name: str) -> pd.Series:
        return self.rows["row"].map(read_table(path, REQUIRED, [name])[name])

    def _by_speaker(self, path: Path, name: str) -> pd.Series:
        cells = read_table(path, ["speaker_id", name])
        listed = _by_key(cells["speaker_id"].map(speaker_key), cells[name], path.name)
        return self.rows["speaker_id"].map(
            {one: listed.get(speaker_key(one), "") for one in set(self.rows["speaker_id"])}
        )

    def _by_recording(self, path: Path, name: str) -> pd.Series:
        """Where the table lists several speakers in one recording, by speaker."""
        cells = read_table(path, ["file_name", name], ["speaker_id"], prose=[name])
        if "speaker_id" in cells and (cells.groupby("file_name")["speaker_id"].nunique() > 1).any():
            return self._by_speaker(path, name)
        finder = ListedFiles(path.parent, dict(zip(self.rows["recording"], self.rows["path"], strict=True)))
        recordings = cells["file_name"].map(finder.named).map(lambda names: names[0] if len(names) == 1 else "")
        return self.rows["recording"].map(_by_key(recordings, cells[name], path.name)).fillna("")


def _by_key(keys: pd.Series, cells: pd.Series, file: str) -> dict[str, str]:
    """Both are indexed by row number."""
    listed: dict[str, str] = {}
    for row, key, cell in zip(keys.index, keys, cells, strict=True):
        if key and cell not in ("", *MISSING) and class_key(listed.setdefault(key, cell)) != class_key(cell):
            raise SslnlError(
                f"{file}, row {row}: {cells.name} is {cell!r}, but an earlier row for {key} has {listed[key]!r}. "
                "Keep one."
            )
    return listed
