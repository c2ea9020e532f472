"""`sslnl cite`."""

from pathlib import Path

from sslnl.api.arguments import Name
from sslnl.results.credits import works_behind
from sslnl.results.files import load_results
from sslnl.util.citations import GENDER_LANGUAGE, SOFTWARE, SSL_NL, SSL_NL_DATA, WAV2VEC2_NL


def cite(results: Name | None = None) -> str:
    """BibTeX for the papers, the data, the model and this software.

    Args:
        results: A folder of results, to cite only what they used.
    """
    if results is None:
        works = [SSL_NL, GENDER_LANGUAGE, SSL_NL_DATA, WAV2VEC2_NL]
    else:
        works = [work for _, work in works_behind(load_results(Path(results).expanduser()))]
    return "\n\n".join(work.bibtex() for work in [*works, SOFTWARE]) + "\n"
