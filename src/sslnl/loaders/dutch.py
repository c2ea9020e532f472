"""The 37 Dutch phones of SSL-NL, their spellings, and 59 near pairs of them."""

from collections.abc import Collection

from sslnl.loaders.spelling import phone_key

# The same phones in the same order.
IPA = "aː ɑ ɛ eː øː ɪ iː yː ʉ uː oː ɔ ə ɛi œy ɑu p b t d k g ʋ f v s z ʃ x ɣ h m n ŋ r l j".split()
_MAUS = "a: A E e: 2: I i y Y u o: O @ Ei 9y Au p b t d k g w f v s z S x G h m n N r l j".split()
_CGN = "a A E e 2 I i y Y u o O @ E+ Y+ A+ p b t d k g w f v s z S x G h m n N r l j".split()

# Label -> IPA.
SPELLINGS = {
    "IPA": dict(zip(IPA, IPA, strict=True)) | {"ʏ": "ʉ", "ɡ": "g", "w": "ʋ", "ɦ": "h", "i": "iː", "y": "yː", "u": "uː"},
    "MAUS": dict(zip(_MAUS, IPA, strict=True))
    | {"i:": "iː", "y:": "yː", "u:": "uː", "}": "ʉ", "P": "ʋ", "v\\": "ʋ", "h\\": "h", "P2:": "øː", "P9y": "œy"},
    "CGN": dict(zip(_CGN, IPA, strict=True)),
}
ESPEAK = {"ɵ": "ʉ", "ʌʊ": "ɑu", "ɛɪ": "ɛi"}  # eSpeak NG's IPA, where it is unusual
ENOUGH_PHONES = 30  # fewer could as well be another language's

# This list is the project's own: the SSL-NL paper gives the number of its contrasts, not the pairs.
CONTRASTS_BY_FEATURE = {
    "voicing": "p-b t-d k-g f-v s-z x-ɣ",
    "place": "p-t p-k t-k b-d b-g d-g f-s s-ʃ ʃ-x x-h v-z z-ɣ m-n m-ŋ n-ŋ ʋ-j",
    "manner": "p-f b-v t-s d-z k-x g-ɣ b-m d-n g-ŋ v-ʋ n-l n-r l-r",
    "tenseness": "aː-ɑ eː-ɛ eː-ɪ iː-ɪ oː-ɔ yː-ʉ øː-ʉ",
    "height": "iː-eː yː-øː uː-oː ɪ-ɛ ɔ-ɑ",
    "rounding": "iː-yː eː-øː ɛi-œy ɪ-ʉ",
    "backness": "yː-uː øː-oː œy-ɑu",
    "reduction": "ə-ʉ ə-ɛ",
    "diphthong": "ɛi-eː œy-øː ɑu-oː",
}
CONTRASTS = [(a, b) for pairs in CONTRASTS_BY_FEATURE.values() for a, b in (p.split("-") for p in pairs.split())]


def dutch_labels(labels: Collection[str]) -> dict[str, str] | None:
    """IPA -> label, where the labels are the Dutch phones in IPA, MAUS or CGN spelling; otherwise None."""
    for spelling in SPELLINGS.values():
        ipa = {phone_key(label): phone for label, phone in spelling.items()}
        if all(phone_key(label) in ipa for label in labels):
            by_ipa = {ipa[phone_key(label)]: label for label in labels}
            if len(by_ipa) == len(set(labels)) >= ENOUGH_PHONES:
                return by_ipa
    return None
