"""The commands that probe, fine-tune and transcribe."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import sslnl
from sslnl.cli.options import Device, Layers, Models, Out, RandomSeed, summarise


def probe(
    models: Models,
    data: Annotated[
        list[Path], typer.Option(metavar="SOURCE...", help="Common Voice, Pangloss, or audio with a metadata.csv.")
    ],
    target: Annotated[
        str, typer.Option(metavar="COLUMN", help="What to predict: gender, language, age, or any column.")
    ],
    out: Out,
    across: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Its values are domains: train on each, and test on each.")
    ] = None,
    balance: Annotated[
        str | None, typer.Option(metavar="A,B", help="Further columns to balance, or none. Default: gender,language.")
    ] = None,
    test_data: Annotated[list[Path] | None, typer.Option(metavar="SOURCE...", help="Other corpora to test on.")] = None,
    snippet: Annotated[str, typer.Option(metavar="A,B", help="Lengths in seconds, such as 2,5.")] = "2",
    train_size: Annotated[str, typer.Option(metavar="A,B", help="For each language, such as 30m,8h,20h.")] = "30m",
    test_size: Annotated[str, typer.Option(metavar="SIZE", help="For each language.")] = "20m",
    pooling: Annotated[Literal["max", "mean"], typer.Option(help="Over a snippet's frames.")] = "max",
    layers: Layers = None,
    seed: RandomSeed = 0,
    device: Device = None,
) -> None:
    """Probe for gender, language or any label, in and out of domain."""
    sslnl.probe(
        models, data=data, target=target, across=across, balance=balance, test_data=test_data, snippet=snippet,
        train_size=train_size, test_size=test_size, pooling=pooling, layers=layers, seed=seed, device=device, out=out,
    )  # fmt: skip
    summarise(out)
