"""fairseq's settings -> transformers' config and preprocessor."""

from typing import Any

from sslnl.conversion.checkpoint import DEFAULTS, Fairseq
from sslnl.util.errors import SslnlError, refuse
from sslnl.util.wording import some

CTC_HEAD = "w2v_encoder.proj.weight"
_ACTIVATIONS = {
    "gelu": "gelu", "gelu_accurate": "gelu_new", "gelu_fast": "gelu_new", "relu": "relu",
    "relu_squared": "relu2", "tanh": "tanh", "linear": "linear",
}  # fmt: skip
_NORMS = {"default": "group", "layer_norm": "layer"}

# The values that transformers can express, where there are others.
_OF_THE_ENCODER: dict[str, Any] = {
    "activation_fn": _ACTIVATIONS, "extractor_mode": _NORMS, "layer_type": ["transformer"], "pos_conv_depth": [1],
    "quantize_input": [False], "crop_seq_to_multiple": [1], "conv_pos_batch_norm": [False],
    "blank_mode": ["add", "set"],
}  # fmt: skip
_OF_THE_HEADS: dict[str, Any] = {"target_glu": [False], "quantizer_depth": [1]}
_HARMLESS = """_name attn_type checkpoint_activations codebook_negatives cross_sample_negatives
    depthwise_conv_kernel_size feature_grad_mult fp16 label_rate latent_temp max_positions negatives_from_everywhere
    no_mask_channel_overlap no_mask_overlap pos_enc_type quantizer_factor require_same_masks required_seq_len_multiple
    same_quantizer skip_masked skip_nomask untie_final_proj adp_num adp_dim adp_act_fn adp_trf_idx final_dropout
    layerdrop apply_mask blank_weight normalize""".split()


def transformers_config(model: Fairseq) -> dict[str, Any]:
    """config.json. A setting that transformers cannot express is refused by name."""
    settings = model.settings
    limits = _OF_THE_ENCODER | (_OF_THE_HEADS if model.head == "pretraining" else {})
    refuse(
        [
            f"{model.name} has {key}={settings[key]}, which transformers cannot express. It takes {some(values)}."
            for key, values in limits.items()
            if settings.get(key) is not None and settings[key] not in list(values)
        ],
        model.name,
    )
    widths, kernels, strides = map(list, zip(*model.conv_layers, strict=True))
    masks = settings.get("apply_mask", True) and bool(settings["mask_prob"] or settings["mask_channel_prob"])
    config = {
        "model_type": model.kind,
        "architectures": [class_name(model)],
        "conv_dim": widths,
        "conv_kernel": kernels,
        "conv_stride": strides,
        "conv_bias": settings["conv_bias"],
        "feat_extract_norm": _NORMS[settings["extractor_mode"]],
        "num_hidden_layers": settings["encoder_layers"],
        "hidden_size": settings["encoder_embed_dim"],
        "intermediate_size": settings["encoder_ffn_embed_dim"],
        "num_attention_heads": settings["encoder_attention_heads"],
        "hidden_act": _ACTIVATIONS[settings["activation_fn"]],
        "do_stable_layer_norm": settings["layer_norm_first"],
        "num_conv_pos_embeddings": settings["conv_pos"],
        "num_conv_pos_embedding_groups": settings["conv_pos_groups"],
        # The rest matters only in training.
        "hidden_dropout": settings["dropout"],
        "attention_dropout": settings["attention_dropout"],
        "activation_dropout": settings["activation_dropout"],
        "feat_proj_dropout": settings["dropout_input"],
        "layerdrop": settings["encoder_layerdrop"],
        "apply_spec_augment": masks,
        "mask_time_prob": settings["mask_prob"] if masks else 0.05,  # at zero, the mask's vector would have no place
        "mask_time_length": settings["mask_length"],
        "mask_feature_prob": settings["mask_channel_prob"],
        "mask_feature_length": settings["mask_channel_length"],
    }
    if model.head == "pretraining":
        final = settings["final_dim"] or settings["encoder_embed_dim"]
        config |= {
            "proj_codevector_dim": final,
            "codevector_dim": settings["latent_dim"] or final,
            "num_codevectors_per_group": settings["latent_vars"],
            "num_codevector_groups": settings["latent_groups"],
            "num_negatives": settings["num_negatives"],
            "contrastive_logits_temperature": settings["logit_temp"],
            "feat_quantizer_dropout": settings["dropout_features"],
        }
    if model.head == "ctc":
        if CTC_HEAD not in model.tensors:
            raise SslnlError(f"{model.name} lacks the tensor {CTC_HEAD}.")
        config |= {"vocab_size": len(model.tensors[CTC_HEAD]), "final_dropout": settings["final_dropout"]}
        config |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "ctc_loss_reduction": "mean"}
    return config


def class_name(model: Fairseq) -> str:
    family = {"wav2vec2": "Wav2Vec2", "hubert": "Hubert"}[model.kind]
    return family + {"pretraining": "ForPreTraining", "ctc": "ForCTC", "none": "Model"}[model.head]


def preprocessor_config(model: Fairseq) -> dict[str, Any]:
    """A group norm spans the padding whatever the mask, so only a layer norm asks for one."""
    masked = model.settings["extractor_mode"] == "layer_norm"
    return {"sampling_rate": model.rate, "do_normalize": model.normalise, "return_attention_mask": masked}


def setting_notes(model: Fairseq) -> list[str]:
    """Settings that fairseq itself does not have. The old style mixes in the whole command line, so it cannot tell."""
    known = {*DEFAULTS, *_OF_THE_ENCODER, *_OF_THE_HEADS, *_HARMLESS}
    unknown = [
        key for key, value in model.settings.items() if value and key not in known and not key.startswith("mask_")
    ]
    if "arch" in model.settings or not unknown:
        return []
    return [
        f"has settings that fairseq 0.12 does not ({some(unknown)}), which were passed over. If it comes from a fork, "
        "check it there with `sslnl convert --fairseq-python`."
    ]
