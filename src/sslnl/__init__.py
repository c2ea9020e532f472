"""What a self-supervised speech model knows, layer by layer."""

from sslnl.util.errors import SslnlError
from sslnl.util.version import VERSION as __version__

# Lazy, so that `import sslnl` and `sslnl --help` are instant.
lazy from sslnl.api.abx import abx
lazy from sslnl.api.align import align
lazy from sslnl.api.build import build
lazy from sslnl.api.cache import cache
lazy from sslnl.api.card import card
lazy from sslnl.api.cite import cite
lazy from sslnl.api.convert import convert
lazy from sslnl.api.export import export
lazy from sslnl.api.extract import extract
lazy from sslnl.api.fairseq_env import fairseq_env
lazy from sslnl.api.finetune import finetune
lazy from sslnl.api.from_function import from_function
lazy from sslnl.api.manifest import manifest
lazy from sslnl.api.probe import probe
lazy from sslnl.api.release import release
lazy from sslnl.api.report import report
lazy from sslnl.api.reproduce import reproduce
lazy from sslnl.api.score import score
lazy from sslnl.api.units import units
lazy from sslnl.api.wer import wer
lazy from sslnl.hub.callback import SslnlCallback
lazy from sslnl.hub.metrics import SslnlAbx, SslnlProbe, SslnlRsa, SslnlSilhouette
lazy from sslnl.hub.register import register
lazy from sslnl.sslnl_dataset.demo.voices import demo
lazy from sslnl.util.csv_files import read_csv

__all__ = [
    "SslnlAbx", "SslnlCallback", "SslnlError", "SslnlProbe", "SslnlRsa", "SslnlSilhouette", "__version__",
    "abx", "align", "build", "cache", "card", "cite", "convert", "demo", "export", "extract", "fairseq_env", "finetune",
    "from_function", "manifest", "probe", "read_csv", "register", "release", "report", "reproduce", "score", "units",
    "wer",
]  # fmt: skip
