"""Title, authors and licence: one small YAML file with the keys of `CITATION.cff`."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import date
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from sslnl.loaders.formats.tables import read_text
from sslnl.loaders.languages import iso_codes, language_code
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.wording import some

Metadata = dict[str, Any]

READY = ("wav2vec2-nl", "ssl-nl")
MAX_BYTES = 2**20
OUR_KEYS = ("language", "uses", "limits", "published")  # lists of text, for the card alone
_TEXTS = (
    "title", "abstract", "version", "doi", "url", "license", "license-url", "message", "date-released", "commit",
    "repository", "repository-code", "repository-artifact",
)  # fmt: skip
_PASSED_ON = ("contact", "identifiers", "preferred-citation", "references")
_OF_A_PERSON = (
    "family-names",
    "given-names",
    "name-particle",
    "name-suffix",
    "name",
    "affiliation",
    "orcid",
    "email",
    "website",
    "alias",
)
LICENCES = (
    "CC0-1.0", "CC-BY-4.0", "CC-BY-SA-4.0", "CC-BY-NC-4.0", "CC-BY-ND-4.0", "CC-BY-NC-SA-4.0", "CC-BY-NC-ND-4.0",
    "CC-BY-3.0", "CC-BY-SA-3.0", "CC-BY-NC-3.0", "CC-BY-NC-SA-3.0", "MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause",
    "GPL-2.0", "GPL-3.0", "AGPL-3.0", "LGPL-3.0", "MPL-2.0", "EUPL-1.2",
)  # fmt: skip
_FORMS = {
    "doi": r"10\.\d{4,9}(\.\d+)?/[A-Za-z0-9:/_;.()\[\]\\-]+",
    "date-released": r"\d{4}-\d\d-\d\d",
    "version": r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*",
    "orcid": r"https://orcid\.org/(\d{4}-){3}\d{3}[\dX]",
    **dict.fromkeys(
        ("url", "license-url", "repository", "repository-code", "repository-artifact", "website"), r"https?://\S+"
    ),
}
_EXAMPLE = "title: TITLE\nauthors:\n  - family-names: FAMILY\n    given-names: GIVEN\nlicense: CC-BY-4.0"


class _TextLoader(yaml.BaseLoader):
    """Every value stays text, so version 1.10 and the language `no` survive. An alias could blow a file up."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it has an alias, a value that starts with *")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """YAML's readers keep the last value of a repeated key, which would drop an author."""
        keys = Counter(key.value for key, _ in node.value if isinstance(key.value, str))
        if repeated := [key for key, n in keys.items() if n > 1]:
            raise ValueError(f"the key {repeated[0]} stands twice. Remove one, or start each author with a dash.")
        return super().construct_mapping(node, deep)


def read_metadata(name: str) -> Metadata:
    """A file, or one of `READY`. It may lack what a card needs."""
    path = Path(name).expanduser()
    if not path.is_file() and name.lower() in READY:
        text = resources.files("sslnl.model_card").joinpath("ready", f"{name.lower()}.yaml").read_text("utf-8")
    elif path.is_file() and path.stat().st_size > MAX_BYTES:
        raise SslnlError(f"{name} is over 1 MB. Give a small YAML file, such as:\n{_EXAMPLE}")
    else:
        text = read_text(path)
    try:
        return _typed(_keyed(yaml.load(text.expandtabs(2), _TextLoader) or {}))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line, why = (f", line {mark.line + 1}", getattr(error, "problem", "")) if mark else ("", first_line(error))
        raise SslnlError(
            f"{path.name}{line}: is not YAML ({why}). Put quotes around text with a colon in it."
        ) from error
    except ValueError as error:
        raise SslnlError(f"{path.name}: {error}") from error


def with_licence(metadata: Metadata, licence: str | None) -> Metadata:
    try:
        return metadata | ({"license": _licence(licence)} if licence else {})
    except ValueError as error:
        raise SslnlError(str(error)) from error


def with_language_codes(metadata: Metadata) -> Metadata:
    """The Hub refuses a card whose `language` is not an ISO code in lower case."""
    names = [name for name in metadata.get("language", ()) if name]
    if unknown := [name for name in names if not iso_codes(name) and name != "multilingual"]:
        raise SslnlError(f"The metadata's language {some(unknown)} is not known. Give its ISO 639 code, such as nl.")
    codes = [name if name in iso_codes(name) else language_code(name) for name in names]
    return metadata | {"language": list(dict.fromkeys(codes))} if codes else metadata


