"""Kills, full disks, damage and odd audio, for each command that keeps results."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from made_up_asr import save_ctc, write_transcribed
from made_up_voices import people, write_folder

import sslnl
from sslnl.util.cache import PARTS


@pytest.fixture(params=["score", "probe", "wer"])
def command(request, data, tmp_path):
    """Its name, its model and its options."""
    options = {
        "score": lambda: {"data": data, "measures": "phone_abx,word_rsa"},
        "probe": lambda: {
            "data": write_folder(tmp_path / "v", people(["en", "nl"])),
            "target": "gender",
            "snippet": 0.2,
        },
        "wer": lambda: {"data": write_transcribed(tmp_path / "s")},
    }
    return request.param, save_ctc(tmp_path / "ctc"), options[request.param]()


def call(command, **more):
    name, model, options = command
    return getattr(sslnl, name)(model, **options | more)


def line(command, out):
    name, model, options = command
    return [name, str(model), *(f"--{key}={value}" for key, value in options.items()), "-o", str(out)]


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


QUICK_FOR_SCORE = pytest.mark.parametrize(
    "command", ["score", *(pytest.param(name, marks=pytest.mark.slow) for name in ("probe", "wer"))], indirect=True
)


@QUICK_FOR_SCORE
def test_after_a_kill_or_a_full_disk_the_next_run_is_right(command, cache, data, run, tmp_path):
    expected, n = call(command), len(files_in(cache))
    earlier = sslnl.score("mfcc", data=data, measures="word_pca", out=(out := tmp_path / "out"))
    sslnl.cache(clear="all")

    moment = random.Random(command[0]).randrange(n // 2, n)
    process = subprocess.Popen([sys.executable, "-m", "sslnl", *line(command, out)], stderr=subprocess.DEVNULL)
    while process.poll() is None and sum(len(files) for *_, files in os.walk(cache)) < moment:
        time.sleep(0.002)
    process.send_signal(signal.SIGKILL)
    assert process.wait() < 0

    full = "import resource, sslnl.cli.main as m; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)); m.main()"
    assert "Free some space" in run(full, *line(command, out), python=True, status=1).stderr
    assert call(command, out=out).equals(expected)
    table = sslnl.read_csv(out / "scores.csv")
    assert table[table["model"] == "mfcc"]["score"].tolist() == earlier["score"].tolist()
    assert len(table) == len(earlier) + len(expected)


@QUICK_FOR_SCORE
def test_damage_to_every_cache_file_and_two_runs_at_once_change_nothing(command, cache, tmp_path):
    expected, rng = call(command), random.Random(0)
    for path in files_in(cache):
        content = bytearray(path.read_bytes())
        if content:
            content[rng.randrange(len(content) // 3, len(content) * 2 // 3)] ^= 0x55
        path.write_bytes(content if rng.random() < 0.5 else content[: len(content) // 2])
    assert call(command).equals(expected)

    shutil.rmtree(cache)
    arguments = [sys.executable, "-m", "sslnl", *line(command, tmp_path / "out")]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: subprocess.run(arguments, capture_output=True).returncode, range(2))) == [0, 0]
    assert sslnl.read_csv(tmp_path / "out/scores.csv")["score"].equals(expected["score"])


def test_other_files_in_the_output_folder_and_the_cache_survive(command, cache, tmp_path):
    mine = [tmp_path / "out/notes.txt", tmp_path / "out/sample.csv", cache / "audio/ab/mine.wav", cache / "models/m.pt"]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    call(command, out=tmp_path / "out")
    assert {path.name for path in cache.iterdir()} <= {kind for kinds in PARTS.values() for kind in kinds}
    assert sum(sslnl.cache().values()) == sum(path.stat().st_size for path in files_in(cache)) - 8
    assert sslnl.cache(clear="scores")["other"] > 0
    assert set(sslnl.cache(clear="all").values()) == {0}
    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert len(files_in(cache)) == 2


@pytest.mark.parametrize(
    ("rate", "channels", "subtype"), [(8000, 1, "PCM_16"), (44_100, 2, "PCM_24"), (48_000, 1, "FLOAT")]
)
def test_audio_of_any_kind_and_name(rate, channels, subtype, tmp_path):
    rows = people(["en", "nl"]).assign(text="maan")
    rows["file_name"] = "één map/" + rows["file_name"].str.replace("-", " ë ")
    folder = write_folder(tmp_path / "d", rows)
    for name in rows["file_name"]:
        audio = soxr.resample(soundfile.read(folder / name)[0], 16_000, rate)
        soundfile.write(folder / name, np.tile(audio[:, None], channels), rate, subtype)
    silent, short = rows["file_name"][[0, 2]]
    soundfile.write(folder / silent, np.zeros(rate), rate)
    soundfile.write(folder / short, np.full(rate // 50, 0.1), rate)
    rows.assign(file_name=rows["file_name"].str.normalize("NFD").str.replace("/", "\\")).to_csv(
        folder / "metadata.csv", sep=";", index=False
    )

    table = sslnl.probe("mfcc", data=folder, target="gender", snippet=0.2, pooling="mean", out=tmp_path / "out")
    assert table.set_index("measure")["score"]["accuracy"] == 1
    assert not {silent, short} & set(sslnl.read_csv(next((tmp_path / "out").glob("sample-*")))["file_name"])
    tuned = sslnl.finetune(save_ctc(tmp_path / "m"), data=folder, out=tmp_path / "tuned", steps=2)
    assert sslnl.wer(tuned, data=folder, split="all").set_index("measure")["n_items"]["wer"] == len(rows)
