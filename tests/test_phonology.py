"""Features, stress and tone from a phone's label."""

import pandas as pd
import pytest

from sslnl import SslnlError
from sslnl.loaders import dutch
from sslnl.loaders.phonology import FEATURES, near_pairs, phones_of, without_tone

ARPABET = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split()


@pytest.mark.parametrize(
    ("label", "features"),
    [
        ("t͡ʃ", "affricate postalveolar voiceless"),
        ("ʤ", "affricate postalveolar voiced"),
        ("t̪ʰ", "plosive dental voiceless"),
        ("ɡ", "plosive velar voiced"),
        ("ç", "fricative palatal voiceless"),
        ("n̥", "nasal alveolar voiceless"),
        ("tt", "plosive alveolar voiceless"),
        ("k͡p", "plosive labial-velar voiceless"),
        ("ɬ", "fricative alveolar voiceless"),
        ("ˈa:", "open front unrounded"),
        ("ä", "open central unrounded"),
        ("õ", "close-mid back rounded"),
        ("aʊ̯", "open front unrounded"),
        ("i̯u", "close back rounded"),
        ("y˧˥", "close front rounded"),
        ("ɚ", "mid central unrounded"),
    ],
)
def test_the_ipa(label, features):
    assert " ".join(filter(None, phones_of([label])[label][:6])) == features


@pytest.mark.parametrize("spell", [str.upper, str.lower])
def test_arpabet_in_either_case(spell):
    phones = phones_of(list(map(spell, ARPABET)))
    assert [phones[spell(label)].manner for label in ("Y", "R", "CH", "NG")] == [
        *["approximant"] * 2,
        "affricate",
        "nasal",
    ]
    assert sum(phone.voicing == "voiceless" for phone in phones.values()) == 9
    assert sum(bool(phone.height) for phone in phones.values()) == 15


@pytest.mark.parametrize("spelling", ["ipa", "maus", "cgn"])
def test_the_dutch_phones_have_the_features_of_the_reference_table(spelling, real_data):
    table = pd.read_csv(real_data / "phones37.tsv", sep="\t").replace("-", "").set_index(spelling)
    table.loc[table["height"] != "", "voicing"] = ""
    phones = phones_of(list(table.index))
    assert {label: phone[:6] for label, phone in phones.items()} == table[list(FEATURES)].agg(tuple, axis=1).to_dict()


def test_near_pairs_differ_in_one_feature():
    pairs = set(map(frozenset, near_pairs(dutch.IPA)))
    assert {frozenset(pair.split("-")) for pair in dutch.CONTRASTS_BY_FEATURE["voicing"].split()} <= pairs
    assert not {frozenset("pd"), frozenset("pm"), frozenset(("j", "iː"))} & pairs
    assert near_pairs(["p", "pʰ", "bʲ", "a1", "a2"]) == [("a1", "a2"), ("p", "pʰ")]


def test_tones():
    assert [without_tone(label)[1] for label in ("é", "ǎ", "a⁵⁵", "ã", "2", "IY0")] == ["á", "ǎ", "⁵⁵", "", "", ""]


@pytest.mark.parametrize("labels", ["p b t d S Z N @ { I U V", "ph1 ph2 ph3", "C V"])
def test_other_alphabets_are_refused(labels):
    with pytest.raises(SslnlError, match=r"not IPA, ARPAbet or Dutch.*--labels"):
        phones_of(labels.split())
