"""Several models in one run: one has its measures taken while the next runs."""

import threading
from concurrent.futures import CancelledError

import pandas as pd
import pytest
from made_up import save_model

import sslnl
from sslnl.encoders.transformer import TransformerEncoder
from sslnl.studies.layer import Layer
from sslnl.util.errors import FailedModelsError
from sslnl.util.progress import in_background, run_all

OPTIONS = {"measures": "phone_abx,phone_probe", "layers": "T1"}


@pytest.fixture
def second(tmp_path):
    return save_model(tmp_path / "second", seed=1)


def test_measures_are_taken_while_the_next_model_runs(model, second, data, monkeypatch):
    columns = ["measure", "layer", "score", "ci_low"]
    alone = pd.concat(sslnl.score(name, data=data, **OPTIONS)[columns] for name in (model, second))
    sslnl.cache(clear="vectors,scores")
    running, measuring, met = threading.Event(), threading.Event(), []
    frames, measure = TransformerEncoder.running, Layer.measure

    def passes(self, **options):
        if self.model.name_or_path == str(second):
            running.set()
            met.append(measuring.wait(30))
        return frames(self, **options)

    def measures(*arguments):
        measuring.set()
        met.append(running.wait(30))
        return measure(*arguments)

    monkeypatch.setattr(TransformerEncoder, "running", passes)
    monkeypatch.setattr(Layer, "measure", measures)
    together = sslnl.score(model, second, data=data, **OPTIONS)[columns]
    assert len(met) >= 5 and all(met)
    assert sorted(together.to_numpy().tolist()) == sorted(alone.to_numpy().tolist())


def test_measures_that_fail_in_the_background_cost_no_other_model_its_results(model, second, data, monkeypatch):
    measure, calls = Layer.measure, []

    def fails_first(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise sslnl.SslnlError("The disk is full.")
        return measure(*arguments)

    monkeypatch.setattr(Layer, "measure", fails_first)
    with pytest.raises(FailedModelsError, match="tiny: The disk is full") as error:
        sslnl.score(model, second, data=data, **OPTIONS)
    assert list(error.value.table["model"]) == ["second"] * 2


def test_an_interrupt_stops_the_work_in_the_background():
    begun, done = threading.Event(), []

    def step(i):
        begun.set()
        threading.Event().wait(0.05)
        done.append(i)

    with pytest.raises(KeyboardInterrupt), in_background() as background:
        work = background.submit(run_all, step, range(600), "", workers=1)
        begun.wait()
        raise KeyboardInterrupt
    assert isinstance(work.exception(), CancelledError) and len(done) < 600
