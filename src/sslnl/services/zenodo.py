"""Downloads from Zenodo."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock
from rich import filesize

from sslnl.services.http import GarbledError, UnreachableError, download, is_garbled, reaching, request, retry
from sslnl.util.cache import cache_path, get_cached, put_cached
from sslnl.util.files import check_free_space, digest, file_digest, stamp
from sslnl.util.progress import log

LICENCES = {"cc-zero": "cc0-1.0", "mit-license": "mit", "apache2.0": "apache-2.0"}  # Zenodo's spelling -> the Hub's


@dataclass(frozen=True)
class File:
    record: int
    name: str
    size: int
    md5: str

    def fetch(self) -> Path:
        """The file in the cache, checked against its checksum. A download that was cut goes on where it stopped."""
        folder = cache_path("zenodo", str(self.record), digest(self.name, self.md5)[:16])
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / Path(self.name.replace("\\", "/")).name.lstrip(".")
        with FileLock(folder / ".lock"):
            if not self._is_whole(path):
                log.warning(f"Fetching {self.name} ({filesize.decimal(self.size)}) from Zenodo record {self.record}.")
                partial = folder / ".partial"
                retry(lambda: self._download(partial), is_garbled, tries=2)  # the part that was kept may be at fault
                partial.replace(path)
        return path

    def _download(self, partial: Path) -> None:
        url = f"{api_url()}/records/{self.record}/files/{quote(self.name, safe='')}/content"
        partial.touch()
        with partial.open("r+b") as file, reaching("Zenodo", _by_hand(self.record)):
            if file.seek(0, os.SEEK_END) > self.size:
                file.truncate(file.seek(0))
            check_free_space(partial.parent, self.size - file.tell(), self.name)
            download(url, file, self.size, self.name)
        if not self._is_whole(partial):
            partial.unlink()
            raise GarbledError(
                f"{self.name} from Zenodo record {self.record} does not match its checksum, so it was thrown away. "
                "Try again later, or on another network."
            )

    def _is_whole(self, path: Path) -> bool:
        if not path.is_file():
            return False
        key = digest(self.md5, str(path.parent), stamp(path))
        if not get_cached("checksums", key):
            if file_digest(path, "md5") != self.md5:
                return False
            put_cached("checksums", key, True)
        return True


@dataclass(frozen=True)
class Record:
    id: int  # of the version, where a concept's id was asked for
    licence: str
    files: list[File]


def find_record(number: int) -> Record:
    """A published record. Its files never change, so Zenodo is asked once."""
    key = digest(api_url(), number)
    if not (answer := get_cached("records", key)):
        with reaching("Zenodo", _by_hand(number)):
            response = request("GET", f"{api_url()}/records/{number}")
            if response.status_code == 404:  # seen for the ids of concepts
                response = request("GET", f"{api_url()}/records/{number}/versions/latest")
            response.raise_for_status()
        try:
            _record(answer := response.json())
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise UnreachableError(f"Zenodo's answer for record {number} lists no files. {_by_hand(number)}") from error
        put_cached("records", key, answer)
    return _record(answer)


def _record(answer: dict[str, Any]) -> Record:
    number, licence = int(answer["id"]), (answer["metadata"].get("license") or {}).get("id", "")
    files = [File(number, f["key"], int(f["size"]), f["checksum"].removeprefix("md5:")) for f in answer["files"]]
    if not files:
        raise ValueError("no files")
    return Record(number, LICENCES.get(licence, licence), files)


def api_url(*, sandbox: bool = False) -> str:
    return (os.environ.get("SSLNL_ZENODO_URL") or f"https://{host(sandbox=sandbox)}/api").rstrip("/")


def host(*, sandbox: bool) -> str:
    return "sandbox.zenodo.org" if sandbox else "zenodo.org"


def _by_hand(number: int) -> str:
    return f"Run the same command again to go on, or download https://zenodo.org/records/{number} by hand."
