"""What the cache saves, and that it never serves a stale or damaged vector."""

import os
import shutil

import numpy as np
import pytest
import soundfile
from made_up import RATE, edit, edit_json, save_model, set_cells
from made_up_asr import save_ctc, write_transcribed
from made_up_fairseq import save
from made_up_voices import write_folder

import sslnl
from sslnl.encoders import embeddings
from sslnl.encoders.transformer import TransformerEncoder
from sslnl.evaluate_metrics import abx as of_abx
from sslnl.loaders.formats.audio import read_audio
from sslnl.models import Model

QUICK = {"measures": "phone_abx,word_rsa"}


def test_one_pass_per_recording_serves_all_tables_layers_and_commands(model, data, passes):
    sslnl.score(model, data=data, measures="phone_abx")
    assert passes == [(RATE, 5)] * 14
    sslnl.score(model, data=data, layers="T1")
    sslnl.extract(model, data=data)
    assert len(passes) == 14


def test_a_deeper_layer_is_computed_and_a_shallower_one_is_not(model, data, passes):
    for layer in ("T1", "CNN", "T2", "T1"):
        sslnl.extract(model, data=data, layers=layer)
    assert [depth for _, depth in passes] == [3] * 14 + [4] * 14


def test_adding_a_model_costs_only_that_model(model, data, tmp_path, passes, monkeypatch):
    alone, scored, abx = sslnl.score(model, data=data, **QUICK), [], of_abx.abx
    monkeypatch.setattr(of_abx, "abx", lambda *args: scored.append(1) or abx(*args))
    both = sslnl.score(model, save_model(tmp_path / "other", seed=1), data=data, **QUICK)
    assert (len(passes), len(scored)) == (28, 5)
    assert both[both["model"] == "tiny"].equals(alone)


def test_an_interrupted_run_resumes(model, data, passes, monkeypatch):
    frames = TransformerEncoder.frames

    def interrupted(*args):
        if len(passes) >= 6:
            raise KeyboardInterrupt
        return frames(*args)

    with monkeypatch.context() as patch:
        patch.setattr(TransformerEncoder, "frames", interrupted)
        with pytest.raises(KeyboardInterrupt):
            sslnl.extract(model, data=data)
    assert 6 <= len(passes) < 14
    sslnl.extract(model, data=data)
    assert len(passes) == 14


def reverse_audio(data):
    soundfile.write(data / "audio/s0-0.wav", soundfile.read(data / "audio/s0-0.wav")[0][::-1], RATE)


