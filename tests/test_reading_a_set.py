import unicodedata

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_up import PHONES, WORDS, edit, set_cells, table_path, write_set

from sslnl import SslnlError
from sslnl.loaders import dutch
from sslnl.loaders.eval_set import Contrasts
from sslnl.loaders.formats.tables import decoded
from sslnl.sslnl_dataset.contrasts import choose_contrasts, read_contrasts
from sslnl.sslnl_dataset.sources import open_set


def tokens_of(folder, table, **options):
    tokens = open_set(folder, **options).tokens
    return tokens[tokens["table"] == table]


def test_labels_and_speakers_stay_as_written(data):
    tokens = open_set(data).tokens
    assert set(tokens["label"]) == {*PHONES, *WORDS}
    assert set(tokens["group"]) == {f"00{i}" for i in range(7)}
    assert not tokens["within"].any()


SAVED_AS = {
    "semicolons and decimal commas": lambda t: (
        t.replace(",", ";").replace("0.", "0,").replace("0,wav", "0.wav").encode()
    ),
    "tabs": lambda t: t.replace(",", "\t").encode(),
    "BOM and CRLF": lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda t: t.replace("\n", "\r").encode(),
    "UTF-16": lambda t: t.encode("utf-16"),
    "Windows-1252": lambda t: t.encode("cp1252"),
    "header case and spaces": lambda t: t.replace("start_time", " Start Time ").replace("word", "WORD").encode(),
    "title and empty rows": lambda t: (
        "sep=,\nMy words, 2026\n\n" + t.replace("train\n", "train\n,,,,,,\n\n")
    ).encode(),
    "extra column": lambda t: t.replace("\n", ",remark\n").encode(),
    "a remark of two lines": lambda t: t.replace("\n", ",remark\n").replace("test,remark", 'test,"a\nb, c"').encode(),
    "Windows paths": lambda t: t.replace("audio/", ".\\audio\\").encode(),
    "decomposed accents": lambda t: unicodedata.normalize("NFD", t).encode(),
    "spaces and quotes": lambda t: t.replace(",", ", ").replace("boom", '"boom"').replace("test", "Test").encode(),
    "capitals in some rows": lambda t: t.replace("tones", "TONES", 3).replace("boom", "Boom", 4).encode(),
    "header repeated": lambda t: (t + t.splitlines()[0]).encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(data, form):
    clean, path = open_set(data).tokens, table_path(data, "word-rsa")
    path.write_bytes(SAVED_AS[form](path.read_text("utf-8")))
    pd.testing.assert_frame_equal(open_set(data).tokens.drop(columns="row"), clean.drop(columns="row"))


def test_file_names_with_spaces_accents_and_other_case(data):
    (data / "audio/s0-0.wav").rename(data / unicodedata.normalize("NFD", "audio/café één.wav"))
    edit(data, lambda rows: rows.replace("audio/s0-0.wav", "audio/café één.wav"))
    table_path(data).rename(data / "annotations" / "Phone_Annotations.CSV")
    assert len(tokens_of(data, "phone")) == 140


def test_all_problems_are_listed_at_once(data):
    (data / "audio/s1-0.wav").unlink()
    (data / "audio/s2-0.wav").write_bytes(b"RIFF but no more")
    (data / "phone_contrasts.csv").write_text("A,B\nE,e\nE,E\n")
    edit(data, lambda rows: rows.drop(columns="word"), "word-rsa")
    cells = {
        (2, "end_time"): "910", (3, "start_time"): "soon", (4, "end_time"): "0.1", (5, "phone"): "",
        (6, "split"): "dev", (7, "start_time"): "-1", (8, "channel"): "2", (9, "channel"): "0",
        (10, "subset"): "", (11, "audio_filepath"): "", (141, "phone"): "ʒ",
    }  # fmt: skip
    set_cells(data, cells)
    with pytest.raises(SslnlError) as raised:
        open_set(data, fitted=["phone"])
    expected = [
        "phone_annotations.csv, row 2: ends at 910 s, but audio/s0-0.wav lasts 1.00 s. Are the times in milliseconds",
        "row 3: start_time is 'soon'",
        "row 4: runs from 0.213 to 0.1 s",
        "row 5: has no phone",
        "row 6: split is 'dev'",
        "row 7: starts at -1 s",
        "row 8: asks for channel 2, but audio/s0-0.wav has 1",
        "row 9: channel is '0'",
        "row 10: has no subset",
        "row 11: has no audio_filepath",
        "row 22: audio/s1-0.wav does not exist",
        "row 42: audio/s2-0.wav cannot be decoded",
        "row 141: the phone 'ʒ' has no train token",
        "phone_contrasts.csv, row 3: a contrast needs two different phones",
        "word-rsa_annotations.csv has no column word",
    ]
    assert [text for text in expected if text not in str(raised.value)] == []
    assert len(raised.value.problems) == len(expected)


def test_many_problems_of_one_kind_do_not_bury_another(data):
    edit(data, lambda rows: rows.assign(end_time=rows["end_time"].astype(float) * 1000))
    (data / "audio/s6-1.wav").unlink()
    with pytest.raises(SslnlError, match=r"(?s)s6-1.wav does not exist.*And 370 more like this") as raised:
        open_set(data)
    assert len(raised.value.problems) == 21


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.replace("0.013", "0,013", 1), "row 2: has 8 cells, but the header has 7"),
        (lambda t: t.replace("0.013", '"0.013', 1), "row 2: a cell runs over several lines"),
        (lambda t: t.replace("\n", ",remark\n").replace("test,", 'test,"', 1), "row 82: a cell runs over"),
        (lambda t: t.replace("split", "phone", 1), "the column phone stands twice"),
        (lambda t: t.replace("E,", "E\0,", 1), "holds a control character"),
        (lambda t: t.splitlines()[0], "a header but no rows"),
        (lambda t: "", "has no column audio_filepath"),
    ],
)
def test_an_ambiguous_table_is_refused(data, change, message):
    table_path(data).write_text(change(table_path(data).read_text("utf-8")), "utf-8")
    with pytest.raises(SslnlError, match=message):
        open_set(data)


