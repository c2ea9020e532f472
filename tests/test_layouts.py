"""Every command finds the same corpus in a folder, and reads the files that its tables list."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_up_asr import save_ctc, write_transcribed
from made_up_speech import IPA, MAUS, labels_fit_the_audio, textgrid, timed, write_metadata, write_mls, write_speech
from made_up_voices import write_pangloss, write_voice

import sslnl
from sslnl import SslnlError
from sslnl.loaders.corpora.reader import read_corpus
from sslnl.loaders.formats.elan import read_elan
from sslnl.sslnl_dataset.sources import open_set


def listed(tmp_path, files, *names):
    for file in files:
        write_voice(tmp_path / "corpus" / file, 300)
    (tmp_path / "corpus/metadata.csv").write_text("\n".join(["file_name,text", *(f"{name},ja" for name in names)]))
    return [clip.name for clip in read_corpus(tmp_path / "corpus").clips if clip.text]


@pytest.mark.parametrize(
    ("files", "name", "meant"),
    [
        (["x.ogg", "x.wav"], "x.ogg", "x.ogg"),
        (["x.ogg", "x.wav"], "x", "x.wav"),
        (["x.wav", "clean/x.wav"], "x.wav", "x.wav"),
        (["a/b/x.wav", "b/x.wav"], "b/x.wav", "b/x.wav"),
        (["audio/x.wav"], "X.WAV", "audio/x.wav"),
        (["audio/x.wav"], "corpus/audio/x.wav", "audio/x.wav"),
        (["audio/x.wav"], "D:\\field\\audio\\x.wav", "audio/x.wav"),
        (["take.1.wav", "take.wav"], "take.1", "take.1.wav"),
        (["take.a1.wav", "take.wav"], "take.a1", "take.a1.wav"),
    ],
)
def test_the_listed_file_is_read(files, name, meant, tmp_path):
    assert listed(tmp_path, files, name) == [meant]


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (["audio/x.wav"], "noisy/x.wav"),
        (["x.wav"], "noisy/x.wav"),
        (["x.wav"], "x.opus"),
        (["clean/audio/x.wav"], "noisy/audio/x.wav"),
        (["a/x.wav", "b/x.wav"], "x.wav"),
    ],
)
def test_no_other_file_is_read_in_its_place(files, name, tmp_path):
    with pytest.raises(SslnlError, match=f"row 3: {name} (is not in .*corpus, but|could be) {files[0]}"):
        listed(tmp_path, ["y.wav", *files], "y.wav", name)


def test_a_test_set_with_a_missing_recording_is_refused(tmp_path):
    ctc, said = save_ctc(tmp_path / "ctc"), write_transcribed(tmp_path / "said", 2, ["train", "test"])
    (said / "s0_0.wav").unlink()
    assert len(sslnl.wer(ctc, data=said)) == 2
    (said / "s1_0.wav").unlink()
    with pytest.raises(SslnlError, match=r"lists s1_0\.wav, which is not there"):
        sslnl.wer(ctc, data=said)


@pytest.mark.parametrize("stray", ["noise.wav", "dev/audio/100/77/100_77_000000 copy.flac", "notes.stm"])
def test_a_stray_file_changes_no_layout(stray, tmp_path, capsys, caplog):
    folder = write_mls(tmp_path / "mls_dutch")
    shutil.copytree(folder / "dev/audio/100", folder / "train/audio/9")
    for path in (folder / "train/audio/9/77").iterdir():
        path.rename(path.with_name(path.name.replace("100_", "9_")))
    shutil.copy(next(folder.rglob("*.flac")), folder / stray)
    assert sslnl.manifest(folder, out=tmp_path / "run")[["source", "clips"]].to_numpy().tolist() == [["MLS", 1]] * 2
    assert f"Reading {folder} as MLS." in capsys.readouterr().err
    assert (stray in caplog.text) == (stray != "notes.stm")
    assert set(sslnl.wer(save_ctc(tmp_path / "ctc"), data=folder)["subset"]) == {"MLS-nl"}


def test_a_folder_of_several_corpora_is_refused(tmp_path):
    write_mls(tmp_path / "all/mls_dutch", 2, 1)
    write_speech(tmp_path / "all/mine", 3, 1)
    with pytest.raises(SslnlError, match="holds MLS, and more recordings that are no part of it"):
        read_corpus(tmp_path / "all")
    as_common_voice(tmp_path / "all/cv/nl", IPA)
    with pytest.raises(SslnlError, match="both Common Voice and MLS"):
        read_corpus(tmp_path / "all")


def as_common_voice(folder, spelling):
    said = write_speech(folder / "clips", name=folder.name + "{s}_{r}", spelling=spelling)
    rows = [f"{speaker}\t{name}\t{' '.join(words)}" for name, (speaker, words) in said.items()]
    (folder / "validated.tsv").write_text("\n".join(["client_id\tpath\tsentence", *rows]), "utf-8")
    return folder


def as_mls(folder, spelling):
    for transcripts in write_mls(folder, 7, 3).glob("*/transcripts.txt"):
        for segment, *words in map(str.split, transcripts.read_text("utf-8").splitlines()):
            grid = textgrid(list(zip(("words", "phones"), timed(words, spelling), strict=True)))
            next(folder.rglob(f"{segment}.flac")).with_suffix(".TextGrid").write_text(grid, "utf-8")
    return folder


@pytest.mark.parametrize(
    ("write", "folders", "name"),
    [(as_mls, ["mls_german", "mls_french"], "MLS"), (as_common_voice, ["de", "fr"], "Common Voice")],
)
def test_each_language_is_a_subset(write, folders, name, tmp_path):
    sources = [write(tmp_path / "all" / own, spelling) for own, spelling in zip(folders, (IPA, MAUS), strict=True)]
    corpus = open_set(sslnl.build(sources, out=tmp_path / "set"))
    assert corpus.languages == {f"{name}-de": "de", f"{name}-fr": "fr"}
    phones = corpus.tokens.query("table == 'phone'").groupby("subset")["label"].agg(set)
    assert "aː" in phones[f"{name}-de"] and len(phones[f"{name}-de"]) == len(phones[f"{name}-fr"])
    assert open_set(sslnl.build(sources[0], out=tmp_path / "one")).languages == {name: "de"}
    if name != "MLS":  # whose made-up segments have the same names in both
        assert open_set(sslnl.build(tmp_path / "all", out=tmp_path / "both")).about() == corpus.about()
    assert sslnl.wer(save_ctc(tmp_path / "ctc"), data=tmp_path / "all")["subset"].str[-3:].unique().tolist() == [
        "-de",
        "-fr",
    ]


def test_a_language_column_gives_subsets_too(tmp_path):
    write_metadata(folder := tmp_path / "field", write_speech(folder, 12))
    header, *rows = (folder / "metadata.csv").read_text("utf-8").splitlines()
    rows = [f"{row},{['nl', 'NL', 'Dutch', 'nru'][3 if i >= 18 else i % 3]}" for i, row in enumerate(rows)]
    (folder / "metadata.csv").write_text("\n".join([f"{header},language", *rows]), "utf-8")
    assert open_set(sslnl.build(folder, out=tmp_path / "set")).languages == {"field-nl": "nl", "field-nru": "nru"}


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_timit(case, tmp_path):
    """In the layout of the LDC's release, with SPHERE audio named .wav."""
    said = write_speech(tmp_path / "made", 7, 4, tiers=None)
    for name, (speaker, words) in said.items():
        sentence = ["sa1", "si1", "sx2", "sx3"][int(name[-5])]
        path = tmp_path / "timit" / case(f"{'test' if speaker > 'p3' else 'train'}/dr1/fabc{speaker[1]}/{sentence}")
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path.with_suffix(case(".wav")), *soundfile.read(tmp_path / "made" / name), format="NIST")
        for suffix, intervals in zip((".wrd", ".phn"), timed(words, IPA), strict=True):
            spelt = {"m": "em" if speaker > "p1" else "m"}
            lines = [f"{round(a * 16e3)} {round(b * 16e3)} {spelt.get(label, label)}" for a, b, label in intervals]
            if suffix == ".phn":
                lines += ["0 80 h#", "0 90 tcl", "0 99 q"]
            path.with_suffix(case(suffix)).write_text("\n".join(lines), "utf-8")
    corpus = open_set(sslnl.build(tmp_path / "timit", out=tmp_path / "set"))
    assert labels_fit_the_audio(corpus) and not {"em", "h#", "tcl", "q", "sil"} & set(corpus.tokens["label"])
    assert set(corpus.tokens.query("split == 'test'")["speaker_id"]) == {case(f"fabc{i}") for i in (4, 5, 6)}
    assert not corpus.tokens["audio_filepath"].str.contains(case("sa1")).any()
    assert set(sslnl.wer(save_ctc(tmp_path / "ctc"), data=tmp_path / "timit")["n_speakers"]) == {3}


