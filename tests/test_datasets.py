"""`load_dataset("sslnl")` and `sslnl export`."""

import io
import json
import re
import shutil
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import soundfile
from datasets import load_dataset
from huggingface_hub import DatasetCard
from loopback_hub import serving
from made_up import edit, set_cells, table_path, write_vectors
from made_up_speech import files_of

import sslnl
from sslnl import SslnlError


@pytest.fixture(autouse=True)
def registered():
    sslnl.register()


def in_two_subsets(rows):
    return rows.assign(subset=np.where(rows["audio_filepath"].str.endswith("0.wav"), "read-NL", "all"))


def test_a_row_per_recording_and_a_split_per_subset(data):
    edit(data, in_two_subsets)
    loaded = load_dataset("sslnl", data_dir=data)
    assert {name: len(split) for name, split in loaded.items()} == {"read_nl": 7, "all_recordings": 7}
    row = loaded["read_nl"][3]
    samples, rate = soundfile.read(io.BytesIO(row["audio"]["bytes"]))
    assert np.array_equal(samples, soundfile.read(data / row["audio_filepath"])[0])
    assert (row["speaker_id"], row["subset"], row["duration"]) == ("003", "read-NL", len(samples) / rate)
    table = pd.read_csv(table_path(data)).query("audio_filepath == @row['audio_filepath']")
    assert [[t["start_time"], t["end_time"], t["phone"]] for t in row["phones"]] == table.iloc[:, 1:4].values.tolist()
    assert {len(token["text_vector"]) for token in row["rsa_words"]} == {6}
    info = loaded["read_nl"].info
    assert ("deheerkloots2025dutch" in info.citation, info.license) == (True, "unknown")
    assert loaded["read_nl"].map(lambda row: {"n": len(row["phones"])})["n"] == [10] * 7


@pytest.mark.parametrize("config", ["phone", "word-clustering", "word-rsa"])
def test_the_other_configs_are_the_tables(config, data):
    table = pd.read_csv(table_path(data, config), dtype={"speaker_id": str}, keep_default_na=False)
    for split, rows in load_dataset("sslnl", config, data_dir=str(data)).items():
        assert rows.to_pandas()[table.columns].values.tolist() == table[table["split"] == split].values.tolist()
    table_path(data, config).unlink()
    with pytest.raises(SslnlError, match=f"has no {config} table"):
        load_dataset("sslnl", config, data_dir=data)


@pytest.mark.parametrize("config", ["default", "phone"])
def test_streaming_gives_the_same_rows(config, data):
    streamed, stored = (load_dataset("sslnl", config, data_dir=data, streaming=on) for on in (True, False))
    assert {name: list(rows) for name, rows in streamed.items()} == {name: list(rows) for name, rows in stored.items()}


def test_an_edited_folder_never_gives_old_rows(data):
    def first_row():
        return load_dataset("sslnl", data_dir=data, split="tones")[0]

    seen = [first_row()]
    for change in (
        lambda: set_cells(data, {(2, "end_time"): "0.09"}),
        lambda: soundfile.write(data / "audio/s0-0.wav", np.full(16_000, 0.1), 16_000),
        lambda: write_vectors(data / "words.vec", ["nan", "null", "één", "'s", "boom"], seed=1),
        lambda: (data / "phone_contrasts.csv").write_text("A,B\nE,e\n"),
    ):
        change()
        row = first_row()
        assert row not in seen
        seen.append(row)


def test_other_names_load_as_before(tmp_path, data):
    factory = datasets.load.dataset_module_factory
    sslnl.register()
    assert datasets.load.dataset_module_factory is factory
    assert len(load_dataset("csv", data_files=str(table_path(data)), split="train")) == 140
    assert datasets.get_dataset_config_names("sslnl") == ["default", "phone", "word-clustering", "word-rsa"]


def without_speakers(rows):
    return rows.drop(columns=["speaker_id", "split"])


def with_a_label_only_in_the_made_test_split(rows):
    rare = rows["speaker_id"].isin(["000", "001"]) & (rows.index % 10 == 0)
    return rows.drop(columns="split").assign(
        **{rows.columns[3]: rows.iloc[:, 3].mask(rare, "rare" + rows["speaker_id"])}
    )


@pytest.mark.parametrize(
    "change",
    [
        in_two_subsets,
        without_speakers,
        with_a_label_only_in_the_made_test_split,
        lambda rows: rows.assign(speaker_id="one").drop(columns="split"),
    ],
)
def test_every_form_of_a_set_has_the_same_scores_and_notes(change, data, tmp_path, caplog):
    edit(data, change)
    (data / "phone_contrasts.csv").write_text("A,B\nE,e\naː,@\n", "utf-8")
    out = sslnl.export(data=data, out=tmp_path / "out")
    forms = [out, out / "sslnl", load_dataset("sslnl", data_dir=data), load_dataset(str(out / "sslnl"), streaming=True)]
    forms.append(sslnl.export(data=out, out=tmp_path / "again"))

    def scored(form):
        caplog.clear()
        return sslnl.score("mfcc", data=form), sorted(caplog.messages)

    scores, notes = scored(data)
    shutil.rmtree(data)
    for form in forms:
        shutil.rmtree(tmp_path / "cache")
        pd.testing.assert_frame_equal(scores, (found := scored(form))[0], check_exact=True)
        assert found[1] == notes


