"""Against real fairseq. Opt in with SSLNL_FAIRSEQ, the folder that `sslnl fairseq-env` made."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from made_up_fairseq import varied

import sslnl

ENV = os.environ.get("SSLNL_FAIRSEQ")
pytestmark = pytest.mark.skipif(not ENV, reason="set SSLNL_FAIRSEQ to an environment with fairseq")


def largest_difference(checkpoint, out, **options):
    folder = sslnl.convert(checkpoint, out=out, fairseq_python=ENV, **options)
    ours, theirs = json.loads((folder / "conversion.json").read_bytes())["checks"]
    assert theirs["against"].startswith("fairseq 0.")
    assert ours["largest_difference"].keys() == theirs["largest_difference"].keys()
    return max(theirs["largest_difference"].values())


@pytest.mark.parametrize("seed", range(15))
def test_other_sizes_and_settings(seed, tmp_path):
    path, options = varied(tmp_path, seed)
    assert largest_difference(path, tmp_path / "out", **options) < 1e-4


def test_manifest_training_conversion_and_scores(real_data, tmp_path):
    run, evaluation = tmp_path / "run", real_data / "dutch-commonvoice"
    sslnl.manifest(real_data / "dutch-two-voices", exclude=evaluation, size="tiny", gpus=0, updates=200, out=run)
    program, *arguments = shlex.split(json.loads((run / "manifest.json").read_bytes())["command"])

    def train(*overrides):
        done = subprocess.run([Path(ENV, "bin", program), *arguments, *overrides], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [json.loads(line.partition(" - ")[2]) for line in done.stdout.splitlines() if "[train][INFO]" in line]

    # Stop after an epoch, and go on with an interval that always ends on an epoch's last update.
    (first,) = train("optimization.max_epoch=1", "checkpoint.save_interval_updates=0")
    *_, last = train(f"checkpoint.save_interval_updates={(epoch := int(first['train_num_updates']))}")
    assert float(last["train_loss"]) < float(first["train_loss"])
    assert largest_difference(run / "checkpoints/checkpoint_last.pt", tmp_path / "model") < 1e-4
    checkpoints = sorted((run / "checkpoints").glob("*.pt"))
    scores = sslnl.score(checkpoints, data=evaluation, measures="phone_abx", out=tmp_path / "scores")
    assert scores["updates"].unique().tolist() == [*range(2 * epoch, 200, epoch), 200]
    assert (tmp_path / "scores/training-1-commonvoice-nl.png").exists()
