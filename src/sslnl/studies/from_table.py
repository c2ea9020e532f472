"""A table of scores back to results, as far as a figure needs them."""

import re
from collections import defaultdict
from typing import Any

import pandas as pd

from sslnl.encoders.model_record import UNTRAINED, ModelRecord
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.measures import WITHIN
from sslnl.reporting.report import Report
from sslnl.results.records import COLUMNS, Results, Score, TaskRecord
from sslnl.studies.registry import STUDIES
from sslnl.studies.similarity.scoring import MEAN_CKA
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest
from sslnl.util.wording import some

_OF_PAIRS = {"model_a": "model", "layer_a": "layer", "model_b": "other_model"}


def results_of_table(table: pd.DataFrame) -> Results:
    """From rows of scores.csv or similarity.csv. A model is taken to be as deep as its deepest layer there."""
    if {*_OF_PAIRS, "layer_b", "cka", "subset"} <= set(table):
        table = _as_scores(table)
    if missing := [name for name in COLUMNS[:5] if name not in table]:
        raise SslnlError(f"The table has no column {some(missing)}. Give what a study returned, or a results folder.")
    if (table := table.dropna(subset="score")).empty:
        raise SslnlError("The table has no scores. Check its filter.")
    conditions = {name for report in STUDIES.values() for name in report.conditions._fields} & set(table)
    tasks, scores, layers = {}, {}, defaultdict(list)
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        task = _task(row, conditions)
        model, layer = str(row["model"]), str(row["layer"] or "")
        if (model, task.id, layer) in scores:
            raise SslnlError(
                f"The table has {task.measure} twice for {model} at {layer}. Name each model or subset apart."
            )
        estimate = Estimate(row["score"], row.get("ci_low"), row.get("ci_high"), 0, {}, row.get("chance"))
        scores[model, task.id, layer] = Score(model, task.id, "", layer, estimate, row.get("details") or [])
        tasks[task.id] = task
        layers[model].append(layer)
    models = {
        name: ModelRecord(
            name,
            name,
            "mfcc" if of_model[0] == "mfcc" else "",
            _stack(of_model),
            untrained_seed=0 if name.startswith(UNTRAINED) else None,
        )
        for name, of_model in layers.items()
    }
    return Results(models=models, tasks=tasks, scores=list(scores.values()))


def _as_scores(pairs: pd.DataFrame) -> pd.DataFrame:
    rows = pairs.rename(columns=_OF_PAIRS).assign(
        details=list(map(list, zip(pairs["layer_b"], pairs["cka"], strict=True)))
    )
    groups = rows.groupby(["subset", *_OF_PAIRS.values()], sort=False, as_index=False)
    return groups.agg(score=("cka", "mean"), details=("details", list)).assign(measure=MEAN_CKA)


def _task(row: dict[str, Any], conditions: set[str]) -> TaskRecord:
    """Of the studies that have the row's measure and conditions, it is of the one with the fewest conditions."""
    measure, given = str(row["measure"]), {name for name in conditions if row[name] not in (None, "")}

    def required(report: type[Report]) -> set[str]:
        return set(report.conditions._fields) - report.conditions._field_defaults.keys()

    fitting = [
        report
        for report in STUDIES.values()
        if measure.removesuffix(WITHIN) in report.measures
        and required(report) <= conditions
        and given <= set(report.conditions._fields)
    ]
    if not fitting:
        raise SslnlError(f"No study has the measure {measure} with these columns. Keep all the columns of the table.")
    report = min(fitting, key=lambda report: len(report.conditions._fields))
    values = {name: row[name] or "" for name in report.conditions._fields if name in given | required(report)}
    return TaskRecord(
        id=digest(str(row["subset"]), measure, values),
        subset=str(row["subset"]),
        measure=measure,
        data="",
        synthetic=False,
        digests={},
        sources={},
        counts=dict.fromkeys(report.counts, 0),
        unit="recording" if measure.endswith(WITHIN) else "speaker",
        notes=[],
        study=report.study,
        conditions=values,
    )


def _stack(layers: list[str]) -> list[str]:
    """In the model's order, with the blocks that lie below those given."""
    blocks = [int(layer[1:]) for layer in layers if re.fullmatch(r"T\d{1,3}", layer)]
    stack = ["CNN", "embeds", *(f"T{number}" for number in range(1, max(blocks) + 1))] if blocks else []
    return list(filter(None, dict.fromkeys([*stack, *layers])))
