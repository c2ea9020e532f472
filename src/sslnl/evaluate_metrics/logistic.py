"""scikit-learn's logistic regression objective, in a basis where it converges fast."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy import linalg, special

from sslnl.evaluate_metrics.lbfgs import MAX_STEPS, NOT_CONVERGED, Point, Preconditioner, minimise
from sslnl.evaluate_metrics.tokens import Array
from sslnl.util.errors import UndefinedScoreError

_FEW_TOKENS = 500
_HARDEST_TOKENS = 128  # of each label, at most
# Weights; fewer tokens than dimensions give about one each. Up to here, Newton's method is far faster than L-BFGS.
_NEWTON_UP_TO = 128


class Logistic:
    """Multinomial regressions (L2, C = 1, free intercept) on `n` standardised vectors, which come in blocks.

    `axes` are orthonormal and span the vectors. The nearer they and the `variances` are to the
    principal ones, the rounder the loss is in this basis, where the penalty is still diagonal.
    """

    def __init__(self, blocks: Iterable[Array], n: int, variances: Array, axes: Array, n_labels: int) -> None:
        # With two labels scikit-learn fits one weight vector; two opposite ones match it at twice the penalty.
        strength = 2.0 if n_labels == 2 else 1.0
        # A guess at the loss's curvature per token, which is low where few tokens can be told apart in many
        # dimensions, and is spread over the labels. It sets the speed, not the solution.
        curvature = np.clip(4e-6 * (n / len(axes)) ** 2, 1e-4, 1e-2) * min(1, 9 / n_labels)
        scale = 1 / np.sqrt(curvature * n * variances.clip(0) + strength)
        self.n_labels, self.basis, self.one = n_labels, axes * scale, 1 / np.sqrt(curvature * n)
        # The labels' weights sum to zero at the optimum, so one row fewer does. For two labels that is much faster.
        self.contrasts = linalg.helmert(n_labels).astype(np.float32)
        self.penalty = np.append(strength * scale**2, 0).astype(np.float32)
        self.mean_squares = np.append(variances.clip(0) * scale**2, self.one**2).astype(np.float32)  # of the inputs
        self.inputs, filled = np.full((n, len(scale) + 1), self.one, dtype=np.float32), 0
        for block in blocks:
            self.inputs[filled : filled + len(block), :-1] = block.astype(np.float32, copy=False) @ self.basis.astype(
                np.float32
            )
            filled += len(block)

    def fit(self, codes: Array, *, used: Array | None = None, start: Array | None = None) -> Array:
        """The solution in this basis, a row per label, for the vectors that are `used`."""
        true = codes, np.arange(len(codes))
        counts = np.ones(len(codes), np.float32) if used is None else used.astype(np.float32)
        start = np.zeros((self.n_labels - 1, len(self.penalty))) if start is None else self.contrasts @ start
        if self.n_labels == 2 and len(self.penalty) <= _NEWTON_UP_TO:
            towards_own = (self.contrasts[0, codes] - self.contrasts[0, 1 - codes])[:, None] * self.inputs
            return self.contrasts.T * _newton(towards_own[counts > 0].astype(np.float64), self.penalty, start[0])

        def evaluate(w: Array) -> Point:
            logits = self.contrasts.T @ (w @ self.inputs.T)
            logits -= logits.max(axis=0)
            of_true = logits[true]
            odds = np.exp(logits.clip(-40, out=logits), out=logits)  # smaller ones would be subnormal, which is slow
            total = odds.sum(axis=0, dtype=np.float64)
            loss = np.sum(counts * (np.log(total) - of_true)) + np.sum(self.penalty * w * w, dtype=np.float64) / 2
            odds /= total.astype(np.float32)
            odds[true] -= 1
            errors = odds * counts
            gradient = self.contrasts @ errors @ self.inputs + self.penalty * w
            return Point(loss, gradient, partial(self._preconditioner, errors))

        # With few tokens, one of them on the boundary shows in the accuracy, so the whole fit goes further.
        tolerance = 1e-9 if len(codes) < _FEW_TOKENS and used is None else 3e-6
        return self.contrasts.T @ minimise(evaluate, start.astype(np.float32), tolerance)

    def _preconditioner(self, errors: Array) -> Preconditioner:
        """The inverse of each label's own block of the Hessian, where `errors` are the probabilities less the truth.

        Near the solution, a few tokens on a label's boundary give most of its curvature. They count in full, by
        Woodbury's identity, and the others on the diagonal.
        """
        n_labels, n = errors.shape
        curvatures = abs(errors) * (1 - abs(errors))
        n_hardest = min(_HARDEST_TOKENS, n // n_labels or 1)  # together, no more rows than the inputs
        hardest = np.argpartition(curvatures, -n_hardest)[:, -n_hardest:]
        of_hardest = np.take_along_axis(curvatures, hardest, axis=1)
        of_all = curvatures.sum(axis=1) + 1e-6
        of_others = np.maximum(of_all - of_hardest.sum(axis=1), of_all / 100)  # or float32 could not invert it
        scale = 1 / np.sqrt(self.penalty + of_others[:, None] * self.mean_squares)
        rows = self.inputs[hardest]
        rows *= np.sqrt(of_hardest)[:, :, None]
        rows *= scale[:, None]
        inverse = np.linalg.inv(rows @ rows.mT + np.eye(n_hardest, dtype=np.float32))

        def precondition(gradient: Array) -> Array:
            scaled = (scale * (self.contrasts.T @ gradient))[:, :, None]
            return self.contrasts @ (scale * (scaled - rows.mT @ (inverse @ (rows @ scaled)))[:, :, 0])

        return precondition

    def weights(self, solution: Array) -> tuple[Array, Array]:
        """The weights and the intercept for standardised vectors."""
        return self.basis @ solution[:, :-1].T, self.one * solution[:, -1]


def _newton(rows: Array, penalty: Array, w: Array) -> Array:
    """The solution for two labels, where `rows @ w` are the log odds of each token's own. It halves steps that lose."""

    def loss(w: Array) -> float:
        return np.logaddexp(0, -(rows @ w)).sum() + penalty @ w**2 / 2

    now, ridge = loss(w), np.diag(penalty + 1e-12)  # with tokens of one label alone, nothing bounds the intercept
    for _ in range(MAX_STEPS):
        wrong = special.expit(-(rows @ w))
        gradient = penalty * w - wrong @ rows
        step = np.linalg.solve(rows.T * (wrong * (1 - wrong)) @ rows + ridge, gradient)
        if gradient @ step <= 1e-8 * (1 + now):
            return w - step
        while (then := loss(w - step)) > now:
            step /= 2
        w, now = w - step, then
    raise UndefinedScoreError(NOT_CONVERGED)
