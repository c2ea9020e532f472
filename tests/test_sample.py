"""The sample of `probe`."""

import shutil

import numpy as np
import pandas as pd
import pytest
from made_up_voices import SILENCE, people, write_common_voice, write_folder

from sslnl import SslnlError
from sslnl.loaders.catalogue import read_catalogue
from sslnl.studies.probes import drawing
from sslnl.studies.probes.cells import full_grid
from sslnl.studies.probes.design import Design, balanced_grid
from sslnl.studies.probes.sample import draw_sample


def sample_of(folder, target="gender", across="", *, train=(3600,), test=3600, seconds=0.2, seed=0, balance=None):
    """Sizes are in seconds."""
    design = Design(target, across, balance, tuple(n / 3600 for n in train), test / 3600, seed)
    catalogue = read_catalogue([folder], design.wanted)
    sample = draw_sample(catalogue, balanced_grid(catalogue, design), design, seconds, [])
    return sample.table(), " ".join(sample.notes)


@pytest.mark.parametrize("seed", range(4))
def test_a_sample_is_balanced_apart_and_within_the_speech(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = people(each=9, clips=3).sample(frac=0.7, random_state=seed)
    rows["seconds"] = rng.choice([0.1, 0.3, 0.5, 1.1], len(rows))
    rows["speaker_id"] = rows["speaker_id"].str.replace(r"^\w\w-(\w+[0-3])$", r"\1", regex=True)  # in every language
    table, _ = sample_of(write_folder(tmp_path, rows), seed=seed)

    assert table.groupby("speaker_id")["split"].nunique().max() == 1
    cells = table.groupby(["split", "gender", "language"]).size()
    assert len(cells) == 12
    assert cells.groupby("split").nunique().tolist() == [1, 1]
    given = rows.set_index("file_name").loc[table["file_name"]].reset_index()
    assert table[["speaker_id", "gender", "language"]].equals(given[["speaker_id", "gender", "language"]])
    assert (table["start_time"] >= SILENCE).all()
    assert (table["end_time"] <= SILENCE + given["seconds"] + 1e-6).all()
    assert table.sort_values("start_time").groupby("file_name")["start_time"].diff().min() > 0.2 - 1e-6
    train = table[table["split"] == "train"]
    assert train.groupby("speaker_id")[["group_of_speakers", "shuffled_label"]].nunique().max().tolist() == [1, 1]


def test_sizes_are_nested_spread_over_speakers_and_decode_no_more(tmp_path, monkeypatch):
    folder = write_folder(tmp_path / "d", people(["en", "nl"], each=30, clips=2))
    decoded, read = set(), drawing.read_audio
    monkeypatch.setattr(drawing, "read_audio", lambda path, *rest: decoded.add(path.name) or read(path, *rest))
    table, notes = sample_of(folder, train=(2, 6), test=2)
    assert notes == ""
    assert decoded == set(table["file_name"])
    assert table.groupby("split").size().to_dict() == {"test": 20, "train": 60}
    assert table["speaker_id"].is_unique
    small = table[table["size_hours"] == table["size_hours"].min()]
    assert small.groupby(["gender", "language"]).size().tolist() == [5] * 4
    assert small.groupby(["gender", "language"])["group_of_speakers"].nunique().tolist() == [5] * 4
    assert abs((table["shuffled_label"] == table["gender"]).sum() - 30) <= 2

    alone, _ = sample_of(folder, train=(2,), test=2)
    assert alone.equals(pd.concat([small, table[table["split"] == "test"]], ignore_index=True))


def test_the_sample_depends_on_the_seed_alone(tmp_path):
    table, _ = sample_of(write_folder(tmp_path / "d"), "gender", "language")
    people().iloc[::-1].to_csv(tmp_path / "d/metadata.csv", index=False)
    assert table.equals(sample_of(tmp_path / "d", "gender", "language")[0])
    swapped, _ = sample_of(tmp_path / "d", "language", "gender")
    assert table.drop(columns="shuffled_label").equals(swapped.drop(columns="shuffled_label"))
    assert not table.equals(sample_of(tmp_path / "d", "gender", "language", seed=1)[0])


def test_what_is_short_or_left_out_is_named(tmp_path):
    rows = people()
    rows.loc[rows["speaker_id"] == "en-male0", "gender"] = "other"
    rows.loc[rows["speaker_id"].str.match("sw-female[0-3]"), "gender"] = ""
    folder = write_folder(tmp_path, rows)
    (folder / "nl-male0-0.wav").write_bytes(b"not audio")
    shutil.copy(folder / "nl-female0-0.wav", folder / "nl-female1-0.wav")
    table, notes = sample_of(folder)
    assert set(table["language"]) == {"en", "nl"}
    for text in (
        "for lack of a gender: 8 clips", "other (1 speaker)", "language sw has 2 speakers with gender female",
        "a language of the 1 h asked for", "as unusable: 1 clip", "as copies of other clips: 1 clip",
    ):  # fmt: skip
        assert text in notes
    assert table["file_name"][table["file_name"].str.match("nl-female[01]-0")].nunique() == 1
    with pytest.raises(SslnlError, match="too short for snippets of 5 s, which are never padded"):
        sample_of(folder, seconds=5)


def test_a_row_that_stands_twice_gives_its_snippets_once(tmp_path):
    table = write_common_voice(tmp_path, people(["nl"])) / "nl/validated.tsv"
    table.write_text(table.read_text() * 2)
    assert not sample_of(tmp_path)[0].duplicated(["file_name", "start_time"]).any()


def test_a_default_column_is_balanced_only_where_it_crosses(tmp_path):
    rows = people(each=4, clips=1)
    folder = write_folder(tmp_path, rows.assign(accent="of " + rows["language"]))
    table, notes = sample_of(folder, "accent")
    assert ("gender" in table, "language" in table) == (True, False)
    assert "Not balanced in language" in notes
    assert "gender" not in sample_of(folder, "accent", balance=())[0]
    with pytest.raises(SslnlError, match="cannot be balanced in accent, language"):
        sample_of(folder, "accent", balance=("language",))
    with pytest.raises(SslnlError, match=r"No clip of .* has a label age"):
        sample_of(folder, "age")


@pytest.mark.parametrize("seed", range(20))
def test_a_grid_is_full_and_names_all_that_it_leaves_out(seed):
    counts = np.random.default_rng(seed).choice([0, 3, 9], size=(2, 5, 4), p=[0.05, 0.05, 0.9])
    speakers = {tuple(map(str, cell)): n for cell, n in np.ndenumerate(counts) if n}
    cells, reasons = full_grid(["a", "b", "c"], speakers, "a")
    levels = [set(own) for own in zip(*cells, strict=True)]
    assert len(cells) == np.prod(list(map(len, levels))) >= 8
    assert min(speakers[cell] for cell in cells) == 9
    assert len(reasons) == 11 - sum(map(len, levels))
