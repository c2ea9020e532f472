"""`sslnl align`, against a loopback stand-in for WebMAUS."""

import io

import pandas as pd
import pytest
import soundfile
from loopback import Webmaus, listening
from made_up_speech import files_of, labels_fit_the_audio, write_ifadv, write_metadata, write_mls, write_speech

import sslnl
from sslnl import SslnlError
from sslnl.services import webmaus
from sslnl.sslnl_dataset.sources import open_set


@pytest.fixture
def maus(monkeypatch, no_pauses):
    with listening((service := Webmaus()).handler()) as address:
        monkeypatch.setenv("SSLNL_WEBMAUS_URL", f"{address}/services")
        yield service


@pytest.fixture
def align(tmp_path, maus):
    """Aligns one recording, or more, of a plain folder."""

    def align(recordings=1, **options):
        if not (folder := tmp_path / "speech").exists():
            write_metadata(folder, write_speech(folder, 1, recordings, tiers=None))
        return sslnl.align(folder, **{"out": tmp_path / "aligned", "language": "nld-NL", "yes": True} | options)

    return align


def test_mls_and_ifadv_through_align_build_and_score(maus, tmp_path):
    mls, turns = write_mls(tmp_path / "mls_dutch"), write_ifadv(tmp_path / "dialogues")
    aligned = [
        sslnl.align(source, out=tmp_path / f"{source.name}-aligned", yes=True)
        for source in (mls, tmp_path / "dialogues")
    ]
    assert len(maus.jobs) == 12 + len(turns)
    for job in maus.jobs:
        assert (job["PIPE"], job["LANGUAGE"], job["OUTFORMAT"]) == (b"G2P_MAUS_PHO2SYL", b"nld-NL", b"TextGrid")
        signal = soundfile.info(io.BytesIO(job["SIGNAL"]))
        assert (signal.format, signal.samplerate, signal.channels) == ("WAV", 16_000, 1)

    corpus = open_set(folder := sslnl.build(aligned, out=tmp_path / "set"))
    assert labels_fit_the_audio(corpus)
    assert corpus.tokens.groupby("subset")["speaker_id"].nunique().to_dict() == {"IFADV": 6, "MLS": 6}
    credits = [(source.name, source.licence, source.alignments) for source in corpus.sources]
    assert credits == [("MLS", "cc-by-4.0", "WebMAUS"), ("IFADV", "agpl-3.0", "WebMAUS")]
    scores = sslnl.score("mfcc", data=folder)
    assert len(scores) == 2 * 9
    assert (scores["score"][scores["measure"].isin(["phone_abx", "phone_probe"])] > 0.9).all()

    in_place = sslnl.build(mls / "dev", mls / "test", alignments=aligned[0], out=tmp_path / "in-place")
    assert labels_fit_the_audio(parts := open_set(in_place))
    assert parts.tokens.groupby("subset")["speaker_id"].nunique().to_dict() == {"MLS": 6}


def test_a_part_of_mls(maus, tmp_path):
    out = sslnl.align(write_mls(tmp_path / "mls_dutch"), out=tmp_path / "a", splits="Dev", minutes=0.01, yes=True)
    assert sorted(path.name[:3] for path in out.rglob("*.TextGrid")) == ["100", "102", "104"]
    (out / "metadata.csv").write_text((out / "metadata.csv").read_text("utf-8").replace(",", ";"), "utf-8")
    sslnl.align(tmp_path / "mls_dutch", out=out, splits="test", yes=True)
    assert sslnl.read_csv(out / "metadata.csv")["split"].tolist() == ["dev"] * 3 + ["test"] * 6
    assert (out / "metadata.csv.old1").exists()


def test_nothing_is_sent_without_a_yes(align, maus, run, tmp_path):
    for answer in (False, "no", lambda: False):
        with pytest.raises(SslnlError, match="Nothing was sent"):
            align(yes=answer)
    command = "align", "speech", "--language", "nl", "-o", "aligned"
    for typed in ("", "n\n"):
        said = run(*command, typed=typed, status=1).stderr
        assert all(text in said for text in ("uploads 1 recording", "termsOfUsage", "Nothing was sent"))
    assert maus.events == []
    assert not (tmp_path / "aligned").exists()
    assert "Next: sslnl build aligned" in run(*command, typed="y\n").stdout
    assert len(maus.jobs) == 1


def test_it_waits_while_the_service_is_full(align, maus, no_pauses):
    maus.loads = ["2", "2", "1"]
    align()
    assert maus.events == ["2", "2", "1", "job"]
    assert sum(no_pauses) >= 40


