"""Time every command and Hugging Face call on a small and a large synthetic corpus, each with an empty cache.

    python benchmarks/width.py [--recordings 72,720] [--only score,abx] [--folder DIR]

The model is tiny and has random weights, so that the time is sslnl's own. Each phone is two tones in noise.
"""

import argparse
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from run import timed

from sslnl.loaders.formats.textgrid import Interval, Tier, textgrid_text

RATE, WORDS_IN_A_RECORDING = 16_000, 22
VOWELS, CONSONANTS = "a e i o u ɛ ɔ ə".split(), "p b t d k ɡ f v s z m n l r".split()
IN_PYTHON = {
    "load_dataset": "sum(1 for _ in datasets.load_dataset('sslnl', data_dir='set', split='corpus'))",
    "evaluate": "evaluate.load('sslnl_abx').compute(model='model', data='set')",
    "from_function": "sslnl.score(sslnl.from_function(lambda x: x.unfold(0, 320, 320)[:, :32].abs(), name='f', "
    "sampling_rate=16000, frame_rate=50), data='set')",
    "plot": "sslnl.plot('score')",
}
COMMANDS = {
    "build": "build corpus --vectors words.vec --licence mit -o set",
    "export": "export --data set -o export",
    "score": "score model --data set -o score",
    "sweep": "score model mfcc --data set -o sweep",
    "erase": "score model --data set --measures phone_probe --erase voicing -o erase",
    "extract": "extract model --data set -o extract",
    "frames": "extract model --data set --pooling none --layers T2 -o frames",
    "features": "score features:frames/T2@50 --data set -o features",
    "abx": "abx model --data corpus --layers T2 -o abx",
    "units": "units model --data corpus --layers T2 --k 100 -o units",
    "probe": "probe model --data corpus --target gender -o probe",
    "tokens": "probe model --data corpus --tokens phone --target voicing,manner -o tokens",
    "similarity": "similarity model mfcc --data set -o similarity",
    "wer": "wer model --data corpus -o wer",
    "finetune": "finetune model --data corpus --steps 10 --batch-size 8 -o finetune",
    "align": "align corpus --local --language en --dictionary words.dict -o align",
    "manifest": "manifest corpus -o manifest",
    "report": "report score abx units probe tokens similarity wer -o report",
    "card": "card model --results score --metadata about.yaml",
    "release": "release model --hub lab/model --zenodo --dry-run",
    "cite": "cite score",
    "cache": "cache",
}


def write_corpus(folder, n_recordings):
    """With TextGrids, transcripts and genders, by a speaker for every 20 recordings and at least 12."""
    rng, rows, n_speakers = np.random.default_rng(0), [], max(12, n_recordings // 20)
    tones = {phone: rng.uniform([200, 1000], [1000, 4000]) for phone in VOWELS + CONSONANTS}
    words = {}
    for _ in range(300):
        phones = [str(rng.choice(kind)) for kind in (CONSONANTS, VOWELS) * 2]
        words["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 6))] = phones
    shares = 1 / np.arange(10, 10 + len(words))
    (folder / "corpus").mkdir(parents=True)
    for i in range(n_recordings):
        speaker, said = i % n_speakers, rng.choice(list(words), WORDS_IN_A_RECORDING, p=shares / shares.sum()).tolist()
        phones = [phone for word in said for phone in words[word]]
        lengths = rng.integers(5, 14, len(phones)) * RATE // 100
        pitches = np.repeat([tones[phone] for phone in phones], lengths, axis=0) * (0.9 + speaker % 2 / 5)
        audio = 0.1 * np.sin(2 * np.pi * pitches.cumsum(axis=0) / RATE).sum(axis=1)
        soundfile.write(folder / f"corpus/{i:05}.flac", audio + rng.normal(0, 0.05, len(audio)), RATE)
        edges = np.append(0, lengths.cumsum() / RATE)
        tiers = [
            Tier(name, list(map(Interval, edges[:-1:step], edges[step::step], labels, strict=True)))
            for name, step, labels in (("words", 4, said), ("phones", 1, phones))
        ]
        (folder / f"corpus/{i:05}.TextGrid").write_text(textgrid_text(tiers, edges[-1]), encoding="utf-8")
        rows.append((f"{i:05}.flac", f"s{speaker}", ("male", "female")[speaker % 2], " ".join(said)))
    table = pd.DataFrame(rows, columns=["file_name", "speaker_id", "gender", "text"])
    table.to_csv(folder / "corpus/metadata.csv", index=False)
    vectors = pd.DataFrame(rng.normal(size=(len(words), 50)), list(words))
    (folder / "words.vec").write_text(f"{len(words)} 50\n" + vectors.to_csv(sep=" ", header=False))
    lines = [f"{word}\t{' '.join(phones)}\n" for word, phones in words.items()]
    (folder / "words.dict").write_text("".join(lines), encoding="utf-8")
    (folder / "about.yaml").write_text("title: A tiny model\nauthors:\n  - name: The sslnl developers\nlicense: MIT\n")


def write_model(folder):
    import transformers

    symbols = ["<pad>", "<s>", "</s>", "<unk>", "|", *"abcdefghijklmnopqrstuvwxyz"]
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
    transformers.set_seed(0)
    config = transformers.Wav2Vec2Config(**sizes, conv_dim=(32,) * 7, vocab_size=len(symbols))
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({symbol: i for i, symbol in enumerate(symbols)}))
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)


def cost(name, folder):
    if name in COMMANDS:
        line = ["-m", "sslnl", *COMMANDS[name].split()]
    else:
        line = ["-c", f"import datasets, evaluate, sslnl; sslnl.register(); {IN_PYTHON[name]}"]
    with tempfile.TemporaryDirectory() as cache, chdir(folder):
        return timed(*line, SSLNL_CACHE=cache, HF_DATASETS_CACHE=cache)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--recordings", default="72,720", help="of 8 s each")
    parser.add_argument("--only")
    parser.add_argument("--folder", type=Path, help="to keep the corpora and the output, which later rows read")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(options.folder or scratch, size) for size in options.recordings.split(",")]
        for folder in folders:
            if not folder.exists():
                write_corpus(folder, int(folder.name))
                with ProcessPoolExecutor(1) as process:  # or torch would count in every row's memory
                    process.submit(write_model, folder / "model").result()
        print(f"{'recordings':14}", *(f"{folder.name:>7} s   GB" for folder in folders))
        for name in options.only.split(",") if options.only else COMMANDS | IN_PYTHON:
            costs = [cost(name, folder) for folder in folders]
            print(f"{name:14}", *(f"{seconds:9.1f}{gb:5.1f}" for seconds, gb in costs), flush=True)


if __name__ == "__main__":
    main()
