"""Sampled subsets -> an evaluation set on disk."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sslnl.alignment.local.aligned import FITS, fit_table
from sslnl.loaders import dutch
from sslnl.loaders.corpora.layout import METADATA
from sslnl.loaders.eval_set import TABLES, table_file
from sslnl.loaders.formats.audio import check_recording, encoded
from sslnl.loaders.speech import Clip
from sslnl.sslnl_dataset.building.subsets import Subset
from sslnl.sslnl_dataset.contrasts import CONTRASTS
from sslnl.sslnl_dataset.reading.recordings import in_another_unit, unit_question
from sslnl.util.csv_files import write_csv
from sslnl.util.errors import BadAudioError, SslnlError, abridged, refuse
from sslnl.util.files import write_text
from sslnl.util.progress import run_all

OVERRUN = 0.25  # seconds; an alignment that ends later than this after its audio is of other audio
_UNPORTABLE = re.compile(r"[\\\x00-\x1f\x7f\ud800-\udfff]")
_COLUMNS = ["audio_filepath", "start_time", "end_time", "label", "speaker_id", "subset", "split"]
_CONTEXT = ("stress", "previous", "next")  # of phones, for the probes
_ABOUT_RECORDING = ("speaker_id", "text", "subset", "split")


def write_set(folder: Path, subsets: Sequence[Subset]) -> pd.DataFrame:
    """Write the audio, tables and contrasts, and any alignments that were made. Returns the tokens of all tables."""
    tokens = pd.concat([_write_audio(folder, subset) for subset in subsets], ignore_index=True)
    for table, rows in tokens.groupby("table"):
        write_table(folder, table, rows)
    recordings = tokens.groupby("audio_filepath")
    sole = {name: recordings[name].first().where(recordings[name].nunique() == 1, "") for name in _ABOUT_RECORDING}
    write_csv(folder / METADATA, pd.DataFrame(sole).rename_axis("file_name").reset_index())
    if all(subset.dutch for subset in subsets if "phone" in subset.sample.tables) and "phone" in set(tokens["table"]):
        write_text(folder / CONTRASTS, "".join(f"{a},{b}\n" for a, b in [("A", "B"), *dutch.CONTRASTS]))
    fits = {}
    for subset in subsets:
        for clip, aligned in subset.made.items():
            fits[name := _file_of(subset, clip)] = aligned.row()
            write_text((folder / name).with_suffix(".TextGrid"), aligned.textgrid())
    if fits:
        write_csv(folder / FITS, fit_table(fits))
    return tokens


def _file_of(subset: Subset, clip: str) -> str:
    return _UNPORTABLE.sub("_", f"audio/{subset.credit.name}/{clip}")


def write_table(folder: Path, table: str, rows: pd.DataFrame) -> None:
    cells = rows[_COLUMNS].rename(columns={"label": TABLES[table]})
    if "channel" in rows and rows["channel"].any():
        cells["channel"] = rows["channel"].astype(str).replace("0", "")
    for name in _CONTEXT if table == "phone" else ():
        if name in rows and (rows[name] != "").any():
            cells[name] = rows[name]
    write_text(folder / "annotations" / table_file(table), cells.to_csv(index=False, lineterminator="\n"))


def _write_audio(folder: Path, subset: Subset) -> pd.DataFrame:
    """Copy or cut the sampled recordings, and hold their tokens to the length that they really have."""
    name, clips = subset.credit.name, subset.clips
    tokens = pd.concat([rows.assign(table=table) for table, rows in subset.sample.tables.items()], ignore_index=True)
    files = {clip: _file_of(subset, clip) for clip in tokens["clip"].unique()}
    last = subset.tokens.groupby("clip")["end_time"].max()
    problems = []

    def store(clip: str) -> tuple[float, int]:
        try:
            seconds, channels = _store(clips[clip], folder / files[clip])
        except BadAudioError as error:
            problems.append(str(error))
            return 0, 0
        if last[clip] > seconds + OVERRUN:
            problems.append(
                f"The alignment of {clips[clip].path} runs to {last[clip]:g} s, but the audio lasts {seconds:.2f} s. "
                "Are its times in milliseconds, or from another cut of the audio?"
            )
        return seconds, channels

    facts = pd.DataFrame(run_all(store, list(files), f"Writing {name}"), index=list(files), columns=["s", "channels"])
    refuse(abridged(sorted(set(problems))), name)
    seconds, channels = (tokens["clip"].map(facts[column]) for column in facts)
    tokens = tokens.assign(
        audio_filepath=tokens["clip"].map(files),
        subset=name,
        text=tokens["clip"].map(lambda clip: " ".join(clips[clip].text.split())),
        end_time=tokens["end_time"].clip(upper=seconds.round(6)),
        channel=tokens["channel"].where(channels > 1, 0),
    )
    if len(slips := in_another_unit(tokens.assign(seconds=seconds))):
        raise SslnlError(f"The alignment of {clips[slips['clip'].iloc[0]].path} has {unit_question(slips.iloc[0])}")
    wrong = tokens[tokens["channel"] > channels].drop_duplicates("clip")
    refuse(
        [f"The CTM gives {r.clip} a channel {r.channel}, which it lacks. Count from 1." for r in wrong.itertuples()],
        name,
    )
    return tokens[tokens["end_time"] > tokens["start_time"]].sort_values(["table", "audio_filepath", "start_time"])


def _store(clip: Clip, target: Path) -> tuple[float, int]:
    """The clip's seconds and channels."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if clip.span:
        target.write_bytes(encoded(clip))
        return clip.span[1] - clip.span[0], 1
    recording = check_recording(clip.path)
    shutil.copyfile(clip.path, target)
    return recording.seconds, recording.channels
