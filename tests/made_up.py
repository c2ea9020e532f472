"""Synthetic sets, vectors and tiny models for the tests."""

import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch
import transformers

from sslnl.encoders.embeddings import embed
from sslnl.evaluate_metrics.tokens import Tokens

PHONES = ("aː", "ɛ", "E", "e", "@")
WORDS = ("nan", "null", "één", "'s", "boom")
RATE = 16_000


def write_set(folder, speakers=7, recordings=2, seed=0):
    """Noisy tones, one pitch per label. The last three speakers are the test speakers."""
    rng = np.random.default_rng(seed)
    (folder / "audio").mkdir(parents=True)
    (folder / "annotations").mkdir()
    rows, time = [], np.arange(1600) / RATE
    for speaker in range(speakers):
        for recording in range(recordings):
            name, order = f"audio/s{speaker}-{recording}.wav", rng.permutation(10) % 5
            pitches = (400 + 60 * order) * rng.normal(1, 0.04) * rng.normal(1, 0.03, 10)
            audio = np.concatenate([0.3 * np.sin(2 * np.pi * pitch * time) for pitch in pitches])
            soundfile.write(folder / name, audio + rng.normal(0, 0.03, len(audio)), RATE)
            split = "test" if speaker >= speakers - 3 else "train"
            for i, label in enumerate(order):
                span = round(i / 10 + 0.013, 3), round(i / 10 + 0.091, 3)
                rows.append((name, *span, label, f"00{speaker}", "tones", split))
    columns = ["audio_filepath", "start_time", "end_time", "label", "speaker_id", "subset", "split"]
    tokens = pd.DataFrame(rows, columns=columns)
    for table, column, names in (
        ("phone", "phone", PHONES),
        ("word-clustering", "word", WORDS),
        ("word-rsa", "word", WORDS),
    ):
        named = tokens.assign(label=[names[i] for i in tokens["label"]]).rename(columns={"label": column})
        named.to_csv(table_path(folder, table), index=False)
    write_vectors(folder / "words.vec", WORDS)
    return folder


def write_vectors(path, words, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(len(words), 6)).round(3)
    lines = [f"{len(words)} 6", *(" ".join([word, *map(str, v)]) for word, v in zip(words, vectors, strict=True))]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return dict(zip(words, vectors, strict=True))


def table_path(folder, table="phone"):
    return folder / "annotations" / f"{table}_annotations.csv"


def edit(folder, change, *tables):
    """Rewrite tables (by default all) as `change` returns them."""
    for table in tables or ("phone", "word-clustering", "word-rsa"):
        rows = pd.read_csv(table_path(folder, table), dtype=str, keep_default_na=False)
        change(rows).to_csv(table_path(folder, table), index=False)


def set_cells(folder, cells, table="phone"):
    """`cells` maps (row as a spreadsheet counts it, column) to the new text."""

    def change(rows):
        for (row, column), value in cells.items():
            rows.loc[row - 2, column] = value
        return rows

    edit(folder, change, table)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


_SMALL = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 24}
_CONVOLUTIONS = {"conv_dim": (12,) * 7, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
_WHISPER = {
    "d_model": 16, "encoder_layers": 3, "decoder_layers": 1, "encoder_attention_heads": 2,
    "decoder_attention_heads": 2, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24,
}  # fmt: skip
LARGE_STYLE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}


def save_model(folder, class_name="Wav2Vec2Model", seed=0, normalise=True, **config):
    """A tiny model with noise on every tensor, so that no norm or bias is neutral."""
    model_class = getattr(transformers, class_name)
    if class_name.startswith("Whisper"):
        sizes, extractor = _WHISPER, transformers.WhisperFeatureExtractor()
    elif class_name.startswith("Wav2Vec2Bert"):
        sizes, extractor = _SMALL, transformers.SeamlessM4TFeatureExtractor()
    else:
        sizes, extractor = _SMALL | _CONVOLUTIONS, transformers.Wav2Vec2FeatureExtractor(do_normalize=normalise)
    torch.manual_seed(seed)
    model = model_class(model_class.config_class(**sizes | config))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return folder


def random_tokens(seed, n=60, labels=4, speakers=5, dims=6, spread=1.0):
    """Unbalanced tokens in which every label occurs."""
    rng, centres = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(labels, dims))
    codes = np.append(np.arange(labels), rng.integers(labels, size=n - labels))
    vectors = (centres[codes] + spread * rng.normal(size=(n, dims))) * np.linspace(1, 30, dims) + 5
    return Tokens(vectors.astype(np.float32), codes.astype(str), rng.integers(speakers, size=n).astype(str))


def embed_audio(encoder, blocks, spans, **options):
    """The store of these spans, in samples, of one recording that is read in these blocks."""
    samples = np.concatenate(blocks)
    items = pd.DataFrame(np.array(spans) / encoder.rate, columns=["start_time", "end_time"]).assign(
        recording="a.wav",
        path=Path("a.wav"),
        audio=sha256(samples).hexdigest(),
        channel=0,
        recording_seconds=len(samples) / encoder.rate,
    )
    return embed(encoder, items, lambda *_: blocks, layers=encoder.layers, name="it", **options)
