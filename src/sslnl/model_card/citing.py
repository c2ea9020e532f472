"""Metadata as `CITATION.cff`, as BibTeX, and as Zenodo takes it."""

import html
import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal

import yaml

from sslnl.model_card.metadata import OUR_KEYS, Metadata, cited_name
from sslnl.util.citations import Work
from sslnl.util.errors import SslnlError

Kind = Literal["model", "dataset", "metric"]
CITATION = "CITATION.cff"


@dataclass(frozen=True)
class Links:
    """Where a release is, as far as that is known."""

    hub: str = ""  # the repo's id
    hub_url: str = ""
    doi: str = ""
    version: str = ""

    def added_to(self, metadata: Metadata) -> Metadata:
        links = {"doi": self.doi, "repository-artifact": self.hub_url, "version": self.version}
        return metadata | {key: value for key, value in links.items() if value}


def citation_file(metadata: Metadata, kind: Kind) -> str:
    head = {
        "cff-version": "1.2.0",
        "message": f"If you use this {kind}, cite it as below.",
        "type": "dataset" if kind == "dataset" else "software",
    }
    fields = {key: value for key, value in metadata.items() if key not in OUR_KEYS}
    # The format gives a group no affiliation.
    fields["authors"] = [
        {k: v for k, v in a.items() if k != "affiliation" or "name" not in a} for a in fields["authors"]
    ]
    return yaml.safe_dump(head | fields, sort_keys=False, allow_unicode=True, width=120)


def as_work(metadata: Metadata) -> Work:
    authors = metadata["authors"]
    words = [authors[0].get("family-names") or authors[0]["name"], metadata["title"]]
    key = "_".join(re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", word).lower())[:20] for word in words)
    return Work(
        key,
        tuple(map(cited_name, authors)),
        metadata["title"],
        year=int(metadata["date-released"][:4]) if "date-released" in metadata else None,
        doi=metadata.get("doi", ""),
        url=metadata.get("repository-artifact") or metadata.get("url", ""),
        version=metadata.get("version", ""),
        groups=tuple(author["name"] for author in authors if "name" in author),
    )


def for_zenodo(metadata: Metadata, kind: Kind) -> dict[str, Any]:
    """Its description is HTML, and the other fields are plain text."""
    if "license" not in metadata:
        raise SslnlError("Zenodo takes only a licence that it knows, and would otherwise choose one. Give --licence.")
    for orcid in (author["orcid"] for author in metadata["authors"] if "orcid" in author):
        if not _has_its_check_digit(orcid):
            raise SslnlError(f"The ORCID {orcid} has a wrong digit, so Zenodo would refuse it. Mend it.")
    hub = metadata.get("repository-artifact")
    paragraphs = [metadata.get("abstract") or metadata["title"]]
    if hub:
        paragraphs.append(f"Also at {hub}")
    return {
        "title": " ".join(metadata["title"].split()),
        "upload_type": "dataset" if kind == "dataset" else "software",
        "description": "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs),
        "creators": [
            {"name": cited_name(author)}
            | {k: author[k].rpartition("orcid.org/")[2] for k in ("affiliation", "orcid") if k in author}
            for author in metadata["authors"]
        ],
        "license": metadata["license"].lower(),
        "related_identifiers": [{"identifier": hub, "relation": "isIdenticalTo"}] if hub else [],
        **{key: metadata[key] for key in ("version", "keywords") if key in metadata},
    }


def _has_its_check_digit(orcid: str) -> bool:
    """By ISO 7064, MOD 11-2."""
    digits = [10 if digit == "X" else int(digit) for digit in orcid[-19:].replace("-", "")]
    return sum(digit * 2**power for power, digit in enumerate(reversed(digits))) % 11 == 1
