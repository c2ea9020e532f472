"""Results on other data or with other options stand beside each other, and one bad model costs no other its own."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
import torch
from made_up import WORDS, edit, edit_json, save_model, write_set, write_vectors
from made_up_asr import diverged, save_ctc, write_transcribed
from made_up_fairseq import save
from made_up_voices import SNIPPET, people, write_folder
from safetensors.torch import load_file

import sslnl
from sslnl import SslnlError

STORED = Path(__file__).parent / "stored"
RSA = {"measures": "word_rsa"}


def scores_in(folder, measure=None):
    rows = sslnl.read_csv(folder / "scores.csv")
    return (rows[rows["measure"] == measure] if measure else rows).set_index("subset")["score"].to_dict()


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        (["dutch", "frisian"], ["dutch/tones", "frisian/tones"]),
        (["nl/set", "fy/set"], ["nl/set/tones", "fy/set/tones"]),
    ],
)
def test_two_sets_with_one_subset_name_are_both_kept(folders, names, tmp_path):
    sets = [write_set(tmp_path / folder, seed=seed) for seed, folder in enumerate(folders)]
    for folder in sets:
        (folder / "sslnl.json").write_text('{"name": "MLS"}')
    alone = [sslnl.score("mfcc", data=own, out=tmp_path / f"{i}", **RSA)["score"][0] for i, own in enumerate(sets)]
    expected = dict(zip(names, alone, strict=True))

    assert sslnl.score("mfcc", data=sets, **RSA).set_index("subset")["score"].to_dict() == expected
    sslnl.report(tmp_path / "0", tmp_path / "1", out=tmp_path / "both")
    assert sslnl.score("mfcc", data=sets[1], out=tmp_path / "0", **RSA)["subset"].tolist() == names[1:]
    assert scores_in(tmp_path / "0") == scores_in(tmp_path / "both") == expected


def test_each_set_keeps_its_own_figures_and_gaps(tmp_path):
    dutch, frisian = write_set(tmp_path / "dutch"), write_set(tmp_path / "frisian", seed=1)
    (frisian / "words.vec").unlink()
    for data, measures in ((dutch, "phone_abx,word_rsa"), (frisian, "phone_pca,word_rsa")):
        sslnl.score("mfcc", data=data, measures=measures, out=(out := tmp_path / "out"))
    assert len(list(out.glob("vowels-dutch*")) + list(out.glob("vowels-frisian*"))) == 2
    assert "frisian/tones (word_rsa): Not scored" in (out / "report.html").read_text()


def test_a_copy_of_a_set_is_that_set(model, data, tmp_path):
    sslnl.score("mfcc", data=data, out=(out := tmp_path / "out"), **RSA)
    sslnl.score(model, data=sslnl.export(data=data, out=tmp_path / "hub"), measures="word_pca", layers="T1", out=out)
    table = sslnl.score(model, data=shutil.copytree(data, tmp_path / "moved"), layers="T1", out=out, **RSA)
    assert set(table["subset"]) == scores_in(out).keys() == {"tones"}
    assert len(sslnl.read_csv(out / "comparisons.csv")) == 1


def test_other_contrasts_vectors_and_seeds_are_all_kept(data, tmp_path):
    out = tmp_path / "out"
    edit(data, lambda rows: rows.drop(columns="split"))
    expected = {}
    for seed, pairs in enumerate(["E,e", "@,e"]):
        (tmp_path / f"{seed}.csv").write_text(f"A,B\n{pairs}\n")
        write_vectors(tmp_path / "text.vec", WORDS, seed)
        options = {"contrasts": tmp_path / f"{seed}.csv", "vectors": tmp_path / "text.vec", "seed": seed}
        table = sslnl.score("mfcc", data=data, measures="phone_abx,phone_pca,word_rsa", out=out, **options)
        expected[seed] = table.set_index("measure")["score"]
    assert scores_in(out, "phone_abx") == {f"tones, contrasts {s}.csv": own["phone_abx"] for s, own in expected.items()}
    assert scores_in(out, "phone_pca") == {f"tones, seed {s}": own["phone_pca"] for s, own in expected.items()}
    assert list(scores_in(out, "word_rsa").values()) in (
        [own["word_rsa"] for own in expected.values()][::step] for step in (1, -1)
    )
    assert all("word vectors text.vec#" in name for name in scores_in(out, "word_rsa"))


def test_contrasts_and_vectors_are_taken_as_the_metrics_take_them(data, tmp_path):
    (tmp_path / "c.csv").write_text("A,B\naː,e\n")
    vectors, options = write_vectors(tmp_path / "v.vec", WORDS, 3), {"data": data, "measures": "phone_abx,word_rsa"}
    from_files = sslnl.score("mfcc", contrasts=tmp_path / "c.csv", vectors=tmp_path / "v.vec", **options)
    given = sslnl.score("mfcc", contrasts=[("a:", "e")], vectors=vectors, out=tmp_path / "out", **options)
    assert given["score"].tolist() == pytest.approx(from_files["score"].tolist())
    with pytest.raises(SslnlError, match="pairs of two different labels"):
        sslnl.score("mfcc", contrasts=["ae"], **options)


def test_other_corpora_and_samples_of_probe_and_wer_are_all_kept(tmp_path):
    out, ctc = tmp_path / "out", save_ctc(tmp_path / "ctc")
    for speakers, language in enumerate(("nl", "fy"), start=4):
        voices = write_folder(tmp_path / language / "voices", people([language], speakers, 1))
        sslnl.probe("mfcc", data=voices, target="gender", out=out, **SNIPPET)
        sslnl.wer(ctc, data=write_transcribed(tmp_path / language / "said", speakers), out=out)
    sslnl.probe("mfcc", data=voices, target="gender", seed=1, out=out, **SNIPPET)
    assert scores_in(out, "accuracy").keys() == {"nl/voices", "fy/voices, seed 0", "fy/voices, seed 1"}
    assert scores_in(out, "wer").keys() == {"nl/said", "fy/said"}


def test_earlier_results_keep_their_rows_get_the_right_chance_and_stay_apart_from_new_error_rates(tmp_path):
    out = shutil.copytree(STORED / "results-3", tmp_path / "out")
    store = json.loads((out / "results.json").read_text())
    probed = next(score for score in store["scores"] if store["tasks"][score["task"]]["measure"] == "accuracy")
    probed["details"] = [["female", "female", 9], ["male", "female", 1]]
    edit_json(out / "results.json", scores=store["scores"])
    before = sslnl.report(out, out=tmp_path / "copy")
    assert 0.9 in set(before["chance"])

    (name,) = set(before.query("measure == 'wer'")["subset"])
    sslnl.wer(save_ctc(tmp_path / "ctc"), data=write_transcribed(tmp_path / name), out=out)
    after, page = sslnl.read_csv(out / "scores.csv"), (out / "report.html").read_text()
    assert len(after) == len(before) + 2
    assert set(after.query("measure == 'wer'")["normaliser"]) == {"sslnl-1", "sslnl-2"}
    assert all(text in page for text in ("normaliser sslnl-1", "normaliser sslnl-2", "are not comparable"))
    assert "Which model leads" not in page.split('id="wer-1"')[1]  # no lead of one over the other


@pytest.mark.parametrize("command", ["score", "probe", "wer"])
def test_a_model_that_fails_costs_no_other_its_results(command, data, tmp_path):
    options = {
        "score": lambda: {"data": data, **RSA},
        "probe": lambda: {"data": write_folder(tmp_path / "v", people(["nl"], 4, 1)), "target": "gender", **SNIPPET},
        "wer": lambda: {"data": write_transcribed(tmp_path / "said")},
    }[command]()
    good, bad, cut = (save_ctc(tmp_path / name, seed=seed) for seed, name in enumerate(("good", "bad", "cut")))
    (cut / "model.safetensors").write_bytes((cut / "model.safetensors").read_bytes()[:-99])
    with pytest.raises(SslnlError, match=r"(?s)bad.* NaN.*cut: its weights") as caught:
        getattr(sslnl, command)(diverged(bad), good, cut, out=(out := tmp_path / "out"), **options)
    expected = getattr(sslnl, command)(good, **options)
    assert caught.value.table.equals(expected)
    assert sslnl.read_csv(out / "scores.csv")["score"].equals(expected["score"])
    page = (out / "report.html").read_text()
    assert "Not scored: bad" in page
    assert str(tmp_path) not in page

    save_ctc(bad, seed=1)
    getattr(sslnl, command)(bad, out=out, **options)
    assert "Not scored: bad" not in (out / "report.html").read_text()


def test_damaged_tensors_are_refused_wherever_they_are_loaded(data, tmp_path):
    old = save_model(tmp_path / "old")
    torch.save(load_file(old / "model.safetensors"), old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    fairseq = save(tmp_path / "a.pt", ctc={})
    for name, path in ((old, old / "pytorch_model.bin"), (fairseq, fairseq)):
        with zipfile.ZipFile(path) as archive:
            tensor = max((entry for entry in archive.filelist if "/data/" in entry.filename), key=lambda e: e.file_size)
        content = bytearray(path.read_bytes())
        content[tensor.header_offset + tensor.file_size // 2 + 200] ^= 1
        path.write_bytes(content)
        with pytest.raises(SslnlError, match="does not match its checksum"):
            sslnl.score(name, data=data, **RSA)
    with pytest.raises(SslnlError, match="does not match its checksum"):
        sslnl.wer(fairseq, data=write_transcribed(tmp_path / "said"))


def test_the_command_line_drops_no_value_and_fails_after_saving(run, tmp_path):
    for seed, name in enumerate("ab"):
        write_set(tmp_path / name, seed=seed)
    diverged(save_ctc(tmp_path / "bad"))
    twice = "--data", "a", "--data=b", "--measures", "word_rsa", "--measures", "phone_abx"
    done = run("score", "mfcc", "bad", *twice, "-o", "out", status=1)
    assert "Error: bad gives NaN" in done.stderr
    assert "b/tones: each model's best layer" in done.stdout
    assert len(sslnl.read_csv(tmp_path / "out/scores.csv")) == 4
    assert "--data takes one value, but has a and b" in run("extract", "mfcc", *twice[:3], "-o", "v", status=2).stderr
