"""`sslnl cite`."""

from pathlib import Path

from sslnl.api.arguments import Name
from sslnl.results.credits import works_behind
from sslnl.studies.folder import load_results
from sslnl.util.citations import SOFTWARE, WORKS

_OF_THE_PAPERS = ("deheerkloots2025dutch", "guillaume2024gender", "deheerkloots2025data", "deheerkloots2025model")


def cite(results: Name | None = None) -> str:
    """BibTeX for the papers, the data, the model and this software.

    Args:
        results: A folder of results, to cite only what they used.
    """
    if results is None:
        works = [WORKS[key] for key in _OF_THE_PAPERS]
    else:
        works = [work for _, work in works_behind(load_results(Path(results).expanduser()))]
    return "\n\n".join(work.bibtex() for work in [*works, SOFTWARE]) + "\n"
