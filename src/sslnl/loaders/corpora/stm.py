"""STM references, as N-Best has them: recording, channel, speaker, start, end, labels and text on each line."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from sslnl.core.errors import abridged, refuse
from sslnl.core.speech import Clip, Credit, Source
from sslnl.core.wording import some
from sslnl.loaders.corpora.registry import ClipFinder, audio_among
from sslnl.loaders.formats.tables import read_text, to_number

_LINE = re.compile(r"(\S+)\s+(\S+)\s+(\S+)\s+(\S+)\s+(\S+)(?:\s+<[^\s>]*>)?(?:\s+(.*))?")
_CHOICE = re.compile(r"\{([^{}/]*)/[^{}]*\}")
_UNSCORED = "ignore_time_segment_in_scoring"


def read_stm(folder: Path, files: Mapping[str, Path], references: Sequence[Path]) -> Source:
    """A clip for each line that is scored. Of spellings to choose from, `{ a / b }`, the first counts."""
    audio = {name: path for name, path in files.items() if path.suffix.lower() == ".sph"} | audio_among(files)
    recordings = ClipFinder([Clip(name, path) for name, path in audio.items()])
    clips: dict[tuple[object, ...], Clip] = {}
    problems: dict[str, str] = {}
    for path in references:
        lines = [line.strip() for line in read_text(path).splitlines()]
        rows = [
            (n, _LINE.fullmatch(line)) for n, line in enumerate(lines, start=1) if line and not line.startswith(";;")
        ]
        from_zero = any(row and row[2] == "0" for _, row in rows)
        for number, row in rows:
            place = f"{path.name}, line {number}"
            name, channel, speaker, *times, text = row.groups("") if row else [""] * 6
            start, end = map(to_number, times)
            if not 0 <= start <= end:
                problems[place] = (
                    f"{place}: is not recording, channel, speaker, start, end and text. Mend it, or put ;; in front."
                )
            elif _UNSCORED in text.lower() or start == end:
                continue
            elif len(found := recordings.named(name)) != 1:
                fault = f"could be {some(c.name for c in found)}" if found else f"has no audio under {folder}"
                problems.setdefault(name, f"{place}: {name} {fault}. Put one recording of that name there.")
            else:
                track = int(channel) + from_zero if channel.isdecimal() else {"A": 1, "B": 2}.get(channel.upper(), 0)
                text = _CHOICE.sub(r"\1", text)
                clip = Clip(
                    f"{found[0].name}#{len(clips)}",
                    found[0].path,
                    speaker,
                    text,
                    "",
                    track,
                    (start, end),
                    {"text": text},
                )
                if clips.setdefault((clip.path, track, speaker, start, end), clip).text != text:
                    problems[place] = (
                        f"{place}: an earlier line has other words for this stretch. Give one STM file as the SOURCE."
                    )
    refuse(abridged(list(problems.values())), str(folder))
    return Source(folder, Credit(folder.resolve().name), list(clips.values()))
