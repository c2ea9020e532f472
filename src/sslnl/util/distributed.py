"""Sharing out recordings under torchrun. The first process runs the command, and the others work for it.

They get a job at a time and send its result back, so only the first one uses the cache and the output folder.
"""

import datetime
import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sslnl.util.errors import SslnlError
from sslnl.util.processes import local_rank, process_count
from sslnl.util.progress import run_all

Item = TypeVar("Item")
Result = TypeVar("Result")
Opener = Callable[[], AbstractContextManager[tuple[Any, Any]]]  # gives a loaded model and its record; it is pickled

_PATIENCE = datetime.timedelta(days=30)  # the others wait while the first one scores


@dataclass
class _Crew:
    ranks: list[int] = field(default_factory=list)  # of the other processes
    model: tuple[Opener, str] | None = None  # how they load the model in use, and its id


_CREW = _Crew()


@contextmanager
def offered(opener: Opener, model_id: str) -> Iterator[None]:
    """Inside, `run_shared` can hand work on this model to the others."""
    _CREW.model = opener, model_id
    try:
        yield
    finally:
        _CREW.model = None


def run_distributed(
    work: Callable[[Any, Item], Result],
    model: Any,
    items: Sequence[Item],
    keep: Callable[[Item, Result], object],
    label: str,
    *,
    workers: int,
    size: Callable[[Item], float],
) -> None:
    """`work(model, item)` in whichever thread or process is free, then `keep` here. `work` must pickle."""
    free: queue.SimpleQueue[int] = queue.SimpleQueue()
    for rank in [0] * workers + (_CREW.ranks if _CREW.model else []):
        free.put(rank)

    def one(item: Item) -> None:
        rank = free.get()
        try:
            result = _ask(rank, (_CREW.model, work, item)) if rank else work(model, item)
        finally:
            free.put(rank)
        keep(item, result)

    run_all(one, items, label, workers=free.qsize(), size=size)


@contextmanager
def leading() -> Iterator[None]:
    """For the first process. However the command ends, the others are let go."""
    distributed = _joined()
    _CREW.ranks = list(range(1, process_count()))
    try:
        yield
    finally:
        for rank in _CREW.ranks:
            distributed.send_object_list([None], rank)
        _CREW.ranks = []
        distributed.destroy_process_group()


def serve() -> None:
    """For the others."""
    distributed, held, model = _joined(), None, None
    with ExitStack() as stack:
        while job := _received(0):
            (opener, wanted), work, item = job
            try:
                if held != wanted:
                    stack.close()
                    model, record = stack.enter_context(opener())
                    if (held := record.id) != wanted:
                        raise SslnlError(f"{record.given_as} has other weights on another machine. Copy it again.")
                    stack.enter_context(model.running(alone=True))
                answer: tuple[Any, Exception | None] = work(model, item), None
            except (SslnlError, OSError) as error:
                answer = None, error
            distributed.send_object_list([answer], 0)
    distributed.destroy_process_group()


def _ask(rank: int, job: object) -> Any:
    import torch.distributed

    torch.distributed.send_object_list([job], rank)
    result, error = _received(rank)
    if error:
        raise SslnlError(f"Process {rank}: {error} Every machine needs the audio at the same path.")
    return result


def _received(rank: int) -> Any:
    import torch.distributed

    torch.distributed.recv_object_list(box := [None], rank)
    return box[0]


def _joined() -> Any:
    import torch  # takes seconds

    if torch.cuda.is_available():
        torch.cuda.set_device(local_rank() % torch.cuda.device_count())
    torch.distributed.init_process_group("gloo", timeout=_PATIENCE)
    return torch.distributed
