"""Every architecture's layers against stock transformers, and what is refused."""

import shutil
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from made_up import LARGE_STYLE, RATE, edit_json, embed_audio, save_model
from made_up_asr import save_ctc
from safetensors.torch import load_file, save_file
from scipy import fft, signal
from transformers import audio_utils
from transformers.models.wav2vec2.modeling_wav2vec2 import Wav2Vec2FeatureEncoder

from sslnl import SslnlError
from sslnl.encoders.embeddings import embed
from sslnl.encoders.kernels import products
from sslnl.encoders.kernels.convolutions import ChunkedConvolutions, FourierConvolution
from sslnl.encoders.mfcc import MfccEncoder
from sslnl.encoders.pooling import on_host
from sslnl.loaders.formats.torch_files import load_tensors
from sslnl.models import choose_layers, find_model, find_models

CASES = {
    "wav2vec2": ("Wav2Vec2Model", {}),
    "wav2vec2, not normalised": ("Wav2Vec2ForCTC", {"normalise": False, "conv_bias": True}),
    "wav2vec2, pre-training": ("Wav2Vec2ForPreTraining", {}),
    "wav2vec2 large, pre-training": ("Wav2Vec2ForPreTraining", LARGE_STYLE),
    "wav2vec2 large, CTC and adapters": ("Wav2Vec2ForCTC", LARGE_STYLE | {"adapter_attn_dim": 4}),
    "wav2vec2, another hop": ("Wav2Vec2Model", {"conv_stride": (5, 2, 2, 2, 2, 2, 1)}),
    "wav2vec2, another activation": ("Wav2Vec2Model", {"feat_extract_activation": "relu"}),
    "hubert": ("HubertModel", {}),
    "hubert, no projection norm": ("HubertModel", {"feat_proj_layer_norm": False, "conv_pos_batch_norm": True}),
    "hubert large": ("HubertForCTC", LARGE_STYLE),
    "wavlm": ("WavLMModel", {}),
    "wavlm large": ("WavLMForCTC", LARGE_STYLE),
    "data2vec-audio": ("Data2VecAudioForCTC", {}),
    "unispeech": ("UniSpeechForPreTraining", LARGE_STYLE),
    "unispeech-sat": ("UniSpeechSatForPreTraining", {}),
    "unispeech-sat large": ("UniSpeechSatModel", LARGE_STYLE),
    "conformer, relative": ("Wav2Vec2ConformerForPreTraining", {}),
    "conformer, rotary": ("Wav2Vec2ConformerForCTC", {"position_embeddings_type": "rotary", "vocab_size": 9}),
    "w2v-bert": ("Wav2Vec2BertModel", {}),
    "w2v-bert, CTC": ("Wav2Vec2BertForCTC", {"vocab_size": 9, "add_adapter": True}),
    "whisper": ("WhisperForConditionalGeneration", {}),
    "whisper, no head": ("WhisperModel", {}),
    "whisper, classifier": ("WhisperForAudioClassification", {}),
}


def noise(n, seed=0):
    return (0.1 * np.random.default_rng(seed).normal(size=n) * np.linspace(0.2, 1, n) + 0.02).astype(np.float32)


def our_frames(name, audio, depth=5, **options):
    encoder, _ = find_model(str(name)).load(**options)
    with encoder.running():
        return [torch.as_tensor(layer)[0].cpu().numpy() for layer in encoder.frames(audio[None], depth)]


