"""The refitted probe and the drop, on arrays."""

import numpy as np
import pytest
from made_up import random_tokens
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from sslnl.evaluate_metrics import transfer
from sslnl.evaluate_metrics.intervals import balanced_accuracy
from sslnl.evaluate_metrics.transfer import GROUPS, drop, refitted_probe


@pytest.mark.parametrize(("n", "labels", "dims"), [(300, 4, 10), (40, 3, 80), (200, 2, 5)])
def test_the_probe_and_its_refits_equal_scikit_learn(n, labels, dims, monkeypatch):
    monkeypatch.setattr(transfer, "_BLOCK", 32)
    monkeypatch.setattr(transfer, "_ROWS_FOR_AXES", 100)
    tokens = random_tokens(0, n + 200, labels, dims=dims, spread=3)
    tokens.vectors[:, 0] = 7  # a constant dimension
    codes, groups = tokens.labels.astype(int)[:n], tokens.speakers.astype(int)[:n]
    shuffled = np.random.default_rng(0).permutation(codes)
    found = refitted_probe(tokens.vectors, np.arange(n), np.arange(n, n + 200), codes, groups, shuffled)

    train, test = np.split(StandardScaler().fit(tokens.vectors[:n]).transform(tokens.vectors), [n])

    def assert_predicts(ours, rows, y, on):
        fitted = LogisticRegression(tol=1e-8, max_iter=5000).fit(train[rows], y[rows])
        top = np.sort(fitted.predict_proba(on), axis=1)
        clear = top[:, -1] - top[:, -2] > 0.01
        assert clear.mean() > 0.8
        assert np.array_equal(ours[clear], fitted.predict(on)[clear])

    assert_predicts(found.test[0], groups >= 0, codes, test)
    assert_predicts(found.shuffled, groups >= 0, shuffled, test)
    for group in range(GROUPS):
        assert_predicts(found.test[1 + group], groups != group, codes, test)
        assert_predicts(found.held_out[groups == group], groups != group, codes, train[groups == group])


def test_balanced_accuracy_equals_scikit_learn():
    rng = np.random.default_rng(0)
    true, speakers = rng.choice(3, 200, p=[0.7, 0.2, 0.1]), rng.integers(9, size=200)
    predicted = np.where(rng.random(200) < 0.6, true, 0)
    found = balanced_accuracy(predicted == true, true, speakers)
    assert (found.score, found.n_items) == (pytest.approx(balanced_accuracy_score(true, predicted)), 200)
    without = {str(s): balanced_accuracy_score(true[speakers != s], predicted[speakers != s]) for s in range(9)}
    assert found.leave_one_out == pytest.approx(without)


def test_probes_that_agree_on_a_few_items_leave_doubt():
    right = np.ones((1 + GROUPS, 8), bool)
    found = drop(right, right, np.arange(8))
    assert found.ci_low < -0.15 < 0.15 < found.ci_high


def simulated_drop(rng, turn, *, speakers=10, tested=20, snippets=12, dims=12):
    """Two classes with speaker effects, whose direction is turned by `turn` radians in the training domain.

    Returns the drop, and the same without the part of the training speakers.
    """

    def domain(n, angle):
        who = np.repeat(np.arange(2 * n), snippets)
        x = 0.7 * rng.normal(size=(2 * n, dims))[who] + rng.normal(size=(len(who), dims))
        x[:, :2] += np.outer(2 * (who % 2) - 1, [np.cos(angle), np.sin(angle)])
        return x.astype(np.float32), who % 2, who

    x_test, true, who = domain(tested, 0)
    right = []
    for x, codes, trained in (domain(speakers, 0), domain(speakers, turn)):
        rows = np.split(np.arange(len(x) + len(x_test)), [len(x)])
        right.append(refitted_probe(np.vstack([x, x_test]), *rows, codes, trained % GROUPS).test == true)
    return drop(*right, who), drop(*(own[[0] * (1 + GROUPS)] for own in right), who)


def share_beyond_noise(estimates):
    return np.mean([not estimate.ci_low <= 0 <= estimate.ci_high for estimate in estimates])


def test_a_planted_shift_is_found():
    rng = np.random.default_rng(0)
    assert np.mean([simulated_drop(rng, np.pi / 2, speakers=30)[0].ci_low > 0 for _ in range(30)]) > 0.85


def test_false_alarms_stay_near_five_percent():
    rng = np.random.default_rng(1)
    ours, without_refits = zip(*(simulated_drop(rng, 0, tested=100) for _ in range(300)), strict=True)
    assert 0.02 < share_beyond_noise(ours) < 0.08
    assert share_beyond_noise(without_refits) > 0.15
