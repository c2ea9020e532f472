"""Which phones a source has: the 37 Dutch ones, or its own labels."""

import re
from dataclasses import dataclass

import pandas as pd

from sslnl.loaders import dutch
from sslnl.loaders.phonology import stress_of, without_stress
from sslnl.loaders.spelling import commonest_spellings, phone_key
from sslnl.util.wording import some

_POSITION = re.compile(r"(?<=.)_[BIES]$")  # Kaldi's place in the word
_SPELLINGS = dutch.SPELLINGS | {"IPA": dutch.SPELLINGS["IPA"] | dutch.ESPEAK}
_MFA_DUTCH = {"ɥ", "ɛ̈", "ɔ̈", "ʏ̈"}


@dataclass(frozen=True)
class Inventory:
    labels: dict[str, str]  # as in the source -> as in the set; a label that is not here is unknown
    stress: dict[str, str]  # by the source's label, as `stress_of` gives it
    dutch: bool
    notes: list[str]


def phone_inventory(phones: pd.Series, language: str) -> Inventory:
    """`language` is `nl`, another code, or empty to let the labels tell."""
    tokens = phones.value_counts()
    labels, notes = commonest_spellings(tokens.to_dict(), phone_key), []
    if respelt := sorted(f"{old} as {new}" for old, new in labels.items() if old != new):
        notes.append(f"Spellings were evened out, reading {some(respelt, 5)}.")
    if sum(tokens[label] for label in labels if _POSITION.search(label)) > tokens.sum() / 2:
        labels = {old: _POSITION.sub("", new) for old, new in labels.items()}
        notes.append("Phones lose their position marks (_B, _I, _E, _S).")
    marked = stress_of(set(labels.values()))
    stress = {old: marked[new] for old, new in labels.items()}
    if any(stress.values()):
        labels = {old: without_stress(new)[0] for old, new in labels.items()}
        notes.append("Stress marks go from the labels into the column stress.")
    if not labels or language not in ("", "nl"):
        return Inventory(labels, stress, False, notes)

    keyed = ({phone_key(label): ipa for label, ipa in spelling.items()} for spelling in _SPELLINGS.values())
    readings = [{old: ipa[phone_key(new)] for old, new in labels.items() if phone_key(new) in ipa} for ipa in keyed]
    reading = max(readings, key=lambda known: tokens[list(known)].sum())
    share, heard = tokens[list(reading)].sum() / tokens.sum(), set(reading.values())
    is_dutch = share >= 0.5 if language else share >= 0.95 and len(heard) >= dutch.ENOUGH_PHONES and "ə" in heard
    if len(_MFA_DUTCH & set(labels.values())) > 1:
        notes.append("The phones look like MFA's Dutch ones, without schwa or diphthongs. They stay as they are.")
    elif is_dutch:
        notes.append(
            f"The phones are read as Dutch in {list(_SPELLINGS)[readings.index(reading)]} spelling, and written in "
            "IPA. The 59 contrasts are sslnl's own list, not that of the SSL-NL authors."
        )
        return Inventory(reading, stress, True, notes)
    elif language:
        notes.append("The phones are in none of the Dutch spellings MAUS, CGN and IPA. They stay as they are.")
    return Inventory(labels, stress, False, notes)
