"""Zenodo's deposit API. Each step first looks at what is there, so that it can be taken again after any failure."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from rich import filesize

from sslnl.services.http import is_busy, retry_with_token, send
from sslnl.services.zenodo import LICENCES, api_url, host
from sslnl.util.errors import SslnlError
from sslnl.util.files import file_digest
from sslnl.util.progress import log, progress_bar
from sslnl.util.wording import some

MAX_FILES, MAX_BYTES = 100, 50 * 10**9
_DEPOSITS = "/deposit/depositions"
_PAGE, _CHUNK = 100, 2**20


@dataclass(frozen=True)
class Deposit:
    id: int
    concept: str
    published: bool
    doi: str
    bucket: str
    page: str  # for a browser
    metadata: dict[str, Any]


def check_limits(sizes: Mapping[str, int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
        raise SslnlError(
            f"Zenodo takes {MAX_FILES} files and {filesize.decimal(MAX_BYTES)} in a record, and this release has "
            f"{len(sizes):,} and {filesize.decimal(sum(sizes.values()))}. Move files into a subfolder, or leave "
            "some out."
        )
    if empty := [name for name, size in sizes.items() if not size]:
        raise SslnlError(f"Zenodo takes no empty files, and this release has {some(empty)}. Remove or fill them.")


class Zenodo:
    def __init__(self, *, sandbox: bool) -> None:
        self.api, self.sandbox = api_url(sandbox=sandbox), sandbox
        self.variable = "ZENODO_SANDBOX_TOKEN" if sandbox else "ZENODO_TOKEN"
        self._token = os.environ.get(self.variable, "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise SslnlError(
                f"Set {self.variable} to a token of {host(sandbox=sandbox)} with the scopes deposit:write and "
                "deposit:actions. --dry-run needs none."
            )

    def find(self, number: int) -> Deposit | None:
        """None where there is no such deposit of this user's."""

        def step() -> Deposit | None:
            answer = self._call("GET", f"{_DEPOSITS}/{number}", absent=(403, 404, 410))
            return answer and self._deposit(answer)

        return self._retry(step)

    def latest(self, deposit: Deposit) -> Deposit:
        """The newest published version of a published deposit."""
        answer = self._retry(lambda: self._call("GET", f"/records/{deposit.id}/versions/latest", absent=(404,)))
        if answer and int(answer["id"]) != deposit.id:
            return self.find(int(answer["id"])) or deposit
        return deposit

    def draft_ids(self) -> list[int]:
        return [draft.id for draft in self._retry(self._drafts)]

    def create(self, earlier: list[int]) -> Deposit:
        """A new draft. A blank one that is not among the `earlier` is from a try whose answer was lost."""

        def step() -> Deposit:
            blank = (d for d in self._drafts() if d.id not in earlier and not d.metadata.get("title"))
            return next(blank, None) or self._deposit(self._call("POST", _DEPOSITS, json={}))

        return self._retry(step)

    def new_version(self, latest: Deposit) -> Deposit:
        def step() -> Deposit:
            if draft := next((d for d in self._drafts() if d.concept == latest.concept), None):
                return self._current(draft)
            link = self._call("POST", f"{_DEPOSITS}/{latest.id}/actions/newversion")["links"]["latest_draft"]
            return self._deposit(self._call("GET", link))

        return self._retry(step)

    def describe(self, draft: Deposit, metadata: dict[str, Any]) -> None:
        """Nothing is sent where our fields are as they should be.

        Zenodo can only replace all metadata at once, so the fields that were filled in on the site go with ours.
        """
        kept = {k: v for k, v in draft.metadata.items() if k not in ("doi", "prereserve_doi", "publication_date")}
        links = [link for link in kept.get("related_identifiers", ()) if link.get("relation") != "isIdenticalTo"]
        ours = metadata | {"related_identifiers": links + metadata["related_identifiers"]}
        if all(_is_stored(value, kept.get(key)) for key, value in ours.items()):
            return
        # It gives a single date back without the day, and refuses that.
        intervals = [date for date in kept.get("dates", ()) if date.get("start") and date.get("end")]
        if len(intervals) < len(kept.pop("dates", ())):
            log.warning(f"Zenodo cannot keep a single date that was added on its site. Add it again at {draft.page}.")
        whole = kept | ({"dates": intervals} if intervals else {}) | ours
        self._retry(lambda: self._call("PUT", f"{_DEPOSITS}/{draft.id}", json={"metadata": whole}))

    def upload(self, draft: Deposit, files: Mapping[str, Path], outdated: Callable[[str], bool]) -> None:
        """Send what the draft lacks. Other files in it stay, unless they are `outdated`."""
        bucket = draft.bucket or self._retry(lambda: self._call("GET", f"{_DEPOSITS}/{draft.id}"))["links"]["bucket"]
        sums = {name: file_digest(path, "md5") for name, path in files.items()}

        def step() -> None:
            there = set()
            for file in self._call("GET", f"{_DEPOSITS}/{draft.id}/files"):
                if sums.get(name := file["filename"]) == file["checksum"].removeprefix("md5:"):
                    there.add(name)
                elif name in files or outdated(name):
                    self._call("DELETE", f"{_DEPOSITS}/{draft.id}/files/{quote(str(file['id']), safe='')}")
            for name in sorted(files.keys() - there):
                if self._put(f"{bucket}/{quote(name, safe='')}", files[name], name) != f"md5:{sums[name]}":
                    raise ConnectionError(f"{name} arrived with another checksum")

        self._retry(step)

    def publish(self, draft: Deposit) -> Deposit:
        def step() -> Deposit:
            now = self._current(draft)
            if now.published:
                return now
            return self._deposit(self._call("POST", f"{_DEPOSITS}/{draft.id}/actions/publish"))

        return self._retry(step)

    def _put(self, url: str, path: Path, name: str) -> str:
        size = path.stat().st_size
        with path.open("rb") as file, progress_bar(f"{name} to Zenodo", size) as advance:

            def chunk() -> bytes:
                advance(len(content := file.read(_CHUNK)))
                return content

            headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
            return self._call("PUT", url, content=iter(chunk, b""), headers=headers, timeout=900)["checksum"]

    def _current(self, deposit: Deposit) -> Deposit:
        return self._deposit(self._call("GET", f"{_DEPOSITS}/{deposit.id}"))

    def _drafts(self) -> list[Deposit]:
        """The server ignores `status`, and lists the newest version of each record, published or not."""
        deposits: list[Deposit] = []
        while True:
            params = {"status": "draft", "size": _PAGE, "page": 1 + len(deposits) // _PAGE}
            page = self._call("GET", _DEPOSITS, params=params)
            deposits += map(self._deposit, page)
            if len(page) < _PAGE:
                return [deposit for deposit in deposits if not deposit.published]

    def _deposit(self, answer: dict[str, Any]) -> Deposit:
        metadata, links = answer.get("metadata") or {}, answer.get("links") or {}
        doi = answer.get("doi") or (metadata.get("prereserve_doi") or {}).get("doi") or f"10.5281/zenodo.{answer['id']}"
        doi = doi.replace("10.5281/", "10.5072/") if self.sandbox else doi  # it reserves with the real site's prefix
        return Deposit(
            int(answer["id"]), str(answer["conceptrecid"]), bool(answer["submitted"]), doi, links.get("bucket", ""),
            links.get("html", ""), metadata,
        )  # fmt: skip

    def _call(self, method: str, url: str, *, absent: tuple[int, ...] = (), headers: Any = None, **options: Any) -> Any:
        url = self.api + url if url.startswith("/") else url
        if urlsplit(url)[:2] != urlsplit(self.api)[:2]:
            raise SslnlError(
                f"Zenodo links to another site ({urlsplit(url).hostname}), so the token was not sent there."
            )
        response = send(method, url, headers={"Authorization": f"Bearer {self._token}", **(headers or {})}, **options)
        is_json = "json" in response.headers.get("Content-Type", "")
        if response.status_code in absent and is_json:  # a block of the whole site is HTML
            return None
        if is_busy(response):
            response.raise_for_status()
        if not response.is_success:
            said = response.json() if is_json else {}
            why = [
                said.get("message", ""),
                *(f"{e.get('field')}: {e.get('message') or e.get('messages')}" for e in said.get("errors", ())),
            ]
            remedy = "Mend that, and run the same command again."
            if response.status_code in (401, 403):
                remedy = f"Check {self.variable} and its scopes."
            raise SslnlError(
                f"Zenodo refused ({response.status_code}): {' '.join(why)[:500]} {remedy}".replace(self._token, "***")
            )
        return response.json() if response.content else None

    def _retry(self, step: Callable[[], Any]) -> Any:
        try:
            return retry_with_token(step, "Zenodo", secret=self._token)
        except ValueError, LookupError, TypeError, AttributeError:
            raise SslnlError(
                "Zenodo's answer is not as its documentation says. Run the same command again later."
            ) from None


def _is_stored(ours: Any, theirs: Any) -> bool:
    """Whether Zenodo has this value. It adds keys of its own, and spells some licences in another way."""
    if isinstance(ours, dict):
        return isinstance(theirs, dict) and all(_is_stored(value, theirs.get(key)) for key, value in ours.items())
    if isinstance(ours, list):
        return len(ours) == len(theirs or ()) and all(map(_is_stored, ours, theirs or (), strict=True))
    return isinstance(theirs, str) and ours in (theirs, LICENCES.get(theirs))
