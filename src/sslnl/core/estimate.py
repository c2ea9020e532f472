"""A score with its uncertainty."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Estimate:
    """A score, its 95% interval, and the scores with each speaker left out in turn.

    Where no interval can be given, `ci_low` and `ci_high` are None and `why_no_interval` says why.
    """

    score: float
    ci_low: float | None
    ci_high: float | None
    n_items: int
    left_out: dict[str, float | None]
    chance: float | None = None
    why_no_interval: str | None = None
    unlisted: int = 0  # speakers that count, but are not in `left_out`

    @property
    def n_speakers(self) -> int:
        return len(self.left_out) + self.unlisted

    def brief(self) -> Self:
        """Without the leave-one-out scores, which only a paired difference needs."""
        return replace(self, left_out={}, unlisted=self.n_speakers)
