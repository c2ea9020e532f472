"""Options that several commands share."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from sslnl.util.errors import FailedModelsError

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
Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--data",
        metavar="DATA",
        help="sslnl (the official set, and the default), demo (synthetic Dutch), or a set's folder or Hub id. "
        "Repeatable.",
    ),
]
Layers = Annotated[str | None, typer.Option(metavar="A,B", help="Such as CNN,embeds,T4-T8. Default: all.")]
Seed = Annotated[int, typer.Option(metavar="N", help="For untrained weights, and for a split that must be made.")]
RandomSeed = Annotated[int, typer.Option(metavar="N", help="For all that is drawn at random.")]
Vectors = Annotated[
    str | None,
    typer.Option(metavar="FILE_OR_HUB_ID", help="Word vectors or a text encoder, for RSA. Default: the set's own."),
]
Contrasts = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of phone pairs (columns A, B), for ABX.")]
Licence = Annotated[
    str | None, typer.Option("--licence", "--license", metavar="ID", help="Where it is not known, such as cc-by-4.0.")
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as cpu or cuda:1. Default: a GPU if there is one.")
]
Language = Annotated[
    str | None,
    typer.Option(metavar="CODE", help="Chooses the adapter of a model such as MMS, as in nl. Default: the data's."),
]


class Command(TyperCommand):
    """An option that is given twice never loses its first value: lists are joined, and anything else is refused."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, order = self.make_parser(ctx).parse_args(list(args))
        repeated = [param for param in self.params if order.count(param) > 1 and isinstance(values[param.name], str)]
        for param in repeated:
            given = list(dict.fromkeys(_values_of(param.opts, args)))
            if param.metavar == "A,B":
                end = args.index("--") if "--" in args else len(args)
                args = [*args[:end], param.opts[0], ",".join(given), *args[end:]]
            elif len(given) > 1:
                ctx.fail(f"{param.opts[0]} takes one value, but has {' and '.join(given)}. Run the command for each.")
        return super().parse_args(ctx, args)


def _values_of(names: list[str], args: list[str]) -> Iterator[str]:
    for arg, following in itertools.pairwise([*args, ""]):
        name, equals, value = arg.partition("=")
        if name in names:
            yield value if equals else following


class WithLists(Command):
    """After MODEL, `--data A B` means `--data A --data B`, so that a shell pattern can follow the option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lists = {name for param in self.params if getattr(param, "multiple", False) for name in param.opts}
        spelt: list[str] = []
        for arg in args:
            follows_a_list = spelt[1:] and spelt[-2] in lists and not arg.startswith("-")
            spelt += [spelt[-2], arg] if follows_a_list and not args[0].startswith("-") else [arg]
        return super().parse_args(ctx, spelt)


@contextmanager
def summarised(out: Path, command: str) -> Iterator[None]:
    """Print the results afterwards, also where only some models gave them."""
    try:
        yield
    except FailedModelsError:
        _summarise(out, command)
        raise
    _summarise(out, command)


def _summarise(out: Path, command: str) -> None:
    from sslnl.cli.summary import print_summary  # brings in pandas, which --help should not wait for

    print_summary(out.expanduser(), command)
