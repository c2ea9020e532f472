"""A folder, checked and made ready to release."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sslnl.model_card.cards import README, Card
from sslnl.model_card.citing import CITATION, Kind, Links, citation_file
from sslnl.model_card.metadata import Metadata
from sslnl.model_card.metric_cards import METRICS
from sslnl.model_card.release.files import ReleaseFiles, refuse_cgn
from sslnl.model_card.subjects import is_metric, subject_in
from sslnl.models import find_model
from sslnl.services.hub_uploads import HubRepo
from sslnl.sslnl_dataset.huggingface.exported import FOLDER
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest, file_digest


@dataclass(frozen=True)
class Extras:
    """What goes with a model."""

    checkpoint: Path | None
    manifest: Path | None
    config: Path | None
    results: Sequence[Path]


@dataclass
class Package:
    kind: Kind
    name: str  # of its folder
    files: ReleaseFiles
    metadata: Metadata | None
    card: Card | None
    metrics: list[str]  # the folders among its files that are Spaces of their own on the Hub

    def link(self, links: Links) -> None:
        """Write the card and the citation with these links."""
        texts = self.card.files(links) if self.card else {}
        if self.metadata and not self.card:
            texts[CITATION] = citation_file(links.added_to(self.metadata), self.kind).encode()
        for name, content in texts.items():
            self.files.write(name, content)

    def digest(self) -> str:
        return digest({name: file_digest(path) for name, path in self.files.paths.items()})

    def repos(self, hub: str) -> dict[HubRepo, dict[str, Path]]:
        """`evaluate` finds a metric only in a Space of its own name."""
        owner, _, name = hub.partition("/")
        if self.kind == "metric" and name not in ("", self.name):
            raise SslnlError(
                f"evaluate.load finds this metric only under its own name. Give --hub {owner}/{self.name}."
            )
        if not name and self.kind != "model":
            hub = f"{owner}/{self.name}"
        main = HubRepo(hub, "space" if self.kind == "metric" else self.kind)
        spaces = {metric: HubRepo(f"{owner}/{metric}", "space") for metric in self.metrics}
        files: dict[HubRepo, dict[str, Path]] = {repo: {} for repo in (main, *spaces.values())}
        for file, path in self.files.paths.items():
            top, _, rest = file.partition("/")
            if top in spaces:
                files[spaces[top]][rest] = path
            else:
                files[main][file] = path
        return files


def main_folder(folder: Path) -> Path:
    """The dataset, where `folder` is the whole of an export."""
    return folder / FOLDER if (folder / FOLDER / "data").is_dir() else folder


def package_of(folder: Path, metadata: Metadata | None, extras: Extras, scratch: Path) -> Package:
    main, files = main_folder(folder), ReleaseFiles(scratch)
    metrics = [name for name in METRICS if main != folder and is_metric(folder / name)]
    subject = None if is_metric(main) else subject_in(main)
    if (extras.checkpoint or extras.manifest or extras.config) and not (subject and subject.kind == "model"):
        raise SslnlError("--checkpoint, --manifest and --config go with a model. Leave them out.")
    if subject and subject.eval_set:
        refuse_cgn(subject.eval_set.recordings, subject.eval_set)
        if not subject.facts["exported"]:
            raise SslnlError(
                f"{folder} is not in the form that the Hub hosts. Run `sslnl export` on it, and release that."
            )
    for part, prefix in [(main, ""), *((folder / name, f"{name}/") for name in metrics)]:
        if is_metric(part):
            _check_metric(part)
        files.add_folder(part, prefix)
    if lost := [name for name in (README, "config.json") if name in files.excluded]:
        raise SslnlError(f"{main / lost[0]} holds an access token. Take it out, and revoke it if it was ever shared.")
    card = Card.of(main, subject, metadata, extras.results, extras.manifest) if subject and metadata else None
    if extras.results and not card:
        raise SslnlError("--results go with a model or a set that has a card. Give --metadata too.")

    if extras.checkpoint and subject:
        with find_model(files.add_checkpoint(extras.checkpoint)).loaded(device="cpu") as (_, record):
            if record.weights_digest != subject.facts["weights_digest"]:
                raise SslnlError(
                    f"{extras.checkpoint} has other weights than {folder}. Give the checkpoint that it was "
                    "converted from."
                )
    if extras.manifest:
        files.add_manifest(extras.manifest if extras.manifest.is_dir() else extras.manifest.parent)
    if extras.config:
        files.add(f"training/{extras.config.name}", extras.config, is_settings=True)
    if card and card.results:
        files.add_results(card.results)
    package = Package(subject.kind if subject else "metric", main.resolve().name, files, metadata, card, metrics)
    package.link(Links())
    return package


def _check_metric(folder: Path) -> None:
    """Without running it."""
    name = folder.resolve().name
    script = f"{name}.py"
    if name not in METRICS or (folder / script).read_text("utf-8", "replace") != METRICS[name].files()[script]:
        raise SslnlError(f"{folder} is not a metric as `sslnl export` writes it. Export it again.")
