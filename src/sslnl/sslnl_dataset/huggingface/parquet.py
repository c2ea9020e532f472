"""A set's rows as Parquet files, laid out as the Hub hosts them."""

import math
from pathlib import Path

import pyarrow.parquet as pq

from sslnl.sslnl_dataset.huggingface.exported import DEFAULT, SHARDS
from sslnl.sslnl_dataset.huggingface.rows import Rows, features

_BATCHES_PER_SHARD = 16  # about 500 MB at most
# Statistics and dictionaries would each hold further copies of a recording.
_OPTIONS = {"write_page_checksum": True, "write_statistics": False, "use_dictionary": ["about", "audio_filepath"]}


def write_parquet(folder: Path, rows: Rows) -> dict[str, dict[str, str]]:
    """Returns the pattern of the files of each config and split."""
    patterns: dict[str, dict[str, str]] = {}
    for config in rows.configs:
        subfolder = SHARDS if config == DEFAULT else config
        (folder / subfolder).mkdir(parents=True)
        for split, tokens in rows.splits(config).items():
            batches = rows.batches(config, tokens)
            n = math.ceil(len(batches) / _BATCHES_PER_SHARD)
            for shard in range(n):
                path = folder / subfolder / f"{split}-{shard:05}-of-{n:05}.parquet"
                with pq.ParquetWriter(path, features(config).arrow_schema, **_OPTIONS) as writer:
                    for table in rows.tables(config, batches[shard * _BATCHES_PER_SHARD :][:_BATCHES_PER_SHARD]):
                        writer.write_table(table)
            patterns.setdefault(config, {})[split] = f"{subfolder}/{split}-*.parquet"
    return patterns
