"""The one runner. It decodes ahead of the model, and shares jobs among cores and processes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from sslnl.util import distributed
from sslnl.util.errors import SslnlError
from sslnl.util.progress import progress_bar, run_all, worker_count

# Takes the model, the threads for its forward passes, and a job. It decodes in its own thread. It must pickle.
type Work[Job, Result] = Callable[[Any, Executor, Job], Result]

_JOBS_IN_A_ROUND = 8  # for each process


def run[Job, Result](
    model: Any,
    work: Work[Job, Result],
    jobs: Sequence[Job],
    keep: Callable[[Job, Result], object],
    label: str,
    *,
    size: Callable[[Job], float],
    alone: bool = False,
) -> None:
    """`keep` gets each result in this process as soon as it is there, so a stopped run resumes.

    `alone` gives each forward pass all cores.
    """
    if not jobs:
        return
    n_processes = distributed.world_size() if getattr(model, "reopen", None) else 1
    with _threads(model, alone=alone) as (passes, n_threads):
        do = partial(work, model, passes)
        if n_processes == 1:
            run_all(lambda job: keep(job, do(job)), jobs, label, workers=n_threads, size=size)
            return
        step = n_processes * _JOBS_IN_A_ROUND
        with progress_bar(label, sum(map(size, jobs))) as advance:
            for start in range(0, len(jobs), step):
                shares = [jobs[start + rank : start + step : n_processes] for rank in range(n_processes)]
                distributed.scatter([(model.reopen, work, share, alone) for share in shares])
                answers = distributed.gather(_answer(do, shares[0], n_threads))
                for rank, (share, answer) in enumerate(zip(shares, answers, strict=True)):
                    for job, result in zip(share, _results(answer, rank), strict=True):
                        keep(job, result)
                        advance(size(job))


def serve() -> None:
    """Under torchrun, each other process takes its share of the first one's jobs. It writes nothing."""
    loaded_id, model = None, None
    with distributed.joined(), ExitStack() as stack:
        while request := distributed.scatter(None):
            (load, model_id), work, jobs, alone = request
            try:
                if loaded_id != model_id:
                    stack.close()
                    model, record = stack.enter_context(load())
                    if (loaded_id := record.id) != model_id:
                        raise SslnlError(f"{record.given_as} has other weights on another machine. Copy it again.")
                with _threads(model, alone=alone) as (passes, n_threads):
                    answer = _answer(partial(work, model, passes), jobs, n_threads)
            except (SslnlError, OSError) as error:
                answer = error
            distributed.gather(answer)


@contextmanager
def leading() -> Iterator[None]:
    """For the first process. However the command ends, the others are let go."""
    with distributed.joined():
        try:
            yield
        finally:
            distributed.scatter([None] * distributed.world_size())


@contextmanager
def _threads(model: Any, *, alone: bool) -> Iterator[tuple[Executor, int]]:
    """The model's own threads, and how many jobs to have under way so that the next input is always decoded."""
    with model.running(alone=alone) as n_passes, ThreadPoolExecutor(n_passes) as passes:
        yield passes, n_passes + max(1, worker_count() // 2)


def _answer[Job, Result](do: Callable[[Job], Result], jobs: Sequence[Job], n_threads: int) -> list[Result] | Exception:
    """An error is an answer too, since every process must take part in gathering them."""
    try:
        with ThreadPoolExecutor(n_threads) as pool:
            return list(pool.map(do, jobs))
    except Exception as error:
        return error


def _results[Result](answer: list[Result] | Exception, rank: int) -> list[Result]:
    if not isinstance(answer, Exception):
        return answer
    if rank and isinstance(answer, SslnlError | OSError):
        raise SslnlError(f"Process {rank}: {answer} Every machine needs the audio at the same path.")
    raise answer
