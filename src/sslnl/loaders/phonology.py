"""What a phone's label says of it: its place on the IPA chart, its stress and its tone."""

import itertools
import re
import unicodedata
from collections.abc import Collection
from typing import Any, NamedTuple

from sslnl.loaders import dutch
from sslnl.loaders.spelling import phone_key
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

FEATURES = ("manner", "place", "voicing", "height", "backness", "rounding")

# The chart. A cell is its voiceless and its voiced consonant, or its unrounded and its rounded vowel.
_PLACES = "bilabial labiodental dental alveolar postalveolar retroflex alveolo-palatal palatal velar labial-velar uvular pharyngeal glottal".split()  # fmt: skip # noqa: E501
_CONSONANTS = {
    "plosive":     "pb .. .. td .. ʈɖ .. cɟ kg .. qɢ ʡ. ʔ.",
    "nasal":       ".m .ɱ .. .n .. .ɳ .ȵ .ɲ .ŋ .. .ɴ .. ..",
    "trill":       ".ʙ .. .. .r .. .. .. .. .. .. .ʀ ʜʢ ..",
    "tap":         ".. .ⱱ .. .ɾ .. .ɽ .. .. .. .. .. .. ..",
    "fricative":   "ɸβ fv θð sz ʃʒ ʂʐ ɕʑ çʝ xɣ .. χʁ ħʕ hɦ",
    "approximant": ".. .ʋ .. .ɹ .. .ɻ .. .j .ɰ ʍw .. .. ..",
    "lateral":     ".. .. .. .l .. .ɭ .. .ʎ .ʟ .. .. .. ..",
    "implosive":   ".ɓ .. .. .ɗ .. .ᶑ .. .ʄ .ɠ .. .ʛ .. ..",
    "click":       "ʘ. .. ǀ. ǁ. ǃ. .. .. ǂ. .. .. .. .. ..",
}  # fmt: skip
_BACKNESS = ("front", "central", "back")
_VOWELS = {
    "close": "iy ɨʉ ɯu", "near-close": "ɪʏ ᵻᵿ .ʊ", "close-mid": "eø ɘɵ ɤo", "mid": ".. ə. ..",
    "open-mid": "ɛœ ɜɞ ʌɔ", "near-open": "æ. ɐ. ..", "open": "aɶ .. ɑɒ",
}  # fmt: skip
_WRITTEN_OUT = str.maketrans({
    "ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ", "ɫ": "lˠ", "ɥ": "jʷ", "ɚ": "ə˞", "ɝ": "ɜ˞",
    "ɬ": "sˡ", "ɮ": "zˡ", "ɺ": "ɾˡ", "ɧ": "ʃˠ", "\u0361": "",
})  # fmt: skip
_CHANGES: dict[str, tuple[str, Any]] = {  # the marks that move a phone on the chart
    "\u0325": ("voicing", "voiceless"), "\u030a": ("voicing", "voiceless"), "\u032c": ("voicing", "voiced"),
    "\u032a": ("place", "dental"), "\u0308": ("backness", "central"),
}  # fmt: skip
_SYLLABIC, _NON_SYLLABIC = "\u0329", "\u032f"
_AFFRICATE = re.compile("[pb][ɸβfv]|[tdʈɖ][θðszʃʒʂʐɕʑ]|[cɟ][çʝ]|[kgqɢ][xɣχʁ]")
_ARPABET = dict(
    pair.split(":")
    for pair in "AA:ɑ AE:æ AH:ʌ AO:ɔ AW:aʊ AY:aɪ EH:ɛ ER:ɝ EY:eɪ IH:ɪ IY:i OW:oʊ OY:ɔɪ UH:ʊ UW:u AX:ə AXR:ɚ IX:ɨ UX:ʉ "
    "B:b CH:tʃ D:d DH:ð DX:ɾ EL:l̩ EM:m̩ EN:n̩ F:f G:g HH:h JH:dʒ K:k L:l M:m N:n NG:ŋ P:p Q:ʔ R:ɹ S:s SH:ʃ T:t TH:θ "
    "V:v W:w WH:ʍ Y:j Z:z ZH:ʒ".split()
)
_IN_DUTCH: dict[str, dict[str, Any]] = {"aː": {"backness": "central"}, "ʉ": {"height": "near-close"}}
_ARPABET_STRESS = re.compile(r"(A[AEHOWXY]|E[HRY]|I[HY]|O[WY]|U[HW])([012])", re.IGNORECASE)
_IPA_STRESS = {"ˈ": "1", "ˌ": "2"}
_TONE = re.compile(r"[˥-˩]+|(?<=\D)[0-9⁰¹²³⁴⁵]+$|[\u0300-\u0302\u0304\u030b\u030c\u030f\u1dc4-\u1dc9]")
_READ_SHARE = 0.8  # of the labels. Half of SAMPA's are letters of the IPA too.


