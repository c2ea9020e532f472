"""Transcribed sources and their splits."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from made_up_asr import write_transcribed
from made_up_speech import write_ifadv, write_mls
from test_manifest import write_cgn, write_common_voice

from sslnl import SslnlError
from sslnl.loaders.corpora import cgn
from sslnl.loaders.formats.audio import read_clip
from sslnl.loaders.speech import Clip, Corpus
from sslnl.studies.asr.evaluation_sets import evaluation_set
from sslnl.studies.asr.sources import read_transcribed
from sslnl.studies.asr.splits import splits_of, up_to


def set_of(path, split=None, components=None):
    (speech,) = read_transcribed([path], components)
    return evaluation_set(speech, split, None, 0)


def test_each_corpus_gives_its_test_split_or_else_all(tmp_path):
    mls = set_of(write_mls(tmp_path / "mls_dutch"))
    assert (mls.name, mls.split, mls.language, set(mls.speakers)) == ("MLS-nl", "test", "nl", {"101", "103", "105"})
    assert set(set_of(tmp_path / "mls_dutch", "validation").speakers) == {"100", "102", "104"}
    voice = set_of(write_common_voice(tmp_path / "cv") / "nl")
    assert (voice.name, [(u.file, u.text) for u in voice.utterances]) == (
        "CV-nl",
        [("clips/common_voice_nl_4.mp3", "een zei hij")],
    )
    turns = write_ifadv(tmp_path / "dialogues")
    talk = set_of(tmp_path / "dialogues")
    assert (talk.name, talk.split, talk.tasks["wer"].unit) == ("IFADV", "all", "speaker")
    assert sorted(u.text for u in talk.utterances) == sorted(" ".join(words) for _, words in turns.values())


def test_cgn_by_component(tmp_path):
    folder = write_cgn(tmp_path)
    read = set_of(folder, "all")
    assert (read.name, {cgn.component(u.clip.path) for u in read.utterances}) == ("CGN-o", {"o"})
    assert set_of(folder, "all", ["C", "comp-o"]).name == "CGN-co"
    assert 0 < len(set_of(folder).utterances) < len(read.utterances)
    with pytest.raises(SslnlError, match="no comp-k"):
        set_of(folder, components=["k"])


@pytest.mark.parametrize("seed", range(3))
def test_the_preset_of_cgn_is_78_10_and_10_hours_of_different_speakers(seed):
    sizes = np.random.default_rng(seed).integers(20, 230, 300)
    clips = [Clip(f"{s}_{i}", Path(f"{s}.wav"), str(s), span=(0, 10)) for s, n in enumerate(sizes) for i in range(n)]
    splits, _ = splits_of(Corpus(Path(), cgn.CREDIT, clips), seed)
    splits["train"] = up_to(splits["train"], cgn.LAYOUT.train_hours, seed)
    assert [len(own) / 360 for own in splits.values()] == pytest.approx([78, 10, 10], abs=0.3)
    speakers = [{clip.speaker for clip in own} for own in splits.values()]
    assert len(set.union(*speakers)) == sum(map(len, speakers))


def test_own_splits_are_followed_and_a_missing_one_is_made(tmp_path):
    (speech,) = read_transcribed([write_transcribed(tmp_path / "d", 5, ["Train"] * 4 + ["test"])], None)
    splits, notes = splits_of(speech.corpus, 0)
    speakers = {name: {clip.speaker for clip in own} for name, own in splits.items()}
    assert (speakers["test"], len(speakers["validation"]), len(speakers["train"] - speakers["validation"])) == (
        {"s4"},
        1,
        3,
    )
    assert notes == ["The validation split was made by speaker, with seed 0."]
    one_voice = replace(speech.corpus, clips=[replace(clip, speaker="x", split="") for clip in speech.corpus.clips])
    splits, notes = splits_of(one_voice, 0)
    assert all(splits.values())
    assert "a voice may be in several splits" in notes[0]


STM = """;; CATEGORY "0" "" ""
talk A anna 0.0 1.0 <o,f0,female> Eén { twee / 2 } drie*d
talk B bert 0,5 1,5 <o,f0,male>
talk A excluded_region 1.5 1.7 <o,,unknown> IGNORE_TIME_SEGMENT_IN_SCORING
TALK 1 anna 1.8 2.2 ggg vier
"""


def test_stm_with_channels_labels_and_unscored_stretches(tmp_path):
    soundfile.write(tmp_path / "talk.sph", np.tile([0.25, -0.5], (16_000, 1)), 8000, format="NIST")
    (tmp_path / "bn-nl.stm").write_text(STM, "latin-1")
    found = set_of(tmp_path / "bn-nl.stm")
    assert [(u.clip.speaker, u.text, u.clip.span) for u in found.utterances] == [
        ("anna", "eén twee drie", (0, 1)), ("bert", "", (0.5, 1.5)), ("anna", "vier", (1.8, 2)),
    ]  # fmt: skip
    assert [np.median(read_clip(u.clip, 8000)) for u in found.utterances] == [0.25, -0.5, 0.25]
    assert (found.name, set_of(tmp_path).utterances) == ("bn-nl", found.utterances)
    for line, message in [
        ("talk A x 5 9 a", "up to 9.00 s"),
        ("talk A 1 2", "line 6: is not"),
        ("gone A x 0 1 a", "has no audio"),
    ]:
        (tmp_path / "bn-nl.stm").write_text(STM + line)
        with pytest.raises(SslnlError, match=message):
            set_of(tmp_path)


def test_an_empty_cell_is_a_reference_and_an_unlisted_clip_is_not(tmp_path):
    folder = write_transcribed(tmp_path / "d", 1)
    (folder / "metadata.csv").write_text("File Name;Transcription\ns0_0.wav;Maan\ns0_1.wav;\n")
    found = set_of(folder)
    assert [u.text for u in found.utterances] == ["maan", ""]
    assert "for lack of a transcript: 4 clips" in found.tasks["wer"].notes[0]
    (folder / "s0_0.wav").write_bytes(b"")
    with pytest.raises(SslnlError, match=r"s0_0\.wav is empty"):
        set_of(folder)
