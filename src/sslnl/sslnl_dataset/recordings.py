"""Finding and checking the audio that token tables point at."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from sslnl.core.corpus import MAX_TOKEN_SECONDS, Recording
from sslnl.core.errors import BadAudioError
from sslnl.core.progress import run_all
from sslnl.loaders.formats.audio import END_TOLERANCE, check_recording
from sslnl.sslnl_dataset.token_tables import describe


def check_recordings(
    locate: Callable[[str], Path | None], tokens: pd.DataFrame, place: str
) -> tuple[dict[str, Recording], list[str]]:
    """The recordings that can be used, and the problems with the others and with spans in them."""
    first_rows = tokens[tokens["audio_filepath"] != ""].drop_duplicates("audio_filepath")
    paths = {name: locate(name) for name in first_rows["audio_filepath"]}
    present = {name: path for name, path in paths.items() if path}
    checked = dict(zip(present, run_all(_check, list(present.values()), "Checking recordings"), strict=True))
    recordings = {name: found for name, found in checked.items() if isinstance(found, Recording)}

    names = first_rows["audio_filepath"]
    problems = describe(
        first_rows[~names.isin(present)],
        lambda r: f"{r.audio_filepath} does not exist. Paths count from {place}.",
    )
    problems += describe(
        first_rows[names.isin(present) & ~names.isin(recordings)],
        lambda r: f"{r.audio_filepath} {checked[r.audio_filepath]}",
    )
    rows = tokens[tokens["audio_filepath"].isin(recordings)]
    facts = [recordings[name] for name in rows["audio_filepath"]]
    rows = rows.assign(seconds=[fact.seconds for fact in facts], channels=[fact.channels for fact in facts])
    outside = rows["end_time"] > rows["seconds"] + END_TOLERANCE
    problems += describe(
        rows[outside],
        lambda r: (
            f"ends at {r.end_time:g} s, but {r.audio_filepath} lasts {r.seconds:.2f} s. "
            "Are the times in milliseconds, or from another cut of the audio?"
        ),
    )
    problems += describe(
        rows[~outside & (rows["end_time"] - rows["start_time"] > MAX_TOKEN_SECONDS)],
        lambda r: f"lasts {r.end_time - r.start_time:g} s, and the limit is {MAX_TOKEN_SECONDS:g} s. Check its times.",
    )
    problems += describe(
        rows[rows["channel"] > rows["channels"]],
        lambda r: f"asks for channel {r.channel}, but {r.audio_filepath} has {r.channels}. Count from 1.",
    )
    return recordings, problems


def _check(path: Path) -> Recording | str:
    try:
        return check_recording(path)
    except BadAudioError as error:
        return error.reason
    except PermissionError:
        return "may not be read. Check its permissions."
