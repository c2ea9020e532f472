"""Which frames and which window a token gets."""

import math

import numpy as np
import pytest

from sslnl.encoders.pooling import pool, pool_recording, window_for

RATE, HOP = 1000, 20


class Clock:
    """An encoder whose frames are the first sample under them and the length of their window."""

    rate, hop, min_samples, whole_up_to = RATE, HOP, 25, 60.0

    def __init__(self):
        self.windows = []

    def frames(self, audio, depth):
        self.windows.append(len(audio))
        return [np.float32([[sample, len(audio)] for sample in audio[: len(audio) - 24 : HOP]])]


@pytest.mark.parametrize(("pooling", "reduce"), [("mean", np.mean), ("max", np.max)])
def test_a_token_pools_the_frames_that_it_overlaps(pooling, reduce):
    rng = np.random.default_rng(0)
    frames, starts = rng.normal(size=(10, 3)).astype(np.float32), rng.integers(0, 23, 200) * 10
    spans = np.stack([starts, starts + rng.integers(1, 50, 200)], axis=1)
    chosen = (frames[math.floor(start / HOP) : math.ceil(end / HOP)] for start, end in spans)
    expected = [reduce(x, axis=0) if len(x) else frames[-1] for x in chosen]
    np.testing.assert_allclose(pool(frames, spans, HOP, pooling), expected, atol=1e-6)


def test_every_token_lies_whole_in_its_window_with_context():
    rng = np.random.default_rng(0)
    for _ in range(5000):
        n, length = int(rng.integers(60_001, 200_000)), int(rng.choice([80, 700, 9000, 25_000, 29_000]))
        start = int(rng.integers(0, n - length + 1))
        first, last = window_for(Clock, start, start + length, n)
        context = min(2000, (30_000 - length) // 2 - HOP)
        assert first % HOP == 0
        assert 0 <= first <= max(0, start - context)
        assert min(n, start + length + context) <= last <= min(n, first + 30_000)


def test_only_windows_with_a_token_run_and_no_token_affects_another():
    audio, clock = np.arange(600_000, dtype=np.float32), Clock()
    blocks = np.split(audio, np.sort(np.random.default_rng(0).integers(600_000, size=40)))
    spans = np.array([[599_000, 599_100], [100, 200], [300_000, 300_040], [5000, 5100]])
    (together,) = pool_recording(clock, blocks, 600_000, spans, 1, "mean")
    assert sorted(clock.windows) == [20_000, 30_000, 30_000]
    assert together[:, 0].tolist() == [599_040, 140, 300_010, 5040]
    assert together.tolist() == [
        pool_recording(clock, [audio], 600_000, span[None], 1, "mean")[0][0].tolist() for span in spans
    ]


@pytest.mark.parametrize("block", [999, 45_000])
def test_overlapping_windows_are_cut_rightly_from_blocks(block):
    audio, rng = np.arange(200_000, dtype=np.float32), np.random.default_rng(0)
    starts = rng.integers(8000, size=60) * HOP
    spans = np.stack([starts, starts + rng.choice([40, 9000, 28_000], size=60)], axis=1)
    (pooled,) = pool_recording(Clock(), np.split(audio, range(block, 200_000, block)), 200_000, spans, 1, "mean")
    assert pooled[:, 0].tolist() == ((spans.sum(axis=1) - HOP) / 2).tolist()


def test_a_recording_of_a_minute_goes_through_whole():
    pool_recording(
        clock := Clock(), [np.zeros(60_000, np.float32)], 60_000, np.array([[0, 50], [59_000, 59_050]]), 1, "mean"
    )
    assert clock.windows == [60_000]
