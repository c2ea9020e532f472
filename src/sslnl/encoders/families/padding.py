"""Waveforms of unequal lengths in one forward pass of a wav2vec2-like model, each with the frames it has alone.

An attention mask is not enough. A group norm would take the padding into its mean and variance, and a convolution
among the blocks would see it.
"""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

# WavLM passes torch two masks of different types.
warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask", UserWarning)


def run_padded(model: Any, waveforms: list[Tensor], n_frames: Sequence[int]) -> None:
    """The model must make no other pass meanwhile."""
    first, n_samples = model.feature_extractor.conv_layers[0], list(map(len, waveforms))
    is_padding = ~_mask(n_frames, model.device)[:, None]
    with ExitStack() as stack:
        if isinstance(norm := getattr(first, "layer_norm", None), nn.GroupNorm):
            lengths = [(n - first.conv.kernel_size[0]) // first.conv.stride[0] + 1 for n in n_samples]
            stack.enter_context(norm.register_forward_hook(partial(_normalise_each, lengths)))
        for module in model.encoder.modules():
            if isinstance(module, nn.Conv1d):
                stack.enter_context(module.register_forward_pre_hook(lambda _, x: x[0].masked_fill(is_padding, 0)))
        batch = nn.utils.rnn.pad_sequence(waveforms, batch_first=True).to(model.device)
        model(batch, attention_mask=_mask(n_samples, model.device).long())


def _mask(lengths: Sequence[int], device: torch.device) -> Tensor:
    return torch.arange(max(lengths), device=device) < torch.tensor(lengths, device=device)[:, None]


def _normalise_each(lengths: Sequence[int], norm: nn.GroupNorm, inputs: tuple[Tensor], output: Tensor) -> None:
    for row, length in enumerate(lengths):
        output[row, :, :length] = norm.forward(inputs[0][row : row + 1, :, :length])[0]
