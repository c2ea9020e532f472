"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

_MODEL = "A Hub id[@revision], hf://owner/name/path, a local folder, a fairseq .pt file, mfcc or untrained:MODEL."
Model = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL)]
Models = Annotated[list[str], typer.Argument(metavar="MODEL", help=_MODEL)]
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
Licence = Annotated[
    str | None, typer.Option("--licence", "--license", metavar="ID", help="Where it is not known, such as cc-by-4.0.")
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as cpu or cuda:1. Default: a GPU if there is one.")
]


class WithLists(TyperCommand):
    """After MODEL, `--data A B` means `--data A --data B`, so that a shell pattern can follow the option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lists = {name for param in self.params if getattr(param, "multiple", False) for name in param.opts}
        spelt: list[str] = []
        for arg in args:
            follows_a_list = spelt[1:] and spelt[-2] in lists and not arg.startswith("-")
            spelt += [spelt[-2], arg] if follows_a_list and not args[0].startswith("-") else [arg]
        return super().parse_args(ctx, spelt)


def summarise(out: Path, command: str) -> None:
    from sslnl.cli.summary import print_summary  # brings in pandas, which --help should not wait for

    print_summary(out.expanduser(), command)
