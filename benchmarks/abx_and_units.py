"""`sslnl abx` beside fastabx, and sslnl's k-means beside fairseq's recipe, on one layer's frames on disk.

    sslnl extract MODEL --data SET --layers T4 --pooling none -o FRAMES
    python benchmarks/abx_and_units.py FRAMES/T4 SET --triphones FILE --phones FILE --fastabx PYTHON

The files are item files of SET, which has a metadata.csv with a split. PYTHON is one that has fastabx. Both sides read
the frames and the items, and neither counts its imports. sslnl's scores are not cached, but its check of the audio is.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits

import sslnl
from sslnl.evaluate_metrics.kmeans import fit_kmeans

WITH_FASTABX = """
import sys, time
from fastabx import zerospeech_abx
items, frames, speaker, context = sys.argv[1:]
start = time.perf_counter()
error = zerospeech_abx(items, frames, max_size_group=None, max_x_across=None, speaker=speaker, context=context)
print(error, time.perf_counter() - start)
"""


def our_abx(frames, data, items, speaker, context):
    shutil.rmtree(Path(os.environ["SSLNL_CACHE"], "scores"), ignore_errors=True)
    start = time.perf_counter()
    table = sslnl.abx(f"features:{frames}@50", data=data, items=items, speaker=speaker, context=context)
    return time.perf_counter() - start, table["score"].item()


def abx(options):
    print(f"{'speaker':8}{'context':8}{'fastabx s':>10}{'sslnl s':>9}{'ratio':>7}{'difference':>12}")
    totals = np.zeros(2)
    for context, items in (("within", options.triphones), ("any", options.phones)):
        for speaker in ("within", "across"):
            command = [options.fastabx, "-c", WITH_FASTABX, items, options.frames, speaker, context]
            error, seconds = map(float, subprocess.check_output(command, stderr=subprocess.DEVNULL).split())
            runs = [our_abx(options.frames, options.set, items, speaker, context) for _ in range(3)]
            ours, difference = median(time for time, _ in runs), abs(runs[0][1] - error)
            totals += seconds, ours
            print(
                f"{speaker:8}{context:8}{seconds:10.1f}{ours:9.2f}{seconds / ours:7.1f}{difference:12.1e}", flush=True
            )
            if difference > 5e-5:
                sys.exit("The error rates do not agree.")
    print(f"{'together':16}{totals[0]:10.1f}{totals[1]:9.2f}{totals[0] / totals[1]:7.1f}")


def kmeans(options):
    train = pd.read_csv(options.set / "metadata.csv").query("split == 'train'")["file_name"]
    x = np.concatenate([torch.load(options.frames / f"{Path(name).stem}.pt") for name in train])
    print(f"\n{len(x):,} frames\n{'k':>4}{'recipe s':>10}{'sslnl s':>9}{'ratio':>7}{'inertia: recipe':>17}{'sslnl':>8}")
    for k in options.k:
        start = time.perf_counter()
        recipe = MiniBatchKMeans(
            k, batch_size=10_000, max_iter=100, n_init=20, tol=0, max_no_improvement=100, reassignment_ratio=0,
            compute_labels=False, random_state=0,
        ).fit(x)  # fmt: skip
        middle = time.perf_counter()
        with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(os.process_cpu_count()) as pool:
            centroids = fit_kmeans(x, np.arange(len(x)), k, 0, pool.map)
        seconds, ours = middle - start, time.perf_counter() - middle
        a, b = (np.mean(pairwise_distances_argmin_min(x, c)[1] ** 2) for c in (recipe.cluster_centers_, centroids))
        print(f"{k:4}{seconds:10.1f}{ours:9.2f}{seconds / ours:7.1f}{a:17.2f}{b:8.2f}", flush=True)
        if b > 1.01 * a:
            sys.exit("sslnl's inertia is over 1% higher.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("frames", type=Path)
    parser.add_argument("set", type=Path)
    for name in ("--triphones", "--phones", "--fastabx"):
        parser.add_argument(name)
    parser.add_argument("--k", type=int, nargs="*", default=[100, 500])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["SSLNL_CACHE"]:
        if options.fastabx:
            abx(options)
        kmeans(options)


if __name__ == "__main__":
    main()
