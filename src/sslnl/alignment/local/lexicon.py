"""A transcript's words, and how each is said: by a dictionary, or else by eSpeak NG."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import regex

from sslnl.alignment.espeak import Voice, call_espeak
from sslnl.loaders import dutch
from sslnl.loaders.phonology import as_ipa, without_stress
from sslnl.loaders.spelling import lower_case, phone_key, visible
from sslnl.loaders.transcripts import is_speech

type Phones = tuple[str, ...]

NOISE = "spn"  # the phone of whatever has no known sound
MAX_VARIANTS = 8
_TOKEN = regex.compile(r"<[^<>]{1,40}>|\[[^\[\]]{1,40}\]|\{[^{}]{1,40}\}|\p{Han}|[^\s\p{Han}—–…<\[{]+")
_AROUND = regex.compile(r"^[^\p{L}\p{M}\p{N}\p{Sc}'%&+=@]+|[^\p{L}\p{M}\p{N}\p{Sc}'%&+=@]+$")
_SWITCH = re.compile(r"\([\w-]+\)")  # to another language
_LONGEST_WORD = 200  # letters
# eSpeak's Dutch phones that are written otherwise among the 37. It has long ɪ and ɔ before r.
_DUTCH = dutch.SPELLINGS["IPA"] | dutch.ESPEAK | {"ɪː": "eː", "ɔː": "oː", "ɛː": "ɛ", "ɾ": "r", "tʲ": "t j", "ɲ": "n j"}


class Word(NamedTuple):
    label: str  # as written
    variants: tuple[Phones, ...]
    doubt: str = ""  # why its phones may be wrong


def words_of(text: str) -> list[str]:
    """As written, without the punctuation around them. A noise mark is a word, and so is each Chinese character.

    >>> words_of("“Well—it's 10:30,” [door slams] 你好 ...")
    ['Well', "it's", '10:30', '[door slams]', '你', '好']
    """
    tokens = _TOKEN.findall(visible(text).replace("’", "'"))
    words = (token if token[0] in "<[{" else _AROUND.sub("", token) for token in tokens)
    return [word[1:-1] if len(word) > 2 and word[0] == word[-1] == "'" else word for word in words if word.strip("'")]


class Lexicon:
    def __init__(self, voice: Voice | None, dictionary: Mapping[str, Sequence[Phones]], language: str) -> None:
        self.voice, self.language = voice, language
        ipa = as_ipa({phone for variants in dictionary.values() for phones in variants for phone in phones})
        self.dictionary: dict[str, list[Phones]] = {}
        for word, variants in dictionary.items():
            listed = self.dictionary.setdefault(lower_case(word.replace("’", "'"), language), [])
            listed += [tuple(ipa[phone] for phone in phones) for phones in variants]

    def read(self, texts: Iterable[str]) -> list[list[Word]]:
        transcripts = [[(word, self._to_say(word, text)) for word in words_of(text)] for text in texts]
        entries = self._entries(list(dict.fromkeys(said for words in transcripts for _, said in words)))
        return [[entries[said]._replace(label=word) for word, said in words] for words in transcripts]

    def phones(self, symbol: str) -> list[str]:
        """As they are written here, of one of eSpeak's."""
        symbol = phone_key(symbol).strip("-")
        if not (self.voice and self.voice.language == "nl"):
            return [symbol] if symbol.strip("ˈˌ") else []
        bare = without_stress(symbol)[0]
        return (symbol.removesuffix(bare) + _DUTCH.get(bare, bare)).split()

    def _to_say(self, word: str, text: str) -> str:
        """In lower case, unless it is an acronym in a text that has small letters."""
        is_acronym = len(word) > 1 and word.isupper() and not text.isupper()
        lowered = lower_case(word, self.language)
        return word if is_acronym and lowered not in self.dictionary else lowered

    def _entries(self, words: list[str]) -> dict[str, Word]:
        entries = {}
        for word in words:
            if word[0] in "<[{" or (word in ("ggg", "xxx") and not is_speech(word)):
                entries[word] = Word(word, ((NOISE,),))
            elif listed := self.dictionary.get(word):
                entries[word] = Word(word, tuple(dict.fromkeys(listed))[:MAX_VARIANTS])
            elif not self.voice or len(word) > _LONGEST_WORD:
                entries[word] = Word(word, ((NOISE,),), "not in the dictionary")
        if self.voice and (rest := [word for word in words if word not in entries]):
            texts = [text for word in rest for text in (word, f"{word} {word}", " ".join(word))]
            said = call_espeak("pronounce", voice=self.voice.identifier, texts=texts)
            entries |= {word: self._entry(word, *said[3 * i : 3 * i + 3]) for i, word in enumerate(rest)}
        return entries

    def _entry(self, word: str, alone: Sequence[str], twice: Sequence[str], spelt: Sequence[str]) -> Word:
        """Said twice, a word shows the form that it has within a sentence, such as the weak one of English `a`."""
        phones, doubled = self._parsed(*alone), self._parsed(*twice)
        doubt = _doubt(word, alone[0], phones, self._parsed(*spelt))
        variants = [phones]
        if abs(len(doubled) - 2 * len(phones)) <= 1 and _unstressed(doubled[: -len(phones)]) != _unstressed(phones):
            variants.append(doubled[: -len(phones)])
        if doubt:
            variants.append((NOISE,))
        return Word(word, tuple(filter(None, variants)), doubt)

    def _parsed(self, ipa: str, own: str) -> Phones:
        """eSpeak's IPA keeps only a tone's first digit, and writes a 3 as ɜ. Its own symbols have the whole tone."""
        symbols, mnemonics = (re.findall(r"(?<![^| ])[^|_ ][^| ]*", _SWITCH.sub("", text)) for text in (ipa, own))
        if len(symbols) == len(mnemonics):
            for i, mnemonic in enumerate(mnemonics):
                if re.search(r"[^ˈˌ][\dɜ]$", symbols[i]) and (tone := re.search(r"\d+$", mnemonic)):
                    symbols[i] = symbols[i][:-1] + tone[0]
        return tuple(phone for symbol in symbols for phone in self.phones(symbol))


def _unstressed(phones: Phones) -> list[str]:
    return [without_stress(phone)[0] for phone in phones]


def _doubt(word: str, ipa: str, phones: Phones, spelt: Phones) -> str:
    if not phones:
        return "has no pronunciation"
    if _SWITCH.search(ipa):
        return "read in another language"
    if any(unicodedata.category(letter)[0] in "NS" or letter in "%&@" for letter in word):
        return "has digits or symbols"
    letters = unicodedata.normalize("NFD", word)
    is_of_syllables = bool(regex.search(r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Ethiopic}\p{Cherokee}]", word))
    if len(phones) > 4 * len(letters) + 2:
        return "spelt out"
    if not is_of_syllables and 1 < len(word) < len(phones) and _unstressed(phones) == _unstressed(spelt):
        return "spelt out"
    return ""
