"""STM references, as sclite reads them: recording, channel, speaker, start, end, labels and text on each line."""

import re
from pathlib import Path
from typing import NamedTuple

from sslnl.loaders.formats.ctm import channel_numbers
from sslnl.loaders.formats.tables import read_text, to_number
from sslnl.loaders.speech import Choices
from sslnl.util.errors import abridged, refuse

OPTIONAL = "()"  # as a choice: the word was left out, which counts as right
_LINE = re.compile(r"(\S+)\s+(\S+)\s+(\S+)\s+(\S+)\s+(\S+)(?:\s+<[^<>]*>)?(?:\s+(.*))?")
_PART = re.compile(r"\{([^{}]*/[^{}]*)\}|(?<!\S)\((\S+)\)(?!\S)")
_NOISE = re.compile(r"\[[^\[\]]*\]")
_UNSCORED, _NO_SPEAKER = "ignore_time_segment_in_scoring", "inter_segment_gap"


class Segment(NamedTuple):
    line: int
    recording: str
    channel: int  # from 1; 0 is the mean of all
    speaker: str
    span: tuple[float, float]
    text: str  # with the first of each choice
    choices: Choices  # empty where there are none


def read_stm(path: Path) -> list[Segment]:
    """The lines that are scored."""
    lines = enumerate(map(str.strip, read_text(path).splitlines()), start=1)
    rows = [(number, _LINE.fullmatch(line)) for number, line in lines if line and not line.startswith(";;")]
    channels = channel_numbers(row[2] for _, row in rows if row)
    segments, problems = [], []
    for number, row in rows:
        recording, channel, speaker, *times, text = row.groups("") if row else [""] * 6
        start, end = map(to_number, times)
        if not 0 <= start <= end:
            problems.append(
                f"{path.name}, line {number}: is not recording, channel, speaker, start, end and text. "
                "Mend it, or put ;; in front."
            )
        elif start < end and _UNSCORED not in text.lower() and speaker.lower() != _NO_SPEAKER:
            parts = text_choices(text)
            first = " ".join(" ".join(part[0] for part in parts).split())
            choices = parts if any(len(part) > 1 for part in parts) else ()
            segments.append(Segment(number, recording, channels[channel], speaker, (start, end), first, choices))
    refuse(abridged(problems), path.name)
    return segments


def text_choices(text: str) -> Choices:
    """A word in parentheses may be left out. Braces hold wordings to choose from, of which @ is none.

    >>> text_choices("ja (uh) { @ / eh } nee (%HESITATION)")
    (('ja',), ('uh', '()'), ('', 'eh'), ('nee',), ('', '()'))
    """
    text = _NOISE.sub(" ", text)
    parts: list[tuple[str, ...]] = []
    reached = 0
    for match in _PART.finditer(text):
        parts.append((text[reached : match.start()].strip(),))
        if match[1]:
            parts.append(tuple(" ".join(word for word in way.split() if word != "@") for way in match[1].split("/")))
        else:
            parts.append(("" if match[2].startswith("%") else match[2], OPTIONAL))  # a class is no word to say
        reached = match.end()
    return tuple(part for part in [*parts, (text[reached:].strip(),)] if part != ("",))
