"""One person is one speaker and a split means one thing, in every command. Chance is what no knowledge gets."""

import shutil

import evaluate
import numpy as np
import pandas as pd
import pytest
import soundfile
from made_up import edit
from made_up_asr import save_ctc, write_transcribed
from made_up_speech import SEATS, write_ifadv, write_metadata, write_speech
from made_up_voices import SNIPPET, people, write_folder
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sslnl
from sslnl import SslnlError
from sslnl.loaders.corpora.reader import read_corpus
from sslnl.loaders.speakers import speaker_key
from sslnl.sslnl_dataset.sources import open_set

RESPELT = [str.upper, "{}\u200b".format, "\u00a0{}".format]
PHONES = {"measures": "phone_probe,phone_abx"}


def edit_metadata(folder, change):
    change(pd.read_csv(folder / "metadata.csv", dtype=str)).to_csv(folder / "metadata.csv", index=False)
    return folder


def some_respelt(respell):
    """In every third row."""
    return lambda rows: rows.assign(
        speaker_id=rows["speaker_id"].mask(rows.index % 3 == 1, rows["speaker_id"].map(respell))
    )


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("Anna", "ANNA", True), ("1088", "1088,00", True), ("007", "7", True), ("1200", "1.2E+03", True),
        ("Zoë", "Zoe\u0308", True), ("Straße", "STRASSE", True), ("120", "12", False), ("s1", "s01", False),
        ("1" * 40, "1" * 39 + "2", False), ("0e12", "0e34", False), ("Na", "NA", False), ("N/A", "", True),
    ],
)  # fmt: skip
def test_who_is_one_speaker(a, b, same):
    assert (speaker_key(a) == speaker_key(b)) == same


@pytest.mark.parametrize("respell", [lambda name: str(int(name)), lambda name: f"{float(name)}", *RESPELT[1:]])
def test_score_and_the_metrics_count_a_respelt_speaker_once(respell, data):
    expected = sslnl.score("mfcc", data=data, **PHONES)
    tokens, vectors = sslnl.extract("mfcc", data=data)
    edit(data, some_respelt(respell))
    assert sslnl.score("mfcc", data=data, **PHONES).equals(expected)
    assert set(open_set(data).tokens["speaker_id"]) == {f"00{i}" for i in range(7)}

    phones = some_respelt(respell)(tokens.query("table == 'phone'"))
    own = {"embeddings": vectors["mfcc"][phones.index], "labels": phones["label"], "speakers": phones["speaker_id"]}
    assert sslnl.SslnlAbx().compute(**own)["score"] == pytest.approx(expected["score"][1])


@pytest.mark.parametrize("respell", RESPELT)
def test_the_other_commands_count_a_respelt_speaker_once(respell, tmp_path):
    voices = write_folder(tmp_path / "voices", people(["nl"], 4, 3))
    said = write_transcribed(tmp_path / "said")
    speech = write_metadata(tmp_path / "speech", write_speech(tmp_path / "speech"))
    ctc = save_ctc(tmp_path / "ctc")

    def outcomes(out):
        return [
            sslnl.probe("mfcc", data=voices, target="gender", **SNIPPET).to_csv(),
            sslnl.wer(ctc, data=said, split="test").to_csv(),
            open_set(sslnl.build(speech, out=out / "set")).about(),
            sslnl.manifest(speech, out=out / "run").to_csv(),
        ]

    expected = outcomes(tmp_path / "clean")
    for folder in (voices, said, speech):
        edit_metadata(folder, some_respelt(respell))
    assert outcomes(tmp_path / "respelt") == expected


def test_a_respelt_speaker_is_known_in_another_corpus(tmp_path):
    voices = write_folder(tmp_path / "voices", people(["nl"], 4, 1))
    again = write_folder(
        tmp_path / "again", people(["nl"], 4, 1).assign(speaker_id=lambda rows: rows["speaker_id"].str.upper())
    )
    table = sslnl.probe("mfcc", data=voices, test_data=again, target="gender", **SNIPPET)
    assert set(table.query("test_domain == 'corpus again'")["n_speakers"]) == {4}  # those who were not trained on


@pytest.mark.parametrize("nobody", ["NA", "n/a", "nan", "unknown"])
def test_a_missing_speaker_is_no_person(nobody, data, tmp_path):
    edit(data, lambda rows: rows.replace({"speaker_id": {"000": nobody, "001": nobody}}))
    table = sslnl.score("mfcc", data=data, measures="phone_abx")
    assert table[["measure", "n_speakers"]].to_numpy().tolist() == [["phone_abx_within", 5 + 4]]
    said = edit_metadata(write_transcribed(tmp_path / "said"), lambda rows: rows.replace("s0", nobody))
    assert {clip.speaker for clip in read_corpus(said).clips} == {"", "s1", "s2", "s3"}
    with pytest.raises(SslnlError, match=r"speakers\[1\] .* unknown"):
        sslnl.SslnlAbx().compute(embeddings=np.eye(3), labels=list("aab"), speakers=["x", nobody, "y"])


