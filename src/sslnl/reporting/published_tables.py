"""A paper's tables, with the numbers of `reproduce` below the published ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sslnl.reporting.grids import Cell, Grid, cell_of
from sslnl.reporting.notes import model_at
from sslnl.reporting.wer_tables import sets_of
from sslnl.results.probe_terms import ALL, ALL_BUT, CORPUS, EACH, OTHERS
from sslnl.results.records import Results, Score
from sslnl.studies import published
from sslnl.studies.probes.findings import findings_of
from sslnl.util.wording import duration

Entry = tuple[str, str, str, Score]  # whose, row, column


def reproduced(results: Results) -> dict[str, list[str]]:
    """Each study that these results reproduce, with what was swapped in it."""
    return {run["reproduces"]: run["swapped"] for run in results.runs.values() if "reproduces" in run}


def published_grids(results: Results) -> list[Grid]:
    grids = []
    for study, swapped in reproduced(results).items():
        swapped = list(dict.fromkeys(swapped + ["data"] * _has_other_data(study, results)))
        hint = (
            f"This run differs from the paper ({', '.join(swapped)}), so the numbers are not expected to agree."
            if swapped
            else "The paper’s own samples and splits are not known, so expect numbers near its own, not the same."
        )
        tables = _of_ssl_nl(results.of("wer")) if study == "ssl-nl" else _of_gender_language(results)
        grids += [_beside(table, entries, hint) for table, entries in tables.items()]
    return grids


def _has_other_data(study: str, results: Results) -> bool:
    if study == "ssl-nl":
        return any(results.of("wer").tasks) and published.WER.columns[0] not in results.of("wer").subsets
    languages = {d for findings in findings_of(results) if findings.across == "language" for d in findings.domains}
    return languages != published.LEFT_OUT.rows.keys()


def _of_ssl_nl(results: Results) -> dict[published.Table, list[Entry]]:
    return {
        published.WER: [
            (
                "here",
                published.SSL_NL_MODELS.get(results.models[model].parent_name or "", results.names[model]),
                title.removesuffix("-nl"),
                score,
            )
            for title, task in sets_of(results).items()
            for model, (score,) in results.curves[task.id].items()
        ]
    }


def _of_gender_language(results: Results) -> dict[published.Table, list[Entry]]:
    tables: dict[published.Table, list[Entry]] = {
        table: []
        for table in (published.ONE_LANGUAGE, published.ONE_GENDER, published.LEFT_OUT, published.OTHER_CORPUS)
    }
    for findings in findings_of(results):
        experiment = findings.target, findings.across
        for (seconds, size, measure, train, test), task in findings.tasks.items():
            length, hours = findings.length_title(seconds), duration(task.conditions["train_hours"])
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
            scores = _chosen(results, task.id) if measure == "accuracy" else ()
            tables[table] += [(model_at(results, score), row, column, score) for score in scores]
    return tables


def _chosen(results: Results, task: str) -> Iterator[Score]:
    return (score for curve in results.curves[task].values() for score in curve if results.is_chosen(score))


def _beside(table: published.Table, entries: Iterable[Entry], hint: str) -> Grid:
    cells: dict[tuple[str, str], dict[str, Cell]] = defaultdict(dict)
    for row, values in table.rows.items():
        cells["published", row] = {
            column: Cell(f"{value:.1f}") for column, value in zip(table.columns, values, strict=True)
        }
    for whose, row, column, score in sorted(entries, key=lambda entry: entry[0]):
        cells[whose, row][column] = cell_of(score.estimate)
    columns = list(dict.fromkeys(column for own in cells.values() for column in own))
    rows = [(list(names), [own.get(column, Cell("")) for column in columns]) for names, own in cells.items()]
    return Grid(
        f"{table.title}, in %", hint, ["From", table.corner], [("", column) for column in columns], rows, warns=True
    )
