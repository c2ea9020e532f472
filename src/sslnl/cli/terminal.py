"""Printing in which users' text stays text."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

console = Console(markup=False, emoji=False, highlight=False)


def plain_table(*headers: str) -> Table:
    columns = (
        Column(header, overflow="fold", no_wrap=header not in ("measure and model", "model", "lead", "from"))
        for header in headers
    )
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
