"""Names of things on the Hugging Face Hub, and what to say when they cannot be had."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self

from huggingface_hub import constants, errors, hf_hub_download, list_repo_files, try_to_load_from_cache

from sslnl.util.cache import get_cached, put_cached
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import digest

# The HTTP client overflows on a wait of over 24 days, which some machines set to mean forever.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 1_000_000)

_REPO = r"(?P<repo>\w[\w.-]*(?:/\w[\w.-]*)?)"
_ID = re.compile(_REPO + r"(?:@(?P<revision>\S+))?", re.ASCII)
_URL = re.compile("hf://" + _REPO + r"(?:@(?P<revision>[^/\s]+))?(?:/(?P<path>.*))?", re.ASCII)


@dataclass(frozen=True)
class HubPath:
    """A repo, or a folder or file in it."""

    repo: str
    revision: str | None = None
    path: str = ""
    kind: str = field(default="model", repr=False)

    @classmethod
    def parse(cls, name: str) -> Self | None:
        """From `owner/name[@revision]` or `hf://owner/name[@revision]/path`; None for anything else."""
        match = _URL.fullmatch(name) or _ID.fullmatch(name)
        return match and cls(match["repo"], match["revision"], (match.groupdict().get("path") or "").strip("/"))

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=str(PurePosixPath(self.path, name)))

    def fetch(self) -> Path:
        return Path(hf_hub_download(self.repo, self.path, repo_type=self.kind, revision=self.revision))

    def is_fetched(self) -> bool:
        return isinstance(try_to_load_from_cache(self.repo, self.path, revision=self.revision), str)

    def size(self) -> int:
        return hf_hub_download(self.repo, self.path, revision=self.revision, dry_run=True).file_size or 0

    def files(self, *, reuse: Callable[[list[str]], object] = bool) -> list[str]:
        """The names in this folder. An earlier answer that satisfies `reuse` is taken, so warm runs work offline."""
        key = digest(repr(self), self.kind)
        if not reuse(names := get_cached("listings", key) or []):
            paths = map(PurePosixPath, list_repo_files(self.repo, repo_type=self.kind, revision=self.revision))
            names = [path.name for path in paths if path.parent == PurePosixPath(self.path)]
            put_cached("listings", key, names)
        return names

    def pinned_to(self, fetched: Path) -> Self:
        """The same place, at the commit that a fetched file came from."""
        return replace(self, revision=next(p.name for p in reversed(fetched.parents) if p.parent.name == "snapshots"))


@contextmanager
def hub_errors(name: str) -> Iterator[None]:
    """Turn a failed download into a message with the remedy."""
    try:
        yield
    except errors.GatedRepoError as error:
        raise SslnlError(f"{name} is gated. Accept its terms on its Hub page, then run `hf auth login`.") from error
    except errors.RevisionNotFoundError as error:
        raise SslnlError(f"{name}: the repo has no such revision. Check what follows the @.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise SslnlError(
            f"{name} is neither a local path nor a Hub repo that you can read. Check the spelling; "
            "for a private repo, run `hf auth login`."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise SslnlError(f"{name} has no such file on the Hub: {first_line(error)}. Check the name.") from error
    except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled, errors.HTTPError) as error:
        raise SslnlError(
            f"{name} is not on this machine, and the Hub did not give it ({first_line(error.__cause__ or error)}). "
            "Check the name, the network and HF_HUB_OFFLINE, or give a local path."
        ) from error
