"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder to write to.")]
Data = Annotated[
    str,
    typer.Option(
        "--data", metavar="DATA", help="sslnl (the official set), demo (synthetic Dutch), or a set's folder or Hub id."
    ),
]
Layers = Annotated[str | None, typer.Option(metavar="A,B", help="Such as CNN,embeds,T4-T8. Default: all.")]
Seed = Annotated[int, typer.Option(metavar="N", help="For untrained weights, and for a split that must be made.")]
RandomSeed = Annotated[int, typer.Option(metavar="N", help="For all that is drawn at random.")]
Vectors = Annotated[
    str | None,
    typer.Option(metavar="FILE_OR_HUB_ID", help="Word vectors or a text encoder, for RSA. Default: the set's own."),
]
Contrasts = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A CSV file of phone pairs (columns A, B), for ABX.")
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as cpu or cuda:1. Default: a GPU if there is one.")
]
