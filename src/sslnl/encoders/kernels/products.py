"""Matrix products on an x86 CPU, by the library that is faster there."""

import torch
from torch import Tensor, nn

# On AMD processors, oneDNN is twice as fast as torch's default with AVX-512, and a tenth slower without.
BY_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()


def laid_out(weight: Tensor) -> Tensor:
    """The weight as `linear` takes it best."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 512) if BY_ONEDNN else weight


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> Tensor:
    if BY_ONEDNN:
        after: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
        return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, *after)
    y = nn.functional.linear(x, weight, bias)
    return torch.ops.aten.gelu_(y) if gelu else y
