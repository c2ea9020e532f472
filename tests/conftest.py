import gc
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from made_up import save_model, write_set

REAL_DATA = Path(os.environ.get("SSLNL_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
_TORCHRUN = "-m torch.distributed.run --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 --nproc-per-node".split()  # fmt: skip # noqa: E501

gc.set_threshold(100_000, 10, 10)  # as the command does

# datasets and evaluate read these when they are imported.
_LIBRARY_CACHES = tempfile.TemporaryDirectory()
for _name in ("HF_DATASETS_CACHE", "HF_METRICS_CACHE", "HF_MODULES_CACHE"):
    os.environ[_name] = os.path.join(_LIBRARY_CACHES.name, _name.lower())

# As in `loaders/hub.py`, for the programs that the tests run without sslnl.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 1_000_000))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SSLNL_CACHE", str(tmp_path / "cache"))
    for service in ("SSLNL_ZENODO_URL", "SSLNL_WEBMAUS_URL"):  # no test can reach the real ones
        monkeypatch.setenv(service, "none://")
    for name in ("SSLNL_MLS", "SSLNL_IFADV", "ZENODO_TOKEN", "ZENODO_SANDBOX_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def quick_figures(request, monkeypatch):
    """Figures are made, but only a test that is marked `figures` lays them out and renders them, which takes longer."""
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("sslnl.reporting.report.finished", lambda figure: figure)
        monkeypatch.setattr("sslnl.reporting.report.as_bytes", lambda figure, form: b"unrendered")
        monkeypatch.setattr("sslnl.reporting.report.as_pdf", lambda pages: b"unrendered" * len(list(pages)))


@pytest.fixture
def no_pauses(monkeypatch):
    """The pauses that were asked for, none of which is taken."""
    monkeypatch.setattr(time, "sleep", (pauses := []).append)
    return pauses


@pytest.fixture
def run(tmp_path):
    """The command, or with `python=True` a program, in a process of its own."""

    def run(
        *arguments, status=0, python=False, program=("-m", "sslnl"), processes=1, typed="", cwd=tmp_path, **environment
    ):
        launcher = [*_TORCHRUN, processes] if processes > 1 else []
        command = list(map(str, [sys.executable, *launcher, *(["-c"] if python else program), *arguments]))
        settings = os.environ | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "0", "PYTHONUTF8": "1"}
        settings |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
        done = subprocess.run(
            command, cwd=cwd, env=settings | environment, input=typed, capture_output=True, encoding="utf-8"
        )
        assert "Traceback" not in done.stderr or (processes > 1 and status), done.stderr  # torchrun has its own
        assert done.returncode == status, done.stderr
        return done

    return run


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
    """The (samples in the batch, depth) of every forward pass that a transformers model makes."""
    from sslnl.encoders.transformer import TransformerEncoder

    made = []

    def counted(frames):
        def counting(self, audio, depth):
            made.append((sum(map(len, audio)), depth))
            return frames(self, audio, depth)

        return counting

    for name in ("frames", "padded_frames"):
        monkeypatch.setattr(TransformerEncoder, name, counted(getattr(TransformerEncoder, name)))
    return made
