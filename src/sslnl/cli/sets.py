"""The commands that make evaluation sets."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

import sslnl
from sslnl.cli.options import Contrasts, Data, Licence, Out, RandomSeed, Vectors


def build(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE", help="MLS, IFADV, TIMIT, or audio with TextGrid, ELAN or CTM files."),
    ],
    out: Out,
    alignments: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of the alignments, if not under SOURCE.")
    ] = None,
    speakers: Annotated[
        str | None,
        typer.Option(
            metavar="HOW",
            help="tiers, folders, files, one, a table, or a regular expression on file names with one group. "
            "Default: metadata.csv or tier names.",
        ),
    ] = None,
    word_tier: Annotated[str | None, typer.Option(metavar="NAME", help="If it has an unusual name.")] = None,
    phone_tier: Annotated[str | None, typer.Option(metavar="NAME", help="If it has an unusual name.")] = None,
    language: Annotated[
        str | None,
        typer.Option(
            metavar="CODE", help="nl takes the 37 Dutch phones; others keep their labels. Default: by the labels."
        ),
    ] = None,
    words: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A word list to sample from. Default: the frequent words.")
    ] = None,
    vectors: Annotated[
        str | None, typer.Option(metavar="FILE_OR_HUB_ID", help="Word vectors or a text encoder, to store for RSA.")
    ] = None,
    per_speaker: Annotated[
        int | None, typer.Option(metavar="N", help="Tokens of each phone per speaker. Default: 15; IFADV 10.")
    ] = None,
    licence: Licence = None,
    seed: RandomSeed = 0,
) -> None:
    """Sample an evaluation set from aligned speech."""
    folder = sslnl.build(
        sources,
        out=out,
        alignments=alignments,
        speakers=speakers,
        word_tier=word_tier,
        phone_tier=phone_tier,
        language=language,
        words=words,
        vectors=vectors,
        per_speaker=per_speaker,
        licence=licence,
        seed=seed,
    )
    _print_set(folder)


def align(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="MLS, IFADV, or a folder of audio with transcripts.")
    ],
    out: Out,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Such as nl-BE, or WebMAUS's nld-NL. MLS and IFADV need none.")
    ] = None,
    splits: Annotated[str | None, typer.Option(metavar="A,B", help="Such as dev,test of MLS. Default: all.")] = None,
    minutes: Annotated[float | None, typer.Option(metavar="N", help="Of each speaker. Default: all.")] = None,
    speakers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table in place of the source's speakers.csv.")
    ] = None,
    seed: RandomSeed = 0,
    yes: Annotated[
        bool, typer.Option("--yes", help="Accept WebMAUS's terms and the upload without being asked.")
    ] = False,
) -> None:
    """Align transcripts with WebMAUS. This uploads the audio."""
    folder = sslnl.align(
        source,
        out=out,
        language=language,
        splits=splits,
        minutes=minutes,
        speakers=speakers,
        seed=seed,
        yes=yes or _ask,
    )
    print(f"Aligned. Next: sslnl build {shlex.quote(str(folder))} -o DIR")


def export(
    out: Out,
    data: Data = "sslnl",
    vectors: Vectors = None,
    contrasts: Contrasts = None,
    licence: Licence = None,
    seed: RandomSeed = 0,
) -> None:
    """Write a set and the four metrics in the form that the Hub hosts."""
    folder = sslnl.export(out=out, data=data, vectors=vectors, contrasts=contrasts, licence=licence, seed=seed)
    print(f"Wrote the dataset sslnl and the metrics sslnl_abx, sslnl_probe, sslnl_rsa and sslnl_silhouette to {folder}")


def _print_set(folder: Path) -> None:
    from sslnl.cli.terminal import console, plain_table  # rich is slow to import, and --help needs none
    from sslnl.loaders.about import ABOUT

    about = json.loads((folder / ABOUT).read_bytes())
    for source in about["sources"]:
        console.print(f"\n{source['name']} (licence: {source['licence'] or 'unknown'})", style="bold")
        table = plain_table("table", "tokens", "labels", "recordings", "train speakers", "test speakers")
        for kept in about["sampling"]["kept"]:
            if kept["subset"] == source["name"]:
                table.add_row(kept["table"], *(f"{kept[str(c.header).replace(' ', '_')]:,}" for c in table.columns[1:]))
        console.print(table)
    console.print(f"\nNext: sslnl score MODEL --data {shlex.quote(str(folder))} -o OUT", soft_wrap=True)


def _ask() -> bool:
    try:
        return typer.confirm("Do you accept the terms, and may the recordings be uploaded?", err=True)
    except typer.Abort:  # nobody is there to answer
        return False
