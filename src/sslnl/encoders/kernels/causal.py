"""A stack of causal convolutions, a second or so at a time."""

import math
from typing import Any

import torch
from torch import Tensor, nn


class ChunkedCausalStack:
    """The stock modules, whose first activations are so large that allocating them takes as long as computing them.

    The last strided convolution and what follows have large weights and few frames, so they take all frames at once.
    """

    def __init__(self, layers: nn.ModuleList, chunk_samples: int = 24_000) -> None:
        last = max(i for i, layer in enumerate(layers) if any(conv.stride[0] > 1 for conv in _convolutions(layer)))
        self.first, self.rest = nn.Sequential(*layers[:last]), nn.Sequential(*layers[last:])
        self.hop, heard = 1, 0
        for conv in _convolutions(self.first):
            heard += (conv.kernel_size[0] - 1) * conv.dilation[0] * self.hop
            self.hop *= conv.stride[0]
        self.context, self.chunk = (math.ceil(n / self.hop) * self.hop for n in (heard, chunk_samples))

    def __call__(self, audio: Tensor, **_: Any) -> Tensor:
        chunks = []
        for start in range(0, audio.shape[-1], self.chunk):
            context = min(start, self.context)
            chunks.append(self.first(audio[..., start - context : start + self.chunk])[..., context // self.hop :])
        return self.rest(torch.cat(chunks, dim=-1))


def _convolutions(module: nn.Module) -> list[nn.Conv1d]:
    return [part for part in module.modules() if isinstance(part, nn.Conv1d)]
