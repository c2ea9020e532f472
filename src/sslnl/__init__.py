"""What a self-supervised speech model knows, layer by layer."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sslnl.util.errors import SslnlError
from sslnl.util.version import VERSION as __version__

if TYPE_CHECKING:
    from sslnl.api.abx import abx
    from sslnl.api.align import align
    from sslnl.api.build import build
    from sslnl.api.cache import cache
    from sslnl.api.card import card
    from sslnl.api.cite import cite
    from sslnl.api.convert import convert
    from sslnl.api.export import export
    from sslnl.api.extract import extract
    from sslnl.api.fairseq_env import fairseq_env
    from sslnl.api.finetune import finetune
    from sslnl.api.from_function import from_function
    from sslnl.api.manifest import manifest
    from sslnl.api.plot import plot
    from sslnl.api.probe import probe
    from sslnl.api.release import release
    from sslnl.api.report import report
    from sslnl.api.reproduce import reproduce
    from sslnl.api.score import score
    from sslnl.api.similarity import similarity
    from sslnl.api.units import units
    from sslnl.api.wer import wer
    from sslnl.hub.callback import SslnlCallback
    from sslnl.hub.metrics import SslnlAbx, SslnlProbe, SslnlRsa, SslnlSilhouette
    from sslnl.hub.register import register
    from sslnl.sslnl_dataset.demo.voices import demo
    from sslnl.util.csv_files import read_csv

__all__ = [
    "SslnlAbx", "SslnlCallback", "SslnlError", "SslnlProbe", "SslnlRsa", "SslnlSilhouette", "__version__",
    "abx", "align", "build", "cache", "card", "cite", "convert", "demo", "export", "extract", "fairseq_env", "finetune",
    "from_function", "manifest", "plot", "probe", "read_csv", "register", "release", "report", "reproduce", "score",
    "similarity", "units", "wer",
]  # fmt: skip

# Imported on first use, so that `import sslnl` and `sslnl --help` are instant.
_HOMES = {
    **{command: f"sslnl.api.{command}" for command in __all__ if command[0].islower()},
    **dict.fromkeys(("SslnlAbx", "SslnlProbe", "SslnlRsa", "SslnlSilhouette"), "sslnl.hub.metrics"),
    "SslnlCallback": "sslnl.hub.callback",
    "demo": "sslnl.sslnl_dataset.demo.voices",
    "read_csv": "sslnl.util.csv_files",
    "register": "sslnl.hub.register",
}


# In a notebook without ipywidgets, the Hub's library would warn of that as it is imported. Nothing here needs them.
warnings.filterwarnings("ignore", "IProgress not found")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sslnl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
