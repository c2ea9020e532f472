"""Models in turn. While one runs, the next is downloaded and the one before has its measures taken."""

import itertools
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import Thread
from typing import Any, NamedTuple

from sslnl.encoders.model_record import ModelRecord
from sslnl.models import Model
from sslnl.results.merging import merged
from sslnl.results.records import Results
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest
from sslnl.util.progress import in_background, log, progress_bar

type Started = Results | Callable[[], Results]  # the results, or what gives them without the model


@dataclass(frozen=True)
class Job:
    """One loading of a model, and all that is scored with it."""

    model: Model
    device: str | None
    seed: int = 0
    # Each takes the loaded model, its record and the run's id, with the description of that run.
    studies: list[tuple[Callable[[Any, ModelRecord, str], Started], dict[str, Any]]] = field(default_factory=list)


def run_in_turn(jobs: Sequence[Job], results: Results) -> tuple[Results, list[tuple[str, str]]]:
    """With the name of each model that failed, and why. One with the weights of an earlier one is passed over."""
    with in_background() as background:
        sweep = _Sweep(results, background)
        for job, following in itertools.zip_longest(jobs, jobs[1:]):
            try:
                sweep.run(job, following)
            except SslnlError as error:
                sweep.failures.append((job.model.name, str(error)))
        sweep.wait()
    return sweep.results, sweep.failures


class _Pending(NamedTuple):
    model: str
    results: Future[Results]
    runs: dict[str, Any]


class _Sweep:
    """One model is loaded at a time, and one has its measures taken. Results are merged in the order of the jobs."""

    def __init__(self, results: Results, background: Executor) -> None:
        self.results, self.background, self.prefix = results, background, uuid.uuid4().hex
        self.records = dict(results.models)
        self.failures: list[tuple[str, str]] = []
        self.pending: list[_Pending] = []

    def run(self, job: Job, following: Job | None) -> None:
        name = job.model.name
        with job.model.loaded(device=job.device, seed=job.seed) as (model, record):
            if twin := self.records.get(record.id):
                log.warning(f"{name} has the same weights and settings as {twin.given_as}, so it is listed once.")
                return
            if following:
                Thread(target=_fetch, args=[following], daemon=True).start()
            for study, about in job.studies:
                run = digest(self.prefix, about)[:32]
                started = study(model, record, run)
                self.records[record.id] = record
                if callable(started) and following and model.cached:  # other vectors go with their model
                    self.pending.append(_Pending(name, self.background.submit(started), {run: about}))
                else:
                    self.wait()
                    self._add(started() if callable(started) else started, {run: about})

    def wait(self) -> None:
        while self.pending:
            name, results, runs = self.pending.pop(0)
            if not results.done():
                with progress_bar(f"Scoring {name}", None):
                    results.exception()
            try:
                self._add(results.result(), runs)
            except SslnlError as error:
                self.failures.append((name, str(error)))

    def _add(self, results: Results, runs: dict[str, Any]) -> None:
        self.results = merged(self.results, replace(results, runs=runs))


def _fetch(job: Job) -> None:
    with suppress(SslnlError, OSError):  # loading it will say what is wrong
        job.model.fetch(device=job.device, seed=job.seed)
