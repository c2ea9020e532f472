"""The commands under torchrun, with two gloo processes."""

import json

import pytest
from made_up_asr import save_ctc, write_transcribed
from made_up_voices import write_folder

import sslnl

# Runs several commands as `main` runs one, and notes each forward pass with its process.
PROGRAM = """
import json, os, sys, torch
from sslnl.cli import main

def note(module, *_):
    if type(module).__name__ == "Wav2Vec2FeatureProjection":
        with open(f"passes-{os.environ['RANK']}", "a") as file:
            file.write(".")

def all_commands(**_):
    for command in json.loads(sys.argv[1]):
        before = os.path.getsize("passes-1") if os.path.exists("passes-1") else 0
        app(command, standalone_mode=False)
        assert os.path.getsize("passes-1") > before, command

torch.nn.modules.module.register_module_forward_pre_hook(note)
os.environ["SSLNL_CACHE"] += os.environ["RANK"]
app, main.app = main.app, all_commands
main.main()
"""


@pytest.mark.slow
def test_two_processes_with_caches_of_their_own_give_what_one_gives(run, model, data, tmp_path):
    voices, said, ctc = write_folder(tmp_path / "v"), write_transcribed(tmp_path / "s"), save_ctc(tmp_path / "ctc")
    commands = {
        "score": ([model, f"untrained:{model}"], {"data": data, "measures": "phone_abx,word_pca"}, "scores.csv"),
        "extract": ([model], {"data": data, "pooling": "max"}, "T2.npy"),
        "probe": ([model], {"data": voices, "target": "gender", "snippet": "0.2"}, "scores.csv"),
        "wer": ([ctc], {"data": said}, "hypotheses.csv"),
    }
    lines = [
        [name, *map(str, models), *(f"--{key}={value}" for key, value in options.items()), "-o", f"two/{name}"]
        for name, (models, options, _) in commands.items()
    ]
    (tmp_path / "program.py").write_text(PROGRAM)
    done = run(json.dumps(lines), program=[tmp_path / "program.py"], processes=2)
    assert done.stdout.count("Report: ") == 3
    assert (tmp_path / "passes-0").exists()
    for name, (models, options, file) in commands.items():
        getattr(sslnl, name)(*models, **options, out=tmp_path / "one" / name)
        assert (tmp_path / "two" / name / file).read_bytes() == (tmp_path / "one" / name / file).read_bytes()


def test_an_error_is_told_once_and_lets_the_others_go(run):
    assert (
        run("score", "mfcc", "--data", "absent", "-o", "out", processes=2, status=1).stderr.count("Error: absent") == 1
    )


def test_a_command_that_a_training_script_starts_runs_alone(run, data):
    program = "import subprocess, sys; subprocess.run([sys.executable, '-m', 'sslnl', *sys.argv[1:]], timeout=120)"
    settings = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    assert "420 tokens" in run(program, "extract", "mfcc", "--data", data, "-o", "out", python=True, **settings).stdout
