"""`sslnl finetune`, on tiny models and tones."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
import torch
import transformers
from made_up import LARGE_STYLE, save_model
from made_up_asr import TEXTS, save_ctc, tones, write_transcribed
from safetensors.torch import load_file

import sslnl
from sslnl.training.schedule import Schedule

SIZES = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 1, "conv_dim": (32,) * 7}
SHORT = ["--steps", "12", "--validate-every", "3", "--batch-size", "4", "--learning-rate", "0.003"]


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return write_transcribed(tmp_path_factory.mktemp("speech") / "said", 5, ["train"] * 3 + ["dev", "test"])


def record(folder):
    return json.loads((folder / "finetune.json").read_text())


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_a_tiny_model_learns_and_remembers_where_it_came_from(speech, data, tmp_path):
    parent = save_model(tmp_path / "parent", "Wav2Vec2ForPreTraining", **SIZES)
    out = sslnl.finetune(parent, data=speech, out=tmp_path / "tuned", steps=300, learning_rate=0.005)
    table = sslnl.wer(out, data=speech, out=tmp_path / "wer")
    assert table.set_index("measure")["score"]["cer"] < 0.05

    history, best = record(out)["history"], record(out)["best"]
    assert (len(history), best["wer"]) == (12, min(row["wer"] for row in history))
    validated = sslnl.wer(out, data=speech, split="validation").set_index("measure")["score"]
    assert validated.to_dict() == pytest.approx({"wer": best["wer"], "cer": best["cer"]})
    stock = transformers.pipeline("automatic-speech-recognition", model=str(out), device="cpu")
    assert stock(tones("maan", 24).astype(np.float32))["text"] == "maan"
    before, after = weights(parent), weights(out)
    moved = {name for name in after if name in before and not torch.equal(before[name], after[name])}
    assert moved and not any("feature_extractor" in name for name in moved)
    assert not (out / "checkpoints").exists()

    sslnl.score(parent, data=data, measures="phone_abx", out=tmp_path / "scores")
    sslnl.report(tmp_path / "scores", tmp_path / "wer", out=tmp_path / "both")
    assert (tmp_path / "both/wer-against-tones.pdf").exists()
    assert "fine-tuned from parent" in (tmp_path / "both/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("class_name", "config"),
    [
        ("HubertModel", LARGE_STYLE), ("WavLMModel", {}), ("Data2VecAudioModel", {}), ("UniSpeechModel", {}),
        ("UniSpeechSatModel", {}), ("Wav2Vec2ConformerModel", {}), ("Wav2Vec2BertModel", {"mask_time_prob": 0}),
    ],
)  # fmt: skip
def test_every_architecture_trains_and_loads(class_name, config, speech, tmp_path):
    out = sslnl.finetune(save_model(tmp_path / "m", class_name, **config), data=speech, out=tmp_path / "out", steps=2)
    assert 0 < record(out)["best"]["loss"] < 100
    assert len(sslnl.wer(out, data=speech)) == 2


def test_a_head_keeps_its_rows_and_unfit_utterances_are_counted(tmp_path):
    folder = write_transcribed(tmp_path / "d")
    for speaker in range(4):
        soundfile.write(
            folder / f"s{speaker}_0.wav", tones("maan", speaker)[: 400 + 3 * 320], 16_000
        )  # 4 frames; maan takes 5
    parent = save_ctc(tmp_path / "m")
    out = sslnl.finetune(parent, data=folder, out=tmp_path / "out", steps=1, learning_rate=1e-12)
    old, new = (json.loads((path / "vocab.json").read_text()) for path in (parent, out))
    assert list(new) == ["<pad>", "<unk>", "a", "m", "n", "o", "|", "ë"]
    for symbol in new.keys() - {"ë"}:
        row = old[symbol.upper() if symbol.isalpha() else symbol]
        torch.testing.assert_close(weights(out)["lm_head.weight"][new[symbol]], weights(parent)["lm_head.weight"][row])
    assert "2 utterances with more labels than frames" in " ".join(record(out)["notes"])

    with pytest.raises(sslnl.SslnlError, match=r"trained or validated on .* --split test"):
        sslnl.wer(out, data=folder)
    sslnl.wer(out, data=folder, split="test", out=tmp_path / "wer")
    tested = set(sslnl.read_csv(tmp_path / "wer/hypotheses.csv")["speaker_id"])
    assert len(tested) == 1 and not tested & set(sslnl.read_csv(out / "utterances.csv")["speaker_id"])


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_model(run, model, speech, tmp_path):
    options = ["finetune", str(model), "--data", str(speech), *SHORT[:1], "60", *SHORT[2:], "-o"]
    run(*options, "whole")
    process = subprocess.Popen(
        [sys.executable, "-m", "sslnl", *options, "cut"], cwd=tmp_path, stderr=subprocess.DEVNULL
    )
    while process.poll() is None and not list(tmp_path.glob("cut/checkpoints/checkpoint-[1-5]?")):
        time.sleep(0.002)
    process.send_signal(signal.SIGKILL)
    assert process.wait() < 0
    with pytest.raises(sslnl.SslnlError, match="differs in steps"):
        sslnl.finetune(model, data=speech, out=tmp_path / "cut", steps=5, batch_size=4, learning_rate=0.003)
    assert "Resuming after step" in run(*options, "cut").stderr
    assert (tmp_path / "cut/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()
    assert record(tmp_path / "cut")["history"] == record(tmp_path / "whole")["history"]


@pytest.mark.slow
def test_two_processes_train_the_model_that_one_does(run, speech, tmp_path):
    """Without masks and padding, sharing a step out changes only the rounding."""
    parent = save_model(tmp_path / "m", **LARGE_STYLE)
    script = tmp_path / "no_masks.py"
    script.write_text(
        "from sslnl.training import ctc_model\nfrom sslnl.cli.main import main\n"
        "ctc_model._SETTINGS['apply_spec_augment'] = False\nmain()"
    )
    options = ["finetune", parent, "--data", speech, *SHORT, "--pass-seconds", "0.1", "--device", "cpu", "-o"]
    for processes, out in ((1, "one"), (2, "two")):
        assert run(*options, out, program=[script], processes=processes).stdout.count("Wrote step") == 1
    one, two = record(tmp_path / "one"), record(tmp_path / "two")
    assert (one["processes"], two["processes"]) == (1, 2)
    assert [row["loss"] for row in two["history"]] == pytest.approx([row["loss"] for row in one["history"]], rel=1e-3)
    torch.testing.assert_close(
        *(weights(tmp_path / out)["lm_head.weight"] for out in ("one", "two")), atol=1e-4, rtol=0
    )


def test_other_models_and_finished_runs_are_never_overwritten(model, speech, tmp_path):
    with pytest.raises(sslnl.SslnlError, match="is an input"):
        sslnl.finetune(model, data=speech, out=model, steps=1)
    out = sslnl.finetune(model, data=speech, out=tmp_path / "out", steps=1)
    stamp = (out / "model.safetensors").stat().st_mtime_ns
    sslnl.finetune(model, data=speech, out=out, steps=1)
    with pytest.raises(sslnl.SslnlError, match="differs in seed"):
        sslnl.finetune(model, data=speech, out=out, steps=1, seed=1)
    assert (out / "model.safetensors").stat().st_mtime_ns == stamp


def test_the_schedule_is_the_recipe_on_78_hours_and_suits_ten_minutes():
    unset = dict.fromkeys(["steps", "epochs", "batch_size", "learning_rate", "warmup_steps", "validate_every"])
    assert Schedule.suiting(66_000, new_head=True, **unset) == Schedule(20_000, 66, 3e-4, 300, 1000)
    small = Schedule.suiting(200, new_head=True, **unset)
    assert small == Schedule(1000, 8, 0.000104, 100, 50)
    seconds = np.random.default_rng(0).uniform(1, 15, 200)
    batches = np.array(small.batches(seconds, 0))
    assert batches.shape == (1000, 8)
    assert sorted(batches[:25].ravel()) == list(range(200))
    assert seconds[batches].max(axis=1).mean() < 1.1 * seconds.mean()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_mixed_precision_on_a_gpu(speech, tmp_path):
    out = sslnl.finetune(
        save_model(tmp_path / "m", **SIZES), data=speech, out=tmp_path / "out", steps=300, learning_rate=0.005
    )
    assert record(out)["precision"] != "float32"
    assert record(out)["best"]["cer"] < 1 / len(TEXTS)
