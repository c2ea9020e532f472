"""What fairseq computes, from its own tensors and settings. It shares nothing with the mapping that it checks."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from sslnl.conversion.checkpoint import Fairseq

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    **dict.fromkeys(("gelu_accurate", "gelu_fast"), partial(F.gelu, approximate="tanh")),
    "relu": F.relu,
    "relu_squared": lambda x: F.relu(x) ** 2,
    "tanh": torch.tanh,
    "linear": lambda x: x,
}


@torch.inference_mode()
def reference_outputs(model: Fairseq, audio: Tensor) -> dict[str, Tensor]:
    """Frames by dimensions for every layer, the encoder's `output`, and the heads."""
    settings = model.settings
    tensors = {name.removeprefix("w2v_encoder.").removeprefix("w2v_model."): t for name, t in model.tensors.items()}

    def pair(name: str) -> tuple[Tensor, Tensor | None]:
        bias = tensors.get(f"{name}.bias")
        return tensors[f"{name}.weight"].float(), None if bias is None else bias.float()

    def linear(x: Tensor, name: str) -> Tensor:
        return F.linear(x, *pair(name))

    def norm(x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *pair(name))

    def attention(x: Tensor, block: str) -> Tensor:
        heads = settings["encoder_attention_heads"]
        q, k, v = (linear(x, f"{block}.self_attn.{p}_proj").unflatten(1, (heads, -1)).transpose(0, 1) for p in "qkv")
        mixed = torch.softmax(q @ k.mT / q.shape[-1] ** 0.5, dim=-1) @ v
        return linear(mixed.transpose(0, 1).flatten(1), f"{block}.self_attn.out_proj")

    def feed_forward(x: Tensor, block: str) -> Tensor:
        return linear(_ACTIVATIONS[settings["activation_fn"]](linear(x, f"{block}.fc1")), f"{block}.fc2")

    x = audio[None]
    for i, (width, _, stride) in enumerate(model.conv_layers):
        conv = f"feature_extractor.conv_layers.{i}"
        x = F.conv1d(x, *pair(f"{conv}.0"), stride=stride)
        if settings["extractor_mode"] == "layer_norm":
            x = norm(x.T, f"{conv}.2.1").T
        elif i == 0:
            x = F.group_norm(x[None], width, *pair(f"{conv}.2"))[0]
        x = F.gelu(x)
    outputs = {"CNN": (x := norm(x.T, "layer_norm"))}
    if x.shape[1] != settings["encoder_embed_dim"]:
        x = linear(x, "post_extract_proj")

    length, direction, bias = (
        tensors[f"encoder.pos_conv.0.{part}"].float() for part in ("weight_g", "weight_v", "bias")
    )
    kernel = length * direction / direction.norm(dim=(0, 1), keepdim=True)
    x = x + F.gelu(
        F.conv1d(x.T, kernel, bias, padding=settings["conv_pos"] // 2, groups=settings["conv_pos_groups"]).T[: len(x)]
    )
    pre_norm = settings["layer_norm_first"]
    outputs["embeds"] = x = x if pre_norm else norm(x, "encoder.layer_norm")
    for i in range(settings["encoder_layers"]):
        block = f"encoder.layers.{i}"
        for part, its_norm in (
            (attention, f"{block}.self_attn_layer_norm"),
            (feed_forward, f"{block}.final_layer_norm"),
        ):
            x = x + part(norm(x, its_norm), block) if pre_norm else norm(x + part(x, block), its_norm)
        outputs[f"T{i + 1}"] = x
    outputs["output"] = x = norm(x, "encoder.layer_norm") if pre_norm else x

    if model.head == "pretraining":
        groups = settings["latent_groups"]
        codes = linear(outputs["CNN"], "quantizer.weight_proj").unflatten(1, (groups, -1)).argmax(dim=-1)
        chosen = tensors["quantizer.vars"].float()[0].unflatten(0, (groups, -1))[torch.arange(groups), codes]
        outputs |= {"final_proj": linear(x, "final_proj"), "project_q": linear(chosen.flatten(1), "project_q")}
    if model.head == "ctc":
        logits = linear(x, "proj")
        if settings["blank_weight"]:
            logits[:, 0] = settings["blank_weight"] + (logits[:, 0] if settings["blank_mode"] == "add" else 0)
        outputs["log_probabilities"] = logits.log_softmax(dim=-1)
    return outputs
