"""The `Trainer` callback."""

import random

import numpy as np
import pytest
import torch
import transformers
from made_up import save_model

import sslnl

KEY = "eval_sslnl/tones/phone_abx/T2"


@pytest.fixture
def trainer(tmp_path):
    folder = save_model(tmp_path / "ctc", "Wav2Vec2ForCTC", mask_time_prob=0.3, mask_time_length=2)
    rng = np.random.default_rng(0)
    examples = [{"input_values": rng.normal(size=6400).astype("f4"), "labels": [5, 6, 7]} for _ in range(8)]

    def make(callbacks=(), **options):
        settings = {"num_train_epochs": 2, "per_device_train_batch_size": 2, "learning_rate": 0.01, "logging_steps": 1}
        arguments = transformers.TrainingArguments(
            tmp_path / "run", **{"use_cpu": True, "report_to": [], "save_strategy": "no"} | settings | options
        )
        model = transformers.Wav2Vec2ForCTC.from_pretrained(folder)
        return transformers.Trainer(
            model, arguments, train_dataset=examples, eval_dataset=examples, callbacks=list(callbacks)
        )

    return make


def logged(trainer, key=KEY):
    return {entry["step"]: entry[key] for entry in trainer.state.log_history if key in entry}


def random_states():
    return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002


@pytest.mark.parametrize("options", [{}, {"bf16": True}], ids=["plain", "bf16"])
def test_training_is_as_it_would_have_been(options, trainer, data, cache):
    (plain := trainer(**options)).train()
    states = random_states()
    watched = trainer(**options)
    watched.add_callback(sslnl.SslnlCallback(data, "phone_abx,word_rsa", "T2", steps=3, trainer=watched))
    watched.train()
    assert random_states() == states
    assert logged(watched, "loss") == logged(plain, "loss") and len(logged(plain, "loss")) == 8
    assert all(torch.equal(a, b) for a, b in zip(plain.model.parameters(), watched.model.parameters(), strict=True))
    assert [m.training for m in watched.model.modules()] == [m.training for m in plain.model.modules()]
    assert list((cache / "vectors").iterdir()) == [] and not (cache / "scores").exists()

    assert list(scores := logged(watched)) == [0, 3, 6, 8]
    watched.model.save_pretrained(end := data.parent / "end")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(end)
    expected = sslnl.score(data.parent / "ctc", end, data=data, measures="phone_abx", layers="T2")["score"].tolist()
    assert [scores[0], scores[8]] == expected and expected[0] != expected[1]


def test_it_follows_epochs_or_evaluations_and_can_pick_the_best_checkpoint(trainer, data):
    (by_epoch := trainer([sslnl.SslnlCallback(data)])).train()
    assert list(logged(by_epoch)) == [0, 4, 8]
    every = {"eval_strategy": "steps", "eval_steps": 2, "save_strategy": "steps", "save_steps": 2}
    best = trainer([sslnl.SslnlCallback(data)], **every, metric_for_best_model=KEY, load_best_model_at_end=True)
    best.train()
    assert list(scores := logged(best)) == [0, 2, 4, 6, 8]
    assert best.state.best_metric == max(list(scores.values())[1:]) == best.evaluate()[KEY]


def test_reporters_get_the_scores(trainer, data):
    class Reporter(transformers.TrainerCallback):
        def on_log(self, args, state, control, logs, **parts):
            seen.extend(logs)

    seen, watched = [], trainer([Reporter()], max_steps=1)
    watched.add_callback(sslnl.SslnlCallback(data, trainer=watched))
    watched.train()
    assert seen.count(KEY) == 2


def test_diverged_weights_do_not_end_the_training(trainer, data, caplog):
    class Spoiler(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, model, **parts):
            model.wav2vec2.encoder.layer_norm.bias.data.fill_(float("nan"))

    (watched := trainer([Spoiler(), sslnl.SslnlCallback(data, steps=1)], max_steps=2)).train()
    assert (list(logged(watched)), watched.state.global_step) == ([0], 2)
    assert "No scores at step 2" in caplog.text
