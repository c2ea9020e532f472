"""Intervals against scipy, and their coverage in seeded simulations with speaker effects."""

import numpy as np
import pytest
from made_up import random_tokens
from made_up_results import mean_of
from scipy import stats

from sslnl.evaluate_metrics.abx import abx
from sslnl.evaluate_metrics.intervals import at_least_wilson, difference
from sslnl.evaluate_metrics.layer_choice import HeldOutBest
from sslnl.evaluate_metrics.leads import BestLayer
from sslnl.evaluate_metrics.probe import probe
from sslnl.evaluate_metrics.rsa import rsa
from sslnl.evaluate_metrics.silhouette import held_out_silhouette
from sslnl.evaluate_metrics.tokens import Split, Tokens
from sslnl.evaluate_metrics.word_ap import word_ap

LABELS, DIMS, REPEATS = 8, 16, 400


def ends(estimate):
    return estimate.ci_low, estimate.ci_high


def test_for_a_mean_the_jackknife_is_the_t_interval():
    a, b = np.random.default_rng(0).normal(size=(2, 5))
    assert ends(mean_of(a)) == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    assert ends(difference(mean_of(a), mean_of(b))) == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    assert ends(mean_of([0.1, 0.5, 0.9], bounds=(0, 1))) == (0, 1)


@pytest.mark.parametrize("right", [0, 80, 100])
def test_wilson_is_taken_where_it_is_wider(right):
    wilson = stats.binomtest(right, 100).proportion_ci(method="wilson")
    assert ends(at_least_wilson(mean_of([right / 100] * 3))) == pytest.approx(wilson)
    assert at_least_wilson(wide := mean_of([0.6, 0.7, 0.8])) == wide


def test_too_few_speakers_give_a_reason_and_no_interval():
    two = probe(Split.standardised(random_tokens(0), random_tokens(1, speakers=2))).estimate
    three = abx(random_tokens(0, speakers=3), [("0", "1")]).estimate
    assert ends(two) == ends(three) == ends(difference(three, three)) == (None, None)
    assert "3 evaluated speakers, not 2" in two.why_no_interval
    assert "4 evaluated speakers, not 3" in three.why_no_interval


def test_a_speaker_without_whom_there_is_no_score_gives_no_interval():
    test = random_tokens(1, labels=2)
    test.speakers[test.labels == "1"] = "0"
    estimate = held_out_silhouette(Split.standardised(random_tokens(0), test), "pca")
    assert ends(estimate) == (None, None)
    assert estimate.leave_one_out["0"] is None


