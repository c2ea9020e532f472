"""Adding results to an output folder, and writing all its views."""

from pathlib import Path

from filelock import FileLock

from sslnl.core.csv_files import write_csv
from sslnl.core.files import LOCK, atomic, refuse_to_overwrite, write_text
from sslnl.core.results import Results
from sslnl.core.results_files import STORE, load_results, save_results
from sslnl.reporting import figures, tables
from sslnl.reporting.page import report_page

REPORT = "report.html"


def earlier_results(folder: Path) -> Results:
    """The results in a folder. It is refused if it has none, but has other files under the names that we write."""
    if (folder / STORE).exists():
        return load_results(folder)
    refuse_to_overwrite(folder, ["scores.csv", "run.json", REPORT, *tables.COLUMNS, *figures.FILE_PATTERNS])
    return Results()


def add_to_folder(folder: Path, new: Results) -> Results:
    """Add results to those in the folder, write the tables, figures and page, and return them all."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        results = earlier_results(folder).updated(new)
        save_results(folder, results)
        for name, table in tables.detail_tables(results).items():
            write_csv(folder / name, table)
        pictures = figures.pictures(results)
        for picture in pictures:
            for suffix in picture.files.keys() - {"svg"}:  # that one goes into the page
                with atomic(folder / f"{picture.name}.{suffix}") as file:
                    file.write(picture.files[suffix])
        write_text(folder / REPORT, report_page(results, pictures))
    return results
