"""The order of a release, and the record that lets the same command finish it or make the next version."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from sslnl.model_card.citing import CITATION, Links, for_zenodo
from sslnl.model_card.release.package import Package
from sslnl.services.deposits import Deposit, Zenodo
from sslnl.services.hub_uploads import HubRepo
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import write_text
from sslnl.util.records import damaged, read_record, record_text

STATE = ".sslnl-release.json"
# What an earlier release may have left that would pass for a part of this one. Other files there stay.
_OF_A_RELEASE = re.compile(
    r"(model|pytorch_model)(-\d+-of-\d+)?\.(safetensors|bin)(\.index\.json)?|sslnl-layers\.png|fairseq/[^/]+\.pt"
    r"|utterances\.csv"
    r"|(data|phone|word-\w+)/[^/]+\.parquet|results/(scores\.csv|run\.json|results\.json)"
    r"|(data|phone|word-\w+|fairseq|results|training)\.zip"
)


@dataclass
class State:
    """Of the latest release from a folder. The sandbox has one of its own."""

    content: str = ""  # a digest of the files before their links
    version: str = ""
    hub: str = ""
    hub_url: str = ""
    doi: str = ""
    deposit: int | None = None  # of this version
    previous: int | None = None  # the last published one
    drafts_before: list[int] | None = None  # set while a first draft is being made
    names: list[str] = field(default_factory=list)  # all that were ever sent


@dataclass(frozen=True)
class Released:
    version: str
    hub: str | None  # the repo's address
    public: bool
    doi: str | None
    zenodo: str | None  # the record's address
    published: bool


def read_states(folder: Path) -> dict[str, State]:
    """By site."""
    remedy = "Remove it, and give --record the id of any earlier release."
    record = read_record(folder / STATE, remedy)
    try:
        return {
            site: TypeAdapter(State).validate_python(record[site]) for site in ("zenodo", "sandbox") if site in record
        }
    except ValueError as error:
        raise damaged(folder / STATE, first_line(error), remedy) from error


class Release:
    def __init__(self, folder: Path, package: Package, hub: str | None, zenodo: Zenodo | None) -> None:
        self.package, self.hub, self.zenodo = package, hub, zenodo
        self.path, self.site = folder / STATE, "sandbox" if zenodo and zenodo.sandbox else "zenodo"
        self.states = read_states(folder)
        self.state = self.states.get(self.site, State())

    def run(self, *, public: bool, publish: bool, record: int | None) -> Released:
        """Nothing is written anywhere until both sites have been asked. What cannot be undone comes last."""
        state, repos = self.state, list(self.package.repos(self.hub)) if self.hub else []
        visible = {repo.repo: repo.is_public() for repo in repos}
        if not public and (name := next((name for name, is_public in visible.items() if is_public), None)):
            raise SslnlError(f"{name} is public, so all that goes there is too. Give --public if that is meant.")
        existing = [repo for repo in repos if visible[repo.repo] is not None]
        citing = [repo for repo in repos[:1] if repo in existing]
        deposit = self._known_deposit(self.zenodo, record, citing) if self.zenodo else None
        self._settle_version(repos[0] if repos else None, {tag for repo in existing for tag in repo.tags()}, deposit)

        if self.zenodo:
            deposit = self._draft(self.zenodo, deposit)
        links = Links(state.hub, state.hub_url, state.doi, state.version)
        self.package.link(links)
        earlier = set(state.names)
        state.names = sorted(earlier | {*self.package.files.paths, *self.package.files.sizes_on_zenodo()})
        self._save()

        def outdated(name: str) -> bool:
            return name in earlier or bool(_OF_A_RELEASE.fullmatch(name))

        if self.zenodo and deposit and not deposit.published:
            self.zenodo.describe(deposit, for_zenodo(links.added_to(self.package.metadata or {}), self.package.kind))
            self.zenodo.upload(deposit, self.package.files.for_zenodo(), outdated)
        for repo, files in self.package.repos(self.hub).items() if self.hub else ():
            repo.upload(files, outdated, _tag(state.version))
            if public and not visible[repo.repo]:
                repo.make_public()
        if self.zenodo and deposit and publish and not deposit.published:
            deposit = self.zenodo.publish(deposit)
        return Released(
            state.version, repos[0].url if repos else None, public, state.doi or None,
            deposit.page if deposit else None, bool(deposit and deposit.published),
        )  # fmt: skip

    def _known_deposit(self, zenodo: Zenodo, record: int | None, repos: list[HubRepo]) -> Deposit | None:
        """The record that this is a version of: the one given, this folder's, or the one that the repo cites."""
        if record:
            if not (given := zenodo.find(record)):
                raise SslnlError(f"Zenodo has no record {record} of this token's. Give the number in a version's DOI.")
            current = zenodo.find(self.state.deposit) if self.state.deposit else None
            if current and current.concept == given.concept:
                return current
            self.state.deposit, self.state.previous, self.state.doi = None, None, ""
            return zenodo.latest(given) if given.published else given
        if self.state.deposit and (current := zenodo.find(self.state.deposit)):
            return current
        self.state.deposit, self.state.doi = None, ""  # its draft was discarded on the site
        prefix = "5072" if zenodo.sandbox else "5281"
        doi = re.compile(rf"^doi: 10\.{prefix}/zenodo\.(\d+)", re.MULTILINE)
        cited = (int(number) for repo in repos for number in doi.findall(repo.text_of(CITATION)))
        earlier = next(filter(None, map(zenodo.find, filter(None, [self.state.previous, *cited]))), None)
        return zenodo.latest(earlier) if earlier and earlier.published else earlier

    def _settle_version(self, repo: HubRepo | None, tags: set[str], deposit: Deposit | None) -> None:
        """The same files to the same places are the same release. A tagged or published version is final."""
        state, content = self.state, self.package.digest()
        same_destinations = (not repo or repo.url == state.hub_url) and (not self.zenodo or bool(state.doi))
        published = deposit and deposit.published and str(deposit.metadata.get("version") or "1")
        # A version is not on Zenodo yet where its deposit is the published record of another.
        is_unchanged = state.version and content == state.content and same_destinations
        if is_unchanged and (not published or published == state.version):
            return
        taken = {tag.removeprefix("v") for tag in tags}
        if published:
            taken.add(published)
        if state.version and not (repo and repo.url == state.hub_url) and state.hub:  # it may have a tag there
            taken.add(state.version)
        highest = max((int(v) for v in taken if v.isdecimal()), default=0)
        version = (self.package.metadata or {}).get("version") or str(highest + 1)
        if version.removeprefix("v") in {v.removeprefix("v") for v in taken}:
            raise SslnlError(
                f"Version {version} is released already, and this one differs. Raise `version` in the metadata."
            )
        if not deposit or deposit.published:
            state.previous = deposit.id if deposit else state.deposit or state.previous
            state.deposit, state.doi = None, ""
        state.content, state.version = content, version
        state.hub, state.hub_url = (repo.repo, repo.url) if repo else (state.hub, state.hub_url)
        self._save()

    def _draft(self, zenodo: Zenodo, known: Deposit | None) -> Deposit:
        """This version's deposit, which reserves its DOI."""
        state = self.state
        if known and known.id == state.deposit:
            return known
        if known:
            deposit = zenodo.new_version(zenodo.latest(known)) if known.published else known
        else:
            state.drafts_before = zenodo.draft_ids() if state.drafts_before is None else state.drafts_before
            self._save()
            deposit = zenodo.create(state.drafts_before)
        state.deposit, state.doi, state.drafts_before = deposit.id, deposit.doi, None
        self._save()
        return deposit

    def _save(self) -> None:
        self.states[self.site] = self.state
        write_text(self.path, record_text(STATE, {site: asdict(state) for site, state in self.states.items()}))


def _tag(version: str) -> str:
    return f"v{version.removeprefix('v')}"
