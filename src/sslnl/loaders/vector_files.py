"""Word vector files, read by gensim: fastText's binary form, and word2vec's text and binary forms."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import smart_open

from sslnl.core.errors import SslnlError, first_line

SUFFIXES = (".vec", ".vec.gz", ".bin", ".bin.gz", ".txt", ".txt.gz")

# Word -> vector; and word -> how the vector was found, where not under the word's own spelling.
Found = tuple[dict[str, list[float]], dict[str, str]]

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


def read_vectors(path: Path, words: Sequence[str]) -> Found:
    """The vectors of these words: as spelt, or else in another letter case, or else from fastText's subwords."""
    try:
        table = _load(path)
    except MemoryError as error:
        raise SslnlError(f"{path.name} does not fit in memory. Give its .vec form, or a text encoder.") from error
    except Exception as error:  # gensim fails with whatever its parser met
        raise SslnlError(
            f"{path.name} cannot be read as word vectors ({first_line(error)}). Give a whole fastText or word2vec "
            "file; as text, that is UTF-8 with a word and its numbers on each line, separated by single spaces."
        ) from error
    subwords = vars(table).get("bucket")  # only fastText's binary form has them
    vectors, stand_ins = {}, {}
    for word in words:
        cases = (word, word.lower(), word.capitalize(), word.upper())
        spellings = (form for case in cases for form in (case, unicodedata.normalize("NFD", case)))
        spelling = next((form for form in spellings if form in table.key_to_index), None)
        if spelling is None and subwords:
            spelling, stand_ins[word] = word, "from fastText's subwords"
        elif spelling and unicodedata.normalize("NFC", spelling) != word:
            stand_ins[word] = "in another letter case"
        if spelling:
            if not np.isfinite(table[spelling]).all():
                raise SslnlError(f"{path.name}: the vector of {word!r} holds NaN or infinity. Remove or mend it.")
            vectors[word] = table[spelling].tolist()
    return vectors, stand_ins


def _load(path: Path) -> Any:
    from gensim.models import KeyedVectors, fasttext  # slow to import, and not needed with a warm cache

    with smart_open.open(path, "rb") as file:
        start = file.readline(2**20)
    if start.startswith(_FASTTEXT_MAGIC):
        return fasttext.load_facebook_vectors(str(path))
    binary = ".bin" in path.suffixes[-2:]
    no_header = len(start.split()) != 2  # as GloVe writes them
    return KeyedVectors.load_word2vec_format(
        str(path), binary=binary, no_header=no_header, encoding="utf-8-sig", unicode_errors="strict"
    )
