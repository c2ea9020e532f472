"""`--precision bfloat16`: near float32 in every family, and never mistaken for it."""

import json

import evaluate
import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from made_up import save_model
from made_up_asr import save_ctc, save_whisper, write_transcribed
from made_up_families import CASES, save_case
from safetensors.torch import load_file
from test_families import OLDER, layers_of, noise

import sslnl
from sslnl.encoders.kernels import bfloat16
from sslnl.models import find_model

BFLOAT16 = {"precision": "bfloat16"}


@pytest.fixture(params=["by the hardware", "in float32"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(bfloat16, "has_bfloat16", lambda _: request.param == "by the hardware")


def test_a_product_is_that_of_torchs_own_bfloat16_with_an_exact_bias(either_way):
    torch.manual_seed(0)
    model, x = (
        torch.nn.Sequential(torch.nn.Conv1d(6, 8, 3, 2, 1, groups=2), torch.nn.Linear(5, 4)),
        torch.randn(2, 6, 9),
    )
    (conv, linear), functional = model, torch.nn.functional
    y = functional.conv1d(x.bfloat16(), conv.weight.bfloat16(), None, 2, 1, groups=2) + conv.bias[:, None]
    expected, exact = functional.linear(y.bfloat16(), linear.weight.bfloat16()) + linear.bias, model(x)
    bfloat16.lower_precision(model)
    assert (model(x) - expected).abs().mean() < 0.1 * (exact - expected).abs().mean()


@pytest.mark.parametrize("case", [*OLDER, *CASES])
def test_every_layer_stays_near_float32(case, tmp_path, monkeypatch):
    monkeypatch.setattr(bfloat16, "has_bfloat16", lambda _: True)
    if case in CASES:
        save_case(case, tmp_path)
    else:
        save_model(tmp_path, case)
    (exact, record), (rounded, _) = (find_model(tmp_path, **how).load() for how in ({}, BFLOAT16))
    expected, found = (layers_of(encoder, noise(21_003)) for encoder in (exact, rounded))
    layers = [layer for layer in record.layers if not layer.startswith("Q")]  # a code may tip, and its vector with it
    errors = [np.linalg.norm(found[layer] - expected[layer]) / np.linalg.norm(expected[layer]) for layer in layers]
    assert 1e-5 < max(errors) < 0.05
    assert [x.dtype for x in found.values()] == [x.dtype for x in expected.values()]


def test_a_model_in_memory_is_left_as_it_was(tmp_path):
    model, extractor = save_case("mimi", tmp_path)
    find_model(model, feature_extractor=extractor, precision=torch.bfloat16).load()
    assert {p.dtype for p in model.parameters()} == {torch.float32}
    assert not any("forward" in vars(module) for module in model.modules())


def test_both_precisions_stand_side_by_side_and_say_so(model, data, tmp_path, passes, caplog, monkeypatch):
    monkeypatch.setattr("sslnl.encoders.kernels.bfloat16.has_bfloat16", lambda _: False)
    options = {"data": data, "measures": "word_rsa", "out": (out := tmp_path / "out")}
    exact = sslnl.score(model, "mfcc", **options)
    assert "bfloat16" not in caplog.text
    rounded = sslnl.score(model, "mfcc", **options, **BFLOAT16)
    assert len(passes) == 2 * 14 and "slower than in float32" in caplog.text
    assert 0 < (exact.set_index("layer")["score"] - rounded.set_index("layer")["score"]).abs().max() < 0.02
    assert set(sslnl.read_csv(out / "scores.csv")["model"]) == {"tiny", "tiny (bfloat16)", "mfcc"}
    models = json.loads((out / "run.json").read_text())["models"]
    assert [models[name]["precision"] for name in ("tiny", "tiny (bfloat16)")] == ["float32", "bfloat16"]
    assert "products in bfloat16" in (out / "report.html").read_text("utf-8")
    assert sslnl.score(model, "mfcc", **options).equals(exact)

    sslnl.register()
    result = evaluate.load("sslnl_rsa").compute(model=model, data=data, layers="T1", **BFLOAT16)["tones"]["T1"]
    assert result["score"] == rounded.set_index("layer")["score"]["T1"]
    with pytest.raises(sslnl.SslnlError, match="Choose float32 or bfloat16"):
        sslnl.score(model, data=data, precision="float16")


@pytest.mark.parametrize("save", [save_ctc, save_whisper])
def test_transcripts_of_one_precision_never_serve_the_other(save, tmp_path, cache):
    model, speech = save(tmp_path / "m"), write_transcribed(tmp_path / "speech", 3, texts=["maan"])
    for how in ({}, BFLOAT16):
        sslnl.wer(model, data=speech, out=tmp_path / "out", **how)
    assert set(sslnl.read_csv(tmp_path / "out/scores.csv")["model"]) == {"m", "m (bfloat16)"}
    assert len(list((cache / "transcripts").iterdir())) == 2


def test_a_card_takes_bfloat16_scores_only_where_there_are_no_others(data, tmp_path):
    model, about = save_model(tmp_path / "m"), tmp_path / "about.yaml"
    about.write_text("title: Tiny\nauthors: [{name: A lab}]\nlicense: mit\nlanguage: nl\n")
    for how in (BFLOAT16, {}):
        sslnl.score(model, data=data, measures="word_rsa", out=tmp_path / "out", **how)
        card = ModelCard.load(sslnl.card(model, results=tmp_path / "out", metadata=about))
        assert (len(card.data.eval_results), "bfloat16" in card.text) == (1, bool(how))


def test_fine_tuning_takes_a_precision_and_keeps_float32_weights(tmp_path):
    speech, parent = write_transcribed(tmp_path / "speech"), save_ctc(tmp_path / "parent")
    tuned = {
        precision: sslnl.finetune(parent, data=speech, out=tmp_path / precision, steps=2, precision=precision)
        for precision in ("bfloat16", "float32")
    }
    records = {name: json.loads((folder / "finetune.json").read_text()) for name, folder in tuned.items()}
    assert [record["precision"] for record in records.values()] == list(tuned)
    rounded, exact = (record["best"]["loss"] for record in records.values())
    assert 1e-6 < abs(rounded / exact - 1) < 0.05
    assert {x.dtype for x in load_file(tuned["bfloat16"] / "model.safetensors").values()} == {torch.float32}
    with pytest.raises(sslnl.SslnlError, match="differs in precision"):
        sslnl.finetune(parent, data=speech, out=tuned["bfloat16"], steps=2, precision="float32")
