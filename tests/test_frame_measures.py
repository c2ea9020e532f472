"""ABX on frames, k-means and the unit measures, on arrays: against brute force, scikit-learn and simulation."""

import numpy as np
import pytest
import reference
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from sslnl.evaluate_metrics import frame_abx as module
from sslnl.evaluate_metrics.abx_cells import AbxDesign
from sslnl.evaluate_metrics.dtw import to_angles
from sslnl.evaluate_metrics.frame_abx import ItemFrames, frame_abx
from sslnl.evaluate_metrics.intervals import difference
from sslnl.evaluate_metrics.kmeans import assign, fit_kmeans
from sslnl.evaluate_metrics.unit_quality import bitrate, unit_quality
from sslnl.util.errors import UndefinedScoreError

AXES = np.float32([[2, 0], [0, 3], [-1, 0], [0, 0]])  # their angles are exact, so they tie
KINDS = {
    "frames": lambda rng, n: rng.normal(size=(n, 4)).astype(np.float32),
    "frames that tie": lambda rng, n: AXES[rng.integers(4, size=n)],
    "units": lambda rng, n: rng.integers(3, size=n),
}


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_abx_equals_listing_every_triplet(seed, kind, across, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(module, "_TILE_FRAMES", 7)
        monkeypatch.setattr(module, "_ITEMS_AT_ONCE", 5)
    rng, n = np.random.default_rng(seed), 36
    phones, speakers, contexts = (rng.integers(k, size=n) for k in (3, 4, 1 + seed % 3 * 2))
    frames, starts, lengths = KINDS[kind](rng, 80), rng.permutation(74)[:n], rng.integers(1, 7, n)
    if kind == "frames":  # items that share frames may tie but for rounding
        frames, starts = KINDS[kind](rng, 6 * n), 6 * np.arange(n)
    design = AbxDesign.of(phones, speakers, contexts, across=across)
    estimate, _ = frame_abx(design, ItemFrames(frames, starts, lengths))
    items = [frames[start : start + length] for start, length in zip(starts, lengths, strict=True)]
    items = [item.astype(np.float64) for item in items]
    score, leave_one_out = reference.frame_abx(items, phones, speakers, contexts, across)
    assert estimate.score == pytest.approx(score, abs=1e-6)
    ours = {speaker: np.nan if value is None else value for speaker, value in estimate.leave_one_out.items()}
    assert ours == pytest.approx(leave_one_out, abs=1e-6, nan_ok=True)


def test_the_angles_are_arccos():
    cosines = np.linspace(-1.0001, 1.0001, 100_001, dtype=np.float32)[None]
    expected = np.arccos(cosines.astype(np.float64).clip(-1, 1)) / np.pi
    to_angles(cosines)
    np.testing.assert_allclose(cosines, expected, atol=2e-7)


@pytest.mark.parametrize(
    ("speakers", "across", "message"),
    [("aaa", True, "two speakers"), ("abb", False, "no cell"), ("abc", True, "no cell")],
)
def test_abx_says_why_it_has_no_value(speakers, across, message):
    with pytest.raises(UndefinedScoreError, match=message):
        AbxDesign.of(np.array(list("xxy")), np.array(list(speakers)), np.zeros(3), across=across)


@pytest.mark.parametrize("seed", range(5))
def test_the_unit_measures_equal_scikit_learn(seed):
    rng, names = np.random.default_rng(seed), np.array(list("abcd"))
    phones, speakers, seconds = rng.integers(5, size=200), rng.integers(4, size=200), rng.uniform(1, 2, 4)
    units = 3 * ((phones + rng.integers(3, size=200)) % (2 + seed))
    estimates = unit_quality(phones, units, speakers, names) | {"bitrate": bitrate(units, speakers, names, seconds)}
    for left_out in (None, *range(4)):
        kept = speakers != left_out
        rate = kept.sum() / seconds[np.arange(4) != left_out].sum() * stats.entropy(np.bincount(units[kept]), base=2)
        ours = {
            name: e.score if left_out is None else e.leave_one_out[names[left_out]] for name, e in estimates.items()
        }
        assert ours == pytest.approx(reference.unit_quality(phones[kept], units[kept]) | {"bitrate": rate})


@pytest.mark.parametrize("k", [7, 40])
def test_kmeans_is_as_good_as_scikit_learn_and_uses_only_its_rows(k):
    rng = np.random.default_rng(k)
    frames = (1000 + rng.normal(size=(30, 12))[rng.integers(30, size=9000)] + rng.normal(0, 0.6, (9000, 12))).astype(
        "f4"
    )
    frames[::3] = -5000
    rows = np.flatnonzero(np.arange(9000) % 3)
    centroids = fit_kmeans(frames, rows, k, seed=0)
    distances = cdist(frames[rows], centroids, "sqeuclidean")
    assert distances.min(axis=1).sum() < 1.02 * KMeans(k, n_init=3, random_state=0).fit(frames[rows]).inertia_
    assert (assign(frames, centroids)[rows] == distances.argmin(axis=1)).mean() > 0.999
    np.testing.assert_array_equal(fit_kmeans(frames, rows, k, seed=0), centroids)


def test_kmeans_bears_fewer_different_frames_than_k():
    frames = np.float32([[0, 1], [2, 3]] * 5)
    centroids = fit_kmeans(frames, np.arange(10), 4, seed=0)
    np.testing.assert_array_equal(centroids[assign(frames, centroids)], frames)


class World:
    """Speakers differ in where their frames lie, in how they say each phone, and in how clearly."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.centres = 0.7 * self.rng.normal(size=(6, 10))
        self.centroids = fit_kmeans(frames := self.speakers(8, 50)[0], np.arange(len(frames)), 12, seed=0)

    def speakers(self, n, each):
        normal = self.rng.normal
        speaker, phone = np.repeat(np.arange(n), 6 * each), np.tile(np.repeat(np.arange(6), each), n)
        voice = normal(0, 0.4, (n, 10))[speaker] + normal(0, 0.3, (n, 6, 10))[speaker, phone]
        noise = np.exp(normal(0, 0.2, n))[speaker, None] * normal(0, 0.8, (len(phone), 10))
        return (self.centres[phone] + voice + noise).astype(np.float32), phone, speaker

    def measures(self, study, frames, phones, speakers, dims=10):
        frames, names = np.ascontiguousarray(frames[:, :dims]), np.arange(speakers.max() + 1)
        if study == "units":
            units = assign(frames, self.centroids[:, :dims])
            cost = bitrate(units, speakers, names, np.bincount(speakers) / 50)
            return unit_quality(phones, units, speakers, names) | {"bitrate": cost}
        key = study, len(names), len(phones)
        if key not in DESIGNS:
            DESIGNS[key] = AbxDesign.of(phones, speakers, 0 * phones, across=study == "across")
        return {study: frame_abx(DESIGNS[key], ItemFrames(frames, np.arange(len(phones)), 0 * phones + 1))[0]}


DESIGNS = {}


@pytest.mark.parametrize(("study", "each"), [("within", 8), ("across", 8), ("units", 200)])
def test_intervals_cover_the_truth(study, each):
    """The truth is the score on many new speakers. A second model, which sees fewer dimensions, gives a difference."""
    world, repeats = World(), 250
    everyone = world.speakers(*{"within": (2000, 4), "across": (600, 1), "units": (3000, 20)}[study])
    truths, other_truths = (world.measures(study, *everyone, dims) for dims in (10, 7))
    for n in (3, 10):
        covered = {name: np.zeros(2) for name in truths}
        for _ in range(repeats):
            test = world.speakers(n, each)
            others = world.measures(study, *test, 7)
            for name, full in world.measures(study, *test).items():
                truth, between = truths[name].score, difference(full, others[name])
                covered[name] += (
                    full.ci_low <= truth <= full.ci_high,
                    between.ci_low <= truth - other_truths[name].score <= between.ci_high,
                )
        for name, times in covered.items():
            print(f"{name}, {n} speakers: coverage of the score and of the difference {times / repeats}")
        assert all((times / repeats >= 0.90).all() for times in covered.values())
