"""`sslnl release`."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from rich import filesize

from sslnl.api.arguments import Name, optional_path, paths
from sslnl.model_card.cards import README, metadata_for
from sslnl.model_card.citing import for_zenodo
from sslnl.model_card.release.package import Extras, Package, main_folder, package_of
from sslnl.model_card.release.publishing import Release, Released, read_states
from sslnl.services.deposits import Zenodo, check_limits
from sslnl.services.zenodo import api_url
from sslnl.util.cache import cache_path
from sslnl.util.errors import SslnlError
from sslnl.util.files import check_writable, digest
from sslnl.util.progress import log, tell


def release(
    folder: Name,
    *,
    hub: str | None = None,
    zenodo: bool = False,
    dry_run: bool = False,
    public: bool = False,
    publish: bool = False,
    sandbox: bool = False,
    record: int | None = None,
    metadata: Name | None = None,
    licence: str | None = None,
    results: Name | Iterable[Name] | None = None,
    checkpoint: Name | None = None,
    manifest: Name | None = None,
    config: Name | None = None,
    show: Callable[[str], None] = tell,
) -> Released | None:
    """Upload to the Hub and Zenodo. Returns where the release is, or None for a dry run.

    It first shows the files and where they go. After a failure, running it again finishes the job.

    Args:
        folder: A transformers model, or what `export` wrote: all of it, its `sslnl` or one metric.
        hub: The repo, `OWNER/NAME`. A new one is private. The token is Hugging Face's own.
        zenodo: Make a draft record, or a new version of the folder's earlier one, with `$ZENODO_TOKEN`.
        dry_run: Check and list, with no network and no token.
        public: Make the repo public, or write to one that is.
        publish: Publish the Zenodo record. That cannot be undone.
        sandbox: Use Zenodo's sandbox, with `$ZENODO_SANDBOX_TOKEN`.
        record: The Zenodo record that this is a new version of, where neither the folder nor the repo says so.
        metadata: As in `card`.
        licence: As in `card`.
        results: Folders that `score`, `probe` or `wer` wrote for it, for the card and to go with it.
        checkpoint: The fairseq file that the model was converted from, to go with it.
        manifest: The folder that `manifest` wrote for its pre-training, for the card and to go with it.
        config: A file of training settings, to go with it.
        show: In Python, the function that gets the list of files. By default it goes to standard error.
    """
    zenodo = zenodo or sandbox
    if not (hub or zenodo or dry_run):
        raise SslnlError("Say where it goes: --hub OWNER/NAME, --zenodo, or both.")
    if ((publish or record) and not zenodo) or (public and not hub):
        raise SslnlError("--publish and --record go with --zenodo, and --public with --hub.")
    site = Zenodo(sandbox=sandbox) if zenodo and not dry_run else None
    root = Path(folder).expanduser()
    if not (main := main_folder(root)).is_dir():
        raise SslnlError(f"{root} is not a folder. Give one that convert, finetune or export wrote.")
    read_states(main)
    if not dry_run:
        check_writable(main)
    given = os.fspath(metadata) if metadata else None
    about = metadata_for(main, given, licence, needed=zenodo or not (main / README).is_file())
    extras = Extras(optional_path(checkpoint), optional_path(manifest), optional_path(config), paths(results))

    with _scratch(main) as scratch:
        package = package_of(root, about, extras, scratch)
        if zenodo:
            for_zenodo(about or {}, package.kind)
            check_limits(package.files.sizes_on_zenodo())
        show(_listing(package, _destinations(package, hub, zenodo, public=public, publish=publish, sandbox=sandbox)))
        for name, why in package.files.excluded.items():
            log.warning(f"{name} is left out: {why}.")
        return None if dry_run else Release(main, package, hub, site).run(public=public, publish=publish, record=record)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """An empty folder in the cache. Holding it keeps two releases of one folder apart."""
    scratch = cache_path("releases", digest(str(folder.resolve()))[:16])
    scratch.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{scratch}.lock"):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch)


def _sizes(files: dict[str, Path]) -> dict[str, int]:
    return {name: path.stat().st_size for name, path in files.items()}


def _destinations(
    package: Package, hub: str | None, zenodo: bool, *, public: bool, publish: bool, sandbox: bool
) -> dict[str, dict[str, int]]:
    """For each repo and record, the sizes of the files that go there."""
    destinations = {}
    if hub:
        for repo, files in package.repos(hub).items():
            destinations[f"{repo.url} ({'public' if public else 'private'})"] = _sizes(files)
    if zenodo:
        site = api_url(sandbox=sandbox).removesuffix("/api")
        destinations[f"{site} ({'to be published' if publish else 'a draft'})"] = package.files.sizes_on_zenodo()
    return destinations or {"the Hub or Zenodo": _sizes(package.files.paths)}


def _listing(package: Package, destinations: dict[str, dict[str, int]]) -> str:
    lines = [f"The {package.kind} loads."]
    for destination, sizes in destinations.items():
        lines.append(f"\nTo {destination}, {filesize.decimal(sum(sizes.values()))}:")
        for name, size in sorted(sizes.items()):
            lines.append(f"{filesize.decimal(size):>12}  {name if name.isprintable() else ascii(name)}")
    return "\n".join(lines)