def stock_frames(folder, class_name, audio):
    """From `hidden_states`, with the closing norm of pre-norm models taken out."""
    model = getattr(transformers, class_name).from_pretrained(folder, dtype=torch.float32).eval().base_model
    inputs = transformers.AutoFeatureExtractor.from_pretrained(folder)(audio, sampling_rate=RATE, return_tensors="pt")
    kind = model.config.model_type
    if kind in ("whisper", "wav2vec2-conformer") or getattr(model.config, "do_stable_layer_norm", False):
        model.encoder.layer_norm = torch.nn.Identity()
    with torch.no_grad():
        output = (model.encoder if kind == "whisper" else model)(**inputs, output_hidden_states=True)
        if kind == "whisper":
            cnn = output.hidden_states[0] - model.encoder.embed_positions.weight
            return [layer[0, : -(-len(audio) // 320)].numpy() for layer in (cnn, *output.hidden_states)]
        if kind == "hubert":
            norm = getattr(model.feature_projection, "layer_norm", torch.nn.Identity())
            cnn = norm(model.feature_extractor(inputs.input_values).mT)
        else:
            cnn = output.extract_features
    return [layer[0].numpy() for layer in (cnn, *output.hidden_states)]


@pytest.fixture(params=[False, True], ids=["default products", "oneDNN"])
def either_library(request, monkeypatch):
    """Each library for matrix products in turn, whichever this processor would take."""
    if request.param and not torch.backends.mkldnn.is_available():
        pytest.skip("no oneDNN")
    monkeypatch.setattr(products, "BY_ONEDNN", request.param)


@pytest.mark.parametrize("case", CASES)
def test_layers_equal_stock_transformers(case, tmp_path, either_library, caplog):
    class_name, config = CASES[case]
    folder = save_model(tmp_path / "model", class_name, **config)
    encoder, record = find_model(str(folder)).load()
    assert record.layers == ["CNN", "embeds", "T1", "T2", "T3"]
    with encoder.running():
        for n in (87_003, 20_720, 3000):  # attention by heads and several chunks, exactly one, and part of one
            audio = noise(n)
            ours, stock = (
                [layer[0] for layer in encoder.frames(audio[None], 5)],
                stock_frames(folder, class_name, audio),
            )
            assert abs(len(ours[0]) - n / encoder.hops[0]) < 2
            for a, b in zip(ours, stock, strict=True):
                np.testing.assert_allclose(a, b, atol=1e-4)
    too_short_for_a_frame = embed_audio(encoder, [noise(100)], [[0, 100]])["T3"]
    assert np.isfinite(too_short_for_a_frame).all() and len(too_short_for_a_frame) == 1
    assert not caplog.records  # the kernels pass their own check


@pytest.mark.parametrize("case", [case for case in CASES if not case.startswith(("w2v-bert", "whisper"))])
def test_padded_batches_equal_stock_transformers_on_each_stretch_alone(case, tmp_path):
    class_name, config = CASES[case]
    folder = save_model(tmp_path / "model", class_name, **config)
    encoder, _ = find_model(str(folder)).load(kernels=False)
    encoder.use_padding()
    assert encoder.takes_padding
    audio = [noise(n, n) for n in (3039, 9000, 720)]
    with encoder.running():
        layers = encoder.padded_frames(audio, 5)
    for i, stretch in enumerate(audio):
        for ours, stock in zip(layers, stock_frames(folder, class_name, stretch), strict=True):
            np.testing.assert_allclose(on_host(ours[i]), stock, atol=1e-4)


def test_a_model_whose_frames_change_with_padding_takes_none(model, monkeypatch, caplog):
    monkeypatch.setattr("sslnl.encoders.families.padding._normalise_each", lambda *_: None)
    encoder, _ = find_model(str(model)).load(kernels=False)
    encoder.use_padding()
    assert not encoder.takes_padding and "one at a time" in caplog.text


@pytest.mark.parametrize("pooling", ["mean", "none"])
def test_recordings_in_padded_batches_get_their_own_vectors_and_are_cached(pooling, model, monkeypatch):
    lengths = [*np.random.default_rng(0).integers(300, 4 * RATE, 12), 15 * RATE, 62 * RATE]
    audio = {Path(f"{i}.wav"): noise(n, i) for i, n in enumerate(lengths)}
    items = pd.DataFrame(
        {
            "recording": path.name, "path": path, "audio": sha256(x).hexdigest(), "channel": 0,
            "recording_seconds": len(x) / RATE, "start_time": start * len(x) / RATE, "end_time": end * len(x) / RATE,
        }
        for start, end in ((0.9, 1), (0, 0.1))
        for path, x in audio.items()
    )  # fmt: skip
    encoder, _ = find_model(str(model)).load(device="cpu", kernels=False)
    vectors = partial(embed, encoder, layers=["T3"], name="it", pooling=pooling)
    alone = vectors(items, lambda path, *_: [audio[path]])["T3"]

    encoder.use_padding()
    encoder.key, batches, padded_frames = "padded", [], encoder.padded_frames
    monkeypatch.setattr(encoder, "padded_frames", lambda x, depth: batches.append(x) or padded_frames(x, depth))
    together = vectors(items, lambda path, *_: [audio[path]])["T3"]
    for a, b in zip(together, alone, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)
    assert sum(map(len, batches)) >= 11 and all(len(x) * max(map(len, x)) <= 16 * RATE for x in batches)
    np.testing.assert_array_equal(vectors(items[3:4], read_audio=None)["T3"][0], together[3])


@pytest.mark.parametrize(("taps", "groups", "bias"), [(128, 4, True), (127, 2, True), (16, 1, False), (1, 8, True)])
def test_the_fourier_convolution_is_torch_s_at_every_length(taps, groups, bias):
    torch.manual_seed(taps)
    conv = torch.nn.Conv1d(8, 8, taps, padding=taps // 2, groups=groups, bias=bias).requires_grad_(False)
    fast = FourierConvolution(conv)
    for length in range(1, 140):
        batch = torch.randn(1 + length % 3, 8, length)
        torch.testing.assert_close(fast(batch), conv(batch), rtol=0, atol=1e-5)


@pytest.mark.parametrize("style", [{}, LARGE_STYLE])
@pytest.mark.parametrize("kernels", [(10, 3, 3, 3, 3, 2, 2), (10, 3, 3)])
def test_the_chunked_convolutions_are_the_stock_ones_at_every_length(style, kernels, either_library):
    torch.manual_seed(0)
    shape = {"conv_kernel": kernels, "conv_stride": (5, *[2] * (len(kernels) - 1)), "conv_dim": [8] * len(kernels)}
    stock = Wav2Vec2FeatureEncoder(transformers.Wav2Vec2Config(**shape, **style)).eval().requires_grad_(False)
    fast = ChunkedConvolutions(stock.conv_layers)
    for frames in (*range(10), 63, 64, 65, 130):
        batch = torch.randn(2, fast.field + frames * fast.hop + 7 * frames % fast.hop)
        torch.testing.assert_close(fast(batch), stock(batch), rtol=0, atol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("case", CASES)
def test_a_gpu_is_used_and_gives_the_same_frames(case, tmp_path):
    folder, audio = save_model(tmp_path / "model", CASES[case][0], **CASES[case][1]), noise(47_003)
    assert find_model(str(folder)).load()[1].device.startswith("cuda")
    np.testing.assert_allclose(our_frames(folder, audio)[-1], our_frames(folder, audio, device="cpu")[-1], atol=1e-4)


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="no kernels")
def test_kernels_that_fail_their_check_or_are_switched_off_give_way_to_the_stock_modules(model, monkeypatch, caplog):
    def modules():
        return {type(module).__name__ for module in find_model(model).load(device="cpu")[0].model.modules()}

    assert "ChunkedConvolutions" in modules()
    with monkeypatch.context() as patch:
        patch.setenv("SSLNL_KERNELS", "stock")
        stock = modules()
    assert not stock & {"ChunkedConvolutions", "_Linear"} and not caplog.records
    monkeypatch.setattr(FourierConvolution, "__call__", lambda self, batch: 1.01 * self.conv(batch))
    assert modules() == stock and "fail their check" in caplog.text


def test_the_pass_stops_at_the_deepest_layer(model):
    encoder, _ = find_model(str(model)).load()
    ran, threads = [], torch.get_num_threads()
    for i, block in enumerate(encoder.model.encoder.layers, start=1):
        block.attention.register_forward_hook(lambda *_, i=i: ran.append(i))
    with encoder.running():
        assert len(encoder.frames(noise(4000)[None], 3)) == 3
    assert ran == [1]
    assert torch.get_num_threads() == threads


def test_mfcc_equals_a_reference_from_other_libraries():
    audio = noise(8000)
    filters = audio_utils.mel_filter_bank(257, 40, 0, 8000, RATE, mel_scale="htk")
    padded = np.pad(signal.lfilter([1, -0.97], 1, audio), 120)
    options = {"power": 2, "center": False, "mel_filters": filters, "log_mel": "log"}
    cepstra = fft.dct(audio_utils.spectrogram(padded, np.hamming(400), 400, 160, 512, **options).T, norm="ortho")[
        :, :13
    ]
    first = signal.savgol_filter(cepstra, 5, 1, deriv=1, axis=0, mode="nearest")
    second = signal.savgol_filter(first, 5, 1, deriv=1, axis=0, mode="nearest")
    ours = MfccEncoder().frames(audio[None], 1)[0][0]
    assert ours.shape == (50, 39)
    np.testing.assert_allclose(ours, np.hstack([cepstra, first, second]), atol=1e-3)


def test_untrained_weights_follow_the_seed_alone(model, tmp_path):
    shutil.copytree(model, tmp_path / "no-weights", ignore=shutil.ignore_patterns("*.safetensors"))
    state = torch.get_rng_state()
    loads = [(model, 0), (tmp_path / "no-weights", 0), (model, 1)]
    first, again, other = (find_model(f"untrained:{folder}").load(seed=seed)[1].id for folder, seed in loads)
    assert torch.equal(torch.get_rng_state(), state)
    assert first == again
    assert len({first, other, find_model(str(model)).load()[1].id}) == 3


@pytest.fixture
def copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "copy")


def test_the_digest_is_of_the_tensors_not_the_files(model, copy):
    tensors = {f"wav2vec2.{k}": v for k, v in load_file(copy / "model.safetensors").items() if "masked" not in k}
    old_names = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
    for new, old in old_names.items():
        tensors = {key.replace(new, old): tensor for key, tensor in tensors.items()}
    torch.save(tensors | {"lm_head.bias": torch.ones(3)}, copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    assert find_model(str(copy)).load()[1].id == find_model(str(model)).load()[1].id


def test_a_caller_s_lower_precision_neither_applies_nor_changes(tmp_path):
    folder, audio = save_model(tmp_path / "model", hidden_size=128, intermediate_size=256), noise(16_000)
    expected = our_frames(folder, audio)[-1]
    torch.set_float32_matmul_precision("medium")
    try:
        np.testing.assert_array_equal(our_frames(folder, audio)[-1], expected)
        assert (torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32) == ("medium", True)
    finally:
        torch.set_float32_matmul_precision("highest")


def test_settings_from_older_checkpoints_change_nothing(model, copy):
    edit_json(copy / "config.json", gradient_checkpointing=True, torch_dtype="float16", feat_extract_dropout=0.0)
    np.testing.assert_array_equal(our_frames(copy, noise(4000))[-1], our_frames(model, noise(4000))[-1])


def test_half_precision_is_loaded_as_float32(copy):
    transformers.AutoModel.from_pretrained(copy).half().save_pretrained(copy)
    audio = noise(4000)
    np.testing.assert_allclose(our_frames(copy, audio)[-1], stock_frames(copy, "Wav2Vec2Model", audio)[-1], atol=1e-4)


@pytest.mark.parametrize(("config", "normalised"), [({}, False), (LARGE_STYLE, True)])
def test_without_a_preprocessor_config_the_assumption_is_recorded(tmp_path, config, normalised):
    folder = save_model(tmp_path / "model", **config)
    (folder / "preprocessor_config.json").unlink()
    _, record = find_model(str(folder)).load()
    assert record.normalised is normalised
    assert "no preprocessor config" in record.notes[0]
    (folder / "processor_config.json").write_text(
        '{"feature_extractor": {"do_normalize": true, "sampling_rate": 8000}}'
    )
    encoder, record = find_model(str(folder)).load()
    assert (encoder.rate, record.normalised, record.notes) == (8000, True, [])


def drop_a_tensor(folder):
    tensors = load_file(folder / "model.safetensors")
    del tensors["encoder.layers.1.attention.q_proj.weight"]
    save_file(tensors, folder / "model.safetensors")


def configure(**changes):
    return lambda folder: edit_json(folder / "config.json", **changes)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (drop_a_tensor, r"are missing \(encoder.layers.1.attention.q_proj.weight\)"),
        (configure(intermediate_size=32), "have the wrong shape"),
        (configure(num_hidden_layers=2), r"have no place \(encoder.layers.2"),
        (configure(model_type="bert"), "type bert, not a speech encoder"),
        (configure(quantization_config={"bits": 4}), "quantized"),
        (configure(conv_stride=[5]), "settings cannot be loaded"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"x" * 99), "weights cannot be loaded"),
        (lambda folder: (folder / "model.safetensors").unlink(), "weights cannot be loaded"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json is not a JSON object"),
        (lambda folder: (folder / "config.json").unlink(), "not a folder with a config.json"),
    ],
)
def test_a_broken_checkpoint_is_refused(copy, damage, message):
    damage(copy)
    with pytest.raises(SslnlError, match=message):
        find_model(str(copy)).load()


def test_no_code_from_a_checkpoint_runs(copy, tmp_path):
    marker = tmp_path / "ran"

    class Touch:
        def __reduce__(self):
            return marker.touch, ()

    (copy / "custom.py").write_text(f"open({str(marker)!r}, 'w')")
    auto_map = {"AutoModel": "custom.Model", "AutoConfig": "custom.Config"}
    edit_json(copy / "config.json", auto_map=auto_map, _attn_implementation_internal="some/kernel")
    assert find_model(str(copy)).load()[0].model.config._attn_implementation in ("sdpa", "sslnl_onednn")
    (copy / "model.safetensors").unlink()
    torch.save({"x": Touch()}, copy / "pytorch_model.bin")
    with pytest.raises(SslnlError, match="weights cannot be loaded"):
        find_model(str(copy)).load()
    assert not marker.exists()


def test_all_wrong_names_are_listed_at_once():
    with pytest.raises(SslnlError) as raised:
        find_models(["./no/such/folder", "mfcc", "untrained:mfcc", "checkpoint_best.pt"])
    assert len(raised.value.problems) == 3


def test_a_device_that_is_not_there_is_refused(model):
    with pytest.raises(SslnlError, match="device cuda:99 cannot be used"):
        find_model(str(model)).load(device="cuda:99")


def test_each_model_takes_the_wanted_layers_that_it_has(model, tmp_path):
    models = find_models([str(model), str(save_model(tmp_path / "short", num_hidden_layers=1)), "mfcc"])
    assert choose_layers(models, ["t2-3", "cnn", "0"]) == [("CNN", "embeds", "T2", "T3"), ("CNN", "embeds"), ("mfcc",)]
    with pytest.raises(SslnlError, match="No model here has a layer T4, T3-T1"):
        choose_layers(models, ["T4", "T3-T1"])
    with pytest.raises(SslnlError, match="short has none of these layers"):
        choose_layers(models, ["T3"])


@pytest.mark.parametrize("head", [False, True])
def test_weights_in_torch_s_legacy_format_load(head, tmp_path):
    expected = find_model(folder := save_ctc(tmp_path / "ctc"), head=head).load()[1].id
    torch.save(
        load_file(folder / "model.safetensors"), folder / "pytorch_model.bin", _use_new_zipfile_serialization=False
    )
    (folder / "model.safetensors").unlink()
    assert find_model(folder, head=head).load()[1].id == expected


def test_the_legacy_format_keeps_types_and_shared_storages(tmp_path):
    whole = torch.arange(12.0).view(3, 4)
    tensors = {"whole": whole, "part": whole.T[1:], "none": None, "empty": torch.ones(0), "list": [None, whole[2]]}
    tensors |= {
        str(dtype): torch.ones(300, dtype=dtype) for dtype in (torch.half, torch.bfloat16, torch.long, torch.bool)
    }
    torch.save(tensors, tmp_path / "a.pt", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(load_tensors(tmp_path / "a.pt"), tensors, rtol=0, atol=0)
