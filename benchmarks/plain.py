"""The baselines of run.py, as a careful user would write them: no intervals and no report.

One stock transformers pass per recording or snippet, scikit-learn, and ABX by NumPy broadcasting. They take a
wav2vec2 base model, and a set with one subset, 16 kHz mono audio, phone_contrasts.csv and words.vec.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path

import jiwer
import numpy as np
import pandas as pd
import soundfile
import soxr
import torch
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits
from transformers import AutoFeatureExtractor, AutoModel, pipeline

RATE, HOP = 16_000, 320
TABLES = ("phone", "word-clustering", "word-rsa")


def stock(name):
    """A function from audio to each layer's frames."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model, extractor = AutoModel.from_pretrained(name).to(device), AutoFeatureExtractor.from_pretrained(name)
    layers = ["CNN", "embeds", *(f"T{i + 1}" for i in range(model.config.num_hidden_layers))]

    @torch.inference_mode()
    def forward(audio):
        output = model(
            **extractor(audio, sampling_rate=RATE, return_tensors="pt").to(device), output_hidden_states=True
        )
        return {
            n: x[0].cpu().numpy() for n, x in zip(layers, [output.extract_features, *output.hidden_states], strict=True)
        }

    return forward


def mimi(name, folder, out):
    """Every frame and code, by stock `encode` and the quantiser's `decode`."""
    model = AutoModel.from_pretrained(name)
    blocks, frames = [m for m in model.modules() if type(m).__name__ == "MimiTransformerLayer"], {}
    for i, block in enumerate(blocks[: model.config.num_hidden_layers], start=1):
        block.register_forward_hook(lambda _, __, x, i=i: frames.update({f"T{i}": x[0]}))
    for path in read_tokens(folder)["audio_filepath"].unique():
        audio = soxr.resample(*soundfile.read(Path(folder, path), dtype="float32"), model.config.sampling_rate)
        with torch.inference_mode():
            codes = model.encode(torch.from_numpy(audio)[None, None]).audio_codes
            for k in range(1, codes.shape[1] + 1):
                frames |= {f"Q{k}": model.quantizer.decode(codes[:, :k])[0].T, f"Q{k}.units": codes[0, k - 1, :, None]}
        save_frames(frames, out, path)


def all_frames(name, folder, out):
    forward = stock(name)
    for path in read_tokens(folder)["audio_filepath"].unique():
        save_frames(forward(soundfile.read(Path(folder, path), dtype="float32")[0]), out, path)


def save_frames(frames, out, recording):
    for layer, x in frames.items():
        Path(out, layer).mkdir(parents=True, exist_ok=True)
        torch.save(torch.as_tensor(x).clone(), Path(out, layer, f"{Path(recording).stem}.pt"))


def extract(name, folder, tokens):
    forward, vectors = stock(name), defaultdict(dict)
    for path, rows in tokens.groupby("audio_filepath"):
        for layer, frames in forward(soundfile.read(Path(folder, path), dtype="float32")[0]).items():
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


def probe(x, y, train, tolerance=1e-4):
    with threadpool_limits(1):  # NumPy's and SciPy's thread pools would fight, and slow it down
        return LogisticRegression(max_iter=5000, tol=tolerance).fit(x[train], y[train]).score(x[~train], y[~train])


def fitted_measures(level, x, rows):
    split = standardised(x, rows)
    yield f"{level}_pca", silhouette(PCA(rows["label"].nunique() - 1, svd_solver="covariance_eigh"), *split)
    yield f"{level}_lda", silhouette(LinearDiscriminantAnalysis(), *split)
    if level == "phone":
        yield "phone_probe", probe(*split)


def rsa(x, rows, text):
    words = rows["label"].to_numpy(str)
    pairs = np.triu(words[:, None] != words)
    return np.corrcoef(cosine_distances(scale(x))[pairs], cosine_distances(scale(np.float64(text.loc[words])))[pairs])[
        0, 1
    ]


def word_vectors(folder):
    return pd.read_csv(f"{folder}/words.vec", sep=" ", skiprows=1, header=None, index_col=0, keep_default_na=False)


