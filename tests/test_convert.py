"""`sslnl convert`, and a .pt file as a MODEL."""

import hashlib
import json
import os
import shutil
import sys
import types
import zipfile

import numpy as np
import pytest
import torch
import transformers
from loopback import Zenodo, listening
from loopback_hub import COMMIT, serving
from made_up_fairseq import LETTERS, checkpoint, save, varied, write_dictionary
from made_up_speech import files_of

import sslnl
from sslnl import SslnlError
from sslnl.conversion import config, in_memory, tensors
from sslnl.encoders.model_record import training_runs
from sslnl.reporting.training_figure import training_figure
from sslnl.studies.folder import load_results
from sslnl.studies.layerwise.report import ScoreReport

REAL = """hubert_base w2v2_args w2v2_args_ctc w2v2_args_ctc_bare w2v2_base w2v2_base_ctc w2v2_large w2v2_large_ctc
    w2v2_legacy w2v2_noproj w2v2_omegaconf"""


@pytest.fixture
def convert(tmp_path):
    def convert(path, **options):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return json.loads((sslnl.convert(path, out=tmp_path / "out", **options) / "conversion.json").read_bytes())

    return convert


@pytest.mark.parametrize("name", REAL.split())
def test_stock_transformers_matches_real_fairseq(name, real_data, convert, tmp_path):
    folder = real_data / "fairseq"
    options = {"dict": folder / "dict.ltr.txt"} if "args_ctc" in name else {}
    record = convert(
        folder / f"{name}.pt", **options | ({"pretrained": folder / "w2v2_args.pt"} if "bare" in name else {})
    )
    assert record["updates"] == (500 if "ctc" in name else 8)
    expected = np.load(folder / f"{name.removesuffix('_bare')}.npz")
    model = getattr(transformers, record["model_class"]).from_pretrained(tmp_path / "out")
    base, audio = model.base_model, torch.tensor(expected["normalized" if expected["normalize"] else "waveform"])[None]
    blocks = []
    for block in base.encoder.layers:
        block.register_forward_hook(lambda _, __, out: blocks.append((out[0] if isinstance(out, tuple) else out)[0]))
    with torch.no_grad():
        output = base(audio, output_hidden_states=True)
        found = {
            "layer_input": output.hidden_states[0],
            "layer_outputs": torch.stack(blocks)[None],
            "output": output[0],
        }
        found["conv_features"] = base.feature_extractor(audio).mT
        found["conv_features_normed"] = base.feature_projection.layer_norm(found["conv_features"])
        found["masked_output"] = base(audio, mask_time_indices=torch.tensor(expected["mask"])[None])[0]
        if "codes" in expected:
            heads = model(audio)
            found |= {"final_proj": heads.projected_states, "project_q": heads.projected_quantized_states}
        if "logits" in expected:
            found["logits"] = model(audio).logits
    assert {
        key: float(np.abs(value[0].numpy() - expected[key]).max()) < 1e-4 for key, value in found.items()
    } == dict.fromkeys(found, True)
    assert transformers.AutoFeatureExtractor.from_pretrained(tmp_path / "out").do_normalize == expected["normalize"]
    if "text" in expected:
        recognise = transformers.pipeline("automatic-speech-recognition", str(tmp_path / "out"))
        assert recognise(expected["waveform"])["text"] == expected["text"] == "ALL GOOD"


@pytest.mark.parametrize("seed", range(15))
def test_other_sizes_and_settings_pass_the_proof(seed, convert, tmp_path):
    path, options = varied(tmp_path, seed)
    record = convert(path, **options)
    (check,) = record["checks"]
    assert max(check["largest_difference"].values()) < 1e-4
    assert record["source"]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert str(tmp_path) not in "".join(file.read_text() for file in (tmp_path / "out").glob("*.json"))
    _, report = getattr(transformers, record["model_class"]).from_pretrained(tmp_path / "out", output_loading_info=True)
    assert not any(report.values())


@pytest.mark.parametrize(
    "fault",
    [
        {"do_stable_layer_norm": True},
        {"num_attention_heads": 4},
        {"hidden_act": "relu"},
        {"layer_norm_eps": 0.01},
        "swap",
    ],
)
def test_the_proof_catches_a_wrong_conversion(fault, convert, tmp_path, monkeypatch):
    if fault == "swap":
        renamed, swapped = tensors._renamed, {"q_proj": "k_proj", "k_proj": "q_proj"}
        monkeypatch.setattr(tensors, "_renamed", lambda *a: ".".join(swapped.get(p, p) for p in renamed(*a).split(".")))
    else:
        monkeypatch.setattr(tensors, "transformers_config", lambda model: config.transformers_config(model) | fault)
    with pytest.raises(SslnlError, match="The converted model differs"):
        convert(save(tmp_path / "a.pt"))
    assert not (tmp_path / "out").exists()


