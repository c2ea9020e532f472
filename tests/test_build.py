"""`sslnl build`, on synthetic corpora whose audio tells whether a label is in the right place."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from made_up import write_vectors
from made_up_speech import (
    CGN,
    IPA,
    LEXICON,
    MAUS,
    PITCH,
    files_of,
    labels_fit_the_audio,
    textgrid,
    timed,
    write_ifadv,
    write_metadata,
    write_speech,
)  # fmt: skip

import sslnl
from sslnl import SslnlError
from sslnl.loaders import dutch
from sslnl.loaders.formats.word_lists import read_word_list
from sslnl.sslnl_dataset.sources import open_set


@pytest.fixture
def speech(tmp_path):
    return write_metadata(tmp_path / "speech", write_speech(tmp_path / "speech"))


@pytest.fixture
def build(tmp_path):
    def build(*sources, out="set", **options):
        folder = sslnl.build(*sources, out=tmp_path / out, **options)
        return open_set(folder, fitted=["phone", "word-clustering"])

    return build


def notes(tmp_path):
    return "\n".join(json.loads((tmp_path / "set/sslnl.json").read_text("utf-8"))["sampling"]["notes"])


def table(corpus, name="phone"):
    return corpus.tokens[corpus.tokens["table"] == name]


def test_the_papers_rules(build, tmp_path):
    write_metadata(tmp_path / "s", write_speech(tmp_path / "s", speakers=11, recordings=4))
    corpus = build(tmp_path / "s", per_speaker=5)
    assert labels_fit_the_audio(corpus)
    assert corpus.tokens.groupby("speaker_id")["split"].nunique().max() == 1
    assert corpus.tokens.groupby("split")["speaker_id"].nunique().to_dict() == {"train": 8, "test": 3}
    said = [phone for ipa, *_ in LEXICON.values() for phone in ipa.split()]
    sizes = table(corpus).groupby(["label", "speaker_id"]).size()
    assert all(n == min(5, 4 * said.count(phone)) for (phone, _), n in sizes.items())
    assert len(sizes) == 11 * len(PITCH)
    for name, split in (("word-clustering", {"train": 6, "test": 3}), ("word-rsa", None)):
        for _, tokens in (by_word := table(corpus, name).groupby("label")):
            assert tokens["speaker_id"].nunique() == len(tokens) == (9 if split else 3)
            assert not split or tokens["split"].value_counts().to_dict() == split
        assert set(by_word.groups) == set(LEXICON)


def test_a_large_source_gives_up_only_the_recordings_that_are_needed(build, tmp_path, monkeypatch):
    monkeypatch.setattr("sslnl.sslnl_dataset.building.paper_rules.POOL_SECONDS", 6)  # three recordings
    write_metadata(tmp_path / "s", write_speech(tmp_path / "s", speakers=4, recordings=30))
    (tmp_path / "s/p0_7.TextGrid").write_text(textgrid([("phones", [(0, 0.1, "x"), (0.1, 0.2, "x")])]))
    tokens = build(tmp_path / "s", per_speaker=5).tokens
    assert set(tokens[tokens["table"] == "phone"].groupby(["speaker_id", "label"]).size()) == {5}
    assert tokens.groupby("speaker_id")["audio_filepath"].nunique().tolist() == [5] * 4
    assert "speakers): x (2)" in notes(tmp_path)


def test_the_seed_alone_decides_the_bytes(speech, tmp_path):
    moved = shutil.copytree(speech, tmp_path / "elsewhere/speech")
    a, b, c = (
        sslnl.build(s, out=tmp_path / o, seed=n) for s, o, n in ((speech, "a", 1), (moved, "b", 1), (speech, "c", 2))
    )
    assert files_of(a) == files_of(b) != files_of(c)
    assert files_of(sslnl.build(speech, out=a, seed=2)) == files_of(c)


@pytest.mark.parametrize("spelling", [IPA, MAUS, CGN])
def test_dutch_spellings_become_ipa(spelling, build, tmp_path):
    write_metadata(tmp_path / "s", write_speech(tmp_path / "s", spelling=spelling))
    corpus = build(tmp_path / "s", language="nl")
    assert labels_fit_the_audio(corpus)
    assert (corpus.contrasts.name, len(corpus.contrasts.pairs)) == ("sslnl's 59 Dutch pairs", 59)
    assert "sslnl's own list" in notes(tmp_path)
    other = build(tmp_path / "s", out="other", language="af")
    assert other.contrasts is None
    assert set(table(other)["label"]) == {p for forms in LEXICON.values() for p in forms[spelling].split()}


def relabel(folder, phones, words=()):
    """Give every recording these labels."""
    for path in folder.glob("*.TextGrid"):
        tiers = {"words": (words, 0.1), "phones": (phones, 0.02)}
        spans = [
            (n, [(i * step, (i + 1) * step, x) for i, x in enumerate(labels)]) for n, (labels, step) in tiers.items()
        ]
        path.write_text(textgrid(spans), "utf-8")


@pytest.mark.parametrize(
    ("phones", "kept"),
    [
        ([*dutch.SPELLINGS["CGN"], "Z"], set(dutch.IPA)),
        ([*dutch.SPELLINGS["CGN"], *"6 C U aI aU ts".split()], {*dutch.SPELLINGS["CGN"], *"6 C U aI aU ts".split()}),
        ("AH0_B AH1_I K_E T_S SIL_S".split(), {"AH", "K", "T"}),
    ],
    ids=["Dutch", "nearly Dutch", "Kaldi"],
)
def test_the_labels_tell_the_inventory(phones, kept, speech, build):
    relabel(speech, phones)
    assert set(table(build(speech))["label"]) == kept


def test_what_is_never_sampled_is_named(speech, build, tmp_path):
    words = ["ggg", "Ja,", "ja", "<unk>", "nee*a", "sil", "=1+1", "pause", "oké*v", "twee woorden", "..."]
    relabel(speech, [*"g g g g g".split(), *"a: @ <p:> Z t <usb> sp + a: @".split()], words)
    (speech / "p0_0.TextGrid").write_text(textgrid([("phones", [(0, 0.1, "2:"), (0.1, 0.1, "t")])]))
    corpus = build(speech, language="nl")
    assert set(table(corpus)["label"]) == {"aː", "ə", "t"}
    assert set(table(corpus, "word-rsa")["label"]) == {"ja", "pause", "oké"}
    for said in (
        "formula ('=1+1')",
        "Dutch phones ('+', 'Z')",
        "marked as noise or unknown ('g')",
        "speakers): øː (1)",
        "no duration",
    ):
        assert said in notes(tmp_path)


def test_a_word_list_is_put_in_lower_case_as_its_language_does_it(tmp_path):
    (path := tmp_path / "list.txt").write_text("Irmak\n")
    assert (read_word_list(path, "tr"), read_word_list(path, "nl")) == ({"ırmak"}, {"irmak"})


def test_a_word_list_and_vectors(speech, build, tmp_path):
    (tmp_path / "list.txt").write_text("Maan\nboom\nvis\nÉén\nolifant\n", "utf-8")
    vectors = write_vectors(tmp_path / "all.vec", [*LEXICON, "olifant"])
    corpus = build(speech, words=tmp_path / "list.txt", vectors=tmp_path / "all.vec", licence="cc0-1.0")
    assert set(corpus.tokens["label"][corpus.tokens["table"] != "phone"]) == {"maan", "boom", "vis", "één"}
    assert [(source.name, source.licence) for source in corpus.sources] == [("speech", "cc0-1.0")]
    stored, given = (
        sslnl.score("mfcc", data=tmp_path / "set", measures="word_rsa", vectors=v) for v in (None, tmp_path / "all.vec")
    )
    assert stored.equals(given)
    assert len((tmp_path / "set/words.vec").read_text("utf-8").splitlines()) == 5 < len(vectors)


@pytest.mark.parametrize(
    ("layout", "how"),
    [
        ({"name": "p{s}/{r}"}, "folders"),
        ({"name": "comp-o/p{s}/fn0000{s}{r}"}, "folders"),
        ({"name": "rec-{r}-p{s}"}, r"-(p\d)$"),
        ({"name": "{s}x{r}", "tiers": ("p{s} - words", "p{s} - phones")}, None),
    ],
)
def test_speakers_without_metadata(layout, how, build, tmp_path):
    said = {name.removeprefix("comp-o/"): it for name, it in write_speech(tmp_path / "s", **layout).items()}
    tokens = build(tmp_path / "s", speakers=how).tokens
    assert tokens["speaker_id"].tolist() == [
        said[name.removeprefix("audio/s/")][0] for name in tokens["audio_filepath"]
    ]


@pytest.mark.parametrize("tiers", [("words", "phones"), ("Speaker1 - words", "Speaker1 - phones")])
def test_unclear_speakers_are_asked_for(tiers, build, tmp_path):
    write_speech(tmp_path / "s", name="day{r}/p{s}_{r}", tiers=tiers)
    with pytest.raises(SslnlError, match="Who speaks") as error:
        build(tmp_path / "s")
    assert "--speakers folders, for 3 speakers: day0, day1, day2" in str(error.value)
    assert "--speakers '^([^-_ ]+)', for 7 speakers: p0" in str(error.value)
    assert not (tmp_path / "set").exists()


def test_an_alignment_is_never_taken_for_another_speakers_recording(build, tmp_path):
    write_speech(folder := tmp_path / "s", speakers=4, name="p{s}/{r}")
    for name in ("p0/0.wav", "p1/0.TextGrid", "p2/0.wav", "p2/0.TextGrid", "p3/0.wav", "p3/0.TextGrid"):
        (folder / name).unlink()
    assert labels_fit_the_audio(build(folder, speakers="folders"))
    assert "No audio for the alignments of 1 recording: p0/0.TextGrid" in notes(tmp_path)


def test_metadata_as_people_save_it(speech, build):
    expected = build(speech).about()
    rows = [row.split(",") for row in (speech / "metadata.csv").read_text("utf-8").splitlines()[1:]]
    cells = [f'C:\\corpus\\{name[:-4].upper()}.WAV;{who};"{text}\n\tmore"' for name, who, text in rows]
    (speech / "metadata.csv").write_text("\n".join(["Our corpus", "File name;Speaker ID;Text", *cells]), "utf-16")
    assert build(speech).about() == expected


def test_a_split_that_shares_a_speaker_is_not_followed(speech, build, tmp_path):
    rows = (speech / "metadata.csv").read_text("utf-8").splitlines()

    def with_splits(is_test):
        cells = [f"{row},{'Test' if is_test(row) else 'train'}" for row in rows[1:]]
        (speech / "metadata.csv").write_text("\n".join([f"{rows[0]},split", *cells]), "utf-8")
        tokens = build(speech).tokens
        assert tokens.groupby("speaker_id")["split"].nunique().max() == 1
        return set(tokens["speaker_id"][tokens["split"] == "test"])

    assert with_splits(lambda row: row.startswith(("p0", "p1"))) == {"p0", "p1"}
    assert len(with_splits(lambda row: "_0" in row)) == 3
    assert "not followed" in notes(tmp_path)


def test_one_speaker_gives_within_scores(build, tmp_path):
    write_speech(tmp_path / "s", speakers=1, recordings=12)
    tokens = build(tmp_path / "s", speakers="one").tokens
    assert tokens.groupby("audio_filepath")["split"].nunique().max() == 1
    scores = sslnl.score("mfcc", data=tmp_path / "set", measures="phone_abx,phone_probe,word_pca")
    assert scores["measure"].tolist() == ["phone_probe_within", "phone_abx_within", "word_pca_within"]
    assert scores["ci_low"].notna().all()


def test_ctm_and_elan_give_the_set_that_textgrids_give(speech, build, tmp_path):
    said = write_speech(tmp_path / "again")
    (ctm := tmp_path / "ctm").mkdir(), (elan := tmp_path / "elan").mkdir()
    for level, index in (("words", 0), ("phones", 1)):
        lines = [
            f"{n[:-4]} 1 {a} {b - a:.3f} {x}" for n, (_, words) in said.items() for a, b, x in timed(words, IPA)[index]
        ]
        (ctm / f"{level}.ctm").write_text("\n".join(lines), "utf-8")
    for name, (_, words) in said.items():
        slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="{i / 10}" TIME_VALUE="{100 * i}"/>' for i in range(30))
        tiers = "".join(
            f'<TIER TIER_ID="{tier}">'
            + "".join(
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{tier}{a}" '
                f'TIME_SLOT_REF1="{a}" TIME_SLOT_REF2="{b}">'
                f"<ANNOTATION_VALUE>{x}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
                for a, b, x in spans
            )
            + "</TIER>"
            for tier, spans in zip(("tx", "seg"), timed(words, IPA), strict=True)
        )
        (elan / f"{name[:-4]}.eaf").write_text(f"<ANNOTATION_DOCUMENT>{slots}{tiers}</ANNOTATION_DOCUMENT>", "utf-8")
    expected = build(speech).about()
    assert build(speech, alignments=ctm).about() == expected
    assert build(speech, alignments=elan, word_tier="tx", phone_tier="seg").about() == expected
    with pytest.raises(SslnlError, match=r"only 'tx', 'seg'. Name them with --word-tier"):
        build(speech, alignments=elan)
    (ctm / "phones.ctm").rename(ctm / "out.ctm")
    with pytest.raises(SslnlError, match=r"Does .*out\.ctm hold words or phones"):
        build(speech, alignments=ctm)


def test_ctm_channels_are_kept_apart(build, tmp_path):
    said, lines = list(write_speech(tmp_path / "mono", tiers=None).items()), []
    (stereo := tmp_path / "stereo").mkdir()
    for call in range(6):
        pair = said[2 * call : 2 * call + 2]
        soundfile.write(
            stereo / f"call{call}.wav", np.stack([soundfile.read(tmp_path / "mono" / n)[0] for n, _ in pair], 1), 16_000
        )
        for side, (_, (_, words)) in zip("AB", pair, strict=True):
            lines += [f"call{call} {side} {a} 0.1 {x}" for a, _, x in timed(words, IPA)[1]]
    (stereo / "phones.ctm").write_text("\n".join(lines), "utf-8")
    with pytest.raises(SslnlError, match="Who speaks"):
        build(stereo)
    corpus = build(stereo, speakers="files")
    assert labels_fit_the_audio(corpus)
    assert corpus.tokens["speaker_id"].nunique() == 12


def test_ifadv_from_its_own_alignments(build, tmp_path):
    turns = write_ifadv(tmp_path / "dialogues")
    corpus = build(tmp_path / "dialogues")
    assert labels_fit_the_audio(corpus)
    assert set(corpus.recordings) == {f"audio/IFADV/{name}.wav" for name in turns}
    assert set(corpus.tokens["speaker_id"]) == set("ABCDGJ")
    of_c = corpus.tokens[corpus.tokens["speaker_id"] == "C"]
    assert (set(of_c["audio_filepath"].str[12:17]), of_c["split"].nunique()) == ({"DVA2C", "DVA4C"}, 1)
    assert "één" in set(corpus.tokens["label"])
    assert table(corpus).groupby(["speaker_id", "label"]).size().max() == 10
    assert (corpus.sources[0].licence, corpus.sources[0].alignments) == ("agpl-3.0", "IFADV's own")


def test_ifadv_needs_its_speakers_and_one_timeline(build, tmp_path):
    write_ifadv(folder := tmp_path / "dialogues", seats=False)
    with pytest.raises(SslnlError, match=r"Some people are in two IFADV dialogues.*dialogue, spreker1 and spreker2"):
        build(folder)
    (tmp_path / "who.csv").write_text("Dialogue;Spreker1;Spreker2\nDVA1A;A;B\nDVA2C;C;D\n")
    with pytest.raises(SslnlError, match=r"who.csv does not name both speakers of DVA4C, DVA7B"):
        build(folder, speakers=tmp_path / "who.csv")
    (folder / "Annotations/awd/DVA2C_alignedShift.stg").unlink()
    with pytest.raises(SslnlError, match=r"DVA2C_aligned\.stg has only .* does not follow the audio"):
        build(folder)


def test_all_faults_of_a_source_are_listed(speech, build, tmp_path):
    for name in ("p0_0", "p3_1"):
        path = speech / f"{name}.TextGrid"
        path.write_bytes((whole := path.read_bytes())[:-30])
    with pytest.raises(SslnlError, match=r"(?s)p0_0\.TextGrid, line \d+: the file is cut short.*p3_1\.TextGrid"):
        build(speech)
    (speech / "p0_0.TextGrid").unlink(), path.write_bytes(whole)
    soundfile.write(speech / "p1_0.wav", np.zeros(8000), 16_000)
    (speech / "p2_0.wav").write_bytes(b"not audio")
    with pytest.raises(
        SslnlError, match=r"(?s)p2_0\.wav cannot be decoded.*p1_0\.wav runs to 2.2 s, but the audio lasts 0.50"
    ):
        build(speech)
    assert not (tmp_path / "set").exists()


def test_nobodys_files_are_harmed(speech, tmp_path):
    (out := tmp_path / "set").mkdir()
    (out / "notes.txt").write_text("mine")
    sslnl.build(speech, out=out)
    (edited := out / "annotations/phone_annotations.csv").write_text("corrected by hand")
    before = files_of(out)
    with pytest.raises(SslnlError, match=r"holds annotations/phone_annotations\.csv, which .* you have changed"):
        sslnl.build(speech, out=out, seed=1)
    assert files_of(out) == before
    edited.unlink()
    (speech / "p0_0.TextGrid").unlink()
    sslnl.build(speech, out=out, seed=1)
    assert (out / "notes.txt").read_text() == "mine"
    assert not (out / "audio/speech/p0_0.wav").exists()
    with pytest.raises(SslnlError, match="is an input"):
        sslnl.build(speech, out=speech)
    inside = files_of(sslnl.build(speech, out=speech / "set"))
    assert files_of(sslnl.build(speech, out=speech / "set")) == inside


def test_the_command_prints_what_it_kept(run, speech):
    done = run("build", speech, "-o", "my set", "--licence", "mit")
    assert "speech (licence: mit)" in done.stdout
    assert [line.split()[1:3] for line in done.stdout.splitlines() if line.startswith("word-rsa")] == [["24", "8"]]
    assert "Note: speech: 7 speakers, from metadata.csv" in done.stderr
    assert done.stdout.endswith("--data 'my set' -o OUT\n")


def test_real_speech_from_textgrids_and_metadata_alone(real_data, build, tmp_path):
    shutil.copytree(real_data / "librispeech/audio", tmp_path / "libri/audio")
    shutil.copy(real_data / "librispeech/metadata.csv", tmp_path / "libri")
    counts = build(tmp_path / "libri").tokens.groupby("table")["label"].nunique()
    assert counts.to_dict() == {"phone": 39, "word-clustering": 50, "word-rsa": 300}
