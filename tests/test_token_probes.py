"""`sslnl probe --tokens`."""

import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_up import edit
from made_up_properties import CONSONANTS, VOWELS, frames_of, vectors_of, write_corpus
from made_up_speech import textgrid
from scipy import signal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sslnl
from sslnl import SslnlError
from sslnl.sslnl_dataset.properties.targets import Targets
from sslnl.sslnl_dataset.properties.token_sets import AS_READ, read_token_sets


@pytest.fixture
def corpus(tmp_path):
    return tmp_path / "c", write_corpus(tmp_path / "c")


def probe(folder, target, data=None, **options):
    return sslnl.probe(frames_of(folder), data=data or folder, target=target, **{"tokens": "phone"} | options)


def by_measure(table, target, layer="told"):
    return table[(table["target"] == target) & (table["layer"] == layer)].set_index("measure")


def targets_of(data, level="phone", **options):
    (tokens,) = read_token_sets(data, level, AS_READ, max_tokens=10**6, seed=0)
    return Targets(tokens, **options)


def values(targets, name):
    """In the order of the recordings and their times."""
    rows = targets.rows.sort_values(["recording", "start_time"])
    return targets.named(name).values.reindex(rows.index).fillna("").tolist()


def fitted(x, y):
    return make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=2000)).fit(x, y)


def test_several_targets_with_their_baselines(corpus, tmp_path):
    folder, tokens = corpus
    table = probe(folder, "voicing,stress,duration,next", out=(out := tmp_path / "out"))
    consonants = tokens[tokens["phone"].isin(CONSONANTS)]
    train, test = (consonants[consonants["split"] == side] for side in ("train", "test"))
    for layer in ("told", "noise"):
        predicted = fitted(vectors_of(folder, train, layer), train["phone"].map(CONSONANTS)).predict(
            vectors_of(folder, test, layer)
        )
        true, scores = test["phone"].map(CONSONANTS), by_measure(table, "voicing", layer)
        assert scores["score"]["balanced_accuracy"] == pytest.approx(
            balanced_accuracy_score(true, predicted), abs=0.003
        )
        assert scores["score"]["accuracy"] == pytest.approx(np.mean(true == predicted), abs=0.003)
        assert set(scores["n_items"]) == {len(test)} and set(scores["n_speakers"]) == {4}

    voicing, stress, duration = (by_measure(table, name)["score"] for name in ("voicing", "stress", "duration"))
    predicted = pd.Series(0, test.index)
    for held_out in ("bzkt", "dp", "gs"):
        seen, unseen = train[~train["phone"].isin(set(held_out))], test[test["phone"].isin(set(held_out))]
        scaler = StandardScaler().fit(vectors_of(folder, train))
        x, new = (scaler.transform(vectors_of(folder, rows)) for rows in (seen, unseen))
        predicted[unseen.index] = LogisticRegression(tol=1e-8).fit(x, seen["phone"].map(CONSONANTS)).predict(new)
    assert voicing["unseen_balanced_accuracy"] == pytest.approx(balanced_accuracy_score(true, predicted), abs=0.005)
    assert "identity_accuracy" not in voicing
    assert stress["balanced_accuracy"] > 0.99 and stress["identity_balanced_accuracy"] == 0.5
    length, is_test = tokens["end_time"] - tokens["start_time"], tokens["split"] == "test"
    by_phone = tokens["phone"][is_test].map(length[~is_test].groupby(tokens["phone"]).mean())
    assert duration["identity_r2"] == pytest.approx(r2_score(length[is_test], by_phone))
    assert duration["r2"] > 0.75 and abs(duration["shuffled_r2"]) < 0.1
    on_noise = table.query("layer == 'noise' and measure in ('balanced_accuracy', 'r2')")
    assert len(on_noise) == 4 and (on_noise["score"] - on_noise["chance"]).abs().max() < 0.06

    effects = sslnl.read_csv(out / "effects.csv").query("layer == 'told'").set_index("target")
    assert effects["difference"]["duration"] == pytest.approx(duration["r2"] - duration["identity_r2"])
    saved = sslnl.read_csv(*out.glob("targets-*.csv"))
    assert len(saved) == len(tokens) and saved["duration"].sum() == pytest.approx(length.sum())
    page = (out / "report.html").read_text("utf-8")
    assert "as voicing is for consonants: 960 tokens" in page and "stress of phones" in page
    pd.testing.assert_frame_equal(sslnl.report(out, out=tmp_path / "again"), table)


def test_unseen_phones_tell_a_feature_from_a_list_of_phones(corpus, tmp_path):
    (labels := tmp_path / "mine.csv").write_text(
        "Mine\nPhone;Odd One\np;x\nd;X1\nt;x\ng;X1\nb;x\nk;x1\nz;x\ns;X1", "utf-8-sig"
    )
    scores = by_measure(probe(corpus[0], None, labels=labels), "odd_one")["score"]
    assert scores["balanced_accuracy"] > 0.7 and scores["unseen_balanced_accuracy"] < scores["balanced_accuracy"] - 0.1


