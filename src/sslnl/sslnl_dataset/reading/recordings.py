"""Finding and checking the audio that token tables point at."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.loaders.eval_set import MAX_TOKEN_SECONDS, Recording
from sslnl.loaders.formats.audio import END_TOLERANCE, check_recordings
from sslnl.sslnl_dataset.reading.token_tables import describe
from sslnl.util.errors import BadAudioError


def usable_recordings(
    locate: Callable[[str], Path | None], tokens: pd.DataFrame, location: str, overrun: float = END_TOLERANCE
) -> tuple[dict[str, Recording], list[str]]:
    """The recordings that can be used, and the problems with the others and with spans in them."""
    first_rows = tokens[tokens["audio_filepath"] != ""].drop_duplicates("audio_filepath")
    paths = {name: locate(name) for name in first_rows["audio_filepath"]}
    present = {name: path for name, path in paths.items() if path}
    checked = check_recordings(present.values(), "Checking recordings")
    recordings = {name: fact for name, path in present.items() if isinstance(fact := checked[path], Recording)}
    faults = {name: error.reason for name, path in present.items() if isinstance(error := checked[path], BadAudioError)}

    names = first_rows["audio_filepath"]
    problems = describe(
        first_rows[~names.isin(present)],
        lambda r: f"{r.audio_filepath} does not exist. Paths count from {location}.",
    )
    problems += describe(first_rows[names.isin(faults)], lambda r: f"{r.audio_filepath} {faults[r.audio_filepath]}")
    rows = tokens[tokens["audio_filepath"].isin(recordings)]
    facts = [recordings[name] for name in rows["audio_filepath"]]
    rows = rows.assign(seconds=[fact.seconds for fact in facts], channels=[fact.channels for fact in facts])
    outside = rows["end_time"] > rows["seconds"] + overrun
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
    slips = in_another_unit(rows).drop_duplicates(["table", "subset"])
    problems += describe(slips, lambda r: f"is one of {unit_question(r)}")
    return recordings, problems + _silences(rows, recordings)


def in_another_unit(tokens: pd.DataFrame) -> pd.DataFrame:
    """The tokens that look timed in minutes or hours, of each table in which a quarter does.

    They are shorter than a frame, and lie in the first sixtieth of the `seconds` that their recording has.
    """
    length = tokens["end_time"] - tokens["start_time"]
    is_early = tokens["end_time"] * 60 <= tokens["seconds"] + 1
    is_odd = (length < 0.001) | ((length < 0.02) & is_early)
    return tokens[is_odd & (is_odd.groupby([tokens["table"], tokens["subset"]]).transform("mean") > 0.25)]


def unit_question(token: Any) -> str:
    return (
        f"many tokens that last only some {1000 * (token.end_time - token.start_time):.2g} ms. Are the times in "
        "minutes, or in another unit? Give seconds."
    )


def _silences(tokens: pd.DataFrame, recordings: Mapping[str, Recording]) -> list[str]:
    """Where a model would be given silence: on the wrong channel, or for most of a table."""
    channels = list(zip(tokens["audio_filepath"], tokens["channel"], strict=True))
    is_silent = pd.Series([channel in recordings[name].silent for name, channel in channels], tokens.index, dtype=bool)
    silent = tokens[is_silent].drop_duplicates(["audio_filepath", "channel"])
    faults = [recordings[row.audio_filepath].wrong_channel(row.channel) for row in silent.itertuples()]
    silent = silent.assign(fault=pd.Series(faults, silent.index, dtype=str))
    if len(wrong := silent[silent["fault"] != ""]):
        return describe(wrong, lambda r: f"{r.audio_filepath} {r.fault} Mend the column `channel`.")
    mostly = is_silent & (is_silent.groupby([tokens["table"], tokens["subset"]]).transform("mean") >= 0.5)
    return describe(
        tokens[mostly].drop_duplicates(["table", "subset"]),
        lambda r: f"{r.audio_filepath} is silent, like the audio of most of {r.subset}. Save it again from its source.",
    )
