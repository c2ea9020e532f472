"""A copy of a fairseq checkpoint to share: without optimizer state or local paths, and still one that fairseq loads."""

import pickle
import types
from pathlib import Path
from typing import Any

import torch

from sslnl.conversion.unpickle import Inert, load_state
from sslnl.loaders.formats.archives import check_checksums
from sslnl.util.local_paths import without_paths


class _Pickler(pickle._Pickler):
    """Writes each stand-in under the name of the class that it stood in for."""

    def save_global(self, obj: Any, name: Any = None) -> None:
        if not (isinstance(obj, type) and issubclass(obj, Inert)):
            return super().save_global(obj, name)  # type: ignore[misc]
        module, _, name = obj.named.rpartition(".")
        self.write(pickle.GLOBAL + f"{module}\n{name}\n".encode())  # type: ignore[attr-defined]
        return self.memoize(obj)  # type: ignore[attr-defined]


def write_stripped(source: Path, target: Path) -> None:
    state = load_state(source, str(source))
    check_checksums(source, str(source))
    state.pop("last_optimizer_state", None)
    for name in state.keys() - {"model"}:
        state[name] = _cleaned(state[name], {})
    torch.save(state, target, pickle_module=types.SimpleNamespace(__name__="pickle", Pickler=_Pickler))


def _cleaned(value: Any, seen: dict[int, Any]) -> Any:
    """In place where it can be, since settings refer to each other."""
    if isinstance(value, str):
        return without_paths(value)
    if type(value) is tuple:
        return tuple(_cleaned(item, seen) for item in value)
    if id(value) not in seen:
        seen[id(value)] = value
        if isinstance(value, Inert):
            if value.named.startswith("pathlib."):
                value.arguments = tuple(map(without_paths, value.arguments[-1:]))
            value.arguments, value.built = _cleaned(value.arguments, seen), _cleaned(value.built, seen)
        elif isinstance(value, dict):
            value.update({key: _cleaned(item, seen) for key, item in value.items()})
        elif isinstance(value, list):
            value[:] = [_cleaned(item, seen) for item in value]
    return value
