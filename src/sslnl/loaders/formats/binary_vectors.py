"""word2vec's and fastText's binary files. Only the wanted words' vectors are held. A broken file raises ValueError."""

import re
import struct
from collections.abc import Callable, Collection
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Vectors = dict[str, NDArray[Any]]

FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_FASTTEXT_HEADER = struct.Struct("<14id3i2q")  # the magic, the version, the training's settings, the dictionary's sizes
_AFTER_A_WORD = 9  # bytes: its count and its type
_LONGEST_WORD = 2**16  # bytes
_WIDEST = 2**16


def read_word2vec(file: BinaryIO, is_wanted: Callable[[str], bool]) -> Vectors:
    """A line with the counts of words and dimensions, and then each word, a space and its float32 numbers."""
    if not (counts := re.fullmatch(rb"\s*(\d+)\s+(\d{1,5})\s*", file.readline(100))):
        raise ValueError("it does not start as either does")
    n_words, dims = map(int, counts.groups())
    vectors: Vectors = {}
    for _ in range(n_words):
        word, numbers = _word(file, b" ").lstrip("\n"), _exactly(file, 4 * dims)
        if is_wanted(word):
            vectors.setdefault(word, np.frombuffer(numbers, "<f4"))
    return vectors


def read_fasttext(file: BinaryIO, is_wanted: Callable[[str], bool], others: Collection[str]) -> tuple[Vectors, Vectors]:
    """The wanted words that it knows, and the `others` from their character n-grams alone.

    A word's vector is the mean of its own row and those of its n-grams.
    """
    header = _FASTTEXT_HEADER.unpack(_exactly(file, _FASTTEXT_HEADER.size))
    dims, (n_buckets, shortest, longest) = header[2], header[10:13]
    n_entries, n_words, n_labels, _, n_pruned = header[15:]
    if n_labels or n_pruned > 0:
        raise ValueError("it is a classifier, or has been compressed")

    def ngram_rows(word: str) -> list[int]:
        return [n_words + _hash(ngram) % n_buckets for ngram in _ngrams(word, shortest, longest)] if n_buckets else []

    known: dict[str, list[int]] = {}
    for row in range(n_entries):
        if is_wanted(word := _word(file, b"\0")):
            known.setdefault(word, [row, *ngram_rows(word)])
        _exactly(file, _AFTER_A_WORD)
    is_quantised, *shape = struct.unpack("<?2q", _exactly(file, 17))
    if is_quantised or shape != [n_words + n_buckets, dims] or not 0 < dims <= _WIDEST:
        raise ValueError("its matrix does not fit its dictionary")

    unknown = {word: rows for word in others if (rows := ngram_rows(word))}
    start, matrix = file.tell(), {}
    last = shape[0] - 1  # which shows that the file is whole
    for row in sorted({last}.union(*known.values(), *unknown.values())):
        file.seek(start + 4 * dims * row)
        matrix[row] = np.frombuffer(_exactly(file, 4 * dims), "<f4")

    def means(words: dict[str, list[int]]) -> Vectors:
        return {word: np.mean([matrix[row] for row in rows], axis=0) for word, rows in words.items()}

    return means(known), means(unknown)


def _ngrams(word: str, shortest: int, longest: int) -> list[str]:
    """
    >>> _ngrams("ja", 1, 3)
    ['j', 'a', '<j', 'ja', 'a>', '<ja', 'ja>']
    """
    marked = f"<{word}>"
    lengths = range(max(1, shortest), min(longest, len(marked)) + 1)
    return [
        marked[start : start + n]
        for n in lengths
        for start in range(len(marked) - n + 1)
        if n > 1 or 0 < start <= len(word)
    ]


def _hash(ngram: str) -> int:
    """FNV-1a, with each byte taken as signed, as fastText does."""
    value = 2166136261
    for byte in memoryview(ngram.encode()).cast("b"):
        value = (value ^ byte) * 16777619 % 2**32
    return value


def _word(file: BinaryIO, end: bytes) -> str:
    word = bytearray()
    while (byte := file.read(1)) != end:
        if not byte or len(word) > _LONGEST_WORD:
            raise ValueError("a word has no end")
        word += byte
    return word.decode(errors="replace")


def _exactly(file: BinaryIO, n_bytes: int) -> bytes:
    if len(data := file.read(n_bytes)) < n_bytes:
        raise ValueError("it is cut short")
    return data
