"""`sslnl abx`."""

import math
import shutil
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import reference
import soundfile
import torch
from made_up import RATE
from made_up_families import save_case
from made_up_speech import (
    IPA,
    sentence,
    spoken,
    textgrid,
    timed,
    write_babble,
    write_ifadv,
    write_metadata,
    write_speech,
)

import sslnl
from sslnl import SslnlError
from sslnl.studies.abx import scoring

HEADER = "#file onset offset #phone prev-phone next-phone speaker"
NUMBERS = ["score", "ci_low", "ci_high"]


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return write_babble(tmp_path_factory.mktemp("abx") / "speech", [""] * 4)


@pytest.fixture(scope="module")
def items(speech, tmp_path_factory):
    """Made up, on every edge of rounding. Some are shorter than a frame, and some reach the recording's end."""
    rng, lines = np.random.default_rng(0), []
    for path in sorted(speech.glob("*.wav")):
        last = round(100 * soundfile.info(path).duration)
        for start in [*range(0, 70, 14), last - 5]:
            start += int(rng.integers(2))
            end = min(last, start + int(rng.integers(1, 12)))
            phones = " ".join([rng.choice(["a", "E", "e"]), rng.choice(["k", "t"]), "n"])
            lines.append(f"{path.stem} {start / 100} {end / 100} {phones} {path.stem[:2]}")
    (path := tmp_path_factory.mktemp("abx") / "made-up.item").write_text("\n".join([HEADER, *lines, ""]))
    return path


def by_brute_force(items, frames_of, rate, *, context="within", slicing="exact", lead=0):
    table, frames = pd.read_csv(items, sep=" ", dtype=str, keep_default_na=False), []
    for name, *times in table[["#file", "onset", "offset"]].to_numpy():
        onset, offset = ((Fraction(time) + lead) * rate for time in times)
        all_frames = frames_of[name].astype(np.float64)
        all_frames = all_frames[:, 0] if all_frames.shape[1] == 1 else all_frames
        chosen = all_frames[
            math.ceil(onset - Fraction(1, 2)) : max(0, math.floor(offset - Fraction(1, 2)) + (slicing == "exact"))
        ]
        frames.append(chosen if len(chosen) else all_frames[[min(int((onset + offset) / 2), len(all_frames) - 1)]])
    contexts = (table["prev-phone"] + table["next-phone"]) * int(context == "within")
    columns = table["#phone"].tolist(), table["speaker"].tolist(), contexts.tolist()
    return [reference.frame_abx(frames, *columns, across)[0] for across in (True, False)]


def frames_of(model, speech, layer, out):
    """As `extract` writes them."""
    (out / "set/annotations").mkdir(parents=True)
    rows = [(shutil.copy(path, out / "set") and path.name, 0, 0.1, "a", path.stem) for path in speech.glob("*.wav")]
    table = pd.DataFrame(rows, columns=["audio_filepath", "start_time", "end_time", "phone", "speaker_id"])
    table.to_csv(out / "set/annotations/phone_annotations.csv", index=False)
    return sslnl.extract(model, data=out / "set", layers=layer, pooling="none", out=out / "frames").vectors


@pytest.mark.parametrize("options", [{}, {"slicing": "libri-light"}, {"context": "any"}])
def test_it_equals_brute_force_on_the_frames(options, model, speech, items, tmp_path, caplog):
    table = sslnl.abx(model, data=speech, items=items, layers="T2", **options)
    assert table["measure"].tolist() == ["abx_across_speaker", "abx_within_speaker"]
    assert set(zip(table["context"], table["slicing"], strict=True)) == {
        (options.get("context", "within"), options.get("slicing", "exact"))
    }
    expected = by_brute_force(items, frames_of(model, speech, "T2", tmp_path)["T2"], 50, **options)
    assert table["score"].tolist() == pytest.approx(expected, abs=1e-6)
    assert "slicing" not in options or "takes the nearest for those" in caplog.text


@pytest.mark.parametrize(
    ("case", "layer", "name", "lead"), [("mimi", "Q2", "Q2.units", 0), ("parakeet, CTC", "T1", "T1", "0.04")]
)
def test_a_codebook_goes_by_its_codes_and_centred_frames_by_their_centres(
    case, layer, name, lead, speech, items, tmp_path
):
    save_case(case, model := tmp_path / "model")
    frames = frames_of(model, speech, layer, tmp_path)[name]
    expected = by_brute_force(items, frames, Fraction(25, 2), lead=Fraction(lead))
    for one in (model, f"features:{tmp_path}/frames"):
        assert sslnl.abx(one, data=speech, items=items, layers=layer)["score"].tolist() == pytest.approx(
            expected, abs=1e-6
        )


