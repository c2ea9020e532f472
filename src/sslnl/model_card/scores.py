"""What results say of one model, or of one set."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from sslnl.encoders.precision import at_precision
from sslnl.model_card.anonymous import anonymous_results
from sslnl.model_card.pages import as_text
from sslnl.reporting.drawing import as_bytes, finished
from sslnl.reporting.notes import subset_title
from sslnl.reporting.style import ONE_PAGE, styled
from sslnl.reporting.tables import Table, cell_of, number
from sslnl.results.merging import merged
from sslnl.results.records import Results, Score
from sslnl.studies.caveats import caveats
from sslnl.studies.folder import load_results
from sslnl.studies.registry import reports_of
from sslnl.util.errors import SslnlError
from sslnl.util.local_paths import without_paths
from sslnl.util.wording import count, some

# By header, the key in a row of `score_facts`.
_COLUMNS = {
    "data": "subset",
    "measure": "title",
    "layer": "layer",
    "score": "shown",
    "95% interval": "interval",
    "over": "over",
}


def with_bfloat16(folders: Sequence[Path], ids: Collection[str]) -> tuple[str, ...]:
    """These ids of a model and, for each that the results have only in bfloat16, that one."""
    scored = {model for folder in folders for model in load_results(folder).models}
    return (*ids, *(at_precision(model, "bfloat16") for model in ids if model not in scored))


def results_of_model(folders: Sequence[Path], ids: Collection[str], name: str) -> Results:
    """Its scores under this name, with those of the floors. A folder without any is refused."""
    parts = []
    for folder in folders:
        results = load_results(folder)
        tasks = {score.task for score in results.scores if score.model in ids}
        if not tasks:
            raise SslnlError(
                f"{folder} holds the results of other weights ({some(results.names.values(), 4)}). Score this model, "
                "and give that folder."
            )
        parts.append(
            _pruned(
                results,
                [s for s in results.scores if s.task in tasks and (s.model in ids or results.models[s.model].is_floor)],
            )
        )
    whole = anonymous_results(reduce(merged, parts, Results()))
    return replace(
        whole,
        models={key: replace(m, given_as=name, path=None) if key in ids else m for key, m in whole.models.items()},
    )


def languages_in(folders: Sequence[Path]) -> set[str]:
    """Those that models in these results were given. With each, a model has an id of its own."""
    return {model.language for folder in folders for model in load_results(folder).models.values() if model.language}


def results_of_set(folders: Sequence[Path], set_digest: str) -> Results:
    parts = []
    for folder in folders:
        results = load_results(folder)
        scores = [s for s in results.scores if results.runs.get(s.run, {}).get("data", {}).get("digest") == set_digest]
        if not scores:
            raise SslnlError(
                f"{folder} holds results on another set. Score some models on this one, and give that folder."
            )
        parts.append(_pruned(results, scores))
    return anonymous_results(reduce(merged, parts, Results()))


def score_facts(results: Results, ids: Collection[str] | None) -> dict[str, Any]:
    """The headline scores of these models, or of all, and the caveats."""
    shown = results if ids is None else results.only([score for score in results.scores if score.model in ids])
    rows = []
    for title, score in (headline for report in reports_of(shown) for headline in report.headlines()):
        task, cell = results.tasks[score.task], cell_of(score.estimate, number)
        rows.append({
            "model": results.names[score.model], "data": task.data, "subset": subset_title(results, task.subset),
            "synthetic": task.synthetic, "study": task.study, "split": task.conditions.get("split"),
            "measure": task.measure, "title": title, "layer": score.layer, "score": score.estimate.score,
            "shown": cell.value, "interval": cell.interval, "over": count(score.estimate.n_speakers, task.unit),
        })  # fmt: skip
    return {"rows": rows, "notes": without_paths(caveats(results)), "held_out": True, "anonymous": True}


def score_table(rows: Sequence[dict[str, Any]], *, with_models: bool) -> str:
    """The rows of `score_facts`, in Markdown."""
    keys = {"model": "model"} | _COLUMNS if with_models else _COLUMNS
    return _markdown(Table(list(keys), [[row[key] for key in keys.values()] for row in rows], right=["score"]))


def _markdown(table: Table) -> str:
    rule = "|".join("--:" if header in table.right else "---" for header in table.headers)
    rows = (f"| {' | '.join(as_text(cell.value) for cell in row)} |" for row in table.cells())
    return "\n".join([f"| {' | '.join(table.headers)} |", f"|{rule}|", *rows])


def figure_of(results: Results) -> bytes | None:
    with styled(height=ONE_PAGE):
        for report in reports_of(results):
            if report.overview():
                return as_bytes(finished(next(iter(report.main_figure()))), "png")
    return None


def _pruned(results: Results, scores: list[Score]) -> Results:
    part = results.only(scores)
    return replace(
        part,
        scatters=[scatter for scatter in part.scatters if scatter.model in part.models],
        skipped=[skip for skip in part.skipped if skip.model in (None, *part.models)],
    )
