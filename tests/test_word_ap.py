"""Same-different word discrimination against scikit-learn."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import reference
from made_up import edit, random_tokens

import sslnl
from sslnl.evaluate_metrics import word_ap as module
from sslnl.evaluate_metrics.tokens import Tokens
from sslnl.evaluate_metrics.word_ap import word_ap


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_vectors", [4, 60], ids=["ties", "distinct"])
@pytest.mark.parametrize("block", [130, 2**22])
def test_it_equals_scikit_learn(seed, n_vectors, block, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", block)
    tokens = random_tokens(seed)
    tokens = replace(tokens, vectors=tokens.vectors[np.arange(60) % n_vectors])
    estimate, (score, leave_one_out) = word_ap(tokens), reference.word_ap(tokens)
    assert estimate.score == pytest.approx(score, abs=1e-9)
    assert estimate.leave_one_out == pytest.approx(leave_one_out, abs=1e-9)


def test_vectors_that_tell_nothing_score_the_share_of_same_word_pairs():
    tokens = replace(random_tokens(0), vectors=np.ones((60, 3)))
    pairs = itertools.combinations(zip(tokens.labels, tokens.speakers, strict=True), 2)
    is_same = [word == other for (word, speaker), (other, partner) in pairs if speaker != partner]
    estimate = word_ap(tokens)
    assert (estimate.score, estimate.chance) == pytest.approx([np.mean(is_same)] * 2)
    assert estimate.n_items == len(is_same)


def test_a_speaker_who_is_in_every_same_word_pair_leaves_no_interval():
    estimate = word_ap(Tokens(np.eye(5), np.array(list("abcab")), np.array(list("11123"))))
    assert estimate.ci_low is None and estimate.leave_one_out["1"] is None


def test_score_reports_it_on_the_word_clustering_table(data, tmp_path):
    (row,) = sslnl.score("mfcc", data=data, measures="word_ap", out=tmp_path / "out").itertuples()
    table, vectors = sslnl.extract("mfcc", data=data)
    words = table.query("table == 'word-clustering'")
    tokens = Tokens(vectors["mfcc"][words.index], words["label"].to_numpy(str), words["speaker_id"].to_numpy(str))
    assert row.ci_low < row.score == pytest.approx(reference.word_ap(tokens)[0]) and row.score < row.ci_high
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Word discrimination" in page and "Carlin" in page


def test_a_table_that_does_not_allow_it_gets_the_reason(data, monkeypatch):
    monkeypatch.setattr(module, "MAX_TOKENS", 100)
    with pytest.raises(sslnl.SslnlError, match="up to 100 tokens"):
        sslnl.score("mfcc", data=data, measures="word_ap")
    edit(data, lambda rows: rows.assign(word=rows["word"] + rows["speaker_id"]), "word-clustering")
    with pytest.raises(sslnl.SslnlError, match="one word from two speakers"):
        sslnl.score("mfcc", data=data, measures="word_ap")