def test_the_rows_are_what_is_scored(data):
    loaded = load_dataset("sslnl", data_dir=data)
    tokens = load_dataset("sslnl", "phone", data_dir=data).filter(lambda row: row["speaker_id"] != "000")
    options = {"measures": "phone_probe,phone_abx"}
    by_recording = sslnl.score("mfcc", data=loaded.filter(lambda row: row["speaker_id"] != "000"), **options)
    assert sslnl.score("mfcc", data=tokens, **options).equals(by_recording)
    edit(data, lambda rows: rows[rows["speaker_id"] != "000"])
    assert sslnl.score("mfcc", data=data, **options).equals(by_recording)
    with pytest.raises(SslnlError, match="its set has changed"):
        sslnl.score("mfcc", data=tokens, **options)
    with pytest.raises(SslnlError, match="no column about"):
        sslnl.score("mfcc", data=loaded.remove_columns("about"))
    with pytest.raises(SslnlError, match="mixes the rows of several sets"):
        sslnl.score("mfcc", data={"a": loaded["tones"], "b": load_dataset("sslnl", data_dir=data)["tones"]})


def test_an_export_works_without_register_and_its_examples_run(data, run, tmp_path):
    run("export", "--data", data, "--licence", "CC BY 4.0", "-o", "out")
    cards = sorted((tmp_path / "out").glob("*/README.md"))
    assert [card.parent.name for card in cards] == [
        "sslnl",
        "sslnl_abx",
        "sslnl_probe",
        "sslnl_rsa",
        "sslnl_silhouette",
    ]
    assert DatasetCard.load(cards[0]).data.license == ["cc-by-4.0"]
    examples = [code for card in cards for code in re.findall(r"```python\n(.*?)```", card.read_text("utf-8"), re.S)]
    checks = (
        "assert len(load_dataset('sslnl', 'word-rsa')['test']) == 60 and len(samples) == rate\n"
        "by_token = evaluate.load('sslnl_abx').compute(model='mfcc', data=load_dataset('sslnl', 'phone'))\n"
        "assert by_token == scores; import json; print(json.dumps(scores))"
    )
    # The demo's own word vectors would need a download.
    program = "\n".join([*examples, checks]).replace('"demo"', '"./sslnl"').replace("synthetic-dutch", "tones")
    printed = run(program, python=True, cwd=tmp_path / "out", SSLNL_CACHE=str(tmp_path / "another machine")).stdout
    *own, last = printed.splitlines()
    assert [low < score < high for score, low, high in (map(float, line.split()) for line in own)] == [True] * 4
    assert (
        json.loads(last)["tones"]["mfcc"]["score"] == sslnl.score("mfcc", data=data, measures="phone_abx")["score"][0]
    )


@pytest.mark.slow
def test_an_export_on_the_hub(data, run, tmp_path):
    shutil.copytree(sslnl.export(data=data, out=tmp_path / "out") / "sslnl", tmp_path / "hub/lab/tones")
    options = "--measures", "word_rsa,phone_probe", "-o", "scores"
    with serving(tmp_path / "hub") as address:
        run("score", "mfcc", "--data", "lab/tones@v1", *options, HF_ENDPOINT=address)
        assert (
            "nor a Hub repo"
            in run("score", "mfcc", "--data", "lab/none", *options, status=1, HF_ENDPOINT=address).stderr
        )
    run("score", "mfcc", "--data", "hf://datasets/lab/tones@v1", *options, HF_HUB_OFFLINE="1")
    expected = sslnl.score("mfcc", data=data, measures="word_rsa,phone_probe")
    assert sslnl.read_csv(tmp_path / "scores/scores.csv")["score"].tolist() == expected["score"].tolist()


def test_an_export_holds_no_local_path_and_text_stays_text(data, tmp_path):
    name = "<script>|[x](y)"
    edit(data, lambda rows: rows.assign(audio_filepath=f"{data}/" + rows["audio_filepath"], subset=name))
    out = sslnl.export(data=data, out=tmp_path / "out")
    cells = "".join(
        pd.read_parquet(path).drop(columns="audio", errors="ignore").to_csv() for path in out.rglob("*.parquet")
    )
    card = (out / "sslnl/README.md").read_text("utf-8")
    assert tmp_path.name not in cells + card
    assert "<script>" not in card and "| &lt;script&gt;\\|\\[x\\](y) | phone |" in card
    assert sslnl.score("mfcc", data=out).equals(sslnl.score("mfcc", data=data))
    assert files_of(sslnl.export(data=data, out=tmp_path / "again")) == files_of(out)


def test_a_damaged_export_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setattr("sslnl.sslnl_dataset.huggingface.rows._BATCH_ROWS", 2)
    monkeypatch.setattr("sslnl.sslnl_dataset.huggingface.parquet._BATCHES_PER_SHARD", 3)
    first, _, last = sorted((out := sslnl.export(data=data, out=tmp_path / "out")).rglob("tones-*.parquet"))
    assert sslnl.score("mfcc", data=out).equals(sslnl.score("mfcc", data=data))
    content = first.read_bytes()
    first.write_bytes(content[:9000] + bytes(9) + content[9009:])
    with pytest.raises(SslnlError, match="cannot be read"):
        sslnl.score("mfcc", data=out)
    last.unlink()
    with pytest.raises(SslnlError, match="lacks Parquet files of tones"):
        sslnl.score("mfcc", data=out)


def test_an_export_of_format_1_opens_whole():
    stored = Path(__file__).with_name("stored") / "export-1"
    expected = sslnl.read_csv(stored / "scores.csv")
    scores = sslnl.score("mfcc", data=stored, measures=expected["measure"])
    pd.testing.assert_frame_equal(scores, expected, check_dtype=False, atol=1e-4)
