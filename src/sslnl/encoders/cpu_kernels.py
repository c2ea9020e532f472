"""Faster float32 modules for x86 CPUs. They compute what the stock ones do, to rounding error."""

import os
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from sslnl.encoders.architectures import hop_and_field

_CHUNK_FRAMES = 64  # few enough that the widest activations stay in the CPU's cache
_PACKED_UP_TO = 500_000_000  # parameters: a second copy of the weights, laid out for oneDNN, gains a tenth
_OWN_ATTENTION_FROM = 250  # frames
_ATTENTION = "sslnl_onednn"


def speed_up(model: Any) -> None:
    """Swap in the fast modules, in place and for inference only. Other devices keep the stock ones."""
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    if model.device.type != "cpu" or not x86:
        return
    # oneDNN keeps code and buffers for 1,024 input shapes a thread, and each recording brings new ones.
    for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(setting, "64")
    small = model.num_parameters() < _PACKED_UP_TO
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
            vars(module)["packed"] = _packed(module.weight) if small else None
    if hasattr(model, "feature_extractor") and model.config.feat_extract_activation == "gelu":
        model.feature_extractor = _ChunkedConvolutions(model.feature_extractor.conv_layers)
        if model.config._attn_implementation == "sdpa":  # these models get no mask
            AttentionInterface.register(_ATTENTION, _attention)
            model.config._attn_implementation = _ATTENTION


def release(model: Any) -> None:
    """Free the weights, which reference cycles would keep in memory for a while."""
    for module in model.modules():
        vars(module).pop("packed", None)
    model.to_empty(device="meta")


def _packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 512)


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, **_: Any) -> Any:
    """From batch x heads x frames x width to batch x frames x heads x width. Long ones go a head at a time."""
    if query.shape[2] < _OWN_ATTENTION_FROM:
        return nn.functional.scaled_dot_product_attention(query, key, value, scale=scaling).transpose(1, 2), None
    heads = zip(*(x.flatten(0, 1).contiguous() for x in (query * scaling, key, value.mT)), strict=True)
    found = torch.stack([_linear(_linear(q, k, None).softmax(dim=-1), v, None) for q, k, v in heads])
    return found.view(query.shape).transpose(1, 2), None


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> Tensor:
    """A matrix product by oneDNN, which on AMD processors with AVX-512 is about twice as fast as MKL."""
    after: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, *after)


class _Linear(nn.Linear):
    packed: Tensor | None

    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, self.weight if self.packed is None else self.packed, self.bias)


class _ChunkedConvolutions(nn.Module):
    """wav2vec2's convolutions as time-major matrix products, a second or so of audio at a time."""

    def __init__(self, conv_layers: Any) -> None:
        super().__init__()
        self.conv_layers = conv_layers
        convs = [layer.conv for layer in conv_layers]
        self.hop, self.field = hop_and_field([c.kernel_size[0] for c in convs], [c.stride[0] for c in convs])
        self.matrices = [conv.weight.detach().mT.flatten(1).contiguous() for conv in convs]
        self.matrices[1:] = map(_packed, self.matrices[1:])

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
