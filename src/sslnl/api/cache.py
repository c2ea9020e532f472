"""`sslnl cache`."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from sslnl.api.arguments import listed
from sslnl.util.cache import PARTS, cache_path
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

# What sslnl names its entries. Anything else there is someone's own, and stays.
_ENTRY = re.compile(r"\w+/([0-9a-f]{2}/\.?)?[0-9a-f]{16,}[\w.]*|zenodo/\d+|demo/synthetic-dutch-\d[\w.]*")


def cache(*, clear: str | Iterable[str] | None = None) -> dict[str, int]:
    """Show or clear the cache. Returns the bytes that are left in each part.

    Results never depend on the cache: what is deleted is made or fetched again. Do not clear it during a run.

    Args:
        clear: Delete these parts, or `all`.
    """
    names = listed(clear) or []
    if unknown := [name for name in names if name not in (*PARTS, "all")]:
        raise SslnlError(f"The cache has no part {some(unknown)}. Choose from {some(PARTS)} or all.")
    for part in PARTS if "all" in names else names:
        for path in _entries(part):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    return {
        part: sum(file.stat().st_size for path in _entries(part) for file in (path, *path.rglob("*")) if file.is_file())
        for part in PARTS
    }


def _entries(part: str) -> list[Path]:
    root = cache_path()
    candidates = (path for kind in PARTS[part] for pattern in ("*", "??/*") for path in (root / kind).glob(pattern))
    return [path for path in candidates if _ENTRY.fullmatch(path.relative_to(root).as_posix())]
