"""The linear probe."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from annotated_types import Gt

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import accuracy, balanced_accuracy
from sslnl.evaluate_metrics.logistic import Logistic
from sslnl.evaluate_metrics.measure import (
    Details,
    LayerData,
    Measure,
    Outcome,
    Resources,
    TaskInputs,
    is_cross_validated,
    train_and_test,
)
from sslnl.evaluate_metrics.prediction import FOLDS, Fold, folds_of
from sslnl.evaluate_metrics.tokens import Array, Split, Tokens
from sslnl.util.errors import UndefinedScoreError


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

    >>> tokens = Tokens(np.array([[1.0], [2], [8], [9]]), np.array(list("ppbb")), np.array(list("1212")))
    >>> probe(Split.standardised(tokens, tokens)).estimate.score
    1.0
    """
    test = split.test
    names, weights, intercept = fit_logistic(split)
    predicted = names[(test.vectors @ weights + intercept).argmax(axis=1)]
    return _result(predicted, test)


def cross_validated_probe(data: LayerData, folds: Sequence[Fold]) -> ProbeResult:
    """The same accuracy, with each token tested by the probe of the folds that it is not in."""
    tokens = data.tokens
    predicted = tokens.labels.copy()
    for train, test in folds:
        predicted[test] = data.train_set(train).classify(tokens.labels[train], tokens.vectors[test])
    return _result(predicted, tokens)


def _result(predicted: Array, test: Tokens) -> ProbeResult:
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


def cross_validation_note(n_folds: int) -> str:
    return f"A fixed split would waste this small set, so each token is tested once, in one of {n_folds} folds."


def _prepare(rows: pd.DataFrame, resources: Resources) -> TaskInputs:
    if not is_cross_validated(rows):
        return train_and_test(rows, resources)
    if rows["label"].nunique() < 2:
        raise UndefinedScoreError("it needs tokens of two labels")
    folds = folds_of(rows["group"].to_numpy(str), FOLDS)
    digests = {"folds": resources.digest([fold.test.tolist() for fold in folds])}
    return TaskInputs(rows, folds, digests, counts={"folds": len(folds)}, notes=[cross_validation_note(len(folds))])


def _compute(data: LayerData) -> Outcome:
    result = cross_validated_probe(data, data.extra) if data.extra else probe(data.split)
    return Outcome(result.estimate, result.confusions)


PHONE_PROBE = Measure(
    name="phone_probe",
    title="Phone probe",
    quantity="accuracy",
    definition="Accuracy on the test tokens of multinomial logistic regression (L2, C = 1) fitted on the train tokens.",
    table="phone",
    prepare=_prepare,
    compute=_compute,
    details=CONFUSIONS,
    fitted=True,
    one_blas_thread=True,
)
