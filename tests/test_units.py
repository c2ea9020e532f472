"""`sslnl units`."""

import json

import numpy as np
import pandas as pd
import pytest
import reference
import soundfile
from made_up_families import save_case
from made_up_speech import write_babble, write_ifadv, write_speech
from scipy import stats
from scipy.spatial.distance import cdist
from test_abx import frames_of

import sslnl
from sslnl import SslnlError

NUMBERS = ["score", "ci_low", "ci_high"]
SPLITS = ["train", "train", "train", "validation", "test", "test", "test"]


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return write_babble(tmp_path_factory.mktemp("units") / "speech", SPLITS)


def read_units(path):
    return {line["file"]: np.array(line["units"]) for line in map(json.loads, path.read_text().splitlines())}


def by_brute_force(speech, units, milliseconds):
    points, frames, seconds = [], [], 0
    for row in pd.read_csv(speech / "metadata.csv").query("split == 'test'").itertuples():
        of_recording, length = units[row.file_name[:-4]], soundfile.info(speech / row.file_name).duration
        frames, seconds = [*frames, *of_recording], seconds + length
        for time in range(5, min(int(1000 * length) + 1, milliseconds * len(of_recording)), 10):
            points.append(([*row.text.split(), *"..."][time // 100], of_recording[time // milliseconds]))
    bitrate = len(frames) / seconds * stats.entropy(np.bincount(frames), base=2)
    return reference.unit_quality(*map(np.array, zip(*points, strict=True))) | {"bitrate": bitrate}


def test_the_saved_units_have_the_scores_and_come_back_as_features(model, speech, tmp_path):
    table = sslnl.units(model, data=speech, k="8,20", layers="T1,T3", abx=True, out=(out := tmp_path / "out"))
    scores = table.query("k == 20 and layer == 'T3'").set_index("measure")
    (folder,) = out.glob("units/tiny-*")
    units, centroids = read_units(folder / "T3-k20.jsonl"), np.load(folder / "T3-k20.npy")
    expected = by_brute_force(speech, units, 20)
    assert scores["score"][list(expected)].to_dict() == pytest.approx(expected)
    assert scores["score"]["shuffled_pnmi"] < scores["ci_low"]["pnmi"] and set(scores["n_speakers"]) == {3}

    frames = frames_of(model, speech, "T3", tmp_path)["T3"]
    assert len(units) == 14 and all(
        (cdist(frames[name], centroids).argmin(axis=1) == units[name]).all() for name in units
    )
    train = [name for name in units if SPLITS[int(name[1])] == "train"]
    x, z = (np.concatenate([of[name] for name in train]) for of in (frames, units))
    assert np.median(np.abs(pd.DataFrame(x).groupby(z).mean() - centroids)) < 1e-4  # of the train speakers alone

    again = sslnl.units(f"features:{folder}/T3-k20.jsonl@50", data=speech, abx=True, out=out).set_index("measure")
    np.testing.assert_allclose(again[NUMBERS], scores[NUMBERS])
    differences = sslnl.read_csv(out / "differences.csv").query("layer_a == 'T3'")
    assert len(differences) == len(again) and not differences["difference"].any()


def test_unit_abx_is_abx_on_the_test_speakers(speech, tmp_path):
    table = sslnl.units("mfcc", data=speech, k=5, abx=True, out=(out := tmp_path / "out"))
    sslnl.abx("mfcc", data=speech, out=out)
    (path,), (units,) = out.glob("*.item"), out.glob("units/*/*.jsonl")
    pd.read_csv(path, sep=" ").query("speaker >= 'p4'").to_csv(tmp_path / "test.item", sep=" ", index=False)
    expected = sslnl.abx(f"features:{units}@100", data=speech, items=tmp_path / "test.item")
    np.testing.assert_allclose(table[table["measure"].str.contains("abx")][NUMBERS], expected[NUMBERS])
    assert expected["score"].min() > 0


@pytest.mark.slow
def test_codebooks_are_scored_as_they_are_in_one_report_with_abx(run, speech, tmp_path):
    save_case("mimi", tmp_path / "mimi")
    run("abx", "mimi", "mfcc", "--data", speech, "--layers", "T2,Q1-Q2", "-o", "out")
    done = run("units", "mimi", "mfcc", "--data", speech, "--layers", "T2,Q1-Q2", "--k", "10", "-o", "out")
    assert "discrete units, at the layer with the highest PNMI" in done.stdout and "ABX on frames" not in done.stdout
    table = sslnl.read_csv(tmp_path / "out/scores.csv").query("measure in ('pnmi', 'bitrate')")
    assert set(zip(table["layer"], table["k"], strict=True)) == {("T2", 10), ("Q1", 64), ("Q2", 64), ("mfcc", 10)}
    assert ",64\n" in (tmp_path / "out/scores.csv").read_text()
    codes = {name: x[:, 0] for name, x in frames_of(tmp_path / "mimi", speech, "Q2", tmp_path)["Q2.units"].items()}
    np.testing.assert_equal(read_units(next(tmp_path.glob("out/units/mimi-*/Q2-k64.jsonl"))), codes)
    expected = by_brute_force(speech, codes, 80)
    assert table.query("layer == 'Q2'")["score"].tolist() == pytest.approx([expected["bitrate"], expected["pnmi"]])
    page = (tmp_path / "out/report.html").read_text("utf-8")
    titles = "ABX error rates by layer", "Quality against bitrate", "Which units go with which phones", "shuffled: "
    assert all(title in page for title in titles)
    assert set(sslnl.read_csv(tmp_path / "out/comparisons.csv")["measure"]).isdisjoint({"bitrate", "shuffled_pnmi"})


def test_a_finished_run_writes_its_units_again_without_the_model(model, speech, passes, tmp_path):
    sslnl.units(model, data=speech, k=6, layers="T1", out=tmp_path / "a")
    passes.clear()
    sslnl.units(model, data=speech, k=6, layers="T1", out=tmp_path / "b")
    first, again = ({path.name: path.read_bytes() for path in tmp_path.glob(f"{name}/units/*/*")} for name in "ab")
    assert not passes and first == again and len(first) == 2
    sslnl.units(model, data=speech, k=6, layers="T1", seed=1, out=tmp_path / "a")
    assert len(list(tmp_path.glob("a/units/*"))) == 2


def test_only_a_dialogue_s_aligned_turns_count(tmp_path):
    write_ifadv(tmp_path / "ifadv")
    scores = sslnl.units("mfcc", data=tmp_path / "ifadv", k=60).set_index("measure")
    assert scores["score"]["pnmi"] > 0.7 and scores["score"]["bitrate"] < 100 * np.log2(60)


def test_what_cannot_be_clustered_is_refused(speech, data, tmp_path):
    for options, message in [
        ({"k": 9000}, r"--k is 9,000, but the train speakers of speech have only [\d,]+ frames in mfcc"),
        ({"k": "1.5"}, "Give whole numbers from 2"),
        ({"data": data}, "has only a sample of its phones"),
    ]:
        with pytest.raises(SslnlError, match=message):
            sslnl.units("mfcc", **{"data": speech} | options)
    write_speech(tmp_path / "alone", speakers=1)
    with pytest.raises(SslnlError, match="has one speaker"):
        sslnl.units("mfcc", data=tmp_path / "alone", speakers="one")


def test_real_units_have_their_known_scores(real_data):
    table = sslnl.units(f"features:{real_data}/abx/units.jsonl@50", data=real_data / "librispeech")
    expected = {"pnmi": 0.613157, "phone_purity": 0.630051, "cluster_purity": 0.286742, "bitrate": 320.295}
    assert table.set_index("measure")["score"][list(expected)].to_dict() == pytest.approx(expected, rel=1e-3)
