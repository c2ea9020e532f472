"""An EvalSet as the rows of a Hugging Face dataset. The builder and `export` both take them from here."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
from datasets import Audio, Features, List, Value

from sslnl.loaders.eval_set import TABLES, EvalSet
from sslnl.sslnl_dataset.huggingface.exported import COLUMNS, DEFAULT, described, public_names, set_id
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest

_BATCH_BYTES, _BATCH_ROWS = 32 * 2**20, 100
_MAX_BYTES = 2**31 - 2**27  # Arrow's limit on a column of a batch, less the other rows of it


def features(config: str) -> Features:
    text = Value("string")
    if config != DEFAULT:
        return Features({"audio_filepath": text, **_token(config), "subset": text, "set_id": text})
    tokens = {column: List(_token(table)) for table, column in COLUMNS.items()}
    recording = {"audio_filepath": text, "duration": Value("float64"), "speaker_id": text, "subset": text}
    # Decoding would need torchcodec, and with it FFmpeg.
    return Features({"audio": Audio(decode=False), **recording, **tokens, "about": text})


def _token(table: str) -> dict[str, Any]:
    times = {"start_time": Value("float64"), "end_time": Value("float64")}
    text = dict.fromkeys([TABLES[table], "speaker_id", "split"], Value("string"))
    vector = {"text_vector": List(Value("float32"))} if table == "word-rsa" else {}
    return times | text | {"channel": Value("int32")} | vector


@dataclass(frozen=True)
class Rows:
    eval_set: EvalSet

    @property
    def configs(self) -> list[str]:
        return [DEFAULT, *(table for table in TABLES if table in set(self.tokens["table"]))]

    @cached_property
    def tokens(self) -> pd.DataFrame:
        tokens = self.eval_set.tokens
        vectors = [
            self.eval_set.word_vectors.get(w) if t == "word-rsa" else None for t, w in tokens[["table", "label"]].values
        ]
        return tokens.assign(
            file=tokens["audio_filepath"],
            audio_filepath=tokens["audio_filepath"].map(public_names(self.eval_set)),
            channel=tokens["channel"].astype(object).where(tokens["channel"] > 0, None),
            text_vector=pd.Series(vectors, tokens.index, dtype=object),
            phone=tokens["label"],
            word=tokens["label"],
            set_id=set_id(self.eval_set),
        )

    def digest(self) -> str:
        """Of everything that the rows are made from."""
        cells = self.tokens.drop(columns="text_vector").to_dict("list")
        return digest(cells, described(self.eval_set), self.eval_set.word_vectors, repr(features(DEFAULT)))

    def splits(self, config: str) -> dict[str, pd.DataFrame]:
        """Each split's tokens. Those of the default config are the subsets."""
        if config == DEFAULT:
            splits: dict[str, pd.DataFrame] = {}
            for subset, tokens in self.tokens.groupby("subset", sort=False):
                name = re.sub(r"\W+", "_", subset.lower()).strip("_") or "_"
                while name in splits or name == "all":  # `all` is taken by the library
                    name += "_recordings"
                splits[name] = tokens
            return splits
        if config not in self.configs:
            raise SslnlError(f"The set {self.eval_set.name} has no {config} table. It has {', '.join(self.configs)}.")
        tokens = self.tokens[self.tokens["table"] == config]
        train = tokens["split"] == "train"  # RSA scores every token, so one without a split counts as a test token
        return {name: rows for name, rows in (("train", tokens[train]), ("test", tokens[~train])) if len(rows)}

    def batches(self, config: str, tokens: pd.DataFrame) -> list[pd.DataFrame]:
        """A split's tokens in parts whose rows fit in memory with their audio."""
        if config != DEFAULT:
            return [tokens]
        batch, size, rows, numbers = 0, 0, 0, {}
        for name in tokens["file"].unique():
            if (n_bytes := self.eval_set.recordings[name].path.stat().st_size) > _MAX_BYTES:
                raise SslnlError(f"{name} is over 2 GB, which a dataset's row cannot hold. Save it as FLAC, or cut it.")
            if rows == _BATCH_ROWS or (rows and size + n_bytes > _BATCH_BYTES):
                batch, size, rows = batch + 1, 0, 0
            numbers[name], size, rows = batch, size + n_bytes, rows + 1
        return [part for _, part in tokens.groupby(tokens["file"].map(numbers))]

    def tables(self, config: str, batches: Sequence[pd.DataFrame]) -> Iterator[pa.Table]:
        schema = features(config).arrow_schema
        for tokens in batches:
            rows = tokens.to_dict("records")
            if config == DEFAULT:
                by_file = defaultdict(list)
                for token in rows:
                    by_file[token["file"]].append(token)
                rows = list(map(self._recording, by_file.values()))
            yield pa.Table.from_pylist(rows, schema)

    def _recording(self, tokens: list[dict[str, Any]]) -> dict[str, Any]:
        first = tokens[0]
        recording = self.eval_set.recordings[first["file"]]
        return {
            "audio": {"bytes": recording.path.read_bytes(), "path": first["audio_filepath"].rpartition("/")[2]},
            "audio_filepath": first["audio_filepath"],
            "duration": recording.seconds,
            "speaker_id": first["speaker_id"] if len({token["speaker_id"] for token in tokens}) == 1 else "",
            "subset": first["subset"],
            **{column: [token for token in tokens if token["table"] == table] for table, column in COLUMNS.items()},
            "about": self._about,
        }

    @cached_property
    def _about(self) -> str:
        return described(self.eval_set)
