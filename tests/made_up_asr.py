"""Synthetic transcribed speech, in which each letter is a tone, and tiny CTC models."""

import json

import numpy as np
import pandas as pd
import soundfile
import transformers
from made_up import LARGE_STYLE, save_model
from safetensors.torch import load_file, save_file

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


def save_mms(folder, adapters=("eng", "nld", "fry")):
    """With an adapter and a vocabulary for each language. Its own weights have the first, as MMS's have English."""
    letters = {name: ["<pad>", "<s>", "</s>", "<unk>", "|", *"amnoëzq"[i:]] for i, name in enumerate(adapters)}
    config = LARGE_STYLE | {"adapter_attn_dim": 4}
    for seed, name in reversed(list(enumerate(adapters))):
        save_model(folder, "Wav2Vec2ForCTC", seed, vocab_size=len(letters[name]), **config)
        tensors = load_file(folder / "model.safetensors")
        own = {key: tensor for key, tensor in tensors.items() if "adapter_layer" in key or "lm_head" in key}
        save_file(own, folder / f"adapter.{name}.safetensors")
    vocabularies = {name: {symbol: i for i, symbol in enumerate(own)} for name, own in letters.items()}
    (folder / "vocab.json").write_text(json.dumps(vocabularies))
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json", target_lang=adapters[0]).save_pretrained(folder)
    return folder


def save_whisper(folder, *, generation_config=True):
    """Multilingual, with random weights that are large enough for the prompt to change what it writes."""
    names = ("endoftext", "startoftranscript", "en", "nl", "tr", "translate", "transcribe", "startofprev", "nospeech")
    special = [f"<|{name}|>" for name in (*names, "notimestamps")]
    ids = {symbol: i for i, symbol in enumerate([*"Ġabcdefghijklmnopqrstuvwxyz", *special])}
    end, start = ids[special[0]], ids[special[1]]
    tokens = {"pad_token_id": end, "bos_token_id": end, "eos_token_id": end, "decoder_start_token_id": start}
    sizes = {"vocab_size": len(ids) + 60, "max_target_positions": 24, "init_std": 0.8, "begin_suppress_tokens": None}
    save_model(folder, "WhisperForConditionalGeneration", **tokens, **sizes)
    transformers.WhisperTokenizer(vocab=ids, merges=[], additional_special_tokens=special[1:]).save_pretrained(folder)
    transformers.GenerationConfig(
        **tokens, max_length=24, is_multilingual=True, no_timestamps_token_id=ids["<|notimestamps|>"],
        lang_to_id={name: ids[name] for name in special[2:5]},
        task_to_id={name: ids[f"<|{name}|>"] for name in ("translate", "transcribe")},
    ).save_pretrained(folder)  # fmt: skip
    if not generation_config:
        (folder / "generation_config.json").unlink()
    return folder


def diverged(folder, part="projection.weight"):
    tensors = load_file(folder / "model.safetensors")
    tensors |= {name: tensor * float("nan") for name, tensor in tensors.items() if name.endswith(part)}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder
