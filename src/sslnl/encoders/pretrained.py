"""From a checkpoint to an encoder on a device."""

from importlib import import_module
from typing import Any

import torch
import transformers

from sslnl.encoders.adapters import load_adapter
from sslnl.encoders.architectures import ARCHITECTURES, FEATURE_EXTRACTORS
from sslnl.encoders.checkpoint import Checkpoint
from sslnl.encoders.kernels.cpu import speed_up
from sslnl.encoders.transformer import TransformerEncoder
from sslnl.encoders.weights import load_weights, loading
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import digest


def load_encoder(
    checkpoint: Checkpoint,
    config: dict[str, Any],
    preprocessor: dict[str, Any],
    *,
    device: str | None,
    untrained_seed: int | None,
    adapter: str | None = None,
) -> TransformerEncoder:
    """The checkpoint's encoder or, given a seed, its architecture with random weights."""
    architecture = ARCHITECTURES[config["model_type"]]
    model_class = getattr(import_module(f"transformers.models.{architecture.module}"), architecture.model_class)
    target = choose_device(device)
    with loading(checkpoint.name, "settings"):
        # Naming the attention here also keeps a config from naming a kernel to download and run.
        settings = model_class.config_class.from_dict(dict(config))
        settings._attn_implementation = architecture.attention
        extractor = feature_extractor(config["model_type"], preprocessor)
    if untrained_seed is None:
        only_encoder = {"key_mapping": {r"^(model\.)?encoder\.": ""}} if architecture.input == "log_mel" else {}
        model = load_weights(model_class, checkpoint, config=settings, **only_encoder)
        if adapter:
            load_adapter(model, checkpoint, adapter)
    else:
        with loading(checkpoint.name, "settings"), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(untrained_seed)
            model = model_class(settings).float().eval()
    return on_device(TransformerEncoder(model, extractor), target, checkpoint.name)


def feature_extractor(model_type: str, settings: dict[str, Any]) -> Any:
    return getattr(transformers, FEATURE_EXTRACTORS[ARCHITECTURES[model_type].input]).from_dict(dict(settings))


def on_device(encoder: TransformerEncoder, device: torch.device, name: str, *, fast: bool = True) -> TransformerEncoder:
    move(encoder.model, device, name)
    encoder.key = digest(encoder.key, device.type)  # their arithmetic differs in the last bits
    if fast:
        speed_up(encoder.model)
    return encoder


def move(model: Any, device: torch.device, name: str) -> None:
    try:
        model.requires_grad_(False).to(device)
    except torch.OutOfMemoryError as error:
        raise SslnlError(f"{name} does not fit on the GPU. Free it, or run with --device cpu.") from error


def choose_device(name: str | None) -> torch.device:
    """The device named, or else a GPU if there is one."""
    try:
        device = torch.device(name or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SslnlError(
            f"The device {name or 'GPU'} cannot be used ({first_line(error)}). Try --device cpu."
        ) from error
    return device
