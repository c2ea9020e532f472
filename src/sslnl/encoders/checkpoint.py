"""A transformers checkpoint in a folder or on the Hub, found but not yet loaded."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sslnl.encoders.given.encoder import OTHER_MODELS
from sslnl.loaders.hub import HubPath, hub_errors
from sslnl.util.errors import SslnlError
from sslnl.util.files import stays_inside

_WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as the user gave it
    folder: Path  # holds at least config.json
    hub: HubPath | None  # pinned to a commit

    def location(self) -> dict[str, Any]:
        """The arguments that point `from_pretrained` here."""
        if self.hub is None:
            return {"pretrained_model_name_or_path": self.folder}
        in_repo = {"revision": self.hub.revision, "subfolder": self.hub.path}
        return {"pretrained_model_name_or_path": self.hub.repo, **in_repo}

    def names(self) -> list[str]:
        """Of its files, fetched or not."""
        if self.hub is None:
            return os.listdir(self.folder)
        with hub_errors(self.name):
            return self.hub.files()

    def file(self, name: str) -> Path | None:
        """One of its files, fetched; None where it certainly has no such file."""
        path = self.folder / name
        if self.hub and not path.exists():
            with hub_errors(self.name):
                if name in self.hub.files():
                    (self.hub / name).fetch()
        return path if path.exists() else None

    def safetensors_with(self, prefix: str) -> list[str]:
        """The names of the safetensors files that may hold tensors whose names start with this pattern."""
        if _WEIGHTS in self.names():
            return [_WEIGHTS]
        index = (self.read_json(f"{_WEIGHTS}.index.json") or {}).get("weight_map")
        names = {str(file) for key, file in index.items() if re.match(prefix, key)} if isinstance(index, dict) else ()
        if not all(map(stays_inside, names)):
            raise SslnlError(f"{self.name}: its index names files in other folders. Restore it from its source.")
        return sorted(names)

    def read_json(self, name: str) -> dict[str, Any] | None:
        if not (path := self.file(name)):
            return None
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise SslnlError(
                f"{self.name}: {name} is not a JSON object ({error}). Restore it from its source."
            ) from error


def find_checkpoint(name: str) -> Checkpoint:
    """A local folder if there is one of that name, and otherwise the Hub's. Only config.json is fetched."""
    path = Path(os.path.abspath(os.path.expanduser(name)))
    if path.exists():
        if not (path / "config.json").is_file():
            raise SslnlError(
                f"{name} is not a folder with a config.json. Give the folder that `save_pretrained` wrote. "
                f"{OTHER_MODELS}"
            )
        return Checkpoint(name, path, None)
    if not (hub := HubPath.parse(name)):
        raise SslnlError(f"{name} is neither a folder nor a Hub id such as facebook/wav2vec2-base. Check the spelling.")
    with hub_errors(name):
        config = (hub / "config.json").fetch()
    return Checkpoint(name, config.parent, hub.pinned_to(config))
