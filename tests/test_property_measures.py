"""Probes of classes and numbers, erasure and CKA on arrays, against scikit-learn and their formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import StandardScaler

from sslnl.evaluate_metrics.cka import cka
from sslnl.evaluate_metrics.erasure import leace, without_means
from sslnl.evaluate_metrics.intervals import balanced_accuracy, difference, r_squared
from sslnl.evaluate_metrics.prediction import PENALTIES, TrainSet, folds_of
from sslnl.evaluate_metrics.target_probe import shuffled


@pytest.mark.parametrize("seed", range(8))
def test_ridge_and_its_penalty_are_those_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    n, dims = [(200, 12), (40, 60), (70, 62), (90, 5)][seed % 4]
    x, new = (rng.normal(3, rng.uniform(1, 9, dims), (rows, dims)) for rows in (n, 30))
    speakers = rng.integers(2 + seed, size=n).astype(str)
    y = 500 + x[:, :3].sum(axis=1) + rng.normal(0, 1 + 4 * seed, n) + 3 * speakers.astype(int)
    scaler, folds = StandardScaler().fit(x), PredefinedSplit(np.unique(speakers, return_inverse=True)[1] % 5)
    errors = [np.sum((cross_val_predict(Ridge(a), scaler.transform(x), y, cv=folds) - y) ** 2) for a in PENALTIES]
    expected = Ridge(PENALTIES[np.argmin(errors)]).fit(scaler.transform(x), y).predict(scaler.transform(new))
    np.testing.assert_allclose(TrainSet(x, speakers).regress(y, new), expected, rtol=1e-6)


@pytest.mark.parametrize(("n", "dims", "classes"), [(300, 8, 2), (300, 8, 5), (40, 60, 3)])
def test_classes_are_those_of_scikit_learn(n, dims, classes):
    rng = np.random.default_rng(n + classes)
    y, some = rng.integers(classes, size=n), rng.random(n) < 0.7
    x, new = rng.normal(size=(n, dims)) + np.eye(dims)[y], rng.normal(size=(200, dims))
    scaler, train_set = StandardScaler().fit(x), TrainSet(x, y)
    for rows in (slice(None), some):
        regression = LogisticRegression(tol=1e-10, max_iter=5000).fit(scaler.transform(x[rows]), y[rows])
        assert np.mean(train_set.classify(y, new, rows) == regression.predict(scaler.transform(new))) >= 0.995


def test_r2_is_that_of_scikit_learn_with_each_speaker_left_out():
    rng = np.random.default_rng(0)
    true, speakers = rng.normal(1e4, 1, 80), rng.integers(5, size=80).astype(str)
    predicted = true + rng.normal(size=80)
    estimate = r_squared(predicted, true, speakers)
    assert estimate.score == pytest.approx(r2_score(true, predicted))
    assert estimate.leave_one_out == pytest.approx(
        {s: r2_score(true[speakers != s], predicted[speakers != s]) for s in "01234"}
    )


def test_a_property_of_the_speaker_is_shuffled_between_speakers():
    speakers = np.repeat(np.arange(10), 7)
    dealt = shuffled(speakers % 2, speakers, 0)
    assert (pd.Series(dealt).groupby(speakers).nunique() == 1).all() and (dealt != speakers % 2).any()


def speakers_with_effects(rng, n_speakers, each, is_number):
    """A target, and vectors that hold it more or less clearly, with an offset for each speaker."""
    speakers = np.repeat(np.arange(n_speakers), each)
    if is_number:
        y = rng.normal(size=len(speakers)) + 0.5 * rng.normal(size=n_speakers)[speakers]
    else:
        y = rng.choice(3, len(speakers), p=[0.6, 0.25, 0.15])
    signal = np.outer(y, [1, 1, 0, 0]) if is_number else 2 * np.eye(4)[y]
    x = signal * rng.normal(1, 0.2, n_speakers)[speakers, None] + 0.5 * rng.normal(size=(n_speakers, 4))[speakers]
    return x + rng.normal(size=x.shape), y, speakers


@pytest.mark.parametrize("is_number", [False, True])
@pytest.mark.parametrize("n_speakers", [3, 12])
def test_intervals_of_scores_and_of_erasure_cover_the_truth(is_number, n_speakers):
    rng = np.random.default_rng(0)
    x, y, speakers = speakers_with_effects(rng, 3000, 60, is_number)
    train, concept = np.arange(600), x[:600, :1] + rng.normal(size=(600, 1))

    def predictions(vectors):
        train_set = TrainSet(vectors[train], speakers[train])
        return (train_set.regress if is_number else train_set.classify)(y[train], vectors)

    def estimates(rows):
        a, b = (
            r_squared(p[rows], y[rows], speakers[rows])
            if is_number
            else balanced_accuracy(p[rows] == y[rows], y[rows], speakers[rows])
            for p in (before, after)
        )
        return a, difference(b, a)

    before, after = predictions(x), predictions(leace(x, train, concept))
    truths = [estimate.score for estimate in estimates(slice(600, None))]
    draws = [
        estimates((60 * rng.choice(np.arange(10, 3000), (n_speakers, 1), replace=False) + np.arange(60)).ravel())
        for _ in range(400)
    ]
    for i, truth in enumerate(truths):
        coverage = np.mean([draw[i].ci_low <= truth <= draw[i].ci_high for draw in draws])
        print(f"covered: {coverage:.1%}")
        assert coverage >= 0.9


@pytest.mark.slow
def test_the_cross_validated_interval_covers_the_truth():
    """The truth is the accuracy of that corpus's probes on new recordings."""
    rng, covered = np.random.default_rng(0), []
    new_x, new_y, _ = speakers_with_effects(rng, 1000, 5, False)
    for _ in range(150):
        x, y, recordings = speakers_with_effects(rng, 30, 5, False)
        right, on_new = np.zeros(len(y)), []
        for train, test in folds_of(recordings, 10):
            predicted = TrainSet(x[train], recordings[train]).classify(y[train], np.vstack([x[test], new_x]))
            right[test] = predicted[: len(test)] == y[test]
            on_new.append(np.mean([np.mean(predicted[len(test) :][new_y == c] == c) for c in range(3)]))
        estimate = balanced_accuracy(right, y, recordings)
        covered.append(estimate.ci_low <= np.mean(on_new) <= estimate.ci_high)
    print(f"covered: {np.mean(covered):.1%}")
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(("n", "dims", "classes"), [(200, 9, 2), (200, 9, 4), (20, 30, 3), (150, 6, 0)])
def test_leace_is_its_formula_and_leaves_no_covariance(n, dims, classes):
    rng = np.random.default_rng(classes)
    z = np.eye(classes)[rng.integers(classes, size=n)] if classes else rng.normal(size=(n, 1))
    x = rng.normal(size=(n + 50, dims)) @ rng.normal(size=(dims, dims)) + 7
    x[:n] += 3 * z @ rng.normal(size=(z.shape[1], dims))
    scaler = StandardScaler().fit(x[:n])
    scaled = scaler.transform(x)
    whiten = linalg.fractional_matrix_power(ledoit_wolf(scaled[:n])[0], -0.5)
    basis = linalg.orth(whiten @ scaled[:n].T @ (z - z.mean(axis=0)), 1e-9)
    expected = scaler.inverse_transform(scaled - scaled @ (linalg.pinv(whiten) @ basis @ basis.T @ whiten).T)
    erased = leace(x, np.arange(n), z)
    np.testing.assert_allclose(erased, expected, atol=1e-6)
    np.testing.assert_allclose(erased[:n].T @ (z - z.mean(axis=0)), 0, atol=1e-7)


