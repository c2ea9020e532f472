"""When two spellings of a label are one. Each kind of label has a key, and equal keys take one spelling."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from decimal import Decimal

import pandas as pd

# Zero-width spaces, direction marks and the soft hyphen. Joiners matter inside a Persian or Sinhala word.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_JOINERS = "\u200c\u200d"
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]\d{1,2})?", re.ASCII)  # as spreadsheets write them
_AS_IPA = str.maketrans({":": "ː", "꞉": "ː", "∶": "ː", "ɡ": "g", "\u035c": "\u0361"})
_DOTLESS = ("tr", "az", "crh", "gag")  # languages in which I is the capital of ı

# How R, pandas and spreadsheets write an empty cell. In lower case, na and nan are languages.
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL", "?")


def visible(text: str) -> str:
    """Without the characters that cannot be seen, and with single spaces."""
    if text.isascii():
        return " ".join(text.split())
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split())).strip(f"{_JOINERS} ")


def lower_case(text: str, language: str = "") -> str:
    """By Turkish rules in that language, and in any word that has one of its letters ı and İ.

    >>> lower_case("Ilık İyi Ik"), lower_case("IRMAK", "tr")
    ('ılık iyi ik', 'ırmak')
    """

    def lowered(match: re.Match[str]) -> str:
        word = match[0]
        if language.partition("-")[0] in _DOTLESS or "ı" in word or "İ" in word:
            word = word.replace("I", "ı")
        return word.replace("İ", "i")

    if "I" in text or "İ" in text:
        text = re.sub(r"\w+", lowered, text)
    return text.lower().replace("i\u0307", "i")


def name_key(name: str) -> str:
    """Of a speaker, a subset or a class: letter case does not count, nor does how a number is written.

    >>> {name_key(name) for name in ("1088", "1088.0", "01088", "1,088E+3")}, name_key("Anna") == name_key("anna")
    ({'1088'}, True)
    """
    name = visible(name)
    if not _NUMBER.fullmatch(name):
        return name.casefold().replace("i\u0307", "i")
    digits = f"{Decimal(name.replace(',', '.')):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def class_key(label: str) -> str:
    """Spellings that differ as a speaker's may are one class, but a single letter keeps its case."""
    if label in MISSING:
        return ""
    return visible(label) if len(visible(label)) == 1 else name_key(label)


def word_key(word: str, language: str = "") -> str:
    return lower_case(visible(word), language).replace("’", "'")


def phone_key(phone: str) -> str:
    """Letter case counts, as in SAMPA. A colon is the length mark, and the IPA's two shapes of g are one."""
    return visible(phone).translate(_AS_IPA)


def commonest_spellings(uses: Mapping[str, int], key: Callable[[str], str]) -> dict[str, str]:
    """Each spelling -> the one with its key that is used most. A label that has one spelling keeps it."""
    rarest_first = sorted(uses, key=lambda label: (uses[label], label))
    keys = {label: key(label) for label in rarest_first}
    commonest = {keys[label]: visible(label) for label in rarest_first}
    return {label: commonest[keys[label]] if keys[label] else "" for label in uses}


def in_one_spelling(labels: pd.Series, key: Callable[[str], str]) -> pd.Series:
    return labels.map(commonest_spellings(labels.value_counts().to_dict(), key)).astype(str)
