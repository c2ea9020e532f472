"""The paper's seven measures as a careful user would write them, without intervals.

One stock transformers pass per recording, scikit-learn, and ABX by NumPy broadcasting. It takes a
wav2vec2 base model and a set with one subset, 16 kHz mono audio, phone_contrasts.csv and words.vec.

    python benchmarks/plain.py MODEL DATA OUT.csv
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch
from gensim.models import KeyedVectors
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits
from transformers import AutoFeatureExtractor, AutoModel

RATE, HOP = 16_000, 320


def extract(name, folder, tokens):
    model, extractor = AutoModel.from_pretrained(name).eval(), AutoFeatureExtractor.from_pretrained(name)
    layers = ["CNN", "embeds", *(f"T{i + 1}" for i in range(model.config.num_hidden_layers))]
    vectors = defaultdict(dict)
    for path, rows in tokens.groupby("audio_filepath"):
        audio, rate = soundfile.read(folder / path, dtype="float32")
        with torch.inference_mode():
            output = model(**extractor(audio, sampling_rate=rate, return_tensors="pt"), output_hidden_states=True)
        for layer, states in zip(layers, [output.extract_features, *output.hidden_states], strict=True):
            frames = states[0].numpy()
            for i, start, end in zip(rows.index, rows["start_time"], rows["end_time"], strict=True):
                first = min(round(start * RATE) // HOP, len(frames) - 1)
                vectors[layer][i] = frames[first : -(-round(end * RATE) // HOP)].mean(axis=0)
    return {layer: np.array([found[i] for i in tokens.index]) for layer, found in vectors.items()}


def abx(x, rows, contrasts):
    distance, scores = cosine_distances(scale(x)).astype(np.float32), []
    labels, speakers = rows["label"].to_numpy(), pd.factorize(rows["speaker_id"])[0]
    for p, q in [*contrasts, *(pair[::-1] for pair in contrasts)]:
        wins = total = 0
        for speaker in np.unique(speakers[labels == p]):
            own = speakers == speaker
            xs, a, b = (np.flatnonzero(m) for m in ((labels == p) & own, (labels == p) & ~own, (labels == q) & ~own))
            valid = speakers[a, None] != speakers[b]
            to_a, to_b = distance[np.ix_(xs, a)][:, :, None], distance[np.ix_(xs, b)][:, None]
            wins += np.count_nonzero((to_a < to_b) & valid) + np.count_nonzero((to_a == to_b) & valid) / 2
            total += len(xs) * valid.sum()
        scores += [wins / total] if total else []
    return np.mean(scores)


def standardised(x, rows):
    train = (rows["split"] == "train").to_numpy()
    return StandardScaler().fit(x[train]).transform(x), rows["label"].to_numpy(), train


def silhouette(projection, x, y, train):
    points = projection.fit(x[train], y[train]).transform(x[~train])
    return silhouette_score(points, y[~train], metric="cosine")


def probe(x, y, train):
    with threadpool_limits(1):  # NumPy's and SciPy's thread pools would fight, and slow it down
        return LogisticRegression(max_iter=5000).fit(x[train], y[train]).score(x[~train], y[~train])


def fitted_measures(level, x, rows):
    split = standardised(x, rows)
    yield f"{level}_pca", silhouette(PCA(rows["label"].nunique() - 1, svd_solver="covariance_eigh"), *split)
    yield f"{level}_lda", silhouette(LinearDiscriminantAnalysis(), *split)
    if level == "phone":
        yield "phone_probe", probe(*split)


def rsa(x, rows, text):
    words = rows["label"].to_numpy(str)
    pairs = np.triu(words[:, None] != words)
    return np.corrcoef(cosine_distances(scale(x))[pairs], cosine_distances(scale(np.float64(text[words])))[pairs])[0, 1]


def main(name, folder, out):
    tables = {
        table: pd.read_csv(folder / "annotations" / f"{table}_annotations.csv", keep_default_na=False)
        .rename(columns={"phone": "label", "word": "label"})
        .assign(table=table)
        for table in ("phone", "word-clustering", "word-rsa")
    }
    tokens = pd.concat(tables.values(), ignore_index=True)
    contrasts = pd.read_csv(folder / "phone_contrasts.csv", keep_default_na=False).to_numpy().tolist()
    text, scores = KeyedVectors.load_word2vec_format(folder / "words.vec"), []
    for layer, x in extract(name, folder, tokens).items():
        phones, words, rsa_words = ((np.float64(x[tokens["table"] == table]), rows) for table, rows in tables.items())
        found = [*fitted_measures("phone", *phones), *fitted_measures("word", *words)]
        found += [("phone_abx", abx(*phones, contrasts)), ("word_rsa", rsa(*rsa_words, text))]
        scores += [(measure, layer, score) for measure, score in found]
    pd.DataFrame(scores, columns=["measure", "layer", "score"]).to_csv(out, index=False)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
