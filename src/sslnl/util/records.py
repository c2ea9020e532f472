"""The JSON records that sslnl stores beside its output, each with the version of its format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sslnl.util.errors import SslnlError, first_line

# The version of each record that this release writes. It reads that one and all before it.
VERSIONS = {
    "results.json": 4,
    "extract.json": 1,
    "conversion.json": 1,
    "manifest.json": 1,
    "finetune.json": 1,
    "plan.json": 1,
    "sslnl-card.json": 1,
    ".sslnl-release.json": 1,
    ".sslnl-origin.json": 1,
}


def read_record(path: Path, remedy: str = "Restore or remove it.") -> dict[str, Any]:
    """Empty where there is no such file. A record of a later release is refused, since its meaning may differ."""
    if not path.is_file():
        return {}
    try:
        record = json.loads(path.read_bytes())
        is_later = record["format_version"] > VERSIONS[path.name]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise damaged(path, first_line(error), remedy) from error
    if is_later:
        raise SslnlError(f"{path} was written by a later version of sslnl. Upgrade sslnl to read it.")
    return record


def record_text(name: str, record: Mapping[str, object], *, indent: int = 2) -> str:
    return json.dumps({"format_version": VERSIONS[name], **record}, indent=indent) + "\n"


def damaged(path: Path, fault: str, remedy: str) -> SslnlError:
    return SslnlError(f"{path} is damaged or was not written by sslnl ({fault}). {remedy}")