def test_real_timit(real_data, tmp_path):
    tokens = open_set(folder := sslnl.build(real_data / "timit", out=tmp_path / "set")).tokens
    phones = set(tokens.query("table == 'phone'")["label"])
    assert tokens["speaker_id"].nunique() == 8 and 33 <= len(phones) <= 38
    assert not phones & {"ix", "ax", "ao", "q", "kcl"} and not tokens["audio_filepath"].str.contains("/sa").any()
    assert json.loads((folder / "sslnl.json").read_text())["sources"][0]["alignments"] == "TIMIT's own"


@pytest.mark.parametrize(("declaration", "prefix"), [('xmlns="urn:made-up"', ""), ('xmlns:a="urn:made-up"', "a:")])
def test_a_namespace_changes_nothing_in_pangloss(declaration, prefix, tmp_path):
    write_pangloss(tmp_path, "talk", [("A", 0.4, 1.5), ("B", 1.7, 3)])
    expected, text = read_corpus(tmp_path).clips, (tmp_path / "talk.xml").read_text("utf-8")
    for tag in ("TEXT", "S", "AUDIO"):
        text = text.replace(f"<{tag} ", f"<{prefix}{tag} ").replace(f"</{tag}>", f"</{prefix}{tag}>")
    (tmp_path / "talk.xml").write_text(text.replace("TEXT id", f"TEXT {declaration} id"), "utf-8")
    assert read_corpus(tmp_path).clips == expected
    assert [(clip.speaker, clip.span) for clip in expected] == [("A", (0.4, 1.5)), ("B", (1.7, 3))]


