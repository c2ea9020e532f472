"""The encoder for transformers models: the stock forward pass, tapped by hooks and stopped early."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import torch

from sslnl.encoders.families.registry import family_of
from sslnl.encoders.inference import one_pass, series_of_passes
from sslnl.encoders.protocol import Samples
from sslnl.encoders.weights import weights_digest
from sslnl.util.files import digest
from sslnl.util.progress import log

# Settings that change the frames without showing in the tensors. With the weights they identify a model.
_IDENTIFYING = (
    "model_type", "do_stable_layer_norm", "feat_extract_norm", "feat_extract_activation", "hidden_act",
    "activation_function", "conv_stride", "num_attention_heads", "encoder_attention_heads", "layer_norm_eps",
    "position_embeddings_type", "rotary_embedding_base", "max_bucket_distance", "left_max_position_embeddings",
    "do_normalize", "sampling_rate", "hop_length", "n_fft",
)  # fmt: skip
_BOOKKEEPING = ("_name_or_path", "transformers_version", "architectures", "dtype", "processor_class")

# The layers that this thread's pass has reached, and for each that it is to reach, how many frames count.
_PASS: ContextVar[tuple[list[torch.Tensor], list[int]]] = ContextVar("pass")


class _DeepEnough(Exception):
    """Ends a forward pass at the deepest layer asked for."""


class TransformerEncoder:
    """A model of a registered family, without any head, and its feature extractor."""

    def __init__(self, model: Any, extractor: Any) -> None:
        self.model, self.extractor = model, extractor
        self.family = family_of(model.config.model_type)
        self.side_by_side, self.takes_padding = self.family.side_by_side, False
        self.layers = self.family.outputs(model.config.to_dict())
        self.rate: int = extractor.sampling_rate
        self.hops, self.min_samples = self.family.hops(model, extractor), self.family.min_samples(model, extractor)
        self.lead, self.whole_up_to = self.family.lead(model, extractor), self.family.whole_up_to

        settings = {k: v for k, v in (model.config.to_dict() | extractor.to_dict()).items() if k not in _BOOKKEEPING}
        self.weights = weights_digest(model)
        self.identity = digest(self.weights, [settings.get(name) for name in _IDENTIFYING + self.family.identifying])
        self.key, self.cached = digest(self.weights, settings), True

    @property
    def batch_seconds(self) -> float:
        if not self.family.takes_batches:
            return 0
        return 16 if self.model.device.type == "cpu" else 128

    @contextmanager
    def running(self, *, alone: bool = False) -> Iterator[int]:
        """On a CPU, a recording per core is faster than all cores on one recording."""
        with ExitStack() as stack:
            workers = stack.enter_context(
                series_of_passes(self.model.device, side_by_side=self.side_by_side and not alone)
            )
            for hook in self.family.taps(self.model, _reach):
                stack.enter_context(hook)
            yield workers

    def frames(self, audio: Samples, depth: int) -> list[Any]:
        inputs = self.extractor(list(audio), sampling_rate=self.rate, return_tensors="pt")
        if not self.family.takes_a_mask:
            inputs.pop("attention_mask", None)
        n_samples, device = audio.shape[1], self.model.device
        return self._tapped(lambda: self.family.run(self.model, inputs.to(device), n_samples, _reach), n_samples, depth)

    def padded_frames(self, audio: Sequence[Samples], depth: int) -> list[Any]:
        inputs = [self.extractor(one, sampling_rate=self.rate, return_tensors="pt") for one in audio]
        layers = self._tapped(partial(self.family.run_padded, self.model, inputs), max(map(len, audio)), depth)
        return [
            [frames[: (len(one) - self.min_samples) // hop + 1] for frames, one in zip(layer, audio, strict=True)]
            for layer, hop in zip(layers, self.hops, strict=False)
        ]

    def use_padding(self) -> None:
        """If its family can, and if a stretch of noise beside a longer one gets the frames that it gets alone."""
        if not self.family.takes_padding:
            return
        rng, depth = np.random.default_rng(0), len(self.layers)
        short, long = (rng.normal(0.02, 0.1, self.min_samples + n * self.hops[0]).astype(np.float32) for n in (20, 50))
        with self.running(alone=True), suppress(AttributeError, RuntimeError, TypeError, ValueError):
            pairs = zip(self.padded_frames([short, long], depth), self.frames(short[None], depth), strict=True)
            self.takes_padding = all(abs(padded[0] - x[0]).max() <= 1e-3 * abs(x).max() for padded, x in pairs)
        if self.takes_padding:
            self.side_by_side = False
        else:
            log.warning(
                "This model's frames change in a padded batch, so recordings go one at a time, which is slower."
            )

    def _tapped(self, run: Callable[[], None], n_samples: int, depth: int) -> list[Any]:
        reached: list[torch.Tensor] = []
        n_frames = [math.ceil((n_samples + self.lead) / hop) for hop in self.hops[:depth]]  # without Whisper's padding
        token = _PASS.set((reached, n_frames))
        try:
            with one_pass(), suppress(_DeepEnough):
                run()
        finally:
            _PASS.reset(token)
        return [layer.numpy() if layer.is_cpu else layer for layer in reached]


def _reach(layer: torch.Tensor) -> None:
    reached, n_frames = _PASS.get()
    reached.append(layer[:, : n_frames[len(reached)]].clone())  # a later module may work in place
    if len(reached) == len(n_frames):
        raise _DeepEnough
