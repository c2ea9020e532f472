"""Codecs, audio LLMs and newer encoders against stock transformers, every head, and where each layer's frames lie."""

import json

import numpy as np
import pytest
import torch
import transformers
from loopback_hub import serving
from made_up import edit_json, embed_audio, save_model
from made_up_families import CASES, save_case, stock_layers

import sslnl
from sslnl.encoders.families.registry import FAMILIES
from sslnl.encoders.pooling import on_host
from sslnl.loaders.formats.audio import read_audio
from sslnl.models import find_model

OLDER = [
    "Wav2Vec2Model",
    "WavLMModel",
    "Data2VecAudioModel",
    "Wav2Vec2ConformerModel",
    "Wav2Vec2BertModel",
    "WhisperModel",
]
CAUSAL = ("mimi", "encodec")


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, n).astype(np.float32)


def layers_of(encoder, *audio):
    with encoder.running():
        frames = encoder.frames(np.stack(audio), len(encoder.layers))
    return {name: on_host(layer) for name, layer in zip(encoder.layers, frames, strict=True)}


def assert_same(ours, stock):
    assert list(ours) == list(stock)
    for name, expected in stock.items():
        np.testing.assert_allclose(ours[name], expected, atol=1e-4 * max(1, np.abs(expected).max()), err_msg=name)


@pytest.mark.parametrize("case", CASES)
def test_layers_and_codes_equal_stock_transformers(case, tmp_path, caplog):
    model, extractor = save_case(case, tmp_path)
    encoder, record = find_model(tmp_path).load()
    in_memory, _ = find_model(model, feature_extractor=extractor).load()
    for n in (30_720, 30_750, 21_003):  # whole frames for all, a few samples more, and neither
        ours = {name: layer[0] for name, layer in layers_of(encoder, noise(n)).items()}
        assert_same({name: layer[0] for name, layer in layers_of(in_memory, noise(n)).items()}, ours)
        stock = stock_layers(case, model, extractor, noise(n))
        assert_same(ours, {name: layer[: len(ours[name])] for name, layer in stock.items()})
        for layer, rate in zip(record.layers, record.frame_rates, strict=True):
            assert abs(len(ours[layer]) - n / encoder.rate * rate) < 2
        assert all(len(np.unique(ours[name])) > 1 for name in ours)
    assert np.isfinite(embed_audio(encoder, [noise(100)], [[0, 100]])[record.layers[-1]]).all()
    assert "fail their check" not in caplog.text


@pytest.mark.parametrize("case", ["parakeet, CTC", "omnilingual, CTC", "mimi", "encodec", "dac"])
def test_a_batch_gives_each_what_it_gets_alone(case, tmp_path):
    save_case(case, tmp_path)
    encoder, _ = find_model(tmp_path).load()
    first, second = noise(9001), 3 * noise(9001, seed=1)
    together = {name: layer[1:] for name, layer in layers_of(encoder, first, second).items()}
    assert_same(together, layers_of(encoder, second))


