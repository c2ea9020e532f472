"""The part of its recording that a row of `metadata.csv` means, by the columns that a set's tables have."""

import math
from collections.abc import Mapping

from sslnl.loaders.formats.audio import Header
from sslnl.loaders.formats.tables import to_number

COLUMNS = ("channel", "start_time", "end_time")
_SAME_LENGTH = 0.1  # seconds

Stretch = tuple[int, tuple[float, float] | None]  # channel and span, as in a clip
WHOLE: Stretch = (0, None)


def stretch_of(cells: Mapping[str, str], header: Header) -> Stretch:
    """A mono file, or one that is as long as the span, has been cut out already: the cells say where from."""
    channel, start, end = (to_number(cells.get(column, "")) for column in COLUMNS)
    if header.channels == 1 or math.isnan(channel):
        channel = 0
    elif channel not in range(1, header.channels + 1):
        raise ValueError(f"asks for channel {cells['channel']} of {header.channels}. Count from 1.")
    if math.isnan(start) or math.isnan(end) or abs(end - start - header.frames / header.rate) < _SAME_LENGTH:
        return int(channel), None
    if not 0 <= start < end:
        raise ValueError("ends before it starts. Give start_time and end_time in seconds from the file's start.")
    return int(channel), (start, end)
