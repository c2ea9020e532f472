"""`sslnl probe`, from folders to the report."""

import html
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers
from made_up import LARGE_STYLE, save_model
from made_up_voices import SNIPPET, people, write_folder, write_pangloss
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sslnl
from sslnl.models import find_model


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("sources") / "voices")


def cell(table, measure="accuracy", train="all", test="all", **more):
    rows = table[
        (table[["measure", "train_domain", "test_domain", *more]] == [measure, train, test, *more.values()]).all(axis=1)
    ]
    (row,) = rows.itertuples()
    return row


def saved_sample(out):
    (path,) = out.glob("sample-*.csv")
    return sslnl.read_csv(path)


def stock_vectors(name, sample, folders, block, pooling="max"):
    model, extractor = (
        transformers.AutoModel.from_pretrained(name),
        transformers.AutoFeatureExtractor.from_pretrained(name),
    )
    vectors = []
    for row in sample.itertuples():
        audio, rate = soundfile.read(folders[row.source] / row.file_name, dtype="float32")
        audio = soxr.resample(audio, rate, 16_000)[round(row.start_time * 16_000) : round(row.end_time * 16_000)]
        with torch.no_grad():
            inputs = extractor(audio, sampling_rate=16_000, return_tensors="pt")
            frames = model(**inputs, output_hidden_states=True).hidden_states[block][0].numpy()
        vectors.append(getattr(frames, pooling)(axis=0))
    return np.array(vectors)


def predicted(x, y, train, test):
    fitted = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=5000)).fit(x[train], y[train])
    return fitted.predict(x[test])


@pytest.mark.parametrize("pooling", ["max", "mean"])
def test_cells_equal_stock_transformers_and_scikit_learn(pooling, model, voices, tmp_path):
    for i in range(7):
        write_pangloss(tmp_path / "field", f"t{i}", [(f"p{i}", 0.4, 1.5)], pitch=900 if i < 5 else 300, seconds=1)
    (tmp_path / "field/speakers.csv").write_text(
        "speaker_id,gender\n" + "".join(f"p{i},{'fm'[i > 4]}\n" for i in range(7))
    )
    table = sslnl.probe(
        model, data=voices, test_data=tmp_path / "field", target="Gender", across="language", layers="T2",
        pooling=pooling, out=(out := tmp_path / "out"), **SNIPPET,
    )  # fmt: skip
    assert table.equals(sslnl.read_csv(out / "scores.csv"))
    sample = saved_sample(out)
    x = stock_vectors(model, sample, {"voices": voices, "field": tmp_path / "field"}, 2, pooling)
    y, language, split = (sample[name].to_numpy(str) for name in ("gender", "language", "split"))
    train, test = split == "train", split == "test"

    def accuracy(train, test, labels=y):
        return np.mean(predicted(x, labels, train, test) == y[test])

    names = ["en", "nl", "sw"]
    matrix = np.array([[accuracy(train & (language == a), test & (language == b)) for b in names] for a in names])
    outside = matrix[~np.eye(3, dtype=bool)].mean()
    field = split == "corpus field"
    expected = {
        ("accuracy", "all", "all"): accuracy(train, test),
        ("shuffled_accuracy", "all", "all"): accuracy(train, test, sample["shuffled_label"].to_numpy(str)),
        ("accuracy", "each", "same"): np.trace(matrix) / 3,
        ("accuracy", "each", "others"): outside,
        ("drop", "each", "others"): np.trace(matrix) / 3 - outside,
        ("drop", "en", "sw"): matrix[2, 2] - matrix[0, 2],
        ("accuracy", "all but nl", "nl"): accuracy(train & (language != "nl"), test & (language == "nl")),
        ("accuracy", "all", "corpus field"): accuracy(train, field),
        ("balanced_accuracy", "all", "corpus field"): balanced_accuracy_score(y[field], predicted(x, y, train, field)),
    } | {("accuracy", names[i], names[j]): value for (i, j), value in np.ndenumerate(matrix)}
    assert {key: cell(table, *key).score for key in expected} == pytest.approx(expected)
    assert len(set(expected.values())) > 3
    assert cell(table, train="en", test="sw").train_hours == pytest.approx(train.sum() / 3 * 0.2 / 3600, abs=1e-6)
    assert "Pangloss Collection" in (out / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("class_name", "config"),
    [
        ("Wav2Vec2Model", {}),
        ("HubertModel", LARGE_STYLE),
        ("WavLMModel", {}),
        ("Wav2Vec2BertModel", {}),
        ("WhisperModel", {}),
    ],
)
def test_a_batch_gives_each_snippet_what_it_gets_alone(class_name, config, tmp_path):
    encoder, _ = find_model(save_model(tmp_path, class_name, **config)).load()
    batch = (np.random.default_rng(0).normal(size=(3, 8100)) * [[0.01], [0.1], [0.5]]).astype(np.float32)
    with encoder.running():
        together, alone = encoder.frames(batch, 5), [encoder.frames(audio[None], 5) for audio in batch]
    for ours, expected in zip(together, zip(*alone, strict=True), strict=True):
        np.testing.assert_allclose(ours, np.concatenate(expected), atol=1e-4)


