"""Run each piece of work beside its baseline, check that the numbers agree, and print ratios and peak memory.

    python benchmarks/run.py SET --voices COMMON_VOICE [--fastabx PYTHON] [--only a,b] [--model MODEL]

SET is an evaluation set with a metadata.csv of transcripts. PYTHON is one that has fastabx.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
SEVEN = "phone_probe,phone_abx,phone_pca,phone_lda,word_pca,word_lda,word_rsa"


class Cost(NamedTuple):
    seconds: float
    gb: float


def timed(*command, python=sys.executable, inner=False, **environment):
    """A whole process (on Linux). With `inner`, the seconds that it prints last count in place of its own."""
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as log:
        start, settings = time.perf_counter(), os.environ | {name: str(value) for name, value in environment.items()}
        process = subprocess.Popen([python, *map(str, command)], env=settings, stdout=printed, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        printed.seek(log.seek(0))
        if status:
            sys.exit(log.read())
        return Cost(float(printed.read().split()[-1]) if inner else seconds, usage.ru_maxrss * 1024 / 1e9)


def score_difference(plain, ours):
    """The largest difference, as a share of its tolerance."""
    plain, ours = (pd.read_csv(path, index_col=["measure", "layer"])["score"] for path in (plain, ours))
    differences = (plain - ours.loc[plain.index]).abs()
    return (differences / np.where(differences.index.get_level_values(0) == "phone_probe", 0.01, 0.002)).max()


def frame_difference(plain, ours):
    """As a share of its tolerance: 0.001 of a layer's range, and one code in 1,000. Rounding can tip a tie."""
    import torch

    largest, is_same = 0, []
    for path in plain.glob("*/*.pt"):
        expected, x = torch.load(path), torch.load(ours / path.relative_to(plain))
        if not x.is_floating_point():
            is_same += (x == expected).flatten().tolist()
        elif not path.parent.name.startswith("Q"):  # these follow from the codes
            largest = max(largest, float((x - expected).abs().max() / expected.abs().max()))
    if is_same:
        print(f"{'':10}{is_same.count(False):,} of {len(is_same):,} codes differ")
    return max(largest, is_same.count(False) / max(1, len(is_same))) / 1e-3


