"""The CSV files beside scores.csv."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import difference
from sslnl.reporting.report import Report
from sslnl.results.comparisons import between_layers, layer_differences
from sslnl.results.records import NO_LAYER, Results, Score

_OF_A_SCORE = ["model", "subset", "measure", "layer"]
_OF_A_DIFFERENCE = ["difference", "ci_low", "ci_high", "n_speakers"]
_OF_A_COMPARISON = ["layer_a", "score_a", "layer_b", "score_b", "p", "p_holm"]
_EFFECTS, _LAYERS = "effects.csv", "layer_differences.csv"
_MOST_PAIRS = 200_000  # of layers; past that, only neighbours and those with the best layer
_COLUMNS = {
    "leave_one_out.csv": [*_OF_A_SCORE, "speaker_left_out", "score"],
    "differences.csv": ["subset", "measure", "model_a", "layer_a", "model_b", "layer_b", *_OF_A_DIFFERENCE],
    "comparisons.csv": ["subset", "measure", "model_a", "model_b", *_OF_A_DIFFERENCE, *_OF_A_COMPARISON],
    _LAYERS: ["subset", "measure", "model", "layer_a", "layer_b", *_OF_A_DIFFERENCE],
    _EFFECTS: ["subset", "measure", "model", "layer", "effect", *_OF_A_DIFFERENCE],
}


def csv_columns(studies: Iterable[type[Report] | Report]) -> dict[str, list[str]]:
    """By file, for all that these studies may write."""
    details = (measure.details for study in studies for measure in study.measures.values() if measure.details)
    return _COLUMNS | {one.file: [*_OF_A_SCORE, *one.row._fields] for one in details}


def csv_tables(results: Results, reports: Sequence[Report]) -> dict[str, pd.DataFrame]:
    """Each with the columns of its scores' conditions."""
    names, columns, report_of = results.names, csv_columns(reports), {report.study: report for report in reports}
    rows: dict[str, list[tuple[Score, tuple[Any, ...]]]] = {file: [] for file in columns}

    def add_difference(file: str, score: Score, between: Sequence[str], estimate: Estimate, *more: Any) -> None:
        task, numbers = results.tasks[score.task], (estimate.score, estimate.ci_low, estimate.ci_high)
        rows[file].append((score, (task.subset, task.measure, *between, *numbers, estimate.n_speakers, *more)))

    for score in results.in_order():
        task = results.tasks[score.task]
        of_score = names[score.model], task.subset, task.measure, score.layer
        rows["leave_one_out.csv"] += [(score, (*of_score, *pair)) for pair in score.estimate.leave_one_out.items()]
        if details := report_of[task.study].measure(task).details:
            rows[details.file] += [(score, (*of_score, *row)) for row in score.details]
    for a, b, estimate in layer_differences(results.only([s for s in results.scores if s.estimate.leave_one_out])):
        add_difference("differences.csv", a, [names[a.model], a.layer, names[b.model], b.layer], estimate)
    rankings = [report.rank(task) for report in reports for task in report.ranked_tasks()]
    n_pairs = sum(len(curve) ** 2 // 2 for ranking in rankings for curve in results.curves[ranking.task.id].values())
    for ranking in rankings:
        for pair, (estimate, *p_values) in ranking.comparisons.items():
            a, b = map(ranking.at_best_layer.__getitem__, pair)
            at = a.layer, a.estimate.score, b.layer, b.estimate.score
            add_difference("comparisons.csv", a, [names[model] for model in pair], estimate, *at, *p_values)
        for model, best in ranking.at_best_layer.items():
            curve, head = (
                results.curves[ranking.task.id][model],
                (ranking.task.subset, ranking.task.measure, names[model]),
            )
            for a, b, *numbers in between_layers(curve, curve.index(best) if n_pairs > _MOST_PAIRS else None):
                rows[_LAYERS].append((a, (*head, a.layer, b.layer, *numbers, a.estimate.n_speakers)))
    for report in reports:
        for effect in report.effects():
            for a in itertools.chain(*results.curves[effect.a.id].values()):
                if other := report.counterpart(a, effect.b):
                    add_difference(
                        _EFFECTS, a, [names[a.model], a.layer, effect.name], difference(a.estimate, other.estimate)
                    )

    always = {file for report in reports if report.writes_empty_csv for file in csv_columns([report])} - {_EFFECTS}
    tables = {}
    for file in (file for file in columns if rows[file] or file in always):
        scores = [score for score, _ in rows[file]]
        table = pd.DataFrame([row for _, row in rows[file]], columns=columns[file])
        if file not in _COLUMNS and {score.layer for score in scores} == {NO_LAYER}:  # details of whole models
            table = table.drop(columns=["measure", "layer"])
        tables[file] = table.join(results.conditions(scores))
    return tables | {file: table for report in reports for file, table in report.csv_tables().items()}
