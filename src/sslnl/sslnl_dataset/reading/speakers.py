"""Filling in the speakers and splits that a table lacks, and saying so."""

import itertools
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from sslnl.loaders.corpora.registry import speaker_in_stem, turn_in_name
from sslnl.loaders.eval_set import Note, Recording
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.spelling import in_one_spelling
from sslnl.util.wording import count, some

MIN_SPEAKERS = 4
_LONG_SECONDS, _STRETCH_SECONDS = 60, 30


def with_groups_and_splits(
    tokens: pd.DataFrame, recordings: dict[str, Recording], listed: dict[str, str], seed: int
) -> tuple[pd.DataFrame, list[Note]]:
    """The tokens with `speaker_id`, `group`, `within`, `split` and `split_made` complete.

    `listed` gives speakers by file name, from metadata.csv.
    """
    parts, notes = [], []
    for subset, rows in tokens.groupby("subset"):
        speakers = in_one_spelling(_certain_speakers(rows, listed), speaker_key)
        rows = rows.assign(given=rows["speaker_id"] != "", speaker_id=speakers)
        known = rows["speaker_id"] != ""
        rows = rows.assign(known=known, group=rows["speaker_id"].where(known, rows["audio_filepath"]))
        groups, copies = _one_group_for_copies(rows, recordings)
        rows = rows.assign(group=groups)
        few = rows["group"].nunique() < MIN_SPEAKERS or 0 < rows["speaker_id"][known].nunique() < MIN_SPEAKERS
        if few:
            seconds = rows["audio_filepath"].map({name: recording.seconds for name, recording in recordings.items()})
            files = rows["audio_filepath"].replace(copies)
            rows = rows.assign(group=stretches(files, rows["start_time"], seconds))
        for table, part in rows.groupby("table"):
            part = part.assign(within=few or not part["known"].all(), split_made=(part["split"] == "").all())
            said = []
            if n_filled := (part["known"] & ~part["given"]).sum():
                said.append(f"The speakers of {count(n_filled, 'token')} were taken from other tables or file names.")
            if unknown := (~part["known"]).sum():
                said.append(f"For {count(unknown, 'token')} the speaker is unknown, so each recording stands for one.")
            if repeated := sorted(copies.keys() & set(part["audio_filepath"])):
                pairs = some((f"{name} is {copies[name]}" for name in repeated), 3)
                said.append(f"The same audio stands under several names, so its speakers count as one: {pairs}.")
            if few:
                said.append(
                    "With fewer than four speakers, recordings (or 30 s stretches of long ones) stand in for them."
                )
            notes += [Note(table, subset, text) for text in said]
            if part["split_made"].all() and table != "word-rsa":
                part = part.assign(split=seeded_split(part["group"], seed))
                by = "recording" if part["within"].all() else "speaker"
                notes.append(Note(table, subset, f"The split was made by {by}: two thirds train, seed {seed}.", True))
            parts.append(part.drop(columns=["given", "known"]))
    return pd.concat(parts).sort_index(), notes


def _one_group_for_copies(rows: pd.DataFrame, recordings: dict[str, Recording]) -> tuple[pd.Series, dict[str, str]]:
    """The groups, joined where the same audio is given to several, and for each such copy the first name that it has.

    One recording may hold several speakers. A copy of it, or the same span of it, cannot hold other ones.
    """
    sounds = {name: recording.sound for name, recording in recordings.items() if 0 not in recording.silent}
    heard = rows.assign(sound=rows["audio_filepath"].map(sounds)).dropna(subset="sound")
    by_sound = heard.groupby(["sound", "channel"])
    copied = heard[(by_sound["audio_filepath"].transform("nunique") > 1) & (by_sound["group"].transform("nunique") > 1)]
    spans = ["sound", "channel", "start_time", "end_time"]
    repeated = heard[heard.groupby(spans)["group"].transform("nunique") > 1]
    if copied.empty and repeated.empty:
        return rows["group"], {}
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and copies are rare

    people = DisjointSet(rows["group"].unique())
    for _, groups in itertools.chain(copied.groupby(["sound", "channel"])["group"], repeated.groupby(spans)["group"]):
        for group in groups.unique():
            people.merge(group, groups.iloc[0])
    first_name = copied.groupby(["sound", "channel"])["audio_filepath"].transform("min")
    copies = {name: first for name, first in zip(copied["audio_filepath"], first_name, strict=True) if name != first}
    return rows["group"].map({group: min(same) for same in people.subsets() for group in same}), copies


def fill_from_others(values: pd.Series, *keys: pd.Series) -> pd.Series:
    """Give each empty cell the value that the other rows with the same keys have, where they have just one."""
    same = values.mask(values == "").groupby(list(keys))
    return values.mask((values == "") & (same.transform("nunique") == 1), same.transform("first"))


def _certain_speakers(rows: pd.DataFrame, listed: dict[str, str]) -> pd.Series:
    """Each token's speaker: as given, or else the only one that its recording or file name allows."""
    speakers, files = rows["speaker_id"], rows["audio_filepath"]
    if (speakers != "").all():
        return speakers
    in_name = files.map(lambda name: speaker_in_stem(PurePosixPath(name).stem))
    voices = files.map(lambda name: f"{turn.dialogue} {turn.channel_name}" if (turn := turn_in_name(name)) else "")
    in_metadata = in_one_spelling(files.map(lambda name: listed.get(name, "")), speaker_key)
    for key in (files, in_metadata, in_name, voices):
        speakers = fill_from_others(speakers, key.mask(key == "", files), rows["channel"])
    # Whoever is left is a new speaker, if these ids match the tables' own one to one, however they are spelt.
    # A dialogue's channel is no id: one person may sit in two dialogues.
    for ids in (in_metadata, in_name):
        known = speakers != ""
        pairs = set(zip(ids[known], speakers[known], strict=True))
        if (ids[known] != "").all() and len(pairs) == ids[known].nunique() == speakers[known].nunique():
            speakers = speakers.mask(~known, ids)
    return speakers


def stretches(files: pd.Series, starts: pd.Series, seconds: pd.Series) -> pd.Series:
    """What stands in for each token's speaker: its recording, or its 30 s stretch of one that lasts over 60 s."""
    long = seconds > _LONG_SECONDS
    since = (starts[long].fillna(0) // _STRETCH_SECONDS * _STRETCH_SECONDS).astype(int).astype(str)
    return files.mask(long, files[long] + " from " + since + " s")


def seeded_split(groups: pd.Series, seed: int) -> pd.Series:
    names = np.random.default_rng(seed).permutation(sorted(set(groups)))
    return groups.isin(names[: round(len(names) * 2 / 3)]).map({True: "train", False: "test"})
