"""What a fairseq checkpoint holds: its settings, wherever its version keeps them, and its tensors."""

import ast
from dataclasses import dataclass
from typing import Any, Literal

import torch

from sslnl.conversion.locate import Located
from sslnl.conversion.unpickle import load_state, plain
from sslnl.encoders.given.encoder import OTHER_MODELS
from sslnl.loaders.formats.archives import check_checksums
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import digest
from sslnl.util.wording import some

Head = Literal["pretraining", "ctc", "none"]

_ENCODERS = ("wav2vec2", "hubert")
_FINE_TUNES = ("wav2vec_ctc", "hubert_ctc")
_MAX_LAYERS = 200

# fairseq 0.12's, for what a checkpoint leaves out.
DEFAULTS: dict[str, Any] = {
    "extractor_mode": "default", "conv_feature_layers": "[(512,10,5)] + [(512,3,2)] * 4 + [(512,2,2)] * 2",
    "conv_bias": False, "encoder_layers": 12, "encoder_embed_dim": 768, "encoder_ffn_embed_dim": 3072,
    "encoder_attention_heads": 12, "activation_fn": "gelu", "layer_norm_first": False, "conv_pos": 128,
    "conv_pos_groups": 16, "quantize_targets": False, "final_dim": 0, "latent_dim": 0, "latent_vars": 320,
    "latent_groups": 2, "num_negatives": 100, "logit_temp": 0.1, "dropout": 0.1, "attention_dropout": 0.1,
    "activation_dropout": 0.0, "encoder_layerdrop": 0.0, "dropout_input": 0.0, "dropout_features": 0.0,
    "mask_prob": 0.65, "mask_length": 10, "mask_channel_prob": 0.0, "mask_channel_length": 10,
}  # fmt: skip
_OF_A_FINE_TUNE = {
    "dropout": 0.0, "attention_dropout": 0.0, "activation_dropout": 0.0, "dropout_input": 0.0, "final_dropout": 0.0,
    "layerdrop": 0.0, "apply_mask": False, "mask_prob": 0.5, "mask_length": 10, "mask_channel_prob": 0.0,
    "mask_channel_length": 10, "blank_weight": 0.0, "blank_mode": "add",
}  # fmt: skip


@dataclass(frozen=True)
class Fairseq:
    name: str  # as the user gave it
    kind: str  # wav2vec2 or hubert
    head: Head
    settings: dict[str, Any]  # of the encoder, with the defaults filled in and a fine-tune's own on top
    conv_layers: list[tuple[int, int, int]]  # width, kernel, stride
    normalise: bool
    rate: int
    updates: int | None
    run: str  # a digest of the settings that stay the same throughout a training run
    symbols: list[str] | None  # of a CTC head, where the file has them
    tensors: dict[str, torch.Tensor]
    stored: dict[str, Any]  # `args` or `cfg` as plain data, under that key; likewise `pretrained`, if one was given


def read_fairseq(file: Located, pretrained: Located | None = None) -> Fairseq:
    """`pretrained` gives the architecture of an old CTC checkpoint that lacks it."""
    state = load_state(file.path, file.name)
    try:
        return _read(file.name, state, pretrained)
    except (ValueError, TypeError, LookupError, AttributeError, SyntaxError, RecursionError) as error:
        raise SslnlError(f"{file.name}: its settings are not as fairseq writes them ({first_line(error)}).") from error


def read_weights(file: Located, pretrained: Located | None = None) -> Fairseq:
    """For when the tensors will be used. They are held to their checksums, which takes reading them all."""
    source = read_fairseq(file, pretrained)
    check_checksums(file.path, file.name)
    return source


