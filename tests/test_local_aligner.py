"""`sslnl align --local`, and `build` from transcripts. The made-up corpus is the demo's synthetic Dutch."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from praatio import textgrid
from scipy.special import softmax

import sslnl
from sslnl import SslnlError
from sslnl.alignment.espeak import call_espeak, installed, voice_for
from sslnl.alignment.local.features import cepstra
from sslnl.alignment.local.graph import Graph, numbered
from sslnl.alignment.local.lexicon import Lexicon, Word
from sslnl.alignment.local.search import expected_boundaries
from sslnl.loaders import dutch
from sslnl.loaders.formats.dictionaries import read_dictionary
from sslnl.sslnl_dataset.building import transcribed
from sslnl.sslnl_dataset.demo.voices import __file__ as voices_file

VOICES = ("m1", "m3", "m7", "f2", "f4")


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    """A folder of audio with transcripts, and each recording's true word onsets."""
    folder, rows, onsets = tmp_path_factory.mktemp("local") / "speech", [], {}
    folder.mkdir()
    (text,) = Path(voices_file).parent.glob("*.txt")
    sentences = [line for line in text.read_text("utf-8").splitlines() if line and not line.startswith("#")]
    for number, voice in enumerate(VOICES):
        own = {f"{voice}-{i}.wav": sentences[(7 * number + i) % len(sentences)] for i in range(11)}
        events = call_espeak("speak", folder, voice=f"nl+{voice}", speed=150 + 5 * number, sentences=own)
        rows += [(name, voice, sentence) for name, sentence in own.items()]
        onsets |= {name: [time for kind, _, time in events[name] if kind == "word"] for name in own}
    pd.DataFrame(rows, columns=["file_name", "speaker_id", "text"]).to_csv(folder / "metadata.csv", index=False)
    return folder, onsets


@pytest.fixture
def speech(spoken, tmp_path):
    return shutil.copytree(spoken[0], tmp_path / "speech")


def edit_texts(folder, change):
    rows = pd.read_csv(folder / "metadata.csv", index_col="file_name")
    change(rows)
    rows.to_csv(folder / "metadata.csv")
    return rows


def tiers_of(path):
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False)
    return {name: grid.getTier(name).entries for name in grid.tierNames}


def test_words_lie_where_they_were_said_and_a_second_run_keeps_corrections(speech, spoken, run, tmp_path):
    run("align", speech, "--local", "--language", "nld-NL", "-o", out := tmp_path / "out")
    errors, phones = [], set()
    for row in pd.read_csv(speech / "metadata.csv").itertuples():
        tiers = tiers_of(out / "audio" / row.file_name.replace(".wav", ".TextGrid"))
        assert [word.label for word in tiers["words"]] == [word.strip(".,?!") for word in row.text.split()]
        phones |= {phone.label for phone in tiers["phones"]}
        if len(true := spoken[1][row.file_name]) == len(tiers["words"]):
            errors += [abs(word.start - onset) for word, onset in zip(tiers["words"], true, strict=True)]
    assert len(errors) > 200 and np.median(errors) < 0.02 and np.mean(np.array(errors) > 0.1) < 0.05
    assert "ˈaː" in phones and {phone.lstrip("ˈˌ") for phone in phones} <= set(dutch.IPA)
    assert set(sslnl.read_csv(out / "fit.csv")["failed"]) == {"no"}

    corrected, lost = out / "audio/m1-0.TextGrid", out / "audio/m1-1.TextGrid"
    corrected.write_text(corrected.read_text("utf-8") + "\n", "utf-8")
    before = corrected.read_bytes(), lost.read_bytes()
    lost.unlink()
    sslnl.align(speech, local=True, language="nld-NL", out=out)
    assert corrected.read_bytes() == before[0] and lost.exists() and len(sslnl.read_csv(out / "fit.csv")) == 55
    with pytest.raises(SslnlError, match=r"by sslnl's local aligner .*Choose another folder"):
        sslnl.align(speech, language="nld-NL", out=out, yes=True)

    sslnl.score("mfcc", data=sslnl.build(out, out=tmp_path / "set"), measures="phone_abx", out=tmp_path / "scores")
    assert "local aligner (eSpeak NG" in (tmp_path / "scores/report.html").read_text("utf-8")