class Phone(NamedTuple):
    """A feature that does not apply is empty. A diphthong has those of its first vowel."""

    manner: str = ""
    place: str = ""
    voicing: str = ""
    height: str = ""
    backness: str = ""
    rounding: str = ""
    marks: frozenset[str] = frozenset()  # length, aspiration, a diphthong's glide, and so on

    def distance(self, other: Phone) -> int:
        """In features. Each mark counts as one."""
        on_chart = sum(getattr(self, name) != getattr(other, name) for name in FEATURES)
        return on_chart + max(len(self.marks - other.marks), len(other.marks - self.marks))


def _chart() -> dict[str, Phone]:
    phones: dict[str, Phone] = {}
    for manner, cells in _CONSONANTS.items():
        for place, (voiceless, voiced) in zip(_PLACES, map(tuple, cells.split()), strict=True):
            phones |= {voiceless: Phone(manner, place, "voiceless"), voiced: Phone(manner, place, "voiced")}
    for height, cells in _VOWELS.items():
        for backness, cell in zip(_BACKNESS, cells.split(), strict=True):
            for symbol, rounding in zip(cell, ("unrounded", "rounded"), strict=True):
                phones[symbol] = Phone(height=height, backness=backness, rounding=rounding)
    del phones["."]
    return phones


_CHART = _chart()


def without_stress(label: str) -> tuple[str, str]:
    """The rest of a label, and its stress: 1 is primary, 2 secondary, 0 none, and empty is not marked.

    >>> without_stress("AH0"), without_stress("ˈaː"), without_stress("t")
    (('AH', '0'), ('aː', '1'), ('t', ''))
    """
    if match := _ARPABET_STRESS.fullmatch(label):
        return match[1], match[2]
    for mark, stress in _IPA_STRESS.items():
        if mark in label and label != mark:
            return label.replace(mark, ""), stress
    return label, ""


def stress_of(labels: Collection[str]) -> dict[str, str]:
    """By label. The IPA marks only stress, so its other vowels have none, provided that the marks are on the vowels.

    >>> stress_of(["ˈa", "ə", "t"]), stress_of(["ˈt", "a"])
    ({'ˈa': '1', 'ə': '0', 't': ''}, {'ˈt': '1', 'a': ''})
    """
    stress = {label: without_stress(label)[1] for label in labels}
    vowels = {label for label in labels if (of_ipa(without_tone(phone_key(label))[0]) or Phone()).height}
    marked = {label for label in labels if set(label) & set(_IPA_STRESS)}
    if marked and all(label in vowels or _SYLLABIC in label for label in marked):
        stress |= dict.fromkeys(vowels - marked, "0")
    return stress


def without_tone(label: str) -> tuple[str, str]:
    """The rest of a label without its stress, and its tone: tone letters, final digits, or accents as on an `a`.

    >>> without_tone("a˥˩"), without_tone("ma3"), without_tone("ɛ̀ː"), without_tone("AH1")
    (('a', '˥˩'), ('ma', '3'), ('ɛː', 'à'), ('AH', ''))
    """
    letters = unicodedata.normalize("NFD", without_stress(label)[0])
    tone = "".join(_TONE.findall(letters))
    if not (rest := _TONE.sub("", letters)):
        return label, ""
    if tone and unicodedata.combining(tone[0]):
        tone = f"a{tone}"
    return unicodedata.normalize("NFC", rest), unicodedata.normalize("NFC", tone)


