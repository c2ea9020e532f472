"""Linear layers and convolutions in bfloat16. Biases, norms, activations and the residual stream stay in float32.

So does attention: its logits can be large, and rounding them moves the last layer of wav2vec2-base-960h by a fifth.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from sslnl.util.progress import log

_CPU_FEATURES = ("avx512_bf16", "amx_bf16", "bf16")


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cpu":
        return any(torch.cpu.get_capabilities().get(feature) for feature in _CPU_FEATURES)
    return device.type != "cuda" or torch.cuda.get_device_capability(device) >= (8, 0)


def warn_without_bfloat16(device: torch.device, what: str) -> None:
    if not has_bfloat16(device):
        log.warning(f"This {device.type} device has no bfloat16 arithmetic, so {what} runs slower than in float32.")


class Product:
    """`multiply(x, weight) + bias`, with both factors and their product rounded to bfloat16.

    Without the hardware, torch's own bfloat16 is eight times as slow. There the rounded factors are multiplied in
    float32, which is also how the hardware sums them.
    """

    def __init__(self, multiply: Callable[[Tensor, Tensor], Tensor], weight: Tensor, bias: Tensor | None) -> None:
        self.multiply, self.weight, self.bias = multiply, weight.detach().bfloat16(), bias
        if not has_bfloat16(weight.device):
            self.weight = self.weight.float()

    def __call__(self, input: Tensor) -> Tensor:
        product = self.multiply(input.bfloat16().to(self.weight.dtype), self.weight).bfloat16()
        return product.float() if self.bias is None else product + self.bias


def lower_precision(model: nn.Module) -> None:
    """In place and for inference only. The state dict stays, and so does a module with a `forward` of its own."""
    for module in model.modules():
        if "forward" not in vars(module) and (forward := _in_bfloat16(module)):
            vars(module)["forward"] = forward


def _in_bfloat16(module: Any) -> Product | None:
    stock = type(module).forward
    if stock is nn.Linear.forward:
        return Product(nn.functional.linear, module.weight, module.bias)
    if stock is nn.Conv1d.forward and module.in_channels > 1:  # a waveform needs more than bfloat16's eight bits
        bias = None if module.bias is None else module.bias[:, None]
        return Product(partial(module._conv_forward, bias=None), module.weight, bias)
    return None
