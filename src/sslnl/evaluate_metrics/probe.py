"""The linear probe."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Gt

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import accuracy, balanced_accuracy
from sslnl.evaluate_metrics.logistic import Logistic
from sslnl.evaluate_metrics.measure import Details, LayerData, Measure, Outcome, train_and_test
from sslnl.evaluate_metrics.tokens import Array, Split


class Confusion(NamedTuple):
    true: str
    predicted: str
    tokens: Annotated[int, Gt(0)]


CONFUSIONS = Details(Confusion, "confusions.csv", anonymous=True)


@dataclass(frozen=True)
class ProbeResult:
    estimate: Estimate
    confusions: list[Confusion]


def probe(split: Split) -> ProbeResult:
    """The test accuracy of logistic regression fitted on train, from 0 to 1.

    The regression is multinomial, with an L2 penalty at C = 1 and a free intercept. Chance is the share
    of the commonest test label, and where the labels are unbalanced the balanced accuracy comes with it.
    See de Heer Kloots et al. (2025), section 3.1.1.

    >>> from sslnl.evaluate_metrics.tokens import Tokens
    >>> tokens = Tokens(np.array([[1.0], [2], [8], [9]]), np.array(list("ppbb")), np.array(list("1212")))
    >>> probe(Split.standardised(tokens, tokens)).estimate.score
    1.0
    """
    test = split.test
    names, weights, intercept = fit_logistic(split)
    predicted = names[(test.vectors @ weights + intercept).argmax(axis=1)]
    outcome = predicted == test.labels, test.labels, test.speakers
    estimate = accuracy(*outcome)
    if np.ptp(np.unique(test.labels, return_counts=True)[1]):
        estimate = replace(estimate, balanced=balanced_accuracy(*outcome).brief())
    return ProbeResult(estimate, confusions(test.labels, predicted))


def confusions(true: Array, predicted: Array) -> list[Confusion]:
    pairs = Counter(zip(true.tolist(), predicted.tolist(), strict=True))
    return [Confusion(*pair, n) for pair, n in sorted(pairs.items())]


def fit_logistic(split: Split) -> tuple[Array, Array, Array]:
    """The labels, and the weights and intercept that minimise the penalised loss on train."""
    names, codes = np.unique(split.train.labels, return_inverse=True)
    regression = Logistic([split.train.vectors], len(codes), *split.spectrum, len(names))
    return names, *regression.weights(regression.fit(codes))


def _compute(data: LayerData) -> Outcome:
    result = probe(data.split)
    return Outcome(result.estimate, result.confusions)


PHONE_PROBE = Measure(
    name="phone_probe",
    title="Phone probe",
    quantity="accuracy",
    definition="Accuracy on the test tokens of multinomial logistic regression (L2, C = 1) fitted on the train tokens.",
    table="phone",
    prepare=train_and_test,
    compute=_compute,
    details=CONFUSIONS,
    fitted=True,
    one_blas_thread=True,
)
