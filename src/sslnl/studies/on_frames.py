"""Scores on every frame of each layer. `abx` and `units` both work this way."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from sslnl.encoders.layer_names import units_of
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.encoders.window_frames import LayerFrames, WindowFrames
from sslnl.loaders.formats.audio import read_audio
from sslnl.studies.by_layer import start_by_layer

MAX_FRAME_RATE = 400  # DTW grows with its square
TOO_MANY_FRAMES = f"it has over {MAX_FRAME_RATE} frames a second"


def score_on_frames(
    encoder: Encoder,
    model: ModelRecord,
    layers: Sequence[str],
    parts: Sequence[str],
    *,
    windows: Callable[[], pd.DataFrame],
    compute: Callable[[LayerFrames, list[str], Any], Iterator[Any]],
    code: Sequence[Callable[..., Any]],
) -> dict[str, dict[str, Any]]:
    """As `start_by_layer`. A layer that has units of its own is taken by those. One with too many frames is absent."""
    rates = dict(zip(model.layers, model.frame_rates, strict=True))
    taken = {
        units_of(layer) if units_of(layer) in encoder.layers else layer: layer
        for layer in layers
        if rates[layer] <= MAX_FRAME_RATE
    }

    def embed(todo: list[str]) -> Iterator[tuple[list[str], list[WindowFrames]]]:
        frames = WindowFrames(encoder, windows(), read_audio, model.given_as)
        return ((group, [frames]) for group in frames.groups(todo))

    def of_layer(stores: Sequence[WindowFrames], layer: str, lacking: list[str], each: Any) -> Iterator[Any]:
        return compute(stores[0][layer], lacking, each)

    code, label = [compute, WindowFrames.groups, *code], f"Scoring {model.given_as}"
    outcomes = start_by_layer(encoder, list(taken), parts, embed=embed, compute=of_layer, code=code, label=label)()
    return {layer: outcomes[name] for name, layer in taken.items()}
