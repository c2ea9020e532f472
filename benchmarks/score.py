"""Time `sslnl score` beside benchmarks/plain.py, as whole processes, and check that their numbers agree.

python benchmarks/score.py DATA [--model MODEL] [--rounds N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd


def timed(command, cache):
    """Seconds and peak memory in GB (Linux)."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        environment = os.environ | {"SSLNL_CACHE": str(cache)}
        process = subprocess.Popen([sys.executable, *map(str, command)], env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
        return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def one_round(model, data, scratch):
    score = ["-m", "sslnl", "score", model, "--data", data, "-o"]
    commands = {
        "plain baseline": [Path(__file__).with_name("plain.py"), model, data, scratch / "plain.csv"],
        "sslnl score, empty cache": [*score, scratch / "cold"],
        "sslnl score, warm cache": [*score, scratch / "warm"],
    }
    rows = [(name, *timed(command, scratch / "cache")) for name, command in commands.items()]
    plain, ours = (pd.read_csv(scratch / f, index_col=["measure", "layer"]) for f in ("plain.csv", "cold/scores.csv"))
    gaps = (plain["score"] - ours["score"].loc[plain.index]).abs().sort_index()
    probe, others = gaps["phone_probe"].max(), gaps.drop("phone_probe").max()
    print(f"Largest difference from the baseline: probe {probe:.4f}, others {others:.6f}")
    if not (probe < 0.01 and others < 0.002):
        sys.exit("The numbers do not agree.")
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--rounds", type=int, default=1)
    arguments, rows = parser.parse_args(), []
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            rows += one_round(arguments.model, arguments.data, Path(scratch))
    table = pd.DataFrame(rows, columns=["run", "seconds", "peak GB"]).groupby("run", sort=False).median()
    print(table.assign(speedup=table["seconds"].iloc[0] / table["seconds"]).round(2))


if __name__ == "__main__":
    main()
