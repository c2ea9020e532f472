"""Who speaks in a source's recordings. Where that is unclear, the user is asked."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from sslnl.core.errors import SslnlError
from sslnl.core.speech import Source
from sslnl.core.wording import count, some
from sslnl.loaders.corpora import ifadv, mls
from sslnl.loaders.corpora.registry import METADATA, with_metadata
from sslnl.loaders.folders import find

SEATS = "speakers.csv"
_FIRST_PART = r"^([^-_ ]+)"
_ROLE = re.compile(
    r"(speaker|spreker|talker|person|participant|channel|spk|sp|ch|s|p)?[\s_-]*[0-4a-d]?|interview\w*|subject", re.I
)
_BY_NAME: dict[str, Callable[[PurePosixPath], str]] = {
    "folders": lambda name: name.parent.name,
    "files": lambda name: name.with_suffix("").as_posix(),
}


def find_speakers(source: Source, tokens: pd.DataFrame, how: str | None) -> tuple[pd.Series, str]:
    """Each token's speaker (empty where a table leaves it out), and where the speakers came from.

    `how` is tiers, folders, files, one, a table, or a pattern on file names. MLS and IFADV have their own ways.
    """
    seats = tokens[["clip", "level", "tier"]].drop_duplicates()
    shared = seats.groupby(["clip", "level"])["tier"].transform("size").groupby(seats["clip"]).transform("max") > 1
    named = seats["tier"].where(shared, seats.groupby("clip")["tier"].transform("max"))
    speakers, origin = _of_seats(source, seats.assign(shared=shared, named=named), how)
    # `score` takes ids that differ only in letter case for one speaker.
    seats = seats.assign(speaker=speakers.groupby(speakers.str.lower()).transform("min"))
    return tokens.merge(seats, how="left", on=["clip", "level", "tier"])["speaker"].set_axis(tokens.index), origin


def with_seated_speakers(source: Source, table: str | None) -> Source:
    """IFADV's turns with their speakers, where a table names them."""
    if table and not (_table(table) and source.credit.name == ifadv.CREDIT.name):
        raise SslnlError(f"--speakers is for IFADV here, and must be a table. Other speakers go in {METADATA}.")
    if source.credit.name != ifadv.CREDIT.name or not (path := _table(table) or find(source.folder, SEATS)):
        return source
    speakers, _ = _of_dialogues(source, pd.Series([ifadv.seat_of(clip) for clip in source.clips]), path)
    return replace(source, clips=[replace(clip, speaker=who) for clip, who in zip(source.clips, speakers, strict=True)])


def _seat_table(source: Source, how: str | None) -> Path | None:
    """The table of who sits where in IFADV's dialogues, if there is one."""
    given = _table(how)
    return given if given and ifadv.is_seat_table(given) else find(source.folder, SEATS)


def _of_seats(source: Source, seats: pd.DataFrame, how: str | None) -> tuple[pd.Series, str]:
    clips = {clip.name: clip for clip in source.clips}
    listed = seats["clip"].map(lambda name: clips[name].speaker).where(~seats["shared"], "")
    if source.credit.name == mls.CREDIT.name and (listed != "").all():
        return listed, "MLS's file names"
    if all(ifadv.seat_of(clip) for clip in source.clips):
        table = _seat_table(source, how)
        if table or (listed == "").any():
            return _of_dialogues(source, seats["clip"].map(lambda name: ifadv.seat_of(clips[name])), table)
        return listed, METADATA
    if table := _table(how):
        if not ifadv.is_seat_table(table):
            return _of_seats(with_metadata(source, table), seats, None)[0], table.name
    elif how:
        return _as_told(seats, how), f"--speakers {how}"

    if (listed != "").any() and not seats["shared"].any():
        return listed, METADATA if find(source.folder, METADATA) else "the corpus's own tables"
    rest = seats[listed == ""]
    if (rest["named"] != "").all() and not _are_roles(rest):
        return listed.mask(listed == "", seats["named"]), "tier names"
    raise SslnlError(_question(source, seats))


def _as_told(seats: pd.DataFrame, how: str) -> pd.Series:
    names = seats["clip"].map(PurePosixPath)
    if how == "one":
        return pd.Series("speaker", seats.index)
    if how == "tiers":
        speakers = seats["named"]
    else:
        speakers = names.map(_BY_NAME.get(how) or _by_pattern(how))
        speakers = speakers.mask(seats["shared"] & (speakers != ""), speakers + " " + seats["named"])
    if len(lacking := seats["clip"][speakers == ""].unique()):
        raise SslnlError(
            f"--speakers {how} gives no speaker for {some(lacking, 3)}. Choose another way, or list them in {METADATA}."
        )
    return speakers


def _by_pattern(pattern: str) -> Callable[[PurePosixPath], str]:
    try:
        compiled = re.compile(pattern)
    except re.error:
        compiled = re.compile("")
    if compiled.groups != 1:
        raise SslnlError(
            f"--speakers {pattern} is not tiers, folders, files, one, a table that exists, or a regular expression "
            f"with one group, such as '{_FIRST_PART}'."
        )
    return lambda name: ((found := compiled.search(name.stem)) and found[1]) or ""


def _are_roles(seats: pd.DataFrame) -> bool:
    """Whether the tier names could be the same in every recording for different people."""
    recordings = seats.groupby("named")["clip"].nunique()
    few = len(recordings) <= seats.groupby("clip")["named"].nunique().max()
    return bool((recordings > 1).any() and (few or all(map(_ROLE.fullmatch, recordings.index))))


def _question(source: Source, seats: pd.DataFrame) -> str:
    lines = [
        f"Who speaks in {source.folder}? Add a {METADATA} with the columns file_name and speaker_id, or give one of:"
    ]
    for how in ("tiers", "folders", _FIRST_PART, "files"):
        try:
            found = sorted(set(_as_told(seats, how)))
        except SslnlError:
            continue
        spelt = f"'{how}'" if how == _FIRST_PART else how
        lines.append(f"--speakers {spelt}, for {count(len(found), 'speaker')}: {some(found, 4)}")
    return "\n  ".join([*lines, "--speakers one, if one person says it all"])


def _of_dialogues(source: Source, seats: pd.Series, table: Path | None) -> tuple[pd.Series, str]:
    if table is None:
        raise SslnlError(
            f"Who speaks in {source.folder}? Some people are in two IFADV dialogues, and the files do not say who. "
            f"Save a table with the columns dialogue, spreker1 and spreker2 (rows like {seats.iloc[0][0]},A,B, with "
            f"the speaker ids of IFADV's documentation) there as {SEATS}, or give it with --speakers."
        )
    people = ifadv.read_seats(table)
    speakers = seats.map(lambda seat: people.get(seat, ""))
    if lacking := sorted({dialogue for dialogue, _ in seats[speakers == ""]}):
        raise SslnlError(f"{table.name} does not name both speakers of {some(lacking)}. Add them.")
    return speakers, table.name


def _table(how: str | None) -> Path | None:
    return path if how and os.path.isfile(path := Path(os.path.expanduser(how))) else None
