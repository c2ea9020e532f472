"""`sslnl.score` and `sslnl.extract`, from a folder to numbers."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import reference
import soundfile
import torch
import transformers
from made_up import PHONES, RATE, WORDS, edit, save_model, set_cells, table_path, write_set, write_vectors

import sslnl
from sslnl.evaluate_metrics.measures import MEASURES
from sslnl.evaluate_metrics.tokens import Tokens
from sslnl.models import Model
from sslnl.studies.layerwise.scatter import scatter_points


def test_extracted_vectors_equal_a_stock_pass_and_read_with_numpy_and_pandas(model, data, tmp_path):
    sslnl.extract(model, data=data, layers="T2", out=tmp_path / "out")
    tokens, vectors = pd.read_csv(tmp_path / "out/tokens.csv"), np.load(tmp_path / "out/T2.npy")
    assert vectors.shape == (420, 16)
    stock, extractor = (
        transformers.AutoModel.from_pretrained(model),
        transformers.AutoFeatureExtractor.from_pretrained(model),
    )
    for token in tokens.sample(10, random_state=0).itertuples():
        inputs = extractor(soundfile.read(data / token.audio_filepath)[0], sampling_rate=RATE, return_tensors="pt")
        with torch.no_grad():
            frames = stock(**inputs, output_hidden_states=True).hidden_states[2][0]
        expected = frames[int(token.start_time * 50) : int(token.end_time * 50) + 1].mean(dim=0)
        np.testing.assert_allclose(vectors[token.Index], expected, atol=1e-4)
    exact = sslnl.read_csv(tmp_path / "out/tokens.csv")
    pd.testing.assert_frame_equal(exact, sslnl.extract(model, data=data).tokens, check_dtype=False)


def test_a_long_recording_goes_through_in_windows(model, data, passes):
    audio = np.random.default_rng(0).normal(0, 0.1, 100 * RATE).astype(np.float32)
    soundfile.write(data / "long.wav", audio, RATE, "FLOAT")
    soundfile.write(data / "window.wav", audio[40 * RATE : 70 * RATE], RATE, "FLOAT")
    spans = {"audio_filepath": ["long.wav", "window.wav"], "start_time": [55.03, 15.03], "end_time": [55.5, 15.5]}
    edit(data, lambda rows: rows[:2].assign(**spans))
    vectors = sslnl.extract(model, data=data).vectors["T3"]
    np.testing.assert_allclose(vectors[0], vectors[1], atol=1e-5)
    assert passes == [(30 * RATE, 5)] * 2


def test_extract_adds_layers_but_never_mixes_models_or_overwrites_files(model, data, tmp_path):
    for layer in ("T1", "T2"):
        sslnl.extract(model, data=data, layers=layer, out=tmp_path / "out")
    assert sorted(path.stem for path in (tmp_path / "out").glob("*.npy")) == ["T1", "T2"]
    with pytest.raises(sslnl.SslnlError, match="vectors of another model"):
        sslnl.extract("mfcc", data=data, out=tmp_path / "out")
    (tmp_path / "tokens.csv").write_text("mine")
    with pytest.raises(sslnl.SslnlError, match=r"holds tokens\.csv"):
        sslnl.extract("mfcc", data=data, out=tmp_path)


def test_scores_are_the_reference_measures_of_the_extracted_vectors_per_subset(model, data):
    edit(data, lambda rows: rows.assign(subset=rows["audio_filepath"].str[-5]))
    scores = sslnl.score(model, data=data, layers="T2").set_index(["subset", "measure"])["score"]
    table, vectors = sslnl.extract(model, data=data, layers="T2")
    text = pd.read_csv(data / "words.vec", sep=" ", skiprows=1, header=None, index_col=0, keep_default_na=False)

    def tokens(subset, name, splits=("train", "test")):
        rows = table[(table["subset"] == subset) & (table["table"] == name) & table["split"].isin(splits)]
        return Tokens(vectors["T2"][rows.index], rows["label"].to_numpy(str), rows["speaker_id"].to_numpy(str))

    expected = {}
    for subset in "01":
        for level, name in (("phone", "phone"), ("word", "word-clustering")):
            sides = tokens(subset, name, ["train"]), tokens(subset, name, ["test"])
            for projection in ("pca", "lda", "lda_shrunk"):
                expected[subset, f"{level}_{projection}"] = reference.silhouette(*sides, projection)[0]
            expected.setdefault((subset, "phone_probe"), reference.probe(*sides)[0])
        expected[subset, "phone_abx"] = reference.abx(tokens(subset, "phone"), list(itertools.combinations(PHONES, 2)))[
            0
        ]
        expected[subset, "word_ap"] = reference.word_ap(tokens(subset, "word-clustering"))[0]
        words = tokens(subset, "word-rsa")
        expected[subset, "word_rsa"] = reference.rsa(words, text.loc[words.labels].to_numpy(np.float32))[0]
    assert scores.to_dict() == pytest.approx(expected, abs=1e-6)


def test_the_order_of_rows_changes_nothing(data, cache, monkeypatch):
    expected = sslnl.score("mfcc", data=data)
    edit(data, lambda rows: rows.sample(frac=1, random_state=0))
    monkeypatch.setenv("SSLNL_CACHE", str(cache / "empty"))
    assert sslnl.score("mfcc", data=data).equals(expected)


def test_a_bad_set_is_refused_before_any_model_loads(model, data, monkeypatch):
    monkeypatch.delattr(Model, "load")
    set_cells(data, {(141, "phone"): "ʒ"})
    with pytest.raises(sslnl.SslnlError, match="'ʒ' has no train token"):
        sslnl.score(model, data=data)


def test_what_is_left_out_is_counted(data, tmp_path, caplog):
    table_path(data, "word-clustering").unlink()
    write_vectors(data / "words.vec", WORDS[:4])
    (data / "phone_contrasts.csv").write_text("A,B\nE,e\naː,ɛ\nE,ʒ\n", "utf-8")
    scores = sslnl.score("mfcc", data=data, out=tmp_path / "out")
    assert set(scores["measure"]) == set(MEASURES) - {"word_pca", "word_lda", "word_lda_shrunk", "word_ap"}
    page, run = ((tmp_path / "out" / name).read_text("utf-8") for name in ("report.html", "run.json"))
    for text in ("28 tokens, because words.vec has no vector for boom", "28 tokens, because no ABX contrast has @",
                 "leaves out 1 contrast", "it needs rows in annotations/word-clustering_annotations.csv"):  # fmt: skip
        assert text in caplog.text
        assert text in page
        assert text in run
    assert {t["measure"]: t["counts"]["left_out"] for t in json.loads(run)["tasks"]}["word_rsa"] == 28


def test_a_made_split_counts_the_labels_that_it_cannot_train_on(data, caplog):
    edit(data, lambda rows: rows.drop(columns="split"))
    tokens = sslnl.extract("mfcc", data=data).tokens
    set_cells(data, {(tokens.query("table == 'phone' and split == 'test'")["row"].iloc[0], "phone"): "ʒ"})
    assert sslnl.score("mfcc", data=data, measures="phone_probe")["n_items"].tolist() == [39]
    assert "1 token, because the split that was made has no train token of ʒ" in caplog.text


def test_two_test_speakers_give_no_interval_and_a_reason(data, caplog):
    edit(data, lambda rows: rows[rows["speaker_id"] != "006"])
    scores = sslnl.score("mfcc", data=data).set_index("measure")
    assert scores["score"].notna().all()
    assert scores["ci_low"].dropna().index.tolist() == ["phone_abx", "word_rsa", "word_ap"]
    assert "No interval: it takes 3 evaluated speakers, not 2" in caplog.text


def test_one_speaker_is_scored_within(tmp_path):
    folder = write_set(tmp_path / "set", speakers=1, recordings=9)
    edit(folder, lambda rows: rows.drop(columns="split"))
    scores = sslnl.score("mfcc", data=folder)
    assert scores["measure"].tolist() == [f"{name}_within" for name in MEASURES]
    assert set(scores["n_speakers"]) == {3, 9}
    assert scores["ci_low"].notna().all()


def test_a_split_that_shares_speakers_marks_the_fitted_measures(data):
    edit(data, lambda rows: rows.assign(split=np.where(rows["audio_filepath"].str.endswith("0.wav"), "train", "test")))
    assert [m for m in sslnl.score("mfcc", data=data)["measure"] if "within" not in m] == [
        "phone_abx",
        "word_rsa",
        "word_ap",
    ]


def break_last_block(folder, weight):
    model = transformers.AutoModel.from_pretrained(save_model(folder))
    model.encoder.layers[2].final_layer_norm.weight.data.fill_(weight)
    model.save_pretrained(folder)
    return folder


def test_nan_in_a_layer_is_named(data, tmp_path):
    model = break_last_block(tmp_path / "diverged", float("nan"))
    with pytest.raises(sslnl.SslnlError, match=r"diverged gives NaN or infinity in layer T3 on audio/s"):
        sslnl.score(model, data=data)
    assert sslnl.score(model, data=data, layers="T2")["score"].notna().all()


def test_a_collapsed_layer_has_no_row_and_a_reason(data, tmp_path, caplog):
    scores = sslnl.score(break_last_block(tmp_path / "flat", 0), data=data, layers="T2,T3", out=tmp_path / "out")
    assert scores["score"].notna().all()
    assert scores.query("layer == 'T3'")["measure"].tolist() == ["phone_probe", "phone_abx", "word_ap"]
    assert "Not scored for flat at T3" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measures": "phone_abc"}, "no measure phone_abc. Choose from phone_probe"),
        ({"phones": "E,ʒ"}, "no phone ʒ"),
        ({"contrasts": "absent.csv"}, "absent.csv is not a file"),
        ({"out": f"{__file__}/results"}, "test_score.py is not a folder that you can write to"),
        ({"seed": -1}, "seed is -1"),
        ({"data": "absent"}, "absent is not a folder"),
        ({"measures": "word_rsa"}, "(?s)Nothing could be scored.*give --vectors"),
    ],
)
def test_bad_options_are_refused(data, options, message):
    (data / "words.vec").unlink()
    with pytest.raises(sslnl.SslnlError, match=message):
        sslnl.score("mfcc", **{"data": data, **options})


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_the_scatter_is_scikit_learn_s_pca(shape):
    vectors = np.random.default_rng(0).normal(size=shape)
    points = np.array([point[1:] for point in scatter_points(vectors, ["a"] * len(vectors))])
    expected = reference.PCA(2).fit_transform(reference.scaled(vectors))
    np.testing.assert_allclose(points, expected * np.sign(expected[0]), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "n_layers"),
    [
        ("dutch-commonvoice", 4),
        *(pytest.param(name, 14, marks=pytest.mark.slow) for name in ("dutch-commonvoice", "librispeech")),
    ],
)
def test_real_speech_gives_the_expected_scores(real_data, name, n_layers):
    layers = ["CNN", "embeds", *(f"T{i + 1}" for i in range(n_layers - 2))]
    expected = pd.read_csv(real_data / name / "expected_scores.csv", index_col=["measure", "layer"])["score"]
    expected = expected[expected.index.isin(layers, "layer")]
    table = sslnl.score("facebook/wav2vec2-base-960h", data=real_data / name, layers=layers)
    error = (table.set_index(["measure", "layer"])["score"].loc[expected.index] - expected).abs().sort_index()
    assert len(error) == 9 * n_layers
    assert (error["phone_probe"] < 0.01).all()
    assert (error.drop("phone_probe") < 0.002).all()
