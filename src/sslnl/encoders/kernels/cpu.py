"""Faster float32 modules for x86 CPUs. They compute what the stock ones do, to rounding error."""

import os
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from sslnl.encoders.inference import on_threads
from sslnl.encoders.kernels import products
from sslnl.encoders.kernels.causal import ChunkedCausalStack
from sslnl.encoders.kernels.convolutions import ChunkedConvolutions, FourierConvolution
from sslnl.util.errors import first_line
from sslnl.util.progress import log

_PACKED_UP_TO = 500_000_000  # parameters: a second copy of the weights, laid out for oneDNN, gains a tenth
_OWN_ATTENTION_FROM = 250  # frames
_ATTENTION = "sslnl_onednn"


@on_threads(1)  # their number moves the last bit of a weight norm, and differs between launchers
def speed_up(model: Any, causal_stack: Any = None, *, bfloat16: bool = False) -> bool:
    """Swap in the fast modules, in place and for inference only, and say whether it did. The state dict stays.

    They call private torch operators, so each is first held to the stock module on this model's own weights. With
    `bfloat16`, linear layers are left to `lower_precision`.
    """
    has_avx = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if model.device.type != "cpu" or not has_avx:
        return False
    # oneDNN keeps code and buffers for 1,024 input shapes a thread, and each recording brings new ones.
    for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(setting, "64")
    try:
        with torch.no_grad():
            _check_products()
            convolutions, positions = _checked_convolutions(model)
            if causal_stack:
                audio = _noise(1, 1, 2501)
                _check(ChunkedCausalStack(causal_stack.layers, 1000)(audio), causal_stack(audio))
    except (AttributeError, RuntimeError, TypeError) as error:
        log.warning(f"sslnl's CPU kernels fail their check ({first_line(error)}), so the slower stock modules run.")
        return False
    if products.BY_ONEDNN:
        _use_onednn_attention(model)
        if not bfloat16:
            _use_onednn_linear(model)
    if convolutions:
        model.feature_extractor = (
            ChunkedConvolutions(convolutions.conv_layers, bfloat16=True) if bfloat16 else convolutions
        )
    if positions:
        vars(positions.conv)["forward"] = positions
    if causal_stack:
        vars(causal_stack)["forward"] = ChunkedCausalStack(causal_stack.layers)
    return True


def _check_products() -> None:
    x, weight, bias = _noise(2, 40, 64), _noise(48, 64), _noise(48)
    _check(products.linear(x, products.laid_out(weight), bias), nn.functional.linear(x, weight, bias))
    query, key, value = _noise(3, 1, 2, _OWN_ATTENTION_FROM, 16)
    stock = nn.functional.scaled_dot_product_attention(query, key, value, scale=0.25).transpose(1, 2)
    _check(_attention(None, query, key, value, None, scaling=0.25)[0], stock)


def _checked_convolutions(model: Any) -> tuple[ChunkedConvolutions | None, FourierConvolution | None]:
    """For the waveform and for the positions, where the model has such."""
    convolutions, positions = None, None
    if hasattr(model, "feature_extractor"):
        if model.config.feat_extract_activation == "gelu":
            convolutions = ChunkedConvolutions(model.feature_extractor.conv_layers)
            audio = _noise(1, convolutions.field + 5 * convolutions.hop)
            _check(convolutions(audio), model.feature_extractor(audio))
        if conv := getattr(model.encoder.pos_conv_embed, "conv", None):  # data2vec has several short ones instead
            positions, frames = FourierConvolution(conv), _noise(1, conv.in_channels, 6)
            _check(positions(frames), conv(frames))
    return convolutions, positions


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def _check(fast: Tensor, stock: Tensor) -> None:
    """Weights that have diverged are named when the model runs."""
    if stock.isfinite().all() and not (fast - stock).abs().max() <= 1e-3 * stock.abs().max():
        raise RuntimeError("they give other numbers")


def release(model: Any) -> None:
    """Free the weights, which reference cycles would keep in memory for a while."""
    for module in model.modules():
        for name in ("prepared", "forward"):
            vars(module).pop(name, None)
    model.to_empty(device="meta")


def _use_onednn_linear(model: Any) -> None:
    small = model.num_parameters() < _PACKED_UP_TO
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
            vars(module)["prepared"] = products.laid_out(module.weight) if small else None


def _use_onednn_attention(model: Any) -> None:
    if hasattr(model, "feature_extractor") and model.config._attn_implementation == "sdpa":  # these get no mask
        AttentionInterface.register(_ATTENTION, _attention)
        model.config._attn_implementation = _ATTENTION


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, **_: Any) -> Any:
    """From batch x heads x frames x width to batch x frames x heads x width. Long ones go a head at a time."""
    if query.shape[2] < _OWN_ATTENTION_FROM:
        return nn.functional.scaled_dot_product_attention(query, key, value, scale=scaling).transpose(1, 2), None
    heads = zip(*(x.flatten(0, 1).contiguous() for x in (query * scaling, key, value.mT)), strict=True)
    outputs = torch.stack([products.linear(products.linear(q, k, None).softmax(dim=-1), v, None) for q, k, v in heads])
    return outputs.view(query.shape).transpose(1, 2), None


class _Linear(nn.Linear):
    prepared: Tensor | None

    def forward(self, input: Tensor) -> Tensor:
        return products.linear(input, self.weight if self.prepared is None else self.prepared, self.bias)
