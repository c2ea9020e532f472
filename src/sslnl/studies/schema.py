"""What a stored results file must hold, so that a damaged one is refused when it is read and never fails later."""

from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from sslnl.results.records import Results
from sslnl.studies.registry import STUDIES


class _Source(BaseModel):
    name: str


class _Versions(BaseModel):
    sslnl: str
    torch: str
    transformers: str


class _Failure(BaseModel):
    model: str
    reason: str


class _Run(BaseModel):
    date: str
    options: dict[str, Any]
    versions: _Versions
    data: dict[str, Any] = {}
    sources: list[_Source] = []
    failed: list[_Failure] = []
    works: list[str] = []
    reproduces: str = ""
    swapped: list[str] = []


def checked_results(store: dict[str, Any]) -> Results:
    """Raises ValueError, KeyError or TypeError, naming what is amiss."""
    results = _validated(Results, {part.name: store[part.name] for part in fields(Results)}, "")
    _validated(dict[str, _Run], results.runs, "runs")
    for name, records in (("model", results.models), ("task", results.tasks)):
        _need(all(key == record.id for key, record in records.items()), f"a {name} has another's id")
    for key, task in results.tasks.items():
        study = STUDIES[task.study]
        _validated(study.conditions, study.conditions(**task.conditions), "conditions", strict=True)
        _need(task.counts.keys() >= set(study.counts), "a task lacks counts")
        details = study.measure(task).details
        scores = [score for curve in results.curves[key].values() for score in curve]
        _need(
            len({len(score.estimate.leave_one_out) for score in scores}) == 1, "a task's scores are not of its speakers"
        )
        for score in scores:
            _need(score.run in results.runs, "a score has no run")
            _validated(list[details.row if details else tuple[()]], score.details, "details")  # type: ignore[misc]
    for scatter in results.scatters:
        _validated(list[tuple[str, float, float]], scatter.points, "points")
    _need(all(skip.model in (None, *results.models) for skip in results.skipped), "a skipped score has no model")
    _need(bool(results.scores), "it has no scores")
    return results


def _validated(kind: Any, value: Any, name: str, *, strict: bool = False) -> Any:
    try:
        return _adapter(kind).validate_python(value, strict=strict)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'/'.join(map(str, [name, *first['loc']])).lstrip('/')}: {first['msg']}") from error


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _need(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
