"""The local aligner against the phoneticians' boundaries of TIMIT, or of any part of it.

    python benchmarks/boundaries.py TIMIT

The aligner gets the audio and the words, and no times. A stop's closure and release count as one phone. A boundary is
found if one of the aligner's lies within 20 ms of it, and each of those finds one at most.
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import sslnl
from sslnl.loaders.formats.textgrid import read_textgrid

TOLERANCE = 0.02


def labels_in(path):
    rows = [line.split() for line in path.read_text().splitlines() if line.strip()]
    return [(int(start) / 16_000, int(end) / 16_000, label.lower()) for start, end, label in rows]


def matched(true, found):
    """How many pairs there are at most, which taking both in order gives."""
    i = j = pairs = 0
    while i < len(true) and j < len(found):
        if abs(true[i] - found[j]) <= TOLERANCE + 1e-9:
            i, j, pairs = i + 1, j + 1, pairs + 1
        elif true[i] < found[j]:
            i += 1
        else:
            j += 1
    return pairs


def measure(timit, scratch):
    """The words' mean edge error in ms, the F1 of the phone boundaries, and the number of recordings that failed."""
    files = {(path.parent, path.stem.lower(), path.suffix.lower()): path for path in timit.rglob("*.*")}
    (corpus := scratch / "corpus").mkdir()
    rows, truths = [], []
    for folder, stem, _ in sorted(key for key in files if key[2] == ".wrd"):
        audio = files.get((folder, stem, ".flac")) or files[folder, stem, ".wav"]
        words, phones = (labels_in(files[folder, stem, suffix]) for suffix in (".wrd", ".phn"))
        shutil.copyfile(audio, corpus / (name := f"{len(rows)}{audio.suffix.lower()}"))
        rows.append((name, folder.name, " ".join(label for *_, label in words)))
        truths.append((words, phones))
    pd.DataFrame(rows, columns=["file_name", "speaker_id", "text"]).to_csv(corpus / "metadata.csv", index=False)
    aligned = sslnl.align(corpus, local=True, language="en-US", out=scratch / "aligned")

    errors, pairs, boundaries = [], 0, 0
    for number, (words, phones) in enumerate(truths):
        tiers = {tier.name: tier.intervals for tier in read_textgrid(aligned / f"audio/{number}.TextGrid")}
        if len(words) == len(tiers["words"]):
            errors.append(np.abs(np.array([w[:2] for w in words]) - [w[:2] for w in tiers["words"]]).ravel())
        true = [
            start
            for (*_, before), (start, _, label) in itertools.pairwise(phones)
            if before not in (label + "cl", {"ch": "tcl", "jh": "dcl"}.get(label))
        ]
        found = sorted({time for phone in tiers["phones"] for time in phone[:2]} - {0})
        pairs, boundaries = pairs + matched(true, found), boundaries + len(true) + len(found)
    lost = len(truths) - len(errors) + (sslnl.read_csv(aligned / "fit.csv")["failed"] == "yes").sum()
    return 1000 * np.concatenate(errors).mean(), 2 * pairs / boundaries, int(lost)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        results = measure(Path(sys.argv[1]), Path(folder))
    print("word edges: {:.1f} ms; phone boundaries: F1 {:.3f}; recordings lost: {}".format(*results))
