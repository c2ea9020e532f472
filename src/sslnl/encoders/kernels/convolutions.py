"""wav2vec2's convolutions with less arithmetic, for inference on a CPU. Inputs are time x channels."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sslnl.encoders.families.wav2vec2 import hop_and_field
from sslnl.encoders.kernels import products
from sslnl.encoders.kernels.bfloat16 import Product

_CHUNK_FRAMES = 64  # and under twice as many: few enough that the widest activations stay in the CPU's cache

# Winograd's F(4, 2): four outputs of a two-tap filter from five products, at the points 0, 1, -1, 2 and infinity.
_TILE = 4
_POWERS = {n: np.vstack([np.vander([0, 1, -1, 2], n, increasing=True), np.eye(n)[-1]]) for n in (2, _TILE, _TILE + 1)}
_OF_TAPS, _TO_OUTPUTS, _OF_INPUTS = (
    torch.from_numpy(matrix.astype(np.float32, order="C"))
    for matrix in (_POWERS[2], _POWERS[_TILE].T, np.linalg.inv(_POWERS[_TILE + 1]).T)
)

_Step = Callable[..., Tensor]  # a convolution of x, with GELU if gelu=


class ChunkedConvolutions(nn.Module):
    """The feature encoder as matrix products, a second or so of audio at a time."""

    def __init__(self, conv_layers: Any, *, bfloat16: bool = False) -> None:
        super().__init__()
        self.conv_layers = conv_layers
        convs = [layer.conv for layer in conv_layers]
        self.hop, self.field = hop_and_field([c.kernel_size[0] for c in convs], [c.stride[0] for c in convs])
        self.prepared = [_step(conv, bfloat16=bfloat16 and conv.in_channels > 1) for conv in convs]

    def forward(self, batch: Tensor) -> Tensor:
        return torch.stack([self._frames(audio[:, None]) for audio in batch]).mT

    def _frames(self, audio: Tensor) -> Tensor:
        steps, norms = list(self.prepared), [getattr(layer, "layer_norm", None) for layer in self.conv_layers]
        if isinstance(norms[0], nn.GroupNorm):  # only ever on the first layer
            steps[0], norms[0] = _with_group_norm(self.conv_layers[0].conv, norms[0], audio), None

        frames, chunks = (len(audio) - self.field) // self.hop + 1, []
        size = math.ceil(frames / max(1, frames // _CHUNK_FRAMES))
        for start in range(0, frames * self.hop, size * self.hop):
            x = audio[start : start + (size - 1) * self.hop + self.field]
            for step, norm in zip(steps, norms, strict=True):
                x = step(x, gelu=True) if norm is None else nn.functional.gelu(norm(step(x, gelu=False)))
            chunks.append(x)
        return torch.cat(chunks)


class FourierConvolution:
    """What the positional convolution computes with its long kernel, from the spectra of overlapping blocks."""

    def __init__(self, conv: nn.Conv1d) -> None:
        self.conv, self.size = conv, conv.kernel_size[0] * 3 // 2
        spectra = torch.fft.rfft(conv.weight.detach().flip(-1), self.size).unflatten(0, (conv.groups, -1))
        self.spectra = spectra.permute(3, 0, 2, 1).contiguous()  # frequency x group x in x out

    def __call__(self, batch: Tensor) -> Tensor:
        (taps,), padding = self.conv.kernel_size, int(self.conv.padding[0])
        length, step = batch.shape[-1] + 2 * padding - taps + 1, self.size - taps + 1
        blocks = nn.functional.pad(batch, (padding, padding + -length % step)).unfold(-1, self.size, step)
        spectra = torch.fft.rfft(blocks.transpose(1, 2)).flatten(0, 1).unflatten(1, (self.conv.groups, -1))
        filtered = (spectra.permute(3, 1, 0, 2).contiguous() @ self.spectra).permute(2, 1, 3, 0).flatten(1, 2)
        blocks = torch.fft.irfft(filtered, self.size)[..., taps - 1 :].unflatten(0, (len(batch), -1))
        output = blocks.transpose(1, 2).flatten(2)[..., :length]
        return output if self.conv.bias is None else output + self.conv.bias[:, None]


def _step(conv: nn.Conv1d, *, bfloat16: bool) -> _Step:
    if bfloat16:
        return partial(_rounded, conv, Product(nn.functional.linear, _matrix(conv), conv.bias))
    if (conv.kernel_size, conv.stride) == ((3,), (2,)) and not products.BY_ONEDNN:
        taps = conv.weight.detach().permute(2, 1, 0)
        return partial(_winograd, torch.tensordot(_OF_TAPS, taps[::2], 1), taps[1].contiguous(), conv.bias)
    return partial(_direct, conv, products.laid_out(_matrix(conv)), conv.bias)


def _direct(conv: nn.Conv1d, matrix: Tensor, bias: Tensor | None, x: Tensor, *, gelu: bool) -> Tensor:
    return products.linear(_patches(x, conv), matrix, bias, gelu=gelu)


def _rounded(conv: nn.Conv1d, product: Product, x: Tensor, *, gelu: bool) -> Tensor:
    y = product(_patches(x.bfloat16(), conv))
    return torch.ops.aten.gelu_(y) if gelu else y


def _winograd(outer: Tensor, middle: Tensor, bias: Tensor | None, x: Tensor, *, gelu: bool) -> Tensor:
    """Three taps at a stride of two. The outer taps see the even frames, so nine products do the work of twelve."""
    length, even = (len(x) - 1) // 2, x[::2]
    whole = length // _TILE
    tiles = x.new_empty(whole + 1, _TILE + 1, x.shape[1])
    if whole:
        torch.matmul(_OF_INPUTS, even.unfold(0, _TILE + 1, _TILE).mT, out=tiles[:whole])
    rest = even[whole * _TILE :]
    tiles[whole] = _OF_INPUTS[:, : len(rest)] @ rest
    y = (_TO_OUTPUTS @ (tiles.transpose(0, 1) @ outer).transpose(0, 1)).flatten(0, 1)[:length]
    y.addmm_(x[1 : 2 * length : 2], middle)
    if bias is not None:
        y += bias
    return torch.ops.aten.gelu_(y) if gelu else y


def _matrix(conv: nn.Conv1d) -> Tensor:
    return conv.weight.detach().mT.flatten(1).contiguous()


def _patches(x: Tensor, conv: nn.Conv1d) -> Tensor:
    """What each output frame of a convolution sees, as a row."""
    channels = x.shape[1]
    return x.flatten().unfold(0, conv.kernel_size[0] * channels, conv.stride[0] * channels)


def _with_group_norm(conv: nn.Conv1d, norm: nn.GroupNorm, audio: Tensor) -> _Step:
    """The convolution whose weights and bias give the normalised output at once.

    Each channel is normalised over the whole recording. It is linear in the patches, so its mean and
    variance follow from theirs, and the convolution's own bias cancels.
    """
    patches, matrix = _patches(audio, conv).double(), _matrix(conv).double()
    variance = (matrix @ torch.cov(patches.T, correction=0) * matrix).sum(dim=1)
    scaled = matrix * (norm.weight * torch.rsqrt(variance + norm.eps))[:, None]
    return partial(_direct, conv, scaled.float(), (norm.bias - scaled @ patches.mean(dim=0)).float())
