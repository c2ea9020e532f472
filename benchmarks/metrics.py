"""Time the `evaluate` metrics on one layer's vectors beside benchmarks/plain.py, and check that they agree.

python benchmarks/metrics.py DATA [--model MODEL] [--layer LAYER]
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

import evaluate
import numpy as np
import pandas as pd
import plain
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import sslnl
from sslnl.evaluate_metrics.probe import fit_logistic
from sslnl.evaluate_metrics.tokens import Split, Tokens


def timed(function, rounds=5):
    """The result, and the median of the seconds."""
    seconds = []
    for _ in range(rounds):
        start, result = time.perf_counter(), function()
        seconds.append(time.perf_counter() - start)
    return result, median(seconds)


def same_tolerance(x, y, train):
    """The loosest of scikit-learn's tolerances that brings its loss within 0.01% of sslnl's."""

    def loss(weights, intercept):
        return (
            log_loss(y[train], softmax(x[train] @ weights + intercept, axis=1), normalize=False)
            + (weights**2).sum() / 2
        )

    tokens = Tokens(x[train], y[train].astype(str), y[train])
    ours = loss(*fit_logistic(Split(tokens, tokens))[1:])
    for tolerance in (1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 3e-7, 1e-7):
        with threadpool_limits(1):
            fitted = LogisticRegression(max_iter=5000, tol=tolerance).fit(x[train], y[train])
        if loss(fitted.coef_.T, fitted.intercept_) <= 1.0001 * ours:
            break
    return tolerance


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--layer", default="T4")
    arguments = parser.parse_args()
    tokens, vectors = sslnl.extract(arguments.model, data=arguments.data, layers=arguments.layer)
    phones, words = (tokens[tokens["table"] == table] for table in ("phone", "word-rsa"))
    x, y = (vectors[arguments.layer][rows.index] for rows in (phones, words))
    contrasts = pd.read_csv(arguments.data / "phone_contrasts.csv", keep_default_na=False).to_numpy().tolist()
    text = plain.word_vectors(arguments.data)
    split, pca = {"splits": phones["split"]}, PCA(phones["label"].nunique() - 1, svd_solver="covariance_eigh")

    def silhouette(projection):
        return plain.silhouette(projection, *plain.standardised(np.float64(x), phones))

    tolerance = same_tolerance(*plain.standardised(np.float64(x), phones))
    cases = {
        "abx": (lambda: plain.abx(np.float64(x), phones, contrasts), {"contrasts": contrasts}),
        "probe": (lambda: plain.probe(*plain.standardised(np.float64(x), phones)), split),
        f"probe at tol={tolerance}": (
            lambda: plain.probe(*plain.standardised(np.float64(x), phones), tolerance),
            split,
        ),
        "silhouette pca": (lambda: silhouette(pca), split | {"projection": "pca"}),
        "silhouette lda": (lambda: silhouette(LinearDiscriminantAnalysis()), split | {"projection": "lda"}),
        "rsa": (lambda: plain.rsa(np.float64(y), words, text), {"text_vectors": text.loc[words["label"]].to_numpy()}),
    }
    sslnl.register()
    rows = {}
    for name, (baseline, options) in cases.items():
        own, embeddings = (words, y) if name == "rsa" else (phones, x)
        inputs = {"embeddings": embeddings, "labels": own["label"], "speakers": own["speaker_id"], **options}
        metric = evaluate.load(f"sslnl_{name.split()[0]}")
        (expected, slow), (found, fast) = timed(baseline), timed(partial(metric.compute, **inputs))
        rows[name] = slow, fast, slow / fast, abs(found["score"] - expected)
    table = pd.DataFrame.from_dict(rows, "index", columns=["plain s", "sslnl s", "speed-up", "difference"])
    print(table.round(4))
    if table["difference"].drop("probe").max() > 0.002 or table["difference"]["probe"] > 0.01:
        sys.exit("The numbers do not agree.")


if __name__ == "__main__":
    main()
