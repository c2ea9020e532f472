"""How long and how fast to fine-tune, and which utterances each step takes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

# The public recipe of a co-author of the SSL-NL paper, which is for 78 hours.
_LEARNING_RATE, _WARMUP_STEPS, _BATCH, _EPOCHS = 3e-4, 300, 66, 20
_SMALLEST_BATCH = 8
_STEPS_FOR_A_NEW_HEAD = 1000  # CTC gives only blanks for some hundreds of steps
_VALIDATIONS = 20
_SORTED_BATCHES = 20  # utterances are sorted by length within this many batches


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int  # utterances a step, over all processes
    learning_rate: float
    warmup_steps: int
    validate_every: int

    @classmethod
    def suiting(
        cls, n: int, *, new_head: bool, steps: int | None, epochs: float | None, batch_size: int | None,
        learning_rate: float | None, warmup_steps: int | None, validate_every: int | None,
    ) -> Self:  # fmt: skip
        """What is not given follows the recipe, with smaller and slower steps for fewer than 6,600 utterances."""
        batch = min(n, batch_size or min(_BATCH, max(_SMALLEST_BATCH, n // 100)))
        at_least = _STEPS_FOR_A_NEW_HEAD if new_head and not epochs else 1
        steps = steps or max(at_least, math.ceil((epochs or _EPOCHS) * n / batch))
        return cls(
            steps,
            batch,
            learning_rate or round(_LEARNING_RATE * math.sqrt(min(1, batch / _BATCH)), 6),
            min(_WARMUP_STEPS, steps // 10) if warmup_steps is None else warmup_steps,
            validate_every or max(25, math.ceil(steps / _VALIDATIONS)),
        )

    def batches(self, seconds: Sequence[float], seed: int) -> list[list[int]]:
        """For each step, utterances of about one length, the longest first. An epoch's last few wait for the next."""
        rng, lengths = np.random.default_rng(seed), np.array(seconds)

        def epoch() -> Iterator[list[int]]:
            order = rng.permutation(len(lengths))[: len(lengths) // self.batch_size * self.batch_size]
            parts = np.split(order, range(span := _SORTED_BATCHES * self.batch_size, len(order), span))
            ordered = np.concatenate([part[np.argsort(-lengths[part], kind="stable")] for part in parts])
            return iter(rng.permutation(ordered.reshape(-1, self.batch_size)).tolist())

        return list(itertools.islice(itertools.chain.from_iterable(epoch() for _ in itertools.count()), self.steps))
