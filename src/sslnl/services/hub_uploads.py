"""Uploads to the Hugging Face Hub, by its own client. Each step can be taken again after any failure."""

import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, constants, errors, get_token
from huggingface_hub.hf_api import RepoFile

from sslnl.services.http import retry_with_token, send
from sslnl.util.errors import SslnlError
from sslnl.util.files import file_digest
from sslnl.util.wording import some

_REPO = re.compile(r"\w[\w.-]{0,95}/\w(?:[\w.-]{0,94}\w)?", re.ASCII)


class HubRepo:
    """`kind` is model, dataset or space. Nothing is asked of the Hub until a method is called."""

    def __init__(self, repo: str, kind: str) -> None:
        if not _REPO.fullmatch(repo) or ".." in repo or "--" in repo:
            raise SslnlError(f"{repo} is not the id of a Hub repo. Give --hub OWNER/NAME, in letters, digits, - and _.")
        self.repo, self.kind, self._api = repo, kind, HfApi()
        self.url = f"{constants.ENDPOINT}/{'' if kind == 'model' else f'{kind}s/'}{repo}"

    def is_public(self) -> bool | None:
        """None where it does not exist."""

        def step() -> bool | None:
            try:
                return not self._api.repo_info(self.repo, repo_type=self.kind).private
            except errors.RepositoryNotFoundError:
                return None

        return self._retry(step)

    def tags(self) -> list[str]:
        return self._retry(lambda: [tag.name for tag in self._api.list_repo_refs(self.repo, repo_type=self.kind).tags])

    def text_of(self, name: str) -> str:
        """Empty where there is no such file."""

        def step() -> str:
            response = send(
                "GET", f"{self.url}/resolve/main/{name}", headers={"Authorization": f"Bearer {get_token()}"}
            )
            return "" if response.status_code == 404 else response.raise_for_status().text

        return self._retry(step)

    def upload(self, files: Mapping[str, Path], outdated: Callable[[str], bool], tag: str) -> None:
        """One commit of what differs, checked by the Hub's checksums, and its tag. A new repo is private."""
        sdk: Any = "static" if self.kind == "space" else None
        self._retry(
            lambda: self._api.create_repo(self.repo, repo_type=self.kind, private=True, exist_ok=True, space_sdk=sdk)
        )

        def differing(there: Mapping[str, RepoFile]) -> list[str]:
            return [name for name, path in files.items() if name not in there or not _is_same(there[name], path)]

        def commit() -> None:
            there = self._files()
            operations: list[Any] = [CommitOperationAdd(name, str(files[name])) for name in differing(there)]
            operations += [
                CommitOperationDelete(name, is_folder=False) for name in there if name not in files and outdated(name)
            ]
            if operations:
                self._api.create_commit(self.repo, operations, commit_message=f"Release {tag}", repo_type=self.kind)
                if wrong := differing(self._files()):
                    raise ConnectionError(f"{some(wrong)} arrived with another checksum")

        self._retry(commit)
        self._retry(lambda: self._api.create_tag(self.repo, tag=tag, repo_type=self.kind, exist_ok=True))

    def make_public(self) -> None:
        self._retry(lambda: self._api.update_repo_settings(self.repo, repo_type=self.kind, private=False))

    def _files(self) -> dict[str, RepoFile]:
        listed = self._api.list_repo_tree(self.repo, repo_type=self.kind, recursive=True)
        return {file.path: file for file in listed if isinstance(file, RepoFile)}

    def _retry(self, step: Callable[[], Any]) -> Any:
        if not re.fullmatch(r"[!-~]+", token := get_token() or ""):
            raise SslnlError("Run `hf auth login` with a token that may write, or set HF_TOKEN. --dry-run needs none.")
        try:
            return retry_with_token(step, f"the Hub ({self.repo})", secret=token)
        except ValueError as error:  # how the client passes on that the Hub refuses a card
            raise SslnlError(f"The Hub refuses {self.repo}: {error}".replace(token, "***")) from None


def _is_same(remote: RepoFile, path: Path) -> bool:
    if remote.size != (size := path.stat().st_size):
        return False
    if remote.lfs:
        return remote.lfs.sha256 == file_digest(path)
    return remote.blob_id == hashlib.sha1(b"blob %d\0" % size + path.read_bytes(), usedforsecurity=False).hexdigest()
