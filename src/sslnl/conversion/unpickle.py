"""A fairseq file as plain data. None of its code runs: the classes that it names are replaced by inert ones."""

import copyreg
import pickletools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import torch

from sslnl.loaders.formats.torch_files import LEGACY_START, load_tensors
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.wording import some

# What checkpoints hold besides tensors: settings, dictionaries and training statistics.
_INERT = re.compile(
    r"(fairseq|omegaconf|examples)(\.\w+)*\.[A-Z]\w*|argparse\.Namespace|typing\.\w+|_operator\.getitem"
    r"|numpy\.(dtype|ndarray|_?core\.multiarray\.(scalar|_reconstruct))|pathlib\.\w*Path"
    r"|(builtins|__builtin__)\.(dict|list|tuple|int|long|float|bool|str|unicode|object)"
)
_DEFAULT_DICT = "collections.defaultdict"
_OF_TORCH = re.compile(r"torch(\.\w+)+|collections\.(OrderedDict|Counter)|_codecs\.encode|(builtins|__builtin__)\.set")
_PYTHON_2 = {"__builtin__.long": "builtins.int", "__builtin__.unicode": "builtins.str"}
_MAX_VALUES = 2_000_000


class Inert:
    """Takes whatever the pickle gives an object, and does nothing with it but give it back to a pickle."""

    named = ""  # the class or function that it stands in for
    called = False
    arguments: tuple[Any, ...] = ()
    built: Any = None

    def __new__(cls, *arguments: Any) -> Any:
        (made := super().__new__(cls)).arguments = arguments
        return made

    def __init__(self, *_: Any) -> None:
        self.called = True

    def __setstate__(self, state: Any) -> None:
        self.built = state

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.called:
            return type(self), self.arguments, self.built
        return copyreg.__newobj__, (type(self), *self.arguments), self.built  # type: ignore[attr-defined]

    @property
    def state(self) -> Any:
        return next(iter(self.arguments), None) if self.built is None else self.built


def load_state(path: Path, name: str) -> dict[str, Any]:
    """The file's top level. In torch's zip format the tensors stay on disk until they are used."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise SslnlError(f"{name} is a Git LFS pointer, not the checkpoint. Run `git lfs pull` in its repository.")
    if not start.startswith((b"PK", LEGACY_START)):
        raise SslnlError(f"{name} is not a file that torch saved. Give the .pt file that fairseq wrote.")
    zipped = start.startswith(b"PK")
    try:
        named = _globals(path, zipped)
        if foreign := sorted(
            n for n in named if not (_INERT.fullmatch(n) or _OF_TORCH.fullmatch(n) or n == _DEFAULT_DICT)
        ):
            raise SslnlError(
                f"{name} names {some(foreign)}, which is no part of a fairseq checkpoint and could run code. Nothing "
                "was run. If you trust the file, save only its `model`, `cfg` and `args` again with torch.save."
            )
        stand_ins: list[Any] = [
            (type("Inert", (Inert,), {"named": n}), _as_torch_names_it(n)) for n in named if _INERT.fullmatch(n)
        ]
        # torch's allow-list is keyed on the name, and still refuses whatever else of torch's could run code.
        with torch.serialization.safe_globals([*stand_ins, (lambda *_: {}, _DEFAULT_DICT)]), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            state = load_tensors(path, mmap=True)
    except SslnlError, PermissionError:
        raise
    except Exception as error:  # a damaged pickle fails in every way
        unsafe = re.search(r"GLOBAL (\S+)", str(error))
        reason = (
            f"it names {unsafe[1]}, which could run code" if unsafe else f"is it cut short? {first_line(error)[:100]}"
        )
        raise SslnlError(f"{name} cannot be read ({reason}). Fetch or copy it again.") from error
    if not (
        isinstance(state, dict) and isinstance(state.get("model"), dict) and (state.get("args") or state.get("cfg"))
    ):
        raise SslnlError(
            f"{name} is not a fairseq checkpoint: it has no `model` with `cfg` or `args`. "
            "For a transformers model, give its folder."
        )
    return state


def plain(value: Any) -> Any:
    """Settings as JSON could hold them, whether they were dicts, Namespaces or omegaconf's objects."""
    budget = iter(range(_MAX_VALUES))  # a pickle can refer to one list again and again

    def unwrapped(value: Any) -> Any:
        if next(budget, None) is None:
            raise ValueError("too many values")
        if isinstance(value, Inert):
            state = value.state
            inner = next((key for key in ("_content", "_val") if isinstance(state, dict) and key in state), None)
            return unwrapped(state[inner] if inner else state)
        if isinstance(value, dict):
            return {str(key): unwrapped(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [unwrapped(item) for item in value]
        return value if isinstance(value, str | int | float | bool) else None

    return unwrapped(value)


def _globals(path: Path, zipped: bool) -> set[str]:
    """Every class and function that the pickle names, found without running it."""
    if not zipped:
        with path.open("rb") as file:  # three small pickles come before the real one
            return {name for _ in range(4) for name in _named(file)}
    with zipfile.ZipFile(path) as archive:
        (pickled,) = (name for name in archive.namelist() if name.partition("/")[2] == "data.pkl")
        with archive.open(pickled) as member:
            return set(_named(member))


def _named(file: IO[bytes]) -> Iterator[str]:
    return (str(argument).replace(" ", ".") for code, argument, _ in pickletools.genops(file) if code.name == "GLOBAL")


def _as_torch_names_it(name: str) -> str:
    return _PYTHON_2.get(name, name.replace("__builtin__.", "builtins."))