def _read(name: str, state: dict[str, Any], pretrained: Located | None) -> Fairseq:
    stored = _stored(state)
    (whole,) = stored.values()
    of_model, task = _sections(whole)
    encoder, tuned, symbols = of_model, {}, None
    if fine_tuned := _kind(of_model) in _FINE_TUNES:
        if not (inner := of_model.get("w2v_args")):
            if pretrained is None:
                raise SslnlError(
                    f"{name} is a CTC model that does not hold its architecture. Run `sslnl convert` with --pretrained "
                    f"and the checkpoint that it was fine-tuned from (then at {of_model.get('w2v_path')})."
                )
            stored["pretrained"] = _stored(load_state(pretrained.path, pretrained.name))
            (inner,) = stored["pretrained"].values()
        encoder, its_task = _sections(inner)
        if pretrained and bool(its_task.get("normalize")) != bool(task.get("normalize")):
            raise SslnlError(f"{name} was not fine-tuned from {pretrained.name}: only one of them normalises audio.")
        tuned = _typed(of_model, _OF_A_FINE_TUNE)
        tuned["encoder_layerdrop"] = tuned["layerdrop"]
        dictionary = plain((state.get("task_state") or {}).get("target_dictionary"))
        symbols = dictionary and list(map(str, dictionary["symbols"]))
    if _kind(encoder) not in _ENCODERS:
        raise SslnlError(
            f"{name} is a fairseq model of the architecture {_kind(encoder)}. sslnl converts "
            f"{some((*_ENCODERS, *_FINE_TUNES))}. {OTHER_MODELS}"
        )
    settings = encoder | _typed(encoder, DEFAULTS) | tuned
    if not 0 < settings["encoder_layers"] <= _MAX_LAYERS:
        raise ValueError(f"encoder_layers is {settings['encoder_layers']}")
    if odd := [key for key, tensor in state["model"].items() if not (torch.is_tensor(tensor) and isinstance(key, str))]:
        raise SslnlError(f"{name} has {some(odd)} among its weights, which is no tensor that sslnl knows.")
    quantised = _kind(encoder) == "wav2vec2" and settings["quantize_targets"]
    history = plain(state.get("optimizer_history")) or [{}]
    updates = history[-1].get("num_updates")
    common, optimisation = (whole.get(section) or whole for section in ("common", "optimization"))
    return Fairseq(
        name=name,
        kind=_kind(encoder),
        head="ctc" if fine_tuned else "pretraining" if quantised else "none",
        settings=settings,
        conv_layers=_conv_layers(settings["conv_feature_layers"]),
        normalise=_typed(task, {"normalize": encoder.get("normalize") is True})["normalize"],
        rate=_typed(task, {"sample_rate": 16_000})["sample_rate"],
        updates=None if updates is None else int(updates),
        run=digest(_kind(of_model), _typed(settings, DEFAULTS), common.get("seed"), optimisation.get("lr"))[:16],
        symbols=symbols or None,
        tensors=state["model"],
        stored=stored,
    )


def _stored(state: dict[str, Any]) -> dict[str, Any]:
    """Where a file has both, fairseq goes by `args`."""
    key = "args" if state.get("args") else "cfg"
    return {key: plain(state[key])}


def _sections(whole: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's and the task's settings. The old style has them all on one level."""
    return (whole["model"], whole.get("task") or {}) if isinstance(whole.get("model"), dict) else (whole, whole)


def _kind(model: dict[str, Any]) -> str:
    return str(model.get("_name") or model.get("arch"))


def _typed(given: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    values = {key: default if given.get(key) is None else given[key] for key, default in defaults.items()}
    for key, value in values.items():
        if not isinstance(value, str if isinstance(defaults[key], str) else int | float):  # such as an unresolved ${}
            raise ValueError(f"{key} is {value!r}")
    return {key: type(defaults[key])(value) for key, value in values.items()}


def _conv_layers(expression: str) -> list[tuple[int, int, int]]:
    """fairseq evaluates this text as Python. Here it may only add and repeat lists."""

    def layers(node: ast.expr) -> Any:
        if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Add | ast.Mult):
            return ast.literal_eval(node)
        left, right = layers(node.left), layers(node.right)
        if any((side if isinstance(side, int) else len(side)) > _MAX_LAYERS for side in (left, right)):
            raise ValueError("too long")
        return left + right if isinstance(node.op, ast.Add) else left * right

    try:
        parsed = layers(ast.parse(expression.strip(), mode="eval").body)
        shapes = [(width, kernel, stride) for width, kernel, stride in parsed]
        if shapes and all(type(n) is int and n > 0 for shape in shapes for n in shape):
            return shapes
    except ValueError, TypeError, SyntaxError:
        pass
    raise ValueError(f"conv_feature_layers is {expression[:60]!r}, not a list of widths, kernels and strides")
