"""Pronunciations, and speech with phone and word times, from eSpeak NG.

This file runs as a script, in a process of its own: the library is GPL software, and its output repeats only in a fresh
process. Its argument names one of the functions. That reads JSON on standard input, and prints JSON.
"""

import ctypes
import itertools
import json
import sys
import wave
from pathlib import Path
from typing import Any

_SYNCHRONOUS, _IPA_PHONEME_EVENTS, _UTF8, _BY_CHARACTER, _SPEED = 2, 3, 1, 1, 1
_END_OF_LIST, _WORD, _PHONEME = 0, 1, 7
_IPA, _SEPARATED = 2, ord("|") << 8


class _Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("identifier", ctypes.c_uint),
        ("text_position", ctypes.c_int),
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


class _Voice(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_void_p), ("identifier", ctypes.c_char_p))


def voices() -> dict[str, Any]:
    """The library's version, and each voice's identifier by the language that it is of."""
    library, _ = _started()
    library.espeak_Info.restype = ctypes.c_char_p
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    listed = [voice.contents for voice in itertools.takewhile(bool, library.espeak_ListVoices(None))]
    by_language = {ctypes.string_at(v.languages + 1).decode().lower(): v.identifier.decode() for v in reversed(listed)}
    return {"version": library.espeak_Info(None).decode(), "voices": by_language}


def pronounce(voice: str, texts: list[str]) -> list[tuple[str, str]]:
    """Each in IPA and in eSpeak's own symbols, with `|` between the phones."""
    library, _ = _started()
    _choose(library, voice)
    return [(_phones(library, text, _SEPARATED | _IPA), _phones(library, text, _SEPARATED)) for text in texts]


def pronounce_in(voices: list[str], texts: list[str]) -> list[list[str]]:
    """For each voice, each text in IPA."""
    library, _ = _started()
    said = []
    for voice in voices:
        _choose(library, voice)
        said.append([_phones(library, text, _IPA) for text in texts])
    return said


def _phones(library: Any, text: str, mode: int) -> str:
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    rest, clauses = ctypes.c_char_p(encoded := text.encode()), list[bytes]()
    while rest.value is not None and len(clauses) <= len(encoded):
        clauses.append(library.espeak_TextToPhonemes(ctypes.byref(rest), _UTF8, mode) or b"")
    return b" ".join(clauses).decode(errors="ignore")


def speak(voice: str, speed: int, sentences: dict[str, str]) -> dict[str, list[tuple[str, str, float]]]:
    """Path -> sentence in, a WAV file for each, and path -> (`word` or `phone`, label, onset in seconds) out."""
    library, rate = _started()
    samples, events, text = bytearray(), [], ""

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(_Event))
    def receive(wav: int | None, n_samples: int, new_events: Any) -> int:
        samples.extend(ctypes.string_at(wav, 2 * n_samples) if wav else b"")
        for event in itertools.takewhile(lambda event: event.type != _END_OF_LIST, new_events):
            if event.type == _WORD:
                events.append(("word", text[event.text_position - 1 :][: event.length], event.sample / rate))
            elif event.type == _PHONEME:
                events.append(("phone", event.name.decode(errors="ignore"), event.sample / rate))
        return 0

    library.espeak_SetSynthCallback(receive)
    _choose(library, voice)
    library.espeak_SetParameter(_SPEED, speed, 0)
    library.espeak_ng_SetRandSeed(ctypes.c_long(1))
    spoken = {}
    for path, text in sentences.items():
        encoded = text.encode()
        library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None)
        with wave.open(path, "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(samples)
        spoken[path] = [*events, ("phone", "", len(samples) / 2 / rate)]
        samples.clear()
        events.clear()
    return spoken


def _started() -> tuple[Any, int]:
    """The library, and its sampling rate."""
    import espeakng_loader

    library = ctypes.CDLL(espeakng_loader.get_library_path())
    rate = library.espeak_Initialize(_SYNCHRONOUS, 0, espeakng_loader.get_data_path().encode(), _IPA_PHONEME_EVENTS)
    if rate <= 0:
        sys.exit("its data cannot be read")
    return library, rate


def _choose(library: Any, voice: str) -> None:
    """`voice` may have a variant, as in nl+f2. The library would take an unknown one silently."""
    import espeakng_loader

    variant = voice.partition("+")[2]
    has_variant = not variant or Path(espeakng_loader.get_data_path(), "voices", "!v", variant).is_file()
    if not has_variant or library.espeak_SetVoiceByName(voice.encode()):
        sys.exit(f"it has no voice {voice}")


if __name__ == "__main__":
    function: Any = {"voices": voices, "pronounce": pronounce, "pronounce_in": pronounce_in, "speak": speak}[
        sys.argv[1]
    ]
    json.dump(function(**json.load(sys.stdin)), sys.stdout)
