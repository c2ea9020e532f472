"""`features:PATH@RATE` and `extract --pooling none`, against stock transformers and against each other."""

import json
import os
import shutil

import evaluate
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import transformers
from made_up import RATE, edit, table_path
from made_up_families import save_case
from made_up_voices import SILENCE, write_folder

import sslnl
from sslnl import SslnlError

MEASURES = "phone_abx,phone_lda_shrunk,word_rsa"
NUMBERS = ["score", "ci_low", "ci_high"]


def stock_frames(model, folder, pattern="**/*.wav"):
    """Each recording's hidden states, as layers x frames x dimensions."""
    stock, extractor = (
        auto.from_pretrained(model) for auto in (transformers.AutoModel, transformers.AutoFeatureExtractor)
    )
    frames = {}
    for path in sorted(folder.glob(pattern)):
        inputs = extractor(soundfile.read(path, dtype="float32")[0], sampling_rate=RATE, return_tensors="pt")
        with torch.no_grad():
            frames[path.stem] = torch.cat(stock(**inputs, output_hidden_states=True).hidden_states).numpy()
    return frames


def save(folder, arrays, suffix=".npy"):
    for name, array in arrays.items():
        (path := folder / f"{name}{suffix}").parent.mkdir(parents=True, exist_ok=True)
        if suffix == ".npy":
            np.save(path, array)
        else:
            torch.save(torch.from_numpy(array.copy()), path)
    return f"features:{folder}@50"


@pytest.fixture
def frames(model, data):
    return stock_frames(model, data)


@pytest.fixture
def last(frames):
    return {name: layers[-1] for name, layers in frames.items()}


def numbers(*models, **options):
    return sslnl.score(*models, measures=MEASURES, **options)[NUMBERS].to_numpy()


def test_stock_frames_score_as_the_model_and_are_paired_with_it(model, frames, data, tmp_path):
    names = ["embeds", "T1", "T2", "T3"]
    by_layer = {f"{layer}/{name}": x[i] for name, x in frames.items() for i, layer in enumerate(names)}
    table = sslnl.score(model, save(tmp_path / "mine", by_layer), data=data, layers="0-3", out=tmp_path / "out")
    of_model, of_files = (table[table["model"] == name] for name in ("tiny", "features:mine"))
    assert of_files["layer"].tolist() == of_model["layer"].tolist()
    np.testing.assert_allclose(of_files[NUMBERS], of_model[NUMBERS], atol=1e-4)
    differences = sslnl.read_csv(tmp_path / "out/differences.csv")
    assert len(differences) == len(of_model) and differences[["difference", "ci_high"]].abs().max(axis=None) < 1e-3
    assert str(tmp_path) not in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name_of", "change", "suffix"),
    [
        ("{}", lambda x: x, ".pt"),
        ("{}.wav", lambda x: x[None], ".npy"),
        ("audio/{}", lambda x: x.astype(np.float64), ".npy"),
        ("deep/down/{}", np.asfortranarray, ".npy"),
        ("{}", lambda x: x.astype(">f4"), ".npy"),
    ],
)
def test_a_layer_may_be_saved_in_many_ways(name_of, change, suffix, last, model, data, tmp_path):
    saved = save(tmp_path / "a@b", {name_of.format(name).upper(): change(x) for name, x in last.items()}, suffix)
    np.save(tmp_path / "a@b/of-another-set.npy", [np.nan])
    np.testing.assert_allclose(numbers(saved, data=data), numbers(model, data=data, layers="T3"), atol=1e-4)


def test_stacked_layers_are_numbered(frames, model, data, tmp_path):
    table = sslnl.score(save(tmp_path / "f", frames), model, data=data, measures="phone_abx", layers="1-2")
    assert table["layer"].tolist() == ["L1", "L2", "T1", "T2"]
    np.testing.assert_allclose(table["score"][:2], table["score"][2:], atol=1e-4)


