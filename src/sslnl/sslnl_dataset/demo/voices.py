"""The demo: a small set of synthetic Dutch, made on first use."""

import itertools
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.alignment.espeak import call_espeak
from sslnl.loaders import dutch
from sslnl.loaders.about import ABOUT, About
from sslnl.loaders.corpora.layout import METADATA
from sslnl.loaders.speech import Credit
from sslnl.sslnl_dataset.building.set_writer import write_table
from sslnl.sslnl_dataset.sampling import most_widespread, sample_per_label, sample_per_speaker
from sslnl.util.cache import made_once
from sslnl.util.files import digest
from sslnl.util.progress import run_all

NAME = "synthetic-dutch"
TEXT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_VERSION = 3  # raise it with any change to what is made

# eSpeak NG variant, words a minute, split.
_VOICES = (
    ("m1", 165, "train"), ("f1", 175, "train"), ("m3", 185, "test"),
    ("f3", 160, "train"), ("m4", 180, "train"), ("f2", 170, "test"),
    ("m7", 155, "train"), ("f5", 190, "train"), ("m2", 175, "test"),
    ("f4", 180, "test"),
)  # fmt: skip
_SENTENCES_PER_VOICE = 23
_TO_IPA = dutch.ESPEAK | {"ɡ": "g", "i": "iː", "y": "yː", "u": "uː"}
_MIN_SECONDS = 0.01


def demo() -> Path:
    """The folder of the demo set: synthetic Dutch from ten eSpeak NG voices. It is made on first use.

    It shows that everything works. Its scores say nothing about real speech.
    """
    return made_once("demo", digest(NAME, _VERSION), _make)


def _make(folder: Path) -> None:
    (folder / "audio").mkdir(parents=True)
    sentences = Path(__file__).with_name("demo_sentences.txt").read_text("utf-8").splitlines()
    # Each voice starts at another place in the list.
    recordings = pd.DataFrame(
        (f"audio/{NAME}-{variant}-{number:02}.wav", f"espeak-{variant}", sentences[number], split)
        for i, (variant, _, split) in enumerate(_VOICES)
        for number in ((i * (_SENTENCES_PER_VOICE + 4) + j) % len(sentences) for j in range(_SENTENCES_PER_VOICE))
    ).set_axis(["file_name", "speaker_id", "text", "split"], axis="columns")

    def speak(voice: tuple[str, int, str]) -> dict[str, Any]:
        rows = recordings[recordings["speaker_id"] == f"espeak-{voice[0]}"]
        return _espeak(folder, voice[0], voice[1], dict(zip(rows["file_name"], rows["text"], strict=True)))

    by_voice = run_all(speak, _VOICES, "Making the synthetic demo")
    events = {name: onsets for spoken in by_voice for name, onsets in spoken.items()}
    tokens = pd.DataFrame(
        [
            (row.file_name, round(start, 4), round(end, 4), label, row.speaker_id, NAME, row.split, kind)
            for row in recordings.itertuples()
            for kind, label, start, end in _spans(events[row.file_name])
        ],
        columns=["audio_filepath", "start_time", "end_time", "label", "speaker_id", "subset", "split", "kind"],
    )
    phones, words = (tokens[tokens["kind"] == kind].drop(columns="kind") for kind in ("phone", "word"))
    tables = {
        "phone": sample_per_speaker(phones[phones["label"].isin(dutch.IPA)], 8, seed=0),
        "word-clustering": sample_per_speaker(most_widespread(words, 40), 2, seed=0),
        "word-rsa": sample_per_label(words, 3, seed=0),
    }
    for table, rows in tables.items():
        write_table(folder, table, rows)
    recordings.to_csv(folder / METADATA, index=False)
    credit = Credit(NAME, "mit", alignments="eSpeak NG's own timing")
    about = About("demo", synthetic=True, vectors=TEXT_ENCODER, language="nl", sources=(credit,))
    (folder / ABOUT).write_text(about.json())


def _espeak(folder: Path, variant: str, speed: int, sentences: dict[str, str]) -> dict[str, Any]:
    return dict(call_espeak("speak", folder, voice=f"nl+{variant}", speed=speed, sentences=sentences))


def _spans(events: list[tuple[str, str, float]]) -> list[tuple[str, str, float, float]]:
    """Onsets -> (kind, label, start, end). A phone ends where the next begins, and a word with its last phone."""
    onsets = [(label.strip("ˈˌ"), time) for kind, label, time in events if kind == "phone"]
    phones = [
        ("phone", _TO_IPA.get(label, label), start, end)
        for (label, start), (_, end) in itertools.pairwise(onsets)
        if label and end - start >= _MIN_SECONDS
    ]
    starts = [(label.lower(), time) for kind, label, time in events if kind == "word"]
    words = [
        ("word", label, start, max(ends))
        for (label, start), (_, following) in itertools.pairwise([*starts, ("", float("inf"))])
        if (ends := [end for _, _, onset, end in phones if start <= onset < following])
    ]
    return phones + words