def test_erasing_keeps_constant_dimensions():
    x, z = np.column_stack([np.arange(6.0), np.full(6, 5.0)]), np.arange(6.0)[:, None]
    np.testing.assert_allclose(leace(x, np.arange(6), z), np.tile([2.5, 5], (6, 1)), atol=1e-8)
    np.testing.assert_array_equal(leace(x[:, 1:], np.arange(6), z), x[:, 1:])


def test_means_are_of_the_counted_rows():
    x = np.array([[1.0], [3], [100], [10]])
    assert without_means(x, np.array([0, 0, 0, 1]), np.array([0, 1, 3])).ravel().tolist() == [-1, 1, 98, 0]


def by_formula(x, y):
    def hsic(k, m):
        n = len(k)
        return (np.trace(k @ m) + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 * (k @ m).sum() / (n - 2)) / (n * (n - 3))

    k, m = (z @ z.T - np.diag(np.diag(z @ z.T)) for z in (x.astype(float), y.astype(float)))
    return hsic(k, m) / np.sqrt(hsic(k, k) * hsic(m, m))


@pytest.mark.parametrize("n", [6, 90, 700])
def test_cka_is_its_formula(n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, 12))
    layers = [x, np.tanh(x @ rng.normal(size=(12, 300))), rng.normal(size=(n, 5)), x[:, :2]]
    layers = [StandardScaler().fit_transform(layer).astype(np.float32) for layer in layers]
    matrix = cka([*layers, np.zeros((n, 3), np.float32)])
    np.testing.assert_allclose(matrix[:4, :4], [[by_formula(a, b) for b in layers] for a in layers], atol=2e-5)
    assert np.isnan(matrix[4]).all()
