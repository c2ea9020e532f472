"""Faster float32 modules for x86 CPUs. They compute what the stock ones do, to rounding error."""

import os
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from sslnl.encoders.inference import on_threads
from sslnl.encoders.kernels import products
from sslnl.encoders.kernels.convolutions import ChunkedConvolutions, FourierConvolution

_PACKED_UP_TO = 500_000_000  # parameters: a second copy of the weights, laid out for oneDNN, gains a tenth
_OWN_ATTENTION_FROM = 250  # frames
_ATTENTION = "sslnl_onednn"


@on_threads(1)  # their number moves the last bit of a weight norm, and differs between launchers
def speed_up(model: Any) -> None:
    """Swap in the fast modules, in place and for inference only. The state dict stays as it is."""
    if model.device.type != "cpu" or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return
    # oneDNN keeps code and buffers for 1,024 input shapes a thread, and each recording brings new ones.
    for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(setting, "64")
    if products.BY_ONEDNN:
        _use_onednn(model)
    if hasattr(model, "feature_extractor"):
        if model.config.feat_extract_activation == "gelu":
            model.feature_extractor = ChunkedConvolutions(model.feature_extractor.conv_layers)
        if hasattr(positions := model.encoder.pos_conv_embed, "conv"):  # data2vec has several short ones instead
            positions.conv.forward = FourierConvolution(positions.conv)


def release(model: Any) -> None:
    """Free the weights, which reference cycles would keep in memory for a while."""
    for module in model.modules():
        for name in ("prepared", "forward"):
            vars(module).pop(name, None)
    model.to_empty(device="meta")


def _use_onednn(model: Any) -> None:
    small = model.num_parameters() < _PACKED_UP_TO
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
            vars(module)["prepared"] = products.laid_out(module.weight) if small else None
    if hasattr(model, "feature_extractor") and model.config._attn_implementation == "sdpa":  # these get no mask
        AttentionInterface.register(_ATTENTION, _attention)
        model.config._attn_implementation = _ATTENTION


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, **_: Any) -> Any:
    """From batch x heads x frames x width to batch x frames x heads x width. Long ones go a head at a time."""
    if query.shape[2] < _OWN_ATTENTION_FROM:
        return nn.functional.scaled_dot_product_attention(query, key, value, scale=scaling).transpose(1, 2), None
    heads = zip(*(x.flatten(0, 1).contiguous() for x in (query * scaling, key, value.mT)), strict=True)
    found = torch.stack([products.linear(products.linear(q, k, None).softmax(dim=-1), v, None) for q, k, v in heads])
    return found.view(query.shape).transpose(1, 2), None


class _Linear(nn.Linear):
    prepared: Tensor | None

    def forward(self, input: Tensor) -> Tensor:
        return products.linear(input, self.weight if self.prepared is None else self.prepared, self.bias)
