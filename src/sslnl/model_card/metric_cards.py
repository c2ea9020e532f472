"""The four `evaluate` metrics: what each takes, and the folder that the Hub hosts for it."""

from dataclasses import dataclass

from sslnl.evaluate_metrics.measures import MEASURES, Measure
from sslnl.model_card.pages import render
from sslnl.util.citations import SSL_NL, WORKS

_SPLITS = "`train` or `test` for each token. Without them, two thirds of the speakers are for training, by `seed`."


@dataclass(frozen=True)
class MetricCard:
    name: str
    title: str
    measure: Measure  # the one that it takes unless told otherwise
    scale: str
    options: dict[str, str]  # beyond those that all four take
    example: str = ""  # what the example on one's own vectors passes for them

    @property
    def class_name(self) -> str:
        return self.name.title().replace("_", "")

    @property
    def citation(self) -> str:
        works = [SSL_NL, *(WORKS[key] for key in self.measure.works)]
        return "\n\n".join(work.bibtex() for work in works)

    def usage(self) -> str:
        return render("metric_usage.md.jinja", card=self)

    def files(self) -> dict[str, str]:
        return {
            f"{self.name}.py": render("metric.py.jinja", card=self),
            "README.md": render("metric.md.jinja", card=self),
        }


METRICS = {
    card.name: card
    for card in (
        MetricCard(
            "sslnl_abx",
            "Phone ABX",
            MEASURES["phone_abx"],
            "From 0 to 1; chance is 0.5.",
            {
                "contrasts": "Pairs of labels, or a CSV file with the columns A and B. By default the set's own, else "
                "sslnl's 59 where the labels are the Dutch phones, else all pairs."
            },
            'contrasts=[("p", "b"), ("p", "t")]',
        ),
        MetricCard(
            "sslnl_silhouette",
            "Phone and word clusters",
            MEASURES["phone_lda_shrunk"],
            "From -1 to 1; higher means tighter clusters.",
            {
                "splits": _SPLITS,
                "level": "`phone` (the default) or `word`: which of a set's tables is scored.",
                "projection": "`lda_shrunk` (the default), or the paper's `pca` or `lda`. Plain LDA is unstable when "
                "train tokens are few for the dimensions.",
            },
            'projection="pca"',
        ),
        MetricCard(
            "sslnl_rsa",
            "Word RSA",
            MEASURES["word_rsa"],
            "From -1 to 1; chance is 0.",
            {
                "text_vectors": "A text vector for each token, or a dict from each word to its vector.",
                "vectors": "In place of those: a vector file, or the Hub id of vectors or of a text encoder. By "
                "default the set's own.",
            },
            "text_vectors=dict(zip(names, centres))",
        ),
        MetricCard(
            "sslnl_probe",
            "Phone probe",
            MEASURES["phone_probe"],
            "From 0 to 1; chance is the share of the commonest test label.",
            {"splits": _SPLITS},
        ),
    )
}
