"""A source's recordings through WebMAUS, into a folder that `build` reads."""

import random
import re
from collections.abc import Sequence
from pathlib import Path

from sslnl.alignment.folder import save_alignment
from sslnl.loaders.alignments import speech_tiers
from sslnl.loaders.formats.audio import encoded
from sslnl.loaders.formats.textgrid import parse_textgrid
from sslnl.loaders.languages import MLS_REGIONS, iso_codes
from sslnl.loaders.speech import Clip, Corpus
from sslnl.services import webmaus
from sslnl.services.http import UnreachableError
from sslnl.util.errors import SslnlError
from sslnl.util.progress import run_all

MAX_MINUTES = 30
_GIVE_UP_AFTER = 10  # failures in a row


def maus_language(given: str | None, corpus: Corpus) -> str:
    """WebMAUS's code for the language given, or else for the source's own: three letters, and mostly a region."""
    name = given or corpus.language
    if re.fullmatch(r"[a-z]{3}-[A-Z]{2}[\w-]*", name):
        return name
    codes, locale = iso_codes(name), re.fullmatch(r"[A-Za-z]{2,3}[-_]([A-Za-z]{2})", name)
    if codes and locale:
        return f"{codes[-1]}-{locale[1].upper()}"
    if codes and codes[0] in MLS_REGIONS:
        return f"{codes[-1]}-{MLS_REGIONS[codes[0]]}"
    if given and re.fullmatch(r"[a-z]{3}", given):
        return given
    raise SslnlError(
        f"Which language is spoken in {corpus.folder}? Give --language, such as nld-NL or eng-US. Without --local, "
        "the recordings are uploaded to WebMAUS."
    )


def align_clips(folder: Path, clips: Sequence[Clip], language: str) -> list[str]:
    """Align each, and return why some failed. It stops where the service is down, or fails again and again."""
    failures: list[str] = []
    in_a_row: list[str] = []

    def align(clip: Clip) -> None:
        try:
            _align(folder, clip, language)
            in_a_row.clear()
        except UnreachableError:
            raise
        except SslnlError as error:
            failures.append(failure := f"{clip.name}: {error}")
            in_a_row.append(failure)
            if len(in_a_row) >= _GIVE_UP_AFTER:
                raise SslnlError(
                    f"{_GIVE_UP_AFTER} recordings in a row failed, so the rest was not sent. Check the language "
                    f"({language}), or try again later. The last was {failure}"
                ) from error

    # In any order, so that the failures of an earlier run do not all come first.
    run_all(align, random.Random().sample(clips, len(clips)), "Aligning with WebMAUS", workers=2)
    return sorted(failures)


def _align(folder: Path, clip: Clip, language: str) -> None:
    aligned = webmaus.align(encoded(clip), clip.text, language)
    if "phone" not in speech_tiers(parse_textgrid(aligned, "WebMAUS's result"), {}, "WebMAUS's result"):
        raise SslnlError("WebMAUS's result has no phones.")
    save_alignment(folder, clip, aligned)