def test_items_come_from_alignments_and_are_saved(speech, model, tmp_path):
    table = sslnl.abx("mfcc", model, data=speech, context="within,any", per_speaker=3, out=(out := tmp_path / "out"))
    assert (table.query("model == 'mfcc'")["score"] < 0.3).all() and len(table) == 4 * 6
    saved = {len(rows := pd.read_csv(path, sep=" ")): (path, rows) for path in out.glob("items-*.item")}
    (of_phones, phones), (of_triphones, triphones) = (saved[n] for n in sorted(saved))
    first = triphones[triphones["#file"] == "p0_0"]
    said = pd.read_csv(speech / "metadata.csv")["text"][0].split()
    assert first[["prev-phone", "#phone", "next-phone"]].to_numpy().tolist() == [
        said[i : i + 3] for i in range(len(said) - 2)
    ]
    np.testing.assert_allclose(first[["onset", "offset"]], np.arange(len(first))[:, None] / 10 + [0, 0.3])
    assert phones.groupby(["speaker", "#phone"]).size().max() == 3
    np.testing.assert_allclose(phones["offset"] - phones["onset"], 0.1)
    for context, path in (("within", of_triphones), ("any", of_phones)):
        again = sslnl.abx(model, data=speech, items=path, context=context)
        np.testing.assert_allclose(again[NUMBERS], table.query("model == 'tiny' and context == @context")[NUMBERS])
    with pytest.raises(SslnlError, match="overlap, as triphones do"):
        sslnl.abx("mfcc", data=speech, items=of_triphones, context="any")

    page = (out / "report.html").read_text("utf-8")
    assert all(
        text in page for text in ("speech: ABX on frames", "The hardest contrasts", "Which model leads", "Schatz")
    )
    assert len(sslnl.read_csv(out / "differences.csv")) == 4 * 5 and len(sslnl.read_csv(out / "comparisons.csv")) == 4
    sslnl.abx("mfcc", data=speech, tokens="phone", out=out)
    merged = sslnl.report(out, out=tmp_path / "merged")
    assert set(merged["subset"]) == {"speech", "speech, items phones", "speech, items triphones"}
    assert len(list(tmp_path.glob("merged/*.item"))) == 3


def test_a_pause_is_no_neighbour(tmp_path):
    said = write_speech(folder := tmp_path / "speech", speakers=2, recordings=2)
    for name, (_, words) in said.items():
        phones = timed(words, IPA)[1]
        phones[4], phones[9] = (*phones[4][:2], "sil"), (phones[9][0] + 0.03, *phones[9][1:])
        (folder / name).with_suffix(".TextGrid").write_text(textgrid([("phones", phones)]), "utf-8")
    sslnl.abx("mfcc", data=write_metadata(folder, said), context="any", out=tmp_path / "out")
    (path,) = tmp_path.glob("out/*.item")
    onsets = pd.read_csv(path, sep=" ").query("`#file` == 'p0_0'")["onset"]
    assert onsets[onsets < 1.05].tolist() == [0.1, 0.2, 0.6, 0.7, 1.0]


def test_turns_of_a_dialogue_are_heard_on_their_own_channel(tmp_path):
    write_ifadv(folder := tmp_path / "ifadv")
    table = sslnl.abx("mfcc", data=folder, context="any", out=tmp_path / "out")
    assert (table["score"] < 0.05).all()
    (path,) = tmp_path.glob("out/*.item")
    assert "DVA1A.ch2 " in path.read_text("utf-8")
    assert sslnl.abx("mfcc", data=folder, items=path, context="any")["score"].equals(table["score"])


def test_a_set_without_alignments_gives_its_phone_table_in_any_context(data):
    table = sslnl.abx("mfcc", data=data)
    assert table["context"].tolist() == ["any"] * 2 and table["n_items"].tolist() == [140] * 2
    with pytest.raises(SslnlError, match="Give --context any"):
        sslnl.abx("mfcc", data=data, context="within")


