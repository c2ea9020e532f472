"""Cosine silhouettes of held-out tokens, from sums per label instead of all distances."""

import numpy as np

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import jackknife
from sslnl.evaluate_metrics.measure import (
    Measure,
    Outcome,
    train_and_test,
)
from sslnl.evaluate_metrics.projections import Projection, fit_projection
from sslnl.evaluate_metrics.tokens import Array, Split, sums_by, unit_length
from sslnl.util.errors import UndefinedScoreError

_PROJECTIONS: dict[Projection, tuple[str, str]] = {
    "pca": ("PCA", "PCA to (labels − 1) dimensions fitted on the train tokens."),
    "lda": ("LDA", "LDA fitted on the train tokens. It is unstable when those are few for the dimensions."),
    "lda_shrunk": (
        "shrunk LDA",
        "LDA with the within-class covariance shrunk by Ledoit–Wolf. It is not in the SSL-NL paper.",
    ),
}


def held_out_silhouette(split: Split, projection: Projection) -> Estimate:
    """How well unseen speakers' tokens cluster by label, from -1 to 1.

    The projection is fitted on the train tokens. The score is the mean cosine silhouette among the
    projected test tokens; a token alone in its cluster counts 0. With a speaker left out, the
    projection stays and the widths are computed anew. See de Heer Kloots et al. (2025), section 3.1.3.

    >>> from sslnl.evaluate_metrics.tokens import Tokens
    >>> tokens = Tokens(np.array([[1.0], [2], [8], [9]]), np.array(list("ppbb")), np.array(list("1212")))
    >>> held_out_silhouette(Split.standardised(tokens, tokens), "pca").score
    1.0
    """
    axes = fit_projection(split, projection)
    if not axes.shape[1]:
        raise UndefinedScoreError("the train vectors give no direction to project on")
    test = split.test
    unit = unit_length(test.vectors @ axes)
    labels = np.unique(test.labels, return_inverse=True)[1]
    score = _mean_width(unit, labels)
    if np.isnan(score):
        raise UndefinedScoreError("the test tokens need two labels, and one label with two tokens")
    speakers, codes = np.unique(test.speakers, return_inverse=True)
    leave_one_out = np.array([_mean_width(unit[codes != s], labels[codes != s]) for s in range(len(speakers))])
    return jackknife(score, leave_one_out, speakers, n_items=len(test), bounds=(-1, 1))


def _mean_width(unit: Array, labels: Array) -> float:
    """The mean silhouette width, or NaN where there are no clusters to compare."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(labels):
        return np.nan
    at_label = np.arange(len(labels)), labels
    cosines = unit @ sums_by(labels, unit, len(sizes)).T
    peers = sizes[labels] - 1
    inside = 1 - (cosines[at_label] - np.einsum("ij,ij->i", unit, unit)) / np.maximum(peers, 1)
    cosines[at_label] = -np.inf
    nearest = 1 - (cosines / sizes).max(axis=1)
    larger = np.maximum(inside, nearest)
    counted = (peers > 0) & (larger > 1e-12)
    return float(np.sum((nearest - inside)[counted] / larger[counted]) / len(labels))


def silhouettes(level: str, table: str) -> list[Measure]:
    """A table's measures, one for each projection."""

    def with_projection(projection: Projection) -> Measure:
        title, how = _PROJECTIONS[projection]
        return Measure(
            name=f"{level}_{projection}",
            title=f"{level.capitalize()} clusters, {title}",
            quantity="silhouette",
            phrase=f"the silhouette of {level} clusters ({title})",
            works=("rousseeuw1987silhouettes", *(["ledoit2004covariance"] if projection == "lda_shrunk" else [])),
            definition=f"Mean cosine silhouette of the test tokens, after {how}",
            table=table,
            prepare=train_and_test,
            compute=lambda data: Outcome(held_out_silhouette(data.split, projection)),
            fitted=True,
            bounds=(-1, 1),
            ranked_by=f"{level}_lda_shrunk" if projection == "lda" else "",
            axis=f"{level} silhouette",
            one_blas_thread=projection == "lda_shrunk",
        )

    return list(map(with_projection, _PROJECTIONS))
