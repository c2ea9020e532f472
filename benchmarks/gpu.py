"""sslnl on a GPU beside stock transformers on the same GPU, with random weights and synthetic audio.

    python benchmarks/gpu.py [--recordings 600]

Both sides load the model, decode the audio and pool every layer. Start-up is left out. The last two columns are each
side's largest difference from stock transformers on the CPU, on the first recordings, as a share of the layer's range.
"""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import plain
import soundfile
import torch
import transformers

import sslnl

SIZES = {
    "base": {},
    "large": {
        "hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096,
        "do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True,
    },
}  # fmt: skip
N_ON_THE_CPU = 3


def write_set(folder, n_recordings):
    """Noise of 4 to 16 s, with a token every 0.3 s."""
    rng, rows = np.random.default_rng(0), []
    (folder / "annotations").mkdir(parents=True)
    for i in range(n_recordings):
        seconds, name = rng.uniform(4, 16), f"{i:05}.flac"
        soundfile.write(folder / name, rng.normal(0, 0.1, int(seconds * plain.RATE)), plain.RATE)
        for start in np.arange(0, seconds - 0.3, 0.3):
            rows.append((name, round(start, 2), round(start + 0.1, 2), rng.choice(list("aeiou")), f"s{i % 20}"))
    tokens = pd.DataFrame(rows, columns=["audio_filepath", "start_time", "end_time", "phone", "speaker_id"])
    tokens.to_csv(folder / "annotations/phone_annotations.csv", index=False)
    return tokens


def timed(work):
    """The outcome of the fastest of three runs, each with an empty cache, with its seconds and peak GPU memory."""
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["SSLNL_CACHE"] = cache
            torch.cuda.reset_peak_memory_stats()
            start = time.perf_counter()
            vectors = work()
            runs.append(time.perf_counter() - start)
    return vectors, min(runs), torch.cuda.max_memory_allocated() / 1e9


def difference(vectors, expected):
    return max(abs(vectors[layer][: len(x)] - x).max() / abs(x).max() for layer, x in expected.items())


def compare(model, folder, tokens):
    with mock.patch("torch.cuda.is_available", return_value=False):
        expected = plain.extract(model, folder, tokens[tokens["audio_filepath"] < f"{N_ON_THE_CPU:05}"])
    stock, stock_seconds, stock_gb = timed(lambda: plain.extract(model, folder, tokens))
    for precision in ("float32", "bfloat16"):
        ours, seconds, gb = timed(partial(sslnl.extract, model, data=folder, device="cuda", precision=precision))
        yield (
            f"{precision:9}{stock_seconds:9.1f}{stock_gb:5.1f}{seconds:9.1f}{gb:5.1f}{stock_seconds / seconds:7.2f}"
            f"{difference(stock, expected):12.1e}{difference(ours.vectors, expected):12.1e}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--recordings", type=int, default=600)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "set")
        tokens = write_set(folder, parser.parse_args().recordings)
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {len(tokens):,} tokens")
        print(f"{'':15}{'stock s':>9}{'GB':>5}{'sslnl s':>9}{'GB':>5}{'ratio':>7}{'stock':>12}{'sslnl':>12}")
        for size, config in SIZES.items():
            torch.manual_seed(0)
            model = Path(scratch, size)
            transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**config)).save_pretrained(model)
            transformers.Wav2Vec2FeatureExtractor().save_pretrained(model)
            for line in compare(model, folder, tokens):
                print(f"{size:6}{line}", flush=True)


if __name__ == "__main__":
    main()
