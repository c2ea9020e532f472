"""Progress bars, and work spread over the cores."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Event

from joblib import cpu_count
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from sslnl.util.processes import is_first_process
from sslnl.util.wording import count

log = logging.getLogger("sslnl")

MAX_WORKERS = 8  # each holds a recording or a layer in memory

_STOPPED: ContextVar[Event | None] = ContextVar("stopped", default=None)  # set in the thread of `in_background`


def tell(text: str) -> None:
    """A line of progress, above any bar."""
    print(text, file=sys.stderr, flush=True)


@contextmanager
def few_warnings(kind: str, limit: int = 3) -> Iterator[None]:
    """While thousands of files are read, only the first warnings with this `kind` in their `extra` are shown."""
    seen = 0

    def is_shown(record: logging.LogRecord) -> bool:
        nonlocal seen
        if getattr(record, "kind", None) != kind:
            return True
        seen += 1
        return seen <= limit

    log.addFilter(is_shown)
    try:
        yield
    finally:
        log.removeFilter(is_shown)
    if seen > limit:
        log.warning(f"The same goes for {count(seen - limit, 'more file')}.")


def worker_count() -> int:
    return min(cpu_count(), MAX_WORKERS)


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A bar with the time left, as the function that moves it on. Without a total, it only shows that work goes on."""
    if (stopped := _STOPPED.get()) is not None:
        yield partial(_end_if, stopped)
        return
    console = Console(stderr=True)
    if console.is_jupyter:
        with _notebook_bar(label, total) as advance:
            yield advance
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        refresh_per_second=2,
        disable=not is_first_process(),
    ) as bar:
        task = bar.add_task(label, total=total)
        yield partial(bar.advance, task)
        bar.update(task, total=1, completed=1)


@contextmanager
def _notebook_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Rich's own bar would need ipywidgets there."""
    from tqdm import tqdm

    form = "{desc} {bar:24} {percentage:3.0f}% {elapsed}<{remaining}"
    with tqdm(desc=label, total=total or 1, file=sys.stdout, bar_format=form, mininterval=0.5) as bar:

        def advance(amount: float) -> None:
            bar.update(min(amount, bar.total - bar.n))

        yield advance
        advance(bar.total)


def run_all[Item, Result](
    work: Callable[[Item], Result],
    items: Sequence[Item],
    label: str,
    *,
    workers: int | None = None,
    size: Callable[[Item], float] = lambda item: 1,
) -> list[Result]:
    """`work` on every item, in threads, under a bar with the time left. The first error stops it."""
    if not items:
        return []
    pool = ThreadPoolExecutor(workers or worker_count())
    try:
        with progress_bar(label, sum(map(size, items))) as advance:
            futures = {pool.submit(work, item): item for item in items}
            for future in as_completed(futures):
                future.result()
                advance(size(futures[future]))
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def in_background() -> Iterator[Executor]:
    """One thread, whose work shows no bars. Work that is left at the end stops where its bar would move."""
    stopped = Event()
    thread = ThreadPoolExecutor(1, initializer=_STOPPED.set, initargs=(stopped,))
    try:
        yield thread
    finally:
        stopped.set()
        thread.shutdown(cancel_futures=True)


def _end_if(stopped: Event, amount: float) -> None:
    if stopped.is_set():
        raise CancelledError
