"""What a self-supervised speech model knows, layer by layer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sslnl.core.errors import SslnlError
from sslnl.core.version import VERSION as __version__

if TYPE_CHECKING:
    from sslnl.api.extract import extract
    from sslnl.api.report import report
    from sslnl.api.score import score
    from sslnl.core.csv_files import read_csv
    from sslnl.sslnl_dataset.demo import demo

__all__ = ["SslnlError", "__version__", "demo", "extract", "read_csv", "report", "score"]

# Imported on first use, so that `import sslnl` and `sslnl --help` are instant.
_HOMES = {
    "demo": "sslnl.sslnl_dataset.demo",
    "extract": "sslnl.api.extract",
    "read_csv": "sslnl.core.csv_files",
    "report": "sslnl.api.report",
    "score": "sslnl.api.score",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sslnl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
