"""The reader of `sslnl.json`."""

import json
from pathlib import Path

from sslnl.core.about import ABOUT, About
from sslnl.core.errors import SslnlError
from sslnl.loaders.folders import find
from sslnl.loaders.formats.tables import read_text


def read_about(folder: Path) -> About:
    path = find(folder, ABOUT)
    try:
        return About.of(json.loads(read_text(path))) if path else About()
    except (ValueError, TypeError) as error:
        raise SslnlError(
            f"{ABOUT} is not a JSON object of the documented keys ({error}). Mend or remove it."
        ) from error
