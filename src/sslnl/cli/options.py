"""How the parameters of a function in `api/` are typed on the command line."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import typer
from typer.core import TyperCommand

from sslnl.cli.signatures import REQUIRED, Parameter, read_signature

Handler = Callable[..., None]


@dataclass(frozen=True)
class Form:
    """What a Python signature does not say. With no form, an option is a flag, a number N or a text NAME."""

    metavar: str | None = None  # `A,B` takes a list with commas, and one that ends in `...` a list with spaces
    type: Any = None  # where it is a path, a list or a choice
    flags: tuple[str, ...] = ()  # where there is more than `--name`
    required: bool = False  # where Python can do without


COMMA_LIST = Form("A,B")
FILE = Form("FILE", Path)
FOLDER = Form("DIR", Path)
SOURCES = Form("SOURCE...", list[Path])

# Of the options that several commands share.
_FORMS = {
    "model": Form("MODEL"),
    "models": Form("MODEL"),
    "sources": Form("SOURCE", list[Path]),
    "out": Form("OUT", Path, ("--out", "-o"), required=True),
    "data": Form("DATA"),
    "test_data": SOURCES,
    "components": COMMA_LIST,
    "layers": COMMA_LIST,
    "snippet": COMMA_LIST,
    "train_size": COMMA_LIST,
    "test_size": Form("SIZE"),
    "pooling": Form(type=Literal["mean", "max"]),
    "precision": Form(type=Literal["float32", "bfloat16"]),
    "vectors": Form("FILE_OR_HUB_ID"),
    "contrasts": Form("FILE|near"),
    "erase": Form("COLUMN"),
    "labels": FILE,
    "classes": COMMA_LIST,
    "language": Form("CODE"),
    "licence": Form("ID", flags=("--licence", "--license")),
    "alignments": FOLDER,
    "folder": FOLDER,
    "results": Form("OUT...", list[Path]),
    "metadata": Form("FILE.yaml"),
    "manifest": FOLDER,
}


def command(**forms: Form) -> Callable[[Handler], Handler]:
    """Give a handler the options and the help of the function of its name in `api/`. It gets them as keywords."""

    def decorate(handler: Handler) -> Handler:
        signature = read_signature(handler.__name__)
        all_forms = _FORMS | forms
        options = [_for_typer(parameter, all_forms.get(parameter.name, Form())) for parameter in signature.parameters]
        handler.__doc__ = signature.help
        handler.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
        handler.__annotations__ = {option.name: option.annotation for option in options}
        return handler

    return decorate


def _for_typer(parameter: Parameter, form: Form) -> inspect.Parameter:
    kind = form.type or parameter.type
    default = REQUIRED if form.required else parameter.default
    metavar = form.metavar or {int: "N", float: "N", str: "NAME"}.get(kind)
    if parameter.positional:
        info = typer.Argument(metavar=metavar, help=parameter.help)
    else:
        flags = form.flags or (f"--{parameter.name.replace('_', '-')}",)
        info = typer.Option(*flags, metavar=metavar, help=parameter.help)
    if default is None:
        kind = kind | None
    elif default is not REQUIRED and get_origin(kind) is list:
        default = [default]
    elif default is not REQUIRED and kind is str:
        default = str(default)
    annotation = Annotated[kind, info]  # type: ignore[valid-type]
    return inspect.Parameter(parameter.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


class Command(TyperCommand):
    """A command that takes lists as their metavars show them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, self._with_repeats_joined(ctx, self._with_lists_spelt_out(args)))

    def _with_lists_spelt_out(self, args: list[str]) -> list[str]:
        """After MODEL, `--data A B` means `--data A --data B`, so that a shell pattern can follow the option."""
        lists = {name for param in self.params if (param.metavar or "").endswith("...") for name in param.opts}
        spelt: list[str] = []
        for arg in args:
            follows_a_list = len(spelt) > 1 and spelt[-2] in lists and not arg.startswith("-")
            spelt += [spelt[-2], arg] if follows_a_list and not args[0].startswith("-") else [arg]
        return spelt

    def _with_repeats_joined(self, ctx: Any, args: list[str]) -> list[str]:
        """An option that is given twice never loses its first value: lists are joined, and anything else is refused."""
        values, _, order = self.make_parser(ctx).parse_args(list(args))
        repeated = [param for param in self.params if order.count(param) > 1 and isinstance(values[param.name], str)]
        for param in repeated:
            given = list(dict.fromkeys(_values_of(param.opts, args)))
            if param.metavar == COMMA_LIST.metavar:
                end = args.index("--") if "--" in args else len(args)
                args = [*args[:end], param.opts[0], ",".join(given), *args[end:]]
            elif len(given) > 1:
                ctx.fail(f"{param.opts[0]} takes one value, but has {' and '.join(given)}. Run the command for each.")
        return args


def _values_of(names: list[str], args: list[str]) -> Iterator[str]:
    for arg, following in itertools.pairwise([*args, ""]):
        name, equals, value = arg.partition("=")
        if name in names:
            yield value if equals else following
