"""Synthetic corpora in the layouts that `build` and `align` read. Each phone is a tone of its own pitch."""

import numpy as np
import soundfile

PHONE_SECONDS = 0.1
IPA, MAUS, CGN = range(3)
LEXICON = {
    "maan": ("m aː n", "m a: n", "m a n"),
    "boom": ("b oː m", "b o: m", "b o m"),
    "vis": ("v ɪ s", "v I s", "v I s"),
    "huis": ("h œy s", "h 9y s", "h Y+ s"),
    "één": ("eː n", "e: n", "e n"),
    "bus": ("b ʉ s", "b Y s", "b Y s"),
    "de": ("d ə", "d @", "d @"),
    "tijd": ("t ɛi t", "t Ei t", "t E+ t"),
}
PITCH = {
    phone: 300 + 150 * i for i, phone in enumerate(sorted({p for ipa, *_ in LEXICON.values() for p in ipa.split()}))
}
SEATS = {"DVA1A": "AB", "DVA2C": "CD", "DVA4C": "CG", "DVA7B": "BJ"}  # made up: B and C sit twice


def timed(words, spelling, start=0.0):
    """The (start, end, label) of the words and of their phones."""
    spans, phones = [], []
    for word in words:
        first = len(phones)
        for phone in LEXICON[word][spelling].split():
            at = start + len(phones) * PHONE_SECONDS
            phones.append((round(at, 4), round(at + PHONE_SECONDS, 4), phone))
        spans.append((phones[first][0], phones[-1][1], word))
    return spans, phones


def spoken(words, rng, rate=16_000):
    time = np.arange(round(PHONE_SECONDS * rate)) / rate
    tones = [np.sin(2 * np.pi * PITCH[phone] * rng.normal(1, 0.005) * time) for *_, phone in timed(words, IPA)[1]]
    return 0.3 * np.concatenate(tones) + rng.normal(0, 0.01, len(tones) * len(time))


def sentence(rng):
    return [str(word) for word in rng.permutation(list(LEXICON))]


def textgrid(tiers, *, long=False, old_header=False):
    """`tiers` are (name, intervals). Gaps are filled with empty intervals, as Praat has them."""
    end = max(intervals[-1][1] for _, intervals in tiers if intervals)

    def line(name, value):
        value = '"' + value.replace('"', '""') + '"' if isinstance(value, str) else value
        return f"    {name} = {value} " if long else str(value)

    head = (
        ['File type = "ooTextFile short"', '"TextGrid"']
        if old_header
        else ['File type = "ooTextFile"', 'Object class = "TextGrid"']
    )
    lines = [*head, "", line("xmin", 0), line("xmax", end), "tiers? " * long + "<exists>", line("size", len(tiers))]
    lines += ["item []:"] * long
    for number, (name, intervals) in enumerate(tiers, start=1):
        filled = []
        for start, stop, label in [*intervals, (end, end, None)]:
            if start > (reached := filled[-1][1] if filled else 0):
                filled.append((reached, start, ""))
            filled += [(start, stop, label)] * (label is not None)
        lines += [f"item [{number}]:"] * long + [line("class", "IntervalTier"), line("name", name)]
        lines += [line("xmin", 0), line("xmax", end), line("intervals: size", len(filled))]
        for index, (start, stop, label) in enumerate(filled, start=1):
            lines += [f"intervals [{index}]:"] * long + [line("xmin", start), line("xmax", stop), line("text", label)]
    return "\n".join(lines) + "\n"


def write_speech(folder, speakers=7, recordings=3, *, name="p{s}_{r}", spelling=IPA, tiers=("words", "phones")):
    """Audio with TextGrids beside it. Returns each recording's speaker and words, by file name."""
    rng, said = np.random.default_rng(0), {}
    for s in range(speakers):
        for r in range(recordings):
            path, words = folder / f"{name.format(s=s, r=r)}.wav", sentence(rng)
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, spoken(words, rng), 16_000)
            if tiers:
                named = zip((tier.format(s=s) for tier in tiers), timed(words, spelling), strict=True)
                path.with_suffix(".TextGrid").write_text(textgrid(list(named)), "utf-8")
            said[path.relative_to(folder).as_posix()] = f"p{s}", words
    return said


def write_babble(folder, splits, recordings=2):
    """A speaker for each split, who says 30 random phones of three and then pauses. The tones are easily confused."""
    rng, time, rows = np.random.default_rng(0), np.arange(1600) / 16_000, ["file_name,speaker_id,text,split"]
    folder.mkdir(parents=True)
    for speaker, split in enumerate(splits):
        for name in (f"p{speaker}_{number}" for number in range(recordings)):
            phones = rng.choice(["a", "i", "u"], 30).tolist()
            tones = [np.sin(2 * np.pi * (500 + 100 * "aiu".index(p)) * rng.normal(1, 0.05) * time) for p in phones]
            audio = np.pad(0.3 * np.concatenate(tones), (0, 3333))
            soundfile.write(folder / f"{name}.wav", audio + rng.normal(0, 0.01, len(audio)), 16_000)
            tier = [(i / 10, (i + 1) / 10, phone) for i, phone in enumerate(phones)]
            (folder / f"{name}.TextGrid").write_text(textgrid([("phones", tier)]), "utf-8")
            rows.append(f"{name}.wav,p{speaker},{' '.join(phones)},{split}")
    (folder / "metadata.csv").write_text("\n".join(rows), "utf-8")
    return folder