@pytest.mark.parametrize("suffix", ["wav", "flac"])
@pytest.mark.parametrize("has_split", [True, False])
def test_a_copy_under_another_name_is_no_new_speaker(suffix, has_split, data):
    for take in (0, 1):
        soundfile.write(data / f"audio/copy-{take}.{suffix}", *soundfile.read(data / f"audio/s0-{take}.wav"))

    def with_copy(rows):
        own = rows[rows["speaker_id"] == "000"]
        files = own["audio_filepath"].str.replace("s0", "copy").str.replace("wav", suffix)
        both = pd.concat([rows, own.assign(audio_filepath=files, speaker_id="new", split="test")])
        return both if has_split else both.drop(columns="split")

    edit(data, with_copy)
    table = sslnl.score("mfcc", data=data, **PHONES)
    assert table["measure"].tolist() == ["phone_probe" + "_within" * has_split, "phone_abx"]
    assert table["n_speakers"][1] == 7


def test_speakers_csv_has_one_meaning_in_both_forms(data, tmp_path):
    wide, long = (write_ifadv(tmp_path / name, seats=name == "wide") and tmp_path / name for name in ("wide", "long"))
    rows = [f"{name},spreker{i + 1},{who},{'fm'[i]}" for name, both in SEATS.items() for i, who in enumerate(both)]
    (long / "speakers.csv").write_text("\n".join(["file_name,who,speaker_id,gender", *rows]))
    speakers = [[clip.speaker for clip in read_corpus(folder).clips] for folder in (wide, long)]
    assert speakers[0] == speakers[1] and set(speakers[0]) == set("".join(SEATS.values()))
    built = [open_set(sslnl.build(folder, out=tmp_path / f"{folder.name}-set")).about() for folder in (wide, long)]
    assert built[0] == built[1]

    said = write_speech(folder := tmp_path / "speech", name="{s}/{r}")
    (folder / "speakers.csv").write_text(
        "\n".join(["file_name,speaker_id", *(f"{n},{w}" for n, (w, _) in said.items())])
    )
    tokens = open_set(sslnl.build(folder, out=tmp_path / "set")).tokens
    assert (tokens["speaker_id"] == "p" + tokens["audio_filepath"].str.split("/").str[2]).all()

    expected = sslnl.score("mfcc", data=data, **PHONES)
    listed = open_set(data).tokens[["audio_filepath", "speaker_id"]].drop_duplicates()
    listed.set_axis(["file_name", "speaker_id"], axis=1).to_excel(data / "speakers.xlsx", index=False)
    edit(data, lambda rows: rows.drop(columns="speaker_id"))
    assert sslnl.score("mfcc", data=data, **PHONES).equals(expected)


def test_noise_scores_chance_on_unbalanced_labels():
    rng = np.random.default_rng(0)
    vectors, labels, speakers = rng.normal(size=(2000, 8)), rng.random(2000) < 0.1, np.arange(2000) % 12
    vectors[:, 0] += 1.5 * labels
    test = speakers < 4
    own = {"labels": labels, "speakers": speakers, "splits": np.where(test, "test", "train")}
    noise = sslnl.SslnlProbe().compute(embeddings=vectors[:, 1:], **own)
    assert noise["chance"] == pytest.approx(1 - labels[test].mean()) == noise["score"]
    assert noise["balanced_accuracy"] == 0.5

    result = sslnl.SslnlProbe().compute(embeddings=vectors, **own)
    oracle = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9)).fit(vectors[~test], labels[~test])
    expected = balanced_accuracy_score(labels[test], oracle.predict(vectors[test]))
    assert result["balanced_ci_low"] < result["balanced_accuracy"] == pytest.approx(expected)


def test_unbalanced_sets_and_corpora_get_their_chance(data, tmp_path):
    edit(data, lambda rows: rows.replace({"phone": {"E": "e", "@": "e"}}), "phone")
    table = sslnl.score("mfcc", data=data, measures="phone_probe", out=tmp_path / "out")
    recalls = sslnl.read_csv(tmp_path / "out/confusions.csv").pivot_table("tokens", "true", "predicted", fill_value=0)
    assert table["chance"][0] == 0.6
    assert table["balanced_accuracy"][0] == pytest.approx(np.mean(np.diag(recalls) / recalls.sum(axis=1)))
    assert sslnl.read_csv(tmp_path / "out/scores.csv").equals(table)

    voices, field = (
        write_folder(tmp_path / "v", people(["nl"], 4, 1)),
        write_folder(tmp_path / "f", people(["sw"], 3, 1)[2:]),
    )
    rows = sslnl.probe("mfcc", data=voices, test_data=field, target="gender", **SNIPPET).query(
        "test_domain == 'corpus f'"
    )
    assert rows.set_index("measure")["chance"].to_dict() == {"accuracy": 0.75, "balanced_accuracy": 0.5}


