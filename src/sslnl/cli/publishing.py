"""The commands that describe, release and cite."""

from pathlib import Path
from typing import Annotated

import typer

import sslnl
from sslnl.cli.options import Licence

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A model or an evaluation set.")]
Results = Annotated[list[Path] | None, typer.Option(metavar="OUT...", help="What score, probe or wer wrote for it.")]
Metadata = Annotated[
    str | None, typer.Option(metavar="FILE.yaml", help="With title, authors and license; or wav2vec2-nl or ssl-nl.")
]
Manifest = Annotated[Path | None, typer.Option(metavar="DIR", help="What manifest wrote for its pre-training.")]


def card(
    folder: Folder,
    results: Results = None,
    metadata: Metadata = None,
    manifest: Manifest = None,
    licence: Licence = None,
) -> None:
    """Write a model's or set's card and CITATION.cff. Your own text in it stays."""
    path = sslnl.card(folder, results=results, metadata=metadata, manifest=manifest, licence=licence)
    print(f"Wrote {path}, and CITATION.cff beside it.")


def release(
    folder: Folder,
    hub: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="The Hub repo. A new one is private.")] = None,
    zenodo: Annotated[bool, typer.Option("--zenodo", help="Make a draft on Zenodo, with $ZENODO_TOKEN.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and list, with no network and no token.")] = False,
    public: Annotated[bool, typer.Option("--public", help="Make the repo public, or write to one that is.")] = False,
    publish: Annotated[bool, typer.Option("--publish", help="Publish on Zenodo. That cannot be undone.")] = False,
    sandbox: Annotated[bool, typer.Option("--sandbox", help="Zenodo's sandbox, with $ZENODO_SANDBOX_TOKEN.")] = False,
    record: Annotated[
        int | None, typer.Option(metavar="ID", help="The Zenodo record that this is a new version of.")
    ] = None,
    metadata: Metadata = None,
    licence: Licence = None,
    results: Results = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE.pt", help="The fairseq original, to go with it.")
    ] = None,
    manifest: Manifest = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Training settings, to go with it.")] = None,
) -> None:
    """Upload to the Hub and Zenodo. After a failure, the same command finishes the job."""
    done = sslnl.release(
        folder, hub=hub, zenodo=zenodo, dry_run=dry_run, public=public, publish=publish, sandbox=sandbox, record=record,
        metadata=metadata, licence=licence, results=results, checkpoint=checkpoint, manifest=manifest, config=config,
    )  # fmt: skip
    print(f"\nVersion {done.version}:" if done else "\nThis was a dry run: nothing was sent.")
    if done and done.hub:
        print(f"  {done.hub} ({'public' if done.public else 'private; --public opens it'})")
    if done and done.zenodo is not None:
        print(
            f"  {done.zenodo}, DOI {done.doi} "
            f"({'published' if done.published else 'a draft; --publish makes it final'})"
        )


def cite(
    results: Annotated[Path | None, typer.Argument(metavar="[OUT]", help="Only what these results used.")] = None,
) -> None:
    """Print BibTeX for the papers, the data, the model and this software."""
    print(sslnl.cite(results), end="")
