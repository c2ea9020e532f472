"""Tables, labels and transcripts as people write them give the result of clean ones, or a message with the cause."""

import itertools
import random
import shutil
import subprocess
import unicodedata

import jiwer
import pandas as pd
import pytest
from made_up import edit, table_path
from made_up_asr import save_ctc, write_transcribed
from made_up_speech import write_metadata, write_speech

import sslnl
from sslnl import SslnlError
from sslnl.encoders.recognisers import CtcRecogniser
from sslnl.evaluate_metrics.error_rates import nearest_wording
from sslnl.loaders.formats.tables import read_table
from sslnl.loaders.formats.word_lists import read_word_list
from sslnl.loaders.text import normalise
from sslnl.sslnl_dataset.sources import open_set

PHONES = {"measures": "phone_probe,phone_abx"}


@pytest.fixture
def rates(tmp_path, monkeypatch):
    """The rows of `wer` for references, with a model that hears what it is told to."""
    ctc, count = save_ctc(tmp_path / "ctc"), itertools.count()

    def rates(said, heard, *, stm=False, **options):
        folder = write_transcribed(tmp_path / f"said{next(count)}", 1, texts=["maan oma"])
        pd.DataFrame({"file_name": ["s0_0.wav"], "text": [said]}).to_csv(folder / "metadata.csv", index=False)
        if stm:
            (folder / "metadata.csv").unlink()
            (folder / "a.stm").write_text(said)
        monkeypatch.setattr(CtcRecogniser, "transcribe", lambda *_: heard)
        sslnl.cache(clear="scores")
        return sslnl.wer(ctc, data=folder, **options).set_index("measure")

    return rates


@pytest.mark.parametrize(
    ("said", "heard", "language", "wer"),
    [
        ("ma˥ ti˩", "ma˩ ti˥", None, 1), ("ꜜba ɚ˞", "ba ɚ", None, 1), ("kʼ ʼa", "k a", None, 1),
        ("ta:ta", "ta ta", None, 2), ("[door slams] ja: 12:30", "ja 12 30", None, 0),
        ("zoʼn ʼs", "zo'n 's", None, 0), ("ինչպե՞ս ես", "ինչպես ես", None, 0), ("Ilık su", "ılık su", None, 0),
        ("IRMAK İyi", "ırmak iyi", "tr", 0), ("Ik Yılmaz", "ik yılmaz", "nl", 0), ("ırmak", "irmak", "tr", 1),
    ],
)  # fmt: skip
def test_letters_count_and_their_case_does_not(said, heard, language, wer, rates):
    assert rates(said, heard, language=language)["score"]["wer"] == wer


def test_no_letter_of_any_script_is_dropped():
    characters = (chr(point) for point in range(0x10000))
    named = [c for c in characters if " LETTER " in unicodedata.name(c, "")]
    letters = [c for c in named if unicodedata.category(c) not in {"So", "Sm", "Cf"}]  # not Ⓐ, or a direction mark
    assert len(letters) > 5000
    assert [letter for letter in letters if not normalise(letter)] == []


@pytest.mark.parametrize(
    ("said", "heard"),
    [("今天很冷，我们回家。", "今天很冷我们回家"), ("今天 很冷 用 app", "今天很冷用app"), ("สวัสดี ครับ", "สวัสดีครับ")],
)
def test_a_script_without_spaces_has_a_cer_and_no_wer(said, heard, rates, tmp_path):
    assert rates(said, heard, out=(out := tmp_path / "out"))["score"].to_dict() == {"cer": 0}
    assert "no spaces between words" in (out / "report.html").read_text("utf-8")
    assert sslnl.read_csv(out / "hypotheses.csv")["reference"].tolist() == [heard]
    assert rates("오늘은 춥다, 집에", "오늘은 춥다 집에")["n_items"]["wer"] == 3


@pytest.mark.slow
def test_a_script_without_spaces_is_fine_tuned_by_its_cer(run, tmp_path):
    folder = write_transcribed(tmp_path / "said", 3)
    pd.read_csv(folder / "metadata.csv").assign(text="今天，很冷").to_csv(folder / "metadata.csv", index=False)
    done = run("finetune", save_ctc(tmp_path / "ctc"), "--data", folder, "--steps", 1, "-o", "tuned")
    assert "validation CER" in done.stdout and "WER" not in done.stdout + done.stderr
    (about := tmp_path / "about.yaml").write_text("title: T\nauthors: [A made-up lab]\nlicense: MIT")
    assert "lowest validation CER" in sslnl.card(tmp_path / "tuned", metadata=about).read_text()


