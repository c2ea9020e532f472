"""fairseq's tensors -> those of a transformers model. Each is mapped, or is a known extra."""

import re
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from sslnl.conversion.checkpoint import Fairseq
from sslnl.conversion.config import class_name, transformers_config
from sslnl.encoders.weights import loading
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

ENCODER_IN_CTC = "w2v_encoder.w2v_model."
_CONV, _BLOCK = r"(feature_extractor\.conv_layers\.\d+)", r"(encoder\.layers\.\d+)"
_POSITIONS = "encoder.pos_conv_embed.conv"
_ENCODER = {
    "mask_emb": "masked_spec_embed",
    rf"{_CONV}\.0\.(\w+)": r"\1.conv.\2",
    rf"{_CONV}\.2(?:\.1)?\.(\w+)": r"\1.layer_norm.\2",
    r"layer_norm\.(\w+)": r"feature_projection.layer_norm.\1",
    r"post_extract_proj\.(\w+)": r"feature_projection.projection.\1",
    r"encoder\.pos_conv\.0\.weight_g": f"{_POSITIONS}.parametrizations.weight.original0",
    r"encoder\.pos_conv\.0\.weight_v": f"{_POSITIONS}.parametrizations.weight.original1",
    r"encoder\.pos_conv\.0\.bias": f"{_POSITIONS}.bias",
    r"encoder\.layer_norm\.\w+": r"\g<0>",
    rf"{_BLOCK}\.self_attn\.(.+)": r"\1.attention.\2",
    rf"{_BLOCK}\.self_attn_layer_norm\.(\w+)": r"\1.layer_norm.\2",
    rf"{_BLOCK}\.fc1\.(\w+)": r"\1.feed_forward.intermediate_dense.\2",
    rf"{_BLOCK}\.fc2\.(\w+)": r"\1.feed_forward.output_dense.\2",
    rf"{_BLOCK}\.final_layer_norm\.\w+": r"\g<0>",
}
_HEADS = {
    "pretraining": {
        r"quantizer\.vars": "quantizer.codevectors",
        r"(quantizer\.weight_proj|project_q)\.(weight|bias)": r"\g<0>",
        r"final_proj\.(\w+)": r"project_hid.\1",
    },
    "ctc": {r"w2v_encoder\.proj\.(\w+)": r"lm_head.\1"},
    "none": {},
}
# Pre-training heads that the model's class has no place for: HuBERT's, or those left in a fine-tune.
_EXTRAS = re.compile(
    r"label_embs_concat|quantizer\.vars|(final_proj|project_q|quantizer\.weight_proj|target_glu\.0)\.\w+"
)


@dataclass(frozen=True)
class Converted:
    model: Any  # its tensors are the checkpoint's own, not copies, where those are float32
    dropped: list[str]
    changes: list[str]  # what was done besides renaming


def converted(source: Fairseq) -> Converted:
    config, model_class = transformers_config(source), getattr(transformers, class_name(source))
    with (
        loading(source.name, "settings", "They do not make a model."),
        torch.device("meta"),
        torch.random.fork_rng(devices=[]),
    ):
        model = model_class(model_class.config_class.from_dict(config | {"dtype": "float32"}))
    places = {name: tensor.shape for name, tensor in model.state_dict().items()}
    prefix = "" if source.head == "none" else f"{source.kind}."

    tensors: dict[str, torch.Tensor] = {}
    dropped: list[str] = []
    unknown: list[str] = []
    for name, tensor in source.tensors.items():
        inner = name.removeprefix(ENCODER_IN_CTC)
        target = _renamed(name, _HEADS[source.head]) or prefix + _renamed(inner, _ENCODER)
        if target in places and target not in tensors:
            if tensor.shape != places[target]:
                raise SslnlError(
                    f"{source.name}: {name} has the shape {list(tensor.shape)}, but its settings ask for "
                    f"{list(places[target])}."
                    + " Is --pretrained the right checkpoint?"
                    * ("pretrained" in source.stored)
                )
            tensors[target] = tensor.detach().float().contiguous()
        else:
            (dropped if source.head != "pretraining" and _EXTRAS.fullmatch(inner) else unknown).append(name)
    if unknown:
        raise SslnlError(
            f"{source.name} has tensors that transformers' {class_name(source)} has no place for: {some(unknown)}. "
            "Was it trained with a fork of fairseq?"
        )
    changes = _fill_in(source, tensors, prefix)
    if missing := sorted(places.keys() - tensors.keys()):
        raise SslnlError(f"{source.name} lacks the tensors for {some(missing)}. Give a whole checkpoint.")
    model.load_state_dict(tensors, assign=True)
    return Converted(model.eval(), dropped, changes)


def _renamed(name: str, rules: dict[str, str]) -> str:
    return next((match.expand(new) for old, new in rules.items() if (match := re.fullmatch(old, name))), "")


def _fill_in(source: Fairseq, tensors: dict[str, torch.Tensor], prefix: str) -> list[str]:
    """What fairseq does without a tensor, and transformers can only do with one."""
    changes, settings = [], source.settings
    projection = f"{prefix}feature_projection.projection"
    if (width := source.conv_layers[-1][0]) == settings["encoder_embed_dim"] and f"{projection}.weight" not in tensors:
        tensors |= {f"{projection}.weight": torch.eye(width), f"{projection}.bias": torch.zeros(width)}
        changes.append("The convolutions are as wide as the blocks, so the projection between them is the identity.")
    if settings.get("blank_weight") and {"lm_head.weight", "lm_head.bias"} <= tensors.keys():
        weight, bias = tensors["lm_head.weight"].clone(), tensors["lm_head.bias"].clone()
        if settings["blank_mode"] == "set":
            weight[0], bias[0] = 0, 0
        bias[0] += settings["blank_weight"]
        tensors |= {"lm_head.weight": weight, "lm_head.bias": bias}
        changes.append("blank_weight is folded into the CTC head.")
    return changes
