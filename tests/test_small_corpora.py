"""A few words by one speaker keep their phones."""

import numpy as np
import pandas as pd
import pytest
from made_up_properties import frames_of, vectors_of, write_corpus
from test_token_probes import fitted

import sslnl


def test_the_probe_is_cross_validated_and_the_report_says_what_is_left_out(tmp_path):
    tokens = write_corpus(corpus := tmp_path / "c", speakers=1, syllables=1, recordings=22)
    said_in = tokens.groupby("phone")["file_name"].transform("nunique")
    kept, lone = tokens[said_in > 1], sorted(tokens["phone"][said_in == 1])
    (corpus / "metadata.csv").unlink()
    built = sslnl.build(corpus, speakers="one", out=tmp_path / "set")
    assert lone and len(pd.read_csv(built / "annotations/phone_annotations.csv")) == len(kept)

    folds = np.unique(kept["file_name"], return_inverse=True)[1] % 10
    x, y, right = vectors_of(corpus, kept), kept["phone"].to_numpy(str), 0
    for fold in range(10):
        right += np.sum(fitted(x[folds != fold], y[folds != fold]).predict(x[folds == fold]) == y[folds == fold])
    sslnl.export(data=built, out=tmp_path / "hub")
    for data in (built, tmp_path / "hub"):
        table = sslnl.score(frames_of(corpus), data=data, layers="told", out=(out := tmp_path / f"out-{data.name}"))
        probe = table.set_index("measure").loc["phone_probe_within"]
        assert (probe["n_items"], probe["n_speakers"]) == (len(kept), 22)
        assert probe["score"] == pytest.approx(right / len(kept))
        assert f"too rare to keep (under 2 recordings): {lone[0]} (1)" in (out / "report.html").read_text("utf-8")

    table = sslnl.probe(frames_of(corpus), data=corpus, speakers="one", tokens="phone", target="voicing", layers="told")
    voicing = table.set_index("measure").loc["balanced_accuracy_within"]
    assert voicing["n_items"] == 22 and voicing["score"] > 0.8


def test_the_czech_words(real_data, tmp_path):
    built = sslnl.build(real_data / "czech-words", speakers="one", out=tmp_path / "set")
    sslnl.score("mfcc", data=built, out=(out := tmp_path / "out"))
    contrasts = sslnl.read_csv(out / "abx_contrasts.csv")
    assert len({*contrasts["A"], *contrasts["B"]}) == 28
