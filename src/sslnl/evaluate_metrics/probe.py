"""The linear probe: scikit-learn's logistic regression objective, preconditioned to converge fast."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from sslnl.core.errors import UndefinedScoreError
from sslnl.core.estimate import Estimate
from sslnl.evaluate_metrics.intervals import at_least_wilson, jackknife, ratio
from sslnl.evaluate_metrics.tokens import Array, Split

# The loss's typical curvature per token at the optimum. It sets the speed, not the solution.
_CURVATURE = 0.001
_MAX_STEPS = 5000


@dataclass(frozen=True)
class ProbeResult:
    estimate: Estimate
    confusions: list[tuple[str, str, int]]  # true label, predicted label, tokens


def probe(split: Split) -> ProbeResult:
    """The test accuracy of logistic regression fitted on train, from 0 to 1 (chance 1 / labels).

    The regression is multinomial, with an L2 penalty at C = 1 and a free intercept. See de Heer
    Kloots et al. (2025), section 3.1.1.

    >>> from sslnl.evaluate_metrics.tokens import Tokens
    >>> tokens = Tokens(np.array([[1.0], [2], [8], [9]]), np.array(list("ppbb")), np.array(list("1212")))
    >>> probe(Split.standardised(tokens, tokens)).estimate.score
    1.0
    """
    test = split.test
    names, weights, intercept = fit_logistic(split)
    predicted = names[(test.vectors @ weights + intercept).argmax(axis=1)]
    right = predicted == test.labels
    speakers, codes, sizes = np.unique(test.speakers, return_inverse=True, return_counts=True)
    left_out = ratio(right.sum() - np.bincount(codes, right), len(test) - sizes)
    accuracy = jackknife(right.mean(), left_out, speakers, n_items=len(test), bounds=(0, 1), chance=1 / len(names))
    confusions = Counter(zip(test.labels.tolist(), predicted.tolist(), strict=True))
    return ProbeResult(at_least_wilson(accuracy), [(*pair, n) for pair, n in sorted(confusions.items())])


def fit_logistic(split: Split) -> tuple[Array, Array, Array]:
    """The labels, and the weights and intercept that minimise the penalised loss on train."""
    names, codes = np.unique(split.train.labels, return_inverse=True)
    n, dims = split.train.vectors.shape
    # With two labels scikit-learn fits one weight vector; two opposite ones match it at twice the penalty.
    strength = 2.0 if len(names) == 2 else 1.0

    # In this basis the penalty is still diagonal and the whole loss is nearly round.
    variances, axes = np.linalg.eigh(split.covariance)
    scale = 1 / np.sqrt(_CURVATURE * n * variances.clip(0) + strength)
    basis, one = axes * scale, 1 / np.sqrt(_CURVATURE * n)
    inputs = np.full((n, dims + 1), one, dtype=np.float32)
    inputs[:, :-1] = split.train.vectors @ basis
    penalty = np.append(strength * scale**2, 0)
    true = codes, np.arange(n)

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        w = flat.reshape(len(names), -1)
        logits = w.astype(np.float32) @ inputs.T
        logits -= logits.max(axis=0)
        odds = np.exp(logits.clip(-40))  # smaller values would become subnormal, which is slow
        total = odds.sum(axis=0, dtype=np.float64)
        loss = np.sum(np.log(total) - logits[true]) + np.sum(penalty * w * w) / 2
        odds /= total.astype(np.float32)
        odds[true] -= 1
        return loss, (odds @ inputs + penalty * w).ravel()

    start = np.zeros(len(names) * (dims + 1))
    options = {"maxiter": _MAX_STEPS, "ftol": 1e-6, "gtol": 1e-6, "maxcor": 5}
    found = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    if found.nit >= _MAX_STEPS:
        raise UndefinedScoreError(f"the probe did not converge in {_MAX_STEPS:,} steps")
    w = found.x.reshape(len(names), -1)
    return names, basis @ w[:, :-1].T, one * w[:, -1]
