"""The items of ABX, and the frames that each has."""

from typing import Literal

import numpy as np
import pandas as pd

from sslnl.encoders.given.endings import file_names
from sslnl.encoders.jobs import channels_of
from sslnl.encoders.window_frames import LayerFrames
from sslnl.evaluate_metrics.abx_cells import AbxDesign
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.formats.item_files import items_text
from sslnl.sslnl_dataset.phones import NO_CONTEXT, Phones
from sslnl.sslnl_dataset.sampling import sample_by
from sslnl.util.errors import SslnlError

Slicing = Literal["exact", "libri-light"]
_TICKS = 10**7  # in a second: a time counts to seven decimals


def abx_items(phones: Phones, context: str, *, triphones: bool, per_speaker: int, seed: int) -> pd.DataFrame:
    """Those of an item file keep their spans. Of alignments, they are the phones that have a phone on both sides."""
    rows = phones.rows
    if phones.origin == "alignments":
        rows = rows[(rows["previous"] != NO_CONTEXT) & (rows["next"] != NO_CONTEXT)]
        if triphones:
            rows = rows.assign(start_time=rows["first_time"], end_time=rows["last_time"])
    elif context == "within" and (rows[["previous", "next"]] == NO_CONTEXT).all(axis=None):
        raise SslnlError(f"{phones.name} does not say which phones are around a token. Give --context any.")
    if context == "any":
        if phones.origin == "items" and _overlap(rows):
            raise SslnlError(
                "Most of these items overlap, as triphones do. --context any is for single phones: give those, or "
                "--context within."
            )
        rows = sample_by(rows, ["speaker_id", "label"], per_speaker, seed)
    return rows.reset_index(drop=True)


def _overlap(rows: pd.DataFrame) -> bool:
    following = rows.groupby(["audio", "channel", "speaker_id"])["start_time"].shift(-1)
    return (following < rows["end_time"] - 0.005).mean() > 0.5


def design_of(items: pd.DataFrame, context: str, *, across: bool) -> AbxDesign:
    contexts = items.groupby(["previous", "next"]).ngroup().to_numpy() if context == "within" else np.zeros(len(items))
    return AbxDesign.of(items["label"].to_numpy(object), items["speaker_id"].to_numpy(object), contexts, across=across)


def as_item_file(items: pd.DataFrame, phones: Phones) -> str:
    """Its recordings are named as `extract --pooling none` names their frames."""
    recordings = phones.rows.drop_duplicates(["recording", "channel"])
    names = {(one.recording, one.channel): name for one, name in file_names(channels_of(recordings)).items()}
    files = [names[key] for key in zip(items["recording"], items["channel"], strict=True)]
    return items_text(items.assign(file=files).sort_values(["file", "start_time", "end_time"]))


def frames_of_items(
    items: pd.DataFrame, layer: LayerFrames, first_samples: Array, n_frames: Array, slicing: Slicing
) -> tuple[Array, Array, Array]:
    """Each item's first frame in its window, its number of frames, and whether it had none and took the nearest.

    An item has the frames whose centres lie in it. `first_samples` and `n_frames` are those of each item's window.
    The arithmetic is in whole numbers, since at 50 frames a second every odd hundredth lies on a centre.
    """
    frame = layer.hop.numerator * _TICKS  # a frame's length, in the unit of the positions
    before = (first_samples - layer.lead).astype(object) * _TICKS
    onset, offset = (
        (np.rint(items[name].to_numpy() * _TICKS).astype(np.int64).astype(object) * layer.rate - before)
        * layer.hop.denominator
        for name in ("start_time", "end_time")
    )
    first = (-((frame - 2 * onset) // (2 * frame))).astype(np.int64).clip(0)
    end = ((2 * offset - frame) // (2 * frame)).astype(np.int64) + (slicing == "exact")
    lengths = np.minimum(end, n_frames) - first
    is_empty = lengths <= 0
    nearest = ((onset + offset) // (2 * frame)).astype(np.int64).clip(0, n_frames - 1)
    return np.where(is_empty, nearest, first), lengths.clip(1), is_empty
