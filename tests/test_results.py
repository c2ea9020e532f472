"""The output folder: adding to it, merging folders, and the report."""

import html
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from made_up import WORDS, edit, edit_json, save_model, write_vectors
from scipy import stats

import sslnl
from sslnl.encoders.model_record import ModelRecord, display_names
from sslnl.models import Model
from sslnl.util.csv_files import write_csv

RSA = {"measures": "word_rsa"}


def rows_in(folder, name="scores.csv"):
    return sslnl.read_csv(folder / name)


@pytest.mark.figures
def test_what_a_run_writes(model, data, tmp_path):
    out = tmp_path / "out"
    scores = sslnl.score(model, "mfcc", f"untrained:{model}", data=data, seed=3, out=out)
    header = "model,subset,measure,layer,score,ci_low,ci_high,chance,n_items,n_speakers"
    assert (out / "scores.csv").read_text().splitlines()[0] == header
    pd.testing.assert_frame_equal(rows_in(out), scores, check_exact=True)
    assert scores.groupby("model", sort=False).size().to_dict() == {"tiny": 50, "mfcc": 10, "untrained:tiny": 50}
    assert (out / "layers.png").read_bytes().startswith(b"\x89PNG")
    for name in ("layers", "vowels-tones", "contrasts-tones", "confusions-tones"):
        assert b"/Type3" not in (pdf := (out / f"{name}.pdf").read_bytes())
        assert pdf.startswith(b"%PDF")

    run = json.loads((out / "run.json").read_text())
    assert (run["format_version"], run["runs"][0]["seed"], run["runs"][0]["options"]["data"]) == (4, 3, str(data))
    assert len(run["models"]["tiny"]["weights_digest"]) == len(run["runs"][0]["data"]["digest"]) == 64

    page = (out / "report.html").read_text("utf-8")
    links = {link for link in re.findall(r'(?:src|href)="([^"]*)', page) if not link.startswith(("data:", "#"))}
    assert {"scores.csv", "layers.pdf", "findings.tex"} < links
    assert all((out / link).is_file() for link in links)
    assert str(tmp_path.parent) not in page
    best = scores.query("model == 'tiny' and measure == 'phone_abx'").nlargest(1, "score").iloc[0]
    assert f"{best.score:.3f} at <b>{best.layer}</b>" in page

    left_out = rows_in(out, "leave_one_out.csv").query("measure == 'phone_probe' and layer in ('T2', 'mfcc')")
    by_speaker = {
        name: 3 * rows["score"].mean() - 2 * rows["score"].to_numpy() for name, rows in left_out.groupby("model")
    }
    gap = rows_in(out, "differences.csv").query("measure == 'phone_probe' and layer_a == 'T2' and model_b == 'mfcc'")
    paired = stats.ttest_rel(by_speaker["tiny"], by_speaker["mfcc"]).confidence_interval()
    assert gap[["ci_low", "ci_high"]].to_numpy()[0] == pytest.approx(paired)
    assert set(rows_in(out, "confusions.csv").groupby(["model", "layer"])["tokens"].sum()) == {60}
    by_contrast = rows_in(out, "abx_contrasts.csv").groupby(["model", "layer"], sort=False)["score"].mean()
    assert by_contrast.tolist() == pytest.approx(scores.query("measure == 'phone_abx'")["score"].tolist())

    verdicts = re.findall(r"<td[^>]*>(beyond speaker noise|cannot tell with \d speakers)", page)
    leads = rows_in(out, "comparisons.csv").groupby("measure", sort=False).head(2).groupby("measure", sort=False)
    expected = [
        "beyond speaker noise"
        if (pairs["p_holm"] < 0.05).all()
        else f"cannot tell with {pairs['n_speakers'].max()} speakers"
        for _, pairs in leads
    ]
    assert verdicts == expected
    assert "<code>phone_abx</code>" in page and "&lt;code" not in page
    assert len(verdicts) == 8  # plain LDA is not ranked
    assert len(set(verdicts)) > 1


