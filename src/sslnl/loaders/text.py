"""The one text normaliser, for training and for scoring."""

import re
import unicodedata
from functools import cache

from sslnl.loaders.transcripts import without_codes

NORMALISER = "sslnl-1"  # raise the number with any change to what it gives
UNKNOWN = "\ufffd"  # stands for a letter that a model does not know, and so counts as an error

_APOSTROPHES = "'’‘ʼ`´"
_CLITICS = re.compile(r"(?:s|t|n|k|m|r|ie|ns|es|em|et|tis)(?![^ '])")  # keep the apostrophe before them
_IN_WORDS = "\u200c\u200d·"  # joiners, and the dot of Catalan's l·l


def normalise(text: str) -> str:
    """Lower-case words with single spaces, without punctuation and transcription codes.

    >>> normalise("'s Ochtends zei hij: ‘Zo’n Ĳssel-meer, één!’ ggg ru\\\\i\\"ne*d")
    "'s ochtends zei hij zo'n ijssel meer één ruïne"
    """
    while text != (text := _one_round(text)):  # taking out a code can lay a mark bare, and the other way round
        pass
    return text


def _one_round(text: str) -> str:
    text = "".join(map(_plain, without_codes(unicodedata.normalize("NFC", text))))
    text = f" {unicodedata.normalize('NFC', text.lower().replace('i̇', 'i'))} "
    kept = (c if _stays(text, i) else " " for i, c in enumerate(text))
    return " ".join("".join(kept).split())


@cache
def _plain(character: str) -> str:
    """Ligatures and wide forms as letters. Full NFKC would take letters of other scripts apart."""
    if character in _APOSTROPHES:
        return "'"
    if character in "Ĳĳ" or "\ufb00" <= character <= "\ufb06" or "\uff01" <= character <= "\uff5e":
        return "".join(map(_plain, unicodedata.normalize("NFKC", character)))
    invisible = unicodedata.category(character) == "Cf" and character not in _IN_WORDS
    return "" if invisible and character != "\u200b" else character


@cache
def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" or character == UNKNOWN


def _stays(text: str, i: int) -> bool:
    character = text[i]
    if character == " " or _is_letter(character):
        return True
    before, after = text[i - 1], text[i + 1]
    if character == "'" and not _is_letter(before):
        following = "".join(c if _is_letter(c) else " " for c in text[i + 1 : i + 5])
        return bool(_CLITICS.match(following))
    if character == "'" or character in _IN_WORDS:
        return _is_letter(before) and _is_letter(after)
    if character in ".,":
        return before.isdigit() and after.isdigit()
    return character in "%&+" or unicodedata.category(character) == "Sc"  # these are spoken
