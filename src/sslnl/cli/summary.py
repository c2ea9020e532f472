"""Summaries in the terminal, of results and of a new set."""

import json
import shlex
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from sslnl.core.about import ABOUT
from sslnl.core.results import Results
from sslnl.core.results_files import load_results
from sslnl.reporting import notes
from sslnl.reporting.folder import REPORT
from sslnl.studies.comparisons import best_layer, ranked_tasks, rankings


def print_summary(folder: Path) -> None:
    results = load_results(folder)
    console = Console(markup=False, emoji=False, highlight=False)
    for subset in results.subsets:
        console.print(f"\n{notes.subset_title(results, subset)}: each model's best layer", style="bold")
        console.print(_best_layers(results, subset))
        if leads := rankings(results, subset):
            console.print("\nHighest, with each speaker scored at the layer that is best without them", style="bold")
            table = _table("measure", "model", "lead")
            for ranking in leads:
                table.add_row(ranking.task.measure, results.names[ranking.leader], notes.verdict(results, ranking))
            console.print(table)
    console.print(f"\nReport: {(folder / REPORT).absolute()}", soft_wrap=True)


def print_set(folder: Path) -> None:
    about = json.loads((folder / ABOUT).read_bytes())
    console = Console(markup=False, emoji=False, highlight=False)
    for source in about["sources"]:
        console.print(f"\n{source['name']} (licence: {source['licence'] or 'unknown'})", style="bold")
        table = _table("table", "tokens", "labels", "recordings", "train speakers", "test speakers")
        for kept in about["sampling"]["kept"]:
            if kept["subset"] == source["name"]:
                table.add_row(kept["table"], *(f"{kept[str(c.header).replace(' ', '_')]:,}" for c in table.columns[1:]))
        console.print(table)
    console.print(f"\nNext: sslnl score MODEL --data {shlex.quote(str(folder))} -o OUT", soft_wrap=True)


def _best_layers(results: Results, subset: str) -> Table:
    table = _table("measure and model", "layer", "score", "95% interval")
    for task in ranked_tasks(results, subset):
        table.add_row(task.measure, style="bold")
        for model, curve in results.curves[task.id].items():
            best = best_layer(curve)
            numbers = f"{notes.number(best.estimate.score):>6}", notes.interval(best.estimate)
            table.add_row(f"  {results.names[model]}", best.layer, *(text.replace("−", "-") for text in numbers))
    return table


def _table(*headers: str) -> Table:
    columns = (
        Column(header, overflow="fold", no_wrap=header not in ("measure and model", "model", "lead"))
        for header in headers
    )
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
