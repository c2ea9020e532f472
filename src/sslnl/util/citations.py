"""The works that results rest on, by their keys in `works.bib`."""

from dataclasses import dataclass
from importlib import resources
from urllib.parse import quote

import bibtexparser
from bibtexparser.model import Entry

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
        return f"{names} ({self.year}). {self.title}. {self.venue or (f'doi:{self.doi}' if self.doi else self.url)}."

    def bibtex(self) -> str:
        kind, venue = ("article", "journal") if self.journal else ("inproceedings", "booktitle")
        fields = {
            "author": " and ".join(map(self._bibtex_name, self.authors)),
            "title": f"{{{_latex(self.title)}}}",
            venue: _latex(self.venue),
            "year": self.year,
            "version": _latex(self.version),
            **{name: quote(link, safe=":/?=&#%~;()[]") for name, link in (("doi", self.doi), ("url", self.url))},
        }
        lines = (f"  {name} = {{{value}}}," for name, value in fields.items() if value)
        return "\n".join([f"@{kind if self.venue else 'misc'}{{{self.key},", *lines, "}"])

    def _bibtex_name(self, author: str) -> str:
        """In braces where BibTeX must not take it apart."""
        is_whole = author in self.groups or "and" in author.lower().split()
        return f"{{{_latex(author)}}}" if is_whole else _latex(author)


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


def _work_of(entry: Entry) -> Work:
    fields = {field.key: field.value for field in entry.fields}
    return Work(
        entry.key,
        authors=tuple(fields["author"].split(" and ")),
        title=fields["title"],
        venue=fields.get("journal") or fields.get("booktitle", ""),
        year=int(fields["year"]),
        journal="journal" in fields,
        doi=fields.get("doi", ""),
        url=fields.get("url", ""),
    )


_ENTRIES = bibtexparser.parse_string(resources.files("sslnl.util").joinpath("works.bib").read_text("utf-8")).entries
WORKS = {entry.key: _work_of(entry) for entry in _ENTRIES}
CITED_FOR: dict[str, str] = {entry.key: entry["annote"] for entry in _ENTRIES}
SSL_NL = WORKS["deheerkloots2025dutch"]
SOFTWARE = Work("sslnl", ("The sslnl developers",), "sslnl", version=VERSION, groups=("The sslnl developers",))
