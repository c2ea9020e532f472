"""`sslnl manifest`, on synthetic corpora in the documented layouts."""

import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from made_up import write_set
from made_up_speech import files_of, textgrid, write_mls

import sslnl
from sslnl import SslnlError
from sslnl.training import pieces


def tone(path, seconds, rate=16_000, channels=1, pitch=440):
    path.parent.mkdir(parents=True, exist_ok=True)
    wave = 0.3 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * rate)) / rate)
    soundfile.write(path, np.tile(wave[:, None], channels), rate)
    return path


def listed(out, *splits):
    """The files of the manifests, read as fairseq reads them and held to what they say."""
    found = []
    for split in splits or ("train", "valid"):
        root, *lines = (out / f"{split}.tsv").read_text("utf-8").splitlines()
        for name, samples in (line.strip().split("\t") for line in lines):
            info = soundfile.info(path := os.path.join(root.strip(), name))
            assert (info.frames, info.samplerate, info.channels) == (int(samples), 16_000, 1)
            assert 32_000 <= info.frames <= 320_000 and os.path.isabs(path)
            found.append(Path(path))
    assert len(set(found)) == len(found)
    return found


def pitches(files):
    return sorted(round(np.abs(np.fft.rfft(soundfile.read(file, 32_000)[0])).argmax() / 20) * 10 for file in files)


def notes(out):
    return "\n".join(json.loads((out / "manifest.json").read_bytes())["notes"])


def write_cgn(folder):
    """Each component has its own pitch. Its recording has sentences of 1 s, 3 s and 21 s, and a second speaker."""
    for number, component in enumerate("acdmo"):
        place, name = f"comp-{component}/{('nl', 'vl')[number % 2]}", f"f{'nv'[number % 2]}00000{number}"
        tone(
            folder / f"data/audio/wav/{place}/{name}.wav",
            40,
            8000 if component in "cd" else 16_000,
            2,
            1000 + 100 * number,
        )
        chunks = [
            (0, 1, "ja."),
            (1.2, 3, "één twee"),
            (3, 4.2, "drie."),
            *((5 + 3 * i, 8 + 3 * i, "en") for i in range(7)),
            (28, 29, "nee."),
        ]
        tiers = [
            (f"N0000{number}", chunks),
            ("N09999" if number else "N08888", [(30, 33, "zo?"), (35, 39, "ggg.")]),
            ("COMMENT", [(0, 40, "ruis")]),
        ]
        (ort := folder / f"data/annot/text/ort/{place}/{name}.ort.gz").parent.mkdir(parents=True)
        ort.write_bytes(gzip.compress(textgrid(tiers, old_header=True).encode("latin-1")))
    return folder


def write_common_voice(folder):
    rows = [(f"{who}" * 64, f"common_voice_nl_{i}.mp3") for i, who in enumerate("aabbccdd")]
    for i, (_, name) in enumerate(rows):
        tone(folder / "nl/clips" / name, 3, 48_000, pitch=2000 + 100 * i)
    for table, own in {
        "validated": rows[:7],
        "train": rows[:2],
        "test": rows[4:5],
        "dev": [],
        "invalidated": rows[7:],
    }.items():
        lines = ["client_id\tpath\tsentence\tgender", *(f'{who}\t{name}\t"Een, zei hij.\t' for who, name in own)]
        (folder / f"nl/{table}.tsv").write_text("\n".join(lines) + "\n")
    return folder


def test_cgn_is_cut_into_phrases_without_telephone_speech_and_sermons(tmp_path):
    table = sslnl.manifest(write_cgn(tmp_path / "cgn"), out=(out := tmp_path / "out"))
    files = listed(out)
    assert pitches(files) == [1000] * 4 + [1400] * 4
    assert sorted(soundfile.info(file).duration for file in files) == sorted([4.2, 15, 6, 3] * 2)
    assert table["hours"].sum() == pytest.approx(2 * 28.2 / 3600, abs=1e-4)
    assert all(
        text in notes(out) for text in ("10 clips of telephone speech", "5 clips of sermons", "2 clips under 2 s")
    )


def test_common_voice_without_its_test_speakers(tmp_path):
    sslnl.manifest(write_common_voice(tmp_path / "cv-corpus"), out=tmp_path / "out")
    assert pitches(listed(tmp_path / "out")) == [2000, 2100, 2200, 2300, 2600]