@pytest.mark.parametrize("spell", [float, round, "{:.1f}".format, "{:.0f} Hz".format])
def test_measurements_are_no_labels(spell):
    rng = np.random.default_rng(0)
    formants = [spell(hertz) for hertz in rng.uniform(300, 2500, 300)]
    with pytest.raises(SslnlError, match="classes"):
        sslnl.SslnlProbe().compute(embeddings=rng.normal(size=(300, 4)), labels=formants, speakers=np.arange(300) % 9)


def test_splits_go_by_their_role_or_their_own_name(tmp_path):
    ctc = save_ctc(tmp_path / "ctc")
    said = write_transcribed(
        tmp_path / "said", 5, ["train-clean-100", "Train_Other", "dev-clean", "test-clean", "test-other"]
    )
    for split, speakers in {None: "34", "test-clean": "3", "dev": "2", "train": "01"}.items():
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        sslnl.wer(ctc, data=said, split=split, out=tmp_path / "out")
        assert set(sslnl.read_csv(tmp_path / "out/hypotheses.csv")["speaker_id"]) == {f"s{i}" for i in speakers}
    used = sslnl.read_csv(sslnl.finetune(ctc, data=said, steps=1, out=tmp_path / "tuned") / "utterances.csv")
    assert used.groupby("speaker_id")["split"].first().to_dict() == {"s0": "train", "s1": "train", "s2": "validation"}

    write_speech(folder := tmp_path / "speech", 3, 1)
    (folder / "metadata.csv").write_text("file_name,split\np0_0,train-clean-100\np1_0,dev-clean\np2_0,test-clean")
    sslnl.manifest(folder, out=tmp_path / "run")
    assert [(tmp_path / f"run/{name}.tsv").read_text().split()[1::2] for name in ("train", "valid")] == [
        ["p0_0.wav"],
        ["p1_0.wav"],
    ]


@pytest.mark.parametrize("odd", ["testing", "train_dev", "held out"])
def test_an_unknown_split_is_refused_by_name(odd, tmp_path):
    ctc = save_ctc(tmp_path / "ctc")
    write_metadata(folder := tmp_path / "speech", write_speech(folder, 4, 1))
    edit_metadata(folder, lambda rows: rows.assign(split=["train", "train", "test", odd]))
    for command in (
        lambda: sslnl.wer(ctc, data=folder),
        lambda: sslnl.wer(ctc, data=folder, split="test"),
        lambda: sslnl.finetune(ctc, data=folder, steps=1, out=tmp_path / "out"),
        lambda: sslnl.manifest(folder, out=tmp_path / "out"),
        lambda: sslnl.build(folder, out=tmp_path / "out"),
    ):
        with pytest.raises(SslnlError, match=f"has the split '{odd}'"):
            command()
    assert set(sslnl.wer(ctc, data=folder, split=odd)["n_speakers"]) == {1}


def test_training_rows_are_not_scored_for_lack_of_a_test_split(tmp_path):
    with pytest.raises(SslnlError, match="no test split"):
        sslnl.wer(save_ctc(tmp_path / "ctc"), data=write_transcribed(tmp_path / "said", 2, ["train", "dev"]))


def test_the_probe_metric_evens_out_labels_and_names_copied_vectors():
    sslnl.register()
    metric, vectors = evaluate.load("sslnl_probe"), np.random.default_rng(0).normal(size=(80, 2)) + [[0], [20]] * 40
    given = {"labels": ["Male", "Female"] * 20 + ["male", "female"] * 20, "speakers": np.repeat(range(8), 10)}
    given["splits"] = np.repeat(["train", "test"], 40)
    result = metric.compute(embeddings=vectors, **given)
    assert (result["score"], result["notes"]) == (1, [])
    assert "same vector as 40 test tokens" in metric.compute(embeddings=[*vectors[:40]] * 2, **given)["notes"][0]


def test_a_copy_of_validation_audio_is_not_trained_on(tmp_path):
    said = write_transcribed(tmp_path / "said", 3, ["train", "train", "development"])
    shutil.copy(said / "s2_0.wav", said / "s0_0.wav")
    tuned = sslnl.finetune(save_ctc(tmp_path / "ctc"), data=said, steps=1, out=tmp_path / "tuned")
    heard = sslnl.read_csv(tuned / "utterances.csv")
    assert "s0_0.wav" not in set(heard["file_name"]) and heard["audio"].is_unique
