"""A transformers checkpoint to a stock model, with or without its head, and from there to a device."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from sslnl.encoders.adapters import load_adapter
from sslnl.encoders.checkpoint import Checkpoint
from sslnl.encoders.families.family import Config, Family
from sslnl.encoders.kernels.bfloat16 import lower_precision, warn_without_bfloat16
from sslnl.encoders.kernels.cpu import speed_up
from sslnl.encoders.precision import Precision, at_precision
from sslnl.encoders.transformer import TransformerEncoder
from sslnl.encoders.weights import load_weights, loading
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import digest


def untrained(name: str, family: Family, config: Config, seed: int) -> Any:
    with loading(name, "settings"), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return family.model_class()(_settings(family, config, head=False)).float().eval()


def pretrained(checkpoint: Checkpoint, family: Family, config: Config, *, head: bool, adapter: str | None) -> Any:
    with loading(checkpoint.name, "settings"):
        settings = _settings(family, config, head=head)
    if head:
        model = load_weights(
            getattr(transformers, family.head_name), checkpoint, config=settings, trust_remote_code=False
        )
    else:
        model = load_weights(family.model_class(), checkpoint, config=settings, prefix=family.prefix)
    if adapter:
        load_adapter(model, checkpoint, adapter)
    return model


def _settings(family: Family, config: Config, *, head: bool) -> Any:
    if head:
        settings = transformers.CONFIG_MAPPING[config["model_type"]].from_dict(dict(config))
    else:
        settings = family.model_class().config_class.from_dict(dict(family.encoder_config(config)))
    settings._attn_implementation = family.attention
    return settings


def feature_extractor(name: str, family: Family, settings: Config, checkpoint: Checkpoint | None = None) -> Any:
    extractor_class: Any = getattr(transformers, family.extractor_name, None)
    if family.extractor_name and (not extractor_class or getattr(extractor_class, "is_dummy", False)):
        raise SslnlError(f"{name} needs a later transformers than {transformers.__version__}. Upgrade it with pip.")
    with loading(name, "settings"):
        if checkpoint and not family.extractor_name:
            return transformers.AutoFeatureExtractor.from_pretrained(**checkpoint.location(), trust_remote_code=False)
        return extractor_class.from_dict(dict(settings))


def tokenizer_of(checkpoint: Checkpoint, adapter: str | None) -> Any:
    options: dict[str, Any] = {"target_lang": adapter} if adapter else {}
    with loading(checkpoint.name, "tokenizer"):
        if (checkpoint.read_json("tokenizer_config.json") or {}).get("do_phonemize"):  # it is needed only to encode
            options["do_phonemize"] = False
        return transformers.AutoTokenizer.from_pretrained(**checkpoint.location(), trust_remote_code=False, **options)


def on_device(
    encoder: TransformerEncoder, device: torch.device, name: str, *, kernels: bool, precision: Precision
) -> TransformerEncoder:
    move(encoder.model, device, name)
    causal_stack = encoder.family.causal_stack(encoder.model)
    kernels = kernels and os.environ.get("SSLNL_KERNELS", "").lower() != "stock"
    is_fast = kernels and speed_up(encoder.model, causal_stack, bfloat16=precision == "bfloat16")
    if kernels and device.type == "cuda":  # a CPU gains nothing by it
        encoder.use_padding()
    set_precision(encoder.model, precision, name)
    # The last bits differ with each of these.
    encoder.key = digest(encoder.key, device.type, is_fast or encoder.takes_padding, precision)
    encoder.identity = at_precision(encoder.identity, precision)
    return encoder


def set_precision(model: Any, precision: Precision, name: str) -> None:
    if precision == "float32":
        return
    warn_without_bfloat16(model.device, name)
    with _fitting(name):
        lower_precision(model)


def move(model: Any, device: torch.device, name: str) -> None:
    with _fitting(name):
        model.requires_grad_(False).to(device)


@contextmanager
def _fitting(name: str) -> Iterator[None]:
    try:
        yield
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
