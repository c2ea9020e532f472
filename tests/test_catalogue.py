"""Labelled sources: Common Voice, Pangloss, and folders with a metadata.csv."""

import pytest
from made_up_voices import people, write_common_voice, write_folder, write_pangloss

from sslnl import SslnlError
from sslnl.loaders.catalogue import read_catalogue
from sslnl.loaders.formats.large_tables import read_large_table


def rows_of(*folders, columns=("gender", "language")):
    found = read_catalogue(folders, list(columns))
    clips = [found.clip(row)[1] for row in range(len(found.labels))]
    assert all(clip.path.is_file() for clip in clips)
    return sorted(zip((c.path.name for c in clips), found.speakers, *(found.labels[c] for c in columns), strict=True))


def test_every_layout_and_spelling_gives_the_same_clips(tmp_path):
    rows = people(each=2, clips=1)
    expected = sorted(rows.itertuples(index=False, name=None))
    old = write_common_voice(tmp_path / "old", rows)
    write_common_voice(
        tmp_path / "new/cv-corpus-17", rows, genders=("female_feminine", "male_masculine"), accent="accents"
    )
    plain = write_folder(tmp_path / "plain", rows.assign(gender=rows["gender"].str[0].str.upper()))
    for folders in ([old], [tmp_path / "new"], sorted(old.iterdir()), [plain]):
        assert rows_of(*folders) == expected
    assert rows_of(old, columns=["accent"]) == rows_of(tmp_path / "new", columns=["accent"])
    assert {row[2] for row in rows_of(old, columns=["accent"])} == {"en north", "nl north", "sw north"}


SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.replace("Ja", "Eén café").replace("north", "nórth").encode("cp1252"),
    "title": lambda text: f"My clips\n\n{text}".encode(),
    "header case": lambda text: text.replace("client_id", "Client ID").replace("gender", " Gender ").encode(),
    "empty rows": lambda text: text.replace("\n", "\n\n\t\t\t\t\t\t\n").encode(),
    "joined": lambda text: (text + text.splitlines()[0]).encode(),
    "no last cells": lambda text: text.replace("\tnl north", "").encode(),
    "tab after each line": lambda text: text.replace("\n", "\t\n").encode(),
    "tab after each row": lambda text: text.replace("north", "north\t").encode(),
    "semicolons": lambda text: text.replace('"', "").replace("\t", ";").encode(),
    "spaces": lambda text: text.replace("\t", " \t ").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_common_voice_table_as_people_save_it(form, tmp_path):
    table = write_common_voice(tmp_path, people(["nl"], each=2)) / "nl/validated.tsv"
    expected = rows_of(table.parent)
    table.write_bytes(SAVED[form](table.read_text()))
    assert rows_of(table.parent) == expected
    assert read_catalogue([table.parent], ["gender"]).notes == []


def test_quotes_tabs_and_line_breaks_in_a_sentence_lose_no_row(tmp_path):
    sentences = ['"open', 'closed"', 'a "b" c', '"', '"two\nlines"', '"three\nshort\nlines"', '"a\ttab"', '""', "plain"]
    lines = ["path\tsentence\tage\tgender", *(f"{i}\t{text}\t\tmale" for i, text in enumerate(sentences))]
    (tmp_path / "t.tsv").write_text("\n".join(lines))
    found = read_large_table(tmp_path / "t.tsv", ["path"], ["sentence", "gender"], prose="sentence").sort_by("path")
    assert found["sentence"].to_pylist() == [" ".join(text.split()) for text in sentences]
    assert found["gender"].to_pylist() == ["male"] * len(sentences)


def test_labels_that_differ_in_case_are_one_and_na_is_none(tmp_path):
    rows = people(["en"], each=3, clips=1).assign(region=["North", "north", "North", "NA", "E", "e"])
    assert [row[2] for row in rows_of(write_folder(tmp_path, rows), columns=["region"])] == ["North"] * 3 + [
        "",
        "E",
        "e",
    ]


def test_pangloss_takes_its_speakers_from_a_table(tmp_path):
    write_pangloss(tmp_path, "tale", [("", 0.4, 1), ("", 1.2, 2)])
    write_pangloss(tmp_path, "talk", [("A", 0, 1.2), ("B", 1, 2), ("A", 2.2, 3)], language="mlv")
    write_pangloss(tmp_path, "song", [("Ana", 0, 1)])
    write_pangloss(tmp_path, "untimed", [])
    (tmp_path / "speakers.csv").write_text(
        "File name;Who;Speaker "
        "ID;Gender\ntale.xml;;p1;F\ntalk;A;p2;male\ntalk;B;p1;\n;;p1;f\n;;Ana;female\nuntimed.wav;;p3;M\n"
    )
    found = read_catalogue([tmp_path], ["gender", "language"])
    clips = [found.clip(row)[1] for row in range(len(found.labels))]
    assert [
        (c.path.stem, c.span, c.speaker, *labels) for c, labels in zip(clips, found.labels.to_numpy(), strict=True)
    ] == [
        ("song", (0, 1), "Ana", "female", "nru"),
        ("tale", (0.4, 2), "p1", "female", "nru"),
        ("talk", (0, 1), "p2", "male", "mlv"),
        ("talk", (1.2, 2), "p1", "female", "mlv"),
        ("talk", (2.2, 3), "p2", "male", "mlv"),
        ("untimed", None, "p3", "male", "nru"),
    ]


def test_sources_without_speakers_or_with_broken_xml_are_refused(tmp_path):
    write_pangloss(tmp_path / "p", "tale", [("", 0, 1)])
    with pytest.raises(SslnlError, match=r"does not say who speaks.*speakers\.csv"):
        read_catalogue([tmp_path / "p"], ["gender"])
    (tmp_path / "p/tale.xml").write_text("<TEXT><S>")
    with pytest.raises(SslnlError, match=r"tale\.xml is not whole XML"):
        read_catalogue([tmp_path / "p"], ["gender"])
    write_folder(tmp_path / "f", people(each=1).drop(columns="speaker_id"))
    with pytest.raises(SslnlError, match=r"metadata\.csv.*speaker_id"):
        read_catalogue([tmp_path / "f"], ["gender"])
