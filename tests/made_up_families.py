"""Tiny random codecs, audio LLMs and newer encoders, with each one's layers as stock transformers gives them."""

from unittest import mock

import pytest
import torch
import transformers

_BLOCKS = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
_TEXT = _BLOCKS | {"num_hidden_layers": 1, "num_key_value_heads": 2, "head_dim": 8, "vocab_size": 40, "pad_token_id": 1}
_QWEN = {"d_model": 16, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 24, "num_mel_bins": 128}
_PARAKEET = {"encoder_config": _BLOCKS | {"subsampling_conv_channels": 24, "num_key_value_heads": 2}, "vocab_size": 9}
_OMNI = _BLOCKS | {"conv_dim": (12,) * 7, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
_MEL = "WhisperFeatureExtractor", {"feature_size": 128}
_MIMI = _BLOCKS | {
    "num_filters": 4, "num_key_value_heads": 2, "head_dim": 8, "codebook_size": 64, "codebook_dim": 8,
    "vector_quantization_hidden_dimension": 8, "num_quantizers": 3, "upsample_groups": 16, "sliding_window": 10,
}  # fmt: skip
CODECS = ("mimi", "encodec", "dac")

# name -> the model's class and settings, and the extractor's
CASES = {
    "qwen2-audio": (
        "Qwen2AudioForConditionalGeneration",
        {"audio_config": _QWEN, "text_config": _TEXT | {"model_type": "qwen2"}, "audio_token_index": 5},
        *_MEL,
    ),
    "voxtral": (
        "VoxtralForConditionalGeneration",
        {"audio_config": _BLOCKS | {"intermediate_size": 64}, "text_config": _TEXT, "audio_token_id": 5},
        *_MEL,
    ),
    "audio flamingo 3": (
        "AudioFlamingo3ForConditionalGeneration",
        {"audio_config": _BLOCKS, "text_config": _TEXT | {"model_type": "qwen2"}, "audio_token_id": 5},
        *_MEL,
    ),
    "parakeet, CTC": ("ParakeetForCTC", _PARAKEET | {"pad_token_id": 8}, "ParakeetFeatureExtractor", {}),
    "parakeet, TDT": (
        "ParakeetForTDT",
        _PARAKEET | {"decoder_hidden_size": 8, "blank_token_id": 8},
        "ParakeetFeatureExtractor",
        {},
    ),
    "omnilingual, CTC": ("OmniASRForCTC", {"audio_config": _OMNI, "vocab_size": 9}, "OmniASRFeatureExtractor", {}),
    "omnilingual, LLM": (
        "OmniASRForConditionalGeneration",
        {"audio_config": _OMNI, "text_config": _TEXT},
        "OmniASRFeatureExtractor",
        {},
    ),
    "mimi": ("MimiModel", _MIMI, "EncodecFeatureExtractor", {}),
    "encodec": (
        "EncodecModel",
        {"num_filters": 4, "hidden_size": 8, "codebook_size": 64, "target_bandwidths": [0.45, 1.35]},
        "EncodecFeatureExtractor",
        {},
    ),
    "dac": (
        "DacModel",
        {"encoder_hidden_size": 2, "decoder_hidden_size": 16, "n_codebooks": 3, "codebook_size": 64},
        "DacFeatureExtractor",
        {},
    ),
}


def save_case(case, folder, **options):
    """The whole model, with noise on every tensor, and its feature extractor."""
    class_name, config, extractor_name, settings = CASES[case]
    if not hasattr(transformers, class_name) or getattr(getattr(transformers, extractor_name), "is_dummy", False):
        pytest.skip(f"this transformers has no {class_name}")
    torch.manual_seed(0)
    model_class = getattr(transformers, class_name)
    model = model_class(model_class.config_class(**config)).eval()
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
            if case in CODECS and "bias" in name:  # or they would drown the audio
                parameter.mul_(0.01)
        if case in CODECS:
            _fill_codebooks(model, case)
    extractor = getattr(transformers, extractor_name)(**settings)
    model.save_pretrained(folder, **options)
    extractor.save_pretrained(folder)
    return model, extractor


def _fill_codebooks(model, case):
    """With what each is given for some noise, as training starts. Random vectors would all give one code."""
    audio = 0.1 * torch.randn(1, 1, 64 * 1920)
    for book in _modules(model, "DacVectorQuantize" if case == "dac" else "EuclideanCodebook"):
        method = "decode_latents" if case == "dac" else "quantize"
        with mock.patch.object(book, method, wraps=getattr(book, method)) as spy:
            model.encode(audio, **{"bandwidth": 1.35} if case == "encodec" else {})
        (given,) = spy.call_args.args
        if case == "dac":
            book.codebook.weight.copy_(given[0].T[:64])
        else:
            (book.embed_sum if case == "mimi" else book.embed).copy_(
                given[:64] + 0.3 * given.std(dim=0) * torch.randn(64, 8)
            )
            book._embed = None


def _modules(model, class_name):
    return [module for module in model.modules() if type(module).__name__.endswith(class_name)]


def _outputs(modules, run):
    """Each module's output, and what `run` returns."""
    outputs = []
    hooks = [m.register_forward_hook(lambda _, __, x: outputs.append(x[0] if type(x) is tuple else x)) for m in modules]
    returned = run()
    for hook in hooks:
        hook.remove()
    return outputs, returned


@torch.no_grad()
def stock_layers(case, model, extractor, audio):
    """By name, from the whole model's own forward pass. Codecs give their codes too."""
    how = {"return_attention_mask": True} if "input_features" in extractor.model_input_names else {}
    inputs = extractor(audio, sampling_rate=extractor.sampling_rate, return_tensors="pt", **how)
    if case in CODECS:
        layers = _of_a_codec(case, model, inputs["input_values"])
    elif case.startswith(("parakeet", "omnilingual")):
        layers = _of_an_encoder(model, inputs)
    else:
        layers = _of_an_audio_llm(case, model, inputs, -(-len(audio) // 320))
    return {name: layer[0].numpy() for name, layer in layers.items()}


def _of_an_encoder(model, inputs):
    (encoder,) = _modules(model, "ParakeetEncoder") or _modules(model, "OmniASRAudioModel")
    encoder.layer_norm, fed = torch.nn.Identity(), []
    linear = getattr(encoder.subsampling, "linear", None) or encoder.subsampling.projection
    with linear.register_forward_pre_hook(lambda _, args: fed.append(args[0])):
        output = encoder(**inputs, output_hidden_states=True)
    layers = zip(["CNN", "embeds", "T1", "T2"], [*fed, *output.hidden_states], strict=True)
    return {name: layer[:, : output.attention_mask.sum()] for name, layer in layers}


def _of_an_audio_llm(case, model, inputs, n_frames):
    tower = getattr(model.base_model, "audio_tower", None) or model.audio_tower
    features, mask = inputs["input_features"], inputs["attention_mask"]
    how = {"qwen2-audio": {"feature_attention_mask": mask}, "audio flamingo 3": {"input_features_mask": mask}}
    prompt = torch.full((1, 375 if case == "voxtral" else n_frames // 2), 5)
    (conv, *blocks), _ = _outputs(
        [tower.conv2, *tower.layers],
        lambda: model(prompt, attention_mask=torch.ones_like(prompt), input_features=features, **how.get(case, {})),
    )
    cnn = torch.nn.functional.gelu(conv).mT
    layers = zip(["CNN", "embeds", "T1", "T2"], [cnn, cnn + tower.embed_positions.weight, *blocks], strict=True)
    return {name: layer[:, :n_frames] for name, layer in layers}


def _of_a_codec(case, model, audio):
    if case == "mimi":
        (seanet,), (downsample,) = (
            _modules(model, "MimiEncoder"),
            [m for n, m in model.named_modules() if n.endswith("downsample")],
        )
        modules = [seanet, *_modules(model, "MimiTransformerLayer"), downsample]
        (cnn, *blocks, latent), output = _outputs(modules, lambda: model.encode(audio))
        layers = {"CNN": cnn.mT, **{f"T{i + 1}": block for i, block in enumerate(blocks)}, "latent": latent.mT}
        codes, decode = output.audio_codes, model.quantizer.decode
    elif case == "encodec":
        modules = [model.encoder.layers[i] for i in (3, 6, 9, 12, 13, 15)]
        outputs, output = _outputs(modules, lambda: model.encode(audio, bandwidth=1.35))
        layers = dict(zip(["C1", "C2", "C3", "C4", "LSTM", "latent"], (x.mT for x in outputs), strict=True))
        codes, decode = output.audio_codes[0], lambda codes: model.quantizer.decode(codes.transpose(0, 1))
    else:
        outputs, output = _outputs([*model.encoder.block, model.encoder], lambda: model.encode(audio))
        layers = dict(zip(["C1", "C2", "C3", "C4", "latent"], (x.mT for x in outputs), strict=True))
        codes, decode = output.audio_codes, lambda codes: model.quantizer.from_codes(codes)[0]
    for k in range(1, codes.shape[1] + 1):
        layers |= {f"Q{k}": decode(codes[:, :k]).mT, f"Q{k}.units": codes[:, k - 1]}
    return layers
