"""sslnl's measures on vectors that `sslnl extract` wrote, for run.py. Prints the seconds."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import sslnl
from sslnl.evaluate_metrics.measures import choose_measures
from sslnl.sslnl_dataset.sources import open_set
from sslnl.studies.layer import Layer
from sslnl.studies.layerwise.tasks import plan_tasks
from sslnl.util.progress import run_all


def measures(data, folder, out, names):
    eval_set = open_set(data)
    tasks, _ = plan_tasks(eval_set, choose_measures(names.split(",")), None)
    vectors, rows = {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}, []

    def score(name):
        layer = Layer(vectors[name], eval_set.tokens.index)
        rows.extend(
            (task.measure.name, name, layer.measure(task.measure, task.inputs).estimate.score) for task in tasks
        )

    start = time.perf_counter()
    with threadpool_limits(1, user_api="blas"):
        run_all(score, list(vectors), "Scoring")
    print(time.perf_counter() - start)
    pd.DataFrame(rows, columns=["measure", "layer", "score"]).to_csv(out, index=False)


def abx(data, folder, out):
    """Timed with the real speakers and the interval. To compare the number, each token is then its own speaker."""
    tokens = sslnl.read_csv(f"{folder}/tokens.csv").query("table == 'phone'")
    inputs = {
        "embeddings": np.load(f"{folder}/T4.npy")[tokens.index],
        "labels": tokens["label"],
        "contrasts": f"{data}/phone_contrasts.csv",
    }
    metric, seconds = sslnl.SslnlAbx(), []
    for _ in range(5):
        start = time.perf_counter()
        metric.compute(**inputs, speakers=tokens["speaker_id"])
        seconds.append(time.perf_counter() - start)
    Path(out).write_text(json.dumps(metric.compute(**inputs, speakers=tokens.index.astype(str))["score"]))
    print(median(seconds))


if __name__ == "__main__":
    {"measures": measures, "abx": abx}[sys.argv[1]](*sys.argv[2:])
