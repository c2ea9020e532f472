"""The encoder for transformers models: the stock forward pass, tapped by hooks and stopped early."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch

from sslnl.encoders.architectures import ARCHITECTURES, hop_and_field, layer_names
from sslnl.encoders.inference import one_pass, series_of_passes
from sslnl.encoders.pooling import WINDOW_SECONDS
from sslnl.encoders.protocol import Frames, Samples
from sslnl.encoders.weights import weights_digest
from sslnl.util.files import digest

# Settings that change the frames without showing in the tensors. With the weights they identify a model.
_IDENTIFYING = (
    "model_type", "do_stable_layer_norm", "feat_extract_norm", "feat_extract_activation", "hidden_act",
    "activation_function", "conv_stride", "num_attention_heads", "encoder_attention_heads", "layer_norm_eps",
    "position_embeddings_type", "rotary_embedding_base", "max_bucket_distance", "left_max_position_embeddings",
    "do_normalize", "sampling_rate", "hop_length", "n_fft",
)  # fmt: skip
_BOOKKEEPING = ("_name_or_path", "transformers_version", "architectures", "dtype", "processor_class")

# The layers that this thread's pass has reached, and how many it is to reach, and how many frames count.
_PASS: ContextVar[tuple[list[torch.Tensor], int, int]] = ContextVar("pass")


class _DeepEnough(Exception):
    """Ends a forward pass at the deepest layer asked for."""


class TransformerEncoder:
    """A model of one of `ARCHITECTURES`, without any head, and its feature extractor."""

    def __init__(self, model: Any, extractor: Any) -> None:
        self.model, self.extractor = model, extractor
        self.architecture = ARCHITECTURES[model.config.model_type]
        self.side_by_side = self.architecture.attention == "sdpa"
        self.layers = layer_names(model.config.num_hidden_layers)
        self.rate: int = extractor.sampling_rate
        self.hop, self.min_samples = self._geometry()
        self.whole_up_to = float(WINDOW_SECONDS) if self.architecture.input == "log_mel" else 60.0

        settings = {k: v for k, v in (model.config.to_dict() | extractor.to_dict()).items() if k not in _BOOKKEEPING}
        self.weights = weights_digest(model)
        self.identity = digest(self.weights, [settings.get(name) for name in _IDENTIFYING])
        self.key, self.cached = digest(self.weights, settings), True

    @property
    def batch_seconds(self) -> float:
        if self.architecture.input == "log_mel":  # which pads each stretch to 30 s
            return 0
        return 16 if self.model.device.type == "cpu" else 128

    @contextmanager
    def running(self, *, alone: bool = False) -> Iterator[int]:
        """On a CPU, a recording per core is faster than all cores on one recording.

        Models with eager attention take one at a time: they hold a frames x frames matrix per head,
        and the conformers among them rewrite a shared position table on each pass.
        """
        with ExitStack() as stack:
            workers = stack.enter_context(
                series_of_passes(self.model.device, side_by_side=self.side_by_side and not alone)
            )
            for hook in self._add_hooks():
                stack.enter_context(hook)
            yield workers

    def frames(self, audio: Samples, depth: int) -> list[Frames]:
        inputs = self.extractor(list(np.atleast_2d(audio)), sampling_rate=self.rate, return_tensors="pt").to(
            self.model.device
        )
        if self.architecture.input != "fbank":  # the only input that is padded and must be masked
            inputs.pop("attention_mask", None)
        reached: list[torch.Tensor] = []
        token = _PASS.set((reached, depth, math.ceil(audio.shape[-1] / self.hop)))  # Whisper's padding does not count
        try:
            with one_pass(), suppress(_DeepEnough):
                self.model(**inputs)
        finally:
            _PASS.reset(token)
        return [(layer if audio.ndim == 2 else layer[0]).cpu().numpy() for layer in reached]

    def _add_hooks(self) -> Iterator[torch.utils.hooks.RemovableHandle]:
        if self.architecture.input == "log_mel":
            blocks = self.model.layers
            yield self.model.conv2.register_forward_hook(lambda _, __, out: _reach(torch.nn.functional.gelu(out).mT))
        else:
            blocks = self.model.encoder.layers
            yield self.model.feature_projection.projection.register_forward_pre_hook(lambda _, args: _reach(args[0]))
        yield blocks[0].register_forward_pre_hook(lambda _, args: _reach(args[0]))
        for block in blocks:
            yield block.register_forward_hook(lambda _, __, out: _reach(out[0] if isinstance(out, tuple) else out))

    def _geometry(self) -> tuple[int, int]:
        """The hop, and the fewest samples that give a frame."""
        if self.architecture.input == "log_mel":
            return self.extractor.hop_length * self.model.conv2.stride[0], 1
        if self.architecture.input == "fbank":  # 25 ms windows every 10 ms, stacked
            return 160 * self.extractor.stride, 400 + 160 * max(1, self.extractor.stride - 1)
        return hop_and_field(self.model.config.conv_kernel, self.model.config.conv_stride)


def _reach(layer: torch.Tensor) -> None:
    reached, depth, n_frames = _PASS.get()
    reached.append(layer[:, :n_frames].clone())  # a later module may work in place
    if len(reached) == depth:
        raise _DeepEnough