def test_a_planted_shift_shows_from_audio_to_page(run, tmp_path):
    def pitch(row):
        return 300 if (row.gender == "male") != (row.language == "sw") else 900

    folder = write_folder(tmp_path / "d", people(["en", "sw"], each=12), pitch=pitch)
    options = ["--target", "gender", "--across", "language", "--snippet", "0.2,5", "--train-size", "0.05m,1h"]
    done = run("probe", "mfcc", "--data", folder, *options, "-o", "out")
    table = sslnl.read_csv(tmp_path / "out/scores.csv")
    assert table["size_hours"].nunique() == 2
    assert cell(table, "drop", "each", "others", size_hours=table["size_hours"].max()).ci_low > 0.5
    assert "Its 95% interval does not include zero" in done.stdout
    assert "too short for snippets of 5 s" in done.stderr
    assert "own label, cut to two classes" in (tmp_path / "out/report.html").read_text("utf-8")
    assert {path.name.split("-")[1] for path in (tmp_path / "out").glob("probe-*.pdf")} == {
        "sizes",
        "transfer",
        "confusions",
    }


def test_several_folders_follow_one_option(run, tmp_path):
    folders = [write_folder(tmp_path / name, people([name])) for name in ("en", "nl")]
    run("probe", "mfcc", "--data", *folders, "--target", "language", "--snippet", "0.2", "-o", "out")
    assert set(saved_sample(tmp_path / "out")["source"]) == {"en", "nl"}


def test_the_layer_is_chosen_without_the_test_speakers(model, voices, tmp_path):
    def chosen(folder, out):
        table = sslnl.probe(model, data=folder, target="gender", out=tmp_path / out, **SNIPPET)
        validated = table[table["measure"] == "cv_accuracy"].set_index("layer")
        assert set(table["layer"][table["best_layer"] == "yes"]) == {validated["score"].idxmax()}
        return validated["score"].tolist(), table["score"][table["measure"] == "accuracy"].tolist()

    before = chosen(voices, "a")
    tested = set(saved_sample(tmp_path / "a").query("split == 'test'")["speaker_id"])
    flipped = write_folder(
        tmp_path / "voices", pitch=lambda r: 300 if (r.gender == "male") != (r.speaker_id in tested) else 900
    )
    for path in voices.glob("*.wav"):
        if path.stem.rpartition("-")[0] not in tested:
            shutil.copy(path, flipped)
    after = chosen(flipped, "b")
    assert before[0] == after[0]
    assert before[1] != after[1]


def test_the_cache_serves_other_samples_and_survives_damage(model, voices, passes, cache):
    def encoded(**options):
        passes.clear()
        table = sslnl.probe(model, data=voices, **SNIPPET | options)
        return table, sum(n for n, _ in passes) / 3200

    _, n_small = encoded(target="gender", train_size="0.05m")
    whole, n_more = encoded(target="gender")
    assert n_small + n_more == cell(whole, layer="T1").n_items + cell(whole, "cv_accuracy", layer="T1").n_items
    assert encoded(target="language")[1] == 0
    shutil.rmtree(cache / "scores")
    damaged = next(cache.rglob("*.safetensors"))
    damaged.write_bytes(damaged.read_bytes()[:-200])
    again, n = encoded(target="gender")
    assert 0 < n < n_more
    assert again.equals(whole)


