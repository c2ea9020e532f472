import random
import unicodedata

import pytest

from sslnl.loaders.text import normalise


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("’s Morgens, zo’n Één!", "'s morgens zo'n één"),
        ("'s-Hertogenbosch en 't Ĳ", "'s hertogenbosch en 't ij"),
        ("'Stop', zei Kees' zus: 'nee'.", "stop zei kees zus nee"),
        ("auto's, d'r en 'n zee-egel", "auto's d'r en 'n zee egel"),
        ("ggg. ja*a ru\\i\"ne*d Xxx caf\\e'*v, <unk> [noise]", "ja ruïne café"),
        (unicodedata.normalize("NFD", "geëerd België"), "geëerd belgië"),
        ("3,5% of € 1.000.", "3,5% of € 1.000"),
        ("Straße İstanbul col·legi ﬁn", "straße istanbul col·legi fin"),
        ("हिन्दी भाषा। น้ำ தமிழ் مَرْحَبًا، ọ̀rọ̀", "हिन्दी भाषाน้ำதமிழ் مَرْحَبًا ọ̀rọ̀"),
        ("می\u200cخواهم zacht\u00ade\u00a0spatie", "می\u200cخواهم zachte spatie"),
        (" ... — | ", ""),
    ],
)
def test_cases(text, expected):
    assert normalise(text) == unicodedata.normalize("NFC", expected)


def test_normalising_again_or_from_another_unicode_form_changes_nothing():
    rng, pieces = random.Random(0), [*"asté'’-., 1*xg\u0308\u0301Ĳİ\u200d%", "ggg", "<unk>", "'s", "कि"]
    for text in ("".join(rng.choices(pieces, k=8)) for _ in range(3000)):
        once = normalise(text)
        assert normalise(once) == once == normalise(unicodedata.normalize("NFD", text)), text