def test_every_way_of_saving_gives_the_same_weights(convert, tmp_path, monkeypatch):
    expected = convert(save(tmp_path / "new.pt"))["weights_digest"]
    meters = types.ModuleType("fairseq.meters")
    meters.AverageMeter = type("AverageMeter", (), {"__module__": meters.__name__})
    state = checkpoint(old=True) | {"extra_state": {"best": np.float64(2), "train_meters": [meters.AverageMeter()]}}
    with monkeypatch.context() as patch:
        (
            patch.setitem(sys.modules, "fairseq", types.ModuleType("fairseq")),
            patch.setitem(sys.modules, meters.__name__, meters),
        )
        torch.save(state, tmp_path / "legacy.pt", _use_new_zipfile_serialization=False)
    assert convert(tmp_path / "legacy.pt")["weights_digest"] == expected

    state = checkpoint()  # in half precision, and all in one buffer, as fairseq's fp16 training has them
    flat = torch.cat([tensor.flatten() for tensor in state["model"].values()]).half()
    parts = flat.split([tensor.numel() for tensor in state["model"].values()])
    shapes = {name: tensor.shape for name, tensor in state["model"].items()}
    digests = set()
    for pieces in (parts, flat.float().split([len(part) for part in parts])):
        state["model"] = {name: piece.view(shape) for (name, shape), piece in zip(shapes.items(), pieces, strict=True)}
        digests.add(convert(save(tmp_path / "flat.pt", state))["weights_digest"])
    assert len(digests) == 1


def test_the_tokenizer(convert, tmp_path):
    path = save(tmp_path / "ctc.pt", ctc={})
    with pytest.raises(SslnlError, match=r"does not hold its letters. Give --dict"):
        convert(path)
    for letters, message in ((LETTERS[:-1], "has 6 symbols .* has 5"), ([*LETTERS[:-1], "a"], "has 'a' twice")):
        with pytest.raises(SslnlError, match=message):
            convert(path, dict=write_dictionary(tmp_path / "dict.txt", letters))
    (tmp_path / "dict.txt").write_bytes(b"\xef\xbb\xbf" + "".join(f"{x} 1\r\n" for x in LETTERS).encode() + b"\r\n")
    convert(path, dict=tmp_path / "dict.txt")
    tokenizer = transformers.AutoProcessor.from_pretrained(tmp_path / "out").tokenizer
    assert tokenizer.decode([6, 5, 5, 0, 5, 7, 4, 0, 9, 7, 4, 8]) == "maan 'n ë"
    assert tokenizer("maan").input_ids == [6, 5, 5, 7]
    convert(path, dict=write_dictionary(tmp_path / "dict.txt", ["a:", "m", "n", "Ei", "t", "s"]))
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "out").decode([5, 4, 0, 4, 6]) == "m a: a: n"


def test_an_old_ctc_file_asks_for_what_it_lacks(convert, tmp_path):
    whole = checkpoint(old=True, ctc={})
    expected = convert(save(tmp_path / "whole.pt", whole), dict=(letters := write_dictionary(tmp_path / "dict.txt")))
    del whole["args"].w2v_args
    with pytest.raises(SslnlError, match=r"--pretrained .*gone\.pt"):
        convert(bare := save(tmp_path / "bare.pt", whole), dict=letters)
    for other, message in (
        ({"encoder_ffn_embed_dim": 8}, "Is --pretrained the right"),
        ({"normalise": True}, "only one of them"),
    ):
        with pytest.raises(SslnlError, match=message):
            convert(bare, dict=letters, pretrained=save(tmp_path / "other.pt", **other))
    assert convert(bare, dict=letters, pretrained=save(tmp_path / "own.pt"))["checks"] == expected["checks"]