def test_a_full_disk_is_found_after_the_first_items(model, voices, passes, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(sslnl.SslnlError, match=r"vectors of 216 items takes 65\.7 kB.*SSLNL_CACHE"):
        sslnl.probe(model, data=voices, target="gender", **SNIPPET)
    assert sum(n for n, _ in passes) / 3200 < 216 / 2


def test_results_add_up_and_merge(model, voices, data, tmp_path):
    options = {"data": voices, "target": "gender", "out": tmp_path / "a"} | SNIPPET
    first = sslnl.probe("mfcc", **options)
    sslnl.probe("mfcc", model, layers="T1", **options | {"train_size": "0.05m"})
    sslnl.score("mfcc", data=data, measures="word_rsa", out=tmp_path / "b")
    merged = sslnl.report(tmp_path / "a", tmp_path / "b", out=(out := tmp_path / "both"))
    assert len(merged) == 3 * len(first) + 1
    assert merged.equals(sslnl.read_csv(out / "scores.csv"))
    assert len(sslnl.read_csv(out / "comparisons.csv")) == 1
    samples = [name for run in json.loads((out / "run.json").read_text())["runs"] for name in run.get("samples", [])]
    assert [(out / name).read_bytes() == (tmp_path / "a" / name).read_bytes() for name in samples] == [True] * 2
    assert (out / "layers.png").exists() and (out / "probe-layers.png").exists()


def test_speakers_of_the_training_set_leave_another_corpus(voices, tmp_path, caplog):
    other = write_folder(tmp_path / "other", people(["en", "fy"]))
    sslnl.probe("mfcc", data=voices, test_data=other, target="gender", out=tmp_path / "out", **SNIPPET)
    speakers = saved_sample(tmp_path / "out").groupby("split")["speaker_id"].agg(set)
    assert not speakers["train"] & speakers["corpus other"]
    assert "the same speaker_id: 8 speakers" in caplog.text


def test_text_stays_text(tmp_path):
    labels = {"en": "<script>", "nl": "=1+1", "sw": "$x^$"}
    folder = write_folder(tmp_path / "d", people().assign(score=lambda rows: rows["language"].map(labels)))
    table = sslnl.probe("mfcc", data=folder, target="gender", across="score", out=(out := tmp_path / "out"), **SNIPPET)
    assert "<script>" not in (page := (out / "report.html").read_text("utf-8"))
    assert html.escape("<script>") in page
    assert table.equals(sslnl.read_csv(out / "scores.csv"))
    assert set(saved_sample(out)["label_score"]) == set(labels.values())
    assert not any(",=1" in path.read_text() for path in out.glob("*.csv"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_size": "1,5h"}, "such as 30m"),
        ({"test_size": 0}, "above 0"),
        ({"snippet": "long"}, "--snippet takes seconds"),
        ({"across": "gender"}, "another one"),
        ({"target": "speaker_id"}, "cannot be a label"),
        ({"data": "absent"}, "is not a folder"),
    ],
)
def test_bad_options_are_refused(options, message, voices):
    with pytest.raises(sslnl.SslnlError, match=message):
        sslnl.probe("mfcc", **{"data": voices, "target": "gender"} | options)


@pytest.mark.slow
def test_real_common_voice(real_data, tmp_path):
    name, folder = "facebook/wav2vec2-base-960h", real_data / "commonvoice"
    table = sslnl.probe(name, data=folder, target="gender", across="language", layers="T2", out=tmp_path)
    sample = saved_sample(tmp_path)
    assert sample.groupby("speaker_id")["split"].nunique().max() == 1
    assert (
        sample.groupby(["split", "gender", "language"])
        .size()
        .groupby("split")
        .agg(["size", "nunique"])
        .to_numpy()
        .tolist()
        == [[10, 1]] * 2
    )
    x, y = stock_vectors(name, sample, {"commonvoice": folder}, 2), sample["gender"].to_numpy(str)
    train, test = (sample["split"] == side for side in ("train", "test"))
    for own, language in ((train, "all"), (train & (sample["language"] == "ca"), "ca")):
        dutch = test & (sample["language"] == "nl")
        assert cell(table, train=language, test="nl").score == np.mean(predicted(x, y, own, dutch) == y[dutch])
    assert cell(table).score == np.mean(predicted(x, y, train, test) == y[test])