class World:
    """Speakers differ in where their vectors lie, in how they say each label, and in how clearly."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.centres = 0.7 * self.rng.normal(size=(LABELS, DIMS))
        self.text = self.centres + self.rng.normal(size=(LABELS, DIMS))
        self.train = self.speakers(8)

    def speakers(self, n, each=10):
        normal = self.rng.normal
        speaker, label = np.repeat(np.arange(n), LABELS * each), np.tile(np.repeat(np.arange(LABELS), each), n)
        voice = normal(0, 0.5, (n, DIMS))[speaker] + normal(0, 0.3, (n, LABELS, DIMS))[speaker, label]
        noise = np.exp(normal(0, 0.2, n))[speaker, None] * normal(size=(len(label), DIMS))
        return Tokens(self.centres[label] + voice + noise, label, speaker)

    def measure(self, name, test, dims=DIMS):
        train, test = (Tokens(t.vectors[:, :dims], t.labels, t.speakers) for t in (self.train, test))
        if name == "abx":
            return abx(test, [(0, 1), (2, 3), (4, 5), (6, 7)]).estimate
        if name == "word_ap":
            return word_ap(test)
        if name == "rsa":
            return rsa(test, self.text[test.labels])
        split = Split.standardised(train, test)
        return probe(split).estimate if name == "probe" else held_out_silhouette(split, name)


@pytest.mark.parametrize(
    "name",
    [
        "probe",
        "abx",
        "lda_shrunk",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("pca", "lda", "rsa", "word_ap")),
    ],
)
def test_intervals_cover_the_truth(name):
    """The truth is the score on many new speakers. A second model, which sees fewer dimensions, gives a difference."""
    world = World()
    n_everyone, each = (200, 3) if name == "word_ap" else (600, 10)  # its work grows with the same-word pairs
    everyone = world.speakers(n_everyone, each=1)
    truth, other_truth = (world.measure(name, everyone, dims).score for dims in (DIMS, 10))
    for n in (4 if name == "abx" else 3, 10):  # ABX has no interval with three speakers
        covered = np.zeros(2)
        for _ in range(REPEATS):
            test = world.speakers(n, each)
            full = world.measure(name, test)
            gap = difference(full, world.measure(name, test, 10))
            covered += full.ci_low <= truth <= full.ci_high, gap.ci_low <= truth - other_truth <= gap.ci_high
        print(f"{name}, {n} speakers: coverage of the score and of the difference {covered / REPEATS}")
        assert (covered / REPEATS >= 0.90).all()
        assert (covered / REPEATS <= 0.995).all(), "the intervals are needlessly wide"


def test_a_layer_that_is_best_without_any_speaker_keeps_its_score_and_interval():
    best = mean_of([0.8, 0.9, 0.85, 0.7])
    held_out = HeldOutBest.of([mean_of([0.1, 0.2, 0.3, 0.2]), best]).estimate
    assert (held_out.score, *ends(held_out)) == pytest.approx((best.score, *ends(best)))


def test_each_speaker_is_scored_at_the_layer_that_is_best_without_them():
    by_speaker = np.random.default_rng(1).normal(size=(7, 5))
    expected = [by_speaker[np.delete(by_speaker, s, axis=1).mean(axis=1).argmax(), s] for s in range(5)]
    held_out = HeldOutBest.of([mean_of(layer) for layer in by_speaker]).estimate
    assert (held_out.score, *ends(held_out)) == pytest.approx((np.mean(expected), *ends(mean_of(expected))))


def test_a_lead_between_single_layers_is_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 9))
    gap, p = BestLayer.of([mean_of(a)]).minus(BestLayer.of([mean_of(b)]))
    expected = stats.ttest_rel(a, b)
    assert (*ends(gap), p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


@pytest.mark.parametrize("seed", range(10))
def test_the_tied_layers_are_those_that_holms_steps_do_not_reject(seed):
    rng = np.random.default_rng(seed)
    layers = rng.normal(size=(8, 12)) + np.linspace(0, 2, 8)[:, None]
    best = layers.mean(axis=1).argmax()
    left = sorted((stats.ttest_rel(layers[best], layers[i]).pvalue, i) for i in range(8) if i != best)
    while left and left[0][0] * len(left) < 0.05:
        left.pop(0)
    expected = sorted([best, *(i for _, i in left)])
    assert BestLayer.of([mean_of(layer) for layer in layers]).tied == expected
    assert BestLayer.of([mean_of(-layer) for layer in layers], higher_is_better=False).tied == expected


def test_an_error_rate_gives_the_mirrored_lead():
    a, b = np.random.default_rng(0).normal(size=(2, 6, 9)) + np.array([1.0, 0])[:, None, None]
    gap, p = BestLayer.of(list(map(mean_of, a))).minus(BestLayer.of(list(map(mean_of, b[:1]))))
    errors = (BestLayer.of(list(map(mean_of, -layers)), False) for layers in (a, b[:1]))
    mirrored, same_p = BestLayer.minus(*errors, False)
    assert (-mirrored.ci_high, -mirrored.ci_low, same_p) == pytest.approx((*ends(gap), p))


@pytest.mark.parametrize("n", [3, 10, 30, 100])
def test_more_layers_give_no_false_lead(n):
    """The best layers of a deep and of a shallow model are equally good. Those of a third model are better."""
    rng, false_leads, naive_leads, true_leads = np.random.default_rng(0), 0, 0, 0
    for _ in range(REPEATS):
        speakers = rng.normal(size=n)
        deep, shallow = ([mean_of(speakers + rng.normal(size=n)) for _ in range(depth)] for depth in (24, 1))
        better = [mean_of(speakers + 6 / np.sqrt(n) + rng.normal(size=n)) for _ in range(4)]
        gap, p = BestLayer.of(deep).minus(BestLayer.of(shallow))
        assert (p < 0.05) == (gap.ci_low > 0 or gap.ci_high < 0)
        false_leads += gap.ci_low > 0
        true_leads += BestLayer.of(better).minus(BestLayer.of(shallow))[0].ci_low > 0
        naive_leads += difference(max(deep, key=lambda layer: layer.score), shallow[0]).ci_low > 0
    assert false_leads <= stats.binom.ppf(0.99, REPEATS, 0.025) < naive_leads
    assert true_leads / REPEATS > (0.15 if n == 3 else 0.8)
