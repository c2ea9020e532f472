"""The one text normaliser, for training and for scoring."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import regex

from sslnl.loaders.spelling import lower_case
from sslnl.loaders.transcripts import without_codes

NORMALISER = "sslnl-2"  # raise the number with any change to what it gives
UNKNOWN = "\ufffd"  # stands for a letter that a model does not know, and so counts as an error

_APOSTROPHES = "'’‘`´"
_GLOTTAL = "ʼ"  # a letter, which inside a word also stands for the apostrophe
_OVER_A_LETTER = "՛՜՞՟"  # Armenian puts its question and exclamation marks inside the word
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Tibetan}\p{Javanese}\p{Balinese}\p{Line_Break=SA}ー]"
_BESIDE_UNSPACED = regex.compile(rf"(?<={_UNSPACED}) | (?={_UNSPACED})")
_CLITICS = re.compile(r"(?:s|t|n|k|m|r|ie|ns|es|em|et|tis)(?![^ '])")  # keep the apostrophe before them
_IN_WORDS = "\u200c\u200d·"  # joiners, and the dot of Catalan's l·l


def normalise(text: str, language: str = "") -> str:
    """Lower-case words with single spaces, without punctuation and transcription codes.

    A script that is written without spaces gets none, wherever its punctuation stood.

    >>> normalise("'s Ochtends zei hij: ‘Zo’n Ĳssel-meer, één!’ ggg ru\\\\i\\"ne*d")
    "'s ochtends zei hij zo'n ijssel meer één ruïne"
    """
    # Taking out a code can lay a mark bare, and the other way round.
    while (plainer := _one_round(text, language)) != text:
        text = plainer
    return _BESIDE_UNSPACED.sub("", text)


def has_words(texts: Iterable[str]) -> bool:
    """False where most of the normalised text is in a script without spaces, such as Chinese or Thai."""
    whole = "".join(texts).replace(" ", "")
    return 2 * len(regex.findall(_UNSPACED, whole)) <= len(whole)


def _one_round(text: str, language: str) -> str:
    text = "".join(map(_plain, without_codes(unicodedata.normalize("NFC", text))))
    text = f" {unicodedata.normalize('NFC', lower_case(text, language))} "
    text = re.sub(rf"(?<=\w){_GLOTTAL}(?=\w)|(?<= ){_GLOTTAL}(?={_CLITICS.pattern})", "'", text)
    kept = (c if _stays(text, i) else " " for i, c in enumerate(text))
    return " ".join("".join(kept).split())


@cache
def _plain(character: str) -> str:
    """Ligatures and wide forms as letters. Full NFKC would take letters of other scripts apart."""
    if character in _APOSTROPHES:
        return "'"
    if character in "Ĳĳ" or "\ufb00" <= character <= "\ufb06" or "\uff01" <= character <= "\uff5e":
        return "".join(map(_plain, unicodedata.normalize("NFKC", character)))
    if character in _OVER_A_LETTER:
        return ""
    invisible = unicodedata.category(character) == "Cf" and character not in _IN_WORDS
    return "" if invisible and character != "\u200b" else character


@cache
def _is_letter(character: str) -> bool:
    """Unicode counts tone letters, Braille and the Hebrew geresh as symbols or punctuation."""
    category = unicodedata.category(character)
    is_modifier = category == "Sk" and "\u02b0" <= character < "\ufb00"
    return category[0] in "LMN" or is_modifier or "\u2801" <= character <= "\u28ff" or character in f"׳{UNKNOWN}"


def _stays(text: str, i: int) -> bool:
    character = text[i]
    if character == " " or _is_letter(character):
        return True
    before, after = text[i - 1], text[i + 1]
    if character == "'" and not _is_letter(before):
        following = "".join(c if _is_letter(c) else " " for c in text[i + 1 : i + 5])
        return bool(_CLITICS.match(following))
    if character == ":":  # of a long vowel
        return all(_is_letter(c) and not c.isdigit() and not regex.match(_UNSPACED, c) for c in (before, after))
    if character == "'" or character in _IN_WORDS:
        return _is_letter(before) and _is_letter(after)
    if character in ".,":
        return before.isdigit() and after.isdigit()
    return character in "%&+" or unicodedata.category(character) == "Sc"  # these are spoken
