"""Faster float32 modules for x86 CPUs. They compute what the stock ones do, to rounding error."""

import os
from typing import Any

import torch
from torch import Tensor, nn

from sslnl.encoders.architectures import hop_and_field

_CHUNK_FRAMES = 64  # few enough that the widest activations stay in the CPU's cache


def speed_up(model: Any) -> None:
    """Swap in the fast modules, in place and for inference only. Other devices keep the stock ones."""
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    if model.device.type != "cpu" or not x86:
        return
    # oneDNN keeps code and buffers for 1,024 input shapes a thread, and each recording brings new ones.
    for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(setting, "64")
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
    if hasattr(model, "feature_extractor") and model.config.feat_extract_activation == "gelu":
        model.feature_extractor = _ChunkedConvolutions(model.feature_extractor.conv_layers)


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> Tensor:
    """A matrix product by oneDNN, which on AMD processors with AVX-512 is about twice as fast as MKL."""
    after: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, *after)


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, self.weight, self.bias)


class _ChunkedConvolutions(nn.Module):
    """wav2vec2's convolutions as time-major matrix products, a second or so of audio at a time."""

    def __init__(self, conv_layers: Any) -> None:
        super().__init__()
        self.conv_layers = conv_layers
        convs = [layer.conv for layer in conv_layers]
        self.hop, self.field = hop_and_field([c.kernel_size[0] for c in convs], [c.stride[0] for c in convs])
        self.matrices = [conv.weight.detach().mT.flatten(1).contiguous() for conv in convs]

    def forward(self, batch: Tensor) -> Tensor:
        return torch.stack([self._frames(audio) for audio in batch]).mT

    def _frames(self, audio: Tensor) -> Tensor:
        steps = []
        for layer, matrix in zip(self.conv_layers, self.matrices, strict=True):
            norm, bias = getattr(layer, "layer_norm", None), layer.conv.bias
            if isinstance(norm, nn.GroupNorm):  # only ever on the first layer
                matrix, bias = _fold_group_norm(_patches(audio[:, None], layer.conv), matrix, norm)
                norm = None
            steps.append((layer.conv, matrix, bias, norm))

        chunks = []
        for start in range(0, len(audio) - self.field + 1, _CHUNK_FRAMES * self.hop):
            x = audio[start : start + (_CHUNK_FRAMES - 1) * self.hop + self.field, None]
            for conv, matrix, bias, norm in steps:
                x = _linear(_patches(x, conv), matrix, bias, gelu=norm is None)
                if norm is not None:
                    x = nn.functional.gelu(norm(x))
            chunks.append(x)
        return torch.cat(chunks)


def _patches(x: Tensor, conv: nn.Conv1d) -> Tensor:
    """What each output frame of a convolution sees of time x channels, as a row."""
    channels = x.shape[1]
    return x.flatten().unfold(0, conv.kernel_size[0] * channels, conv.stride[0] * channels)


def _fold_group_norm(patches: Tensor, matrix: Tensor, norm: nn.GroupNorm) -> tuple[Tensor, Tensor]:
    """The weights and bias that give the normalised output at once.

    Each channel is normalised over the whole recording. It is linear in the patches, so its mean and
    variance follow from theirs, and the convolution's own bias cancels.
    """
    patches, matrix = patches.double(), matrix.double()
    variance = (matrix @ torch.cov(patches.T, correction=0) * matrix).sum(dim=1)
    scaled = matrix * (norm.weight * torch.rsqrt(variance + norm.eps))[:, None]
    return scaled.float(), (norm.bias - scaled @ patches.mean(dim=0)).float()
