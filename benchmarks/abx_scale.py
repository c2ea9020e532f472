"""Memory and disk of `abx` and `units` on a corpus of dev-clean's size: 5.4 hours and 40 speakers.

    python benchmarks/abx_scale.py SET SCRATCH [MODEL] [--layers A,B]

The corpus is synthetic: copies of SET's recordings with added noise, under made-up speakers. SET has TextGrids beside
its audio, and a metadata.csv.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

HOURS, SPEAKERS = 5.4, 40


def write_corpus(source, folder):
    rng, rows, seconds = np.random.default_rng(0), [], 0
    folder.mkdir(parents=True)
    for number, name in enumerate(itertools.cycle(pd.read_csv(source / "metadata.csv")["file_name"])):
        audio, rate = soundfile.read(source / name)
        soundfile.write(folder / f"{number}.flac", (audio + rng.normal(0, 0.003, len(audio))).clip(-1, 1), rate)
        shutil.copyfile((source / name).with_suffix(".TextGrid"), folder / f"{number}.TextGrid")
        rows.append((f"{number}.flac", f"s{int(seconds / 3600 / HOURS * SPEAKERS)}"))
        if (seconds := seconds + len(audio) / rate) >= HOURS * 3600:
            break
    pd.DataFrame(rows, columns=["file_name", "speaker_id"]).to_csv(folder / "metadata.csv", index=False)


def measure(command, cache):
    """Seconds, peak memory, and the most that the cache held, in GB."""
    start, disk = time.perf_counter(), 0
    process = subprocess.Popen([sys.executable, "-m", "sslnl", *command], env=os.environ | {"SSLNL_CACHE": str(cache)})
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(FileNotFoundError):
            disk = max(disk, sum(path.stat().st_size for path in cache.glob("vectors/**/*.safetensors")))
        time.sleep(2)
    if ended[1]:
        sys.exit(1)
    return time.perf_counter() - start, ended[2].ru_maxrss * 1024 / 1e9, disk / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("model", nargs="?", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--layers")
    parser.add_argument("--only", nargs="*", default=["abx", "units"])
    options = parser.parse_args()
    if not (corpus := options.scratch / "corpus").exists():
        write_corpus(options.set, corpus)
    for name in options.only:
        command = [name, options.model, "--data", corpus, "-o", options.scratch / "out"]
        command += ["--layers", options.layers] if options.layers else []
        print(
            "{}: {:.0f} s, {:.1f} GB of memory, {:.1f} GB on disk".format(
                name, *measure(command, options.scratch / "cache")
            )
        )


if __name__ == "__main__":
    main()