def with_setting(**settings):
    def change(state):
        state["cfg"]["model"] |= settings

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_setting(_name="data2vec_audio"), "of the architecture data2vec_audio"),
        *(
            (with_setting(**{key: value}), f"has {key}={value}, which transformers cannot express")
            for key, value in {
                "quantize_input": True, "target_glu": True, "quantizer_depth": 2, "pos_conv_depth": 5,
                "layer_type": "conformer", "crop_seq_to_multiple": 2, "activation_fn": "swish",
            }.items()
        ),
        (with_setting(conv_feature_layers="__import__('os').mkdir('ran')"), "conv_feature_layers is"),
        (with_setting(conv_feature_layers="[(8, 3, 2)] * 99 * 99 * 99 * 99 * 99"), "conv_feature_layers is"),
        (with_setting(layer_norm_first="${other.value}"), "layer_norm_first is"),
        (with_setting(layer_norm_first=np.False_), "layer_norm_first is"),
        (with_setting(encoder_layers=1), r"no place for: encoder\.layers\.1\."),
        (with_setting(encoder_layers=3), r"lacks the tensors for wav2vec2\.encoder\.layers\.2\."),
        (with_setting(encoder_attention_heads=5), "do not make a model"),
        (lambda state: state["model"].update({"encoder.adapter.weight": torch.ones(2)}), "no place for: enc"),
        (lambda state: state["model"]["layer_norm.bias"].fill_(np.nan), "NaN or infinity in CNN"),
        (lambda state: state.pop("cfg"), "is not a fairseq checkpoint"),
    ],
)  # fmt: skip
def test_what_cannot_be_converted_is_named(change, message, convert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    change(state := checkpoint())
    with pytest.raises(SslnlError, match=message):
        convert(save(tmp_path / "a.pt", state))
    assert [path.name for path in tmp_path.iterdir()] == ["a.pt"]


def test_a_forks_setting_is_noted(convert, tmp_path):
    assert "(relaxed_attention)" in convert(save(tmp_path / "a.pt", relaxed_attention=0.1))["notes"][0]


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("zipped", [True, False])
def test_bad_files_are_refused_and_run_nothing(zipped, convert, tmp_path):
    path, trace = tmp_path / "a.pt", tmp_path / "ran"
    for call, named in (
        (Calls(os.mkdir, str(trace)), r"\w+\.mkdir"),
        (Calls(torch.save, 1, str(trace)), r"torch\.serialization\.save"),
    ):
        torch.save(checkpoint() | {"extra_state": call}, path, _use_new_zipfile_serialization=zipped)
        with pytest.raises(SslnlError, match=f"names {named}, which .*could run code"):
            convert(path)
    torch.save(checkpoint(), path, _use_new_zipfile_serialization=zipped)
    whole = path.read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    cases = {
        whole[:300]: "cut short",
        whole[:-300]: "cut short",
        pointer: "Git LFS pointer",
        b"": "not a file that torch",
    }
    weights = checkpoint()["model"]["mask_emb"].numpy().tobytes()
    cases |= {whole.replace(weights, weights[::-1]): "does not match its checksum"} if zipped else {}
    for content, message in cases.items():
        path.write_bytes(content)
        with pytest.raises(SslnlError, match=message):
            convert(path)
    assert [file.name for file in tmp_path.iterdir()] == ["a.pt"]


def test_another_model_in_the_folder_is_not_harmed(model, tmp_path):
    before = files_of(model)
    with pytest.raises(SslnlError, match="which sslnl did not write"):
        sslnl.convert(save(tmp_path / "a.pt"), out=model)
    assert {name: content for name, content in files_of(model).items() if name[0] != "."} == before


def test_from_zenodo(convert, tmp_path, monkeypatch):
    content = save(tmp_path / "a.pt").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("run/best.pt", content)
    records = {
        1: {"best.pt": content, "README": b"x"},
        2: {"a.zip": (tmp_path / "a.zip").read_bytes()},
        3: {"a.pt": b"x", "b.pt": content},
    }
    with listening(Zenodo(records).handler()) as address:
        monkeypatch.setenv("SSLNL_ZENODO_URL", f"{address}/api")
        names = [convert(name)["source"]["name"] for name in ("zenodo:1", "zenodo:2", "zenodo:3/b.pt")]
        assert names == ["zenodo:1/best.pt", "zenodo:2/run/best.pt", "zenodo:3/b.pt"]
        with pytest.raises(SslnlError, match=r"several checkpoints: a\.pt, b\.pt"):
            convert("zenodo:3")


def test_the_command_with_a_file_on_the_hub(run, tmp_path):
    save(tmp_path / "hub/lab/models/wav2vec/scenes.pt")
    with serving(tmp_path / "hub") as address:
        printed = run("convert", "hf://lab/models/wav2vec/scenes.pt", "-o", "out", HF_ENDPOINT=address).stdout
    assert [
        line.split()[0] for line in printed.splitlines()[3:-1]
    ] == "CNN embeds T1 T2 output final_proj project_q".split()
    assert f"hf://lab/models@{COMMIT}/wav2vec/scenes.pt" in (tmp_path / "out/conversion.json").read_text()


def test_a_python_without_fairseq_is_named(convert, tmp_path):
    for python, message in ((sys.executable, "No module named 'fairseq'"), (tmp_path, "neither a Python nor")):
        with pytest.raises(SslnlError, match=message):
            convert(save(tmp_path / "a.pt"), fairseq_python=python)


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_a_pt_file_is_the_model_that_its_conversion_is(seed, data, tmp_path, passes):
    path, options = varied(tmp_path, seed)
    direct = sslnl.score(path, data=data, measures="phone_abx", out=tmp_path / "scores")
    n_passes = len(passes)
    again = sslnl.score(
        sslnl.convert(path, out=tmp_path / "out", **options), data=data, measures="phone_abx", out=tmp_path / "scores"
    )
    assert again.drop(columns="model").equals(direct.drop(columns="model"))
    assert (len(passes), len(sslnl.read_csv(tmp_path / "scores/scores.csv")), set(direct["updates"])) == (
        n_passes,
        len(direct),
        {8},
    )
    assert "updates" not in sslnl.score(f"untrained:{path}", data=data, measures="phone_abx", layers="CNN")


def test_a_conversion_that_was_trained_on_has_no_update_count(data, tmp_path):
    model = transformers.AutoModel.from_pretrained(out := sslnl.convert(save(tmp_path / "a.pt"), out=tmp_path / "out"))
    model.encoder.layer_norm.bias.data = model.encoder.layer_norm.bias.data + 1
    model.save_pretrained(out)
    assert "updates" not in sslnl.score(out, data=data, measures="phone_abx", layers="CNN")


def test_a_training_run_is_scored_in_order(data, tmp_path, monkeypatch):
    counts = [5, 10, 20, 100, 200, 1000, 2000]
    paths = sorted(save(tmp_path / f"run/checkpoint_1_{n}.pt", updates=n, seed=n) for n in counts)
    last = save(tmp_path / "run/checkpoint_last.pt", updates=2000, seed=2000)
    options = {"data": data, "measures": "word_rsa,word_pca", "out": (out := tmp_path / "out")}
    held, load = [], in_memory.fairseq_model

    def one_at_a_time(*arguments, **options):
        assert all(parameter.is_meta for earlier in held for parameter in earlier.parameters())
        held.append(load(*arguments, **options))
        return held[-1]

    monkeypatch.setattr(in_memory, "fairseq_model", one_at_a_time)
    assert sslnl.score(paths[:4], **options)["updates"].unique().tolist() == [10, 20, 100, 1000]
    sslnl.score(paths, last, "mfcc", save(tmp_path / "other/lone.pt", updates=7, seed=1), **options)
    scores = sslnl.read_csv(out / "scores.csv").drop_duplicates("model")
    assert scores["model"].tolist() == [*(f"checkpoint_1_{n}.pt" for n in counts), "mfcc", "lone.pt"]
    assert scores["updates"].fillna(-1).tolist() == [*counts, -1, 7]
    assert sorted(path.name for path in out.glob("training-*")) == ["training-1-tones.pdf", "training-1-tones.png"]
    assert "7 checkpoints, from checkpoint_1_5.pt to checkpoint_1_2000.pt" in (out / "report.html").read_text("utf-8")
    pairs = sslnl.read_csv(out / "differences.csv").query("model_a == 'checkpoint_1_5.pt'")
    assert set(pairs["model_b"]) == {"checkpoint_1_10.pt", "checkpoint_1_2000.pt", "mfcc", "lone.pt"}


def test_the_training_figure_draws_the_scores(data, tmp_path):
    paths = [
        save(tmp_path / f"{run}/{n}.pt", updates=n, seed=n + len(run)) for run in ("a", "bb") for n in (30, 10, 20)
    ]
    scores = sslnl.score(paths, data=data, measures="word_pca", out=tmp_path / "out")
    runs = training_runs((results := load_results(tmp_path / "out")).models.values())
    assert [[results.names[model.id] for model in run] for run in runs] == [
        [f"{r}/{n}.pt" for n in (10, 20, 30)] for r in ("a", "bb")
    ]
    figure = next(training_figure(ScoreReport(results), "tones", runs[1]))
    drawn = [line.get_xydata().tolist() for line in figure.axes[0].lines]
    own = scores[scores["model"].str.startswith("bb")].groupby("layer", sort=False)
    assert drawn == [rows[["updates", "score"]].to_numpy(float).tolist() for _, rows in own]
