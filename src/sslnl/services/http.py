"""The HTTP set-up: huggingface_hub's client, with its back-off and resuming. No Hub token is sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from huggingface_hub import errors
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import http_backoff

from sslnl.core.errors import SslnlError, first_line
from sslnl.core.version import VERSION

_HEADERS = {"User-Agent": f"sslnl/{VERSION}"}
_BUSY = (408, 429, 500, 502, 503, 504)


class UnreachableError(SslnlError):
    """A service gave no usable answer, even when asked again."""


def request(method: Any, url: str, *, timeout: float = 60, **options: Any) -> Any:
    """The response. Network errors and busy answers are retried with growing pauses."""
    retried = {"retry_on_status_codes": _BUSY, "retry_on_exceptions": errors.HTTPError, "max_retries": 4}
    return http_backoff(method, url, headers=_HEADERS, timeout=timeout, **retried, **options)  # type: ignore[arg-type]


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
