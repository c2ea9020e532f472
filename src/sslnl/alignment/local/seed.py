"""The first acoustic model, from eSpeak's synthetic speech."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sslnl.alignment.espeak import call_espeak
from sslnl.alignment.local.features import FRAME_SECONDS, RATE, STEP, cepstra, is_sound, normalised, with_dynamics
from sslnl.alignment.local.graph import sound_of
from sslnl.alignment.local.lexicon import Lexicon, Word
from sslnl.alignment.local.model import FIRST_PHONE, PAUSE, STATES, AcousticModel
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.formats.audio import read_audio
from sslnl.loaders.phonology import of_ipa

_WORDS, _SPEED = 700, 175  # words a minute
_STAND_INS = ("en-us", "de", "es", "ru", "hi")  # voices that count, for a language that eSpeak lacks


def seed_model(
    lexicon: Lexicon, transcripts: Sequence[Sequence[Word]], real: Sequence[Array], numbers: Mapping[str, int]
) -> AcousticModel:
    """The pause is that of the `real` recordings. A sound that eSpeak has not said starts as the nearest one."""
    if lexicon.voice:
        words = (word.label.lower() for words in transcripts for word in words if not word.doubt)
        texts = {lexicon.voice.identifier: list(itertools.islice(filter(_is_a_word, words), _WORDS))}
    else:
        texts = {voice: [str(number) for number in range(0, 130, 3)] for voice in _STAND_INS}
    known, frames, densities = dict(numbers), [], []
    for voice, spoken in texts.items():
        for sound, features in _synthetic(lexicon, voice, spoken):
            frames.append(features)
            states = STATES * np.arange(len(features)) // len(features)
            densities.append(STATES * known.setdefault(sound, len(known)) + states)
    for recording in real:
        frames.append(quiet := with_dynamics(recording)[~is_sound(recording)[::STEP]])
        densities.append(STATES * PAUSE + np.arange(len(quiet)) % STATES)
    model = AcousticModel.fitted(np.concatenate(frames), heard := np.concatenate(densities), len(known))

    said = set(heard // STATES)
    on_chart = {number: phone for sound, number in known.items() if number in said and (phone := of_ipa(sound))}
    means = model.means.reshape(len(known), STATES, -1)
    for sound, number in numbers.items():
        if number >= FIRST_PHONE and number not in said and on_chart and (phone := of_ipa(sound)):
            means[number] = means[min(on_chart, key=lambda other: phone.distance(on_chart[other]))]
    return replace(model, means=means[: len(numbers)].reshape(STATES * len(numbers), -1))


def _is_a_word(label: str) -> bool:
    return label[0] not in "<[{"


def _synthetic(lexicon: Lexicon, voice: str, words: list[str]) -> list[tuple[str, Array]]:
    """Each phone that the voice says in these words, with its features at every frame."""
    sentences = {f"{i}.wav": " ".join(part) for i, part in enumerate(itertools.batched(words, 10, strict=False))}
    if not sentences:
        return []
    with tempfile.TemporaryDirectory() as folder:
        events = call_espeak("speak", Path(folder), voice=voice, speed=_SPEED, sentences=sentences)
        recordings = {name: cepstra(read_audio(Path(folder, name), RATE)) for name in sentences}
    recordings = {name: frames for name, frames in recordings.items() if len(frames)}
    phones = []
    for name, frames in zip(recordings, normalised(list(recordings.values())), strict=True):
        features = with_dynamics(frames, 1)
        onsets = [(label, int(time / FRAME_SECONDS)) for kind, label, time in events[name] if kind == "phone"]
        for (label, start), (_, end) in itertools.pairwise(onsets):
            if len(spelt := lexicon.phones(label)) == 1 and len(features[start:end]):
                phones.append((sound_of(spelt[0]), features[start:end]))
    return phones