def complete(metadata: Metadata) -> Metadata:
    """What is missing is asked for."""
    missing = [key for key in ("title", "authors", "license") if not (metadata.get(key) or metadata.get(f"{key}-url"))]
    if missing == ["license"]:
        raise SslnlError(
            "The licence is not known. Give --licence, such as cc-by-4.0, or a license-url in the metadata."
        )
    if missing:
        raise SslnlError(
            f"What is not known is not made up: {some(missing)}. Give --metadata a YAML file such as:\n{_EXAMPLE}"
        )
    return metadata


def cited_name(author: Mapping[str, str]) -> str:
    """`Family, Given`, or the name of a group."""
    family = " ".join(filter(None, map(author.get, ("name-particle", "family-names"))))
    return author.get("name") or ", ".join(filter(None, [family, author.get("name-suffix"), author.get("given-names")]))


def _keyed(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValueError(f"it needs keys with values, such as:\n{_EXAMPLE}")
    spelt = {"licence": "license", "licence-url": "license-url", "author": "authors", "description": "abstract"}
    keys = (re.sub(r"[\s_]+", "-", str(key).strip().lower()) for key in given)
    return {
        spelt.get(key, key): value
        for key, value in zip(keys, given.values(), strict=True)
        if value not in ("", "null", "~", [])
    }


def _typed(given: dict[str, Any]) -> Metadata:
    metadata: Metadata = {}
    for key, value in given.items():
        if key in _TEXTS:
            metadata[key] = _text(key, value)
        elif key in (*OUR_KEYS, "keywords"):
            if key in ("keywords", "language") and not isinstance(value, list):
                value = _text(key, value).split(",")
            metadata[key] = list(dict.fromkeys(_text(key, item) for item in _as_list(value)))
        elif key == "authors":
            metadata[key] = [_author(author) for author in _as_list(value)]
        elif key in _PASSED_ON:
            metadata[key] = value
        elif key not in ("cff-version", "type"):
            raise ValueError(
                f"there is no key {key}. Choose from {some(['authors', 'keywords', *_TEXTS, *OUR_KEYS], 30)}."
            )
    return metadata


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(key: str, value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        (value,) = value
    if not isinstance(value, str):
        raise ValueError(f"{key} must be one piece of text. Put quotes around it.")
    value = value.strip()
    if key == "license":
        return _licence(value)
    if key == "doi":
        value = re.sub(r"^(https?://(dx\.)?doi\.org/|doi: ?)", "", value, flags=re.IGNORECASE)
    elif key == "orcid":
        value = f"https://orcid.org/{value.rpartition('/')[2]}"
    if key in _FORMS and not re.fullmatch(_FORMS[key], value):
        raise ValueError(f"{value!r} is not a valid {key}. Mend or remove it.")
    if key == "date-released":
        try:
            date.fromisoformat(value)
        except ValueError as error:
            raise ValueError(f"date-released is {value}, which is no date. Write it as year-month-day.") from error
    return value


def _licence(name: str) -> str:
    def plain(text: str) -> str:
        return re.sub(r"\W|_|licen[cs]e", "", text.lower()).removesuffix("only")

    for licence in LICENCES:
        if plain(name) in (plain(licence), plain(licence.replace("CC0-1.0", "CC0"))):
            return licence
    raise ValueError(f"The licence {name} is not one of {some(LICENCES, 30)}. For another, give its license-url.")


def _may_be_several(names: str) -> bool:
    """`de Heer Kloots, Marianne` is one person. `A Name, Another Name` could be one, or two."""
    if names.count(",") > 1 or re.search(r";|,.* (and|&) ", names):
        return True
    parts = [part.split() for part in re.split(r",| and | & ", names)]
    return len(parts) > 1 and all(len(words) > 1 and words[0][0].isupper() for words in parts)


def _author(given: Any) -> dict[str, str]:
    if isinstance(given, str):  # where the family name starts cannot be told without a comma
        if _may_be_several(given):
            raise ValueError(
                f"{given!r} looks like several authors. Put each on a line of its own, after a dash. If it is one, "
                "give its family-names and given-names, or a group's name."
            )
        family, _, first = given.partition(",")
        given = {"family-names": family, "given-names": first} if first else {"name": given}
    author = {key: _text(key, value) for key, value in _keyed(given).items()}
    if unknown := [key for key in author if key not in _OF_A_PERSON]:
        raise ValueError(f"an author has no key {some(unknown)}. Choose from {some(_OF_A_PERSON, 20)}.")
    if ("name" in author) == ("family-names" in author):
        raise ValueError("each author needs family-names, or else a name if it is a group.")
    return author
