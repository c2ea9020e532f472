"""The report: one self-contained HTML page."""

import base64
from collections import defaultdict
from functools import partial
from typing import Any

from sslnl.evaluate_metrics.measures import measure_of
from sslnl.reporting import notes
from sslnl.reporting.figures import Picture
from sslnl.reporting.phone_figures import at_best_layers, phone_task
from sslnl.reporting.probe_tables import chosen_layers, comparison, grids
from sslnl.reporting.published_tables import published_grids, reproduced
from sslnl.reporting.wer_tables import all_sets, commonest_errors, wer_grids
from sslnl.results.comparisons import best_layer, ranked_tasks, rankings, thinned
from sslnl.results.credits import works_behind
from sslnl.results.probe_terms import GENDER
from sslnl.results.records import Results, Score
from sslnl.studies.probes.findings import findings_of
from sslnl.util.local_paths import without_paths
from sslnl.util.templates import template
from sslnl.util.wording import count, duration

_CONFUSIONS_LISTED = 8


def report_page(results: Results, pictures: dict[str, list[Picture]]) -> str:
    page = template(
        "sslnl.reporting",
        "report.html.jinja",
        number=notes.number,
        interval=notes.interval,
        task_title=notes.task_title,
        model_at=partial(notes.model_at, results),
        counted=count,
        duration=duration,
        best_layer=best_layer,
        base64=lambda data: base64.b64encode(data).decode(),
    )
    layerwise, banners = results.of("score"), notes.synthetic(results)
    methods = defaultdict(list)
    for measure in dict.fromkeys(measure_of(layerwise.tasks[task].measure) for task in layerwise.curves):
        methods[measure.definition].append(measure)
    return page.render(
        results=results,
        layerwise=layerwise,
        data=[notes.subset_title(results, subset) for subset in results.subsets],
        subsets=_subsets(layerwise),
        probes=_probes(thinned(results.of("probe"))),
        wer=_transcription(results.of("wer")),
        published=published_grids(results),
        reproduced=reproduced(results),
        gender=GENDER,
        pictures=pictures,
        banners=banners,
        notes=[without_paths(note) for note in notes.caveats(results) if note not in banners],
        methods=methods.values(),
        works=works_behind(results),
    )


def _transcription(results: Results) -> dict[str, Any] | None:
    parts = {"grids": wer_grids(results), "errors": list(commonest_errors(results)), "sets": all_sets(results)}
    return parts if results.scores else None


def _probes(results: Results) -> list[dict[str, Any]]:
    return [
        {
            "findings": findings,
            "has_gender": any(
                "gender" in t.sources.get("balanced in", "").split(", ") for t in findings.tasks.values()
            ),
            "comparison": comparison(findings),
            "models": [(chosen_layers(findings, model), list(grids(findings, model))) for model in findings.models],
        }
        for findings in findings_of(results)
    ]


def _subsets(results: Results) -> list[dict[str, Any]]:
    shown = thinned(results)
    return [
        {
            "name": subset,
            "title": notes.subset_title(results, subset),
            "tasks": tasks,
            "ranked": ranked_tasks(results, subset),
            "models": [model for model in results.models if any(model in results.curves[task.id] for task in tasks)],
            "rankings": [(ranking, notes.verdict(results, ranking)) for ranking in rankings(results, subset)],
            "confusions": _commonest_confusions(shown, subset) if subset in shown.subsets else [],
        }
        for subset, tasks in results.subsets.items()
    ]


def _commonest_confusions(results: Results, subset: str) -> list[tuple[Score, list[list[object]]]]:
    task = phone_task(results, subset, "probe")
    return [
        (
            score,
            sorted((row for row in score.details if row[0] != row[1]), key=lambda row: -row[2])[:_CONFUSIONS_LISTED],
        )
        for score in (at_best_layers(results, task) if task else [])
    ]
