"""The HTTP set-up: huggingface_hub's client, with its back-off and resuming. No Hub token is sent."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeVar

from huggingface_hub import errors
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import get_session, http_backoff

from sslnl.core.errors import SslnlError, first_line
from sslnl.core.version import VERSION

_HEADERS = {"User-Agent": f"sslnl/{VERSION}"}
_BUSY = (408, 429, 500, 502, 503, 504)
_TRIES, _LONGEST_PAUSE = 6, 3600

Result = TypeVar("Result")


class UnreachableError(SslnlError):
    """A service gave no usable answer, even when asked again."""


def request(method: Any, url: str, *, timeout: float = 60, **options: Any) -> Any:
    """The response. Network errors and busy answers are retried with growing pauses."""
    retried = {"retry_on_status_codes": _BUSY, "retry_on_exceptions": errors.HTTPError, "max_retries": 4}
    return http_backoff(method, url, headers=_HEADERS, timeout=timeout, **retried, **options)  # type: ignore[arg-type]


def send(method: str, url: str, *, headers: dict[str, str], timeout: float = 60, **options: Any) -> Any:
    """The response to one try, for a request that must not simply be sent again."""
    return get_session().request(method, url, headers=_HEADERS | headers, timeout=timeout, **options)


def is_busy(response: Any) -> bool:
    return response.status_code in _BUSY or response.status_code >= 500


def persist(step: Callable[[], Result], service: str, *, secret: str) -> Result:
    """Take a whole step again after a network error or a busy answer, waiting as long as the service asks.

    No error leaves here with the secret in it, or with a cause that could have it.
    """
    for attempt in itertools.count(1):
        try:
            return step()
        except (errors.HTTPError, ConnectionError, RuntimeError) as error:  # the Hub's client wraps a failed upload
            response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            failure = f"The exchange with {service} failed ({first_line(error)}).".replace(secret, "***")
            if response is not None and not is_busy(response):
                said = (getattr(error, "server_message", None) or "").replace(secret, "***")[:300]
                raise SslnlError(f"{failure} {said} Check the name, and that the token may write there.") from None
            if attempt == _TRIES:
                raise UnreachableError(f"{failure} Run the same command again to go on.") from None
        asked = response.headers if response is not None else {}
        reset = asked.get("X-RateLimit-Reset", "") if response is not None and response.status_code == 429 else ""
        waits = [2**attempt, int(after) if (after := asked.get("Retry-After", "")).isdecimal() else 0]
        time.sleep(min(_LONGEST_PAUSE, max(*waits, int(reset) - time.time() if reset.isdecimal() else 0)))
    raise AssertionError


def download(url: str, file: BinaryIO, size: int, name: str) -> None:
    """Fetch what the file still lacks, from its position on."""
    http_get(url, file, resume_size=file.tell(), expected_size=size, headers=_HEADERS, displayed_filename=name)


@contextmanager
def reaching(service: str, remedy: str = "", error: type[SslnlError] = UnreachableError) -> Iterator[None]:
    """Turn a failed exchange into a message with the remedy."""
    try:
        yield
    except (errors.HTTPError, OSError) as cause:
        raise error(f"The exchange with {service} failed ({first_line(cause)}). {remedy}".strip()) from cause
