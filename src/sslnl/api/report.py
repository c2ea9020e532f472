"""`sslnl report`."""

from collections.abc import Iterable
from functools import reduce
from pathlib import Path

import pandas as pd

from sslnl.api.arguments import Name, paths
from sslnl.api.presenting import choice_of, millimetres
from sslnl.results.merging import merged, refuse_other_versions
from sslnl.studies.caveats import caveats
from sslnl.studies.folder import add_to_folder, attached_in, earlier_results, load_results
from sslnl.util.errors import SslnlError
from sslnl.util.progress import log


def report(
    *results: Name | Iterable[Name],
    out: Name,
    names: str | Iterable[str] | None = None,
    models: str | Iterable[str] | None = None,
    measures: str | Iterable[str] | None = None,
    subsets: str | Iterable[str] | None = None,
    width: str | float = "page",
) -> pd.DataFrame:
    """Merge earlier results, and draw them for a paper. Returns all rows of `scores.csv`.

    Where two folders hold the same score, the one named last counts. Scores on other sets, or with other
    options, stand apart under longer names. Scores on two versions of one set are refused.

    The other options choose what the page, the figures and the LaTeX show. The CSV files keep everything.

    Args:
        results: Folders that `score`, `abx`, `units`, `probe`, `similarity`, `wer` or `report` wrote.
        out: A folder for the merged results and a new report.
        names: Your own names for the models, in their order.
        models: Only these, in this order. The part of a name after its last slash will do.
        measures: Only these, in this order. A probe can be named by its target.
        subsets: Only these, in this order.
        width: Of the figures: `column` (80 mm), `page` (170 mm), or a number of mm.
    """
    choice, mm = choice_of(models, names, measures, subsets), millimetres(width)
    folders, target = paths(results), Path(out).expanduser()
    if not folders:
        raise SslnlError("Name at least one folder of results.")
    folders = [folder.parent if folder.is_file() else folder for folder in folders]
    parts = [(folder, load_results(folder)) for folder in folders]
    refuse_other_versions([(target, earlier_results(target)), *parts])
    attached: dict[str, str] = {}
    for folder, part in parts:
        if folder.resolve() != target.resolve():
            attached |= attached_in(folder, part)
    whole = add_to_folder(target, reduce(merged, (part for _, part in parts)), attached, choice, mm)
    shown = choice.of(whole)
    for model in shown.models if choice.names else ():
        log.warning(f"{whole.names[model]} is shown as {shown.names[model]}.")
    for note in caveats(shown):
        log.warning(note)
    return whole.table()
