"""A model's units and centroids in a results folder: `units/MODEL-DIGEST/LAYER-kK.jsonl` and `.npy`."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sslnl.encoders.model_record import ModelRecord, display_names
from sslnl.util.files import atomic, digest, slug, write_text

UNITS = "units"


def packed(**arrays: NDArray[Any]) -> str:
    """As text, so that they are cached with their scores."""
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return base64.b64encode(buffer.getvalue()).decode()


def model_folder(model: ModelRecord, *made_from: object) -> str:
    """Units of another model, corpus or seed never take the place of these."""
    name = display_names([model])[model.id].replace(":", "-").replace(".", "-").rpartition("/")[2]
    return f"{UNITS}/{slug(name)}-{digest(model.id, made_from)[:8]}"


def save_units(stem: Path, arrays: str, names: Sequence[str]) -> None:
    """`arrays` are `units`, the recordings' `bounds` in those, and any `centroids`. `names` are the recordings'."""
    with np.load(io.BytesIO(base64.b64decode(arrays))) as saved:
        by_recording = sorted(zip(names, np.split(saved["units"], saved["bounds"][1:-1]), strict=True))
        lines = [
            json.dumps({"file": name, "units": units.tolist()}, separators=(",", ":")) for name, units in by_recording
        ]
        write_text(stem.with_name(f"{stem.name}.jsonl"), "\n".join([*lines, ""]))
        if "centroids" in saved:
            with atomic(stem.with_name(f"{stem.name}.npy")) as file:
                np.save(file, saved["centroids"])
