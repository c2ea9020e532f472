"""`sslnl extract`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, Literal, NamedTuple

import pandas as pd

from sslnl.api.arguments import Name, check_pooling, check_seed, listed, optional_path
from sslnl.encoders.embeddings import embed
from sslnl.encoders.layer_names import units_of
from sslnl.encoders.precision import Precision
from sslnl.loaders.eval_set import TABLES
from sslnl.loaders.formats.audio import read_audio
from sslnl.loaders.items import token_items
from sslnl.loaders.languages import sole_language
from sslnl.models import check_layers, find_model, with_layers
from sslnl.results.extraction import check_extraction_folder, extraction_folder, save_vectors
from sslnl.results.files import describe_run
from sslnl.results.frames import save_frames
from sslnl.sslnl_dataset.sources import Data, data_name, open_set
from sslnl.util.errors import SslnlError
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
    vectors: Mapping[str, Any]  # layer -> a row for each row of `tokens`; without pooling, each recording's frames


def extract(
    model: Any,
    *,
    data: Data = "sslnl",
    layers: str | int | Iterable[str | int] | None = None,
    pooling: Literal["mean", "max", "none"] = "mean",
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: Precision = "float32",
    out: Name | None = None,
) -> Extraction:
    """Extract pooled vectors and their token table, or every frame. They are those that `score` uses, not standardised.

    Args:
        model: A Hub id, a local folder, or any other model that `score` takes.
        data: `sslnl` (the official set), `demo` (synthetic Dutch), or a set's folder or Hub id.
            In Python, also what `load_dataset` returned.
        layers: As in `score`.
        pooling: `mean` or `max`, over a token's frames. `none` writes every frame of every recording.
        language: As in `score`.
        seed: For untrained weights, and for a split that must be made.
        device: As in `score`.
        precision: As in `score`.
        out: A folder for `tokens.csv` and one `.npy` file per layer or, without pooling, one folder per layer.
    """
    check_seed(seed)
    check_pooling(pooling, or_none=True)
    source, folder = find_model(model, precision=precision), optional_path(out)
    if pooling == "none" and not folder:
        raise SslnlError("Every frame is too much for memory: 7.6 GB an hour for a base model. Give a folder as out=.")
    check_layers([source], listed(layers))
    if folder:
        check_extraction_folder(folder, [])
    eval_set = open_set(data, seed=seed)
    tokens, items = eval_set.tokens[_COLUMNS].reset_index(drop=True), token_items(eval_set, TABLES)
    source = source.in_language(language or sole_language(eval_set.languages.values()))
    ((source, chosen),) = with_layers([source], listed(layers), items)

    with source.loaded(device=device, seed=seed) as (encoder, record):
        notes = eval_set.caveats() + [f"{source.name} {note}" for note in record.notes]
        for note in notes:
            log.warning(note)
        vectors = partial(embed, encoder, items, read_audio, layers=chosen, name=source.name, pooling=pooling)
        if folder is None:
            embeddings = vectors()
            return Extraction(tokens, {layer: embeddings[layer] for layer in chosen})

        the_set = eval_set.about()
        options: dict[str, Any] = {"model": source.name, "data": data_name(data), "layers": chosen, "pooling": pooling}
        options |= {"language": language, "device": device, "precision": precision}
        about = describe_run("extract", options, seed=seed, data=the_set, model=asdict(record), notes=notes)
        about["contents"] = digest(record.id, the_set, tokens.to_dict("list"), pooling)
        if pooling == "none":
            outputs = [name for name in encoder.layers if name in chosen or name in map(units_of, chosen)]
            with extraction_folder(folder, about, tokens, outputs):
                return Extraction(tokens, save_frames(folder, encoder, items, outputs, source.name))
        check_extraction_folder(folder, [f"{layer}.npy" for layer in chosen], about["contents"])
        return Extraction(tokens, save_vectors(folder, about, tokens, list(chosen), vectors().__getitem__))