def rows(options, scratch):
    """By name: what gives the baseline's cost, ours, and their difference as a share of its tolerance."""
    model, data, on_cpu = options.model, options.set, {"CUDA_VISIBLE_DEVICES": ""}

    def plain(job, *arguments, model=model, **how):
        return timed(HERE / "plain.py", job, model, *arguments, **on_cpu | how)

    def ours(command, out, *arguments, cache=None, model=model, **how):
        line = ["-m", "sslnl", command, model, *arguments, "-o", scratch / out]
        return timed(*line, SSLNL_CACHE=scratch / f"cache-{cache or out}", **on_cpu | how)

    @cache
    def cold():
        return ours("score", "cold", "--data", data)

    @cache
    def vectors():
        return ours("extract", "vectors", "--data", data)

    @cache
    def plain_score():
        return plain("score", data, scratch / "plain.csv")

    def score():
        return plain_score(), cold(), score_difference(scratch / "plain.csv", scratch / "cold/scores.csv")

    def bfloat16():
        """Its scores are not held to a tolerance. How far each measure moves is printed."""
        cost, _ = ours("score", "bfloat16", "--data", data, "--precision", "bfloat16"), cold()
        a, b = (pd.read_csv(scratch / n / "scores.csv", index_col=["measure", "layer"]) for n in ("cold", "bfloat16"))
        print((a["score"] - b["score"]).abs().groupby("measure", sort=False).max().round(4).to_string())
        return plain_score(), cost, np.nan

    def warm():
        first, again = cold(), ours("score", "warm", "--data", data, cache="cold")
        return first, again, score_difference(scratch / "cold/scores.csv", scratch / "warm/scores.csv")

    def extract(out="vectors", **how):
        stock = plain("extract", data, scratch / "plain.npz", **how)
        cost = ours("extract", out, "--data", data, **how) if how else vectors()
        expected = np.load(scratch / "plain.npz")
        return (
            stock,
            cost,
            max(abs(x - np.load(scratch / out / f"{n}.npy")).max() / abs(x).max() for n, x in expected.items()) / 1e-3,
        )

    def frames(job, model):
        stock = plain(job, data, scratch / "stock", model=model)
        cost = ours("extract", job, "--data", data, "--pooling", "none", model=model)
        difference = frame_difference(scratch / "stock", scratch / job)
        for name in ("stock", job):
            shutil.rmtree(scratch / name)
        return stock, cost, difference

    def measures():
        vectors()
        stock = plain("measures", data, scratch / "vectors", scratch / "measures.csv", inner=True)
        cost = timed(
            HERE / "on_vectors.py", "measures", data, scratch / "vectors", scratch / "ours.csv", SEVEN, inner=True
        )
        return stock, cost, score_difference(scratch / "measures.csv", scratch / "ours.csv")

    def abx():
        vectors()
        line = [data, scratch / "vectors"]
        peer = timed(
            HERE / "with_fastabx.py", *line, scratch / "peer.json", python=options.fastabx, inner=True, **on_cpu
        )
        cost = timed(HERE / "on_vectors.py", "abx", *line, scratch / "abx.json", inner=True)
        return (
            peer,
            cost,
            abs(np.subtract(*(json.loads((scratch / n).read_text()) for n in ("peer.json", "abx.json")))) / 0.002,
        )

    def probe():
        cost = ours(
            "probe",
            "probe",
            "--data",
            options.voices,
            "--target",
            "gender",
            "--across",
            "language",
            *options.probe.split(),
        )
        (sample,) = (scratch / "probe").glob("sample-*.csv")
        stock, keys = (
            plain("probe", options.voices, sample, scratch / "probe.csv"),
            ["layer", "train_domain", "test_domain"],
        )
        table = pd.read_csv(scratch / "probe/scores.csv").query("measure == 'accuracy'")
        both = pd.read_csv(scratch / "probe.csv").merge(table, on=keys, validate="1:1")
        return stock, cost, (both["score_x"] - both["score_y"]).abs().mean() / 0.01  # one snippet is a large step here

    def wer():
        stock, cost = plain("wer", data, scratch / "wer.json"), ours("wer", "wer", "--data", data)
        rate = pd.read_csv(scratch / "wer/scores.csv", index_col="measure")["score"]["wer"]
        return stock, cost, abs(rate - json.loads((scratch / "wer.json").read_text())) / 0.002

    def start(*command):
        return None, sorted(timed(*command) for _ in range(9))[4], 0

    has_gpu = not subprocess.run(
        [sys.executable, "-c", "import torch; torch.zeros(1).cuda()"], capture_output=True
    ).returncode
    return {
        "score": score,
        "bfloat16": bfloat16,
        "per-token": lambda: (plain("per-token", data, inner=True), cold(), np.nan),
        "warm": warm,
        "extract": extract,
        "frames": lambda: frames("frames", model),
        "mimi": lambda: frames("mimi", "kyutai/mimi"),
        "measures": measures,
        "abx": options.fastabx and abx,
        "probe": options.voices and probe,
        "wer": wer,
        "gpu": has_gpu and (lambda: extract("gpu", CUDA_VISIBLE_DEVICES="0")),
        "help": lambda: start("-m", "sslnl", "--help"),
        "import": lambda: start("-c", "import sslnl"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--voices", type=Path)
    parser.add_argument("--probe", default="", help="further options for sslnl probe")
    parser.add_argument("--fastabx")
    parser.add_argument("--only")
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    options, disagreeing = parser.parse_args(), []
    print(f"{'':10}{'baseline s':>11}{'GB':>5}{'sslnl s':>9}{'GB':>5}{'ratio':>7}{'difference / tolerance':>24}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, row in rows(options, Path(scratch)).items():
            if options.only and name not in options.only.split(","):
                continue
            if not row:
                print(f"{name:10} not run: it needs --voices, --fastabx or a GPU")
                continue
            baseline, cost, difference = row()
            a, b = baseline or (np.nan, np.nan)
            line = (
                f"{name:10}{a:11.2f}{b:5.1f}{cost.seconds:9.2f}{cost.gb:5.1f}{a / cost.seconds:7.2f}{difference:24.3f}"
            )
            print(line.replace("nan", "   "), flush=True)
            disagreeing += [name] * int(difference > 1)
    if disagreeing:
        sys.exit(f"The numbers do not agree: {', '.join(disagreeing)}.")


if __name__ == "__main__":
    main()
