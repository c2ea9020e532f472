"""CTM files: recording, channel, start, duration and token on each line."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from sslnl.loaders.formats.tables import read_text, to_number
from sslnl.loaders.speech import Interval
from sslnl.util.errors import abridged, refuse


def read_ctm(path: Path) -> dict[tuple[str, str], list[Interval]]:
    """The tokens by recording and channel, as the file names them."""
    tokens, problems = defaultdict(list), []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        cells = line.split()
        if not cells or cells[0].startswith(";;"):
            continue
        start, duration = map(to_number, cells[2:4]) if len(cells) >= 5 else (-1, -1)
        if start >= 0 and duration >= 0:
            tokens[cells[0], cells[1]].append(Interval(start, start + duration, cells[4]))
        else:
            problems.append(
                f"{path}, line {number}: is not recording, channel, start, duration and token, with spaces between. "
                "Mend it, or put ;; in front."
            )
    refuse(abridged(problems), str(path))
    return dict(tokens)


def channel_numbers(channels: Iterable[str]) -> dict[str, int]:
    """The channels that a CTM or STM file names, counted from 1. One that it does not tell is 0, the mean of all."""
    names = set(channels)
    offset = 1 if "0" in names else 0
    return {name: int(name) + offset if name.isdecimal() else {"A": 1, "B": 2}.get(name.upper(), 0) for name in names}