@pytest.mark.parametrize("faults", [[503, 502], ["html"], [429, "html"]])
def test_passing_faults_are_retried(faults, align, maus):
    maus.faults = list(faults)
    assert len(list(align().rglob("*.TextGrid"))) == 1
    assert len(maus.jobs) == len(faults) + 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [("false", "G2P exited with <1>"), ("cut", "cut short"), ("elsewhere", "another host"), (413, "HTTP status 413")],
)
def test_a_failure_is_seen_and_only_that_recording_is_sent_again(fault, message, align, maus, tmp_path):
    maus.faults = [fault]
    with pytest.raises(SslnlError, match=f"(?s)1 of 3 recordings could not be aligned.*{message}"):
        align(3)
    assert len(list((tmp_path / "aligned").rglob("*.TextGrid"))) == 2
    assert len(list(align().rglob("*.TextGrid"))) == 3
    align(yes=False)
    assert len(maus.jobs) == 4


@pytest.mark.parametrize(
    ("fault", "message"),
    [(503, "exchange with WebMAUS failed"), ("html", "not its usual XML"), ("false", "G2P exited")],
)
def test_a_service_that_keeps_failing_stops_the_run(fault, message, align, maus):
    maus.faults = [fault] * 1000
    with pytest.raises(SslnlError, match=f"10 recordings in a row failed.*{message}"):
        align(40)
    assert len({job["SIGNAL"] for job in maus.jobs}) < 20
    maus.loads = ["<html>Maintenance</html>"] * 10
    with pytest.raises(SslnlError, match="does not say how loaded it is"):
        align()


def test_corrections_survive(align, maus, tmp_path):
    grid = next(align().rglob("*.TextGrid"))
    grid.write_text(corrected := grid.read_text("utf-8").replace("maan", "Maan"), "utf-8")
    assert grid in list(align().rglob("*")) and grid.read_text("utf-8") == corrected
    (tmp_path / "speech/metadata.csv").unlink()
    (tmp_path / "speech/p0_0.lab").write_text("de boom")
    align()
    assert maus.jobs[-1]["TEXT"] == b"de boom"
    assert (tmp_path / "aligned/metadata.csv").read_text().splitlines()[1] == "audio/p0_0.wav,p0,de boom,"
    assert grid.with_suffix(".TextGrid.old1").read_text("utf-8") == corrected


def test_bad_requests_are_refused_before_any_upload(align, maus, tmp_path):
    with pytest.raises(SslnlError, match="Which language"):
        align(language=None)
    (tmp_path / "taken/audio").mkdir(parents=True)
    before = files_of(tmp_path / "speech")
    for out, message in (("taken", "would overwrite"), ("speech", "is an input")):
        with pytest.raises(SslnlError, match=message):
            align(out=tmp_path / out)
    assert (maus.events, files_of(tmp_path / "speech")) == ([], before)
    align()
    with pytest.raises(SslnlError, match="holds alignments of speech in nld-NL"):
        align(language="deu-DE")


@pytest.mark.parametrize(
    ("given", "sent"),
    [("nl-BE", b"nld-BE"), ("en-GB", b"eng-GB"), ("de_ch", b"deu-CH"), ("sv-SE", b"swe-SE"), ("Dutch", b"nld-NL")],
)
def test_a_locale_keeps_its_region(given, sent, align, maus):
    align(language=given)
    assert maus.jobs[0]["LANGUAGE"] == sent


def test_a_long_transcript_goes_through_the_chunker(align, maus, tmp_path):
    said = write_speech(folder := tmp_path / "speech", 1, 2, tiers=None)
    write_metadata(folder, said | {"p0_0.wav": ("p0", ["maan"] * 3001)})
    align()
    assert sorted(job["PIPE"] for job in maus.jobs) == [b"G2P_CHUNKER_MAUS_PHO2SYL", b"G2P_MAUS_PHO2SYL"]


@pytest.mark.parametrize("fault", ["slow", 504])
def test_a_job_that_may_be_running_is_not_sent_again(fault, align, maus, monkeypatch):
    monkeypatch.setattr(webmaus, "_MAX_JOB", 0.2)
    maus.faults.append(fault)
    with pytest.raises(SslnlError, match="1 of 1 recording could not be aligned"):
        align()
    assert len(maus.jobs) == 1


def test_other_audio_of_the_same_names_replaces_no_alignments(align, tmp_path):
    before = files_of(align(2))
    for path in (tmp_path / "speech").glob("*.wav"):
        soundfile.write(path, soundfile.read(path)[0][::-1], 16_000)
    with pytest.raises(SslnlError, match="alignments of other audio"):
        align()
    assert files_of(tmp_path / "aligned") == before


def test_two_languages_in_a_table_are_never_aligned_as_one(maus, tmp_path):
    write_metadata(folder := tmp_path / "speech", write_speech(folder, 2, 1, tiers=None))
    pd.read_csv(folder / "metadata.csv").assign(language=["nl", "fy"]).to_csv(folder / "metadata.csv", index=False)
    with pytest.raises(SslnlError, match=r"several languages \(fy, nl\)"):
        sslnl.align(folder, language="nl", yes=True, out=tmp_path / "out")