def test_build_aligns_and_never_samples_what_it_doubts(speech, tmp_path, capsys):
    def spoil(rows):
        rows.loc["m1-0.wav", "text"] = rows["text"]["f4-5.wav"]
        rows.loc["m3-0.wav", "text"] *= 30
        rows.loc["m7-0.wav", "text"] = "[een lach] " + rows["text"]["m7-0.wav"] + " — привет 12!"
        rows.loc["f2-0.wav", "text"] = "..."

    edit_texts(speech, spoil)
    (speech / "f4-0.wav").write_bytes(b"")
    built = sslnl.build(speech, language="nl", per_speaker=500, out=tmp_path / "set")
    assert "nothing is uploaded" in capsys.readouterr().err
    fits = sslnl.read_csv(built / "fit.csv").set_index("file_name")
    failed = {f"audio/speech/{voice}-0.wav" for voice in ("m1", "m3", "f2")}
    assert set(fits.index[fits["failed"] == "yes"]) == failed
    assert fits["doubted_words"]["audio/speech/m7-0.wav"].count("(") == 2
    assert all(tiers_of(built / name.replace(".wav", ".TextGrid")) for name in failed)

    phones, tiers = (
        pd.read_csv(built / "annotations/phone_annotations.csv"),
        tiers_of(built / "audio/speech/m7-0.TextGrid"),
    )
    assert len(set(phones["audio_filepath"]) - failed) == phones["audio_filepath"].nunique() == 51
    assert tiers["words"][0].label == "[een lach]" and set(phones["stress"].dropna()) >= {0, 1}
    assert phones.query("audio_filepath == 'audio/speech/m7-0.wav'")["end_time"].max() <= tiers["doubts"][0].start
    table = sslnl.probe("mfcc", data=built, tokens="phone", target="stress", out=tmp_path / "out")
    assert len(table) and "the transcript does not fit: 3 recordings" in (tmp_path / "out/report.html").read_text(
        "utf-8"
    )


