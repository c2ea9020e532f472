"""`sslnl extract`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sslnl.api.arguments import Name, check_pooling, check_seed, listed
from sslnl.encoders.embeddings import embed
from sslnl.encoders.pooling import Pooling
from sslnl.encoders.protocol import Frames
from sslnl.loaders.eval_set import TABLES
from sslnl.loaders.formats.audio import read_audio
from sslnl.loaders.items import token_items
from sslnl.loaders.languages import sole_language
from sslnl.models import choose_layers, find_model
from sslnl.results.extraction import check_extraction_folder, save_extraction
from sslnl.results.files import describe_run
from sslnl.sslnl_dataset.sources import Data, data_name, open_set
from sslnl.util.files import digest
from sslnl.util.progress import log

_COLUMNS = [
    "table",
    "row",
    "audio_filepath",
    "channel",
    "start_time",
    "end_time",
    "label",
    "speaker_id",
    "subset",
    "split",
]


class Extraction(NamedTuple):
    tokens: pd.DataFrame
    vectors: dict[str, Frames]  # layer -> a row for each row of `tokens`


def extract(
    model: Any,
    *,
    data: Data = "sslnl",
    layers: str | int | Iterable[str | int] | None = None,
    pooling: Pooling = "mean",
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    out: Name | None = None,
) -> Extraction:
    """Extract pooled vectors and their token table. They are those that `score` uses, not standardised.

    Args:
        model: A Hub id, a local folder, or any other model that `score` takes.
        data: `sslnl` (the official set), `demo` (synthetic Dutch), or a set's folder or Hub id.
            In Python, also what `load_dataset` returned.
        layers: As in `score`.
        pooling: `mean` or `max`, over a token's frames.
        language: As in `score`.
        seed: For untrained weights, and for a split that must be made.
        device: As in `score`.
        out: A folder for `tokens.csv` and one `.npy` file per layer.
    """
    check_seed(seed)
    check_pooling(pooling)
    source, folder = find_model(model), None if out is None else Path(out).expanduser()
    chosen = list(choose_layers([source], listed(layers))[0])
    if folder:
        check_extraction_folder(folder, chosen)
    eval_set = open_set(data, seed=seed)
    source = source.in_language(language or sole_language(eval_set.languages.values()))
    tokens = eval_set.tokens[_COLUMNS].reset_index(drop=True)

    with source.loaded(device=device, seed=seed) as (encoder, record):
        the_set = eval_set.about()
        contents = digest(record.id, the_set, tokens.to_dict("list"), pooling)
        if folder:
            check_extraction_folder(folder, chosen, contents)
        items = token_items(eval_set, TABLES)
        embeddings = embed(encoder, items, read_audio, layers=chosen, name=source.name, pooling=pooling)

        notes = eval_set.caveats() + [f"{source.name} {note}" for note in record.notes]
        for note in notes:
            log.warning(note)
        if folder is None:
            return Extraction(tokens, {layer: embeddings[layer] for layer in chosen})
        options: dict[str, Any] = {"model": source.name, "data": data_name(data), "layers": chosen, "pooling": pooling}
        options |= {"language": language, "device": device}
        about = describe_run("extract", options, seed=seed, data=the_set, model=asdict(record), notes=notes)
        return Extraction(
            tokens, save_extraction(folder, {**about, "contents": contents}, tokens, chosen, embeddings.__getitem__)
        )
