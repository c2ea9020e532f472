"""The works that results rest on."""

from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote

from sslnl.util.version import VERSION


@dataclass(frozen=True)
class Work:
    key: str
    authors: tuple[str, ...]  # "Family, Given"
    title: str
    venue: str = ""  # none for data, a model or software
    year: int | None = None
    journal: bool = False
    doi: str = ""
    url: str = ""
    version: str = ""
    groups: tuple[str, ...] = ()  # the authors that are no persons

    def text(self) -> str:
        families = [author.split(",")[0] for author in self.authors]
        names = f"{', '.join(families[:-1])} and {families[-1]}" if len(families) > 1 else families[0]
        return f"{names} ({self.year}). {self.title}. {self.venue or f'doi:{self.doi}'}."

    def bibtex(self) -> str:
        kind, venue = ("article", "journal") if self.journal else ("inproceedings", "booktitle")
        whole = (name in self.groups or " and " in f" {' '.join(name.lower().split())} " for name in self.authors)
        fields = {
            "author": " and ".join(
                f"{{{_latex(a)}}}" if own else _latex(a) for a, own in zip(self.authors, whole, strict=True)
            ),
            "title": f"{{{_latex(self.title)}}}",
            venue: _latex(self.venue),
            "year": self.year,
            "version": _latex(self.version),
            **{name: quote(link, safe=":/?=&#%~;()[]") for name, link in (("doi", self.doi), ("url", self.url))},
        }
        lines = (f"  {name} = {{{value}}}," for name, value in fields.items() if value)
        return "\n".join([f"@{kind if self.venue else 'misc'}{{{self.key},", *lines, "}"])


_LATEX = {c: f"\\{c}" for c in "&%$#_"} | {
    c: f"\\text{name}{{}}"
    for c, name in {
        "\\": "backslash", "{": "braceleft", "}": "braceright", "<": "less", ">": "greater", "~": "asciitilde",
        "^": "asciicircum", '"': "quotedbl", "`": "asciigrave", "|": "bar",
    }.items()
}  # fmt: skip


def _latex(text: str) -> str:
    """On one line, with nothing that BibTeX or LaTeX would act on."""
    return "".join(_LATEX.get(c, c) for c in " ".join(text.split()))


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
GENDER_LANGUAGE = Work(
    "guillaume2024gender",
    ("Guillaume, Séverine", "Fily, Maxime", "Michaud, Alexis", "Wisniewski, Guillaume"),
    "Gender and Language Identification in Multilingual Models of Speech: Exploring the Genericity and Robustness "
    "of Speech Representations",
    "Interspeech",
    2024,
    doi="10.21437/Interspeech.2024-953",
)
COMMON_VOICE = Work(
    "ardila2020commonvoice",
    (
        "Ardila, R.", "Branson, M.", "Davis, K.", "Kohler, M.", "Meyer, J.", "Henretty, M.", "Morais, R.",
        "Saunders, L.", "Tyers, F.", "Weber, G.",
    ),
    "Common Voice: A Massively-Multilingual Speech Corpus",
    "LREC",
    2020,
)  # fmt: skip
PANGLOSS = Work(
    "michailovsky2014pangloss",
    ("Michailovsky, B.", "Mazaudon, M.", "Michaud, A.", "Guillaume, S.", "François, A.", "Adamou, E."),
    "Documenting and researching endangered languages: the Pangloss Collection",
    "Language Documentation and Conservation",
    2014,
    journal=True,
)
SSL_NL_DATA = Work(
    "deheerkloots2025data", SSL_NL.authors, "SSL-NL evaluation set", year=2025, doi="10.5281/zenodo.15548947"
)
WAV2VEC2_NL = Work("deheerkloots2025model", SSL_NL.authors, "Wav2Vec2-NL", year=2025, doi="10.5281/zenodo.15550628")
SOFTWARE = Work("sslnl", (_DEVELOPERS := "The sslnl developers",), "sslnl", version=VERSION, groups=(_DEVELOPERS,))
CORPORA = {"MLS": MLS, "IFADV": IFADV}


def works_of_set(subsets: Collection[str]) -> list[Work]:
    """What to cite for a set with these subsets."""
    corpora = {subset.upper().partition("-")[0] for subset in subsets}  # MLS-de is of MLS
    return [SSL_NL, *(work for name, work in CORPORA.items() if name in corpora)]