def test_speakers_may_share_file_names(last, model, data, tmp_path):
    expected = numbers(model, data=data, layers="T3")
    for path in data.glob("audio/*.wav"):
        (moved := data / "audio" / path.name.replace("-", "/")).parent.mkdir(exist_ok=True)
        path.rename(moved)
    edit(data, lambda rows: rows.assign(audio_filepath=rows["audio_filepath"].str.replace("-", "/")))
    nested = {name.replace("-", "/"): x for name, x in last.items()}
    np.testing.assert_allclose(numbers(save(tmp_path / "f", nested), data=data), expected, atol=1e-4)
    layers = save(tmp_path / "g", {f"{layer}/{name}": x for name, x in nested.items() for layer in ("b10", "b9")})
    assert sslnl.score(layers, data=data, measures="phone_abx")["layer"].tolist() == ["b9", "b10"]
    with pytest.raises(SslnlError, match=r"nothing for 14 of 14 recordings .* the first as s0/0\.npy"):
        sslnl.score(save(tmp_path / "flat", {"0": last["s0-0"], "1": last["s0-1"]}), data=data)
    sslnl.extract(model, data=data, layers="T3", pooling="none", out=tmp_path / "out")
    assert (tmp_path / "out/T3/s6/1.pt").is_file()


def test_all_that_is_wrong_is_listed_before_any_model_runs(last, model, data, passes, tmp_path):
    del last["s0-0"]
    last["s1-0"][7, 3] = np.nan
    last |= {"s2-0": last["s2-0"][:, :5], "s3-0": last["s3-0"].T, "s4-0": last["s4-0"][::2]}
    saved = save(tmp_path / "f", last)
    (tmp_path / "f/s5-0.npy").write_bytes((tmp_path / "f/s5-0.npy").read_bytes()[:300])
    save(tmp_path / "f", {"s6-0": last["s6-0"]}, ".pt")
    with pytest.raises(SslnlError) as raised:
        sslnl.score(model, saved, data=data)
    expected = [
        "f has nothing for 1 of 14 recordings (audio/s0-0.wav)",
        "audio/s6-0.wav could be s6-0.npy, s6-0.pt",
        "s1-0.npy has NaN or infinity, first in frame 7",
        "s3-0.npy has 16 frames for 1.00 s, where 50 a second give 50. Its shape is (16, 49): if the axes are swapped",
        "s4-0.npy has 25 frames for 1.00 s, where 50 a second give 50. A rate of 25 would fit",
        "s5-0.npy cannot be read",
        "s2-0.npy: 5 dimensions, where most files have 16 dimensions",
    ]
    assert [problem[: len(start)] for problem, start in zip(raised.value.problems, expected, strict=True)] == expected
    assert not passes


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("features:{}", "lacks its frames a second"),
        ("features:{}@0.02", "the frame rate is 0.02"),
        ("features:{}@nan", "the frame rate is nan"),
        ("features:{}@100", "A rate of 50 would fit"),
        ("features:{}/nowhere@50", "there is no .*nowhere"),
        ("features:@50", "there is no path"),
        ("features:{}/s0-0.npy@50", "is one file of frames"),
        ("untrained:features:{}@50", "names no checkpoint"),
    ],
)
def test_a_wrong_name_is_refused(name, message, last, data, tmp_path):
    save(tmp_path / "f", last)
    with pytest.raises(SslnlError, match=message):
        sslnl.score(name.format(tmp_path / "f"), data=data)


