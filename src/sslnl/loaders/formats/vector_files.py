"""Word vector files: fastText's and word2vec's binary forms, and the text form that both share."""

import codecs
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import smart_open

from sslnl.loaders.formats.binary_vectors import FASTTEXT_MAGIC, Vectors, read_fasttext, read_word2vec
from sslnl.loaders.formats.tables import to_number
from sslnl.util.errors import SslnlError, first_line

SUFFIXES = (".vec", ".vec.gz", ".bin", ".bin.gz", ".txt", ".txt.gz")

# Word -> vector; and word -> how the vector was found, where not under the word's own spelling.
Lookup = tuple[dict[str, list[float]], dict[str, str]]


def read_vectors(path: Path, words: Sequence[str]) -> Lookup:
    """The vectors of these words: as spelt, or else in another letter case, or else from fastText's subwords."""
    spellings = {word: (word, word.lower(), word.capitalize(), word.upper()) for word in words}
    wanted = {spelling for forms in spellings.values() for spelling in forms}
    try:
        with smart_open.open(path, "rb") as file:
            is_fasttext = file.read(4) == FASTTEXT_MAGIC
            file.seek(0)
            from_subwords: Vectors = {}
            if is_fasttext:
                known, from_subwords = read_fasttext(file, lambda word: _composed(word) in wanted, words)
            elif ".bin" in path.suffixes[-2:]:
                known = read_word2vec(file, lambda word: _composed(word) in wanted)
            else:
                known = _read_lines(path.name, file, wanted)
    except ValueError as error:
        raise SslnlError(
            f"{path.name} is not a whole fastText or word2vec file ({first_line(error)}). Fetch it again."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise SslnlError(f"{path.name} cannot be read ({first_line(error)}). Fetch it again.") from error

    known = {_composed(word): vector for word, vector in known.items()}
    vectors, stand_ins = {}, {}
    for word, forms in spellings.items():
        if spelling := next((form for form in forms if form in known), None):
            vectors[word] = known[spelling]
            if spelling != word:
                stand_ins[word] = "in another letter case"
        elif word in from_subwords:
            vectors[word], stand_ins[word] = from_subwords[word], "from fastText's subwords"
    if broken := [word for word, vector in vectors.items() if not np.isfinite(vector).all()]:
        raise SslnlError(f"{path.name}: the vector of {broken[0]!r} holds NaN or infinity. Use other word vectors.")
    return {word: np.asarray(vector, np.float32).tolist() for word, vector in vectors.items()}, stand_ins


def _read_lines(name: str, lines: Iterable[bytes], wanted: Collection[str]) -> dict[str, Any]:
    """A word and its numbers on each line, under an optional line with the counts of both.

    Only the wanted words' numbers are parsed, since a file may have millions.
    """
    vectors: dict[str, Any] = {}
    announced, dims, seen = None, 0, 0
    for number, line in enumerate(lines, start=1):
        if not (parts := line.removeprefix(codecs.BOM_UTF8).split(maxsplit=1)):
            continue
        if not dims and len(parts) == 2 and all(part.strip().isdigit() for part in parts):
            announced, dims = map(int, parts)
            continue
        seen += 1
        try:
            word = _composed(parts[0].decode())
        except UnicodeDecodeError as error:
            raise SslnlError(f"{name}, line {number}: is not UTF-8 text. Save the file in UTF-8.") from error
        if seen == 1 or (word in wanted and word not in vectors):
            vector = [to_number(cell.decode(errors="replace")) for cell in line.split()[1:]]
            dims = dims or len(vector)
            if not vector or len(vector) != dims or np.isnan(vector).any():
                raise SslnlError(
                    f"{name}, line {number}: is not a word and {dims or 'its'} numbers, separated by spaces."
                )
            vectors[word] = vector
    if not seen:
        raise SslnlError(f"{name} holds no word vectors. Give a fastText or word2vec file.")
    if announced is not None and seen < announced:
        raise SslnlError(
            f"{name} announces {announced:,} words, but has {seen:,}. Fetch it again, or mend its first line."
        )
    return vectors


def _composed(word: str) -> str:
    return unicodedata.normalize("NFC", word)
