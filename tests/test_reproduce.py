"""`sslnl reproduce`, with tiny models and synthetic data in place of the papers'."""

import html
import re
from pathlib import Path

import pytest
from made_up_asr import write_transcribed
from made_up_voices import people, write_common_voice, write_folder

import sslnl
from sslnl.studies import published


def rows_of(out):
    """The rows of the published section, as lists of cells."""
    section = (out / "report.html").read_text("utf-8").partition('id="published"')[2].partition("<h2")[0]
    cells = (re.findall(r"<t[hd][^>]*>([^<]*)", row) for row in re.findall(r"<tr>(.*?)</tr>", section, re.DOTALL))
    return [[html.unescape(cell).strip() for cell in row] for row in cells], section


@pytest.mark.parametrize(
    ("study", "said"),
    [
        ("ssl-nl", ["amsterdamNLP/Wav2Vec2-NL", "Zenodo record 15548947", "CGN, which is licensed", "sslnl score"]),
        ("gender-language", ["xlsr-53", "Common Voice 15", "not given, so nothing can run"]),
    ],
)
@pytest.mark.slow
def test_a_dry_run_says_what_it_needs_and_fetches_nothing(study, said, run, tmp_path):
    printed = run("reproduce", study, "--dry-run", "-o", "out", HF_HUB_OFFLINE="1").stdout
    assert [text for text in said if text not in printed] == []
    assert not (tmp_path / "out").exists()


def test_the_preset_of_the_second_paper(capsys):
    sslnl.reproduce("gender-language", data="cv15", test_data="pangloss", out="out", dry_run=True)
    lines = [line for line in capsys.readouterr().err.splitlines() if "sslnl probe" in line]
    assert ["--layers T21 --snippet 2,5 --train-size 30m,8h,20h" in line for line in lines] == [True, True]


@pytest.mark.slow
def test_ssl_nl_with_other_models_and_data(model, data, tmp_path):
    train, other = write_transcribed(tmp_path / "said"), write_transcribed(tmp_path / "other", 3, texts=("oma", "man"))
    options = {
        "models": [model, "mfcc"],
        "data": data,
        "train_data": train,
        "test_data": other,
        "layers": "T1",
        "steps": 2,
    }
    table = sslnl.reproduce("ssl-nl", out=(out := tmp_path / "out"), **options)
    rates = table[table["measure"] == "wer"].set_index("subset")["score"]
    rows, section = rows_of(out)
    assert rows[0] == ["From", "Model", "CGN-o", "IFADV", "MLS", "CV", "N-Best", "other", "said"]
    assert rows[1] == ["published", "Dutch", "10.4", "65.6", "15.4", "21.0", "25.2", "", ""]
    assert rows[-1][2:] == [""] * 5 + [f"{100 * rates[name]:.1f}" for name in ("other", "said")]
    assert "differs from the paper (models, data, settings)" in section
    assert (out / "wer-against-tones.png").exists()
    assert sslnl.reproduce("ssl-nl", out=out, **options).equals(table)


@pytest.mark.slow
def test_gender_language_with_other_models_and_data(run, tmp_path):
    voices, field = write_common_voice(tmp_path / "cv", people()), write_folder(tmp_path / "field", people(["nru"]))
    options = ["--models", "mfcc", "--data", voices, "--test-data", field, "--snippet", "0.2"]
    printed = run("reproduce", "gender-language", *options, "-o", "out").stdout
    assert printed.index("It downloads") < printed.index("85.7")
    table = sslnl.report(tmp_path / "out", out=tmp_path / "merged").query("measure == 'accuracy'")
    rows, _ = rows_of(tmp_path / "merged")
    (crossed,) = table.query("train_domain == 'female' and test_domain == 'male'")["score"]
    assert [row[-1] for row in rows if row[0] == "mfcc" and row[1].startswith("female")] == [f"{100 * crossed:.1f}"]
    assert [row[1] for row in rows if row[0] == "mfcc"][-4:] == ["en", "nl", "sw", "field"]


def test_the_docs_give_the_same_published_values():
    page = (Path(__file__).parents[1] / "docs/probes.md").read_text("utf-8")
    for table in (published.ONE_LANGUAGE, published.ONE_GENDER, published.LEFT_OUT, published.OTHER_CORPUS):
        for values in table.rows.values():
            assert " | ".join(f"{value:.1f}" for value in values) in page
