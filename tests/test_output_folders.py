"""No command destroys another's output, its own input, or its own output for something else."""

import errno
import itertools
import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import FileLock
from loopback import Webmaus, listening
from made_up import edit, edit_json, write_set
from made_up_asr import save_ctc, write_transcribed
from made_up_fairseq import save
from made_up_speech import write_metadata, write_speech
from made_up_voices import SNIPPET, people, write_folder

import sslnl
from sslnl import SslnlError
from sslnl.models import Model
from sslnl.util.files import write_text

FILLING = ("build", "export", "convert", "manifest", "finetune")
WITH_RESULTS = ("score", "probe", "wer", "report", "abx", "units", "similarity")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".sslnl.lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def commands(tmp_path, monkeypatch, no_pauses):
    """Each command as a function of its output folder, with the folder that it reads."""
    speech = write_metadata(tmp_path / "speech", write_speech(tmp_path / "speech", 4, 2))
    tones, said = write_set(tmp_path / "tones", 5, 1), write_transcribed(tmp_path / "said", 3, texts=["maan", "oma"])
    voices = write_folder(tmp_path / "voices", people(["nl"], 4, 1))
    (run := tmp_path / "run").mkdir()
    ctc = save_ctc(tmp_path / "ctc")
    checkpoint = save(run / "last.pt")
    monkeypatch.setattr("sslnl.studies.folder.draw_pictures", lambda *_: {})  # they take the time
    sslnl.score("mfcc", data=tones, measures="word_pca", out=(earlier := tmp_path / "earlier"))
    with listening(Webmaus().handler()) as address:
        monkeypatch.setenv("SSLNL_WEBMAUS_URL", f"{address}/services")
        yield {
            "build": (lambda out: sslnl.build(speech, out=out), speech),
            "export": (lambda out: sslnl.export(data=tones, out=out), tones),
            "convert": (lambda out: sslnl.convert(checkpoint, out=out), run),
            "manifest": (lambda out: sslnl.manifest(speech, out=out), speech),
            "finetune": (lambda out: sslnl.finetune(ctc, data=said, out=out, steps=1), ctc),
            "align": (lambda out: sslnl.align(speech, out=out, language="nl", yes=True), speech),
            "extract": (lambda out: sslnl.extract("mfcc", data=tones, out=out), tones),
            "score": (lambda out: sslnl.score("mfcc", data=tones, measures="word_rsa", out=out), tones),
            "probe": (lambda out: sslnl.probe("mfcc", data=voices, target="gender", out=out, **SNIPPET), voices),
            "abx": (lambda out: sslnl.abx("mfcc", data=speech, context="any", out=out), speech),
            "units": (lambda out: sslnl.units("mfcc", data=speech, k=3, out=out), speech),
            "similarity": (lambda out: sslnl.similarity("mfcc", data=tones, out=out), tones),
            "wer": (lambda out: sslnl.wer(ctc, data=said, out=out), said),
            "report": (lambda out: sslnl.report(earlier, out=out), earlier),
        }


@pytest.mark.slow
def test_every_pair_of_commands_into_one_folder_and_each_over_its_input(commands, tmp_path):
    for name, (command, _) in commands.items():
        command(tmp_path / "first" / name)
    for first, second in itertools.permutations(commands, 2):
        out = shutil.copytree(tmp_path / "first" / first, tmp_path / "pairs" / f"{first}-{second}")
        before = contents(out)
        if first in FILLING and second in (*FILLING, "align"):
            with pytest.raises(SslnlError, match=f"of `sslnl {first}`"):
                commands[second][0](out)
            assert contents(out) == before, (first, second)
        elif first in WITH_RESULTS and second in WITH_RESULTS:
            commands[second][0](out)
            rows = [sslnl.read_csv(folder / "scores.csv") for folder in (out, tmp_path / "first" / first)]
            assert len(rows[0]) > len(rows[1]) == len(rows[1].merge(rows[0], on=["subset", "measure", "score"]))
        else:
            with suppress(SslnlError):
                commands[second][0](out)
            assert before.items() <= contents(out).items(), (first, second)

    for name, (command, source) in commands.items():
        before, kept = contents(source), shutil.copytree(source, tmp_path / "kept")
        with suppress(SslnlError):
            command(source)
        assert before.items() <= contents(source).items(), name
        shutil.rmtree(source)
        kept.rename(source)


@pytest.mark.parametrize("records_its_sources", [True, False])
def test_only_the_same_thing_is_replaced(records_its_sources, tmp_path):
    """Folders of earlier releases have no record of their sources."""
    for language, speakers in (("nl", 4), ("fy", 5)):
        write_metadata(folder := tmp_path / language / "speech", write_speech(folder, speakers, 2))
        write_set(tmp_path / language / "set", seed=speakers)
        save(tmp_path / language / "last.pt", seed=speakers)
    for path in (tmp_path / "fy/speech").glob("*.wav"):
        path.write_bytes(path.read_bytes()[:-2] + b"fy")
    commands = {
        "build": lambda at, out, **options: sslnl.build(at / "speech", out=out, **options),
        "export": lambda at, out, **options: sslnl.export(data=at / "set", out=out, **options),
        "manifest": lambda at, out, **options: sslnl.manifest(at / "speech", out=out, **options),
        "convert": lambda at, out: sslnl.convert(at / "last.pt", out=out),
    }
    changes = {"build": {"seed": 1}, "export": {"licence": "mit"}, "manifest": {"gpus": 1}, "convert": {}}
    for name, command in commands.items():
        command(tmp_path / "nl", out := tmp_path / name)
        if not records_its_sources:
            (out / ".sslnl-origin.json").unlink(missing_ok=True)
        before = contents(out)
        with pytest.raises(SslnlError, match="of other input, which would be lost"):
            command(tmp_path / "fy", out)
        assert contents(out) == before
        command(tmp_path / "nl", out, **changes[name])
        assert (contents(out) != before) == bool(changes[name])


