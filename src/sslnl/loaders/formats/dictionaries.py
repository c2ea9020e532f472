"""Pronunciation dictionaries, as the Montreal Forced Aligner has them."""

import re
from collections import defaultdict
from pathlib import Path

from sslnl.loaders.formats.tables import read_text
from sslnl.util.errors import SslnlError, abridged, refuse

_PROBABILITY = re.compile(r"\d+[.,]\d+([eE]-?\d+)?")
_AS_CSV = re.compile(r".[,;]\D")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")


def read_dictionary(path: Path) -> dict[str, list[tuple[str, ...]]]:
    """Each word's pronunciations. A line is a word, up to four probabilities, which are passed over, and its phones."""
    words, problems = defaultdict(list), []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip(" \t;,") or line.startswith(";;;"):
            continue
        word, tab, rest = line.strip().partition("\t")
        word, *phones = [word.strip(), *rest.split()] if tab else line.split()
        if phones[:1] == ["1"] and len(phones) > 1:
            phones.pop(0)
        while phones and _PROBABILITY.fullmatch(phones[0]):
            phones.pop(0)
        if not phones or (not tab and _AS_CSV.search(word)):
            problems.append(
                f"{path.name}, line {number}: needs a word, a tab, and its phones with spaces between them."
            )
        words[_VARIANT.sub("", word)].append(tuple(phones))
    refuse(abridged(problems), path.name)
    if not words:
        raise SslnlError(f"{path.name} is empty. Give a line for each word, with its phones.")
    return dict(words)
