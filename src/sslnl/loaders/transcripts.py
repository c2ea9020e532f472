"""The marks that transcribers and aligners put among words and phones."""

import re
import unicodedata
from functools import lru_cache

from sslnl.loaders.spelling import lower_case, visible

_ACCENTS = {"'": "\u0301", "`": "\u0300", "^": "\u0302", "~": "\u0303", '"': "\u0308", ",": "\u0327"}
_ESCAPE = re.compile(r"""\\([A-Za-z])(['`^~",])""")
_CODE = re.compile(r"\*[a-z]\b")
_NOT_AS_SPELT = re.compile(r"\*[aux]\b|^!")  # CGN: broken off, a slip, hard to hear, aligned unreliably
_NOISE = re.compile(r"g{3,}|x{3,}", re.IGNORECASE)  # CGN: laughter, unintelligible
_MARK = re.compile(r"<.*>|\[.*\]|\{.+\}|\(.+\)|\+.+\+|[#<>_*.-]+|!?sil\d*|sp|spn", re.IGNORECASE | re.DOTALL)
_PHONE_MARK = re.compile(r"(sil|silence|spn|nsn|lau|pau|pause|epi|h#|unk|oov|noise)(_[BIES])?", re.IGNORECASE)
_IN_TEXT = re.compile(
    rf"<[^\s<>]+>|\[[^\s\[\]]+(?: [^\s\[\]]+){{0,2}}\]|(?<![\w'])(?:{_NOISE.pattern})(?![\w'])", re.IGNORECASE
)
_VARIANT = re.compile(r"\(\d+\)$")  # which of a word's pronunciations


def is_speech(label: str, *, phone: bool = False) -> bool:
    """False for a pause, a noise or a word that the aligner did not know."""
    return not (
        _MARK.fullmatch(label) or _NOISE.fullmatch(label.strip(".,?!")) or (phone and _PHONE_MARK.fullmatch(label))
    )


@lru_cache(2**17)
def plain_word(label: str, language: str = "") -> str:
    """A word in lower case, without codes and without the punctuation around it.

    >>> plain_word("Caf\\\\e'*v."), plain_word("’s"), plain_word("the(2)")
    ('café', "'s", 'the')
    """
    word = _VARIANT.sub("", _CODE.sub("", _unescaped(visible(label)))).replace("’", "'")
    punctuation = {c for c in word if unicodedata.category(c)[0] == "P"} - set("'-@׳")
    word = lower_case(word.strip("".join(punctuation)), language)
    return word[1:-1] if len(word) > 2 and word[0] == word[-1] == "'" else word


def is_said_as_spelt(label: str) -> bool:
    return not _NOT_AS_SPELT.search(label)


def spoken_words(text: str) -> str:
    """A CGN-style transcript as the words that an aligner can look up.

    >>> spoken_words('ggg ja, ru\\\\i"ne*d xxx.')
    'ja ruïne'
    """
    return " ".join(word for word in map(plain_word, text.split()) if word and not _NOISE.fullmatch(word))


def without_codes(text: str) -> str:
    """Running text with Praat's escapes as letters, without CGN's codes and marks such as <unk> or [door slams]."""
    return _IN_TEXT.sub(" ", _CODE.sub("", _unescaped(text)))


def _unescaped(text: str) -> str:
    """With Praat's escapes for accents, such as \\e', as letters."""
    return unicodedata.normalize("NFC", _ESCAPE.sub(lambda match: match[1] + _ACCENTS[match[2]], text))
