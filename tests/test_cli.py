"""The command, in a process of its own."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from loopback_hub import COMMIT, serving
from made_up import set_cells

import sslnl


def test_import_and_help_load_nothing_heavy():
    code = (
        "import sys, contextlib, sslnl.cli.main as cli\n"
        "with contextlib.suppress(SystemExit): cli.app(['score', '--help'])\n"
        "sys.exit(', '.join({'torch', 'transformers', 'datasets', 'numpy', 'pandas'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--measures" in done.stdout


def test_score_extract_and_report(run, data, tmp_path):
    printed = run("score", "mfcc", "--data", data, "--measures", "word_rsa, word_pca", "-o", "a").stdout
    for score in sslnl.read_csv(tmp_path / "a/scores.csv")["score"]:
        assert f"{abs(score):.3f}" in printed
    assert printed.endswith(f"Report: {tmp_path / 'a/report.html'}\n")
    assert "420 tokens" in run("extract", "mfcc", "--data", data, "-o", "vectors").stdout
    run("report", "a", "-o", "b")
    assert (tmp_path / "b/scores.csv").read_bytes() == (tmp_path / "a/scores.csv").read_bytes()


def test_bad_input_gives_a_message_and_no_output(run, data, tmp_path):
    set_cells(data, {(5, "end_time"): "14.91"})
    failed = run("score", "mfcc", "--data", data, "-o", "out", status=1)
    assert "Error: phone_annotations.csv, row 5: ends at 14.91 s" in failed.stderr
    assert not (tmp_path / "out").exists()


def test_two_runs_at_once_share_a_cache_and_a_folder(run, data, tmp_path):
    def score(measure):
        run("score", "mfcc", "--data", data, "--measures", measure, "-o", "out")

    with ThreadPoolExecutor() as pool:
        list(pool.map(score, ["word_pca", "word_rsa"]))
    assert sslnl.read_csv(tmp_path / "out/scores.csv")["measure"].tolist() == ["word_pca", "word_rsa"]


@pytest.mark.slow
def test_hub_names_online_and_then_offline(run, model, data, tmp_path):
    repos = tmp_path / "hub" / "lab"
    shutil.copytree(model, repos / "speech")
    shutil.copytree(model, repos / "many" / "step 1", ignore=shutil.ignore_patterns("preprocessor*"))
    (repos / "words").mkdir()
    shutil.move(data / "words.vec", repos / "words" / "model.vec")
    names = ["lab/speech@v1", "hf://lab/many/step 1"]
    arguments = ["score", *names, "--data", data, "--vectors", "lab/words", "--measures", "word_rsa", "--layers", "T1"]

    with serving(tmp_path / "hub") as address:
        first = run(*arguments, "-o", "online", HF_ENDPOINT=address)
        wrong = run("score", "lab/absent", "lab/speech@v2", "lab/words", "-o", "x", status=1, HF_ENDPOINT=address)
    assert "Fetching the word vectors lab/words: " in first.stderr
    assert "has no preprocessor config" in first.stderr
    for text in ("lab/absent is neither a local path", "no such revision", "lab/words has no such file"):
        assert text in wrong.stderr
    recorded = json.loads((tmp_path / "online/run.json").read_text())
    assert recorded["tasks"][0]["sources"] == {"word vectors": "lab/words", "revision": COMMIT}
    models = recorded["models"]
    assert {name: model["revision"] for name, model in models.items()} == dict.fromkeys(names, COMMIT)

    # The server is gone now.
    assert "Fetching" not in run(*arguments, "-o", "offline", HF_ENDPOINT=address).stderr
    assert (tmp_path / "offline/scores.csv").read_bytes() == (tmp_path / "online/scores.csv").read_bytes()
    unreachable = run("score", "lab/other", "--data", data, "-o", "x", status=1, HF_ENDPOINT=address)
    assert "lab/other is not on this machine, and the Hub did not give it" in unreachable.stderr
