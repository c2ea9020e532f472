"""The two papers' settings, and the values that they print, in %."""

from collections.abc import Mapping
from dataclasses import dataclass

SSL_NL_MODELS = {
    "amsterdamNLP/Wav2Vec2-NL": "Dutch",
    "facebook/wav2vec2-base": "English",
    "facebook/wav2vec2-base-100k-voxpopuli": "Multilingual",
    "hf://ewandunbar/humanlike-speech-2022/wav2vec/checkpoint_unsup_ac_scenes.pt": "Nonspeech",
}
GENDER_LANGUAGE_MODEL = "facebook/wav2vec2-large-xlsr-53"
GENDER_LANGUAGE_SETTINGS = {"layers": "T21", "snippet": "2,5", "train_size": "30m,8h,20h", "test_size": "20m"}


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    corner: str
    columns: tuple[str, ...]
    rows: Mapping[str, tuple[float, ...]]


WER = Table(
    "Table 1: WER after fine-tuning on CGN-o",
    "Model",
    ("CGN-o", "IFADV", "MLS", "CV", "N-Best"),
    {
        "Dutch": (10.4, 65.6, 15.4, 21.0, 25.2),
        "English": (21.5, 84.4, 32.3, 47.9, 53.1),
        "Multilingual": (12.7, 78.8, 23.1, 34.2, 37.2),
        "Nonspeech": (43.5, 94.9, 58.6, 78.4, 75.7),
    },
)
_LENGTHS = ("2 s", "5 s")
ONE_LANGUAGE = Table(
    "Table 2: gender, trained on one language and tested on the others",
    "Trained on",
    _LENGTHS,
    {"30 min": (85.7, 86.2), "8 h": (86.9, 87.3), "20 h": (88.6, 88.0)},
)
ONE_GENDER = Table(
    "Table 3: language, trained on one gender",
    "Trained on",
    ("2 s, female", "2 s, male", "5 s, female", "5 s, male"),
    {
        "female, 1.25 h": (66.0, 63.7, 66.8, 60.1),
        "female, 20 h": (72.1, 69.6, 79.3, 74.1),
        "female, 50 h": (71.7, 69.0, 79.7, 75.1),
        "male, 1.25 h": (61.2, 64.1, 71.9, 68.3),
        "male, 20 h": (68.4, 72.5, 77.3, 81.3),
        "male, 50 h": (68.2, 71.5, 78.7, 82.6),
    },
)
LEFT_OUT = Table(
    "Table 4: gender, tested on the language that was left out",
    "Left out",
    _LENGTHS,
    {"en": (94.2, 91.8), "es": (89.3, 90.0), "fr": (93.8, 93.8), "lg": (78.6, 84.4), "sw": (91.8, 90.2)},
)
OTHER_CORPUS = Table("Section 3.3: gender, tested on another corpus", "Corpus", _LENGTHS, {"Pangloss": (82.7, 87.0)})
