"""The summary of a results folder in the terminal."""

import itertools
from pathlib import Path

from sslnl.cli.terminal import console, plain_table
from sslnl.reporting.tables import Cell, Table
from sslnl.results.choosing import ALL, Choice
from sslnl.studies.folder import REPORT, load_results
from sslnl.studies.published_tables import published_tables
from sslnl.studies.registry import reports_of

_COLUMNS_AT_A_TIME = 3


def print_summary(folder: Path, command: str, choice: Choice = ALL) -> None:
    """The part that the command adds to; after `report`, all."""
    results = choice.of(load_results(folder))
    new_tasks = {score.task for score in results.scores if command == "report" or score.run == [*results.runs][-1]}
    reports = [report for report in reports_of(results) if command in (*report.made_by(), "report")]
    reports = [report for report in reports if new_tasks & report.results.tasks.keys()] or reports
    parts = [part for report in reports for part in report.summary(new_tasks)]
    if command == "reproduce":
        parts += published_tables(results)
    for part in parts:
        if isinstance(part, str):
            console.print(f"\n{part}", style="bold")
        else:
            _print_table(part)
    console.print(f"\nReport: {(folder / REPORT).absolute()}", soft_wrap=True)


def _print_table(table: Table) -> None:
    """A few columns at a time, and only those of one group, so that no number is cut off."""
    groups = dict(enumerate(table.groups, start=table.n_names))
    for group, members in itertools.groupby(range(table.n_names, len(table.headers)), groups.get):
        columns = list(members)
        for start in range(0, len(columns), _COLUMNS_AT_A_TIME):
            _print_columns(table, columns[start : start + _COLUMNS_AT_A_TIME], group)


def _print_columns(table: Table, columns: list[int], group: str | None) -> None:
    """A row that has only names is a heading."""
    n, has_clear, heading = table.n_names, False, None
    of_names = table.headers[1 if table.headed else 0 : n]
    printed = plain_table(*map(str.lower, of_names), *(table.headers[i] for i in columns), right=table.right)
    for row in table.cells():
        names, cells = [cell.value for cell in row[:n]], [row[i] for i in columns if i < len(row)]
        if not cells or any(cell.value for cell in cells):
            if table.headed and heading != (heading := names.pop(0)):
                printed.add_row(heading, style="bold")
            printed.add_row(*names, *map(_text, cells), style="" if cells else "bold")
            has_clear |= any(cell.clear for cell in cells)
    if not printed.rows:
        return
    if table.title:
        console.print(f"\n{table.title}, {group}" if group else f"\n{table.title}")
    console.print(printed)
    if table.warns:
        console.print(table.hint)
    if has_clear:
        console.print("* Its 95% interval does not include zero.")


def _text(cell: Cell) -> str:
    return f"{cell.value}{'*' if cell.clear else ''}\n{cell.interval}".strip().replace("−", "-")