def test_the_preset_and_hours(tmp_path, monkeypatch):
    mls = write_mls(tmp_path / "mls_dutch", speakers=4, segments=150)
    (mls / "dev").rename(mls / "train")
    sources = write_cgn(tmp_path / "cgn"), mls
    sslnl.manifest(*sources, preset="w2v2-nl", out=(out := tmp_path / "out"))
    assert all(
        text in notes(out) for text in ("of the 537 hours", "of the 211 hours", "also has Common Voice (83 hours)")
    )
    assert {file.parts[-5] for file in listed(out) if mls in file.parents} == {"train"}

    opened, read = [], pieces.read_headers
    monkeypatch.setattr(pieces, "read_headers", lambda paths, label: opened.extend(paths) or read(paths, label))
    monkeypatch.setattr(pieces, "_AT_LEAST", 10)
    hours = (
        sslnl.manifest(*sources, preset="w2v2-nl", hours="mls=0,05,CGN=0.002", out=out).groupby("source")["hours"].sum()
    )
    assert 0.05 <= hours["MLS"] < 0.05 + 2.3 / 3600 and 0.002 <= hours["CGN"] < 0.002 + 15 / 3600
    assert 82 <= sum(path.startswith(str(mls)) for path in opened) < 100
    with pytest.raises(SslnlError, match=r"--hours MSL=2 is not .* one of CGN, MLS"):
        sslnl.manifest(*sources, hours={"MSL": 2}, out=out)


@pytest.fixture
def plain(tmp_path):
    folder = tmp_path / "plain"
    tone(folder / "ready één.wav", 20), tone(folder / " b/ready.flac", 2), tone(folder / "short.wav", 1.99)
    tone(folder / "long.wav", 50, 44_100, 2), tone(folder / "tab\there.wav", 3), tone(folder / "low.wav", 3, 8000)
    tone(folder / "c.mp3", 25, 48_000), tone(folder / "d.ogg", 4)
    (folder / "broken.wav").write_bytes(b"RIFF")
    return folder


@pytest.mark.parametrize("at_once", [2000, 1], ids=["threads", "processes"])
def test_any_audio_becomes_2_to_20_s_at_16_khz(at_once, plain, tmp_path, monkeypatch):
    monkeypatch.setattr("sslnl.loaders.formats.audio._HEADERS_AT_ONCE", at_once)
    before = files_of(plain)
    sslnl.manifest(plain, out=(out := tmp_path / "out"))
    files = listed(out)
    assert {file.name for file in files if plain in file.parents} == {"ready één.wav", "ready.flac"}
    assert sum(soundfile.info(file).duration for file in files) == pytest.approx(20 + 2 + 50 + 3 + 3 + 25 + 4, abs=0.2)
    assert pitches(files) == [440] * 10 and len(listed(out, "valid")) == 1
    assert all(
        text in notes(out) for text in ("1 clip under 2 s", "broken.wav cannot be decoded", "resampled: 1 recording")
    )
    assert files_of(plain) == before


def test_it_resumes_and_repeats(plain, tmp_path, monkeypatch):
    made, encode = [], pieces.encoded

    def until_it_is_killed(clip, *arguments, **options):
        if len(made) == limit:
            raise KeyboardInterrupt
        made.append(clip)
        return encode(clip, *arguments, **options)

    monkeypatch.setattr(pieces, "encoded", until_it_is_killed)
    limit, out = 3, plain
    with pytest.raises(KeyboardInterrupt):
        sslnl.manifest(plain, out=out)
    limit = -1
    sslnl.manifest(plain, out=out)
    first = files_of(out)
    sslnl.manifest(plain, out=out)
    assert (len(made), files_of(out)) == (8, first)
    tone(plain / "d.ogg", 5, pitch=880)
    sslnl.manifest(plain, out=out)
    assert pitches(listed(out))[-1] == 880


def test_an_evaluation_sets_recordings_and_speakers_stay_out(tmp_path):
    evaluation, folder = write_set(tmp_path / "set", speakers=4, recordings=1), tmp_path / "speech"
    people = {
        "same_name/s0-0.flac": "ann",
        "ann2.wav": "ann",
        "renamed.wav": "bob",
        "bob2.wav": "Bob",
        "x.wav": "003",
        "y.wav": "cy",
        "z.wav": "di",
    }
    for i, name in enumerate(people):
        tone(folder / name, 3, pitch=500 + 100 * i)
    shutil.copy(folder / "renamed.wav", evaluation / "audio/s1-0.wav")
    (folder / "metadata.csv").write_text("\n".join(["file_name,speaker_id", *map(",".join, people.items())]))
    sslnl.manifest(folder, exclude=evaluation, out=tmp_path / "out")
    assert sorted(file.name for file in listed(tmp_path / "out")) == ["y.wav", "z.wav"]


