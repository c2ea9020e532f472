"""The measures that `score` reports: their names, tables and one-line definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

Method = Literal["probe", "abx", "pca", "lda", "lda_shrunk", "rsa"]

# Ends the name of a measure that was not taken on new speakers.
WITHIN = "_within"

_METHODS: dict[Method, tuple[str, str, str]] = {
    "probe": (
        "probe",
        "accuracy",
        "Accuracy on the test tokens of multinomial logistic regression (L2, C = 1) fitted on the train tokens.",
    ),
    "abx": (
        "ABX",
        "accuracy",
        "The share of triplets (A and X of one phone, B of another, three different speakers) in which X is "
        "nearer to A than to B by cosine, averaged over both directions of all contrasts. Every triplet counts.",
    ),
    "pca": (
        "clusters, PCA",
        "silhouette",
        "Mean cosine silhouette of the test tokens, after PCA to (labels − 1) dimensions fitted on the train tokens.",
    ),
    "lda": (
        "clusters, LDA",
        "silhouette",
        "Mean cosine silhouette of the test tokens, after LDA fitted on the train tokens. It is unstable when those "
        "are few for the dimensions.",
    ),
    "lda_shrunk": (
        "clusters, shrunk LDA",
        "silhouette",
        "Mean cosine silhouette of the test tokens, after LDA with the within-class covariance shrunk by "
        "Ledoit–Wolf. It is not in the SSL-NL paper.",
    ),
    "rsa": (
        "RSA",
        "Pearson r",
        "Pearson correlation between cosine distances of speech vectors and of text vectors, over all pairs of "
        "tokens of different words.",
    ),
}


@dataclass(frozen=True)
class Measure:
    level: Literal["phone", "word"]
    method: Method
    higher_is_better: bool = True

    @property
    def bounds(self) -> tuple[float, float]:
        return (0, 1) if self.quantity == "accuracy" else (-1, 1)

    @property
    def ranked_by(self) -> str:
        """The name of a steadier measure that ranks layers and models in its place, where there is one."""
        return f"{self.level}_lda_shrunk" if self.method == "lda" else ""

    @property
    def name(self) -> str:
        return f"{self.level}_{self.method}"

    @property
    def table(self) -> str:
        return "phone" if self.level == "phone" else "word-rsa" if self.method == "rsa" else "word-clustering"

    @property
    def fitted(self) -> bool:
        """Whether something is fitted on train and scored on test."""
        return self.method not in ("abx", "rsa")

    @property
    def title(self) -> str:
        return f"{self.level.capitalize()} {_METHODS[self.method][0]}"

    @property
    def quantity(self) -> str:
        return _METHODS[self.method][1]

    @property
    def definition(self) -> str:
        return _METHODS[self.method][2]


MEASURES = {
    measure.name: measure
    for measure in (
        *(Measure("phone", method) for method in _METHODS if method != "rsa"),
        *(Measure("word", method) for method in _METHODS if method not in ("probe", "abx")),
    )
}


def measure_of(name: str) -> Measure:
    return MEASURES[name.removesuffix(WITHIN)]


def choose_measures(names: Sequence[str] | None) -> list[Measure]:
    """The measures named, in their usual order; all of them if none are."""
    wanted = [name.lower().removesuffix(WITHIN) for name in names or MEASURES]
    if unknown := [name for name in wanted if name not in MEASURES]:
        raise SslnlError(f"There is no measure {some(unknown)}. Choose from {', '.join(MEASURES)}.")
    return [measure for name, measure in MEASURES.items() if name in wanted]
