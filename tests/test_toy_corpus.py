"""A corpus layout that is added to the registry, and to nothing else, is read by every command."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_up_asr import save_ctc
from made_up_speech import IPA, labels_fit_the_audio, sentence, spoken, timed

import sslnl
from sslnl.loaders.corpora.layout import Layout
from sslnl.loaders.corpora.registry import LAYOUTS
from sslnl.loaders.speech import Clip, Corpus, Credit, Interval, Tier
from sslnl.sslnl_dataset.sources import open_set

CREDIT = Credit("Parrots", "cc-by-sa-4.0", "https://example.org/parrots")
INDEX = "parrots.idx"  # a recording, its speaker, that one's gender and its words on each line
SPEAKERS = [f"bird{number:02}" for number in range(12)]
HELD_OUT = {"bird00", "bird01", "bird02", "bird03", "bird04"}  # more than `build` or `wer` would choose


def claim(listing):
    return list(listing.audio) if INDEX in listing.files else None


def read(listing):
    clips = []
    for line in listing.files[INDEX].read_text("utf-8").splitlines():
        name, speaker, gender, text = line.split("|")
        split = "test" if speaker in HELD_OUT else "train"
        clips.append(Clip(name, listing.audio[name], speaker, text, split, labels={"gender": gender}))
    return Corpus(listing.folder, CREDIT, clips, language="nl")


def read_alignments(listing, corpus):
    tiers = {}
    for clip in corpus.clips:
        words, phones = ([Interval(*span) for span in spans] for spans in timed(clip.text.split(), IPA))
        tiers[clip.name] = Tier("words", words), Tier("phones", phones)
    return tiers


LAYOUT = Layout(
    "Parrots",
    claim,
    read,
    CREDIT,
    read_alignments=read_alignments,
    tokens_per_speaker=2,
    set_name="Parrots-{language}",
    holds_out_speakers=True,
)


@pytest.fixture
def folder(tmp_path):
    """Its name does not give the corpus's away."""
    (folder := tmp_path / "download").mkdir()
    rng, lines = np.random.default_rng(0), []
    for number, speaker in enumerate(SPEAKERS):
        for take in range(3):
            name, words = f"take{3 * number + take}.wav", sentence(rng)
            soundfile.write(folder / name, spoken(words, rng), 16_000)
            lines.append(f"{name}|{speaker}|{('female', 'male')[number % 2]}|{' '.join(words)}")
    (folder / INDEX).write_text("\n".join(lines), "utf-8")
    LAYOUTS.append(LAYOUT)
    yield folder
    LAYOUTS.remove(LAYOUT)


def assert_credited(out):
    page = (out / "report.html").read_text("utf-8")
    assert CREDIT.name in page and CREDIT.licence in page and CREDIT.url in page


def test_build_and_score(folder, tmp_path):
    built = sslnl.build(folder, out=tmp_path / "set")
    eval_set = open_set(built)
    phones = eval_set.tokens.query("table == 'phone'")
    assert labels_fit_the_audio(eval_set)
    assert set(phones.query("split == 'test'")["speaker_id"]) == HELD_OUT
    assert set(phones.groupby(["speaker_id", "label"]).size()) == {2}
    table = sslnl.score("mfcc", data=built, measures="phone_abx", out=tmp_path / "out")
    assert table["subset"].tolist() == ["Parrots"]
    assert_credited(tmp_path / "out")


def test_probe(folder, tmp_path):
    sslnl.probe("mfcc", data=folder, target="gender", snippet=0.5, out=tmp_path / "out")
    (sample,) = map(pd.read_csv, (tmp_path / "out").rglob("sample*.csv"))
    assert set(sample["speaker_id"]) == set(SPEAKERS)
    assert (sample.groupby("speaker_id")["split"].nunique() == 1).all()
    assert_credited(tmp_path / "out")


def test_wer(folder, tmp_path):
    table = sslnl.wer(save_ctc(tmp_path / "ctc"), data=folder, out=tmp_path / "out")
    assert set(table["subset"]) == {"Parrots-nl"}
    (hypotheses,) = map(pd.read_csv, (tmp_path / "out").rglob("hypotheses*.csv"))
    assert set(hypotheses["speaker_id"]) == HELD_OUT
    assert_credited(tmp_path / "out")


def test_manifest(folder, tmp_path):
    hours = sslnl.manifest(folder, out=tmp_path / "out")
    assert set(hours["source"]) == {"Parrots"}
    assert hours["clips"].sum() == 3 * (len(SPEAKERS) - len(HELD_OUT))
