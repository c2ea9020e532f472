"""`sslnl.plot`."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from sslnl.api.arguments import Listed, Name
from sslnl.api.presenting import choice_of, millimetres
from sslnl.reporting.drawing import finished
from sslnl.reporting.style import ONE_PAGE, styled
from sslnl.studies.folder import load_results
from sslnl.studies.from_table import results_of_table
from sslnl.studies.registry import reports_of
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some


def plot(
    results: Name | pd.DataFrame,
    *,
    names: Listed = None,
    models: Listed = None,
    measures: Listed = None,
    subsets: Listed = None,
    width: str | float = "page",
    study: str | None = None,
) -> Figure:
    """A study's main figure, as a matplotlib Figure to restyle and save. A notebook shows it.

    Args:
        results: A folder of results, or the DataFrame that a study returned, or some of its rows.
        names: As in `report`.
        models: As in `report`.
        measures: As in `report`.
        subsets: As in `report`.
        width: As in `report`. The figure is as tall as its panels need.
        study: Where the results hold several, such as `abx`. By default the first that has the `measures`.
    """
    choice, mm = choice_of(models, names, measures, subsets), millimetres(width)
    whole = results_of_table(results) if isinstance(results, pd.DataFrame) else load_results(Path(results).expanduser())
    reports = reports_of(choice.of(whole))
    wanted = [report for report in reports if study in (None, report.study)]
    wanted = wanted or [report for report in reports if study in report.made_by()]
    if not wanted:
        raise SslnlError(f"These results have no study {study}. Choose from {some(r.study for r in reports)}.")
    with styled(mm, ONE_PAGE):
        for report in wanted:
            for figure in report.main_figure():
                return finished(figure)
    raise SslnlError("These rows have only baselines, or lack what their figure needs. Give more of the table.")
