"""Decoded audio that stays in memory while several models hear it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from threading import Lock

import numpy as np
import psutil
from numpy.typing import NDArray

LONGEST_SECONDS = 600  # a longer recording is always decoded as a stream
_MOST_BYTES = 2**31  # nine hours at 16 kHz

_kept: dict[Hashable, NDArray[np.float32]] = {}
_room = 0  # bytes
_lock = Lock()


@contextmanager
def audio_kept() -> Iterator[None]:
    """What comes first stays. Each model hears the recordings in one order, so evicting would lose them all."""
    global _room
    _room = min(_MOST_BYTES, psutil.virtual_memory().available // 4)
    try:
        yield
    finally:
        _room = 0
        _kept.clear()


def can_keep(key: Hashable) -> bool:
    return _room > 0 or key in _kept


def decoded_once(key: Hashable, decode: Callable[[], NDArray[np.float32]]) -> NDArray[np.float32]:
    """The samples must not be changed."""
    global _room
    if (samples := _kept.get(key)) is None:
        samples = decode()
        with _lock:
            if _room > 0:
                _kept[key], _room = samples, _room - samples.nbytes
    return samples
