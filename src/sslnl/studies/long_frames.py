"""The note on layers whose frames are about as long as the tokens."""

from collections import defaultdict

import pandas as pd

from sslnl.encoders.model_record import ModelRecord

_ABOUT_AS_LONG = 0.6  # a frame's length over that of the median token


def long_frames_notes(model: ModelRecord, seconds: pd.Series, kind: str, subset: str) -> dict[str, list[str]]:
    """By layer, for tokens of one kind that last so many seconds each."""
    median = seconds.median()
    by_rate = defaultdict(list)
    for layer, rate in zip(model.layers, model.frame_rates, strict=True):
        if 1 / rate >= _ABOUT_AS_LONG * median:
            by_rate[rate].append(layer)
    notes: dict[str, list[str]] = {}
    for rate, layers in by_rate.items():
        where = "" if layers == model.layers else " in " + " to ".join(dict.fromkeys([layers[0], layers[-1]]))
        note = (
            f"has frames of {1000 / rate:.0f} ms{where}, and the median {kind} of {subset} lasts {1000 * median:.0f} "
            f"ms. So a frame there holds much of a {kind}'s neighbours, which can make its scores worse than those of "
            "shorter frames."
        )
        notes |= {layer: [note] for layer in layers}
    return notes