def test_models_of_different_depth_share_an_axis(model, data, tmp_path):
    sslnl.score(model, save_model(tmp_path / "short", num_hidden_layers=2), data=data, out=tmp_path / "out", **RSA)
    deep, shallow, chance = (line for line in sslnl.plot(tmp_path / "out").axes[0].lines if len(line.get_xdata()) > 1)
    assert deep.get_xdata()[1:] == pytest.approx([0, 1 / 3, 2 / 3, 1])
    assert shallow.get_xdata()[1:] == pytest.approx([0, 1 / 2, 1])
    assert deep.get_ydata().tolist() == rows_in(tmp_path / "out").query("model == 'tiny'")["score"].tolist()
    assert chance.get_ydata() == [0, 0]


def test_a_second_run_adds_and_replaces_only_its_own_rows(model, data, tmp_path):
    out = tmp_path / "out"
    sslnl.score(model, data=data, layers="T3,T1", out=out, **RSA)
    sslnl.score(model, "mfcc", data=data, layers="T1,T2", out=out, **RSA)
    assert rows_in(out).equals(sslnl.score(model, "mfcc", data=data, layers="T1-T3", **RSA))
    runs = json.loads((out / "run.json").read_text())["runs"]
    assert [run["options"]["layers"] for run in runs] == [["T3", "T1"], ["T1", "T2"]]


def test_new_weights_in_an_old_folder_do_not_replace_the_old_scores(data, tmp_path):
    for seed in (0, 1):
        new = sslnl.score(save_model(tmp_path / "best", seed=seed), data=data, layers="T1", out=tmp_path / "out", **RSA)
    names = rows_in(tmp_path / "out")["model"].tolist()
    assert [bool(re.fullmatch(r"best#\w{8}", name)) for name in set(names)] == [True, True]
    assert new["model"].tolist() == names[1:]


def test_the_same_weights_under_two_names_are_one_model(model, data, tmp_path, caplog):
    assert set(sslnl.score(model, shutil.copytree(model, tmp_path / "copy"), data=data, **RSA)["model"]) == {"tiny"}
    assert "same weights" in caplog.text


def test_local_paths_are_cut_to_the_shortest_ending_that_differs():
    paths = ["/runs/a/best", "/runs/b/best", "/runs/b/last", "/x/mfcc"]
    models = [ModelRecord(path, path, "wav2vec2", [], path=path) for path in paths]
    models += [ModelRecord(name, name, "wav2vec2", []) for name in ("mfcc", "owner/name@v1")]
    names = ["a/best", "b/best", "last", "x/mfcc", "mfcc", "owner/name@v1"]
    assert list(display_names(models).values()) == names


def test_report_merges_without_the_cache_or_the_data(model, data, tmp_path, cache):
    together = sslnl.score(model, "mfcc", data=data, **RSA)
    sslnl.score(model, data=data, out=tmp_path / "a", **RSA)
    edit(data, lambda rows: rows[::-1])
    sslnl.score("mfcc", data=data.rename(tmp_path / "moved"), out=tmp_path / "b", **RSA)
    for folder in (cache, tmp_path / "moved"):
        shutil.rmtree(folder)
    assert sslnl.report(tmp_path / "a", tmp_path / "b", out=tmp_path / "both").equals(together)
    assert len(rows_in(tmp_path / "both", "comparisons.csv")) == 1


DIFFERENT = {
    "tokens": ("word_pca", lambda data: edit(data, lambda rows: rows[1:])),
    "contrasts": ("phone_abx", lambda data: (data / "phone_contrasts.csv").write_text("A,B\nE,e\n")),
    "word vectors": ("word_rsa", lambda data: write_vectors(data / "words.vec", WORDS, seed=1)),
}


