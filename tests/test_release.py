"""`sslnl release`, with the real Hub client, against stand-ins on this machine."""

import io
import json
import os
import re
import shutil
import subprocess
import zipfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import soundfile
import torch
from huggingface_hub import ModelCard, constants, hf_api
from loopback import listening
from loopback_uploads import HUB_TOKEN, ZENODO_TOKEN, Deposits, Repos, Traffic
from made_up import edit, save_model, write_set
from made_up_asr import save_ctc, write_transcribed
from made_up_fairseq import checkpoint, save
from made_up_speech import write_mls
from made_up_voices import SNIPPET, people, write_folder
from test_card import ABOUT

import sslnl
from sslnl.conversion.stripping import write_stripped
from sslnl.conversion.unpickle import load_state, plain
from sslnl.services import deposits
from sslnl.util.local_paths import without_paths

BOTH = {"hub": "lab/m", "zenodo": True}


@pytest.fixture
def sites(monkeypatch, tmp_path):
    traffic, zenodo, hub = Traffic(), Deposits(), Repos()
    with ExitStack() as stack:
        at_zenodo, at_hub = (stack.enter_context(listening(traffic.handler(site))) for site in (zenodo, hub))
        environment = {
            "SSLNL_ZENODO_URL": f"{at_zenodo}/api", "ZENODO_TOKEN": ZENODO_TOKEN, "HF_ENDPOINT": at_hub,
            "HF_TOKEN": HUB_TOKEN, "HF_HUB_DISABLE_XET": "1",
        }  # fmt: skip
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        for name, value in {
            "ENDPOINT": at_hub,
            "HUGGINGFACE_CO_URL_TEMPLATE": at_hub + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_CACHE": str(tmp_path / "hf"),
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", at_hub)
        yield SimpleNamespace(traffic=traffic, zenodo=zenodo, hub=hub)


@pytest.fixture
def own(model, tmp_path):
    (tmp_path / "about.yaml").write_text(ABOUT)
    sslnl.card(folder := shutil.copytree(model, tmp_path / "own"), metadata=tmp_path / "about.yaml")
    return folder


def unpacked(files, folder):
    folder.mkdir()
    for name, content in files.items():
        if name.endswith(".zip"):
            zipfile.ZipFile(io.BytesIO(content)).extractall(folder)
        else:
            (folder / name).write_bytes(content)
    return folder


def from_fairseq_to_both_sites(file, run, sites, data, tmp_path):
    (tmp_path / "about.yaml").write_text(ABOUT)
    sslnl.manifest(write_mls(tmp_path / "mls"), out=tmp_path / "run")
    sslnl.convert(file, out=tmp_path / "m")
    scores = sslnl.score(tmp_path / "m", data=data, measures="phone_abx", out=tmp_path / "out")["score"]
    sslnl.card(tmp_path / "m", results=tmp_path / "out", metadata=tmp_path / "about.yaml")
    for name, text in {".env": "x", "token.txt": "x", "notes.txt": HUB_TOKEN, "optimizer.pt": "x"}.items():
        (tmp_path / "m" / name).write_text(text)
    done = run(
        "release", "m", "--hub", "lab/m", "--zenodo", "--checkpoint", file, "--manifest", "run", "--results", "out"
    )

    ((number, record),) = sites.zenodo.deposits.items()
    on_hub, doi = sites.hub.files(tag="v1"), f"10.5281/zenodo.{number}"
    assert (record["submitted"], sites.hub.repos["models/lab/m"]["private"], doi in done.stdout) == (False, True, True)
    copy = unpacked(record["files"], tmp_path / "copy")
    assert {p.relative_to(copy).as_posix(): p.read_bytes() for p in copy.rglob("*") if p.is_file()} == on_hub
    assert {
        "training/train.tsv",
        "training/pretrain.yaml",
        "results/scores.csv",
        f"fairseq/{file.name}",
    } < on_hub.keys()
    assert not on_hub.keys() & {".env", "token.txt", "notes.txt", "optimizer.pt", ".sslnl-release.json"}
    assert all(doi.encode() in on_hub[name] and b"/lab/m" in on_hub[name] for name in ("README.md", "CITATION.cff"))
    assert record["metadata"]["related_identifiers"][0]["identifier"].endswith("/lab/m")
    seen = [done.stdout, done.stderr, str(sites.traffic.requests), (tmp_path / "m/.sslnl-release.json").read_text()]
    for content in [*on_hub.values(), *map(str.encode, seen)]:
        assert not any(text.encode() in content for text in (ZENODO_TOKEN, HUB_TOKEN))
    assert [name for name, content in on_hub.items() if str(tmp_path.parent).encode() in content] == []
    assert "last_optimizer_state" not in load_state(copy / "fairseq" / file.name, "")

    for name in (copy, copy / "fairseq" / file.name):
        assert sslnl.score(name, data=data, measures="phone_abx")["score"].equals(scores)
    assert sslnl.report(copy / "results", out=tmp_path / "again")["score"].equals(scores)
    run("score", "lab/m@v1", "--data", data, "--measures", "phone_abx", "-o", "hub", SSLNL_CACHE=str(tmp_path / "c2"))
    assert sslnl.read_csv(tmp_path / "hub/scores.csv")["score"].equals(scores)


@pytest.mark.slow
def test_a_made_up_checkpoint_goes_up_and_comes_back(run, sites, data, tmp_path):
    state = checkpoint() | {"last_optimizer_state": {"state": torch.ones(9)}}
    state["cfg"]["task"]["data"] = str(tmp_path / "my run")
    from_fairseq_to_both_sites(save(tmp_path / "last.pt", state), run, sites, data, tmp_path)


@pytest.mark.slow
def test_a_real_checkpoint_goes_up_and_comes_back(real_data, run, sites, data, tmp_path):
    from_fairseq_to_both_sites(real_data / "fairseq/w2v2_base.pt", run, sites, data, tmp_path)


def test_stripping_changes_nothing_else_in_real_checkpoints(real_data, tmp_path):
    for source in sorted((real_data / "fairseq").glob("*.pt")):
        write_stripped(source, copy := tmp_path / source.name)
        before, after = (load_state(path, "") for path in (source, copy))
        torch.testing.assert_close(dict(after.pop("model")), dict(before.pop("model")), rtol=0, atol=0)
        before.pop("last_optimizer_state", None)
        assert json.dumps(plain(after)) == json.dumps(without_paths(plain(before)))
        if environment := os.environ.get("SSLNL_FAIRSEQ"):
            load = "import sys, fairseq; fairseq.checkpoint_utils.load_checkpoint_to_cpu(sys.argv[1])['cfg']"
            subprocess.run([f"{environment}/bin/python", "-c", load, copy], check=True)


@pytest.mark.parametrize("fault", ["before", "after"])
@pytest.mark.parametrize("second", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_release_that_is_cut_at_any_request_is_finished_by_the_same_call(
    fault, second, own, sites, no_pauses, tmp_path
):
    def start(cut):
        for part in (
            sites.zenodo.deposits,
            sites.zenodo.received,
            sites.hub.repos,
            sites.hub.objects,
            sites.hub.received,
        ):
            part.clear()
        sites.zenodo.new()  # a blank draft of the user's own
        folder = shutil.copytree(own, tmp_path / f"cut-{cut}")
        if second:
            sslnl.release(folder, publish=True, **BOTH)
            (folder / "more.bin").write_bytes(b"\0more")
        sites.traffic.requests.clear()
        return folder

    def outcome():
        return json.dumps(
            [sites.zenodo.deposits, sites.hub.repos, sorted(sites.zenodo.received), sorted(sites.hub.received)],
            default=repr,
            sort_keys=True,
        )

    for name in ("first", "second"):  # the Hub's client asks for some things only once
        sslnl.release(start(name), publish=True, **BOTH)
    expected, n = outcome(), len(sites.traffic.requests)
    assert n > 20 and len(set(sites.zenodo.received)) == len(sites.zenodo.received)
    for cut in range(n):
        folder = start(cut)
        sites.traffic.faults, sites.traffic.down = {cut: fault}, True
        with pytest.raises(sslnl.SslnlError, match="Run the same command again"):
            sslnl.release(folder, publish=True, **BOTH)
        sites.traffic.faults = {}
        assert sslnl.release(folder, publish=True, **BOTH).published
        assert outcome() == expected, sites.traffic.requests[cut]


def test_busy_answers_and_damaged_uploads_are_waited_out(own, sites, no_pauses, tmp_path):
    sslnl.release(shutil.copytree(own, tmp_path / "first"), zenodo=True)
    upload = next(i for i, (_, path) in enumerate(sites.traffic.requests) if "/files/b" in path)
    sites.traffic.requests.clear()
    sites.traffic.faults = {upload: "corrupt", upload + 3: 429, upload + 7: 502}
    sslnl.release(own, zenodo=True)
    assert no_pauses.count(77) == 2
    assert sites.zenodo.deposits[103]["files"]["model.safetensors"] == (own / "model.safetensors").read_bytes()
    assert sites.zenodo.deposits[103]["files"]["CITATION.cff"].startswith(b"cff-version")
    sites.traffic.faults = {len(sites.traffic.requests) + i: 503 for i in range(0, 40, 9)}
    sslnl.release(own, hub="lab/m")
    assert "model.safetensors" in sites.hub.files()


@pytest.mark.parametrize("old_style", [False, True])
def test_a_later_release_is_a_new_version_also_from_another_folder(old_style, own, sites, tmp_path):
    sites.zenodo.old_style = old_style
    draft, final = sslnl.release(own, **BOTH), sslnl.release(own, zenodo=True, publish=True)
    assert (draft.doi, draft.published, final.published, final.version) == (final.doi, False, True, "1")
    sent = len(sites.zenodo.received)
    assert sslnl.release(own, **BOTH, publish=True).version == "1"
    assert (len(sites.zenodo.received), len(sites.hub.repos["models/lab/m"]["commits"])) == (sent, 2)

    later = sslnl.release(
        save_model(tmp_path / "later", seed=3), **BOTH, metadata=tmp_path / "about.yaml", publish=True
    )
    first, second = sites.zenodo.deposits.values()
    assert (later.version, later.doi, second["concept"]) == ("2", "10.5281/zenodo.103", first["concept"])
    assert [sites.hub.files(tag=tag) for tag in ("v1", "v2")] == [first["files"], second["files"]]
    assert "config.json" not in dict(sites.zenodo.received[sent:])
    (tmp_path / "about.yaml").write_text(ABOUT + "version: 2\n")
    with pytest.raises(sslnl.SslnlError, match="Version 2 is released already"):
        sslnl.release(own, **BOTH, metadata=tmp_path / "about.yaml")


def test_a_stored_fine_tuning_with_its_card_and_release_opens_whole(sites, tmp_path):
    """A tiny random model after two steps on synthetic tones, released to the stand-in for Zenodo."""
    folder = shutil.copytree(Path(__file__).parent / "stored/finetuning-1", tmp_path / "tuned")
    speech = write_transcribed(tmp_path / "synthetic-tones", 3, ["train", "dev", "test"])
    rates = sslnl.wer(folder, data=speech).set_index("measure")["score"]
    (speech / "metadata.csv").write_text("file_name,text\ns0_0.wav,maan\n")
    with pytest.raises(sslnl.SslnlError, match="trained or validated on"):
        sslnl.wer(folder, data=speech)

    card = sslnl.card(folder).read_text("utf-8")
    kept = ("# A test model", "fine-tuned with CTC from parent", f"| {rates['cer']:.3f} |", "A line of the authors'")
    assert [text for text in kept if text not in card] == []

    sites.zenodo.new(submitted=True, metadata={"version": "1"})
    (folder / "notes.md").write_text("More.")
    assert sslnl.release(folder, zenodo=True).version == "2"
    assert [deposit["concept"] for deposit in sites.zenodo.deposits.values()] == ["100", "100"]


def test_old_weights_go_and_a_person_s_own_files_stay(own, sites):
    sslnl.release(own, **BOTH)
    theirs = {"results/mine.csv": b"x", "mine.zip": b"x"}
    sites.hub.files().update(theirs, **{"pytorch_model.bin": b"old"})
    sites.zenodo.deposits[101]["files"]["mine.zip"] = b"x"
    (own / "notes.md").write_text("More.")
    assert sslnl.release(own, **BOTH).version == "2"
    assert theirs.keys() < sites.hub.files().keys() and "pytorch_model.bin" not in sites.hub.files()
    assert {"mine.zip", "notes.md"} < sites.zenodo.deposits[101]["files"].keys()


def test_a_public_repo_needs_the_option_and_the_sandbox_its_own_token(own, sites, monkeypatch):
    sslnl.release(own, hub="lab/m", public=True)
    assert not sites.hub.repos["models/lab/m"]["private"]
    with pytest.raises(sslnl.SslnlError, match="lab/m is public"):
        sslnl.release(own, **BOTH)
    assert not sites.zenodo.deposits
    with pytest.raises(sslnl.SslnlError, match="Set ZENODO_SANDBOX_TOKEN"):
        sslnl.release(own, sandbox=True)
    monkeypatch.setenv("ZENODO_SANDBOX_TOKEN", ZENODO_TOKEN)
    assert sslnl.release(own, sandbox=True).doi == "10.5072/zenodo.101"


@pytest.mark.parametrize("token", ["wrong-secret-token", "wrong-secret-token\nsecond"])
@pytest.mark.parametrize("variable", ["ZENODO_TOKEN", "HF_TOKEN"])
def test_a_bad_token_is_never_shown(variable, token, own, sites, monkeypatch, caplog):
    monkeypatch.setenv(variable, token)
    with pytest.raises(sslnl.SslnlError, match=r"(?i)token") as raised:
        sslnl.release(own, **BOTH)
    assert "wrong-secret" not in str(raised.getrepr(style="native")).replace(f"{token!r}", "") + caplog.text
    assert not (sites.zenodo.deposits or sites.hub.repos)


def test_a_dry_run_and_each_refusal_send_nothing(own, sites, data, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.delenv("ZENODO_TOKEN")
        patch.delenv("HF_TOKEN")
        assert sslnl.release(own, dry_run=True, **BOTH) is None
    printed = capsys.readouterr().err
    assert (printed.count("kB  model.safetensors"), "lab/m (private)" in printed, "(a draft)" in printed) == (
        2,
        True,
        True,
    )

    def refused(message, folder=own, **options):
        with pytest.raises(sslnl.SslnlError, match=message):
            sslnl.release(folder, **BOTH | options)

    refused("other weights", checkpoint=save(tmp_path / "other.pt"))
    refused("not the id of a Hub repo", hub="lab/m?x")
    refused("Run `sslnl export`", data, metadata=tmp_path / "about.yaml")
    edit(data, lambda rows: rows.assign(subset="CGN-o"))
    refused("speech of CGN", sslnl.export(data=data, out=tmp_path / "cgn"), zenodo=False)
    with monkeypatch.context() as patch:
        patch.setattr(deposits, "MAX_BYTES", 1000)
        refused("Zenodo takes 100 files")
    with (own / "README.md").open("a") as card:
        card.write(ZENODO_TOKEN)
    refused("holds an access token")
    (own / "model.safetensors").write_bytes(b"cut")
    refused("cannot be loaded")
    assert sites.traffic.requests == []


def test_an_export_goes_to_a_dataset_and_four_spaces(run, sites, data, tmp_path):
    (tmp_path / "about.yaml").write_text(ABOUT)
    folder = sslnl.export(data=data, out=tmp_path / "export")
    sslnl.release(folder, hub="lab/tones", zenodo=True, metadata=tmp_path / "about.yaml")
    assert sorted(sites.hub.repos) == [
        "datasets/lab/tones",
        *(f"spaces/lab/sslnl_{m}" for m in ("abx", "probe", "rsa", "silhouette")),
    ]
    assert set(sites.hub.files("spaces/lab/sslnl_abx")) == {"README.md", "sslnl_abx.py"}
    assert b'load_dataset("lab/tones")' in sites.hub.files("datasets/lab/tones")["README.md"]
    scores = sslnl.score("mfcc", data=data)["score"]
    assert sslnl.score("mfcc", data=unpacked(sites.zenodo.deposits[101]["files"], tmp_path / "copy"))["score"].equals(
        scores
    )
    run("score", "mfcc", "--data", "lab/tones", "-o", "out", SSLNL_CACHE=str(tmp_path / "c2"))
    assert sslnl.read_csv(tmp_path / "out/scores.csv")["score"].equals(scores)
    sslnl.release(folder / "sslnl_abx", hub="other")
    assert "spaces/other/sslnl_abx" in sites.hub.repos


def test_a_version_that_was_reported_but_never_uploaded_is_made(own, sites):
    """An earlier release recorded the first version's deposit for the second."""
    first = sslnl.release(own, zenodo=True, publish=True)
    (own / "notes.txt").write_text("new")
    second = sslnl.release(own, zenodo=True)
    draft = max(sites.zenodo.deposits)
    del sites.zenodo.deposits[draft]
    state = json.loads((own / ".sslnl-release.json").read_text())
    state["zenodo"] |= {"deposit": min(sites.zenodo.deposits), "doi": first.doi}
    (own / ".sslnl-release.json").write_text(json.dumps(state))
    again = sslnl.release(own, zenodo=True, publish=True)
    assert (again.version, again.doi, again.published) == ("2", second.doi, True)
    assert sites.zenodo.deposits[draft]["files"]["notes.txt"] == b"new"


def test_what_was_filled_in_on_the_site_does_not_stop_a_release(own, sites, tmp_path, caplog):
    sslnl.release(own, zenodo=True)
    (record,) = sites.zenodo.deposits.values()
    interval = {"type": "collected", "start": "2020", "end": "2021"}
    record["metadata"] |= {"license": "mit-license", "notes": "theirs", "dates": [{"type": "created"}, interval]}
    sslnl.release(own, zenodo=True)
    assert len(record["metadata"]["dates"]) == 2
    (tmp_path / "new.yaml").write_text(f"{ABOUT}\nabstract: New.")
    assert sslnl.release(own, zenodo=True, metadata=tmp_path / "new.yaml", publish=True).published
    assert (record["metadata"]["notes"], record["metadata"]["dates"]) == ("theirs", [interval])
    assert "Add it again" in caplog.text


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("authors: A Name, Another Name", "several authors"),
        ("authors: A Name and Another Name", "several authors"),
        ("authors:\n  family-names: A\n  family-names: B", "stands twice"),
        ("authors: [{family-names: A, orcid: 0000-0002-1825-0098}]", "wrong digit"),
        ("authors: [A lab]\ndate-released: 2025-31-12", "no date"),
        ("authors: [A lab]\ndate-released: 2025-02-30", "no date"),
        ("authors: [A lab]\nlanguage: Elvish", "ISO 639"),
    ],
)
def test_metadata_that_a_site_would_refuse_is_refused_before_anything_is_sent(lines, message, own, sites, tmp_path):
    (tmp_path / "new.yaml").write_text(f"title: T\nlicense: MIT\n{lines}")
    with pytest.raises(sslnl.SslnlError, match=message):
        sslnl.release(own, metadata=tmp_path / "new.yaml", **BOTH)
    assert not sites.traffic.requests


def test_languages_and_licences_go_as_the_hub_spells_them(own, sites, tmp_path):
    authors = "authors: ['van der Naam, Voor Naam', {family-names: A, orcid: 0000-0002-1825-0097}]"
    (tmp_path / "new.yaml").write_text(f"title: T\nlicense: EUPL-1.2\nlanguage: Dutch, fy-NL, EN, nru\n{authors}")
    sslnl.release(own, metadata=tmp_path / "new.yaml", **BOTH)
    card = ModelCard(sites.hub.files()["README.md"].decode())
    assert (card.data.language, card.data.license) == (["nl", "fy", "en", "nru"], "eupl-1.2")


def test_an_empty_file_fails_the_dry_run(own):
    (own / "notes.txt").touch()
    with pytest.raises(sslnl.SslnlError, match=r"no empty files.* notes\.txt"):
        sslnl.release(own, zenodo=True, dry_run=True)


def test_paths_and_tokens_stay_here_in_files_of_any_size_and_kind(own, sites, tmp_path):
    padding = "x" * 21 * 2**20
    (own / "large.json").write_text(json.dumps({"data": f"{tmp_path}/corpus", "padding": padding}))
    (own / "large.txt").write_text(f"{padding} {HUB_TOKEN}")
    (tmp_path / "train.slurm").write_text(f"python train.py --data {tmp_path}/corpus\n")
    sslnl.release(own, hub="lab/m", config=tmp_path / "train.slurm")
    sent = sites.hub.files()
    assert json.loads(sent["large.json"])["data"] == "corpus" and "large.txt" not in sent
    assert sent["training/train.slurm"] == b"python train.py --data corpus\n"


def test_no_speaker_and_no_recording_is_named_in_a_release(data, sites, tmp_path):
    """Every made-up speaker and file has Zz in its name, and each source has faults that notes would list."""
    said = write_transcribed(tmp_path / "said", 5)
    voices = write_folder(tmp_path / "voices", people(["nl"], 5, 1))
    for folder in (said, voices):
        rows = pd.read_csv(folder / "metadata.csv")
        for name in rows["file_name"]:
            (folder / name).rename(folder / f"Zz ({name}")
        rows = rows.assign(file_name="Zz (" + rows["file_name"], speaker_id="Zz" + rows["speaker_id"])
        pd.concat([rows, rows[:1].assign(file_name="Zz gone.wav")] if folder == voices else [rows]).to_csv(
            folder / "metadata.csv"
        )
    next(voices.glob("*.wav")).write_text("no audio")
    soundfile.write(said / "Zz (s1_0.wav", [0.1] * 400, 16_000)  # too short to train on
    edit(
        data, lambda rows: rows.assign(speaker_id=["Zz", "zz"] * 70 + rows["speaker_id"], split=["train", "test"] * 70)
    )

    tuned = sslnl.finetune(save_ctc(tmp_path / "ctc"), data=said, steps=1, out=tmp_path / "tuned")
    sslnl.wer(tuned, data=said, split="all", out=tuned)
    sslnl.score(tuned, data=data, measures="phone_probe", layers="T1", out=tuned)
    sslnl.probe(tuned, data=voices, target="gender", layers="T1", out=tuned, **SNIPPET)
    sslnl.extract(tuned, data=data, layers="T1", out=tuned / "vectors")
    (tuned / "units/tuned-1f0c22ab").mkdir(parents=True)
    (tuned / "units/tuned-1f0c22ab/T1-k3.jsonl").write_text('{"file": "Zz", "units": [1]}')
    assert str(tmp_path) not in (page := (tuned / "report.html").read_text()) and "Zz (nl" in page
    (tmp_path / "about.yaml").write_text(ABOUT)
    sslnl.release(tuned, metadata=tmp_path / "about.yaml", results=tuned, **BOTH)

    (record,) = sites.zenodo.deposits.values()
    copy = unpacked(record["files"], tmp_path / "copy")
    sent = {
        name: content for name, content in sites.hub.files().items() if name.endswith((".json", ".csv", ".md", ".html"))
    }
    assert [name for name, content in sent.items() if re.search(rb"[Zz]z|s\d_\d|\.wav", content)] == []
    assert not [name for name in sites.hub.files() if name.startswith(("units/", "tables/"))]
    assert b"Train and test are not apart" in sent["README.md"]
    with pytest.raises(sslnl.SslnlError, match="was trained or validated on"):
        sslnl.wer(copy, data=said)

    sslnl.score("mfcc", tuned, data=data, measures="phone_probe", layers="T1", out=tmp_path / "own")
    sslnl.report(tmp_path / "own", copy / "results", out=tmp_path / "both")
    paired = [sslnl.read_csv(tmp_path / name / "differences.csv")[["difference", "ci_low"]] for name in ("own", "both")]
    assert paired[0].equals(paired[1])


def test_the_folders_above_a_set_stay_on_this_machine(own, sites, tmp_path):
    sets = [write_set(tmp_path / name / "set", seed=seed) for seed, name in enumerate(("Zzanna", "Zzbert"))]
    table = sslnl.score(own, data=sets, measures="word_rsa", layers="T1", out=tmp_path / "out")
    assert table["subset"].tolist() == ["Zzanna/set/tones", "Zzbert/set/tones"]
    sslnl.release(own, results=tmp_path / "out", hub="lab/m")
    sent = sites.hub.files()
    assert [name for name in sent if re.search(b"Zzanna|Zzbert", sent[name])] == []
    assert pd.read_csv(io.BytesIO(sent["results/scores.csv"]))["subset"].nunique() == 2


def test_a_card_of_an_earlier_release_loses_the_names_in_its_notes(own, data, sites, tmp_path):
    sslnl.score(own, data=data, measures="word_rsa", layers="T1", out=tmp_path / "out")
    sslnl.card(own, results=tmp_path / "out")
    record = json.loads((own / "sslnl-card.json").read_text())
    note = "tones (word_rsa): Tokens are scored in recordings that are entirely silent: audio/Zz.wav."
    record["scores"] = {"rows": record["scores"]["rows"], "works": [], "notes": [note]}
    (own / "sslnl-card.json").write_text(json.dumps(record))
    sslnl.release(own, hub="lab/m")
    sent = sites.hub.files()
    assert b"entirely silent." in sent["README.md"] and b"flatters" in sent["README.md"]
    assert b"Zz" not in sent["README.md"] + sent["sslnl-card.json"]