STM = "s0_0 1 anna 0 0.9 <o, f0, female> (%HESITATION) ja (uh) { @ / eh } { het is / 't is } goed\n"
HEARD = {"ja het is goed": (0, 6), "ja uh eh 't is goed": (0, 7), "ja nee het is goed": (1, 6), "ja": (3, 6)}


@pytest.mark.parametrize("heard", HEARD)
def test_stm_references_with_choices(heard, rates):
    row = rates(STM + "s0_0 1 inter_segment_gap 0.9 1 <o,,unknown>", heard, stm=True).loc["wer"]
    assert (round(row["score"] * row["n_items"]), row["n_items"], row["n_speakers"]) == (*HEARD[heard], 1)


@pytest.mark.skipif(not shutil.which("sctk"), reason="sclite is not installed")
@pytest.mark.parametrize("heard", HEARD)
def test_those_are_the_counts_of_sclite(heard, tmp_path):
    (tmp_path / "a.stm").write_text(STM.replace(", ", ","))
    (tmp_path / "a.ctm").write_text("".join(f"s0_0 1 {i / 10} 0.05 {word}\n" for i, word in enumerate(heard.split())))
    command = ["sctk", "sclite", "-r", "a.stm", "stm", "-h", "a.ctm", "ctm", "-D", "-o", "rsum", "stdout"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    total = next(line for line in report.splitlines() if "| Sum" in line).replace("|", " ").split()
    assert (int(total[7]), int(total[2])) == HEARD[heard]


@pytest.mark.parametrize("seed", range(5))
def test_the_nearest_wording_is_that_of_brute_force(seed):
    rng = random.Random(seed)
    for _ in range(20):
        parts = [[rng.choices("abc", k=rng.randrange(3)) for _ in range(rng.randrange(1, 4))] for _ in range(4)]
        heard = rng.choices("abc", k=rng.randrange(7))

        def errors(wordings, heard=heard):
            counts = jiwer.process_words(" ".join(["x", *itertools.chain(*wordings)]), " ".join(["x", *heard]))
            return counts.substitutions + counts.deletions + counts.insertions

        chosen = [part[i] for part, i in zip(parts, nearest_wording(parts, heard), strict=True)]
        assert errors(chosen) == min(map(errors, itertools.product(*parts)))


@pytest.mark.parametrize("spelt", ["a:", "a\u200bː", "\ufeffaː", "a꞉"])
def test_a_phone_in_two_spellings_is_one_class(spelt, data):
    expected = sslnl.score("mfcc", data=data, **PHONES)
    edit(data, lambda rows: rows.mask(rows["speaker_id"] > "004", rows.replace("aː", spelt), axis=0))
    assert sslnl.score("mfcc", data=data, **PHONES).equals(expected)


def test_build_evens_out_phones_and_words(tmp_path):
    write_metadata(folder := tmp_path / "speech", write_speech(folder))
    for path in folder.glob("*.TextGrid"):
        path.write_text(path.read_text("utf-8").replace('"maan"', '"iyi"'), "utf-8")
    expected = open_set(sslnl.build(folder, language="tr", out=tmp_path / "clean"))
    assert {"iyi", "aː"} <= set(expected.tokens["label"])
    for path in folder.glob("p[12]_*.TextGrid"):
        text = path.read_text("utf-8").replace('"aː"', '"a:"').replace('"iyi"', '"İyi"').replace('"m"', '"m\u200b"')
        path.write_text(text, "utf-8")
    assert open_set(sslnl.build(folder, language="tr", out=tmp_path / "set")).about() == expected.about()


@pytest.mark.parametrize(
    ("content", "as_read"),
    [
        ("café".encode("cp1252"), "café"),
        ("Привет мир".encode("cp1251"), "Ïðèâåò"),
        ("één\nb,".encode() + "één".encode("cp1252"), "Ã©Ã©n"),
    ],
)
def test_a_file_that_is_not_unicode_is_named_with_a_word_as_it_was_read(content, as_read, tmp_path, caplog):
    (tmp_path / "t.csv").write_bytes(b"name,text\na," + content)
    assert read_table(tmp_path / "t.csv", ["text"])["text"].iloc[0].startswith(as_read)
    assert all(part in caplog.text for part in ("t.csv", "Windows-1252", f"“{as_read}”", "save it as UTF-8"))


def test_many_such_files_give_a_few_messages(tmp_path, caplog):
    write_metadata(folder := tmp_path / "speech", write_speech(folder))
    for path in folder.glob("*.TextGrid"):
        path.write_bytes(f"{path.read_text('utf-8')}! café".encode("cp1252", "replace"))
    sslnl.build(folder, out=tmp_path / "set")
    assert caplog.text.count("is not Unicode") == 3 and "The same goes for 18 more files" in caplog.text


@pytest.mark.parametrize(("opened", "closed"), list(itertools.product(range(3), repeat=2)))
def test_a_quote_left_open_never_joins_two_rows(opened, closed, tmp_path):
    rows = [["a", "b", "c"], ["d", "e", "f"]]
    rows[0][opened] = f'"{rows[0][opened]}'
    rows[1][closed] += '"'
    (tmp_path / "t.csv").write_text("\n".join(["x,y,z", *map(",".join, rows)]))
    with pytest.raises(SslnlError, match="row 2"):
        read_table(tmp_path / "t.csv", ["x", "y", "z"], prose=["x", "y", "z"])
    (tmp_path / "t.csv").write_text('x,y,z\na,"ja, zei ze,\nen ging",c')
    assert read_table(tmp_path / "t.csv", ["y"], prose=["y"])["y"].tolist() == ["ja, zei ze, en ging"]


def test_spreadsheets_are_read_as_their_csv_files(data, tmp_path):
    (data / "phone_contrasts.csv").write_text("A,B\nE,e\n@,aː\n", "utf-8")
    expected = sslnl.score("mfcc", data=data)
    for path in list(data.rglob("*.csv")):
        with pd.ExcelWriter(path.with_suffix(".xlsx")) as book:
            pd.DataFrame({"About": ["made up"]}).to_excel(book, sheet_name="notes")
            pd.read_csv(path, keep_default_na=False).to_excel(book, sheet_name="rows", startrow=2)
        path.unlink()
    assert sslnl.score("mfcc", data=data).equals(expected)

    pd.DataFrame({"word": ["Één", "null"]}).to_excel(tmp_path / "words.xlsx", index=False)
    assert read_word_list(tmp_path / "words.xlsx") == {"één", "null"}
    with pd.ExcelWriter(data / "phone_contrasts.xlsx") as book:
        for sheet in "ab":
            pd.DataFrame({"A": ["E"], "B": ["e"]}).to_excel(book, sheet_name=sheet)
    with pytest.raises(SslnlError, match="2 sheets with the columns A, B"):
        open_set(data)
    table_path(data).with_suffix(".xlsx").write_text("not one")
    with pytest.raises(SslnlError, match="not a whole spreadsheet"):
        open_set(data)


@pytest.mark.parametrize("seconds", [60, 3600])
def test_times_in_another_unit_are_refused(seconds, data, rates, tmp_path):
    edit(data, lambda rows: rows.assign(**{c: rows[c].astype(float) / seconds for c in ("start_time", "end_time")}))
    with pytest.raises(SslnlError, match="Are the times in minutes"):
        open_set(data)
    with pytest.raises(SslnlError, match="Are the times in minutes"):
        rates(f"s0_0 1 anna 0 {0.9 / seconds} de maan is rond", "", stm=True)

    said = write_speech(folder := tmp_path / "speech", tiers=None)
    lines = [
        f"{n[:-4]} 1 {i / seconds / 3} {0.3 / seconds} {w}" for n, (_, ws) in said.items() for i, w in enumerate(ws)
    ]
    (write_metadata(folder, said) / "words.ctm").write_text("\n".join(lines), "utf-8")
    with pytest.raises(SslnlError, match="Are the times in minutes"):
        sslnl.build(folder, out=tmp_path / "set")
