"""Languages, however they are named: by ISO code, by locale or in English."""

import re
from collections.abc import Iterable
from functools import cache

import pycountry

# The languages of MLS, with the region of the variety that WebMAUS aligns by default.
MLS_REGIONS = {"nl": "NL", "en": "US", "fr": "FR", "de": "DE", "it": "IT", "pl": "PL", "pt": "PT", "es": "ES"}


@cache
def iso_codes(name: str) -> tuple[str, ...]:
    """The language's code of two letters if it has one, and then that of three. Empty for an unknown name.

    >>> iso_codes("nld-BE"), iso_codes("Dutch"), iso_codes("yue"), iso_codes("Elvish")
    (('nl', 'nld'), ('nl', 'nld'), ('yue',), ())
    """
    start = re.split(r"[-_]", name.strip())[0]
    fields = {2: ["alpha_2"], 3: ["alpha_3", "bibliographic"]}.get(len(start), [])
    matches = (pycountry.languages.get(**{field: start}) for field in fields)
    # Some languages are listed as "Swahili (macrolanguage)".
    names = (pycountry.languages.get(name=name.strip() + ending) for ending in ("", " (macrolanguage)"))
    language = next(filter(None, matches), None) or next(filter(None, names), None)
    if language is None:
        return ()
    return tuple(filter(None, (getattr(language, "alpha_2", ""), language.alpha_3)))


def language_code(name: str) -> str:
    """The shortest ISO code of a language. Any other name stays."""
    return iso_codes(name)[0] if name and iso_codes(name) else name


def sole_language(names: Iterable[str]) -> str:
    """The language that all these name; empty where they differ, or one is not known."""
    given = sorted(set(names))
    return given[0] if len(set(map(language_code, given))) == 1 else ""


def english_name(code: str) -> str:
    return pycountry.languages.lookup(iso_codes(code)[-1]).name
