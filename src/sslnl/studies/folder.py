"""A results folder: reading it, adding to it, and writing all its views."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from sslnl.reporting.csv_tables import csv_columns, csv_tables
from sslnl.reporting.latex import MARK
from sslnl.reporting.page import FINDINGS, TABLES, report_files
from sslnl.reporting.report import Picture, Report
from sslnl.reporting.style import WIDTHS, styled
from sslnl.results.choosing import ALL, Choice
from sslnl.results.files import FORMAT_VERSION, STORE, save_results, upgraded, with_new_names
from sslnl.results.merging import merged
from sslnl.results.records import Results
from sslnl.studies.caveats import caveats
from sslnl.studies.published_tables import published_section
from sslnl.studies.registry import STUDIES, reports_of
from sslnl.util.csv_files import write_csv
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import atomic, check_writable, locked, refuse_to_overwrite, write_text
from sslnl.util.progress import log
from sslnl.util.records import damaged, read_record

REPORT = "report.html"
_ATTACHED = re.compile(r"[a-z]+-[\w.-]+-[0-9a-f]{8}\.(csv|item)", re.ASCII)
_LINKED = re.compile(r"[\w.-]+\.(csv|json|item)", re.ASCII)
_REMEDY = "Score again into another folder; what is in the cache is not computed twice."


def load_results(folder: Path) -> Results:
    path = folder / STORE
    if not path.is_file():
        names = dict.fromkeys(command for study in STUDIES.values() for command in study.made_by())
        commands = ", ".join(f"`sslnl {name}`" for name in names)
        raise SslnlError(f"{folder} has no {STORE}. Give a folder that {commands} or `sslnl report` wrote.")
    from sslnl.studies.schema import checked_results  # pydantic is slow to import

    store = read_record(path, _REMEDY)
    try:
        if store["format_version"] == FORMAT_VERSION:
            return checked_results(store)
        return upgraded(checked_results(with_new_names(store)))
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(path, first_line(error), _REMEDY) from error


def earlier_results(folder: Path) -> Results:
    """The results in a folder. It is refused if it has none, but has other files under the names that we write."""
    check_writable(folder)
    if (folder / STORE).exists():
        return load_results(folder)
    figures = [pattern for study in STUDIES.values() for pattern in (f"{study.study}-*.p[dn][fg]", *study.figure_files)]
    refuse_to_overwrite(folder, ["scores.csv", *other_views(), "layers.png", "layers.pdf", *figures])
    return Results()


def other_views() -> list[str]:
    """The files that are written from the store, besides scores.csv and the figures."""
    return ["run.json", REPORT, *csv_columns(STUDIES.values())]


def attached_in(folder: Path, results: Results) -> dict[str, str]:
    """The files that these results name, as far as they are still in their folder."""
    names = {name for task in results.tasks.values() for name in task.sources.values() if _ATTACHED.fullmatch(name)}
    return {name: (folder / name).read_text("utf-8", "replace") for name in sorted(names) if (folder / name).is_file()}


def add_to_folder(
    folder: Path, new: Results, attached: Mapping[str, str], choice: Choice = ALL, width: float = WIDTHS["page"]
) -> Results:
    """Add results to those in the folder, write the tables, figures and page, and return them all.

    `attached` are the files that the new tasks name, such as a probe's sample. Each has a digest in its name. `choice`
    and `width`, in mm, are for the page, the figures and the LaTeX. The store and the CSV files hold everything.
    """
    with locked(folder):
        results = merged(earlier_results(folder), new)
        shown = choice.of(results)
        for name, text in attached.items():
            write_text(folder / name, text)
        save_results(folder, results)
        reports = reports_of(results)
        for name, table in csv_tables(results, reports).items():
            write_csv(folder / name, table)
        reports = reports if shown is results else reports_of(shown)
        pictures = draw_pictures(reports, width)
        for picture in itertools.chain(*pictures.values()):
            for suffix, content in picture.files.items():
                with atomic(folder / f"{picture.name}.{suffix}") as file:
                    file.write(content)
        beside = [path.name for path in folder.iterdir() if _LINKED.fullmatch(path.name)]
        page, latex = report_files(shown, reports, pictures, published_section(shown), caveats(shown), beside)
        write_text(folder / REPORT, page)
        _write_latex(folder, latex)
    return results


def _write_latex(folder: Path, files: Mapping[str, str]) -> None:
    """Those of an earlier run go, so that none is out of date. A file without sslnl's mark is the user's, and stays."""
    earlier = [path for pattern in (FINDINGS, f"{TABLES}/*.tex") for path in folder.glob(pattern) if path.is_file()]
    ours = {path for path in earlier if path.read_bytes().startswith(MARK.encode())}
    for name, text in files.items():
        if (path := folder / name) in ours or not (path.exists() or path.parent.is_file()):
            write_text(path, text)
        else:
            log.warning(f"{name} was not written, since a file of yours is in its way.")
    for path in ours - {folder / name for name in files}:
        path.unlink()


def draw_pictures(reports: Sequence[Report], width: float) -> dict[str, list[Picture]]:
    """By study."""
    pictures: dict[str, list[Picture]] = {report.study: [] for report in reports}
    is_first = True
    with styled(width):
        for report in reports:
            if overview := report.overview():
                name, is_first = "layers" if is_first else f"{report.study}-layers", False
                pictures[report.study].append(Picture(name, *overview, report.main_figure()))
            pictures[report.study] += (picture for picture in report.pictures() if picture.svgs)
    return pictures
