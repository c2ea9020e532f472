"""Calls to eSpeak NG, each in a process of its own, and its voice for a language."""

import json
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pycountry

from sslnl.loaders.languages import iso_codes
from sslnl.util.errors import SslnlError

# Where a code is not the name of a voice. American English is what most English corpora hold.
_VOICES = {
    "en": "en-us", "fr": "fr-fr", "zh": "cmn", "zh-hk": "yue", "no": "nb", "kmr": "ku", "chr": "chr-us-qaaa-x-west",
    "es-mx": "es-419", "en-sc": "en-gb-scotland", "en-au": "en-gb", "en-nz": "en-gb", "pes": "fa", "arb": "ar",
    "swh": "sw", "ekk": "et", "lvs": "lv", "zsm": "ms", "npi": "ne", "ory": "or", "uzn": "uz", "azj": "az",
}  # fmt: skip


class Voice(NamedTuple):
    language: str  # eSpeak's name for it, such as en-us
    identifier: str


def call_espeak(function: str, folder: Path | None = None, **arguments: Any) -> Any:
    """One of `in_espeak.py`, with `folder` as its working directory."""
    if not find_spec("espeakng_loader"):
        raise SslnlError("This needs eSpeak NG, which is an extra: run `pip install espeakng-loader`.")
    command = [sys.executable, "-P", str(Path(__file__).with_name("in_espeak.py")), function]
    done = subprocess.run(command, input=json.dumps(arguments).encode(), cwd=folder, capture_output=True, check=False)
    if done.returncode:
        reason = (done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"])[-1]
        raise SslnlError(f"eSpeak NG failed ({reason}). Check the free space, or reinstall espeakng-loader.")
    return json.loads(done.stdout)


@cache
def installed() -> dict[str, Any]:
    return dict(call_espeak("voices"))


def voice_for(language: str) -> Voice | None:
    """By an ISO code, a locale such as sv-SE, a code of WebMAUS such as eng-GB, or eSpeak's own name."""
    given, voices = language.strip().lower().replace("_", "-"), installed()["voices"]
    first, _, region = given.partition("-")
    if country := pycountry.countries.get(alpha_3=region):
        region = country.alpha_2.lower()
    codes = [*iso_codes(language), first]
    for name in (given, *(f"{code}-{region}" for code in codes), *codes):
        if (name := _VOICES.get(name, name)) in voices:
            return Voice(name, voices[name])
    return None