def test_a_row_without_a_split_is_refused_whatever_the_case_of_its_subset(data):
    set_cells(data, {(2, "subset"): "TONES", (2, "split"): ""})
    with pytest.raises(SslnlError, match="row 2: split is ''"):
        open_set(data)


def test_a_folder_without_tables_is_refused(tmp_path):
    with pytest.raises(SslnlError, match="holds no evaluation set"):
        open_set(tmp_path)


def test_speakers_come_from_the_phone_table_and_the_split_from_the_seed(data):
    edit(data, lambda rows: rows.drop(columns=["speaker_id", "split", "subset"]), "word-clustering")
    words = tokens_of(data, "word-clustering")
    assert words["group"].tolist() == tokens_of(data, "phone")["group"].tolist()
    assert set(words["subset"]) == {"tones"}
    assert words.groupby("split")["group"].nunique().to_dict() == {"train": 5, "test": 2}
    assert not words["within"].any()
    assert words["split"].equals(tokens_of(data, "word-clustering")["split"])
    assert not words["split"].equals(tokens_of(data, "word-clustering", seed=1)["split"])
    assert [note.text[:22] for note in open_set(data).notes] == ["The speakers of 140 to", "The split was made by "]


def rename_audio(data, name_for):
    names = {f"audio/s{s}-{r}.wav": f"audio/{name_for(s, r)}.wav" for s in range(7) for r in range(2)}
    for old, new in names.items():
        (data / old).rename(data / new)
    edit(data, lambda rows: rows.replace(names))


@pytest.mark.parametrize(
    "name_for", [lambda s, r: f"1{s}_55_00000{r}", lambda s, r: f"DVA{s // 2}A_ti-{r}_ch-{s % 2 + 1}"]
)
def test_speakers_come_from_file_names_that_the_phone_table_explains(data, name_for):
    expected = tokens_of(data, "word-rsa")["group"].tolist()
    edit(data, lambda rows: rows[rows["audio_filepath"].str.endswith("0.wav")], "phone")
    edit(data, lambda rows: rows.drop(columns="speaker_id"), "word-rsa", "word-clustering")
    rename_audio(data, name_for)
    assert tokens_of(data, "word-rsa")["group"].tolist() == expected


@pytest.mark.parametrize(("pattern", "certain"), [("1{}_55_00000{}", True), ("DVA{}A_ti-{}_ch-1", False)])
def test_a_speaker_who_is_not_in_the_phone_table_is_certain_in_mls_only(data, pattern, certain):
    edit(data, lambda rows: rows[rows["speaker_id"] != "006"], "phone", "word-clustering")
    edit(data, lambda rows: rows.drop(columns="speaker_id"), "word-rsa")
    rename_audio(data, pattern.format)
    words = tokens_of(data, "word-rsa")
    assert (words["group"].nunique(), words["within"].any()) == ((7, False) if certain else (8, True))


