"""A checkpoint's name -> its file: local, `hf://owner/name/file.pt` or `zenodo:RECORD[/file.pt]`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sslnl.loaders.folders import portable
from sslnl.loaders.formats.archives import is_archive, member_names, unpacked
from sslnl.loaders.hub import HubPath, hub_errors
from sslnl.services.zenodo import find_record
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

SUFFIXES = (".pt", ".pth")
_ZENODO = re.compile(r"zenodo:(\d+)(?:/(.+))?")


@dataclass(frozen=True)
class Located:
    name: str  # as the user gave it
    path: Path
    origin: str = ""  # a name that fetches this very file again; empty for a local one
    revision: str | None = None


def names_a_fairseq_file(name: str) -> bool:
    return name.startswith("zenodo:") or (name.lower().endswith(SUFFIXES) and not os.path.isdir(name))


def locate(name: str) -> Located:
    if name.startswith("zenodo:"):
        return _on_zenodo(name)
    if name.startswith("hf://") and (hub := HubPath.parse(name)) and hub.path:
        with hub_errors(name):
            path = hub.fetch()
        revision = hub.pinned_to(path).revision
        return Located(name, path, f"hf://{hub.repo}@{revision}/{hub.path}", revision)
    if not (path := Path(os.path.abspath(os.path.expanduser(name)))).is_file():
        raise SslnlError(f"{name} is not a file. Give its path, hf://owner/name/FILE or zenodo:RECORD.")
    return Located(name, path)


def _on_zenodo(name: str) -> Located:
    if not (parts := _ZENODO.fullmatch(name)):
        raise SslnlError(f"{name} names no Zenodo record. Write its number, as in zenodo:15550628.")
    record, wanted = find_record(int(parts[1])), parts[2]

    def the_one(names: list[str]) -> str | None:
        fit = [n for n in names if (wanted in (n, PurePosixPath(n).name) if wanted else n.lower().endswith(SUFFIXES))]
        fit = [n for n in fit if not PurePosixPath(n).name.startswith(".")]
        if len(fit) > 1:
            raise SslnlError(f"{name} holds several checkpoints: {some(fit, 20)}. Name one: zenodo:{parts[1]}/{fit[0]}")
        return fit[0] if fit else None

    files = {file.name: file for file in record.files}
    if member := the_one(list(files)):
        return Located(name, files[member].fetch(), f"zenodo:{record.id}/{member}")
    for file in sorted((file for file in record.files if is_archive(file.name)), key=lambda file: file.size):
        if member := the_one(member_names(archive := file.fetch())):
            return Located(name, unpacked(archive, member.__eq__) / portable(member), f"zenodo:{record.id}/{member}")
    raise SslnlError(f"Zenodo record {record.id} has no {wanted or '.pt file'}, only {some(files)}. Check the name.")