def test_a_long_recording_with_a_long_pause(speech, spoken, tmp_path):
    rows, parts, true, time = pd.read_csv(speech / "metadata.csv"), [], [], 0
    for row in rows.itertuples():
        samples, rate = soundfile.read(speech / row.file_name)
        parts += [samples, np.zeros(rate * (70 if row.Index == 20 else 0) + rate // 4)]
        true.append(time + spoken[1][row.file_name][0])
        time += sum(map(len, parts[-2:])) / rate
    (long := tmp_path / "long").mkdir()
    soundfile.write(long / "all.wav", np.concatenate(parts), rate)
    (long / "all.txt").write_text("\n".join(rows["text"]), "utf-8")
    tiers = tiers_of(sslnl.align(long, local=True, language="nl", out=tmp_path / "out") / "audio/all.TextGrid")
    firsts = np.cumsum([0, *rows["text"].str.split().str.len()])
    assert len(tiers["words"]) == firsts[-1] and not tiers.get("doubts")
    assert np.percentile(np.abs([tiers["words"][i].start for i in firsts[:-1]] - np.array(true)), 90) < 0.1


def test_a_dictionary_serves_a_language_that_espeak_lacks(speech, tmp_path):
    texts = pd.read_csv(speech / "metadata.csv")["text"]
    words = {
        word.label.lower(): word.variants[0] for said in Lexicon(voice_for("nl"), {}, "nl").read(texts) for word in said
    }
    del words["het"]
    (path := tmp_path / "my.dict").write_text("".join(f"{w}\t0.99\t{' '.join(p)}\n" for w, p in words.items()), "utf-8")
    with pytest.raises(SslnlError, match=r"does not speak fy\. Give --dictionary"):
        sslnl.align(speech, local=True, language="fy", out=tmp_path / "out")
    fits = sslnl.read_csv(
        sslnl.align(speech, local=True, language="fy", dictionary=path, out=tmp_path / "out") / "fit.csv"
    )
    assert set(fits["failed"]) == {"no"} and "het (not in the dictionary)" in set(fits["doubted_words"])


@pytest.mark.parametrize(
    ("language", "change", "said"),
    [
        ("de", lambda rows: None, "fits the language (nl|af) better than de"),
        (
            "nl",
            lambda rows: rows.update({"text": dict(zip(rows.index, np.roll(rows["text"], 3), strict=True))}),
            "do not fit",
        ),
        ("nl", lambda rows: rows.drop(rows.index[15:], inplace=True), r"has \d+ s of transcribed speech.*needs 90 s"),
        ("ru", lambda rows: None, "Most words .* no pronunciation to trust"),
        (None, lambda rows: None, "Which language"),
    ],
)
def test_it_refuses_what_it_cannot_align_and_writes_nothing(speech, language, change, said, tmp_path):
    edit_texts(speech, change)
    with pytest.raises(SslnlError, match=said):
        sslnl.align(speech, local=True, language=language, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_build_aligns_only_as_much_as_it_needs(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(transcribed, "ENOUGH_SECONDS", 100)
    monkeypatch.setattr(transcribed, "POOL_SECONDS", 25)
    fits = sslnl.read_csv(sslnl.build(speech, language="nl", out=tmp_path / "set") / "fit.csv")
    assert fits["file_name"].str.extract(r"(\w+)-")[0].nunique() == 4 and len(fits) < 44


def test_every_voice_is_found_by_its_name_and_gives_phones():
    names = {
        "sv-SE": "sv",
        "eng-GB": "en-gb",
        "zh-CN": "cmn",
        "zh-HK": "yue",
        "pt_BR": "pt-br",
        "deu-DE": "de",
        "Polish": "pl",
    }
    assert {name: voice_for(name).language for name in names} == names
    voices = installed()["voices"]
    assert len(voices) > 100 and all(voice_for(name).language == name for name in voices)
    said = call_espeak("pronounce_in", voices=list(voices.values()), texts=["1 a"])
    assert sum(bool(ipa.strip()) for (ipa,) in said) > 0.95 * len(voices)


def test_pronunciations():
    def read(language, text, dictionary=None):
        return Lexicon(voice_for(language), dictionary or {}, language).read([text])[0]

    a, bbc, year, own = read("en", "A BBC, 1990 Sslnl", {"SSLNL": [("S", "IH1", "L")]})
    assert a.variants == (("ˈeɪ",), ("ɐ",)) and own == Word("Sslnl", (("s", "ˈɪ", "l"),))
    assert (bbc.doubt, year.doubt) == ("spelt out", "has digits or symbols")
    assert read("fr", "weekend")[0].doubt == "read in another language"
    assert len({word.variants[0][-1] for word in read("cmn", "妈麻马骂")}) == 4


def test_dictionaries_as_people_save_them(tmp_path):
    (path := tmp_path / "d.txt").write_text(";;; a remark\r\nA  AH0\r\n\r\nA(2)\t1\t0.1\t1.0\t0,9\tEY1\r\n", "utf-16")
    assert read_dictionary(path) == {"A": [("AH0",), ("EY1",)]}
    path.write_text("new york\tn j\n1,000 t\n")
    assert read_dictionary(path) == {"new york": [("n", "j")], "1,000": [("t",)]}
    path.write_text("a\ta\nb,b e\nc\n")
    with pytest.raises(SslnlError, match=r"(?s)line 2: needs a word, a tab.*line 3"):
        read_dictionary(path)


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_best_of_all_paths(seed):
    words = [Word("x", (("a",), ("b",))), Word("y", (("b",),))]
    numbers = numbered([words])
    scores = np.random.default_rng(seed).normal(0, 9, (n := 13, 3 * len(numbers))).astype(np.float32)
    a, b = ([3 * numbers[phone] + i for i in range(3)] for phone in "ab")
    best = -np.inf
    for parts in itertools.product([[], [1]], [a, b], [[], [0, 1, 1, 1, 1, 2]], [b], [[], [0, 1]]):
        chain = list(itertools.chain(*parts))
        for cuts in itertools.combinations(range(1, n), len(chain) - 1):
            best = max(best, scores[range(n), np.repeat(chain, np.diff([0, *cuts, n]))].sum() - 10 * bool(parts[2]))
    assert Graph(words, numbers).search(scores)[0] == pytest.approx(best, abs=1e-3)


def test_a_boundary_is_its_mean_over_all_paths():
    rng = np.random.default_rng(0)
    scores, bonus, weights = rng.normal(size=(9, 3)), rng.normal(size=9), np.array([0, 2, 0.5, 0])
    cuts = np.array(list(itertools.combinations(range(1, 9), 2)))
    totals = [scores[range(9), np.repeat(range(3), np.diff([0, *c, 9]))].sum() + weights[1:3] @ bonus[c] for c in cuts]
    means = expected_boundaries(scores, np.arange(3), np.array([0, 3, 6, 9]), bonus, weights, 8)
    np.testing.assert_allclose(means, [0, *softmax(totals) @ cuts, 9], atol=1e-6)


def test_cepstra_do_not_depend_on_the_blocks():
    samples = np.random.default_rng(0).normal(size=8000).astype(np.float32)
    whole = cepstra([samples])
    assert len(whole) == 100
    np.testing.assert_allclose(cepstra(np.split(samples, [7, 300, 301, 5000])), whole, atol=1e-3)


def test_the_boundaries_of_timit(real_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(str(Path(__file__).parents[1] / "benchmarks"))
    from boundaries import measure

    word_error, f1, lost = measure(real_data / "timit", tmp_path)
    assert word_error < 19 and f1 > 0.77 and not lost
