"""What layers are called, and which of them `--layers` means."""

import re
from collections.abc import Collection, Iterable, Sequence

from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

FRONT_END = ("CNN", "embeds")  # before the first block
LATENT = "latent"  # a quantiser's input
_UNITS = ".units"
_RANGE = re.compile(r"(\D*)(\d{1,3})(?:-\D*(\d{1,3}))?")


def is_codebook(layer: str) -> bool:
    return bool(re.fullmatch(r"Q[1-9][0-9]{0,2}", layer))


def units_of(layer: str) -> str:
    """The name under which an encoder gives a layer's own units."""
    return layer + _UNITS


def are_units(output: str) -> bool:
    return output.endswith(_UNITS)


def blocks_of(layers: Iterable[str]) -> list[str]:
    return [layer for layer in layers if layer not in (*FRONT_END, LATENT) and not is_codebook(layer)]


def in_natural_order(layers: Iterable[str]) -> list[str]:
    """For layers that came in no order.

    >>> in_natural_order(["T10", "Q1", "T2", "embeds", "latent", "CNN"])
    ['CNN', 'embeds', 'T2', 'T10', 'latent', 'Q1']
    """

    def key(layer: str) -> tuple[bool, bool, bool, list[str | int]]:
        parts = [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", layer.lower())]
        return is_codebook(layer), layer == LATENT, layer not in FRONT_END, parts

    return sorted(layers, key=key)


def check_layer_names(layers: Collection[str], model: str) -> None:
    """Of a user's own layers, which become the names of files."""
    is_distinct = len({layer.lower() for layer in layers}) == len(layers)
    for layer in layers:
        if not (is_distinct and re.fullmatch(r"\w[\w .+=-]{0,59}", layer)) or layer.endswith(".lengths"):
            raise SslnlError(
                f"{model} has a layer {layer!r}. Give each its own name, of up to 60 letters, digits, dots and dashes."
            )


def layers_meant(wanted: Sequence[str], layers: Collection[str]) -> set[str]:
    """Those of the `layers` that are named, in any letter case, by number or in a range.

    >>> sorted(layers_meant(["cnn", "0-1", "Q2-Q3"], ["CNN", "embeds", "T1", "T2", "L1", "Q1", "Q2", "Q3"]))
    ['CNN', 'L1', 'Q2', 'Q3', 'T1', 'embeds']
    """
    known = {layer.lower() for layer in layers}
    asked = [spellings for item in wanted for spellings in _spellings(item, known)]
    if unknown := [spellings[0] for spellings in asked if known.isdisjoint(map(str.lower, spellings))]:
        raise SslnlError(f"No model here has a layer {some(unknown)}. Choose from {some(dict.fromkeys(layers), 60)}.")
    names = {name.lower() for spellings in asked for name in spellings}
    return {layer for layer in layers if layer.lower() in names}


def _spellings(item: str, known: Collection[str]) -> list[list[str]]:
    """For each layer that the item stands for, the names that it may have. Block 0 is `embeds`."""
    match = _RANGE.fullmatch(item)
    if not match or (item.lower() in known and not item.isdecimal()):
        return [[item]]
    prefixes = [match[1].upper() if len(match[1]) == 1 else match[1]] if match[1] else ["T", "L", ""]
    numbers = range(int(match[2]), int(match[3] or match[2]) + 1)
    names = [[f"{prefix}{number}" for prefix in prefixes] for number in numbers]
    return [["embeds", *of_layer] if of_layer[0] == "T0" else of_layer for of_layer in names] or [[item]]
