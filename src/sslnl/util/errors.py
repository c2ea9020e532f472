"""The errors that users can mend themselves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_LISTED_PER_KIND = 20


class SslnlError(Exception):
    """Bad input or a missing resource. The message names the cause and the remedy."""

    @property
    def problems(self) -> list[str]:
        return [str(self)]


class ProblemsError(SslnlError):
    """Several things are wrong at once."""

    def __init__(self, subject: str, problems: Sequence[str]) -> None:
        super().__init__(subject, list(problems))

    @property
    def problems(self) -> list[str]:
        return self.args[1]

    def __str__(self) -> str:
        return "\n- ".join([f"{self.args[0]} has these problems:", *self.problems])


class FailedModelsError(SslnlError):
    """Some models could not be run. The others' results are saved, and `table` has their rows."""

    def __init__(self, message: str, table: Any = None) -> None:
        super().__init__(message)
        self.table = table


class UndefinedScoreError(SslnlError):
    """A measure has no value on these tokens or vectors."""


class BadAudioError(SslnlError):
    """A recording cannot be used."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(path, reason)
        self.reason = reason

    def __str__(self) -> str:
        return " ".join(map(str, self.args))


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Add what goes wrong inside to `problems`, and carry on."""
    try:
        yield
    except SslnlError as error:
        problems += error.problems


def refuse(problems: Sequence[str], subject: str) -> None:
    """Raise one error that lists the problems, if there are any."""
    if len(problems) == 1:
        raise SslnlError(problems[0])
    if problems:
        raise ProblemsError(subject, problems)


def abridged(problems: Sequence[str], limit: int = _LISTED_PER_KIND) -> list[str]:
    """The first problems of one kind and a count of the rest, so that they do not bury other kinds."""
    if len(problems) <= limit:
        return list(problems)
    *first, last = problems[:limit]
    return [*first, f"{last} (And {len(problems) - limit:,} more like this.)"]


def first_line(error: BaseException) -> str:
    """What a library's exception says, short enough to quote."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(". ") if lines else type(error).__name__


class OutOfMemoryError(SslnlError):
    """A forward pass does not fit on the GPU."""