@pytest.mark.parametrize("case", [*CASES, *OLDER, "mfcc"])
def test_a_click_shows_in_the_frames_at_its_time(case, tmp_path):
    """Through the engine, with an item on each frame's time. A causal model hears it first there, and others most."""
    if case in CASES:
        save_case(case, tmp_path)
    elif case in OLDER:
        save_model(tmp_path, case)
    encoder, record = find_model("mfcc" if case == "mfcc" else tmp_path).load()
    rate, audio = encoder.rate, noise(2 * encoder.rate)
    starts = np.arange(0, len(audio), rate // 400)
    spans, delays = np.stack([starts, starts + rate // 400], axis=1), {layer: [] for layer in record.layers}
    before = embed_audio(encoder, [audio], spans)
    for time in np.linspace(0.6, 1.4, 20):
        clicked = audio.copy()
        clicked[round(time * rate) :][: rate // 1000] += 1
        after = embed_audio(encoder, [clicked], spans)
        for layer in record.layers:
            change = np.linalg.norm(after[layer] - before[layer], axis=1)
            if change.max() > 1e-4:  # a code may stay as it was
                heard = starts[change > 1e-5].min() if case in CAUSAL else starts[change >= change.max() - 1e-7].mean()
                delays[layer].append(heard / rate - time)
    for layer, frame_rate in zip(record.layers, record.frame_rates, strict=True):
        frame = 1 / frame_rate
        assert len(delays[layer]) > 3, layer
        if case in CAUSAL:  # the frame that holds the click starts before it
            assert -frame - 0.0025 <= min(delays[layer]) <= 0, layer
        else:
            assert abs(np.median(delays[layer])) <= max(0.3 * frame, 0.02), layer


HEADS = [
    name
    for name in dir(transformers)
    for family in FAMILIES.values()
    if family.can_be_finetuned and name.startswith(f"{family.class_name.removesuffix('Model')}For")
]


@pytest.mark.parametrize("class_name", HEADS)
def test_every_head_loads_as_the_encoder_under_it(class_name, tmp_path):
    settings = {"vocab_size": 9, "use_weighted_layer_sum": True, "tdnn_dim": (8,) * 5, "xvector_output_dim": 8}
    folder = save_model(tmp_path / "head", class_name, **settings)
    getattr(transformers, class_name).from_pretrained(folder).base_model.save_pretrained(tmp_path / "bare")
    with_head, bare = (find_model(path).load()[1].weights_digest for path in (folder, tmp_path / "bare"))
    assert with_head == bare
    assert "WavLMForXVector" in HEADS


@pytest.mark.slow
def test_only_the_encoder_s_shards_are_fetched_or_needed(run, data, tmp_path):
    save_case("qwen2-audio", whole := tmp_path / "whole")
    save_case("qwen2-audio", folder := tmp_path / "hub/lab/llm", max_shard_size="2KB")
    index = json.loads((folder / "model.safetensors.index.json").read_text())["weight_map"]
    needed = {file for name, file in index.items() if "audio_tower" in name}
    assert len(needed) > 1 and set(index.values()) - needed
    with serving(tmp_path / "hub") as address:
        run("extract", "lab/llm", "--data", data, "-o", "vectors", HF_ENDPOINT=address)
    assert {path.name for path in tmp_path.glob("hf/**/snapshots/*/*.safetensors")} == needed
    for file in set(index.values()) - needed:
        (folder / file).unlink()
    assert find_model(folder).load()[1].id == find_model(whole).load()[1].id
    assert len(sslnl.score(folder, data=data, measures="phone_abx")) == 4
    (folder / min(needed)).unlink()
    with pytest.raises(sslnl.SslnlError, match=f"lacks {min(needed)}, which holds its encoder"):
        find_model(folder).load()


def test_a_codec_is_scored_beside_an_encoder_and_its_long_frames_are_named(model, data, tmp_path):
    save_case("mimi", mimi := tmp_path / "mimi")
    table = sslnl.score(mimi, model, data=data, measures="phone_abx,word_rsa", out=tmp_path / "out")
    assert table.query("model == 'mimi'")["layer"].unique().tolist() == ["CNN", "T1", "T2", "latent", "Q1", "Q2", "Q3"]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "mimi has frames of 80 ms in latent to Q3, and the median phone of tones lasts 78 ms" in page
    assert page.count("has frames of") == 2 and "2 blocks, 3 codebooks, 25 and 12.5 frames a second" in page
    assert sslnl.score(mimi, data=data, layers="Q2-Q3,1", measures="phone_abx")["layer"].tolist() == ["T1", "Q2", "Q3"]
    assert len(sslnl.score(f"untrained:{mimi}", data=data, measures="phone_abx")) == 7


def test_a_model_that_is_refused_is_shown_the_two_other_ways_in(model, tmp_path):
    save_case("encodec", stereo := tmp_path / "stereo")
    edit_json(stereo / "config.json", audio_channels=2)
    edit_json(save_model(other := tmp_path / "other") / "config.json", model_type="spidr")
    for refused in (stereo, other, torch.nn.Linear(1, 1), lambda wave: wave, tmp_path):
        with pytest.raises(sslnl.SslnlError, match=r"features:PATH@RATE.*sslnl\.from_function"):
            find_model(refused)


def test_the_real_mimi_gives_the_codes_of_stock_encode(real_data):
    path = min((real_data / "librispeech/audio").glob("*.opus"))
    audio = np.concatenate(list(read_audio(path, 24_000)))[:120_000]
    encoder, record = find_model("kyutai/mimi").load(device="cpu")
    ours = layers_of(encoder, audio)
    with torch.no_grad():
        codes = (
            transformers.MimiModel.from_pretrained("kyutai/mimi").encode(torch.tensor(audio)[None, None]).audio_codes
        )
    assert (len(record.layers), record.frame_rates[0], record.frame_rates[-1]) == (42, 25, 12.5)
    np.testing.assert_array_equal(np.stack([ours[f"Q{k}.units"] for k in range(1, 33)], axis=1), codes)


@pytest.mark.slow
def test_the_next_model_is_downloaded_while_one_runs(model, data, tmp_path, run):
    save_model(tmp_path / "hub/lab/next", seed=1)
    program = f"""
import glob, time, sslnl
from sslnl.encoders.transformer import TransformerEncoder
frames, deadline = TransformerEncoder.frames, time.time() + 60
def once_it_is_there(*args):
    while not glob.glob("hf/**/snapshots/*/model.safetensors", recursive=True):
        assert time.time() < deadline
        time.sleep(0.05)
    return frames(*args)
TransformerEncoder.frames = once_it_is_there
print(len(sslnl.score({str(model)!r}, "lab/next", data={str(data)!r}, measures="word_rsa")))
"""
    with serving(tmp_path / "hub") as address:
        assert run(program, python=True, HF_ENDPOINT=address).stdout.strip() == "10"
