"""Models that are told a language: MMS by its adapters, and Whisper by its prompt. All have tiny random weights."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
import transformers
from made_up import edit, edit_json
from made_up_asr import diverged, save_mms, save_whisper, write_transcribed
from made_up_speech import write_mls
from made_up_voices import SNIPPET, people, write_folder

import sslnl
from sslnl import SslnlError
from sslnl.loaders.text import UNKNOWN

RSA = {"measures": "word_rsa", "layers": "T3"}


@pytest.fixture(scope="module")
def mms(tmp_path_factory):
    return save_mms(tmp_path_factory.mktemp("mms") / "mms")


@pytest.fixture
def speech(tmp_path):
    return write_transcribed(tmp_path / "said", 3, texts=["maan", "oma man"])


def stock_mms(folder, language):
    model = transformers.Wav2Vec2ForCTC.from_pretrained(folder)
    model.load_adapter(language, local_files_only=True)
    return model.eval(), transformers.AutoProcessor.from_pretrained(folder, target_lang=language)


def transcripts(model, speech, out, **options):
    shutil.rmtree(out, ignore_errors=True)
    sslnl.wer(model, data=speech, out=out, **options)
    return sslnl.read_csv(out / "hypotheses.csv")["as_decoded"].tolist()


def recordings(folder):
    return [soundfile.read(path, dtype="float32")[0] for path in sorted(folder.glob("*.wav"))]


def test_mms_transcribes_as_stock_transformers_with_that_adapter(mms, speech, tmp_path):
    model, processor = stock_mms(mms, "nld")
    with torch.no_grad():
        inputs = (processor(audio=audio, sampling_rate=16_000, return_tensors="pt") for audio in recordings(speech))
        expected = [processor.decode(model(**one).logits[0].argmax(-1)) for one in inputs]
    expected = [text.replace("<unk>", UNKNOWN).replace("<s>", "").replace("</s>", "") for text in expected]
    assert transcripts(mms, speech, tmp_path / "out", language="eng") != expected
    assert transcripts(mms, speech, tmp_path / "out", language="Dutch") == expected
    assert json.loads((tmp_path / "out/run.json").read_text())["models"]["mms"]["language"] == "nld"
    (speech / "sslnl.json").write_text('{"language": "nl"}')
    assert transcripts(mms, speech, tmp_path / "out") == expected


def test_mms_is_scored_with_the_adapter_of_each_subset(mms, data, tmp_path):
    edit(data, lambda rows: rows.assign(subset=np.where(rows["audio_filepath"].str.endswith("0.wav"), "a", "b")))
    (data / "sslnl.json").write_text('{"languages": {"a": "nl", "b": "fy-NL"}}')
    stock = {name: sslnl.score(stock_mms(mms, name)[0], data=data, **RSA)["score"] for name in ("nld", "fry")}
    assert abs(stock["nld"] - stock["fry"]).min() > 1e-4
    expected = pytest.approx([stock["nld"][0], stock["fry"][1]], abs=1e-6)

    table = sslnl.score(mms, data=data, out=tmp_path / "out", **RSA)
    assert (table["model"].tolist(), table["score"].tolist()) == (["mms (nld)", "mms (fry)"], expected)
    by_subset = sslnl.SslnlRsa().compute(model=mms, data=sslnl.export(data=data, out=tmp_path / "hub"), layers="T3")
    assert [by_subset[subset]["T3"]["score"] for subset in "ab"] == expected
    assert sslnl.score(mms, data=data, language="fy", **RSA)["score"].tolist() == pytest.approx(stock["fry"], abs=1e-6)

    (about := tmp_path / "about.yaml").write_text("title: T\nauthors: [A made-up lab]\nlicense: MIT")
    card = sslnl.card(shutil.copytree(mms, tmp_path / "own"), metadata=about, results=tmp_path / "out")
    assert card.read_text().count("| Word RSA |") == 2


def test_every_command_refuses_mms_without_a_language(mms, data, speech, tmp_path):
    voices = write_folder(tmp_path / "voices", people(["en", "nl"], 4, 1))
    commands = [
        lambda **told: sslnl.score(mms, data=data, **RSA, **told),
        lambda **told: sslnl.extract(mms, data=data, **told),
        lambda **told: sslnl.probe(mms, data=voices, target="gender", layers="T1", **SNIPPET, **told),
        lambda **told: sslnl.wer(mms, data=speech, **told),
        lambda **told: sslnl.finetune(mms, data=speech, steps=1, out=tmp_path / "tuned", **told),
    ]
    for command in commands:
        with pytest.raises(SslnlError, match=r"\(eng, fry, nld\).* Give --language"):
            command()
        with pytest.raises(SslnlError, match="no adapter for de"):
            command(language="de")
        command(language="nl")
    assert json.loads((tmp_path / "tuned/finetune.json").read_text())["parent"]["language"] == "nld"


def test_mms_takes_the_language_of_each_corpus(mms, tmp_path):
    sources = [write_mls(tmp_path / name, 2, 1) for name in ("mls_dutch", "mls_english")]
    rows = sslnl.wer(mms, data=sources).query("measure == 'wer'")
    assert rows[["model", "subset"]].to_numpy().tolist() == [["mms (nld)", "MLS-nl"], ["mms (eng)", "MLS-en"]]


@pytest.mark.slow
def test_whisper_is_told_the_language_with_and_without_a_generation_config(speech, tmp_path):
    new, old = save_whisper(tmp_path / "new"), save_whisper(tmp_path / "old", generation_config=False)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(new)
    processor, expected = transformers.AutoProcessor.from_pretrained(new), {}
    for language in ("en", "nl"):
        inputs = (processor(audio, sampling_rate=16_000, return_tensors="pt") for audio in recordings(speech))
        tokens = (model.generate(**one, language=language, task="transcribe")[0] for one in inputs)
        expected[language] = [processor.decode(own, skip_special_tokens=True).strip() for own in tokens]
    assert expected["en"] != expected["nl"]
    assert transcripts(new, speech, tmp_path / "out", language="en") == expected["en"]
    assert transcripts(new, speech, tmp_path / "out", language="Dutch") == expected["nl"]
    edit_json(old / "config.json", max_length=24)
    assert transcripts(old, speech, tmp_path / "out", language="nl-BE") == expected["nl"]


def test_whisper_with_and_without_a_language_is_kept_twice(speech, tmp_path):
    whisper = save_whisper(tmp_path / "whisper")
    for language in (None, "nl", "en"):
        sslnl.wer(whisper, data=speech, language=language, out=tmp_path / "out")
    rows = sslnl.read_csv(tmp_path / "out/scores.csv")
    assert rows.query("measure == 'wer'")["model"].tolist() == ["whisper", "whisper (nl)", "whisper (en)"]


def test_a_changed_setting_is_never_answered_from_the_cache(speech, tmp_path):
    whisper = save_whisper(tmp_path / "whisper", generation_config=False)
    ids, heard = transformers.AutoTokenizer.from_pretrained(whisper).get_vocab(), []
    for language in ("en", "nl"):
        prompt = [f"<|{name}|>" for name in (language, "transcribe", "notimestamps")]
        edit_json(whisper / "config.json", forced_decoder_ids=[[i, ids[name]] for i, name in enumerate(prompt, 1)])
        heard.append(transcripts(whisper, speech, tmp_path / "out"))
    edit_json(whisper / "preprocessor_config.json", padding_value=0.5)
    heard.append(transcripts(whisper, speech, tmp_path / "out"))
    assert heard[0] != heard[1] != heard[2]
    sslnl.cache(clear="all")
    assert transcripts(whisper, speech, tmp_path / "out") == heard[2]


def test_whisper_refuses_what_it_cannot_do(speech, tmp_path):
    whisper = save_whisper(tmp_path / "whisper")
    with pytest.raises(SslnlError, match="does not know fy"):
        sslnl.wer(whisper, data=speech, language="fy")
    edit_json(whisper / "generation_config.json", is_multilingual=False)
    with pytest.raises(SslnlError, match="knows only English"):
        sslnl.wer(whisper, data=speech, language="nl")
    assert len(sslnl.wer(whisper, data=speech, language="en")) == 2
    for part in ("encoder.conv1.weight", "decoder.layer_norm.weight"):
        with pytest.raises(SslnlError, match=r"diverged: The model gives NaN"):
            sslnl.wer(diverged(save_whisper(tmp_path / "diverged"), part), data=speech)
