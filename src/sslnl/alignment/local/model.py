"""The acoustic model: three states a phone, each a Gaussian, with one covariance for all."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from sslnl.evaluate_metrics.tokens import Array, sums_by

STATES = 3  # of a phone, whose densities are STATES * its number + 0, 1 and 2
PAUSE, FILLER, FIRST_PHONE = 0, 1, 2  # those numbers
_PRIOR_FRAMES = 10  # of the average frame, in each state's mean
_SPEAKER_PRIOR = 300  # frames of no change, in a speaker's transform
_FILLER_COST = 6  # a frame, below the state that fits best. So it takes only what no word's own phones fit.


@dataclass(frozen=True)
class AcousticModel:
    """It scores `frames @ whitening + shift` by their distance to the `means`."""

    whitening: Array
    shift: Array
    means: Array

    @classmethod
    def fitted(cls, frames: Array, densities: Array, n_phones: int) -> Self:
        n = STATES * n_phones
        means = sums_by(densities, frames, n) / (np.bincount(densities, minlength=n)[:, None] + _PRIOR_FRAMES)
        is_speech = densities >= STATES * FIRST_PHONE
        residuals = frames[is_speech] - means.astype(np.float32)[densities[is_speech]]
        covariance = residuals.T @ residuals / max(1, len(residuals)) + 1e-4 * np.eye(frames.shape[1])
        whitening = linalg.inv(linalg.cholesky(covariance))
        return cls(*(part.astype(np.float32) for part in (whitening, np.zeros(len(whitening)), means @ whitening)))

    def scores(self, frames: Array, backgrounds: Array) -> Array:
        """Frames x densities: log likelihoods, up to a constant for each frame.

        The middle of a pause may also sound like any of the recording's own `backgrounds`.
        """
        whitened, own = (rows @ self.whitening + self.shift for rows in (frames, backgrounds))
        scores, as_background = (whitened @ means.T - np.sum(means**2, axis=1) / 2 for means in (self.means, own))
        scores[:, STATES * PAUSE + 1] = np.maximum(scores[:, STATES * PAUSE + 1], as_background.max(axis=1))
        filler = slice(STATES * FILLER, STATES * FIRST_PHONE)
        scores[:, filler] = -np.inf
        scores -= scores.max(axis=1, keepdims=True)
        scores[:, filler] = -_FILLER_COST
        return scores

    def adapted(self, frames: Array, densities: Array) -> Self:
        """To one speaker: their frames are regressed on the means, and that map is undone."""
        is_known = densities // STATES != FILLER
        heard, expected = frames[is_known] @ self.whitening, self.means[densities[is_known]]
        inputs = np.column_stack([expected, np.ones(len(expected), np.float32)])
        ridge = _SPEAKER_PRIOR * np.eye(inputs.shape[1])
        change = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ (heard - expected))
        undo = np.linalg.pinv(np.eye(len(change) - 1) + change[:-1]).astype(np.float32)
        return type(self)(self.whitening @ undo, -change[-1].astype(np.float32) @ undo, self.means)
