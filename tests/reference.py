"""The measures the slow and obvious way. Each returns the score, and the scores without each speaker."""

import itertools

import numpy as np
import pandas as pd
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, homogeneity_score, silhouette_score
from sklearn.preprocessing import StandardScaler


def scaled(vectors, on=None):
    return StandardScaler().fit(np.float64(vectors if on is None else on)).transform(np.float64(vectors))


def with_each_left_out(score, speakers):
    return score(np.ones(len(speakers), bool)), {s: score(speakers != s) for s in np.unique(speakers)}


def abx(tokens, contrasts):
    x = scaled(tokens.vectors)
    distance = cdist(x, x, "cosine").round(11)

    def score(keep):
        directions = []
        for p, q in [*contrasts, *((q, p) for p, q in contrasts)]:
            ps, qs = (np.flatnonzero(keep & (tokens.labels == label)) for label in (p, q))
            outcomes = [
                (distance[x, a] < distance[x, b]) + (distance[x, a] == distance[x, b]) / 2
                for x, a, b in itertools.product(ps, ps, qs)
                if len({tokens.speakers[x], tokens.speakers[a], tokens.speakers[b]}) == 3
            ]
            directions += [np.mean(outcomes)] if outcomes else []
        return np.mean(directions)

    return with_each_left_out(score, tokens.speakers)


def fitted_probe(train):
    return LogisticRegression(C=1, tol=1e-10, max_iter=10_000).fit(scaled(train.vectors), train.labels)


def probe(train, test):
    right = fitted_probe(train).predict(scaled(test.vectors, train.vectors)) == test.labels
    return with_each_left_out(lambda keep: right[keep].mean(), test.speakers)


def silhouette(train, test, projection):
    x, held_out = scaled(train.vectors), scaled(test.vectors, train.vectors)
    dims = min(len(set(train.labels)) - 1, x.shape[1])
    if projection == "pca":
        points = PCA(dims, svd_solver="full").fit(x).transform(held_out)
    elif projection == "lda":
        points = LinearDiscriminantAnalysis().fit(x, train.labels).transform(held_out)
    else:
        means = np.array([x[train.labels == label].mean(axis=0) for label in train.labels])
        _, axes = linalg.eigh(np.cov(means.T), ledoit_wolf(x - means)[0])
        points = held_out @ axes[:, -dims:]
    return with_each_left_out(lambda k: silhouette_score(points[k], test.labels[k], metric="cosine"), test.speakers)


def rsa(tokens, text):
    speech, written = (cdist(x, x, "cosine") for x in (scaled(tokens.vectors), scaled(text)))

    def score(keep):
        pairs = np.triu(np.outer(keep, keep) & (tokens.labels[:, None] != tokens.labels))
        return stats.pearsonr(speech[pairs], written[pairs]).statistic

    return with_each_left_out(score, tokens.speakers)


def word_ap(tokens):
    cosines = 1 - cdist(x := scaled(tokens.vectors), x, "cosine").round(11)

    def score(keep):
        pairs = np.triu(np.outer(keep, keep) & (tokens.speakers[:, None] != tokens.speakers))
        return average_precision_score((tokens.labels[:, None] == tokens.labels)[pairs], cosines[pairs])

    return with_each_left_out(score, tokens.speakers)


def frame_distance(x, y):
    if np.ndim(x) == 0:
        return float(x != y)
    if not (x.any() and y.any()):
        return 0.5 * (x.any() != y.any())
    return np.arccos(np.clip(x @ y / np.linalg.norm(x) / np.linalg.norm(y), -1, 1)) / np.pi


def dtw(x, y):
    """The cost of the cheapest path over its length, with X's frames as rows."""
    best = {(-1, -1): (0, 0)}
    for i, j in itertools.product(range(len(x)), range(len(y))):
        before = [best[cell] for cell in ((i - 1, j - 1), (i, j - 1), (i - 1, j)) if cell in best]
        cost, length = min(before, key=lambda path: path[0])
        best[i, j] = cost + frame_distance(x[i], y[j]), length + 1
    cost, length = best[len(x) - 1, len(y) - 1]
    return cost / length


def frame_abx(frames, phones, speakers, contexts, across):
    """The error rate by listing every triplet, and the same without each speaker who is in one."""
    n, triplets = len(frames), []
    distance = {(x, y): dtw(frames[x], frames[y]) for x in range(n) for y in range(n) if contexts[x] == contexts[y]}
    for (x, a), b in itertools.product(distance, range(n)):
        is_triplet = phones[x] == phones[a] != phones[b] and x != a and (x, b) in distance
        if is_triplet and speakers[a] == speakers[b] and (speakers[x] != speakers[a]) == across:
            wrong = (distance[x, a] > distance[x, b]) + (distance[x, a] == distance[x, b]) / 2
            triplets.append((phones[a], phones[b], speakers[a], speakers[x], contexts[x], wrong))
    table = pd.DataFrame(triplets, columns=["p", "q", "speaker", "of_x", "context", "wrong"])

    def error(rows):
        cells = rows.groupby(["p", "q", "speaker", "of_x", "context"])["wrong"].mean()
        return cells.groupby(["p", "q", "speaker"]).mean().groupby(["p", "q"]).mean().mean()

    people = sorted({*table["speaker"], *table["of_x"]})
    return error(table), {str(s): error(table[(table["speaker"] != s) & (table["of_x"] != s)]) for s in people}


def unit_quality(phones, units):
    counts = pd.crosstab(phones, units).to_numpy()
    return {
        "pnmi": homogeneity_score(phones, units),
        "phone_purity": counts.max(axis=0).sum() / len(phones),
        "cluster_purity": counts.max(axis=1).sum() / len(phones),
    }
