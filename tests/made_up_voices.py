"""Synthetic labelled corpora: noisy tones between silences, low for one gender and high for the other."""

import zlib

import numpy as np
import pandas as pd
import soundfile

RATE, SILENCE = 16_000, 0.4
SNIPPET = {"snippet": 0.2, "train_size": 1, "test_size": 1}


def write_voice(path, pitch, seconds=0.7):
    rng = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
    time = np.arange(round(seconds * RATE)) / RATE
    tone = 0.3 * np.sin(2 * np.pi * pitch * rng.normal(1, 0.1) * time) + rng.normal(0, 0.02, len(time))
    audio = np.pad(tone, round(SILENCE * RATE))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio + rng.normal(0, 1e-4, len(audio)), RATE)


def people(languages=("en", "nl", "sw"), each=6, clips=2):
    """Rows of file name, speaker, gender and language."""
    return pd.DataFrame(
        [
            (f"{language}-{gender}{i}-{clip}.wav", f"{language}-{gender}{i}", gender, language)
            for language in languages
            for gender in ("female", "male")
            for i in range(each)
            for clip in range(clips)
        ],
        columns=["file_name", "speaker_id", "gender", "language"],
    )


def write_folder(folder, rows=None, *, pitch=lambda row: 300 if row.gender == "male" else 900):
    rows = people() if rows is None else rows
    for row in rows.itertuples():
        write_voice(folder / row.file_name, pitch(row), getattr(row, "seconds", 0.7))
    rows.to_csv(folder / "metadata.csv", index=False)
    return folder


def write_common_voice(folder, rows, *, genders=("female", "male"), accent="accent"):
    for language, own in rows.groupby("language"):
        lines = [f"client_id\tpath\tsentence\tup_votes\tage\tgender\t{accent}"]
        for row in own.itertuples():
            write_voice(folder / language / "clips" / row.file_name, 300 if row.gender == "male" else 900)
            gender = dict(zip(("female", "male"), genders, strict=True)).get(row.gender, row.gender)
            lines.append(f'{row.speaker_id}\t{row.file_name}\t"Ja, zei ze.\t2\t\t{gender}\t{language} north')
        (folder / language / "validated.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def write_pangloss(folder, name, sentences, *, language="nru", pitch=300, seconds=3):
    """`sentences` are who, start and end."""
    write_voice(folder / "audio" / f"{name}.wav", pitch, seconds)
    units = "".join(
        f'<S id="S{i}"{f" who={who!r}" if who else ""}><AUDIO start="{start}" end="{end}"/><FORM>ə˧</FORM></S>'
        for i, (who, start, end) in enumerate(sentences)
    )
    head = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE TEXT SYSTEM "none://example.invalid/Archive.dtd">\n'
    (folder / f"{name}.xml").write_text(
        f'{head}<TEXT id="{name}" xml:lang="{language}"><HEADER/>{units}</TEXT>', "utf-8"
    )
