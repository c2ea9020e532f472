"""The commands that make evaluation sets."""

import json
import shlex
from pathlib import Path
from typing import Any

import typer

import sslnl
from sslnl.cli.options import COMMA_LIST, FILE, Form, command


@command(speakers=Form("HOW"), words=FILE, dictionary=FILE)
def build(sources: list[Path], **options: Any) -> None:
    _print_set(sslnl.build(sources, **options))


@command(source=Form("SOURCE", Path), splits=COMMA_LIST, speakers=FILE, dictionary=FILE)
def align(yes: bool, **options: Any) -> None:
    folder = sslnl.align(yes=yes or _ask, **options)
    print(f"Aligned. Next: sslnl build {shlex.quote(str(folder))} -o DIR")


@command()
def export(**options: Any) -> None:
    folder = sslnl.export(**options)
    print(f"Wrote the dataset sslnl and the metrics sslnl_abx, sslnl_probe, sslnl_rsa and sslnl_silhouette to {folder}")


def _print_set(folder: Path) -> None:
    from sslnl.cli.terminal import console, plain_table  # rich is slow to import, and --help needs none
    from sslnl.loaders.about import ABOUT

    about = json.loads((folder / ABOUT).read_bytes())
    for source in about["sources"]:
        console.print(f"\n{source['name']} (licence: {source['licence'] or 'unknown'})", style="bold")
        table = plain_table("table", "tokens", "labels", "recordings", "train speakers", "test speakers")
        for kept in about["sampling"]["kept"]:
            if kept["subset"] == source["name"]:
                table.add_row(kept["table"], *(f"{kept[str(c.header).replace(' ', '_')]:,}" for c in table.columns[1:]))
        console.print(table)
    console.print(f"\nNext: sslnl score MODEL --data {shlex.quote(str(folder))} -o OUT", soft_wrap=True)


def _ask() -> bool:
    try:
        return typer.confirm("Do you accept the terms, and may the recordings be uploaded?", err=True)
    except typer.Abort:  # nobody is there to answer
        return False
