"""Loading a transformers checkpoint whole or not at all, and the digest of what was loaded."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import safe_open
from transformers.utils import logging as transformers_logging

from sslnl.encoders.checkpoint import Checkpoint
from sslnl.loaders.formats.archives import check_checksums
from sslnl.loaders.formats.torch_files import is_legacy, load_tensors
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.wording import some

# Absent from many checkpoints, and never used on the way to a hidden state.
_UNUSED = ("masked_spec_embed", "pooler.")
_OF_AN_XVECTOR_HEAD = ("feature_extractor.weight", "feature_extractor.bias")  # named like the convolutions
_CHECK_THE_FILES = "Check that its files are whole and, for a Hub model, that the network is up."


def load_weights(model_class: Any, checkpoint: Checkpoint, *, prefix: str = "", **options: Any) -> Any:
    """The model in float32 and evaluation mode. No code from the checkpoint runs, and no weight is made up.

    `prefix` is a pattern for the start of its tensors' names, where it is a part of a larger model. Then only the
    shards with those tensors are fetched, and only those tensors are read.
    """
    # Otherwise a repo with only pytorch_model.bin sets off a conversion job on the Hub.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    source: dict[str, Any]
    if prefix and (tensors := _tensors_under(prefix, checkpoint)):
        source = {"pretrained_model_name_or_path": None, "state_dict": tensors}
    else:
        source = _legacy_weights(checkpoint) or checkpoint.location()
        source |= {"key_mapping": {f"^{prefix}": ""}} if prefix else {}
    with loading(checkpoint.name, "weights"):
        if "state_dict" in source and hasattr(model_class, "_model_mapping"):  # an Auto class takes only a path
            model_class = model_class._model_mapping[type(options["config"])]
        model, report = model_class.from_pretrained(
            **source,
            dtype=torch.float32,
            weights_only=True,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **options,
        )
    if not any(checkpoint.folder.glob("model*.safetensors")):
        for path in checkpoint.folder.glob("pytorch_model*.bin"):
            check_checksums(path, f"{checkpoint.name}: {path.name}")
    misfits = sorted(key for key, *_ in report["mismatched_keys"])
    missing = sorted(key for key in report["missing_keys"] if not _is_unused(key))
    # A config with too few blocks, or without a norm or a bias, would drop weights and still run.
    parts = tuple(f"{name}." for name, _ in model.base_model.named_children())
    unexpected = {key.removeprefix(f"{model.base_model_prefix}.") for key in report["unexpected_keys"]}
    # Older versions of transformers also saved buffers that are computed from the config.
    extra = sorted(
        key
        for key in unexpected - dict(model.base_model.named_buffers()).keys()
        if key.startswith(parts) and not _is_unused(key) and key not in _OF_AN_XVECTOR_HEAD
    )
    for keys, fault in ((misfits, "have the wrong shape"), (missing, "are missing"), (extra, "have no place")):
        if keys:
            raise SslnlError(
                f"{checkpoint.name}: the weights do not fit config.json: {len(keys)} of them {fault} "
                f"({some(keys, 3)}). Use the config that was saved with these weights."
            )
    return model.eval()


def _legacy_weights(checkpoint: Checkpoint) -> dict[str, Any]:
    """The arguments of `from_pretrained` for a pytorch_model.bin in the format that transformers cannot load safely."""
    if any(name.startswith("model.safetensors") for name in checkpoint.names()):
        return {}
    if not ((path := checkpoint.file("pytorch_model.bin")) and is_legacy(path)):
        return {}
    with loading(checkpoint.name, "weights"):
        return {"pretrained_model_name_or_path": None, "state_dict": load_tensors(path)}


def _tensors_under(prefix: str, checkpoint: Checkpoint) -> dict[str, torch.Tensor]:
    """By their names without the prefix. There are none where the checkpoint is not in safetensors."""
    tensors: dict[str, torch.Tensor] = {}
    for name in checkpoint.safetensors_with(prefix):
        if not (path := checkpoint.file(name)):
            raise SslnlError(f"{checkpoint.name} lacks {name}, which holds its encoder. Fetch or copy it again.")
        with loading(checkpoint.name, "weights"), safe_open(path, "pt") as file:
            matches = filter(None, (re.match(prefix, key) for key in file.offset_keys()))
            tensors |= {match.string[match.end() :]: file.get_tensor(match.string) for match in matches}
    return tensors


def _is_unused(name: str) -> bool:
    return name.startswith(_UNUSED) or name.endswith(".masked_spec_embed")


def weights_digest(model: torch.nn.Module) -> str:
    """The SHA-256 of the loaded tensors, whatever file format they came from."""
    hashed = hashlib.sha256()
    for name, tensor in sorted(model.state_dict().items()):
        if not _is_unused(name):
            hashed.update(f"{name} {tuple(tensor.shape)} {tensor.dtype}".encode())
            hashed.update(tensor.cpu().contiguous().numpy().data)
    return hashed.hexdigest()


@contextmanager
def loading(name: str, what: str, remedy: str = _CHECK_THE_FILES) -> Iterator[None]:
    """Silence transformers' reports, and turn whatever it raises into one message."""
    try:
        with quietly():
            yield
    except Exception as error:  # each file format fails with types of its own
        raise SslnlError(f"{name}: its {what} cannot be loaded ({first_line(error)}). {remedy}") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' reports and bars."""
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    hook = transformers_logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        transformers_logging.set_tqdm_hook(hook)
