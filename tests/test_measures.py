"""Each measure, and each of its leave-one-out scores, against brute force or scikit-learn."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import reference
from made_up import random_tokens
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, log_loss

from sslnl.evaluate_metrics import abx as abx_module
from sslnl.evaluate_metrics import rsa as rsa_module
from sslnl.evaluate_metrics.abx import abx
from sslnl.evaluate_metrics.probe import fit_logistic, probe
from sslnl.evaluate_metrics.rsa import rsa
from sslnl.evaluate_metrics.silhouette import held_out_silhouette
from sslnl.evaluate_metrics.tokens import Scaling, Split, Tokens
from sslnl.util.errors import UndefinedScoreError

PAIRS = [("0", "1"), ("2", "0"), ("2", "3")]


def assert_same(estimate, expected):
    assert estimate.score == pytest.approx(expected[0], abs=1e-7)
    assert estimate.leave_one_out == pytest.approx(expected[1], abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n", [22, 60])  # with 22 tokens, some directions lose all their triplets
def test_abx_equals_counting_triplets(seed, n):
    tokens = random_tokens(seed, n)
    assert_same(abx(tokens, PAIRS).estimate, reference.abx(tokens, PAIRS))


@pytest.mark.parametrize("seed", range(6))
def test_abx_counts_ties_half(seed):
    tokens = random_tokens(seed)
    repeated = replace(tokens, vectors=tokens.vectors[np.random.default_rng(seed).integers(5, size=len(tokens))])
    assert_same(abx(repeated, PAIRS).estimate, reference.abx(repeated, PAIRS))


@pytest.mark.parametrize(("n", "dims"), [(8, 300), (60, 300), (400, 3), (400, 120), (400, 140)])
@pytest.mark.parametrize("apart", [0, 1, 30])
def test_the_probe_of_two_labels_equals_scikit_learn_with_either_solver(n, dims, apart):
    labels = np.arange(n) % 4 == 0
    vectors = np.random.default_rng(n).standard_t(3, size=(n, dims)) + apart * labels[:, None]
    tokens = Tokens(vectors, labels, np.arange(n))
    _, weights, intercept = fit_logistic(split := Split.standardised(tokens, tokens))
    expected = reference.fitted_probe(tokens).decision_function(split.train.vectors)
    np.testing.assert_allclose(np.diff(split.train.vectors @ weights + intercept)[:, 0], expected, atol=0.02)


@pytest.mark.parametrize("kind", ["apart", "repeated", "outliers", "two directions", "one-hot", "constant"])
@pytest.mark.parametrize(("n", "n_labels", "dims"), [(600, 12, 40), (300, 2, 150), (40, 10, 60)])
def test_the_probe_reaches_scikit_learn_s_least_loss_on_awkward_vectors(kind, n, n_labels, dims):
    rng = np.random.default_rng(n)
    codes = np.append(np.arange(n_labels), rng.integers(n_labels, size=n - n_labels))
    x = rng.normal(size=(n, dims)) + rng.normal(size=(n_labels, dims))[codes] / 2
    x = {
        "apart": x,
        "repeated": x[rng.integers(n // 10, size=n)],
        "outliers": x + rng.standard_cauchy(x.shape),
        "two directions": x[:, :2] @ rng.normal(size=(2, dims)) + x / 1000,
        "one-hot": np.eye(dims)[codes + rng.integers(2, size=n)],
        "constant": x * 0,
    }[kind]
    tokens = Tokens(x, codes, np.arange(n))
    split, fitted = Split.standardised(tokens, tokens), reference.fitted_probe(tokens)
    _, weights, intercept = fit_logistic(split)
    ours = log_loss(codes, softmax(split.train.vectors @ weights + intercept, axis=1), normalize=False)
    ours += np.sum((np.diff(weights) if n_labels == 2 else weights) ** 2) / 2
    least = log_loss(codes, fitted.predict_proba(split.train.vectors), normalize=False) + np.sum(fitted.coef_**2) / 2
    assert ours == pytest.approx(least, rel=1e-4)


def test_abx_of_equal_and_opposite_vectors():
    """Cosines at the ends of their range, which rounding may overstep."""
    tokens = random_tokens(0, n=60)
    vectors = np.tile([1.0, -1], 30)[:, None] * tokens.vectors[0]
    assert_same(abx(ends := replace(tokens, vectors=vectors), PAIRS).estimate, reference.abx(ends, PAIRS))


@pytest.mark.parametrize("held", [0, 10**6])
def test_abx_in_blocks_and_per_contrast(held, monkeypatch):
    monkeypatch.setattr(abx_module, "_HELD", held)
    monkeypatch.setattr(abx_module, "_BLOCK", 1)
    tokens = random_tokens(0, n=76, labels=2, speakers=4)
    result = abx(tokens, [("0", "1"), ("0", "absent")])
    assert_same(result.estimate, reference.abx(tokens, [("0", "1")]))
    assert result.by_contrast == [("0", "1", pytest.approx(result.estimate.score))]
    triplets = itertools.product(zip(tokens.labels, tokens.speakers, strict=True), repeat=3)
    assert result.estimate.n_items == sum(x[0] == a[0] != b[0] and len({x[1], a[1], b[1]}) == 3 for x, a, b in triplets)


@pytest.mark.parametrize("projection", ["pca", "lda", "lda_shrunk"])
@pytest.mark.parametrize(("n", "labels", "dims"), [(120, 4, 6), (30, 5, 50), (150, 9, 3), (40, 2, 5)])
@pytest.mark.parametrize("seed", range(3))
def test_silhouette_equals_scikit_learn(projection, n, labels, dims, seed):
    train, test = random_tokens(seed, n, labels, dims=dims), random_tokens(seed + 10, 25, labels, dims=dims)
    estimate = held_out_silhouette(Split.standardised(train, test), projection)
    assert_same(estimate, reference.silhouette(train, test, projection))


@pytest.mark.parametrize(("n", "labels", "dims"), [(200, 5, 10), (40, 4, 80), (60, 2, 5)])
@pytest.mark.parametrize("seed", range(3))
def test_probe_equals_scikit_learn(n, labels, dims, seed):
    train, test = (random_tokens(s, n, labels, dims=dims, spread=2) for s in (seed, seed + 10))
    split, fitted = Split.standardised(train, test), reference.fitted_probe(train)
    _, weights, _ = fit_logistic(split)
    assert pytest.approx(fitted.coef_, abs=0.01) == (np.diff(weights) if labels == 2 else weights).T
    result = probe(split)
    assert_same(result.estimate, reference.probe(train, test))
    assert result.estimate.chance == max(Counter(test.labels).values()) / len(test)
    matrix = confusion_matrix(test.labels, fitted.predict(split.test.vectors))
    assert result.confusions == [(str(i), str(j), n) for (i, j), n in np.ndenumerate(matrix) if n]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n", [30, 200])
def test_rsa_equals_scipy(seed, n, monkeypatch):
    monkeypatch.setattr(rsa_module, "_BLOCK", 1)
    tokens = random_tokens(seed, n, labels=12)
    text = np.random.default_rng(seed).normal(size=(12, 9))[tokens.labels.astype(int)]
    estimate = rsa(tokens, text)
    assert_same(estimate, reference.rsa(tokens, text))
    assert estimate.n_items == sum(a != b for a, b in itertools.combinations(tokens.labels, 2))


def every_score(train, test):
    split, text = Split.standardised(train, test), np.sin(np.outer(test.labels.astype(int), [1, 2, 3]))
    silhouettes = [held_out_silhouette(split, projection) for projection in ("pca", "lda", "lda_shrunk")]
    return [e.score for e in (probe(split).estimate, abx(test, PAIRS).estimate, rsa(test, text), *silhouettes)]


@pytest.mark.parametrize("seed", range(3))
def test_scores_ignore_token_order_and_each_dimension_s_scale(seed):
    rng, sides = np.random.default_rng(seed), (random_tokens(seed, 100), random_tokens(seed + 10))
    scale, shift = 10.0 ** rng.integers(-4, 4, size=6), rng.normal(size=6)
    changed = [replace(t, vectors=t.vectors * scale + shift).select(rng.permutation(len(t))) for t in sides]
    assert every_score(*changed) == pytest.approx(every_score(*sides), abs=1e-6)


def test_a_constant_dimension_counts_as_zero():
    train, test = np.float32([[0.1, 1], [0.1, 2], [0.1, 6]]), np.float32([[7, 3]])
    assert Scaling.of(train)(test).tolist() == [[0, 0]]


def test_collapsed_vectors_give_chance_or_a_reason():
    tokens = replace(random_tokens(0), vectors=np.full((60, 6), 0.1, np.float32))
    split = Split.standardised(tokens, tokens)
    assert abx(tokens, PAIRS).estimate.score == 0.5
    assert probe(split).estimate.score == np.unique(tokens.labels, return_counts=True)[1].max() / 60
    with pytest.raises(UndefinedScoreError, match="equally far apart"):
        rsa(tokens, random_tokens(0).vectors)
    for projection in ("pca", "lda", "lda_shrunk"):
        with pytest.raises(UndefinedScoreError, match="no direction"):
            held_out_silhouette(split, projection)


def test_tokens_that_cannot_be_scored_give_a_reason():
    with pytest.raises(UndefinedScoreError, match="three different speakers"):
        abx(random_tokens(0, speakers=2), PAIRS)
    singles = Tokens(np.eye(4, 6), np.array(list("0123")), np.array(list("abcd")))
    with pytest.raises(UndefinedScoreError, match="two tokens"):
        held_out_silhouette(Split.standardised(random_tokens(0), singles), "pca")