def read_tokens(folder):
    return pd.concat(
        (
            pd.read_csv(Path(folder, "annotations", f"{table}_annotations.csv"), keep_default_na=False)
            .rename(columns={"phone": "label", "word": "label"})
            .assign(table=table)
            for table in TABLES
        ),
        ignore_index=True,
    )


def measure(folder, tokens, layers, out):
    contrasts = pd.read_csv(f"{folder}/phone_contrasts.csv", keep_default_na=False).to_numpy().tolist()
    text, scores, start = word_vectors(folder), [], time.perf_counter()
    for layer, x in layers.items():
        phones, words, rsa_words = ((np.float64(x[own := tokens["table"] == table]), tokens[own]) for table in TABLES)
        found = [*fitted_measures("phone", *phones), *fitted_measures("word", *words)]
        found += [("phone_abx", abx(*phones, contrasts)), ("word_rsa", rsa(*rsa_words, text))]
        scores += [(measure, layer, score) for measure, score in found]
    print(time.perf_counter() - start)
    pd.DataFrame(scores, columns=["measure", "layer", "score"]).to_csv(out, index=False)


def per_token(name, folder, n=100):
    """One pass over the recording for each row, as the SSL-NL authors' script makes. Scaled up from a sample."""
    tokens, forward = read_tokens(folder), stock(name)
    start = time.perf_counter()
    for path in tokens["audio_filepath"].sample(n, random_state=0):
        forward(soundfile.read(Path(folder, path), dtype="float32")[0])
    print((time.perf_counter() - start) * len(tokens) / n)


def snippet_probes(name, folder, sample, out):
    """Gender across language on a sample that sslnl drew, with the five refits of each probe."""
    rows, forward, vectors = pd.read_csv(sample), stock(name), defaultdict(list)
    for path, own in rows.groupby("file_name"):
        audio, rate = soundfile.read(Path(folder, path), dtype="float32")
        audio = soxr.resample(audio, rate, RATE)
        for start, end in zip(own["start_time"], own["end_time"], strict=True):
            for layer, frames in forward(audio[round(start * RATE) : round(end * RATE)]).items():
                vectors[layer].append(frames.max(axis=0))
    rows = rows.sort_values("file_name", kind="stable")
    y, language, group, train = (
        rows["gender"].to_numpy(),
        rows["language"],
        rows["group_of_speakers"],
        rows["split"] == "train",
    )
    domains = {"all": language.notna()} | {own: language == own for own in language.unique()}
    sets, scores = domains | {f"all but {own}": language != own for own in language.unique()}, []
    with threadpool_limits(1):
        for layer, x in ((layer, np.array(own)) for layer, own in vectors.items()):
            for trained, own in sets.items():
                for left_out in (None, *range(5)):
                    used = (train & own & (group != left_out)).to_numpy()
                    right = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[used], y[used]).predict(x) == y
                    scores += [
                        (layer, trained, d, right[~train & m].mean()) for d, m in domains.items() if left_out is None
                    ]
    pd.DataFrame(scores, columns=["layer", "train_domain", "test_domain", "score"]).to_csv(out, index=False)


def wer(name, folder, out):
    rows = pd.read_csv(f"{folder}/metadata.csv").query("split == 'test'")
    transcribe = pipeline("automatic-speech-recognition", model=name)
    heard = [
        transcribe(soundfile.read(Path(folder, path), dtype="float32")[0])["text"].lower() for path in rows["file_name"]
    ]
    Path(out).write_text(json.dumps(jiwer.wer(rows["text"].str.lower().tolist(), heard)))


JOBS = {
    "score": lambda name, folder, out: measure(
        folder, tokens := read_tokens(folder), extract(name, folder, tokens), out
    ),
    "extract": lambda name, folder, out: np.savez(out, **extract(name, folder, read_tokens(folder))),
    "measures": lambda _, folder, vectors, out: measure(
        folder, read_tokens(folder), {path.stem: np.load(path) for path in Path(vectors).glob("*.npy")}, out
    ),
    "frames": all_frames,
    "mimi": mimi,
    "per-token": per_token,
    "probe": snippet_probes,
    "wer": wer,
}

if __name__ == "__main__":
    JOBS[sys.argv[1]](*sys.argv[2:])