def as_ipa(labels: Collection[str]) -> dict[str, str]:
    """By label: in the IPA with its stress where the inventory is ARPAbet, and else as it is.

    >>> as_ipa(["CH", "AY1", "AH0"])
    {'CH': 'tʃ', 'AY1': 'ˈaɪ', 'AH0': 'ʌ'}
    """
    split = {label: without_stress(label) for label in labels}
    known = {label: (rest.upper(), stress) for label, (rest, stress) in split.items() if rest.upper() in _ARPABET}
    if len(known) < _READ_SHARE * len(split) or all(len(rest) == 1 for rest, _ in known.values()):
        return {label: phone_key(label) for label in labels}
    marks = {stress: mark for mark, stress in _IPA_STRESS.items()}
    spelt = {label: marks.get(stress, "") + _ARPABET[rest] for label, (rest, stress) in known.items()}
    return {label: spelt.get(label, label) for label in labels}


def phones_of(labels: Collection[str]) -> dict[str, Phone]:
    """By label, for one inventory in IPA, ARPAbet or a Dutch spelling. A few labels may be unknown, and are not in it.

    >>> phones_of(["CH", "AY1"])["CH"][:3], phones_of(["d̥", "ø̃ː"])["ø̃ː"][3:6]
    (('affricate', 'postalveolar', 'voiceless'), ('close-mid', 'front', 'rounded'))
    """
    if spelt := dutch.dutch_labels(labels):
        return {label: (of_ipa(ipa) or Phone())._replace(**_IN_DUTCH.get(ipa, {})) for ipa, label in spelt.items()}
    bare = {label: without_tone(ipa)[0] for label, ipa in as_ipa(labels).items()}
    phones = {label: phone for label, ipa in bare.items() if (phone := of_ipa(ipa))}
    if len(phones) < _READ_SHARE * len(bare):
        raise SslnlError(
            f"The labels {some(sorted(bare.keys() - phones.keys()))} are not IPA, ARPAbet or Dutch in MAUS or CGN "
            "spelling, so their features are not known. Write them in one of those, or give your own classes with "
            "--labels, or your own pairs with --contrasts."
        )
    return phones


def near_pairs(labels: Collection[str]) -> list[tuple[str, str]]:
    """Two consonants or two vowels that differ in one feature. Each mark counts as one, and so does tone.

    >>> near_pairs(["p", "b", "d", "a", "aː", "iː"])
    [('a', 'aː'), ('aː', 'iː'), ('b', 'd'), ('b', 'p')]
    """
    phones = phones_of(labels)

    def differences(a: str, b: str) -> int:
        x, y = phones[a], phones[b]
        return x.distance(y) + (without_tone(a)[1] != without_tone(b)[1])

    return [pair for pair in itertools.combinations(sorted(phones), 2) if differences(*pair) == 1]


def of_ipa(label: str) -> Phone | None:
    letters = unicodedata.normalize("NFD", label.translate(_WRITTEN_OUT)).replace("c\u0327", "ç")
    if len(letters) > 2 and letters[1] == _NON_SYLLABIC:  # a rising diphthong is its second vowel
        letters = letters[2:] + letters[0]
    symbols, marks = [c for c in letters if c in _CHART], [c for c in letters if c not in _CHART]
    if not symbols or any(unicodedata.category(mark) not in ("Mn", "Lm", "Sk") or mark.isascii() for mark in marks):
        return None
    phone, *others = (_CHART[symbol] for symbol in symbols)
    if all(symbol == symbols[0] for symbol in symbols[1:]):
        marks += ["ː" for _ in others]
    elif phone.height and all(other.height for other in others):
        marks.append("".join(symbols[1:]))
    elif _AFFRICATE.fullmatch("".join(symbols)):
        phone = phone._replace(manner="affricate", place=others[0].place)
    elif "".join(symbols) in ("kp", "gb", "ŋm"):
        phone = phone._replace(place="labial-velar")
    else:
        return None
    for mark in list(marks):
        if mark in _CHANGES and getattr(phone, _CHANGES[mark][0]):
            phone = phone._replace(**dict([_CHANGES[mark]]))
            marks.remove(mark)
    return phone._replace(marks=frozenset(marks) - {_NON_SYLLABIC})