def write_eaf(path, media, subdivided=False):
    links = "".join(
        f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}" MIME_TYPE="{kind}" TIME_ORIGIN="{at}"/>' for url, kind, at in media
    )
    timed = '<ALIGNABLE_ANNOTATION ANNOTATION_ID="1" TIME_SLOT_REF1="a" TIME_SLOT_REF2="b">{}</ALIGNABLE_ANNOTATION>'
    value = "<ANNOTATION_VALUE>taka</ANNOTATION_VALUE>"
    parts = "".join(
        f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="{i}" ANNOTATION_REF="1">{value}</REF_ANNOTATION></ANNOTATION>'
        for i in (2, 3)
    )
    path.write_text(
        f'<ANNOTATION_DOCUMENT><HEADER>{links}</HEADER><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="100"/>'
        '<TIME_SLOT TIME_SLOT_ID="b" TIME_VALUE="400"/></TIME_ORDER>'
        f'<TIER TIER_ID="{"text" if subdivided else "words"}">'
        f"<ANNOTATION>{timed.format(value)}</ANNOTATION></TIER>"
        + f'<TIER TIER_ID="words">{parts}</TIER>' * subdivided
        + "</ANNOTATION_DOCUMENT>"
    )
    return path


def test_elan_takes_the_offset_of_its_own_recording(tmp_path):
    camera, own = ("file:///d/camera.wav", "audio/x-wav", 0), ("file:///C:/d/My%20Talk.wav", "audio/x-wav", 1000)
    for media in ([camera, own], [own, camera], [("file:///d/my talk.mp4", "video/mp4", 500), own]):
        assert read_elan(write_eaf(tmp_path / "my talk.eaf", media))[0].intervals == [(1.1, 1.4, "taka")]
    with pytest.raises(SslnlError, match="different offsets"):
        read_elan(write_eaf(tmp_path / "other.eaf", [camera, own]))


