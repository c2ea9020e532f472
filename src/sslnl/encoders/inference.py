"""How a torch model runs: in full float32, and on a CPU with a recording to each core."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from sslnl.util.errors import OutOfMemoryError
from sslnl.util.progress import worker_count

# cuDNN rounds float32 to fewer bits by default, and the others do where the calling program has allowed it.
_backends: Any = torch.backends
_ROUNDING_BACKENDS = (_backends.cudnn.conv, _backends.cuda.matmul, _backends.mkldnn.conv, _backends.mkldnn.matmul)


@contextmanager
def series_of_passes(device: torch.device, *, side_by_side: bool) -> Iterator[int]:
    """Set up for them, and say how many may run at once."""
    threads = torch.get_num_threads()
    workers = min(worker_count(), threads) if side_by_side and device.type == "cpu" else 1
    with ExitStack() as stack:
        stack.enter_context(on_threads(threads // workers))
        for backend in _ROUNDING_BACKENDS:
            stack.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "ieee"
        yield workers


@contextmanager
def on_threads(n: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(n)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def one_pass() -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError as error:
        raise OutOfMemoryError("The GPU ran out of memory. Free it, or run with --device cpu.") from error
