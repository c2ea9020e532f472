import os
from pathlib import Path

import pytest
from made_up import save_model, write_set

REAL_DATA = Path(os.environ.get("SSLNL_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SSLNL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def data(tmp_path):
    return write_set(tmp_path / "tones")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("no real speech here: set SSLNL_TEST_DATA")
    return REAL_DATA


@pytest.fixture
def passes(monkeypatch):
    """The (samples, depth) of every forward pass that a transformers model makes."""
    from sslnl.encoders.transformer import TransformerEncoder

    made, frames = [], TransformerEncoder.frames

    def counting(self, audio, depth):
        made.append((len(audio), depth))
        return frames(self, audio, depth)

    monkeypatch.setattr(TransformerEncoder, "frames", counting)
    return made
