"""`sslnl report`."""

from collections.abc import Iterable
from functools import reduce
from pathlib import Path

import pandas as pd

from sslnl.api.arguments import Name, paths
from sslnl.core.errors import SslnlError
from sslnl.core.progress import log
from sslnl.core.results import Results, refuse_mixed
from sslnl.core.results_files import load_results
from sslnl.reporting.folder import add_to_folder, attached_in, earlier_results
from sslnl.reporting.notes import caveats


def report(*results: Name | Iterable[Name], out: Name) -> pd.DataFrame:
    """Merge results folders into one comparison, with a new report. Returns all rows of `scores.csv`.

    Where two folders hold the same score, the one named last counts. Scores of one measure and
    subset that were made on different tokens, contrasts or word vectors are refused.
    """
    folders, target = paths(results), Path(out).expanduser()
    if not folders:
        raise SslnlError("Name at least one folder of results.")
    folders = [folder.parent if folder.is_file() else folder for folder in folders]
    parts = [(folder, load_results(folder)) for folder in folders]
    everything = [(target, earlier_results(target)), *parts]
    refuse_mixed((task, f"{model} (in {folder})") for folder, part in everything for task, model in part.used_tasks())
    attached = {
        name: table
        for part in parts
        if part[0].resolve() != target.resolve()
        for name, table in attached_in(*part).items()
    }
    merged = add_to_folder(target, reduce(Results.updated, (part for _, part in parts)), attached)
    for note in caveats(merged):
        log.warning(note)
    return merged.table()
