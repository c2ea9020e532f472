"""A paper's tables, with the numbers of `reproduce` below the published ones."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

from sslnl.reporting.notes import model_at
from sslnl.reporting.report import Section
from sslnl.reporting.tables import Cell, Table, cell_of, percent
from sslnl.results.probe_terms import ALL, ALL_BUT, CORPUS, EACH, OTHERS, ProbeConditions
from sslnl.results.records import Results, Score
from sslnl.studies import published
from sslnl.studies.asr.report import WerReport
from sslnl.studies.probes.findings import findings_of
from sslnl.util.wording import duration

Entry = tuple[str, str, str, Score]  # whose, row, column


_SOURCES = {
    "ssl-nl": "From de Heer Kloots et al. (2025). The values of their Figure 2 are not printed: compare it by eye with "
    "the scores by layer above.",
    "gender-language": "From Guillaume et al. (2024), for XLSR-53 at layer 21 on Common Voice 15 in English, Spanish, "
    "French, Luganda and Swahili. The values of their Table 1 are not known to sslnl.",
}


def published_section(results: Results) -> Section | None:
    if not (papers := _reproduced(results)):
        return None
    hint = " ".join(source for paper, source in _SOURCES.items() if paper in papers)
    return Section("Beside the published values", {"": published_tables(results)}, hint)


def _reproduced(results: Results) -> dict[str, list[str]]:
    """Each paper that these results reproduce, with what was swapped in it."""
    return {run["reproduces"]: run["swapped"] for run in results.runs.values() if "reproduces" in run}


def published_tables(results: Results) -> list[Table]:
    tables = []
    for paper, swapped in _reproduced(results).items():
        entries, has_other_data = _of_ssl_nl(results) if paper == "ssl-nl" else _of_gender_language(results.of("probe"))
        if has_other_data and "data" not in swapped:
            swapped = [*swapped, "data"]
        hint = (
            f"This run differs from the paper ({', '.join(swapped)}), so the numbers are not expected to agree."
            if swapped
            else "The paper’s own samples and splits are not known, so expect numbers near its own, not the same."
        )
        tables += [_beside(table, entries[table], hint) for table in entries]
    return tables


def _of_ssl_nl(results: Results) -> tuple[dict[published.Table, list[Entry]], bool]:
    """Each table's entries, and whether the data are not the paper's."""
    report, entries = WerReport(results), []
    for title, score in report.word_error_rates():
        name = published.SSL_NL_MODELS.get(results.models[score.model].parent_name or "", results.names[score.model])
        entries.append(("here", name, title.removesuffix("-nl"), score))
    subsets = report.results.subsets
    return {published.WER: entries}, bool(subsets) and published.WER.columns[0] not in subsets


def _of_gender_language(results: Results) -> tuple[dict[published.Table, list[Entry]], bool]:
    tables: dict[published.Table, list[Entry]] = {
        table: []
        for table in (published.ONE_LANGUAGE, published.ONE_GENDER, published.LEFT_OUT, published.OTHER_CORPUS)
    }
    for findings in findings_of(results):
        experiment = findings.target, findings.across
        for (seconds, size, (measure, train, test)), task in findings.tasks.items():
            length, hours = findings.length_title(seconds), duration(ProbeConditions(**task.conditions).train_hours)
            of_gender, largest = experiment == ("gender", "language"), size == findings.sizes(seconds)[-1]
            if of_gender and (train, test) == (EACH, OTHERS):
                table, row, column = published.ONE_LANGUAGE, hours, length
            elif of_gender and largest and train.startswith(ALL_BUT):
                table, row, column = published.LEFT_OUT, test, length
            elif of_gender and largest and train == ALL and test.startswith(CORPUS):
                table, row, column = published.OTHER_CORPUS, test.removeprefix(CORPUS), length
            elif experiment == ("language", "gender") and {train, test} <= set(findings.domains):
                table, row, column = published.ONE_GENDER, f"{train}, {hours}", f"{length}, {test}"
            else:
                continue
            for score in itertools.chain(*results.curves[task.id].values()):
                if measure == "accuracy" and results.is_chosen(score):
                    tables[table].append((model_at(results, score), row, column, score))
    languages = {d for findings in findings_of(results) if findings.across == "language" for d in findings.domains}
    return tables, languages != published.LEFT_OUT.rows.keys()


def _beside(table: published.Table, entries: Iterable[Entry], hint: str) -> Table:
    cells: dict[tuple[str, str], dict[str, Cell]] = defaultdict(dict)
    for row, values in table.rows.items():
        cells["published", row] = {
            column: Cell(f"{value:.1f}") for column, value in zip(table.columns, values, strict=True)
        }
    for whose, row, column, score in sorted(entries, key=lambda entry: entry[0]):
        cells[whose, row][column] = cell_of(score.estimate, percent)
    columns = list(dict.fromkeys(column for by_column in cells.values() for column in by_column))
    rows = [[*names, *(by_column.get(column, "") for column in columns)] for names, by_column in cells.items()]
    return Table(["From", table.corner, *columns], rows, f"{table.title}, in %", hint, n_names=2, warns=True)
