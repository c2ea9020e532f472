"""`sslnl similarity`."""

import shutil

import numpy as np
import pytest
from made_up import save_model
from made_up_properties import frames_of, write_corpus
from sklearn.preprocessing import scale
from test_property_measures import by_formula

import sslnl

PAIR = ["model_a", "layer_a", "model_b", "layer_b"]


def test_all_layers_of_all_models_and_runs_that_add_up(model, data, passes, tmp_path):
    tokens, vectors = sslnl.extract(model, data=data)
    vectors |= sslnl.extract("mfcc", data=data)[1]
    vectors = {layer: scale(x[tokens["table"] == "phone"].astype(float)) for layer, x in vectors.items()}
    n_passes = len(passes)
    table = sslnl.similarity(model, "mfcc", data=data, out=(out := tmp_path / "out"))
    assert list(table.columns[:5]) == [*PAIR, "cka"] and len(table) == 6**2 and len(passes) == n_passes
    expected = [by_formula(vectors[row.layer_a], vectors[row.layer_b]) for row in table.itertuples()]
    np.testing.assert_allclose(table["cka"], expected, atol=1e-5)

    sslnl.similarity(model, save_model(tmp_path / "other", seed=1), data=data, layers="T3", out=out)
    sslnl.score(model, data=data, measures="phone_abx", out=out)
    saved = sslnl.read_csv(out / "similarity.csv")
    assert len(saved) == 6**2 + 3 and set(saved["subset"]) == {"tones"}
    assert saved.merge(table, on=PAIR).eval("cka_x - cka_y").abs().max() == pytest.approx(0, abs=1e-5)
    assert (out / "similarity-tones.pdf").exists() and "Kornblith" in (out / "report.html").read_text("utf-8")


def test_the_command_on_aligned_speech_with_a_constant_layer(run, tmp_path):
    write_corpus(corpus := tmp_path / "c", speakers=4, recordings=1)
    (flat := tmp_path / "c-frames/flat").mkdir()
    for path in (tmp_path / "c-frames/noise").iterdir():
        np.save(flat / path.name, np.ones_like(np.load(path)))
    done = run("similarity", frames_of(corpus), "--data", corpus, "-o", "out")
    assert "at flat: its vectors are all the same" in " ".join(done.stderr.split()) and "told" in done.stdout
    cka = sslnl.read_csv(tmp_path / "out/similarity.csv").set_index(["layer_a", "layer_b"])["cka"]
    assert len(cka) == 4 and abs(cka["told", "noise"]) < 0.02


def test_each_new_study_goes_on_a_card_without_a_speaker_s_name(model, tmp_path):
    write_corpus(corpus := tmp_path / "annabel", syllables=20, recordings=1)
    corpus = corpus.rename(tmp_path / "speech")
    options = {"data": corpus, "layers": "T1,T2", "out": (out := tmp_path / "out")}
    sslnl.similarity(model, "mfcc", **options)
    sslnl.probe(model, tokens="phone", target="voicing,duration", **options)
    sslnl.probe(model, tokens="phone", target="place", erase="voicing", **options)
    (about := tmp_path / "about.yaml").write_text("title: T\nauthors: [A made-up lab]\nlicense: MIT")
    shutil.copytree(model, folder := tmp_path / "model")
    sslnl.card(folder, results=out, metadata=about)
    assert "voicing of phones" in (folder / "README.md").read_text("utf-8")
    assert not [path for path in folder.rglob("*") if path.is_file() and b"annabel" in path.read_bytes()]
