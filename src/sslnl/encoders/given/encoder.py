"""What encoders without a checkpoint share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import pandas as pd

from sslnl.encoders.layer_names import units_of
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Hop, Samples
from sslnl.util.progress import worker_count

OTHER_MODELS = (
    "Any other model comes in by its frames: save them and give features:PATH@RATE, or in Python give "
    "sslnl.from_function(f, name=, sampling_rate=, frame_rate=)."
)


class GivenEncoder:
    """An `Encoder` that needs no loading. It is a MODEL as it stands."""

    name: str
    architecture: str
    layers: tuple[str, ...] = ()
    rate: int
    hops: Sequence[Hop]
    key: str
    lead = 0
    min_samples = 1
    whole_up_to = 60.0
    batch_seconds = 0.0
    takes_padding = False
    cached = True

    @property
    def scored_layers(self) -> tuple[str, ...]:
        """Without those that are another layer's units."""
        return tuple(name for name in self.layers if name not in map(units_of, self.layers))

    def on(self, items: pd.DataFrame) -> Self:
        """For these items, on which its layers may depend."""
        return self

    def checked(self, layers: Sequence[str]) -> Self:
        """Ready to give these layers."""
        return self

    def record(self) -> ModelRecord:
        return ModelRecord(self.key, self.name, self.architecture, list(self.scored_layers))

    def running(self, *, alone: bool = False) -> AbstractContextManager[int]:
        return nullcontext(worker_count())

    def frames(self, audio: Samples, depth: int) -> list[Any]:
        raise NotImplementedError