def test_exclusion_by_the_ids_of_mls_cgn_and_common_voice(tmp_path):
    evaluation = write_set(tmp_path / "set", speakers=4, recordings=1)
    for table in (evaluation / "annotations").iterdir():
        table.write_text(
            table.read_text("utf-8")
            .replace("s0-0", "101_5_000009")
            .replace(",001,", ",N08888,")
            .replace(",002,", ",aaaaaaaa,"),
            "utf-8",
        )
    (evaluation / "audio/s0-0.wav").rename(evaluation / "audio/101_5_000009.wav")
    sources = write_mls(tmp_path / "mls_dutch"), write_cgn(tmp_path / "cgn"), write_common_voice(tmp_path / "cv")
    sslnl.manifest(sources, exclude=[evaluation], out=tmp_path / "out")
    of_mls = {file for file in listed(tmp_path / "out") if sources[0] in file.parents}
    assert {file.name[:3] for file in of_mls} == {"100", "102", "103", "104", "105"}
    assert pitches(set(listed(tmp_path / "out")) - of_mls) == [1400] * 4 + [2200, 2300, 2600]


def test_validation_follows_the_source_or_takes_whole_recordings(tmp_path):
    for i in range(30):
        tone(tmp_path / f"s/{i}.wav", 30, pitch=500 + 100 * i)
    sslnl.manifest(tmp_path / "s", valid=0.1, out=(out := tmp_path / "out"))
    train, valid = (pitches(listed(out, split)) for split in ("train", "valid"))
    assert len(valid) == 6 and not set(train) & set(valid)
    (tmp_path / "s/metadata.csv").write_text("file_name,split\n0.wav,Validation\n1.wav,test\n2.wav,train\n")
    sslnl.manifest(tmp_path / "s", out=out)
    assert pitches(listed(out, "valid")) == [500, 500] and 600 not in pitches(listed(out))


@pytest.mark.parametrize(("gpus", "memory", "accumulation"), [(4, 40, 8), (64, 32, 1), (1, 80, 16), (3, 11, 39)])
def test_the_config_keeps_the_batch_of_the_base_recipe(gpus, memory, accumulation, plain, tmp_path):
    sslnl.manifest(plain, gpus=gpus, gpu_memory=memory, out=(out := tmp_path / 'a: "b" #c'))
    config = yaml.safe_load((out / "pretrain.yaml").read_text("utf-8"))
    assert (config["optimization"]["update_freq"], config["distributed_training"]["distributed_world_size"]) == (
        [accumulation],
        gpus,
    )
    assert config["dataset"]["max_tokens"] * accumulation * gpus == pytest.approx(64 * 1_400_000, rel=1e-5)
    assert (config["task"]["data"], config["task"]["max_sample_size"]) == (str(out), 320_000)
    assert (config["optimization"]["max_update"], config["checkpoint"]["keep_interval_updates"]) == (100_000, -1)


def test_an_edited_config_and_a_training_run_are_not_harmed(plain, run, tmp_path):
    printed = run("manifest", plain, "-o", "my run").stdout
    assert f"fairseq-hydra-train --config-dir '{tmp_path}/my run' --config-name pretrain" in printed
    (out := tmp_path / "my run").joinpath("pretrain.yaml").write_text("mine")
    with pytest.raises(SslnlError, match=r"pretrain\.yaml, which .* you have changed"):
        sslnl.manifest(plain, out=out)
    (out / "checkpoints").mkdir(), (out / "checkpoints/checkpoint_last.pt").touch()
    with pytest.raises(SslnlError, match="holds a training run"):
        sslnl.manifest(plain, out=out)
    with pytest.raises(SslnlError, match="an earlier source has too"):
        sslnl.manifest(plain, plain / " b", out=tmp_path / "twice")


def test_the_environment_is_never_made_over_someones_files(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SslnlError, match="needs micromamba"):
        sslnl.fairseq_env(tmp_path / "env")
    (conda := tmp_path / "conda").write_text("#!/bin/sh\nexit 1\n"), conda.chmod(0o755)
    with pytest.raises(SslnlError, match="holds conda, which this command would overwrite"):
        sslnl.fairseq_env(tmp_path)
    with pytest.raises(SslnlError, match="conda failed"):
        sslnl.fairseq_env(tmp_path / "env")
