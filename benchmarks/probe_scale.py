"""Time and memory of `sslnl probe` at the paper's scale, on a synthetic Common Voice of two million rows.

python benchmarks/probe_scale.py SCRATCH [--layers N]

Only the clips that the first step samples get audio. For the paper's 100 hours, decoding and the
model are replaced by seeded random vectors of 1,024 dimensions; all else is the real command.
"""

import argparse
import hashlib
import os
import resource
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile

import sslnl
from sslnl.encoders.model_record import ModelRecord
from sslnl.loaders.catalogue import read_catalogue
from sslnl.models import Model
from sslnl.studies.probes import drawing, experiment
from sslnl.studies.probes.design import Design, balanced_grid
from sslnl.studies.probes.sample import draw_sample

ROWS = {"en": 1_400_000, "es": 150_000, "fr": 150_000, "lg": 150_000, "sw": 150_000}
HEADER = "client_id\tpath\tsentence\tup_votes\tdown_votes\tage\tgender\taccents\tvariant\tlocale\tsegment\n"


def write_corpus(folder):
    rng = np.random.default_rng(0)
    for language, n in ROWS.items():
        (clips := folder / language / "clips").mkdir(parents=True)
        ids = [hashlib.sha512(f"{language}{i}".encode()).hexdigest() for i in range(n // 25)]
        with (folder / language / "validated.tsv").open("w") as table:
            table.write(HEADER)
            for row, who in enumerate((len(ids) * rng.random(n) ** 3).astype(int).tolist()):
                name, gender = f"common_voice_{language}_{row}.mp3", ("male", "male", "female", "")[who % 4]
                text = '"' * (row % 7 == 0) + "A sentence of about the usual length, with a stray quote."
                table.write(f"{ids[who]}\t{name}\t{text}\t2\t0\t\t{gender}\t\t\t{language}\t\n")
                if first := row % 50_000:
                    os.link(clips / f"common_voice_{language}_{row - first}.mp3", clips / name)
                else:
                    (clips / name).touch()


def without_decoding(visit=lambda path: None):
    return patch.object(drawing.SnippetSampler, "_starts", lambda _, clip: visit(clip.path) or (clip.name, [20, 120]))


def sample(folder):
    design = Design("gender", "language", None, (0.5,), 1 / 3, 0)
    catalogue = read_catalogue([folder], design.wanted)
    assert len(catalogue.labels) == sum(ROWS.values())
    return draw_sample(catalogue, balanced_grid(catalogue, design), design, 2, [])


def give_audio(path):
    if not path.stat().st_size:
        path.unlink()
        noise = np.random.default_rng(int(path.stem.rpartition("_")[2]) * 999 + ord(path.parts[-3][1])).normal(
            0, 0.1, 200_000
        )
        soundfile.write(path, np.pad(noise, 19_200), 48_000)


class RandomVectors:
    """Stands in for a large model. The "audio" holds its clip's label, of which the vectors show a little."""

    takes_padding = False
    rate, min_samples, batch_seconds, key, cached = 10, 1, 512, "random", True

    def __init__(self, n_layers):
        self.layers, self.rng = tuple(f"T{i + 1}" for i in range(n_layers)), np.random.default_rng(0)
        self.hops, self.lead = (20,) * n_layers, 0
        self.mix = (self.rng.normal(size=(1024, 1024)) / np.arange(1, 1025)[:, None] ** 0.7).astype(np.float32)

    def running(self, alone):
        return nullcontext(1)

    def frames(self, audio, depth):
        x = self.rng.standard_normal((*audio.shape[:-1], 1024), np.float32)
        x[..., :40] += 0.2 * audio[..., :1]
        return [(x @ self.mix)[..., None, :]] * depth


def timed(name, work):
    start = time.perf_counter()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{name}: {time.perf_counter() - start:.1f} s, peak so far {peak:.2f} GB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--layers", type=int, default=2)
    arguments = parser.parse_args()
    folder = arguments.scratch / "synthetic-common-voice"
    os.environ["SSLNL_CACHE"] = str(arguments.scratch / f"cache-{time.time():.0f}")
    if not folder.exists():
        write_corpus(folder)
        with without_decoding(give_audio):
            sample(folder)
    timed("Read 2,000,000 rows, and sample 30 + 20 minutes a language, decoding included", lambda: sample(folder))

    rows = (line.split("\t") for language in ROWS for line in (folder / language / "validated.tsv").open())
    female = {hash(cells[1]) for cells in rows if cells[6] == "female"}
    encoder = RandomVectors(arguments.layers)
    record = ModelRecord("random", "random vectors", "stand-in", ["CNN", "embeds", *encoder.layers])
    with (
        without_decoding(),
        patch.object(
            experiment, "read_audio", lambda path, *_: [np.full(99, 2 * (hash(path.name) in female) - 1, np.float32)]
        ),
        patch.object(Model, "load", lambda *_, **__: (encoder, record)),
        patch("sslnl.api.probe.find_models", lambda _: [Model("random vectors", encoder.layers)]),
    ):
        options = {
            "target": "gender",
            "across": "language",
            "train_size": "30m,8h,20h",
            "out": arguments.scratch / "out",
        }
        timed(
            f"Probe 100 hours across 5 languages, {arguments.layers} layers",
            lambda: sslnl.probe("", data=folder, **options),
        )


if __name__ == "__main__":
    main()
