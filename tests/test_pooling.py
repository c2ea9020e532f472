"""Which frames and which window a token gets."""

import math
import threading
import uuid
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from made_up import embed_audio

from sslnl.encoders import runner
from sslnl.encoders.pooling import pool, pool_layers, window_for
from sslnl.util.errors import OutOfMemoryError

RATE, HOP = 1000, 20


class Clock:
    """An encoder whose frames are the first sample under them and the length of their window."""

    lead, takes_padding = 0, False
    rate, hops, min_samples, whole_up_to, layers, batch_seconds = RATE, (HOP,), 25, 60.0, ("time",), 16

    def __init__(self, fits=99):
        self.windows, self.batches, self.key, self.fits = [], [], uuid.uuid4().hex, fits

    def running(self, alone):
        return nullcontext(1)

    def frames(self, batch, depth):
        self.batches.append(len(batch))
        if len(batch) > self.fits:
            raise OutOfMemoryError("The GPU ran out of memory.")
        self.windows.append(n := batch.shape[1])
        return [np.float32([[[sample, n] for sample in audio[: n - 24 : HOP]] for audio in batch])]


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy], ids=["arrays", "tensors, as on a GPU"])
@pytest.mark.parametrize(("pooling", "reduce"), [("mean", np.mean), ("max", np.max), ("none", lambda x, axis: x)])
def test_a_token_pools_the_frames_that_it_overlaps(pooling, reduce, kind):
    rng = np.random.default_rng(0)
    frames, starts = rng.normal(size=(10, 3)).astype(np.float32), rng.integers(0, 23, 200) * 10
    spans = np.stack([starts, starts + rng.integers(1, 50, 200)], axis=1)
    chosen = (frames[math.floor(start / HOP) : math.ceil(end / HOP)] for start, end in spans)
    expected = [reduce(x if len(x) else frames[-1:], axis=0) for x in chosen]
    for ours, theirs in zip(pool(kind(frames), spans, HOP, pooling), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("pooling", ["mean", "max"])
@pytest.mark.parametrize("last_hop", [HOP, 2 * HOP])
def test_layers_on_a_device_are_pooled_together_as_they_are_apart(pooling, last_hop):
    rng, spans = np.random.default_rng(0), np.array([[0, 30], [50, 130], [190, 400]])
    frames = {
        layer: rng.normal(size=(10, width)).astype(np.float32) for layer, width in zip("abc", (2, 5, 3), strict=True)
    }
    hops = {"a": HOP, "b": HOP, "c": last_hop}
    together = pool_layers({layer: torch.from_numpy(x) for layer, x in frames.items()}, spans, hops, pooling)
    for layer, x in frames.items():
        np.testing.assert_allclose(together[layer], pool(x, spans, hops[layer], pooling), atol=1e-6)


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
    together = embed_audio(clock, blocks, spans)["time"]
    assert sorted(clock.windows) == [20_000, 30_000, 30_000]
    assert together[:, 0].tolist() == [599_040, 140, 300_010, 5040]
    assert together.tolist() == [embed_audio(Clock(), [audio], [span])["time"][0].tolist() for span in spans]


@pytest.mark.parametrize("block", [999, 45_000])
def test_overlapping_windows_are_cut_rightly_from_blocks(block):
    audio, rng = np.arange(200_000, dtype=np.float32), np.random.default_rng(0)
    starts = rng.integers(8000, size=60) * HOP
    spans = np.stack([starts, starts + rng.choice([40, 9000, 28_000], size=60)], axis=1)
    pooled = embed_audio(Clock(), np.split(audio, range(block, 200_000, block)), spans)["time"]
    assert pooled[:, 0].tolist() == ((spans.sum(axis=1) - HOP) / 2).tolist()


def test_a_recording_of_a_minute_goes_through_whole():
    embed_audio(clock := Clock(), [np.zeros(60_000, np.float32)], [[0, 50], [59_000, 59_050]])
    assert clock.windows == [60_000]


def test_frames_come_back_from_the_store_for_any_of_their_items():
    audio, clock = [np.arange(9000, dtype=np.float32)], Clock()
    embed_audio(clock, audio, [[0, 20], [100, 160], [400, 440]], pooling="none")
    frames = embed_audio(clock, audio, [[400, 440], [100, 160], [400, 440]], pooling="none")["time"]
    assert [item[:, 0].tolist() for item in frames] == [[400, 420], [100, 120, 140], [400, 420]]
    assert len(clock.windows) == 1


def test_a_batch_that_does_not_fit_is_made_smaller():
    audio, spans = [np.arange(9000, dtype=np.float32)], [[start, start + 100] for start in range(0, 8000, 200)]
    expected = embed_audio(Clock(), audio, spans, context="item")["time"]
    np.testing.assert_array_equal(embed_audio(small := Clock(fits=3), audio, spans, context="item")["time"], expected)
    assert small.batches[0] == 8 and small.batches[-8:] == [2] * 8
    with pytest.raises(OutOfMemoryError):
        embed_audio(Clock(fits=0), audio, spans, context="item")


def test_the_next_job_is_decoded_while_the_model_runs():
    decoded, kept = [threading.Event() for _ in range(3)], {}

    def work(model, passes, job):
        decoded[job].set()
        return passes.submit(decoded[min(job + 1, 2)].wait, 10).result()

    runner.run(Clock(), work, range(3), kept.__setitem__, "", size=lambda job: 1)
    assert kept == {0: True, 1: True, 2: True}
