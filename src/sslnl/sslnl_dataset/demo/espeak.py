"""Speech with phone and word times, from eSpeak NG.

This file runs as a script, in a process of its own: the library is GPL software, and its output
repeats only in a fresh process. It reads a voice, a speed and sentences as JSON on standard input,
writes one WAV file per sentence, and prints the events as JSON.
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


def speak(variant: str, speed: int, sentences: dict[str, str]) -> dict[str, list[tuple[str, str, float]]]:
    """Path -> sentence in, path -> (`word` or `phone`, label, onset in seconds) out."""
    import espeakng_loader

    # The library would take an unknown variant silently, and two speakers would share a voice.
    if not Path(espeakng_loader.get_data_path(), "voices", "!v", variant).is_file():
        sys.exit(f"eSpeak NG has no voice variant {variant}")
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    rate = library.espeak_Initialize(_SYNCHRONOUS, 0, espeakng_loader.get_data_path().encode(), _IPA_PHONEME_EVENTS)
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
    if rate <= 0 or library.espeak_SetVoiceByName(f"nl+{variant}".encode()):
        sys.exit("eSpeak NG has no Dutch voice")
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


if __name__ == "__main__":
    json.dump(speak(**json.load(sys.stdin)), sys.stdout)
