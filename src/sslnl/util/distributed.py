"""The processes that torchrun started, through torch.distributed's collectives."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sslnl.util.processes import is_first_process, local_rank

_PATIENCE = datetime.timedelta(days=30)  # the others wait while the first one scores
_groups: list[Any] = []  # ours, while it is joined; a training script's own is never used


@contextmanager
def joined() -> Iterator[None]:
    import torch  # takes seconds

    if torch.cuda.is_available():
        torch.cuda.set_device(local_rank() % torch.cuda.device_count())
    torch.distributed.init_process_group("gloo", timeout=_PATIENCE)
    _groups.append(torch.distributed.group.WORLD)
    try:
        yield
    finally:
        torch.distributed.destroy_process_group(_groups.pop())


def world_size() -> int:
    return _groups[0].size() if _groups else 1


def scatter(parts: list[Any] | None) -> Any:
    """The first process gives a part for each, and each gets its own."""
    import torch.distributed

    torch.distributed.scatter_object_list(received := [None], parts)
    return received[0]


def gather(part: object) -> list[Any]:
    """The first process gets every part."""
    import torch.distributed

    parts: list[Any] = [None] * world_size()
    torch.distributed.gather_object(part, parts if is_first_process() else None)
    return parts
