"""ABX by fastabx on one layer, with no speaker constraint. run.py runs it in fastabx's Python. Prints the seconds."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from fastabx import Dataset, Score, Task

data, folder, out = map(Path, sys.argv[1:])
tokens = pl.read_csv(folder / "tokens.csv", infer_schema=False)
is_phone = tokens["table"] == "phone"
x = np.load(folder / "T4.npy")[is_phone.to_numpy()]
pairs = pl.read_csv(data / "phone_contrasts.csv", infer_schema=False).rows()
directions = pl.DataFrame([*pairs, *(pair[::-1] for pair in pairs)], schema=["phone", "phone_b"], orient="row")

seconds = []
for _ in range(5):
    start = time.perf_counter()
    dataset = Dataset.from_numpy((x - x.mean(axis=0)) / x.std(axis=0), {"phone": tokens.filter(is_phone)["label"]})
    cells = Task(dataset, on="phone").cells.join(directions, on=["phone", "phone_b"])
    error = Score(Task.from_cells(dataset, cells, is_symmetric=True), "cosine", progress=False).cells["score"].mean()
    seconds.append(time.perf_counter() - start)
out.write_text(json.dumps(1 - error))
print(median(seconds))