CHANGES = {
    "weights": lambda model, data: save_model(model, seed=1),
    "config": lambda model, data: edit_json(model / "config.json", hidden_act="relu"),
    "normalisation": lambda model, data: edit_json(model / "preprocessor_config.json", do_normalize=False),
    "audio": lambda model, data: reverse_audio(data),
    "span": lambda model, data: set_cells(data, {(2, "end_time"): "0.5"}),
    "channel": lambda model, data: edit(data, lambda rows: rows.assign(channel="1")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_whatever_shapes_the_vectors_is_in_the_key(change, model, data, tmp_path, cache):
    model, mono = shutil.copytree(model, tmp_path / "model"), soundfile.read(data / "audio/s0-0.wav")[0]
    soundfile.write(data / "audio/s0-0.wav", np.stack([mono, mono[::-1]], axis=1), RATE)

    def run():
        return sslnl.extract(model, data=data).vectors["T3"].tolist(), sslnl.score(model, data=data, **QUICK).to_csv()

    before = run()
    if change == "audio":
        soundfile.write(data / "audio/s0-0.wav", mono, RATE)
    CHANGES[change](model, data)
    after = run()
    shutil.rmtree(cache)
    assert after[0] != before[0]
    assert after == run()


def test_pooling_and_the_format_version_are_in_the_key(model, data, passes, monkeypatch):
    mean, most = (sslnl.extract(model, data=data, pooling=pooling).vectors["T1"] for pooling in ("mean", "max"))
    assert (most > mean).all()
    monkeypatch.setattr(embeddings, "FORMAT_VERSION", 0)
    sslnl.extract(model, data=data)
    assert len(passes) == 3 * 14


def test_a_moved_set_and_model_hit_the_cache(model, data, tmp_path, passes):
    sslnl.extract(model, data=data)
    sslnl.extract(shutil.copytree(model, tmp_path / "m"), data=data.rename(tmp_path / "moved"))
    assert len(passes) == 14


def test_a_vector_does_not_depend_on_the_rest_of_the_set(model, data, cache, passes):
    tokens, vectors = sslnl.extract(model, data=data)
    edit(data, lambda rows: rows.iloc[[25]])
    for n_passes in (14, 15):  # from the store, and then anew
        np.testing.assert_array_equal(sslnl.extract(model, data=data).vectors["T3"], vectors["T3"][tokens["row"] == 27])
        assert len(passes) == n_passes
        shutil.rmtree(cache)


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: b"",
        lambda raw: raw[: len(raw) // 2],
        lambda raw: raw[: len(raw) // 3] + b"????" + raw[len(raw) // 3 + 4 :],
    ],
)
def test_damaged_entries_are_computed_again(model, data, cache, damage):
    expected = sslnl.score(model, data=data, **QUICK)
    for path in cache.rglob("*.*"):
        path.write_bytes(damage(path.read_bytes()))
    assert sslnl.score(model, data=data, **QUICK).equals(expected)


def test_a_warm_run_loads_no_model_until_its_files_change(data, tmp_path, monkeypatch):
    folder, loads, load = save_model(tmp_path / "m"), [], Model.load
    monkeypatch.setattr(Model, "load", lambda *args, **options: loads.append(1) or load(*args, **options))
    first = sslnl.score(folder, data=data, measures="word_rsa", layers="T1")
    assert sslnl.score(folder, data=data, measures="word_rsa", layers="T1").equals(first)
    sslnl.score(folder, data=data, measures="word_pca", layers="T1")
    assert len(loads) == 1
    sslnl.score(folder, data=data, measures="word_rsa", layers="T3")
    assert len(loads) == 2
    times = (folder / "model.safetensors").stat()
    save_model(folder, seed=1)
    os.utime(folder / "model.safetensors", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert not sslnl.score(folder, data=data, measures="word_rsa", layers="T1").equals(first)


def test_warm_runs_of_transcripts_probes_and_fairseq_files_import_no_torch(run, data, tmp_path):
    ctc, checkpoint = str(save_ctc(tmp_path / "ctc")), str(save(tmp_path / "last.pt"))
    calls = [
        ("wer", ctc, {"data": str(write_transcribed(tmp_path / "said"))}),
        ("probe", ctc, {"data": str(write_folder(tmp_path / "voices")), "target": "gender", "snippet": 0.2}),
        ("score", checkpoint, {"data": str(data), "measures": "word_rsa"}),
    ]
    expected = [getattr(sslnl, name)(model, **options)["score"].tolist() for name, model, options in calls]
    program = (
        f"import sslnl, sys; print([getattr(sslnl, n)(m, **o)['score'].tolist() for n, m, o in {calls}]); "
        "assert 'torch' not in sys.modules"
    )
    assert run(program, python=True).stdout.strip() == str(expected)

    times = os.stat(checkpoint)
    save(tmp_path / "last.pt", seed=1)
    os.utime(checkpoint, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert sslnl.score(checkpoint, **calls[2][2])["score"].tolist() != expected[2]


@pytest.mark.parametrize(("room", "n_decoded"), [(2**31, 14), (5 * 4 * RATE, 14 + 9)])
def test_a_sweep_decodes_each_recording_once_as_far_as_there_is_room(
    room, n_decoded, model, data, tmp_path, monkeypatch
):
    other, decoded = save_model(tmp_path / "other", seed=1), []

    def counting(path, *how):
        decoded.append(path)
        yield from read_audio(path, *how)

    monkeypatch.setattr("sslnl.studies.tasks.read_audio", counting)
    monkeypatch.setattr("sslnl.loaders.kept_audio._MOST_BYTES", room)
    both = sslnl.score(model, other, data=data, **QUICK)
    assert len(decoded) == n_decoded
    sslnl.cache(clear="all")
    assert sslnl.score(other, data=data, **QUICK)["score"].tolist() == both.query("model == 'other'")["score"].tolist()
