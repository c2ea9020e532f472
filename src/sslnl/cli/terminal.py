"""Printing in which users' text stays text."""

from collections.abc import Collection

from rich import box
from rich.console import Console
from rich.table import Column, Table

console = Console(markup=False, emoji=False, highlight=False)
_WRAPPED = ("measure and model", "measure", "model", "lead", "from")


def plain_table(*headers: str, right: Collection[str] = ()) -> Table:
    columns = (
        Column(header, justify="right" if header in right else "left", overflow="fold", no_wrap=header not in _WRAPPED)
        for header in headers
    )
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
