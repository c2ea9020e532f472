"""The part of its recording that a row of `metadata.csv` means, by the columns that a set's tables have."""

from collections.abc import Mapping

from sslnl.loaders.formats.audio import Header
from sslnl.loaders.formats.tables import to_number

COLUMNS = ("channel", "start_time", "end_time")
_SAME_LENGTH = 0.1  # seconds

Stretch = tuple[int, tuple[float, float] | None]  # channel and span, as in a clip
WHOLE: Stretch = (0, None)


def stretch_of(cells: Mapping[str, str], header: Header) -> Stretch:
    """A mono file, or one that is as long as the span, has been cut out already: the cells say where from."""
    channel, *times = (cells.get(column, "") for column in COLUMNS)
    number = to_number(channel) if channel and header.channels > 1 else None
    if number is not None and number not in range(1, header.channels + 1):
        raise ValueError(f"asks for channel {channel} of {header.channels}. Count from 1.")
    start, end = map(to_number, times)
    if any(times) and not 0 <= start < end:
        raise ValueError(f"lasts from {times[0]!r} to {times[1]!r}. Give seconds from the file's start, as in 1.25.")
    is_whole = not any(times) or abs(end - start - header.frames / header.rate) < _SAME_LENGTH
    return int(number or 0), None if is_whole else (start, end)
