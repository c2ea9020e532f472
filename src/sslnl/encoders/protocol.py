"""All that the rest of the package knows of a model."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Frames = NDArray[np.float32]  # time x dimensions
Hop = int | Fraction  # samples a frame


class Encoder(Protocol):
    layers: tuple[str, ...]  # from the input on, each followed by its own units if it has any
    rate: int  # samples a second
    hops: Sequence[Hop]  # for each layer
    lead: int  # frame i stands for the samples from i x hop - lead on
    min_samples: int  # the shortest input that gives a frame
    whole_up_to: float  # seconds; a longer recording goes through in windows
    batch_seconds: float  # how much audio of equal length is best given to `frames` at once
    takes_padding: bool  # whether that audio may have any lengths, for `padded_frames`
    key: str  # a digest of everything in the model that shapes its frames
    cached: bool  # whether its vectors and scores are worth keeping under that key

    def running(self, *, alone: bool = False) -> AbstractContextManager[int]:
        """Set up for a series of `frames` calls, and say how many may run at once. `alone` gives each all cores."""

    def frames(self, audio: Samples, depth: int) -> list[Any]:
        """The first `depth` layers, each as batch x time x dimensions: arrays, or tensors that stay on a GPU.

        A layer of units is batch x time, in integers. `audio` is equally long stretches of mono audio, a row each.
        Each gets what it would get alone.
        """

    def padded_frames(self, audio: Sequence[Samples], depth: int) -> list[Any]:
        """The same for stretches of unequal lengths. Each layer is a list, with the frames of each."""
