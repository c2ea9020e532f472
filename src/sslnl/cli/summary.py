"""The summary of a results folder in the terminal."""

import itertools
from pathlib import Path

from rich.table import Table

from sslnl.cli.terminal import console, plain_table
from sslnl.reporting import notes
from sslnl.reporting.folder import REPORT
from sslnl.reporting.grids import Grid
from sslnl.reporting.probe_tables import chosen_layers, grids
from sslnl.reporting.published_tables import published_grids
from sslnl.reporting.wer_tables import wer_grids
from sslnl.results.comparisons import best_layer, ranked_tasks, rankings, thinned
from sslnl.results.files import load_results
from sslnl.results.records import Results
from sslnl.studies.probes.findings import findings_of
from sslnl.util.wording import count


def print_summary(folder: Path, command: str) -> None:
    """The part that the command adds to; after `report`, all."""
    results = load_results(folder)
    if command in ("score", "report"):
        _print_layerwise(results.of("score"))
    if command in ("probe", "report"):
        latest = {score.task for score in results.scores if command == "report" or score.run == [*results.runs][-1]}
        for findings in findings_of(thinned(results)):
            for model in findings.models if any(task.id in latest for task in findings.tasks.values()) else ():
                console.print(f"\n{findings.title}, in %. {chosen_layers(findings, model)}", style="bold")
                for grid in grids(findings, model):
                    _print_grid(grid)
    for grid in wer_grids(results.of("wer")) if command in ("wer", "report") else ():
        _print_grid(grid)
    for grid in published_grids(results) if command == "reproduce" else ():
        _print_grid(grid)
    console.print(f"\nReport: {(folder / REPORT).absolute()}", soft_wrap=True)


def _print_grid(grid: Grid) -> None:
    """A few columns at a time, and only those under one header, so that no number is cut off."""
    groups = [list(own) for _, own in itertools.groupby(range(len(grid.columns)), lambda i: grid.columns[i][0])]
    for places in (own[start : start + 3] for own in groups for start in range(0, len(own), 3)):
        rows = [
            (names, own)
            for names, cells in grid.rows
            for own in [[cells[i] for i in places]]
            if any(c.value for c in own)
        ]
        if rows and grid.in_terminal:
            console.print("\n" + ", ".join(filter(None, [grid.title, grid.columns[places[0]][0]])))
            table = plain_table(*map(str.lower, grid.corner), *(grid.columns[i][1] for i in places))
            for names, cells in rows:
                table.add_row(
                    *names, *(f"{c.value}{'*' * c.clear}\n{c.interval}".strip().replace("−", "-") for c in cells)
                )
            console.print(table)
            if grid.warns:
                console.print(grid.hint)
            if any(cell.clear for _, cells in rows for cell in cells):
                console.print("* Its 95% interval lies above zero.")


def _print_layerwise(results: Results) -> None:
    shown = thinned(results)
    for subset in shown.subsets:
        console.print(f"\n{notes.subset_title(results, subset)}: each model's best layer", style="bold")
        console.print(_best_layers(shown, subset))
        if leads := rankings(results, subset):
            console.print("\nHighest, with each speaker scored at the layer that is best without them", style="bold")
            table = plain_table("measure", "model", "lead")
            for ranking in leads:
                table.add_row(ranking.task.measure, results.names[ranking.leader], notes.verdict(results, ranking))
            console.print(table)
    if hidden := len(results.models) - len(shown.models):
        console.print(f"\nThe best layers of {count(hidden, 'more checkpoint')} are in the report.")


def _best_layers(results: Results, subset: str) -> Table:
    table = plain_table("measure and model", "layer", "score", "95% interval")
    for task in ranked_tasks(results, subset):
        table.add_row(task.measure, style="bold")
        for model, curve in results.curves[task.id].items():
            best = best_layer(curve)
            numbers = f"{notes.number(best.estimate.score):>6}", notes.interval(best.estimate)
            table.add_row(f"  {results.names[model]}", best.layer, *(text.replace("−", "-") for text in numbers))
            if balanced := best.estimate.balanced:
                table.add_row("    balanced over the labels", "", f"{balanced.score:>6.3f}", notes.interval(balanced))
    return table
