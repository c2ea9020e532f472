"""The `datasets` builder behind `load_dataset("sslnl")`."""

import os
from collections.abc import Iterator
from typing import Any, ClassVar

import datasets
import pandas as pd
from datasets.builder import Key

from sslnl.loaders.corpora.registry import works_of_set
from sslnl.loaders.eval_set import TABLES
from sslnl.sslnl_dataset.huggingface.exported import DEFAULT, FORMAT_VERSION, cache_location
from sslnl.sslnl_dataset.huggingface.rows import Rows, features
from sslnl.sslnl_dataset.sources import open_set, with_word_vectors
from sslnl.util.errors import SslnlError
from sslnl.util.progress import log


class Sslnl(datasets.ArrowBasedBuilder):
    """The official set or, with `data_dir`, any DATA."""

    DEFAULT_CONFIG_NAME = DEFAULT
    BUILDER_CONFIGS: ClassVar = [datasets.BuilderConfig(name, f"{FORMAT_VERSION}.0.0") for name in (DEFAULT, *TABLES)]

    def __init__(self, *, data_dir: Any = None, data_files: Any = None, **options: Any) -> None:
        if data_files:
            raise SslnlError("load_dataset('sslnl') takes a set's folder as data_dir, not data_files.")
        data = data_dir or "sslnl"
        self.rows = Rows(eval_set := with_word_vectors(open_set(data)))
        cache_location(eval_set, os.path.abspath(data) if os.path.exists(data) and data_dir else os.fspath(data))
        for note in eval_set.caveats():
            log.warning(note)
        # The library's cache is keyed on this alone, so an edited set never gets its old rows.
        super().__init__(**options | {"hash": self.rows.digest()[:32]})

    def _info(self) -> datasets.DatasetInfo:
        eval_set = self.rows.eval_set
        return datasets.DatasetInfo(
            description=f"{eval_set.name}{' (synthetic speech)' if eval_set.synthetic else ''}: phone and word tokens.",
            features=features(self.config.name),
            citation="\n\n".join(work.bibtex() for work in works_of_set(set(eval_set.tokens["subset"]))),
            license="; ".join(f"{s.name}: {s.licence or 'unknown'}" for s in eval_set.sources) or "unknown",
            homepage=next((source.url for source in reversed(eval_set.sources) if source.url), ""),
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [
            datasets.SplitGenerator(name, {"batches": self.rows.batches(self.config.name, tokens)})
            for name, tokens in self.rows.splits(self.config.name).items()
        ]

    def _generate_tables(self, batches: list[pd.DataFrame]) -> Iterator[tuple[Key, Any]]:
        for number, table in enumerate(self.rows.tables(self.config.name, batches)):
            yield Key(number, 0), table
