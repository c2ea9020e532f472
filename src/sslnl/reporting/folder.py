"""Adding results to an output folder, and writing all its views."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path

from sslnl.reporting import figures, tables
from sslnl.reporting.page import report_page
from sslnl.results.files import STORE, load_results, save_results
from sslnl.results.merging import merged
from sslnl.results.records import Results
from sslnl.util.csv_files import write_csv
from sslnl.util.files import atomic, check_writable, locked, refuse_to_overwrite, write_text

REPORT = "report.html"
_ATTACHED = re.compile(r"[a-z]+-[\w.-]+-[0-9a-f]{8}\.csv", re.ASCII)


def earlier_results(folder: Path) -> Results:
    """The results in a folder. It is refused if it has none, but has other files under the names that we write."""
    check_writable(folder)
    if (folder / STORE).exists():
        return load_results(folder)
    refuse_to_overwrite(folder, ["scores.csv", "run.json", REPORT, *tables.COLUMNS, *figures.FILE_PATTERNS])
    return Results()


def attached_in(folder: Path, results: Results) -> dict[str, str]:
    """The files that these results name, as far as they are still in their folder."""
    names = {name for task in results.tasks.values() for name in task.sources.values() if _ATTACHED.fullmatch(name)}
    return {name: (folder / name).read_text("utf-8", "replace") for name in sorted(names) if (folder / name).is_file()}


def add_to_folder(folder: Path, new: Results, attached: Mapping[str, str]) -> Results:
    """Add results to those in the folder, write the tables, figures and page, and return them all.

    `attached` are the files that the new tasks name, such as a probe's sample. Each has a digest in its name.
    """
    with locked(folder):
        results = merged(earlier_results(folder), new)
        for name, text in attached.items():
            write_text(folder / name, text)
        save_results(folder, results)
        for name, table in tables.detail_tables(results).items():
            write_csv(folder / name, table)
        pictures = figures.pictures(results)
        for picture in itertools.chain(*pictures.values()):
            for suffix in picture.files.keys() - {"svg"}:  # that one goes into the page
                with atomic(folder / f"{picture.name}.{suffix}") as file:
                    file.write(picture.files[suffix])
        write_text(folder / REPORT, report_page(results, pictures))
    return results
