"""`sslnl.from_function`."""

import evaluate
import numpy as np
import pytest
import torch
import transformers
from made_up_voices import write_folder

import sslnl
from sslnl import SslnlError

NUMBERS = ["score", "ci_low", "ci_high"]
USUAL = {"name": "mine", "sampling_rate": 16_000, "frame_rate": 50}


def spectra(wave):
    return torch.fft.rfft(wave.unfold(0, 320, 320)).abs()[:, 4:20]


@pytest.fixture
def as_function(model):
    """It is left in training mode, with dropout on."""
    stock = transformers.AutoModel.from_pretrained(model).train()

    def layers(wave):
        normalised = (wave - wave.mean()) / (wave.var(correction=0) + 1e-7).sqrt()
        hidden = stock(normalised[None], output_hidden_states=True).hidden_states
        return {"embeds": hidden[0], **{f"T{i}": hidden[i][0].numpy() for i in (1, 2, 3)}}

    yield sslnl.from_function(layers, **USUAL)
    assert all(module.training for module in stock.modules())


def test_it_scores_as_the_model_and_is_paired_with_it(as_function, model, data, cache, tmp_path):
    state = torch.get_rng_state()
    for _ in range(2):
        table = sslnl.score(as_function, data=data, out=tmp_path / "out")
    assert torch.equal(torch.get_rng_state(), state) and not list(cache.glob("vectors/*"))
    expected = sslnl.score(model, data=data, layers="0-3", out=tmp_path / "out")
    np.testing.assert_allclose(table[NUMBERS], expected[NUMBERS], atol=1e-4)
    differences = sslnl.read_csv(tmp_path / "out/differences.csv")
    assert len(differences) == len(table) and set(differences["model_a"]) == {"mine"}
    assert differences["difference"].abs().max() < 1e-4


def test_in_probe_extract_and_evaluate(as_function, model, data, tmp_path):
    options = {"data": write_folder(tmp_path / "voices"), "target": "gender", "snippet": 0.5, "layers": "T2"}
    np.testing.assert_allclose(sslnl.probe(as_function, **options)["score"], sslnl.probe(model, **options)["score"])
    ours, expected = (
        sslnl.extract(one, data=data, layers=3, pooling="none", out=tmp_path / name).vectors["T3"]["s0-0"]
        for name, one in (("a", as_function), ("b", model))
    )
    np.testing.assert_allclose(ours, expected, atol=1e-4)
    sslnl.register()
    ours, expected = (evaluate.load("sslnl_abx").compute(model=one, data=data)["tones"] for one in (as_function, model))
    assert ours["T1"]["score"] == pytest.approx(expected["T1"]["score"], abs=1e-4)


def test_a_module_that_was_trained_on_is_scored_anew(data, tmp_path):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Unflatten(0, (1, -1)), torch.nn.Conv1d(1, 4, 320, 320), torch.nn.ReLU())
    module.register_forward_hook(lambda _, __, output: output.T)
    mine, options = sslnl.from_function(module, **USUAL), {"data": data, "measures": "phone_abx", "out": tmp_path / "o"}
    before = sslnl.score(mine, **options)["score"].item()
    torch.nn.init.normal_(module[1].weight)
    assert sslnl.score(mine, **options)["score"].item() != before
    assert sslnl.read_csv(tmp_path / "o/scores.csv")["model"].nunique() == 2


def test_layers_may_have_rates_of_their_own_and_be_units(data):
    def layers(wave):
        return {4: spectra(wave), "slow": spectra(wave)[::2], "units": spectra(wave).argmax(dim=1)}

    mine = sslnl.from_function(layers, **USUAL | {"frame_rate": {4: 50, "slow": 25, "units": 50}})
    table = sslnl.score(mine, data=data, measures="phone_abx")
    assert table["layer"].tolist() == ["4", "slow", "units"] and (table["score"] > 0.7).all()
    assert sslnl.score(mine, data=data, measures="phone_abx", layers=4)["layer"].tolist() == ["4"]
    assert sslnl.from_function(lambda wave: [spectra(wave)] * 2, **USUAL).layers == ("L0", "L1")


@pytest.mark.parametrize(
    ("function", "changes", "message"),
    [
        (spectra, {"frame_rate": 100}, "A rate of 50 would fit"),
        (spectra, {"frame_rate": {"other": 50}}, "lacks the layer output"),
        (spectra, {"sampling_rate": 16}, "samples a second"),
        (spectra, {"name": ""}, "Give the model a name"),
        (lambda wave: spectra(wave).T, {}, "if the axes are swapped"),
        (lambda wave: spectra(wave) / 0, {}, "NaN or infinity"),
        (lambda wave: spectra(wave) + torch.randn(16), {}, "other frames for the same audio"),
        (lambda wave: {"../up": spectra(wave)}, {}, "has a layer '../up'"),
        (lambda wave: None, {}, "is a NoneType that is no array"),
        (lambda wave: wave[:, 0], {}, "fails on 3.30 s of audio .IndexError"),
        ("a name", {}, "takes a function or a module"),
    ],
)
def test_a_function_that_does_not_fit_is_refused_at_once(function, changes, message):
    with pytest.raises(SslnlError, match=message):
        sslnl.from_function(function, **USUAL | changes)


def test_every_call_is_checked(data):
    padded = sslnl.from_function(lambda wave: spectra(torch.nn.functional.pad(wave, (0, 52_800 - len(wave)))), **USUAL)
    with pytest.raises(SslnlError, match=r"has 165 frames for 1\.00 s"):
        sslnl.score(padded, data=data)
