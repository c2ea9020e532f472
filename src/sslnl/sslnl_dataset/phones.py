"""A DATA -> its phones with their recordings, unsampled: from alignments, an item file, or a set's phone table."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from sslnl.loaders.about import read_about
from sslnl.loaders.alignments import Level, has_alignment_files
from sslnl.loaders.folders import files_under
from sslnl.loaders.formats.audio import END_TOLERANCE
from sslnl.loaders.formats.item_files import read_items
from sslnl.loaders.items import token_items
from sslnl.loaders.matching import NameFinder, audio_among
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.speech import Credit
from sslnl.loaders.spelling import in_one_spelling, phone_key
from sslnl.sslnl_dataset.building.set_writer import OVERRUN
from sslnl.sslnl_dataset.building.subsets import Reading, Subset, read_aligned
from sslnl.sslnl_dataset.huggingface.exported import shards_in
from sslnl.sslnl_dataset.reading.folder import tables_in
from sslnl.sslnl_dataset.reading.recordings import usable_recordings
from sslnl.sslnl_dataset.reading.token_tables import describe
from sslnl.sslnl_dataset.sources import Data, open_set
from sslnl.util.errors import SslnlError, refuse
from sslnl.util.files import digest, location_of
from sslnl.util.wording import count, some

NO_CONTEXT = "-"
_TIMES = ("start_time", "end_time", "first_time", "last_time")
_IN_ORDER = ["audio", "channel", "start_time", "end_time", "label", "speaker_id"]


@dataclass(frozen=True)
class Phones:
    """One subset's. `rows` are items (see `loaders/items.py`) with a `label` and a `speaker_id`, in a fixed order.

    They have their `previous` and `next` phone, or NO_CONTEXT. Those of alignments also have a `split`, the times of
    their triphone (`first_time`, `last_time`), and those of the stretch that is aligned (`clip_start`, `clip_end`).
    """

    name: str
    origin: Literal["alignments", "items", "table"]
    rows: pd.DataFrame
    location: str
    data: str
    notes: list[str]
    sources: tuple[Credit, ...] = ()
    synthetic: bool = False
    language: str = ""


def digest_of(rows: pd.DataFrame, *columns: str) -> str:
    """Identifies items by their audio, span, label and speaker, and by any further columns."""
    return digest(rows[[*_IN_ORDER, *columns]].to_dict("list"))


def read_phones(data: Data, reading: Reading) -> list[Phones]:
    """From its alignments, where it has any."""
    folder = folder_of(data)
    is_a_set = not folder or bool(tables_in(folder) or shards_in(folder))
    if folder and (not is_a_set or reading.alignments or has_alignment_files(files_under(folder))):
        return [of_alignments(subset, folder) for subset in read_aligned([folder], reading)]
    eval_set = open_set(data)
    rows = token_items(eval_set, ["phone"]).query("table == 'phone'").assign(previous=NO_CONTEXT, next=NO_CONTEXT)
    if rows.empty or (rows["speaker_id"] == "").any():
        raise SslnlError(f"{eval_set.name} has no alignments, and no phone table with a speaker_id for every token.")
    rows = rows.assign(speaker_id=rows["speaker_id"].where(rows["within"], rows["group"]))  # a copy's speakers are one
    return [
        Phones(
            subset,
            "table",
            of_subset.sort_values(_IN_ORDER, ignore_index=True).drop_duplicates(_IN_ORDER[:4], ignore_index=True),
            eval_set.location,
            eval_set.name,
            eval_set.notes_on("phone", subset, fitted=False),
            eval_set.sources,
            eval_set.synthetic,
            eval_set.languages.get(subset, ""),
        )
        for subset, of_subset in rows.groupby("subset")
    ]


def phones_of_item_file(path: Path, data: Data) -> Phones:
    if not (folder := folder_of(data)):
        raise SslnlError(f"With --items, --data is the folder of the recordings that {path.name} names. Give that.")
    rows, audio = read_items(path), audio_among(files_under(folder))
    rows["where"] = f"{path.name}, row " + rows["row"].astype(str)
    finder, recordings = NameFinder(list(audio)), {}
    for name in rows["file"].unique():
        match = re.fullmatch(r"(.+)\.ch(\d{1,4})", name)  # as sslnl writes one channel of several
        recordings[name] = (finder.named(match[1]), int(match[2])) if match else (finder.named(name), 0)
    firsts = rows.drop_duplicates("file")
    n_matches = firsts["file"].map(lambda name: len(recordings[name][0]))
    problems = describe(firsts[n_matches == 0], lambda r: f"{folder} has no recording named {r.file}. Check --data.")
    problems += describe(
        firsts[n_matches > 1], lambda r: f"{r.file} could be {some(recordings[r.file][0])}. Add its folder."
    )
    rows["speaker_id"] = in_one_spelling(rows["speaker_id"], speaker_key)
    problems += describe(rows[rows["speaker_id"] == ""], lambda r: "has no speaker. Add one.")
    refuse(problems, path.name)
    columns = ["label", "previous", "next"]
    rows[columns] = in_one_spelling(rows[columns].stack(), phone_key).unstack()
    rows["audio_filepath"] = rows["file"].map({name: names[0] for name, (names, _) in recordings.items()})
    rows["channel"] = rows["file"].map({name: channel for name, (_, channel) in recordings.items()})
    rows, notes = _with_recordings(rows, audio, folder, END_TOLERANCE)
    about, name = read_about(folder), folder.resolve().name
    return Phones(name, "items", rows, location_of(folder), name, notes, about.sources, about.synthetic, about.language)


def folder_of(data: Data) -> Path | None:
    if isinstance(data, str | os.PathLike) and data not in ("sslnl", "demo") and Path(data).expanduser().is_dir():
        return Path(data).expanduser()
    return None


def of_alignments(subset: Subset, folder: Path, level: Level = "phone") -> Phones:
    rows, name = in_recordings(subset, folder, level), subset.credit.name
    if rows.empty:
        raise SslnlError(f"{name} has alignments, but no {level}s. Name their tier with --{level}-tier.")
    rows = rows.replace({"previous": "", "next": ""}, NO_CONTEXT).assign(where="The alignment of " + rows["clip"])
    audio = {recording: folder / recording for recording in rows["audio_filepath"].unique()}
    rows, notes = _with_recordings(rows, audio, folder, OVERRUN)
    phones = Phones(name, "alignments", rows, location_of(folder), name, _notes_on(level, subset.notes) + notes)
    return replace(phones, sources=(subset.credit,), synthetic=subset.synthetic, language=subset.language)


def in_recordings(subset: Subset, folder: Path, level: Level) -> pd.DataFrame:
    """The tokens with their file, and with times and channels that are those of the file and not of the clip."""
    clips = pd.DataFrame(
        [(c.path.relative_to(folder).as_posix(), c.channel, *(c.span or (0.0, np.inf))) for c in subset.clips.values()],
        list(subset.clips),
        ["audio_filepath", "of_clip", "clip_start", "clip_end"],
    )
    rows = subset.tokens[subset.tokens["level"] == level]
    rows = rows.join(clips, on="clip").sort_values(["clip", "tier", "start_time"], ignore_index=True)
    times = {name: (rows[name] + rows["clip_start"]).round(7) for name in _TIMES}
    return rows.assign(**times, channel=rows["of_clip"].where(rows["of_clip"] > 0, rows["channel"]))


def _notes_on(level: Level, notes: list[str]) -> list[str]:
    """Those of `build`, without what concerns only the other level or its own contrasts."""
    kept = (note for note in notes if not re.match(rf"Never sampled: \S+ (?!{level})\w+ token", note))
    return [re.sub(r" The 59 contrasts .*", "", note).replace("Never sampled", "Taken as pauses") for note in kept]


def _with_recordings(
    rows: pd.DataFrame, audio: dict[str, Path], folder: Path, overrun: float
) -> tuple[pd.DataFrame, list[str]]:
    """Checked against their audio. A stretch of sound that stands twice counts once, or A could be X itself."""
    rows = rows.assign(table="phone", subset=folder.name)
    recordings, problems = usable_recordings(audio.get, rows, str(folder), overrun)
    refuse(problems, str(folder))
    facts = pd.DataFrame(
        [(one.path, one.digest, one.seconds, one.sound, one.channels) for one in recordings.values()],
        list(recordings),
        ["path", "audio", "recording_seconds", "sound", "channels"],
    )
    rows = rows.join(facts, on="audio_filepath").rename(columns={"audio_filepath": "recording"})
    rows["channel"] = rows["channel"].where(rows["channels"] > 1, 0)
    rows = rows.sort_values([*_IN_ORDER, "recording"], ignore_index=True)
    is_copy = rows.duplicated(["sound", "channel", "start_time", "end_time"])
    notes = []
    if is_copy.any():
        names = some(rows["recording"][is_copy].unique(), 3)
        notes.append(f"Left out, as the same stretch of audio stands twice: {count(is_copy.sum(), 'token')} ({names}).")
    return rows[~is_copy].reset_index(drop=True), notes
