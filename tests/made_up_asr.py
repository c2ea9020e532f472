"""Synthetic transcribed speech, in which each letter is a tone, and tiny CTC models."""

import json

import numpy as np
import pandas as pd
import soundfile
import transformers
from made_up import save_model

LETTERS = " amnëo"
TEXTS = ("maan", "oma man", "naam ë", "mo", "noëm", "aan om")


def tones(text, seed=0):
    time, rng = np.arange(1280) / 16_000, np.random.default_rng(seed)
    parts = [np.append(0.3 * np.sin(2 * np.pi * (300 + 500 * LETTERS.index(c)) * time), np.zeros(640)) for c in text]
    audio = np.concatenate([np.zeros(640), *parts])
    return audio + rng.normal(0, 0.003, len(audio))


def write_transcribed(folder, speakers=4, splits=None, texts=TEXTS):
    """Each speaker says each text. `splits` has one for each speaker."""
    folder.mkdir(parents=True)
    rows = [(f"s{s}_{i}.wav", f"s{s}", text) for s in range(speakers) for i, text in enumerate(texts)]
    for seed, (name, _, text) in enumerate(rows):
        soundfile.write(folder / name, tones(text, seed), 16_000)
    table = pd.DataFrame(rows, columns=["file_name", "speaker_id", "text"])
    table["text"] = table["text"].str.capitalize() + "."
    (table.assign(split=np.repeat(splits, len(texts))) if splits else table).to_csv(
        folder / "metadata.csv", index=False
    )
    return folder


def save_ctc(folder, class_name="Wav2Vec2ForCTC", seed=0, **config):
    symbols = ["<pad>", "<s>", "</s>", "<unk>", "|", *"AMNOZ"]
    save_model(folder, class_name, seed, vocab_size=len(symbols), **config)
    (folder / "vocab.json").write_text(json.dumps({symbol: i for i, symbol in enumerate(symbols)}))
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    return folder