def test_elan_words_without_times_are_called_so(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.ones(16_000) / 2, 16_000)
    write_eaf(tmp_path / "talk.eaf", [], subdivided=True)
    with pytest.raises(SslnlError, match="2 word tokens that have no times of their own"):
        sslnl.build(tmp_path, speakers="one", out=tmp_path / "set")


def test_a_row_with_a_channel_or_times_is_that_stretch(tmp_path):
    ctc, cut = save_ctc(tmp_path / "ctc"), write_transcribed(tmp_path / "cut", 3)
    rows = pd.read_csv(cut / "metadata.csv")
    (whole := tmp_path / "whole").mkdir()
    parts = [soundfile.read(cut / name)[0] for name in rows["file_name"]]
    speech, ends = np.concatenate(parts), np.cumsum(list(map(len, parts))) / 16_000
    soundfile.write(whole / "a.wav", np.column_stack([speech[::-1], speech]), 16_000)
    rows = rows.assign(channel=2, start_time=[0, *ends[:-1]], end_time=ends)
    expected = sslnl.wer(ctc, data=cut)["score"].tolist()

    rows.assign(file_name="a.wav").to_csv(whole / "metadata.csv")
    assert sslnl.wer(ctc, data=whole)["score"].tolist() == expected
    rows.to_csv(cut / "metadata.csv")  # these say where the clips were cut from
    assert sslnl.wer(ctc, data=cut)["score"].tolist() == expected
    rows.assign(file_name="a.wav", channel=0).to_csv(whole / "metadata.csv")
    with pytest.raises(SslnlError, match="row 2: asks for channel 0 of 2"):
        sslnl.wer(ctc, data=whole)

    rows.assign(file_name="a.wav", end_time=["n/a", *ends[1:]]).to_csv(whole / "metadata.csv")
    with pytest.raises(SslnlError, match=r"row 2: lasts from '0\.0' to 'n/a'"):
        sslnl.wer(ctc, data=whole)

    (whole / "metadata.csv").write_text("file_name,channel,text\na.wav,1,ja\na.wav,2,nee")
    assert [(clip.channel, clip.text) for clip in read_corpus(whole).clips] == [(1, "ja"), (2, "nee")]
    (whole / "metadata.csv").write_text("file_name,channel,start_time\na.wav,radio,0.5")
    assert read_corpus(whole).notes == ("Not used to cut the audio: the column channel, start_time of metadata.csv.",)


@pytest.mark.parametrize(
    ("folders", "in_manifest"),
    [(("data/Train", "data/test"), 4), (("train-clean-100/7", "test-clean/8"), 4), (("Anna", "Val"), 8)],
)
def test_folders_named_as_splits_are_splits(folders, in_manifest, tmp_path):
    for folder, pitch in zip(folders, (200, 300), strict=True):
        (tmp_path / "speech" / folder).mkdir(parents=True)
        for i in range(4):
            soundfile.write(tmp_path / "speech" / folder / f"{i}.wav", np.sin(np.arange(48_000) / (pitch + i)), 16_000)
    assert sslnl.manifest(tmp_path / "speech", out=tmp_path / "run")["clips"].sum() == in_manifest


def test_a_recording_that_counts_once_is_named(tmp_path):
    for name in ("a.wav", "a.flac", "b.caf"):
        soundfile.write(tmp_path / name, np.zeros(160), 16_000)
    source = read_corpus(tmp_path)
    assert [clip.name for clip in source.clips] == ["a.wav", "b.caf"]
    assert source.notes == ("Left out, as the same name is there in another format: 1 recording (a.flac).",)
