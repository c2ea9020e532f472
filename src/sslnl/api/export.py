"""`sslnl export`."""

import os
from dataclasses import replace
from pathlib import Path

from sslnl.api.arguments import Name, check_seed
from sslnl.loaders.speech import Credit
from sslnl.model_card.dataset_card import dataset_card
from sslnl.model_card.metric_cards import METRICS
from sslnl.sslnl_dataset.contrasts import Pairs
from sslnl.sslnl_dataset.huggingface.exported import FOLDER, cache_location
from sslnl.sslnl_dataset.huggingface.parquet import write_parquet
from sslnl.sslnl_dataset.huggingface.rows import Rows
from sslnl.sslnl_dataset.sources import Data, open_set, with_word_vectors
from sslnl.util.files import write_text
from sslnl.util.folders import Output, fingerprint
from sslnl.util.progress import log
from sslnl.util.wording import some


def export(
    *,
    out: Name,
    data: Data = "sslnl",
    vectors: Name | None = None,
    contrasts: Pairs = None,
    licence: str | None = None,
    seed: int = 0,
) -> Path:
    """Write a set and the four metrics in the form that the Hub hosts. Returns `out`.

    Args:
        out: The folder that gets `sslnl/` (Parquet and a card), `sslnl_abx/` and the other metrics.
        data: As in `extract`.
        vectors: Word vectors to store with the tokens, so that nobody needs to fetch them. By default, the set's own.
        contrasts: A table of phone pairs (columns A, B), to store in place of the set's own.
            In Python, also the pairs themselves.
        licence: Of the sources whose licence the set does not state, such as `cc-by-4.0`.
        seed: For a split that must be made. It is stored, so later seeds do not change it.
    """
    check_seed(seed)
    local = None if isinstance(data, str) and data in ("sslnl", "demo") else data
    folder = Path(out).expanduser()
    output = Output(folder, "export", [local, vectors, contrasts])
    output.check()
    eval_set = open_set(data, contrasts=contrasts, seed=seed)
    eval_set = with_word_vectors(eval_set, os.fspath(vectors) if vectors else None)
    sources = eval_set.sources or [Credit(subset) for subset in eval_set.tokens["subset"].unique()]
    if licence:
        eval_set = replace(eval_set, sources=tuple(replace(s, licence=s.licence or licence) for s in sources))
    recordings = fingerprint(eval_set.name, (recording.path for recording in eval_set.recordings.values()))
    with output.writing([recordings]) as staging:
        files = write_parquet(staging / FOLDER, Rows(eval_set))
        write_text(staging / FOLDER / "README.md", dataset_card(eval_set, files))
        for card in METRICS.values():
            for name, text in card.files().items():
                write_text(staging / card.name / name, text)
    cache_location(eval_set, str((folder / FOLDER).absolute()))
    for note in eval_set.caveats():
        log.warning(note)
    if not licence and (unknown := [source.name for source in sources if not source.licence]):
        log.warning(f"The licence of {some(unknown)} is not known. Give --licence before you share the set.")
    return folder
