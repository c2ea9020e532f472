"""Checkpoints with an adapter for each language, as MMS has. Their own weights hold one, mostly the English."""

import re
from collections.abc import Sequence
from typing import Any

from sslnl.encoders.checkpoint import Checkpoint
from sslnl.loaders.formats.torch_files import load_tensors
from sslnl.loaders.languages import iso_codes
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

_FILE = re.compile(r"adapter\.(.+)\.(?:safetensors|bin)")


def adapter_languages(checkpoint: Checkpoint, config: dict[str, Any]) -> tuple[str, ...]:
    if not config.get("adapter_attn_dim"):
        return ()
    return tuple(sorted({match[1] for name in checkpoint.names() if (match := _FILE.fullmatch(name))}))


def choose_adapter(model: str, adapters: Sequence[str], language: str) -> str:
    """The one of this name, or else the only one of this language, however that is named."""
    if language in adapters:
        return language
    if not language:
        raise SslnlError(
            f"{model} has an adapter for each language ({some(adapters)}), and these data are not known to be in "
            "one language. Give --language, such as nl."
        )
    codes = iso_codes(language)
    matches = [name for name in adapters if name.partition("-")[0] in codes]
    if len(matches) != 1:
        fault = "several adapters" if matches else "no adapter"
        raise SslnlError(f"{model} has {fault} for {language}. Give --language one of {some(matches or adapters)}.")
    return matches[0]


def load_adapter(model: Any, checkpoint: Checkpoint, language: str) -> None:
    """Into a bare encoder, or into a CTC model with that language's head. transformers does only the latter."""
    import torch  # these take seconds
    from safetensors.torch import load_file

    from sslnl.encoders.weights import loading

    path = checkpoint.file(f"adapter.{language}.safetensors") or checkpoint.file(f"adapter.{language}.bin")
    with loading(checkpoint.name, f"adapter for {language}"):
        assert path
        tensors = load_file(path) if path.suffix == ".safetensors" else load_tensors(path)
        tensors = {name.removeprefix(f"{model.base_model_prefix}."): tensor for name, tensor in tensors.items()}
        head = {name.removeprefix("lm_head."): tensors.pop(name) for name in list(tensors) if "lm_head." in name}
        if tensors.keys() != {name for name in model.base_model.state_dict() if ".adapter_layer." in name}:
            raise ValueError("its tensors are not those of the model's adapters")
        model.base_model.load_state_dict(tensors, strict=False)
        if hasattr(model, "lm_head"):
            model.config.vocab_size, width = head["weight"].shape
            model.lm_head = torch.nn.utils.skip_init(torch.nn.Linear, width, model.config.vocab_size)
            model.lm_head.load_state_dict(head)
