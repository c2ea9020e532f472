"""`sslnl wer`."""

import json
import random

import jiwer
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import transformers
from made_up import LARGE_STYLE
from made_up_asr import save_ctc, write_transcribed

import sslnl
from sslnl.encoders.recognisers import CtcRecogniser
from sslnl.evaluate_metrics.error_rates import edit_counts, error_rate, word_errors
from sslnl.loaders.text import UNKNOWN, normalise
from sslnl.models import find_model


@pytest.fixture
def speech(tmp_path):
    return write_transcribed(tmp_path / "said")


def plain_loop(name, folder, rows):
    model, processor = (
        transformers.AutoModelForCTC.from_pretrained(name),
        transformers.AutoProcessor.from_pretrained(name),
    )
    for file in rows["file_name"]:
        inputs = processor(audio=soundfile.read(folder / file)[0], sampling_rate=16_000, return_tensors="pt")
        with torch.no_grad():
            yield processor.decode(model(**inputs).logits[0].argmax(-1))


@pytest.mark.parametrize("seed", range(5))
def test_error_rates_equal_jiwer_with_empty_texts_too(seed):
    rng = random.Random(seed)
    said, heard = ([" ".join(rng.choices(["a", "bb", "c"], k=rng.randrange(5))) for _ in range(40)] for _ in range(2))
    speakers = [str(i % 5) for i in range(40)]
    for characters, process in ((False, jiwer.process_words), (True, jiwer.process_characters)):
        counts, theirs = edit_counts(said, heard, characters=characters), process(said, heard)
        assert counts[:, 1:].sum(axis=0).tolist() == [theirs.substitutions, theirs.deletions, theirs.insertions]
    found = error_rate(edit_counts(said, heard), speakers)
    assert found.score == pytest.approx(jiwer.wer(said, heard))
    assert found.leave_one_out["0"] == pytest.approx(
        jiwer.wer(*([t for i, t in enumerate(own) if i % 5] for own in (said, heard)))
    )
    assert word_errors(said, heard).total() == round(found.score * found.n_items)


@pytest.mark.parametrize(
    ("class_name", "config"),
    [
        ("Wav2Vec2ForCTC", {}),
        ("HubertForCTC", LARGE_STYLE),
        ("Wav2Vec2BertForCTC", {}),
        ("SEWForCTC", {"conv_kernel": (10, 3, 3, 3, 3, 2, 2), "conv_stride": (5, 2, 2, 2, 2, 2, 2)}),
    ],
)
def test_transcripts_are_those_of_a_plain_loop(class_name, config, speech, tmp_path):
    folder = save_ctc(tmp_path / "m", class_name, **config)
    table = sslnl.wer(folder, data=speech, out=tmp_path / "out").set_index("measure")
    saved, rows = sslnl.read_csv(tmp_path / "out/hypotheses.csv"), pd.read_csv(speech / "metadata.csv")
    heard = [
        t.replace("<unk>", UNKNOWN).replace("<s>", "").replace("</s>", "") for t in plain_loop(folder, speech, rows)
    ]
    assert saved["as_decoded"].tolist() == heard
    assert len(set(heard)) > 3
    said = rows["text"].str.lower().str.rstrip(".").tolist()
    assert saved["reference"].tolist() == said
    heard = [" ".join(text.lower().split()) for text in heard]
    assert table["score"].to_dict() == pytest.approx({"wer": jiwer.wer(said, heard), "cer": jiwer.cer(said, heard)})
    assert table.loc["wer", ["n_speakers", "normaliser", "insertions"]].tolist() == [
        4,
        "sslnl-2",
        saved["insertions"].sum(),
    ]


def test_long_audio_goes_in_windows_that_lose_and_repeat_no_frame(tmp_path, monkeypatch):
    recogniser, _ = find_model(save_ctc(tmp_path), head=True).load(device="cpu")
    seen = []

    def frame_numbers(_, audio):
        seen.append(len(audio))
        return (audio[:-399:320] // 320).astype(int).tolist()

    monkeypatch.setattr(CtcRecogniser, "_symbols", frame_numbers)
    monkeypatch.setattr(recogniser.tokenizer, "decode", lambda ids, **_: json.dumps(ids))
    for n in (961_000, 1_280_001, 1_280_500, 1_500_123):
        assert json.loads(recogniser.transcribe(np.arange(n, dtype=np.float32))) == list(range((n - 400) // 320 + 1))
    assert max(seen) == 30 * 16_000


def test_very_short_and_silent_audio_is_transcribed(speech, tmp_path):
    soundfile.write(speech / "s0_0.wav", np.zeros(100), 16_000)
    assert np.isfinite(sslnl.wer(save_ctc(tmp_path / "m"), data=speech)["score"]).all()


def test_the_command_compares_models_and_resumes_from_the_cache(run, speech, tmp_path, monkeypatch):
    a, b = save_ctc(tmp_path / "<script>"), save_ctc(tmp_path / "b", seed=1)
    other = write_transcribed(tmp_path / "other", 3, ["train", "train", "test"])
    done = run("wer", a, b, "--data", speech, other, "-o", "out")
    table = sslnl.read_csv(tmp_path / "out/scores.csv")
    assert set(zip(table["subset"], table["split"], strict=True)) == {("said", "all"), ("other", "test")}
    assert all(f"{100 * score:.1f}" in done.stdout for score in table["score"])
    pairs = sslnl.read_csv(tmp_path / "out/comparisons.csv").query("subset == 'said' and measure == 'wer'")
    rates = table.query("subset == 'said' and measure == 'wer'")["score"]
    assert pairs["difference"].tolist() == [pytest.approx(rates.min() - rates.max())]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Commonest errors" in page and "<script>" not in page
    monkeypatch.delattr(CtcRecogniser, "transcribe")
    assert sslnl.wer(a, b, data=[speech, other]).equals(table)


def test_a_model_without_a_head_is_refused(model, speech):
    with pytest.raises(sslnl.SslnlError, match="no CTC head"):
        sslnl.wer(model, data=speech)


def test_a_fairseq_file_transcribes_as_its_conversion(real_data, speech, tmp_path):
    file = real_data / "fairseq/w2v2_base_ctc.pt"
    table = sslnl.wer(file, sslnl.convert(file, out=tmp_path / "converted"), data=speech)
    assert table["model"].tolist() == [file.name] * 2  # listed once


@pytest.mark.slow
def test_real_models_on_real_speech(real_data, tmp_path):
    source = real_data / "librispeech"
    rows = pd.read_csv(source / "metadata.csv").head(6)
    audio = np.concatenate([soundfile.read(source / name)[0] for name in rows["file_name"]])
    assert len(audio) > 60 * 16_000
    soundfile.write(tmp_path / "long.wav", audio, 16_000)
    (tmp_path / "metadata.csv").write_text(f"file_name,text\nlong.wav,{' '.join(rows['text'])}\n")
    table = sslnl.wer("facebook/wav2vec2-base-960h", "openai/whisper-tiny", data=tmp_path, language="en")
    ctc, whisper = table.query("measure == 'wer'")["score"]
    assert (ctc < 0.04, whisper < 0.15) == (True, True)
    assert normalise(rows["text"][0]) == rows["text"][0]
