"""What a stored results file must hold, so that a damaged one is refused when it is read and never fails later."""

from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import BaseModel, PositiveInt, TypeAdapter, ValidationError

from sslnl.evaluate_metrics.measures import measure_of
from sslnl.results.records import Results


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
    reproduces: str = ""
    swapped: list[str] = []


_CONFUSION = tuple[str, str, PositiveInt]
_UTTERANCE = tuple[str, float | None, float | None, str, str, str, int, int, int, str]
# By measure, the type of a row of a score's details. Others have none.
_DETAILS = {
    "phone_abx": tuple[str, str, float], "phone_probe": _CONFUSION, "accuracy": _CONFUSION, "wer": _UTTERANCE,
    "cer": _UTTERANCE,
}  # fmt: skip
_CONDITIONS: dict[str, dict[str, Any]] = {
    "score": {},
    "probe": dict.fromkeys(("target", "across", "pooling", "train_domain", "test_domain"), str)
    | dict.fromkeys(("snippet_s", "size_hours", "train_hours"), int | float),
    "wer": {"split": str, "normaliser": str},
}
_COUNTS = {"score": ("tokens", "labels"), "probe": ("labels", "cells"), "wer": ("utterances", "words", "seconds")}


def checked_results(store: dict[str, Any]) -> Results:
    """Raises ValueError or KeyError, naming what is amiss."""
    results = _validated(Results, {part.name: store[part.name] for part in fields(Results)}, "")
    _validated(dict[str, _Run], results.runs, "runs")
    for name, records in (("model", results.models), ("task", results.tasks)):
        _need(all(key == record.id for key, record in records.items()), f"a {name} has another's id")
    for key, task in results.tasks.items():
        conditions = _CONDITIONS[task.study].items()
        _need(all(isinstance(task.conditions.get(name), kind) for name, kind in conditions), "a task lacks conditions")
        _need(task.counts.keys() >= set(_COUNTS[task.study]), "a task lacks counts")
        measure = measure_of(task.measure).name if task.study == "score" else task.measure
        scores = [score for curve in results.curves[key].values() for score in curve]
        _need(
            len({len(score.estimate.leave_one_out) for score in scores}) == 1, "a task's scores are not of its speakers"
        )
        for score in scores:
            _need(score.run in results.runs, "a score has no run")
            _validated(list[_DETAILS.get(measure, tuple[()])], score.details, "details")  # type: ignore[misc]
    for scatter in results.scatters:
        _validated(list[tuple[str, float, float]], scatter.points, "points")
    _need(all(gap.model in (None, *results.models) for gap in results.skipped), "a gap has no model")
    _need(bool(results.scores), "it has no scores")
    return results


def _validated(kind: Any, value: Any, name: str) -> Any:
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'/'.join(map(str, [name, *first['loc']])).lstrip('/')}: {first['msg']}") from error


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _need(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
