"""fairseq's settings -> transformers' config and preprocessor."""

from typing import Any

from sslnl.conversion.checkpoint import DEFAULTS, Fairseq
from sslnl.util.errors import refuse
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
    own = model.settings
    limits = _OF_THE_ENCODER | (_OF_THE_HEADS if model.head == "pretraining" else {})
    refuse(
        [
            f"{model.name} has {key}={own[key]}, which transformers cannot express. It takes {some(values)}."
            for key, values in limits.items()
            if own.get(key) is not None and own[key] not in list(values)
        ],
        model.name,
    )
    widths, kernels, strides = map(list, zip(*model.conv_layers, strict=True))
    masks = own.get("apply_mask", True) and bool(own["mask_prob"] or own["mask_channel_prob"])
    config = {
        "model_type": model.kind,
        "architectures": [class_name(model)],
        "conv_dim": widths,
        "conv_kernel": kernels,
        "conv_stride": strides,
        "conv_bias": own["conv_bias"],
        "feat_extract_norm": _NORMS[own["extractor_mode"]],
        "num_hidden_layers": own["encoder_layers"],
        "hidden_size": own["encoder_embed_dim"],
        "intermediate_size": own["encoder_ffn_embed_dim"],
        "num_attention_heads": own["encoder_attention_heads"],
        "hidden_act": _ACTIVATIONS[own["activation_fn"]],
        "do_stable_layer_norm": own["layer_norm_first"],
        "num_conv_pos_embeddings": own["conv_pos"],
        "num_conv_pos_embedding_groups": own["conv_pos_groups"],
        # The rest matters only in training.
        "hidden_dropout": own["dropout"],
        "attention_dropout": own["attention_dropout"],
        "activation_dropout": own["activation_dropout"],
        "feat_proj_dropout": own["dropout_input"],
        "layerdrop": own["encoder_layerdrop"],
        "apply_spec_augment": masks,
        "mask_time_prob": own["mask_prob"] if masks else 0.05,  # at zero, the mask's vector would have no place
        "mask_time_length": own["mask_length"],
        "mask_feature_prob": own["mask_channel_prob"],
        "mask_feature_length": own["mask_channel_length"],
    }
    if model.head == "pretraining":
        final = own["final_dim"] or own["encoder_embed_dim"]
        config |= {
            "proj_codevector_dim": final,
            "codevector_dim": own["latent_dim"] or final,
            "num_codevectors_per_group": own["latent_vars"],
            "num_codevector_groups": own["latent_groups"],
            "num_negatives": own["num_negatives"],
            "contrastive_logits_temperature": own["logit_temp"],
            "feat_quantizer_dropout": own["dropout_features"],
        }
    if model.head == "ctc":
        refuse([f"{model.name} lacks the tensor {CTC_HEAD}."] * (CTC_HEAD not in model.tensors), model.name)
        config |= {"vocab_size": len(model.tensors[CTC_HEAD]), "final_dropout": own["final_dropout"]}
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
