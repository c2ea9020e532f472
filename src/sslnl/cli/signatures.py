"""A command's options, defaults and help, as the function of that name in `api/` has them.

They are read from its source. Importing it would load torch, and `--help` would take seconds.
"""

import ast
import functools
import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

REQUIRED = inspect.Parameter.empty
_API = Path(__file__).parents[1] / "api"
_ARG = re.compile(r"^    (\w+): (.*(?:\n {8}.*)*)", re.MULTILINE)  # its further lines are indented
_AS_IN = re.compile(r"As in `(\w+)`\.")
_FOR_PYTHON = re.compile(r"\b(Returns|In Python)\b.*")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Any
    default: Any
    help: str
    positional: bool


@dataclass(frozen=True)
class Signature:
    help: str
    parameters: list[Parameter]


@functools.cache
def read_signature(command: str) -> Signature:
    """A parameter whose whole help is for Python is no option."""
    function = _head_of(command)
    description, _, sections = (ast.get_docstring(function) or "").partition("\n\nArgs:\n")
    helps = dict(_ARG.findall(sections))

    args = function.args
    defaults: dict[ast.arg, ast.expr | None] = dict(zip(args.kwonlyargs, args.kw_defaults, strict=True))
    defaults.update(zip(reversed(args.args), reversed(args.defaults), strict=False))
    parameters = []
    for arg in filter(None, [*args.args, args.vararg, *args.kwonlyargs]):
        if text := _option_help(arg.arg, helps[arg.arg]):
            kind = list[str] if arg is args.vararg else _type_of(arg)
            value = defaults.get(arg)
            default = ast.literal_eval(value) if value else REQUIRED
            parameters.append(Parameter(arg.arg, kind, default, text, positional=arg not in args.kwonlyargs))
    return Signature("\n\n".join(map(_for_terminal, description.split("\n\n"))), parameters)


def _head_of(command: str) -> ast.FunctionDef:
    """The function up to the end of its docstring, which is much quicker to parse than its module."""
    source = (_API / f"{command}.py").read_text("utf-8")
    (head,) = re.findall(rf'\n(def {command}\(.*?""".*?""")', source, re.DOTALL)
    return cast(ast.FunctionDef, ast.parse(head).body[0])


def _option_help(name: str, text: str) -> str:
    """A help that is only "As in `score`." is taken from there."""
    if other := _AS_IN.fullmatch(text):
        return next(parameter.help for parameter in read_signature(other[1]).parameters if parameter.name == name)
    return _for_terminal(text)


def _for_terminal(paragraph: str) -> str:
    """On one line, and up to the sentence that starts with "Returns" or "In Python"."""
    return _FOR_PYTHON.sub("", " ".join(paragraph.split())).strip()


def _type_of(arg: ast.arg) -> type:
    """Text, unless the function takes only a flag or a number."""
    names = ast.unparse(arg.annotation).split(" | ") if arg.annotation else []
    return next((kind for kind in (str, bool, float, int) if kind.__name__ in names), str)
