"""How well a class or a number can be read from tokens' vectors, beside its baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import accuracy, balanced_accuracy, r_squared
from sslnl.evaluate_metrics.measure import LayerData, Outcome
from sslnl.evaluate_metrics.prediction import Fold
from sslnl.evaluate_metrics.probe import confusions
from sslnl.evaluate_metrics.tokens import Array

# What predicts. Each starts the names of its measures.
PROBE, SHUFFLED, IDENTITY, UNSEEN = "", "shuffled_", "identity_", "unseen_"
ACCURACY, BALANCED_ACCURACY, R2 = "accuracy", "balanced_accuracy", "r2"
LABEL_FOLDS = 3


class Question(NamedTuple):
    predictor: str
    metric: str
    test_set: str


@dataclass(frozen=True)
class ProbePlan:
    """Each array has a value for each token."""

    values: Array  # numbers, or the codes of classes
    classes: Array | None  # their names; None for numbers
    own_labels: Array  # the token's phone or word
    folds: Sequence[Fold]
    test_sets: Mapping[str, Array]  # whether the token is in each
    questions: Sequence[Question]  # the first is the task's own, and the others are its companions
    seed: int = 0


def probe_target(data: LayerData) -> Outcome:
    """`data.extra` is a `ProbePlan`. A class comes with its confusions."""
    plan: ProbePlan = data.extra
    tokens = data.tokens
    predicted = {question.predictor: np.full(len(tokens), np.nan) for question in plan.questions}
    for fold in plan.folds:
        for predictor, values in predicted.items():
            values[fold.test] = _PREDICTORS[predictor](data, tokens.vectors, fold)

    def tested(question: Question) -> tuple[Array, Array, Array]:
        rows = plan.test_sets[question.test_set] & ~np.isnan(predicted[question.predictor])
        return predicted[question.predictor][rows], plan.values[rows], tokens.speakers[rows]

    main, *others = (_estimate(question.metric, *tested(question)) for question in plan.questions)
    if plan.classes is None:
        return Outcome(main, companions=others)
    guesses, true, _ = tested(plan.questions[0])
    return Outcome(main, confusions(plan.classes[true], plan.classes[guesses.astype(int)]), others)


def label_folds(values: Array, own_labels: Array, *, are_classes: bool) -> Array:
    """For each token, the fold in which its own label is held out, or -1 where its class has no other label.

    >>> label_folds(np.array([0, 0, 1, 1, 2]), np.array(list("ptbdm")), are_classes=True).tolist()
    [0, 1, 0, 1, -1]
    """
    labels = pd.Series(own_labels).groupby(values if are_classes else np.zeros(len(values)))
    folds = (labels.rank(method="dense").astype(int) - 1) % LABEL_FOLDS
    return folds.where(labels.transform("nunique") > 1, -1).to_numpy()


def _estimate(metric: str, predicted: Array, true: Array, speakers: Array) -> Estimate:
    if metric == R2:
        return r_squared(predicted, true, speakers)
    return (accuracy if metric == ACCURACY else balanced_accuracy)(predicted == true, true, speakers)


def _fitted(data: LayerData, train: Array, values: Array, vectors: Array) -> Array:
    train_set = data.train_set(train)
    return train_set.regress(values, vectors) if data.extra.classes is None else train_set.classify(values, vectors)


def _by_probe(data: LayerData, vectors: Array, fold: Fold) -> Array:
    return _fitted(data, fold.train, data.extra.values[fold.train], vectors[fold.test])


def _by_shuffled(data: LayerData, vectors: Array, fold: Fold) -> Array:
    values = shuffled(data.extra.values[fold.train], data.train_set(fold.train).speakers, data.extra.seed)
    return _fitted(data, fold.train, values, vectors[fold.test])


def shuffled(values: Array, speakers: Array, seed: int) -> Array:
    """Dealt out again over the tokens, or over the speakers where each has one value."""
    rng = np.random.default_rng(seed)
    _, first, codes = np.unique(speakers, return_index=True, return_inverse=True)
    if np.array_equal(values[first][codes], values):
        return rng.permutation(values[first])[codes]
    return rng.permutation(values)


def _by_identity(data: LayerData, vectors: Array, fold: Fold) -> Array:
    """The commonest class, or the mean, of the train tokens with the same label; for a new label, of them all."""
    plan: ProbePlan = data.extra
    values = pd.Series(plan.values[fold.train])
    typical = np.mean if plan.classes is None else lambda codes: np.bincount(codes).argmax()
    by_label = {label: typical(same) for label, same in values.groupby(plan.own_labels[fold.train])}
    return pd.Series(plan.own_labels[fold.test]).map(by_label).fillna(typical(values)).to_numpy(float)


def _by_other_labels(data: LayerData, vectors: Array, fold: Fold) -> Array:
    """By a probe that was trained on neither the token's speaker nor its phone."""
    plan: ProbePlan = data.extra
    held_out = label_folds(plan.values, plan.own_labels, are_classes=plan.classes is not None)
    predicted, values = np.full(len(fold.test), np.nan), plan.values[fold.train]
    for number in range(LABEL_FOLDS):
        train, test = ~np.isin(held_out[fold.train], (number, -1)), held_out[fold.test] == number
        if not (train.any() and test.any()):
            continue
        if plan.classes is None:
            predicted[test] = data.train_set(fold.train[train]).regress(values[train], vectors[fold.test[test]])
        else:
            predicted[test] = data.train_set(fold.train).classify(values, vectors[fold.test[test]], train)
    return predicted


_PREDICTORS = {PROBE: _by_probe, SHUFFLED: _by_shuffled, IDENTITY: _by_identity, UNSEEN: _by_other_labels}