def write_metadata(folder, said):
    rows = [f"{name},{speaker},{' '.join(words)}" for name, (speaker, words) in said.items()]
    (folder / "metadata.csv").write_text("\n".join(["file_name,speaker_id,text", *rows, ""]), "utf-8")
    return folder


def write_mls(folder, speakers=6, segments=2):
    rng = np.random.default_rng(1)
    for speaker in range(100, 100 + speakers):
        part = folder / ("dev", "test")[speaker % 2]
        (book := part / f"audio/{speaker}/77").mkdir(parents=True)
        for number in range(segments):
            segment, words = f"{speaker}_77_{number:06}", sentence(rng)
            soundfile.write(book / f"{segment}.flac", spoken(words, rng), 16_000)
            with (part / "transcripts.txt").open("a", encoding="utf-8") as file:
                file.write(f"{segment}\t{' '.join(words)}\n")
    return folder


def write_ifadv(folder, *, seats=True):
    """Stereo at 48 kHz, with Latin-1 TextGrids in the old short form. Returns each turn's start and words, by name.

    A dialogue has four turns of two chunks each, and after the first turn a laugh, which is no turn.
    """
    rng, rate, turns = np.random.default_rng(2), 48_000, {}
    for part in ("Annotations/ort", "Annotations/awd", "AudioFLAC"):
        (folder / part).mkdir(parents=True)
    for dialogue in SEATS:
        audio = rng.normal(0, 0.002, (14 * rate, 2))
        chunks, words, phones = ({1: [], 2: []} for _ in range(3))
        for index in range(4):
            channel, start, said = 1 + index % 2, 1 + 3 * index, sentence(rng)
            voice = spoken(said, rng, rate)
            audio[start * rate :][: len(voice), channel - 1] += voice
            audio[start * rate :][: len(voice), 2 - channel] += 0.4 * np.sin(np.arange(len(voice)) * 0.9)
            own_words, own_phones = timed(said, CGN, start)
            own_words = [(a, b, word.replace("é", "\\e'")) for a, b, word in own_words]
            for half in (own_words[:4], own_words[4:]):
                chunks[channel].append((half[0][0], half[-1][1], " ".join(word for *_, word in half) + "."))
            words[channel] += own_words
            phones[channel] += own_phones
            turns[f"{dialogue}_ti-{index}_ch-{channel}"] = start, said
            if index == 0:
                chunks[2].append((3.25, 3.4, "ggg."))
        soundfile.write(folder / f"AudioFLAC/{dialogue}.flac", audio, rate)
        for variant, late in {"": 6, "Shift": 0}.items() if dialogue == "DVA2C" else [("", 0)]:

            def tiers(*kinds, late=late):
                return [
                    (f"spreker{c}", [(a + late, b + late, x) for a, b, x in kind[c]]) for c in (1, 2) for kind in kinds
                ]

            ort, awd = textgrid(tiers(chunks), old_header=True), textgrid(tiers(words, words, phones), old_header=True)
            (folder / f"Annotations/ort/{dialogue}_15min_3rd_pass{variant}.ort").write_text(ort, "latin-1")
            (folder / f"Annotations/awd/{dialogue}_aligned{variant}.stg").write_text(awd, "latin-1")
    if seats:
        rows = [f"{dialogue},{a},{b}" for dialogue, (a, b) in SEATS.items()]
        (folder / "speakers.csv").write_text("\n".join(["dialogue,spreker1,spreker2", *rows]))
    return turns


def heard_phones(corpus):
    """The phone that each phone token's audio really holds, going by its pitch."""
    heard = []
    for token in corpus.tokens[corpus.tokens["table"] == "phone"].itertuples():
        audio, rate = soundfile.read(corpus.recordings[token.audio_filepath].path, always_2d=True)
        piece = audio[round(token.start_time * rate) : round(token.end_time * rate)]
        piece = piece[:, token.channel - 1] if token.channel else piece.mean(axis=1)
        pitch = np.abs(np.fft.rfft(piece, rate)).argmax()
        heard.append(min(PITCH, key=lambda phone, pitch=pitch: abs(PITCH[phone] - pitch)))
    return heard


def labels_fit_the_audio(corpus):
    labels = corpus.tokens["label"][corpus.tokens["table"] == "phone"].tolist()
    return len(labels) > 0 and heard_phones(corpus) == labels


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