def test_targets_from_tiers_tables_and_labels(corpus):
    folder, tokens = corpus
    speakers = "".join(f"C{i};{'FM'[i % 2]};{20 + i},5\n" for i in range(8))
    (folder / "speakers.csv").write_text("Speaker ID;Gender;Age\n" + speakers)
    targets, number = targets_of(folder), tokens["speaker_id"].str[1].astype(int)
    assert values(targets, "accent") == tokens["accent"].tolist()
    assert values(targets, "word") == tokens["word"].tolist()
    assert values(targets, "next") == tokens.groupby("file_name")["phone"].shift(-1).fillna("").tolist()
    stress = (tokens["accent"] == "H*").astype(int).astype(str).where(tokens["phone"].isin(VOWELS), "")
    assert values(targets, "stress") == stress.tolist()
    assert values(targets, "gender") == np.where(number % 2, "male", "female").tolist()
    assert (
        values(targets, "age") == (number + 20.5).tolist()
        and not targets_of(folder, classes=["age"]).named("age").is_number
    )
    assert values(targets_of(folder, "word"), "accent") == tokens["accent"][::2].tolist()
    assert values(targets_of(folder, "accent"), "word") == tokens["word"][::2].tolist()
    assert by_measure(probe(folder, "accent", tokens="word"), "accent")["score"]["accuracy"] > 0.9


def test_a_set_s_table_takes_its_context_from_build_or_from_alignments(corpus, tmp_path):
    folder, tokens = corpus
    built = sslnl.build(folder, out=tmp_path / "set", per_speaker=500)
    expected = {name: values(targets_of(folder), name) for name in ("stress", "previous", "next", "height")}
    assert {name: values(targets_of(built), name) for name in expected} == expected

    edit(
        built, lambda rows: rows.drop(columns=["stress", "previous", "next"]).assign(Mine=rows["phone"] + "!"), "phone"
    )
    assert values(targets_of(built), "mine") == (tokens["phone"] + "!").tolist()
    with pytest.raises(SslnlError, match="needs alignments beside the audio"):
        targets_of(built).named("previous")
    for path in folder.glob("*.TextGrid"):
        shutil.copy(path, built / "audio/c")
    assert {name: values(targets_of(built), name) for name in expected} == expected
    assert values(targets_of(built), "accent") == tokens["accent"].tolist()


def test_each_voice_in_a_dialogue_takes_its_own_tier(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000)
    tiers = [("Ann - phones", [(0, 0.5, "a")]), ("Bo - phones", [(0.1, 0.6, "i")])]
    tiers += [("Ann - mood", [(0, 1, "glad")]), ("Bo - mood", [(0, 1, "sad")])]
    (tmp_path / "talk.TextGrid").write_text(textgrid(tiers))
    assert values(targets_of(tmp_path), "mood") == ["glad", "sad"]


def test_voicing_across_languages(tmp_path):
    """It lies in one dimension in two of the languages, and in another in the third."""
    for seed, (name, dimension) in enumerate({"nl": 0, "de": 0, "cs": 1}.items()):
        write_corpus(tmp_path / name, 6, 40, 1, seed, language=name, voicing=dimension)
        shutil.copytree(tmp_path / f"{name}-frames/told", tmp_path / "all-frames/told", dirs_exist_ok=True)
    sources = [tmp_path / name for name in ("nl", "de", "cs")]
    table = probe(tmp_path / "all", "voicing", sources, across="language", out=(out := tmp_path / "out"))
    scores = table.query("measure == 'balanced_accuracy'").set_index(["train_domain", "test_domain"])["score"]
    assert len(scores) == 9 and min(scores["nl", "de"], scores["cs", "cs"]) > 0.95 and scores["nl", "cs"] < 0.7
    drop = sslnl.read_csv(out / "effects.csv").query("effect == 'drop when trained on nl' and test_domain == 'cs'")
    assert (
        drop["difference"].item() == pytest.approx(scores["cs", "cs"] - scores["nl", "cs"])
        and drop["ci_low"].item() > 0
    )
    assert set(probe(tmp_path / "all", "voicing", sources)["subset"]) == {"nl", "de", "cs"}
    assert by_measure(probe(tmp_path / "all", "language", sources), "language")["chance"]["balanced_accuracy"] == 1 / 3


def test_targets_add_up_in_a_folder_and_take_one_forward_pass(model, data, passes, tmp_path):
    edit(data, lambda rows: rows.assign(noise=np.random.default_rng(0).normal(size=len(rows))), "phone")
    sslnl.score(model, data=data, measures="phone_probe", out=(out := tmp_path / "out"))
    n_passes = len(passes)
    sslnl.probe(model, data=data, tokens="phone", target="noise,intensity", out=out)
    own = sslnl.probe(model, data=data, tokens="phone", target="phone", out=out)
    rows = sslnl.read_csv(out / "scores.csv")
    assert len(passes) == n_passes and set(rows["target"]) == {"", "noise", "intensity", "phone"}
    assert rows.query("target == 'noise' and measure == 'r2'")["score"].max() < 0.02
    assert (
        own.query("measure == 'accuracy'")["score"].tolist() == rows.query("measure == 'phone_probe'")["score"].tolist()
    )


