"""Ten targets of `probe --tokens` beside stock transformers with scikit-learn, and the time of CKA.

    python benchmarks/properties.py SET [MODEL] [--only probes cka]

SET is an evaluation set with ARPAbet or IPA phones. The baseline is given the targets' values, and fits the same
probes, shuffled targets and unseen phones, with scikit-learn's default tolerance. sslnl's time includes Praat and the
report.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import plain
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import sslnl
from sslnl.evaluate_metrics.cka import cka
from sslnl.evaluate_metrics.prediction import PENALTIES
from sslnl.evaluate_metrics.target_probe import label_folds

CLASSES = ["manner", "place", "voicing", "height", "backness"]
NUMBERS = ["duration", "intensity", "f0", "f1", "f2"]


def ridge(x, y, speakers):
    """All penalties in one fit, as targets of their own, which is far quicker than a grid search."""
    folds, errors = np.unique(speakers, return_inverse=True)[1] % 5, 0
    for fold in set(folds):
        train = folds != fold
        fitted = Ridge(PENALTIES).fit(x[train], np.tile(y[train, None], len(PENALTIES)))
        errors += np.sum((fitted.predict(x[~train]) - y[~train, None]) ** 2, axis=0)
    return Ridge(PENALTIES[errors.argmin()]).fit(x, y)


def plain_score(vectors, tokens, target):
    rows = tokens[tokens[target].notna() & (tokens[target] != "")]
    train, y = (rows["split"] == "train").to_numpy(), rows[target].to_numpy()
    x = StandardScaler().fit(vectors[rows.index[train]]).transform(vectors[rows.index])
    shuffled = np.random.default_rng(0).permutation(y[train])
    if target in NUMBERS:
        ridge(x[train], shuffled, speakers := rows["speaker_id"][train])
        return r2_score(y[~train], ridge(x[train], y[train], speakers).predict(x[~train]))
    LogisticRegression().fit(x[train], shuffled)
    folds = label_folds(y, rows["label"].to_numpy(), are_classes=True)
    for fold in range(3):
        seen = train & ~np.isin(folds, (fold, -1))
        LogisticRegression().fit(x[seen], y[seen]).predict(x[~train & (folds == fold)])
    return balanced_accuracy_score(y[~train], LogisticRegression().fit(x[train], y[train]).predict(x[~train]))


def probes(options, scratch):
    start = time.perf_counter()
    table = sslnl.probe(options.model, data=options.set, tokens="phone", target=CLASSES + NUMBERS, out=scratch / "out")
    ours, tokens = time.perf_counter() - start, sslnl.read_csv(*scratch.glob("out/targets-*.csv"))
    start = time.perf_counter()
    vectors = plain.extract(options.model, options.set, tokens.rename(columns={"recording": "audio_filepath"}))
    forward = time.perf_counter() - start
    with warnings.catch_warnings(action="ignore"):
        expected = {(layer, t): plain_score(x, tokens, t) for layer, x in vectors.items() for t in CLASSES + NUMBERS}
    seconds = time.perf_counter() - start
    scores = table.query("measure in ('balanced_accuracy', 'r2')").set_index(["layer", "target"])["score"]
    differences = (pd.Series(expected) - scores.rename_axis([None, None])).abs().groupby(level=1).max()
    print(f"baseline {seconds:.0f} s ({forward:.0f} s in the model), sslnl {ours:.0f} s: {seconds / ours:.1f}x")
    print("largest differences:", differences.round(4).to_dict())
    if differences.max() > 0.03:  # scikit-learn's defaults stop early, and are in float32
        sys.exit("The scores do not agree.")


def similarity(options, scratch):
    rng = np.random.default_rng(0)
    layers = [rng.standard_normal((6105, 1024), np.float32) for _ in range(25)]
    start = time.perf_counter()
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(os.process_cpu_count()) as pool:
        cka([layer - layer.mean(axis=0) for layer in layers], pool.map)
    print(f"CKA of 25 layers of 6,105 x 1,024 random numbers: {time.perf_counter() - start:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("model", nargs="?", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--only", nargs="*", default=["probes", "cka"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SSLNL_CACHE"] = f"{scratch}/cache"
        for name in options.only:
            {"probes": probes, "cka": similarity}[name](options, Path(scratch))


if __name__ == "__main__":
    main()
