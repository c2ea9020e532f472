"""Checkpoints with random weights, laid out as fairseq saves them."""

import argparse

import numpy as np
import torch

LETTERS = ["|", "a", "m", "n", "ë", "'"]
TINY = {
    "conv_feature_layers": "[(8, 10, 5)] + [(8, 3, 2)] * 4 + [(12,2,2)] * 2",
    "encoder_layers": 2, "encoder_embed_dim": 16, "encoder_ffn_embed_dim": 20, "encoder_attention_heads": 2,
    "conv_pos": 6, "conv_pos_groups": 2, "quantize_targets": True, "final_dim": 10,
    "latent_vars": 5, "latent_groups": 2,
}  # fmt: skip


def random_settings(seed):
    rng = np.random.default_rng(seed)

    def one_of(*values):
        return values[rng.integers(len(values))]

    return {
        "conv_feature_layers": one_of(
            TINY["conv_feature_layers"], "[(6, 8, 4)] * 2 + 2 * [(24, 4, 4)]", "[[24, 40, 20]]"
        ),
        "encoder_layers": one_of(1, 3, 11),
        "encoder_embed_dim": one_of(12, 24),
        "encoder_attention_heads": one_of(1, 3),
        "extractor_mode": one_of("default", "layer_norm"),
        "layer_norm_first": one_of(True, False),
        "conv_bias": one_of(True, False),
        "activation_fn": ("gelu", "relu", "gelu_accurate", "tanh", "gelu_fast", "linear", "gelu")[seed % 7],
        "conv_pos": one_of(5, 8),
        "conv_pos_groups": one_of(1, 3),
        "quantize_targets": one_of(True, True, False),
        "final_dim": one_of(0, 6),
        "latent_dim": one_of(0, 18),
        "latent_groups": one_of(1, 2, 3),
        "mask_prob": one_of(0.0, 0.65),
    }


def shapes_of(own, heads):
    width, shapes, before = own["encoder_embed_dim"], {}, 1

    def linear(name, rows, columns):
        shapes.update({f"{name}.weight": (rows, columns), f"{name}.bias": (rows,)})

    def norm(name, size):
        shapes.update({f"{name}.weight": (size,), f"{name}.bias": (size,)})

    for i, (channels, kernel, _) in enumerate(eval(own["conv_feature_layers"])):
        conv = f"feature_extractor.conv_layers.{i}"
        shapes[f"{conv}.0.weight"], before = (channels, before, kernel), channels
        shapes.update({f"{conv}.0.bias": (channels,)} if own.get("conv_bias") else {})
        if own.get("extractor_mode") == "layer_norm":
            norm(f"{conv}.2.1", channels)
        elif i == 0:
            norm(f"{conv}.2", channels)
    norm("layer_norm", before), norm("encoder.layer_norm", width)
    if before != width:
        linear("post_extract_proj", width, before)
    shapes |= {
        "mask_emb": (width,),
        "encoder.pos_conv.0.bias": (width,),
        "encoder.pos_conv.0.weight_g": (1, 1, own["conv_pos"]),
    }
    shapes["encoder.pos_conv.0.weight_v"] = width, width // own["conv_pos_groups"], own["conv_pos"]
    for block in (f"encoder.layers.{i}" for i in range(own["encoder_layers"])):
        for part in ("q", "k", "v", "out"):
            linear(f"{block}.self_attn.{part}_proj", width, width)
        (
            linear(f"{block}.fc1", own["encoder_ffn_embed_dim"], width),
            linear(f"{block}.fc2", width, own["encoder_ffn_embed_dim"]),
        )
        norm(f"{block}.self_attn_layer_norm", width), norm(f"{block}.final_layer_norm", width)
    final = own["final_dim"] or width
    if heads:
        linear("final_proj", final, width)
    if heads == "wav2vec2" and own["quantize_targets"]:
        latent, codes = own.get("latent_dim") or final, own["latent_vars"] * own["latent_groups"]
        shapes["quantizer.vars"] = 1, codes, latent // own["latent_groups"]
        linear("quantizer.weight_proj", codes, before), linear("project_q", final, latent)
    elif heads == "wav2vec2":
        linear("project_q", final, before)
    return shapes


def checkpoint(kind="wav2vec2", *, ctc=None, old=False, updates=8, seed=0, normalise=False, **settings):
    """What `torch.save` gets. `ctc` is a dict of a fine-tune's own settings."""
    own = TINY | settings
    shapes = shapes_of(own, None if ctc is not None else kind)
    if kind == "hubert":
        own = {key: value for key, value in own.items() if not key.startswith(("latent", "quantize"))} | {
            "label_rate": 50.0
        }
    task = {
        "_name": "hubert_pretraining" if kind == "hubert" else "audio_pretraining",
        "data": "data",
        "normalize": normalise,
    }
    task |= {"labels": ["km"], "label_rate": 50.0, "label_dir": "data"} if kind == "hubert" else {}

    def whole(name, model, task):
        if old:
            return argparse.Namespace(arch=name, task=task["_name"], normalize=normalise, **model)
        rest = {"criterion": None, "lr_scheduler": None, "distributed_training": {"ddp_backend": "legacy_ddp"}}
        return {"model": {"_name": name, **model}, "task": task, **rest}

    stored = whole(kind, own, task)
    if ctc is not None:
        shapes = {f"w2v_encoder.w2v_model.{name}": shape for name, shape in shapes.items()}
        shapes |= {
            "w2v_encoder.proj.weight": (4 + len(LETTERS), own["encoder_embed_dim"]),
            "w2v_encoder.proj.bias": (4 + len(LETTERS),),
        }
        tuning = (
            {"labels": ["ltr"], "fine_tuning": True}
            if kind == "hubert"
            else {"_name": "audio_finetuning", "labels": "ltr"}
        )
        model = (
            {"w2v_path": "gone.pt", "w2v_args": stored, "normalize": normalise}
            if not old
            else {"w2v_path": "gone.pt", "w2v_args": stored}
        )
        stored = whole("hubert_ctc" if kind == "hubert" else "wav2vec_ctc", model | ctc, task | tuning)
    rng = torch.Generator().manual_seed(seed)
    tensors = {
        name: torch.randn(shape, generator=rng) * (np.prod(shape[1:]) ** -0.5 if len(shape) > 1 else 0.2)
        + (len(shape) == 1 and name.endswith("weight"))
        for name, shape in shapes.items()
    }
    return {
        "args": stored if old else None,
        "cfg": None if old else stored,
        "model": tensors,
        "optimizer_history": [{"num_updates": updates}],
    }


def save(path, state=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state or checkpoint(**options), path)
    return path


def write_dictionary(path, letters=LETTERS):
    path.write_text("".join(f"{letter} 9\n" for letter in letters), "utf-8")
    return path


def varied(folder, seed):
    """A checkpoint of random sizes and settings, and the options that `convert` needs for it."""
    ctc = (
        ({}, {"blank_weight": 1.5}, {"blank_weight": -2.0, "blank_mode": "set"})[seed // 3 % 3]
        if seed % 3 == 0
        else None
    )
    kind = "hubert" if seed % 5 == 4 else "wav2vec2"
    ctc = {} if ctc and kind == "hubert" else ctc
    path = save(folder / "model.pt", kind=kind, ctc=ctc, seed=seed, normalise=seed % 2 == 0, **random_settings(seed))
    return path, {} if ctc is None else {"dict": write_dictionary(folder / "dict.ltr.txt")}
