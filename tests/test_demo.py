import json

import pytest
from made_up import write_vectors

import sslnl
from sslnl.evaluate_metrics.measures import MEASURES
from sslnl.loaders import dutch
from sslnl.sslnl_dataset.demo import voices as demo
from sslnl.sslnl_dataset.sources import open_set


def test_the_demo_serves_every_measure_and_is_always_called_synthetic(tmp_path, caplog):
    eval_set = open_set(sslnl.demo())
    assert eval_set.vectors == demo.TEXT_ENCODER
    assert len({recording.digest for recording in eval_set.recordings.values()}) == 230
    assert set(eval_set.tokens.query("table == 'phone'")["label"]) == set(dutch.IPA) - {"g"}
    write_vectors(tmp_path / "words.vec", eval_set.tokens.query("table == 'word-rsa'")["label"].unique())

    out = tmp_path / "out"
    scores = sslnl.score("mfcc", data="demo", vectors=tmp_path / "words.vec", out=out).set_index("measure")
    assert scores.index.tolist() == list(MEASURES)
    assert scores["ci_low"].notna().all()
    assert scores.loc["phone_probe", "score"] > 0.5, "the times do not match the audio"
    assert set(scores["subset"]) == {"synthetic-dutch"}
    assert "is synthetic speech" in caplog.text
    assert "is synthetic speech" in (out / "report.html").read_text("utf-8")
    sslnl.extract("mfcc", data=sslnl.demo(), out=out)
    assert json.loads((out / "extract.json").read_text())["data"]["synthetic"]


def test_the_demo_is_the_same_each_time(tmp_path, monkeypatch):
    first = open_set(sslnl.demo()).about()
    monkeypatch.setenv("SSLNL_CACHE", str(tmp_path / "another"))
    assert open_set(sslnl.demo()).about() == first


def test_a_demo_that_failed_or_was_damaged_is_made_again(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(sslnl.SslnlError, match="eSpeak NG failed"):
        patch.setattr(demo, "_VOICES", [("nobody", 170, "train")])
        sslnl.demo()
    whole = (table := sslnl.demo() / "metadata.csv").read_bytes()
    table.write_bytes(whole[:100])
    assert (sslnl.demo() / "metadata.csv").read_bytes() == whole
