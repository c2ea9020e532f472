"""A score with its uncertainty."""

from dataclasses import dataclass, replace
from typing import Any, Self


@dataclass(frozen=True)
class Estimate:
    """A score, its 95% interval, and the scores with each speaker left out in turn.

    Where no interval can be given, `ci_low` and `ci_high` are None and `why_no_interval` says why.
    """

    score: float
    ci_low: float | None
    ci_high: float | None
    n_items: int
    leave_one_out: dict[str, float | None]  # by speaker, in the same order for every score of a task
    chance: float | None = None
    why_no_interval: str | None = None
    unlisted: int = 0  # speakers that count, but are not in `leave_one_out`
    balanced: Estimate | None = None  # of an accuracy on unbalanced labels: the mean over the labels

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        estimate = cls(**fields)
        return replace(estimate, balanced=cls(**fields["balanced"])) if estimate.balanced else estimate

    @property
    def n_speakers(self) -> int:
        return len(self.leave_one_out) + self.unlisted

    def brief(self) -> Self:
        """Without the leave-one-out scores, which only a paired difference needs."""
        return replace(self, leave_one_out={}, unlisted=self.n_speakers)
