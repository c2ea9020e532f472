"""Groups of contrasts, and `--contrasts near`."""

import pytest
from made_up_properties import frames_of, write_corpus

import sslnl
from sslnl import SslnlError

NUMBERS = ["score", "ci_low", "ci_high"]


def test_each_group_is_abx_on_its_pairs(tmp_path):
    write_corpus(corpus := tmp_path / "c", syllables=30)
    built = sslnl.build(corpus, out=tmp_path / "set")
    (built / "phone_contrasts.csv").write_text(
        "A;B;Group\np;b;Native\nt;d;native \na;i;foreign\nb;p;foreign\nk;g;\nq;x;lost"
    )
    options = {"data": built, "measures": "phone_abx", "layers": "told"}
    table = sslnl.score(frames_of(corpus), out=(out := tmp_path / "out"), **options).set_index("group")
    assert table["measure"].to_dict() == {"": "phone_abx", "foreign": "group_abx", "native": "group_abx"}
    for group, pairs in {"native": ["pb", "td"], "foreign": ["ai", "pb"], "": ["pb", "td", "ai", "kg"]}.items():
        alone = sslnl.score(frames_of(corpus), contrasts=list(map(tuple, pairs)), **options)
        assert table.loc[group, NUMBERS].tolist() == pytest.approx(alone.loc[0, NUMBERS].tolist())
    (effect,) = sslnl.read_csv(out / "effects.csv").itertuples()
    assert effect.effect == "foreign minus native" and effect.ci_low < effect.difference < effect.ci_high
    assert effect.difference == pytest.approx(table["score"]["foreign"] - table["score"]["native"])
    page = (out / "report.html").read_text("utf-8")
    assert "ABX by group of contrasts" in page and "any contrast of the group lost" in page

    sslnl.export(data=built, out=tmp_path / "hub")
    exported = sslnl.score(frames_of(corpus), **options | {"data": tmp_path / "hub"})
    assert exported["score"].tolist() == table["score"].tolist()
    metric = sslnl.SslnlAbx().compute(model=frames_of(corpus), data=built, layers="told")
    assert metric["c"]["told"]["score"] == table["score"][""]


def test_near_takes_the_pairs_that_differ_in_one_feature(data, tmp_path):
    write_corpus(corpus := tmp_path / "c", syllables=30)
    built = sslnl.build(corpus, out=tmp_path / "set")
    sslnl.score("mfcc", data=built, measures="phone_abx", contrasts="near", out=tmp_path / "out")
    pairs = sslnl.read_csv(tmp_path / "out/abx_contrasts.csv")
    assert set(pairs["A"] + pairs["B"]) == set("ai bd bg bp dg dt dz gk kp kt pt st sz".split())
    with pytest.raises(SslnlError, match="The labels @, E are not IPA"):
        sslnl.score("mfcc", data=data, contrasts="near")
