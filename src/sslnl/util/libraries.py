"""The versions that a run is recorded with."""

from importlib import metadata
from platform import python_version

from sslnl.util.version import VERSION


def library_versions(*names: str) -> dict[str, str]:
    return {"sslnl": VERSION, "python": python_version(), **{name: metadata.version(name) for name in names}}
