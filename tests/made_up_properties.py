"""A synthetic corpus whose frames hold known properties."""

import numpy as np
import pandas as pd
import soundfile
from made_up_speech import textgrid

CONSONANTS = {"p": 0, "t": 0, "k": 0, "s": 0, "b": 1, "d": 1, "g": 1, "z": 1}  # whether each is voiced
VOWELS = ("a", "i", "u")
PHONES = (*CONSONANTS, *VOWELS)
DIMENSIONS = 20


def write_corpus(folder, speakers=8, syllables=60, recordings=2, seed=0, language=None, voicing=0):
    """Noise with TextGrids, and beside it `FOLDER-frames`, with the layers `told` and `noise`. Returns the tokens.

    A word is a syllable. In `told`, one dimension holds voicing, and others place, vowel, stress, duration and speaker.
    """
    rng, frames, rows = np.random.default_rng(seed), folder.parent / f"{folder.name}-frames", []
    for place in (folder, frames / "told", frames / "noise"):
        place.mkdir(parents=True)
    for speaker in range(speakers):
        voice = rng.normal(size=4)
        for name in (f"{folder.name}{speaker}_{number}" for number in range(recordings)):
            tiers, told, time = {"words": [], "phones": [], "Accent": []}, [], 0
            for _ in range(syllables):
                consonant, vowel, stress = rng.choice(list(CONSONANTS)), rng.choice(VOWELS), int(rng.random() < 0.4)
                start, accent = time, "H*" if stress else "no accent"
                for phone in (str(consonant), str(vowel)):
                    n, x = int(rng.integers(3, 7)), np.zeros(DIMENSIONS)
                    x[voicing] = 4 * CONSONANTS.get(phone, 0.5)
                    x[2 + (PHONES.index(phone) % 4 if phone in CONSONANTS else 4 + VOWELS.index(phone))] = 4
                    x[9:15] = 4 * stress * (phone in VOWELS), n, *voice
                    told.append(np.tile(x + 0.5 * rng.normal(size=DIMENSIONS), (n, 1)))
                    span, time = (time / 50, (time + n) / 50), time + n
                    tiers["phones"].append((*span, "ˈ" + phone if stress and phone in VOWELS else phone))
                    rows.append((f"{name}.wav", *span, phone, f"{folder.name}{speaker}", consonant + vowel, accent))
                tiers["words"].append((start / 50, time / 50, str(consonant + vowel)))
                tiers["Accent"].append((start / 50, time / 50, accent))
            soundfile.write(folder / f"{name}.wav", rng.normal(0, 0.1, time * 320), 16_000)
            (folder / f"{name}.TextGrid").write_text(textgrid(list(tiers.items())), "utf-8")
            np.save(frames / "told" / f"{name}.npy", np.concatenate(told).astype(np.float32))
            np.save(frames / "noise" / f"{name}.npy", rng.normal(size=(time, DIMENSIONS)).astype(np.float32))
    tokens = pd.DataFrame(
        rows, columns=["file_name", "start_time", "end_time", "phone", "speaker_id", "word", "accent"]
    )
    tokens["split"] = np.where(
        tokens["speaker_id"].str.removeprefix(folder.name).astype(int) < speakers / 2, "train", "test"
    )
    listed = tokens[["file_name", "speaker_id", "split"]].drop_duplicates()
    (listed.assign(language=language) if language else listed).to_csv(folder / "metadata.csv", index=False)
    return tokens


def frames_of(folder):
    return f"features:{folder}-frames@50"


def vectors_of(folder, tokens, layer="told"):
    frames = {name: np.load(f"{folder}-frames/{layer}/{name[:-4]}.npy") for name in set(tokens["file_name"])}
    spans = (tokens[["start_time", "end_time"]] * 50).round().astype(int).to_numpy()
    return np.array([frames[name][a:b].mean(axis=0) for name, (a, b) in zip(tokens["file_name"], spans, strict=True)])