def test_an_item_of_a_long_recording_is_taken_from_its_own_window(tmp_path):
    """The function's frames tell nothing near a window's edges."""
    (folder := tmp_path / "long").mkdir()
    rng = np.random.default_rng(0)
    for speaker in "ab":
        words = [word for _ in range(45) for word in sentence(rng)][:330]
        soundfile.write(folder / f"{speaker}.wav", np.pad(audio := spoken(words, rng), 3 * RATE), RATE)
        (folder / f"{speaker}.TextGrid").write_text(textgrid([("phones", timed(words, IPA, start=3)[1])]), "utf-8")
    assert len(audio) > 75 * RATE

    def spectra(wave):
        frames = torch.fft.rfft(wave.unfold(0, 320, 320)).abs()
        frames[:100] = frames[-100:] = 1
        return frames

    mine = sslnl.from_function(spectra, name="mine", sampling_rate=RATE, frame_rate=50)
    assert sslnl.abx(mine, data=folder, speakers="files", context="any")["score"].max() < 0.001


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(" ", "\t").replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: ("My items\n" + text.replace(" ", ";").replace(".", ",")).encode(),
        lambda text: text.replace(HEADER, HEADER.upper()).replace(" ", ",").encode("utf-16"),
        lambda text: "\n".join("  ".join(line.split()[::-1]) + " " for line in text.splitlines()).encode(),
        lambda text: (text + text).encode(),
    ],
)
def test_an_item_file_may_be_saved_in_many_ways(saved, speech, items, tmp_path):
    (path := tmp_path / "other.item").write_bytes(saved(items.read_text()))
    expected = sslnl.abx("mfcc", data=speech, items=items)
    pd.testing.assert_frame_equal(sslnl.abx("mfcc", data=speech, items=path), expected)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["p0_0 10 900 a k n p0"], r"row 2: ends at 900 s, but p0_0.wav lasts"),
        (["p9_9 0 0.1 a k n p9"], "row 2: .* has no recording named p9_9"),
        (["p0_0 0 0.1 a k p0"], "row 2: has 6 columns, not 7"),
        (["p0_0 0.2 0.1 a k n p0"], "row 2: lasts from '0.2' to '0.1'"),
        (["p0_0 0 0.1 a k n NA"], "row 2: has no speaker"),
        ([], "has no items"),
        (
            ["p0_0 0 0.1 a k n p0", "p0_0 0.1 0.2 e k n p0"],
            "(?s)Nothing could be scored.*there is no cell.*two speakers",
        ),
    ],
)
def test_a_bad_item_file_is_refused(lines, message, speech, tmp_path):
    (path := tmp_path / "bad.item").write_text("\n".join([HEADER, *lines]))
    with pytest.raises(SslnlError, match=message):
        sslnl.abx("mfcc", data=speech, items=path, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_layers_go_in_groups_and_a_stopped_run_resumes(model, speech, passes, cache, monkeypatch):
    expected, one_pass = sslnl.abx(model, data=speech), sum(n for n, _ in passes) - RATE
    assert not list(cache.glob("vectors/**/*.safetensors"))
    passes.clear()
    pd.testing.assert_frame_equal(sslnl.abx(model, data=speech), expected)
    assert not passes

    shutil.rmtree(cache)
    monkeypatch.setenv("SSLNL_FRAMES_GB", str(3.2 * one_pass / 320 * 16 * 4 / 1e9))  # three layers

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as _kept_as_in_a_notebook:
        patch.setattr(scoring, "frame_abx", stop)
        sslnl.abx(model, data=speech)
    assert {depth for n, depth in passes if n > RATE} == {3}
    passes.clear()
    pd.testing.assert_frame_equal(sslnl.abx(model, data=speech), expected)
    assert sum(n for n, _ in passes) == one_pass + RATE  # for the second group, and for the layers' widths


def test_layers_of_thousands_of_frames_a_second_are_left_out(speech, tmp_path, caplog):
    save_case("dac", tmp_path / "dac")
    assert sslnl.abx(tmp_path / "dac", data=speech, layers="C1,Q1", speaker="across")["layer"].tolist() == ["Q1"]
    assert "Not scored for dac at C1: it has over 400 frames a second" in caplog.text


@pytest.mark.parametrize("features", ["units.jsonl", pytest.param("T", marks=pytest.mark.slow)])
def test_real_speech_gives_the_error_rates_of_fastabx(features, real_data, tmp_path):
    expected, audio = pd.read_csv(real_data / "abx/expected.csv"), real_data / "librispeech"
    model = f"features:{real_data}/abx/units.jsonl@50"
    if features == "T":
        sslnl.extract("facebook/wav2vec2-base-960h", data=audio, layers="T4,T8", pooling="none", out=tmp_path / "f")
        model = f"features:{tmp_path / 'f'}"
    for row in expected[expected["features"].str.startswith(features)].itertuples():
        options = {name: getattr(row, name) for name in ("speaker", "context", "slicing")}
        layers = row.features if features == "T" else None
        table = sslnl.abx(model, data=audio, items=real_data / "abx" / row.items, layers=layers, **options)
        assert table["score"].item() == pytest.approx(row.error, abs=5e-5)