def test_a_large_source_is_sampled_evenly(corpus):
    (tokens,) = read_token_sets(corpus[0], "phone", AS_READ, max_tokens=960, seed=0)
    assert set(tokens.rows["speaker_id"].value_counts()) == {120} and "Sampled 960 of 1,920" in tokens.notes[-1]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"target": "voice"}, "no target voice. Choose from .*age.*voicing.*Accent.*--labels"),
        ({"target": "age"}, "speakers.csv, age is numbers, but 240 tokens with text .*'old'.*--classes age"),
        ({"target": "voicing,site"}, "site cannot be probed in c: it needs two values, and has only here.*voicing"),
        ({"target": "tone"}, "has a value for tone, which is for labels with a tone mark"),
        ({"target": "manner", "tokens": "word"}, "no target manner"),
        ({"target": "manner", "tokens": "accent"}, "not IPA, ARPAbet or Dutch"),
        ({"target": "duration", "tokens": "syllable"}, "no tier syllable. Give --tokens one of phone, word, Accent"),
        ({"target": "duration", "across": "site"}, "--across site needs from 2 to 50 values"),
        ({"target": "duration", "snippet": 5}, "--snippet is for snippets"),
        ({"target": "site", "tokens": None, "classes": "age"}, "--classes is for tokens"),
        ({"target": "site,age", "tokens": None}, "one --target"),
        ({"target": "speaker_id"}, "tested on new speakers"),
    ],
)
def test_bad_input_is_told_what_would_work(corpus, options, said):
    rows = "".join(f"c{i},{i + 20 if i else 'old'},here\n" for i in range(8))
    (corpus[0] / "speakers.csv").write_text("speaker_id,age,site\n" + rows)
    with pytest.raises(SslnlError, match=said):
        probe(corpus[0], **options)


def vowel(f0, f1, f2, seconds):
    samples = (np.diff(np.floor(np.arange(int(16_000 * seconds) + 1) * f0 / 16_000)) > 0) * 1.0
    for formant in (f1, f2, 2600, 3500, 4500):
        radius = np.exp(-np.pi * 80 / 16_000)
        samples = signal.lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * formant / 16_000), radius**2], samples)
    samples = signal.lfilter([1], [1, -0.95], samples - samples.mean())
    return 0.05 * samples / samples.std()


@pytest.mark.parametrize("silence", [0, 70])
def test_acoustics_of_synthetic_vowels(silence, tmp_path):
    """After a long silence, the recording is analysed in stretches."""
    said = [("i", 100, 300, 2200, 1), ("a", 125, 750, 1300, 2), ("u", 100, 350, 900, 1)]
    sounds = [gain * vowel(*settings, 0.3) for _, *settings, gain in said]
    hiss = np.random.default_rng(0).normal(0, 0.05, 4800)
    soundfile.write(tmp_path / "s.wav", np.concatenate([np.zeros(16_000 * silence), *sounds, hiss]), 16_000)
    tier = [(silence + 0.3 * i, silence + 0.3 * (i + 1), label) for i, label in enumerate("iaus")]
    (tmp_path / "s.TextGrid").write_text(textgrid([("Ann - phones", tier)]))
    targets = targets_of(tmp_path)
    assert values(targets, "f0") == [pytest.approx(x, abs=0.1) for x in (0, 12 * np.log2(1.25), 0)] + [""]
    assert values(targets, "f1") == [pytest.approx(row[2], abs=40) for row in said] + [""]
    assert values(targets, "f2") == [pytest.approx(row[3], abs=40) for row in said] + [""]
    assert values(targets, "intensity") == pytest.approx([0, 6.02, 0, 0], abs=0.15)


def test_the_formants_of_timit_are_praat_s(real_data):
    from parselmouth import Sound
    from parselmouth.praat import call

    targets = targets_of(real_data / "timit")
    vowels = targets.rows.assign(f1=targets.named("f1").values, f2=targets.named("f2").values).dropna(subset="f1")
    for recording, rows in list(vowels.groupby("recording"))[::7]:
        ceiling = 5500 if recording[4] == "f" else 5000
        formants = call(Sound(str(rows["path"].iloc[0])), "To Formant (burg)", 0, 5, ceiling, 0.025, 50)
        for number in (1, 2):
            middles = (rows["start_time"] + rows["end_time"]) / 2
            expected = [call(formants, "Get value at time", number, time, "hertz", "linear") for time in middles]
            np.testing.assert_allclose(rows[f"f{number}"], expected, atol=0.01)
