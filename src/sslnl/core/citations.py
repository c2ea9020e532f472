"""The works that results rest on, and when to cite each."""

from collections.abc import Collection
from dataclasses import dataclass

from sslnl.core.measures import measure_of
from sslnl.core.results import Results


@dataclass(frozen=True)
class Work:
    key: str
    authors: tuple[str, ...]  # "Family, Given"
    title: str
    venue: str
    year: int
    journal: bool = False

    def text(self) -> str:
        families = [author.split(",")[0] for author in self.authors]
        names = f"{', '.join(families[:-1])} and {families[-1]}" if len(families) > 1 else families[0]
        return f"{names} ({self.year}). {self.title}. {self.venue}."

    def bibtex(self) -> str:
        kind, venue = ("article", "journal") if self.journal else ("inproceedings", "booktitle")
        fields = {
            "author": " and ".join(self.authors),
            "title": f"{{{self.title}}}",
            venue: self.venue,
            "year": self.year,
        }
        return "\n".join(
            [f"@{kind}{{{self.key},", *(f"  {name} = {{{value}}}," for name, value in fields.items()), "}"]
        )


SSL_NL = Work(
    "deheerkloots2025dutch",
    (
        "de Heer Kloots, Marianne",
        "Mohebbi, Hosein",
        "Pouw, Charlotte",
        "Shen, Gaofei",
        "Zuidema, Willem",
        "Bentum, Martijn",
    ),
    "What do self-supervised speech models know about Dutch? Analyzing advantages of language-specific pre-training",
    "Interspeech",
    2025,
)
SILHOUETTES = Work(
    "rousseeuw1987silhouettes",
    ("Rousseeuw, P. J.",),
    "Silhouettes: A graphical aid to the interpretation and validation of cluster analysis",
    "Journal of Computational and Applied Mathematics",
    1987,
    journal=True,
)
RSA = Work(
    "kriegeskorte2008rsa",
    ("Kriegeskorte, N.", "Mur, M.", "Bandettini, P. A."),
    "Representational similarity analysis - connecting the branches of systems neuroscience",
    "Frontiers in Systems Neuroscience",
    2008,
    journal=True,
)
FASTTEXT = Work(
    "bojanowski2017subword",
    ("Bojanowski, P.", "Grave, E.", "Joulin, A.", "Mikolov, T."),
    "Enriching Word Vectors with Subword Information",
    "Transactions of the Association for Computational Linguistics",
    2017,
    journal=True,
)
MLS = Work(
    "pratap2020mls",
    ("Pratap, V.", "Xu, Q.", "Sriram, A.", "Synnaeve, G.", "Collobert, R."),
    "MLS: A Large-Scale Multilingual Dataset for Speech Research",
    "Interspeech",
    2020,
)
IFADV = Work(
    "vanson2008ifadv",
    ("van Son, R.", "Wesseling, W.", "Sanders, E.", "van den Heuvel, H."),
    "The IFADV Corpus: a Free Dialog Video Corpus",
    "LREC",
    2008,
)
_CORPORA = {"MLS": MLS, "IFADV": IFADV}


def works_of_set(subsets: Collection[str]) -> list[Work]:
    """What to cite for a set with these subsets."""
    return [SSL_NL, *(work for name, work in _CORPORA.items() if name in map(str.upper, subsets))]


def works_behind(results: Results) -> list[tuple[str, Work]]:
    """What to cite for these results, each with what it is cited for."""
    tasks = results.tasks.values()
    quantities = {measure_of(task.measure).quantity for task in tasks}
    subsets = {task.subset for task in tasks}
    candidates = [
        (True, "The measures", SSL_NL),
        ("silhouette" in quantities, "Silhouettes", SILHOUETTES),
        ("Pearson r" in quantities, "RSA", RSA),
        (any("fasttext" in task.sources.get("word vectors", "").lower() for task in tasks), "Word vectors", FASTTEXT),
        *((work in works_of_set(subsets), f"The {name} subset", work) for name, work in _CORPORA.items()),
    ]
    return [(purpose, work) for used, purpose, work in candidates if used]