def test_no_code_from_a_file_runs(last, data, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    saved = save(tmp_path / "f", last)
    np.save(tmp_path / "f/s0-0.npy", np.array([Touch()]), allow_pickle=True)
    (tmp_path / "f/s0-1.npy").unlink()
    torch.save(Touch(), tmp_path / "f/s0-1.pt")
    with pytest.raises(SslnlError, match=r"(?s)s0-0.npy cannot be read.*s0-1.pt holds more than a tensor"):
        sslnl.score(saved, data=data)
    assert not (tmp_path / "ran").exists()


def test_a_changed_file_is_never_served_from_the_cache(last, data, tmp_path):
    saved, options = save(tmp_path / "f", last), {"data": data, "out": tmp_path / "out"}
    before, times = numbers(saved, **options), (tmp_path / "f/s6-0.npy").stat()
    np.testing.assert_array_equal(numbers(saved, **options), before)
    assert sslnl.read_csv(tmp_path / "out/scores.csv")["model"].nunique() == 1
    save(tmp_path / "f", {"s6-0": last["s6-0"][::-1]})
    os.utime(tmp_path / "f/s6-0.npy", ns=(times.st_atime_ns, times.st_mtime_ns))
    after = numbers(saved, **options)
    assert (after != before).any()
    shutil.rmtree(os.environ["SSLNL_CACHE"])
    np.testing.assert_array_equal(numbers(saved, data=data), after)
    assert sslnl.read_csv(tmp_path / "out/scores.csv")["model"].nunique() == 2


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_units_are_one_hot_frames(pooling, last, data, tmp_path):
    units = {name: x.argmax(axis=1) for name, x in last.items()}
    one_hot = np.eye(max(map(max, units.values())) + 1, dtype=np.float32)
    lines = [json.dumps({"audio": f"C:\\data\\{name}.flac", "units": x.tolist()}) for name, x in units.items()]
    (tmp_path / "units.jsonl").write_text("\r\n\r\n".join(lines), "utf-8-sig")
    as_vectors = save(tmp_path / "one-hot", {name: one_hot[x] for name, x in units.items()})
    expected = sslnl.extract(as_vectors, data=data, pooling=pooling).vectors["features"]
    for saved in (
        f"features:{tmp_path}/units.jsonl@50 Hz",
        save(tmp_path / "f", {n: x[:, None] for n, x in units.items()}),
    ):
        vectors = sslnl.extract(saved, data=data, pooling=pooling).vectors["features"]
        np.testing.assert_allclose(vectors, expected[:, : vectors.shape[1]], atol=1e-6)
        assert not expected[:, vectors.shape[1] :].any()
    (tmp_path / "units.jsonl").write_text("\n".join([*lines, '{"audio": "x", "units": [0.5]}', "[1, 2]"]))
    with pytest.raises(SslnlError, match=r"(?s)line 15: its units are not whole.*line 16: is not like"):
        sslnl.score(f"features:{tmp_path}/units.jsonl@50", data=data)


def test_a_rate_need_not_divide_the_sampling_rate(data, tmp_path):
    rate = 44_100 / 512
    save(tmp_path / "f", {path.stem: np.arange(86.0) for path in data.glob("audio/*")})
    tokens, vectors = sslnl.extract(f"features:{tmp_path / 'f'}@44100/512", data=data, pooling="max")
    np.testing.assert_array_equal(vectors["features"][:, 0], np.ceil(tokens["end_time"] * rate).clip(0, 86) - 1)


def test_each_channel_needs_frames_of_its_own(last, model, data, tmp_path):
    path = data / "audio/s0-0.wav"
    audio = soundfile.read(path)[0]
    soundfile.write(path, np.stack([audio[::-1], audio], axis=1), RATE)
    edit(data, lambda rows: rows.assign(channel=np.where(rows["audio_filepath"] == "audio/s0-0.wav", "2", "")))
    with pytest.raises(SslnlError, match=r"the first as s0-0\.ch2\.npy"):
        sslnl.score(saved := save(tmp_path / "f", last), data=data)
    (tmp_path / "f/s0-0.npy").rename(tmp_path / "f/s0-0.ch2.npy")
    np.testing.assert_allclose(numbers(saved, data=data), numbers(model, data=data, layers="T3"), atol=1e-4)


def test_through_evaluate_and_an_exported_set(last, model, data, tmp_path):
    sslnl.register()
    saved, metric = save(tmp_path / "f", last), evaluate.load("sslnl_abx")
    sslnl.export(data=data, out=tmp_path / "hub", licence="mit")
    score = metric.compute(model=saved, data=str(tmp_path / "hub/sslnl"))["tones"]["features"]["score"]
    assert score == pytest.approx(metric.compute(model=model, data=data, layers="T3")["tones"]["T3"]["score"], abs=1e-4)


def test_a_probe_pools_the_snippets_frames_and_says_what_they_have_heard(tmp_path, caplog):
    """Only the frames at the times of the speech tell the gender."""
    folder, times = write_folder(tmp_path / "voices"), (np.arange(round(50 * (0.7 + 2 * SILENCE))) + 0.5) / 50
    is_speech = np.abs(times - SILENCE - 0.35) < 0.4
    rows, rng = pd.read_csv(folder / "metadata.csv").itertuples(), np.random.default_rng(0)
    frames = {row.file_name: np.where(is_speech, row.gender == "male", rng.uniform(2, 99)) for row in rows}
    table = sslnl.probe(saved := save(tmp_path / "f", frames), data=folder, target="gender", snippet=0.5)
    assert table.set_index("measure")["score"]["accuracy"] == 1
    assert "features:f was made from whole recordings" in caplog.text
    with pytest.raises(SslnlError, match="cannot transcribe"):
        sslnl.wer(saved, data=folder)


def test_every_frame_is_written_as_stock_transformers_gives_it(run, model, frames, data, tmp_path):
    done = run("extract", model, "--data", data, "--layers", "T1,T3", "--pooling", "none", "-o", "out")
    assert "Every frame of 2 layers for 14 recordings (14 s) takes 89.6 kB" in done.stderr
    assert done.stderr.index("takes") < done.stderr.index("Encoding") and "features:out" in done.stdout
    for name, layers in frames.items():
        np.testing.assert_allclose(torch.load(tmp_path / f"out/T3/{name}.pt"), layers[3], atol=1e-4)
    for saved in (f"features:{tmp_path}/out", f"features:{tmp_path}/out@50"):
        np.testing.assert_allclose(numbers(saved, data=data), numbers(model, data=data, layers="T1,T3"), atol=1e-6)


def test_an_extraction_of_frames_resumes_and_overwrites_nothing(model, data, passes, tmp_path):
    options = {"data": data, "pooling": "none", "out": tmp_path / "out"}
    first = dict(sslnl.extract(model, **options).vectors["T2"])
    (tmp_path / "out/T2/s3-1.pt").unlink()
    passes.clear()
    np.testing.assert_equal(dict(sslnl.extract(model, **options).vectors["T2"]), first)
    assert len(passes) == 2  # for the size, and for the frames
    with pytest.raises(SslnlError, match="another model, set or pooling"):
        sslnl.extract("mfcc", **options)
    (tmp_path / "mine/mfcc").mkdir(parents=True)
    with pytest.raises(SslnlError, match="holds mfcc"):
        sslnl.extract("mfcc", **options | {"out": tmp_path / "mine"})
    with pytest.raises(SslnlError, match="Give a folder as out="):
        sslnl.extract("mfcc", data=data, pooling="none")
    sslnl.extract("mfcc", data=data, out=tmp_path / "pooled")
    with pytest.raises(SslnlError, match="holds pooled vectors"):
        sslnl.score(f"features:{tmp_path}/pooled@100", data=data)


@pytest.mark.parametrize("case", ["mimi", "parakeet, CTC"])
def test_a_long_recording_s_frames_keep_their_times_in_each_layer(case, data, tmp_path):
    """Tokens that lie within one window's share have the vectors that the model gives them."""
    save_case(case, folder := tmp_path / "model")
    soundfile.write(data / "audio/long.wav", np.random.default_rng(0).normal(0, 0.1, 95 * RATE + 123), RATE)
    rows = pd.read_csv(table_path(data), dtype=str, keep_default_na=False)
    starts = np.array([0.03, 24.71, 25.31, 44.5, 46.07, 66.33, 94.87])
    long = rows[:7].assign(audio_filepath="audio/long.wav", start_time=starts, end_time=starts + 0.11)
    pd.concat([rows, long]).to_csv(table_path(data), index=False)
    written = sslnl.extract(folder, data=data, pooling="none", out=tmp_path / "out").vectors
    expected, saved = (sslnl.extract(name, data=data).vectors for name in (folder, f"features:{tmp_path}/out"))
    assert list(saved) == list(expected)
    for layer, vectors in expected.items():
        np.testing.assert_allclose(saved[layer], vectors, atol=1e-5)
    if case == "mimi":
        assert (len(written["T1"]["long"]), written["Q2.units"]["long"].shape) == (2376, (1188, 1))
        assert len(sslnl.score(f"features:{tmp_path}/out/Q1.units@12,5", data=data, measures="phone_abx")) == 1
