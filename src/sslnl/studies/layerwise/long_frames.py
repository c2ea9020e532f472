"""The note on layers whose frames are about as long as the tokens."""

from collections import defaultdict

from sslnl.encoders.model_record import ModelRecord
from sslnl.loaders.eval_set import EvalSet
from sslnl.studies.layerwise.tasks import Task

_ABOUT_AS_LONG = 0.6  # a frame's length over that of the median token


def long_frames_notes(model: ModelRecord, eval_set: EvalSet, task: Task) -> dict[str, list[str]]:
    """By layer. They are the same for all tasks on one table of a subset."""
    tokens, subset, kind = eval_set.tokens, task.record.subset, task.measure.level
    tokens = tokens[(tokens["subset"] == subset) & (tokens["table"] == task.measure.table)]
    median = (tokens["end_time"] - tokens["start_time"]).median()
    by_rate = defaultdict(list)
    for layer, rate in zip(model.layers, model.frame_rates, strict=True):
        if 1 / rate >= _ABOUT_AS_LONG * median:
            by_rate[rate].append(layer)
    notes: dict[str, list[str]] = {}
    for rate, layers in by_rate.items():
        where = "" if layers == model.layers else " in " + " to ".join(dict.fromkeys([layers[0], layers[-1]]))
        note = (
            f"has frames of {1000 / rate:.0f} ms{where}, and the median {kind} of {subset} lasts {1000 * median:.0f} "
            f"ms. So a {kind}'s vector there holds much of its neighbours, which can lower its scores against those of "
            "shorter frames."
        )
        notes |= {layer: [note] for layer in layers}
    return notes
