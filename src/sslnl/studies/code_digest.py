"""A digest of the code that turns vectors into scores, so that a cached score never outlives a correction."""

from functools import cache
from pathlib import Path

from sslnl import evaluate_metrics
from sslnl.util.files import digest, file_digest


@cache
def code_digest(*files: str) -> str:
    """Of the measures, and of a study's own files."""
    measures = sorted(Path(evaluate_metrics.__file__).parent.glob("*.py"))
    return digest([file_digest(path) for path in (*measures, *map(Path, files))])