def test_a_source_is_the_same_after_a_move_and_a_correction(data, tmp_path):
    sslnl.export(data=data, out=tmp_path / "hub")
    edit(moved := shutil.copytree(data, tmp_path / "elsewhere/tones"), lambda rows: rows[rows["speaker_id"] != "000"])
    sslnl.export(data=moved, out=tmp_path / "hub")
    assert sslnl.extract("mfcc", data=tmp_path / "hub").tokens["speaker_id"].nunique() == 6


def test_an_input_among_the_earlier_output_is_not_replaced(data, tmp_path):
    speech = write_metadata(tmp_path / "speech", write_speech(tmp_path / "speech"))
    sslnl.export(data=data, out=tmp_path / "hub")
    with pytest.raises(SslnlError, match="which it reads"):
        sslnl.export(data=tmp_path / "hub/sslnl", out=tmp_path / "hub", licence="mit")
    built = sslnl.build(speech, out=tmp_path / "set")
    with pytest.raises(SslnlError, match="is an input"):
        sslnl.export(data=built, out=tmp_path / "hub/../set")


def test_output_inside_a_source_never_hides_its_audio(tmp_path):
    write_metadata(folder := tmp_path / "speech", write_speech(folder, name="audio/p{s}_{r}"))
    with pytest.raises(SslnlError, match="holds files of the source"):
        sslnl.build(folder, out=folder / "audio")
    (folder / "audio/.sslnl.lock").touch()  # as results that were written there leave it
    assert sslnl.manifest(folder, out=tmp_path / "run")["clips"].sum() == 21


def test_what_killed_runs_left_is_removed_and_what_is_being_written_stays(data, cache, tmp_path):
    sslnl.score("mfcc", data=data, measures="word_rsa", out=(out := tmp_path / "out"))
    (elsewhere := cache / "scores/zz").mkdir()
    dead, live = (f".{digit * 32}.partial" for digit in "01")
    for path in (out / dead, out / live, elsewhere / dead, out / "mine.partial"):
        path.write_text("half")
    with FileLock(out / f"{live}.lock"):
        sslnl.report(out, out=out)
        write_text(elsewhere / "next", "")
    assert {path.name for path in tmp_path.rglob("*.partial")} == {live, "mine.partial"}


@pytest.mark.parametrize("command", ["score", "extract"])
def test_a_folder_that_cannot_be_written_is_refused_before_any_model_loads(command, model, data, tmp_path, monkeypatch):
    getattr(sslnl, command)("mfcc", data=data, out=tmp_path / "out")

    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)  # root may write anywhere
    monkeypatch.delattr(Model, "load")
    with pytest.raises(SslnlError, match="not a folder that you can write to"):
        getattr(sslnl, command)(model, data=data, out=tmp_path / "out")


def test_records_of_a_later_release_are_refused_and_stay(commands, tmp_path):
    (about := tmp_path / "about.yaml").write_text("title: T\nauthors: [A made-up lab]\nlicense: MIT")
    readers = {
        "extract": ("extract.json", []),
        "convert": ("conversion.json", [lambda out: sslnl.score(out, data=tmp_path / "tones")]),
        "manifest": ("manifest.json", [lambda out: sslnl.card(tmp_path / "ctc", metadata=about, manifest=out)]),
        "finetune": (
            "finetune.json",
            [lambda out: sslnl.wer(out, data=tmp_path / "said"), lambda out: sslnl.card(out, metadata=about)],
        ),
    }
    for name, (record, others) in readers.items():
        commands[name][0](out := tmp_path / "out" / name)
        edit_json(out / record, format_version=2)
        before = contents(out)
        for reader in (commands[name][0], *others):
            with pytest.raises(SslnlError, match=f"{record} was written by a later version"):
                reader(out)
        assert contents(out) == before
    (tmp_path / "ctc/.sslnl-release.json").write_text('{"format_version": 2}')
    with pytest.raises(SslnlError, match="later version"):
        sslnl.release(tmp_path / "ctc", metadata=about, dry_run=True)


def damages(value, path=()):
    """Each place in a JSON value, as its keys. Of like items, only the first and the last count."""
    if isinstance(value, dict | list):
        keys = list(value) if isinstance(value, dict) else list(range(len(value)))
        are_alike = isinstance(value, list) or path[-1:] in [("tasks",), ("leave_one_out",), ("versions",)]
        for key in dict.fromkeys(keys[:1] + keys[-1:]) if are_alike else keys:
            yield (*path, key)
            yield from damages(value[key], (*path, key))


@pytest.mark.slow
def test_a_damaged_results_file_is_refused_or_read_but_never_crashes(tmp_path, monkeypatch):
    monkeypatch.setattr("sslnl.studies.folder.draw_pictures", lambda *_: {})
    text = (Path(__file__).parent / "stored/results-4/results.json").read_text()
    (folder := tmp_path / "in").mkdir()
    refused, places = 0, list(damages(json.loads(text)))
    for number, (*path, last) in enumerate(places):
        store = part = json.loads(text)
        for key in path:
            part = part[key]
        if number % 3:
            part[last] = [None, 7] if number % 3 == 1 else None
        else:
            del part[last]
        (folder / "results.json").write_text(json.dumps(store))
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        try:
            sslnl.report(folder, out=tmp_path / "out")
        except SslnlError as error:
            assert "results.json is damaged" in str(error), (path, last)
            refused += 1
    assert refused > len(places) / 2 > 50
