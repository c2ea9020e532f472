"""An encoder or recogniser that is loaded only once a recording has to go through it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from sslnl.encoders.protocol import Encoder
from sslnl.util.errors import SslnlError

KNOWN = ("key", "layers", "rate", "cached")  # enough to find its vectors, scores and transcripts in the cache


class DeferredEncoder:
    def __init__(self, known: dict[str, Any], load: Callable[[], Encoder]) -> None:
        vars(self).update(known, _load=load)

    @cached_property
    def _loaded(self) -> Encoder:
        if (encoder := self._load()).key != self.key:
            raise SslnlError("The model's files changed during the run. Run it again once they are written.")
        return encoder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loaded, name)
