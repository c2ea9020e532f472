"""An encoder for a model that the caller holds. That model is never changed, and never run itself."""

import copy
import itertools
import random
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from sslnl.encoders.families.registry import FAMILIES, family_of
from sslnl.encoders.given.encoder import OTHER_MODELS
from sslnl.encoders.precision import Precision
from sslnl.encoders.pretrained import choose_device, feature_extractor, on_device
from sslnl.encoders.transformer import TransformerEncoder
from sslnl.util.errors import SslnlError


def speech_encoder_in(model: Any) -> Any:
    """The encoder itself, inside whatever head or wrapper."""
    modules = model.modules() if isinstance(model, nn.Module) else ()
    classes = {family.class_name for family in FAMILIES.values()}
    encoders = [module for module in modules if classes & {kind.__name__ for kind in type(module).__mro__}]
    if len(encoders) != 1:
        raise SslnlError(
            f"The {type(model).__name__} holds {len(encoders) or 'no'} speech encoders that sslnl knows. {OTHER_MODELS}"
        )
    if any(
        p.is_meta or not p.numel() or type(p.data) is not torch.Tensor or not p.is_floating_point()
        for p in encoders[0].parameters()
    ):
        raise SslnlError(
            "The model's weights are sharded, offloaded or quantized. Save it whole, and give that folder."
        )
    return encoders[0]


def config_of(encoder: Any) -> dict[str, Any]:
    _count_blocks(config := copy.deepcopy(encoder.config), encoder)
    return config.to_dict()


def _count_blocks(config: Any, encoder: Any) -> None:
    """The caller may have cut some off."""
    if blocks := family_of(config.model_type).blocks(encoder):
        config.num_hidden_layers = len(blocks)


def encoder_of(
    base: Any, preprocessor: dict[str, Any], *, device: str | None, cached: bool, precision: Precision
) -> TransformerEncoder:
    """A float32 twin in evaluation mode, which shares the weights' memory where it can.

    The cache knows a model by its weights and config. One with hooks or swapped modules is run as it
    is, and nothing of it is cached.
    """
    family = family_of(base.config.model_type)
    twin = copy.deepcopy(base, _shared_tensors(base)).eval()
    vars(twin).pop("forward", None)  # accelerate's wrapper for mixed precision
    twin._compiled_call_impl = None
    twin.config._attn_implementation = family.attention
    stock = _is_stock(twin)
    _count_blocks(twin.config, twin)
    encoder = TransformerEncoder(twin, feature_extractor("The model", family, preprocessor))
    if not (stock and cached):
        encoder.key, encoder.cached = uuid.uuid4().hex, False
    if not stock:  # the caller's code may not bear threads
        encoder.identity, encoder.side_by_side = encoder.key, False
    return on_device(
        encoder, choose_device(device or str(twin.device)), "The model", kernels=stock, precision=precision
    )


@contextmanager
def random_state_kept() -> Iterator[None]:
    """transformers draws numbers for layer drop even in evaluation mode."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def _shared_tensors(model: nn.Module) -> dict[int, Any]:
    """For `deepcopy`: what to take in place of each tensor."""
    loose = (value for module in model.modules() for value in vars(module).values() if torch.is_tensor(value))
    shared: dict[int, Any] = {
        id(tensor): tensor.detach().float() if tensor.is_floating_point() else tensor.detach()
        for tensor in itertools.chain(model.buffers(), loose)
    }
    return shared | {id(p): nn.Parameter(p.detach().float(), requires_grad=False) for p in model.parameters()}


def _is_stock(model: Any) -> bool:
    hooks = (hook for m in model.modules() for hook in (*m._forward_hooks.values(), *m._forward_pre_hooks.values()))
    own_hooks = any(not getattr(hook, "__module__", "").startswith("transformers.") for hook in hooks)
    own_code = any(
        "forward" in vars(module) or not type(module).__module__.startswith(("torch.", "transformers."))
        for module in model.modules()
    )
    if own_hooks or own_code:
        return False
    with torch.device("meta"):
        return _outline(model) == _outline(type(model)(copy.deepcopy(model.config)))


def _outline(model: nn.Module) -> list[tuple[str, str, dict[str, float]]]:
    """Each module's name, class and plain numbers, such as an attention's scaling."""
    return [
        (
            name,
            type(module).__name__,
            {k: v for k, v in vars(module).items() if type(v) in (int, float) and k[0] != "_"},
        )
        for name, module in model.named_modules()
    ]
