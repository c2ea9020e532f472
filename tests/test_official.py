"""The official set, from a loopback stand-in for Zenodo that holds a synthetic set in its layout."""

import io
import json
import os
import shutil
import tarfile
import zipfile

import evaluate
import pandas as pd
import pytest
from datasets import load_dataset
from loopback import Zenodo, listening
from loopback_hub import serving
from made_up import edit, table_path, write_set
from made_up_speech import IPA, files_of, labels_fit_the_audio, textgrid, timed, write_ifadv, write_mls

import sslnl
from sslnl import SslnlError
from sslnl.loaders.corpora.ifadv import ZENODO_RECORD
from sslnl.sslnl_dataset.official import release as official
from sslnl.sslnl_dataset.official.release import RECORD
from sslnl.sslnl_dataset.sources import open_set


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """mls_dutch, ifadv, and SSL-NL: a set built from them."""
    root = tmp_path_factory.mktemp("corpora")
    write_ifadv(root / "ifadv")
    (root / "grids").mkdir()
    for path in write_mls(root / "mls_dutch").rglob("transcripts.txt"):
        for segment, *words in map(str.split, path.read_text("utf-8").splitlines()):
            tiers = list(zip(("words", "phones"), timed(words, IPA), strict=True))
            (root / f"grids/{segment}.TextGrid").write_text(textgrid(tiers), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSLNL_CACHE", str(root / "cache"))
        sslnl.build(root / "mls_dutch", root / "ifadv", alignments=root / "grids", out=root / "SSL-NL")
    for name in ("sslnl.json", "metadata.csv", "phone_contrasts.csv", ".sslnl-files.json"):
        (root / "SSL-NL" / name).unlink()
    return root


@pytest.fixture
def zenodo(monkeypatch, no_pauses):
    with listening((service := Zenodo()).handler()) as address:
        monkeypatch.setenv("SSLNL_ZENODO_URL", f"{address}/api")
        yield service


def zipped(files, prefix=""):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(prefix + name, content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
            else:
                member.size = len(content)
            archive.addfile(member, io.BytesIO(content) if member.size else None)
    return buffer.getvalue()


def same_tokens(eval_set, folder):
    return eval_set.about()["digest"] == open_set(folder).about()["digest"]


@pytest.fixture
def whole(zenodo, corpora):
    """A record of one archive, large enough for a download to be cut between two chunks."""
    zenodo.records[RECORD] = {
        "SSL-NL.zip": zipped(files_of(corpora / "SSL-NL") | {"padding": bytes(24 * 2**20)}, "SSL-NL/")
    }
    return zenodo


def test_it_is_downloaded_once_and_its_counts_are_checked(whole, corpora, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    eval_set = open_set("sslnl")
    assert same_tokens(eval_set, corpora / "SSL-NL")
    assert (eval_set.name, eval_set.vectors) == ("SSL-NL", "facebook/fasttext-nl-vectors")
    assert {s.name: s.licence for s in eval_set.sources} == {
        "MLS": "cc-by-4.0",
        "IFADV": "agpl-3.0",
        "SSL-NL": "cc0-1.0",
    }
    assert all(h["User-Agent"].startswith("sslnl/") and "Authorization" not in h for h in whole.headers)
    whole.headers.clear()
    sslnl.score("mfcc", measures="phone_abx", out=tmp_path / "out")
    assert whole.headers == []
    assert "16 labels (the paper has 37), 6 speakers (the paper has 11)" in (tmp_path / "out/run.json").read_text()
    assert "reconstructed" not in (tmp_path / "out/report.html").read_text("utf-8")

    counts = eval_set.tokens.groupby([eval_set.tokens["subset"].str.lower(), "table"]).size()
    monkeypatch.setattr(official, "PAPER_COUNTS", {key: {"tokens": n} for key, n in counts.items()})
    assert open_set("sslnl").notes == ()


def test_load_dataset_and_the_metrics_default_to_it(whole):
    sslnl.register()
    data, abx = load_dataset("sslnl"), evaluate.load("sslnl_abx")
    assert {name: len(rows) for name, rows in data.items()} == {"mls": 12, "ifadv": 16}
    assert data["mls"].info.license == "IFADV: agpl-3.0; MLS: cc-by-4.0; SSL-NL: cc0-1.0"
    assert all(key in data["mls"].info.citation for key in ("deheerkloots2025", "pratap2020", "vanson2008"))
    scores = abx.compute(model="mfcc")
    assert (
        abx.compute(model="mfcc", data=data) == abx.compute(model="mfcc", data=load_dataset("sslnl", "phone")) == scores
    )
    assert abx.compute(model="mfcc", data=data["mls"])["MLS"]["mfcc"]["score"] == scores["MLS"]["mfcc"]["score"]


def test_tables_and_audio_are_found_by_name(zenodo, corpora):
    files = files_of(corpora / "SSL-NL")
    audio = {name.rpartition("/")[2]: content for name, content in files.items() if name.startswith("audio")}
    zenodo.concepts[RECORD] = 7
    zenodo.records[7] = {
        **{name.rpartition("/")[2]: content for name, content in files.items() if name.endswith(".csv")},
        "all audio.tar.gz": tarred({"data/inner.zip": zipped(audio, "wavs/")}),
        "paper.pdf": b"%PDF",
        "embeddings.zip": zipped({"large": os.urandom(2**22)}),
    }
    eval_set = open_set("sslnl")
    assert same_tokens(eval_set, corpora / "SSL-NL")
    assert eval_set.sources[-1].url.endswith("/records/7")
    assert not {"paper.pdf", "embeddings.zip"} & {name for name, _ in zenodo.downloads}


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_goes_on(ranges, whole, corpora):
    whole.faults, whole.ranges = ["cut"], ranges
    assert same_tokens(open_set("sslnl"), corpora / "SSL-NL")
    assert [first > 0 for _, first in whole.downloads] == [False, ranges]


def test_a_download_outlasts_a_server_error(whole, corpora):
    whole.faults = [503, 502]
    assert same_tokens(open_set("sslnl"), corpora / "SSL-NL")
    assert len(whole.downloads) == 3


def test_the_next_run_goes_on_where_a_failed_one_stopped(whole, corpora):
    whole.faults = ["cut", *[403] * 50]
    with pytest.raises(SslnlError, match=r"exchange with Zenodo failed .*403.*Run the same command again"):
        open_set("sslnl")
    whole.faults, whole.downloads = [], []
    assert same_tokens(open_set("sslnl"), corpora / "SSL-NL")
    assert [first > 0 for _, first in whole.downloads] == [True]


def test_a_wrong_checksum_is_never_used(whole, corpora, cache):
    whole.faults = ["corrupt"] * 2
    with pytest.raises(SslnlError, match=r"SSL-NL\.zip .* does not match its checksum"):
        open_set("sslnl")
    assert [path.name for path in (cache / "zenodo").rglob("*") if path.is_file()] == [".lock"]
    whole.faults = ["corrupt"]
    assert same_tokens(open_set("sslnl"), corpora / "SSL-NL")


def test_a_damaged_cache_is_mended(whole, corpora, cache):
    open_set("sslnl")
    for pattern in ("phone_annotations.csv", "SSL-NL.zip"):
        (path := next(cache.rglob(pattern))).write_bytes(path.read_bytes()[:-200])
        assert same_tokens(open_set("sslnl"), corpora / "SSL-NL")
    assert len(whole.downloads) == 2


@pytest.mark.parametrize("name", ["../../../escaped", "a/../../escaped", "..\\escaped", "{root}/escaped"])
@pytest.mark.parametrize(("archive", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred)])
def test_an_archive_cannot_write_outside_its_folder(name, archive, pack, zenodo, tmp_path):
    zenodo.records[RECORD] = {archive: pack({"first": b"x", name.format(root=tmp_path): b"x"})}
    with pytest.raises(SslnlError, match="leads out of its folder, so nothing was unpacked"):
        open_set("sslnl")
    assert [*tmp_path.rglob("*escaped"), *tmp_path.rglob("first")] == []


def test_links_in_an_archive_are_not_followed(zenodo, tmp_path):
    (tmp_path / "mine").mkdir()
    zenodo.records[RECORD] = {"a.tgz": tarred({"link": str(tmp_path / "mine"), "link/file": b"x"})}
    with pytest.raises(SslnlError, match=r"has none of phone_annotations.csv"):
        open_set("sslnl")
    assert list((tmp_path / "mine").iterdir()) == []


def test_a_copy_downloaded_by_hand(corpora, tmp_path):
    files = files_of(corpora / "SSL-NL")
    (packed := tmp_path / "downloads").mkdir()
    (packed / "15548947.zip").write_bytes(zipped({"SSL-NL.zip": zipped(files, "SSL-NL/")}))
    (packed / "holiday.tar").write_bytes(b"none of our business")
    shutil.copytree(corpora / "SSL-NL", tmp_path / "unpacked/v1/SSL-NL")
    shutil.copytree(corpora / "SSL-NL/annotations", tmp_path / "half/annotations")
    (tmp_path / "half/audio.zip").write_bytes(zipped(files_of(corpora / "SSL-NL/audio")))
    before = files_of(packed)
    for data in (packed, packed / "15548947.zip", tmp_path / "unpacked", tmp_path / "half"):
        assert same_tokens(eval_set := open_set(data), corpora / "SSL-NL")
        assert "differs from the SSL-NL paper" in eval_set.notes[0].text
    assert files_of(packed) == before


def test_another_set_takes_nothing_from_the_folders_beside_it(tmp_path):
    first, second = (write_set(tmp_path / "sets" / name) for name in "ab")
    (second / "phone_contrasts.csv").write_text("A,B\nE,e\n")
    for table in ("word-clustering", "word-rsa"):
        table_path(first, table).unlink()
    table_path(second).unlink()
    with pytest.raises(SslnlError, match="tables of several sets"):
        open_set(tmp_path / "sets")
    shutil.rmtree(second / "annotations")
    assert open_set(tmp_path / "sets").contrasts is None


@pytest.fixture
def tables(corpora, tmp_path, monkeypatch):
    """A release without audio, and the user's own copies of the corpora."""
    monkeypatch.setenv("SSLNL_MLS", str(corpora / "mls_dutch"))
    monkeypatch.setenv("SSLNL_IFADV", str(corpora / "ifadv"))
    return shutil.copytree(corpora / "SSL-NL/annotations", tmp_path / "SSL-NL/annotations").parent


def test_audio_is_cut_from_the_users_copies_and_marked(tables, corpora, zenodo, tmp_path):
    zenodo.records[RECORD] = {"SSL-NL.zip": zipped(files_of(tables))}
    assert labels_fit_the_audio(eval_set := open_set("sslnl"))
    assert same_tokens(eval_set, corpora / "SSL-NL")
    for data in ("sslnl", tables, sslnl.export(data=tables, out=tmp_path / "exported")):
        sslnl.score("mfcc", data=data, measures="phone_abx", out=(out := tmp_path / "out"))
        assert "IFADV (reconstructed)" in (out / "report.html").read_text("utf-8")
        tasks = json.loads((out / "run.json").read_text())["tasks"]
        assert [task["sources"]["audio"] for task in tasks] == ["reconstructed"] * 2
        shutil.rmtree(out)


def test_the_corpora_are_downloaded_where_there_is_no_copy(tables, corpora, zenodo, run, tmp_path):
    zenodo.records[ZENODO_RECORD] = {
        f"{part}.zip": zipped(files_of(corpora / "ifadv" / part), f"{part}/") for part in ("Annotations", "AudioFLAC")
    }
    (repo := tmp_path / "hub/facebook/multilingual_librispeech/dutch").mkdir(parents=True)
    (repo / "train-00000-of-00048.parquet").write_bytes(b"never needed")
    for part in ("dev", "test"):
        rows = [
            {"id": p.stem, "audio": {"bytes": p.read_bytes(), "path": p.name}}
            for p in (corpora / "mls_dutch" / part).rglob("*.flac")
        ]
        pd.DataFrame(rows).to_parquet(repo / f"{part}-00000-of-00001.parquet")
    with serving(tmp_path / "hub") as address:
        options = "--measures", "phone_abx", "-o", "out"
        done = run("score", "mfcc", "--data", tables, *options, HF_ENDPOINT=address, SSLNL_MLS="", SSLNL_IFADV="")
    assert "MLS (reconstructed)" in done.stdout
    expected = sslnl.score("mfcc", data=corpora / "SSL-NL", measures="phone_abx")
    assert sslnl.read_csv(tmp_path / "out/scores.csv")["score"].tolist() == expected["score"].tolist()


def in_ifadv(change):
    return lambda rows: rows.mask(rows["subset"] == "IFADV", change(rows))


def renumbered(new):
    def name(found):
        return f"_ti-{new.get(int(found[1]), found[1])}_"

    return in_ifadv(
        lambda rows: rows.assign(audio_filepath=rows["audio_filepath"].str.replace(r"_ti-(\d+)_", name, regex=True))
    )


def later(seconds):
    """Each time moved, as far as the turn allows."""
    times = ("start_time", "end_time")
    return in_ifadv(
        lambda rows: rows.assign(
            **{t: (rows[t].astype(float) * (1 - seconds / 2.2) + seconds).astype(str) for t in times}
        )
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (renumbered({0: 2, 2: 0}), "has other words and phones at those times"),
        (renumbered({3: 9}), "no turn of that number on that channel"),
        (later(0.2), r"the tables' times are \+0\.\d+ s from|confirms only"),
    ],
)
def test_turns_that_do_not_match_are_refused(change, message, tables, cache):
    edit(tables, change)
    with pytest.raises(SslnlError, match=f"(?s)({message}).*no turn was cut"):
        open_set(tables)
    assert list(cache.rglob("*.wav")) == []


@pytest.mark.parametrize(
    "change", [renumbered({1: 2, 2: 3, 3: 4}), later(0.02)], ids=["a laugh is a turn", "another aligner"]
)
def test_turns_that_match_are_taken(change, tables):
    edit(tables, change)
    assert labels_fit_the_audio(open_set(tables))


def test_a_copy_that_lacks_recordings_is_named(tables, corpora, monkeypatch):
    monkeypatch.setenv("SSLNL_MLS", str(corpora / "mls_dutch/dev"))
    with pytest.raises(SslnlError, match=r"\(SSLNL_MLS\) lacks 6 recordings"):
        open_set(tables)
