"""The summary of a results folder in the terminal."""

from pathlib import Path

from rich.table import Table

from sslnl.cli.terminal import console, plain_table
from sslnl.core.results import Results
from sslnl.core.results_files import load_results
from sslnl.core.wording import count
from sslnl.reporting import notes
from sslnl.reporting.folder import REPORT
from sslnl.studies.comparisons import best_layer, ranked_tasks, rankings, thinned


def print_summary(folder: Path) -> None:
    results = load_results(folder)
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
    console.print(f"\nReport: {(folder / REPORT).absolute()}", soft_wrap=True)


def _best_layers(results: Results, subset: str) -> Table:
    table = plain_table("measure and model", "layer", "score", "95% interval")
    for task in ranked_tasks(results, subset):
        table.add_row(task.measure, style="bold")
        for model, curve in results.curves[task.id].items():
            best = best_layer(curve)
            numbers = f"{notes.number(best.estimate.score):>6}", notes.interval(best.estimate)
            table.add_row(f"  {results.names[model]}", best.layer, *(text.replace("−", "-") for text in numbers))
    return table