@pytest.mark.parametrize("what", DIFFERENT)
def test_scores_on_different_material_never_stand_side_by_side(what, model, data, tmp_path, monkeypatch):
    measure, change = DIFFERENT[what]
    old, new = tmp_path / "old", tmp_path / "new"
    sslnl.score("mfcc", data=data, measures=measure, out=old)
    stored = (old / "results.json").read_bytes()
    change(data)
    sslnl.score("mfcc", data=data, measures=measure, out=new)
    with pytest.raises(sslnl.SslnlError, match=rf"rest on different {what} \({measure}\)"):
        sslnl.report(old, new, out=tmp_path / "both")
    with monkeypatch.context() as patch, pytest.raises(sslnl.SslnlError, match=f"different {what}"):
        patch.delattr(Model, "load")
        sslnl.score(model, data=data, measures=measure, out=old)
    assert (old / "results.json").read_bytes() == stored
    sslnl.score("mfcc", data=data, measures=measure, out=old)  # this replaces every old row
    assert rows_in(old).equals(rows_in(new))


def test_other_subsets_may_stand_beside_each_other(data, tmp_path):
    sslnl.score("mfcc", data=data, out=tmp_path / "out", **RSA)
    edit(data, lambda rows: rows[1:].assign(subset="other"))
    sslnl.score("mfcc", data=data, out=tmp_path / "out", **RSA)
    assert rows_in(tmp_path / "out")["subset"].tolist() == ["other", "tones"]


@pytest.mark.parametrize("name", ["scores.csv", "report.html", "results.json", "vowels-mine.pdf"])
def test_someone_else_s_files_are_never_overwritten(data, name):
    (data / name).write_text("mine")
    with pytest.raises(sslnl.SslnlError, match=name):
        sslnl.score("mfcc", data=data, out=data)
    assert (data / name).read_text() == "mine"


def test_views_are_restored_from_the_store_and_a_later_format_is_refused(data, tmp_path):
    scores = sslnl.score("mfcc", data=data, out=(out := tmp_path / "out"), **RSA)
    (out / "scores.csv").unlink()
    sslnl.report(out, out=out)
    assert rows_in(out).equals(scores)
    edit_json(out / "results.json", format_version=99)
    with pytest.raises(sslnl.SslnlError, match="later version"):
        sslnl.report(out, out=tmp_path / "other")


@pytest.mark.parametrize(("version", "figures"), [(1, 4), (2, 2), (3, 4), (4, 10)])
def test_stored_results_open_whole(version, figures, tmp_path):
    stored = (
        Path(__file__).parent / "stored" / f"results-{version}"
    )  # of mfcc, and of a made-up run, on synthetic tones
    sslnl.report(stored, out=tmp_path / "out")
    assert rows_in(tmp_path / "out").equals(rows_in(stored))
    assert len(list((tmp_path / "out").glob("*.pdf"))) == figures


@pytest.mark.figures
def test_text_stays_text(model, data, tmp_path):
    labels = {"E": "<script>", "e": "=1+1", "aː": "$x^$", "ɛ": "_x"}
    edit(data, lambda rows: rows.replace(labels).assign(subset="../<b>$x^$"))
    name, out = "=<script>$x^$", tmp_path / "out"
    sslnl.score(shutil.copytree(model, tmp_path / name), "mfcc", data=data, layers="T1", out=out)
    page = (out / "report.html").read_text("utf-8")
    assert "<script>" not in page
    assert html.escape(name) in page
    assert len(list(out.glob("vowels-*.pdf"))) == 1
    assert not any(re.search(r"(^|,)=", path.read_text("utf-8"), re.MULTILINE) for path in out.glob("*.csv"))
    assert set(rows_in(out, "confusions.csv")["true"]) == {*labels.values(), "@"}
    assert set(rows_in(out)["model"]) == {name, "mfcc"}


def test_any_text_reads_back_exactly(tmp_path):
    texts = ["=1", "'=1", "''=1", "'s", "'", "@", "@U", "-", "+x", "nan", "", "007", 'a,"b"', " =1"]
    write_csv(tmp_path / "t.csv", pd.DataFrame({"label": texts, "score": -0.1}))
    assert sslnl.read_csv(tmp_path / "t.csv").to_dict("list") == {"label": texts, "score": [-0.1] * len(texts)}
