"""How the measures grow: one layer of seeded synthetic vectors, at the paper's size and at ten times that.

python benchmarks/growth.py
"""

import time
import tracemalloc

import numpy as np

import sslnl

SIZES = {"5,800 tokens, 11 speakers": (5800, 11), "58,000 tokens, 500 speakers": (58_000, 500)}


def cases(n, speakers):
    rng = np.random.default_rng(0)
    labels, who = rng.integers(37, size=n), rng.integers(speakers, size=n)
    x = rng.standard_normal((n, 768), np.float32) + 0.1 * rng.standard_normal((37, 768), np.float32)[labels]
    tokens = {"embeddings": x, "labels": labels.astype(str), "speakers": who.astype(str)}
    words = {name: own[: n // 6] for name, own in tokens.items()}
    pairs = [(str(i % 37), str((i + 1 + i // 37) % 37)) for i in range(59)]
    return {
        "ABX": (sslnl.SslnlAbx(), tokens | {"contrasts": pairs}),
        "probe": (sslnl.SslnlProbe(), tokens),
        "silhouette, LDA": (sslnl.SslnlSilhouette(), tokens | {"projection": "lda"}),
        "RSA, a sixth as many": (sslnl.SslnlRsa(), words | {"text_vectors": rng.normal(size=(n // 6, 300))}),
    }


for size, arguments in SIZES.items():
    for name, (metric, inputs) in cases(*arguments).items():
        start = time.perf_counter()
        metric.compute(**inputs)
        seconds = time.perf_counter() - start
        tracemalloc.start()
        metric.compute(**inputs)
        print(f"{size:30}{name:22}{seconds:7.2f} s{tracemalloc.get_traced_memory()[1] / 1e9:6.2f} GB")
        tracemalloc.stop()
