"""The HTTP set-up: huggingface_hub's client, and one rule for retries. No Hub token is sent."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import tenacity
from huggingface_hub import errors
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import get_session, httpx

from sslnl.util.errors import SslnlError, first_line
from sslnl.util.version import VERSION

_HEADERS = {"User-Agent": f"sslnl/{VERSION}"}
_TRIES, _LONGEST_PAUSE = 6, 3600
_FAILURES = (errors.HTTPError, ConnectionError, RuntimeError)  # the Hub's client wraps a failed upload in the last


class UnreachableError(SslnlError):
    """A service gave no usable answer, even when asked again."""


class GarbledError(SslnlError):
    """An answer arrived, but damaged."""


def send(method: str, url: str, *, headers: dict[str, str] | None = None, timeout: float = 60, **options: Any) -> Any:
    """The response to one try."""
    return get_session().request(method, url, headers=_HEADERS | (headers or {}), timeout=timeout, **options)


def request(method: str, url: str, *, starts_a_job: bool = False, **options: Any) -> Any:
    """The response, with retries. A request that `starts_a_job` is not sent again once the job may be running."""

    def step() -> Any:
        response = send(method, url, **options)
        return response.raise_for_status() if is_busy(response) else response

    return retry(step, lambda error: _is_transient(error) and not (starts_a_job and _may_be_running(error)))


def download(url: str, file: BinaryIO, size: int, name: str) -> None:
    """Fetch what the file still lacks, from its position on."""
    retry(
        lambda: http_get(
            url, file, resume_size=file.tell(), expected_size=size, headers=_HEADERS, displayed_filename=name
        )
    )


def is_busy(response: Any) -> bool:
    return response.status_code in (408, 429) or response.status_code >= 500


def _is_transient(error: BaseException) -> bool:
    """A network error or a busy answer, and not a refusal."""
    response = _response_of(error)
    is_address = isinstance(error, httpx.UnsupportedProtocol)
    return isinstance(error, _FAILURES) and not is_address and (response is None or is_busy(response))


def retry[Result](
    step: Callable[[], Result], is_worth_it: Callable[[BaseException], bool] = _is_transient, tries: int = _TRIES
) -> Result:
    """Take a step again with growing pauses, or waiting as long as the service asks. The last error is raised."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_worth_it),
        stop=tenacity.stop_after_attempt(tries),
        wait=_pause,
        reraise=True,
    )
    return retrying(step)


def is_garbled(error: BaseException) -> bool:
    return isinstance(error, GarbledError)


def retry_with_token[Result](step: Callable[[], Result], service: str, *, secret: str) -> Result:
    """`retry`, for a step that uses a token. No error leaves here with it, or with a cause that could have it."""
    try:
        return retry(step)
    except _FAILURES as error:
        failure = f"The exchange with {service} failed ({first_line(error)}).".replace(secret, "***")
        if _is_transient(error):
            raise UnreachableError(f"{failure} Run the same command again to go on.") from None
        said = (getattr(error, "server_message", None) or "").replace(secret, "***")[:300]
        raise SslnlError(f"{failure} {said} Check the name, and that the token may write there.") from None


@contextmanager
def reaching(service: str, remedy: str = "", error: type[SslnlError] = UnreachableError) -> Iterator[None]:
    """Turn a failed exchange into a message with the remedy."""
    try:
        yield
    except (errors.HTTPError, OSError) as cause:
        raise error(f"The exchange with {service} failed ({first_line(cause)}). {remedy}".strip()) from cause


def _response_of(error: BaseException) -> Any:
    return getattr(error, "response", None) or getattr(error.__cause__, "response", None)


def _may_be_running(error: BaseException) -> bool:
    """Whether the request arrived, and only its answer took too long."""
    return isinstance(error, httpx.ReadTimeout) or getattr(_response_of(error), "status_code", None) == 504


def _pause(state: Any) -> float:
    response, pauses = _response_of(state.outcome.exception()), [2.0**state.attempt_number]
    if response is not None:
        after, reset = (response.headers.get(name, "") for name in ("Retry-After", "X-RateLimit-Reset"))
        if after.isdecimal():
            pauses.append(int(after))
        if reset.isdecimal() and response.status_code == 429:
            pauses.append(int(reset) - time.time())
    return min(max(pauses), _LONGEST_PAUSE)
