"""A GPU gives what the CPU gives. Where there is one, most other tests run on it too."""

import numpy as np
import pandas as pd
import pytest
import torch
from made_up import LARGE_STYLE, RATE, embed_audio, save_model
from made_up_asr import save_ctc, write_transcribed

import sslnl
from sslnl.models import find_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
AUDIO = np.random.default_rng(0).normal(0, 0.1, 70 * RATE).astype(np.float32)


def embedded(model, device, spans, **options):
    store = embed_audio(find_model(model).load(device=device)[0], [AUDIO], spans, **options)
    return np.concatenate([np.atleast_2d(row) for row in store["T3"]])


@pytest.mark.parametrize("context", ["recording", "item"])
@pytest.mark.parametrize("pooling", ["mean", "max", "none"])
def test_pooling(pooling, context, model):
    spans = [[start, start + 2000] for start in range(0, 69 * RATE, 30_001)]
    on_gpu, on_cpu = (embedded(model, device, spans, pooling=pooling, context=context) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)


@pytest.mark.parametrize("style", [{}, LARGE_STYLE])
def test_unequal_stretches_share_a_padded_batch(style, passes, tmp_path):
    model, spans = save_model(tmp_path / "model", **style), [[0, n] for n in range(500, 5 * RATE, 3001)]
    on_gpu = embedded(model, "cuda", spans, context="item")
    assert len(passes) < len(spans) / 2
    np.testing.assert_allclose(on_gpu, embedded(model, "cpu", spans, context="item"), atol=1e-4)


def test_scores_and_transcripts(model, data, tmp_path):
    on_gpu, on_cpu = (sslnl.score(model, data=data, device=device)["score"] for device in ("cuda", "cpu"))
    pd.testing.assert_series_equal(on_gpu, on_cpu, atol=0.002)
    speech, recogniser = write_transcribed(tmp_path / "speech"), save_ctc(tmp_path / "ctc")
    on_gpu, on_cpu = (sslnl.wer(recogniser, data=speech, device=device)["score"] for device in ("cuda", "cpu"))
    pd.testing.assert_series_equal(on_gpu, on_cpu)


def test_bfloat16(model, data):
    exact = sslnl.extract(model, data=data, device="cpu").vectors["T3"]
    rounded = sslnl.extract(model, data=data, device="cuda", precision="bfloat16").vectors["T3"]
    assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.05


@pytest.fixture
def limit_memory():
    def limit(n_bytes):
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties().total_memory
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + n_bytes) / total)

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_full_gpu_takes_smaller_batches_and_then_says_so(limit_memory, passes, tmp_path):
    model = save_model(tmp_path / "wide", conv_dim=(512,) * 7)  # 6.5 MB a second after the first convolution
    spans = [[start, start + 8 * RATE] for start in range(0, 16_000, 1000)]
    expected = embedded(model, "cpu", spans, context="item")
    passes.clear()
    limit_memory(400e6)
    np.testing.assert_allclose(embedded(model, "cuda", spans, context="item"), expected, atol=1e-4)
    assert passes[-1][0] < passes[0][0]
    with pytest.raises(sslnl.SslnlError, match="The GPU ran out of memory"):
        limit_memory(100e6)
        embedded(model, "cuda", spans)


def test_a_module_gets_its_audio_on_its_own_device(data):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Unflatten(0, (1, -1)), torch.nn.Conv1d(1, 4, 320, 320), torch.nn.ReLU())
    module.register_forward_hook(lambda _, __, output: output.T)
    mine = sslnl.from_function(module, name="mine", sampling_rate=RATE, frame_rate=50)
    on_cpu = sslnl.extract(mine, data=data).vectors["output"]
    module.cuda()
    np.testing.assert_allclose(sslnl.extract(mine, data=data).vectors["output"], on_cpu, atol=1e-5)