def test_with_no_speakers_given_only_certain_ones_are_taken(data):
    listed = pd.read_csv(table_path(data), dtype=str)[["audio_filepath", "speaker_id"]]
    edit(data, lambda rows: rows.drop(columns="speaker_id"))
    tokens = tokens_of(data, "phone")
    assert (tokens["group"].nunique(), tokens["within"].all()) == (14, True)
    listed.rename(columns={"audio_filepath": "file_name"}).to_csv(data / "metadata.csv")
    assert tokens_of(data, "phone")["group"].tolist() == listed["speaker_id"].tolist()
    rename_audio(data, lambda s, r: f"1{s}_55_00000{r}")
    tokens = tokens_of(data, "phone")
    assert (set(tokens["group"]), tokens["within"].any()) == ({f"1{s}" for s in range(7)}, False)


def test_one_long_recording_is_grouped_by_stretches(tmp_path):
    folder = write_set(tmp_path / "set", speakers=1, recordings=1)
    soundfile.write(folder / "audio/s0-0.wav", np.full(200 * 8000, 0.1), 8000)
    edit(folder, lambda r: r.drop(columns="split").assign(start_time=r.index * 20, end_time=r.index * 20 + 1))
    tokens = tokens_of(folder, "phone")
    assert tokens["within"].all()
    assert tokens["group"].nunique() == 7
    assert (tokens.groupby("group")["split"].nunique() == 1).all()


def test_oddities_are_noted(data):
    soundfile.write(data / "audio/s0-0.wav", np.zeros(16_000), 16_000)
    edit(data, lambda rows: pd.concat([rows, rows.tail(2)]), "phone")
    notes = " ".join(note.text for note in open_set(data).notes if note.table == "phone")
    assert "repeated by 2 rows" in notes
    assert "entirely silent: audio/s0-0.wav" in notes


def test_a_set_with_the_official_subsets_defaults_to_fasttext(data):
    edit(data, lambda rows: rows.assign(subset=np.where(rows["audio_filepath"].str.endswith("0.wav"), "MLS", "IFADV")))
    assert open_set(data).vectors.endswith("words.vec")
    (data / "words.vec").unlink()
    assert open_set(data).vectors == "facebook/fasttext-nl-vectors"


def test_a_contrast_counts_once_and_keeps_its_case(tmp_path):
    (tmp_path / "pairs.csv").write_text("a;b\nE;e\na;b\ne;E\n")
    assert {frozenset(pair) for pair in read_contrasts(tmp_path / "pairs.csv").pairs} == {
        frozenset("Ee"),
        frozenset("ab"),
    }


def test_which_contrasts_are_chosen():
    given = Contrasts("mine", (("p", "b"),))
    assert choose_contrasts(given, dutch.IPA) == given
    assert len(choose_contrasts(None, list("ptkbd")).pairs) == 10
    assert len(choose_contrasts(None, [*dutch.IPA, "θ"]).pairs) == 38 * 37 / 2
    for labels in (dutch.IPA, dutch._MAUS, dutch._CGN, [{"g": "ɡ", "ʉ": "ʏ", "iː": "i"}.get(p, p) for p in dutch.IPA]):
        pairs = choose_contrasts(None, labels).pairs
        assert len(pairs) == 59
        assert {phone for pair in pairs for phone in pair} == set(labels)


def test_the_dutch_phones_and_pairs_agree_with_a_feature_table(real_data):
    table = pd.read_csv(real_data / "phones37.tsv", sep="\t", index_col="ipa")
    assert (list(table.index), list(table["maus"]), list(table["cgn"])) == (dutch.IPA, dutch._MAUS, dutch._CGN)
    for feature in ("voicing", "place", "manner", "height", "rounding", "backness"):
        for pair in dutch.CONTRASTS_BY_FEATURE[feature].split():
            a, b = table.loc[pair.split("-")].itertuples()
            assert getattr(a, feature) != getattr(b, feature)
            assert feature == "voicing" or a.voicing == b.voicing


def test_valid_utf_8_is_never_taken_for_another_encoding():
    marks = [chr(code) for code in (*range(0xA1, 0x300), *range(0x2010, 0x2030), 0x20AC, 0x2212)]
    for text in (f"{'file,word,score' * n}\na.wav,{mark}0.5\n" for mark in marks for n in (1, 40)):
        assert decoded(text.encode(), "") == unicodedata.normalize("NFC", text)
