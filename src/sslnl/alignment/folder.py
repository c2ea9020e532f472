"""Which clips to align, and the folder that gets them with their TextGrids, whichever the aligner."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sslnl.loaders.corpora.layout import METADATA
from sslnl.loaders.folders import short_names
from sslnl.loaders.formats.audio import clip_bytes, stated_seconds
from sslnl.loaders.formats.tables import read_table, read_text
from sslnl.loaders.formats.textgrid import read_textgrid
from sslnl.loaders.speech import Clip, Corpus
from sslnl.loaders.splits import split_role
from sslnl.util.csv_files import write_csv
from sslnl.util.errors import SslnlError, abridged, collecting, refuse
from sslnl.util.files import atomic, write_text
from sslnl.util.progress import few_warnings
from sslnl.util.wording import dropped, some

MAX_RECORDINGS = 50_000


def choose_clips(
    corpus: Corpus, splits: Sequence[str] | None, minutes: float | None, seed: int
) -> tuple[list[Clip], list[str]]:
    """The clips to align, named as in the output folder, and notes on those left out."""
    clips = corpus.clips
    if len(languages := sorted({clip.language for clip in clips} - {""})) > 1:
        raise SslnlError(
            f"{corpus.folder} holds several languages ({some(languages)}). Give one, or use `sslnl build`."
        )
    if splits:
        known = sorted({clip.split for clip in clips} - {""})
        meant = {name: {split for split in known if name.lower() in (split, split_role(split))} for name in splits}
        if unknown := [name for name in splits if not meant[name]]:
            raise SslnlError(f"{corpus.folder} has no split {some(unknown)}. It has {some(known) or 'none'}.")
        clips = [clip for clip in clips if any(clip.split in names for names in meant.values())]
    if minutes is not None:
        clips = _per_speaker(clips, minutes, seed)
    if len(clips) > MAX_RECORDINGS:
        raise SslnlError(
            f"{corpus.folder} has {len(clips):,} recordings, and the limit is {MAX_RECORDINGS:,}. A set needs far "
            "fewer: give --minutes 20 or, for MLS, --splits dev,test."
        )
    with few_warnings("encoding"):
        clips = list(map(with_transcript, clips))
    notes = dropped([clip.name for clip in clips if not clip.text], "for lack of a transcript")
    if not (clips := [clip for clip in clips if clip.text]):
        raise SslnlError(
            f"{corpus.folder} has no transcripts. Put them in {METADATA} (columns file_name and text), or in a .txt or "
            ".lab file beside each recording."
        )
    short = short_names([clip.name for clip in corpus.clips])
    return [replace(clip, name=f"audio/{short[clip.name]}") for clip in clips], notes


def check_same_speech(folder: Path, clips: Sequence[Clip]) -> None:
    """Stop where the folder has other audio under all the names that it shares with these clips.

    A corpus of the same name and language would otherwise replace an earlier one, recording by recording.
    """
    shared = [clip for clip in clips if (folder / clip.name).is_file()]
    if len(shared) > 1 and not any((folder / clip.name).read_bytes() == clip_bytes(clip) for clip in shared):
        raise SslnlError(f"{folder} holds the alignments of other audio with the same names. Choose another folder.")


def lengths_of(clips: Sequence[Clip], max_minutes: int) -> dict[Clip, float]:
    """In seconds. It refuses recordings that cannot be read or are too long, before any is aligned."""
    problems: list[str] = []
    lengths = {}
    for clip in clips:
        with collecting(problems):
            lengths[clip] = stated_seconds(clip)
            if lengths[clip] > max_minutes * 60:
                raise SslnlError(
                    f"{clip.path} lasts over {max_minutes} minutes. Cut it, and its transcript, into parts."
                )
    refuse(abridged(problems), "The source")
    return lengths


def save_alignment(folder: Path, clip: Clip, textgrid: str) -> None:
    audio, text, grid = _files(folder, clip)
    if grid.exists():  # of other audio or another text, but perhaps corrected by hand
        _set_aside(grid)
    with atomic(audio) as file:
        file.write(clip_bytes(clip))
    write_text(text, f"{clip.text}\n")
    write_text(grid, textgrid)


def is_aligned(folder: Path, clip: Clip) -> bool:
    """Whether an earlier run aligned this audio with this text. A TextGrid that was corrected since counts too."""
    audio, text, grid = _files(folder, clip)
    try:
        read_textgrid(grid)
        return text.read_bytes() == f"{clip.text}\n".encode() and audio.read_bytes() == clip_bytes(clip)
    except SslnlError, OSError:
        return False


def write_metadata(folder: Path, clips: Sequence[Clip]) -> None:
    """Add to the table. Rows of earlier runs stay, and so does what the user filled in where the source is silent."""
    path, columns = folder / METADATA, ["file_name", "speaker_id", "text", "split"]
    rows = pd.DataFrame([(clip.name, clip.speaker, clip.text, clip.split) for clip in clips], columns=columns)
    if path.exists():
        earlier = read_table(path, columns[:1], columns[1:], prose=["text"]).reindex(columns=columns, fill_value="")
        both = pd.concat([earlier, rows]).replace("", None)
        rows = both.groupby("file_name", sort=False, as_index=False).last().fillna("")
        if rows.to_numpy().tolist() == earlier.to_numpy().tolist():
            return
        if not read_text(path).startswith(",".join(columns) + "\n"):  # it may have columns of the user's own
            _set_aside(path)
    write_csv(path, rows)


def _set_aside(path: Path) -> None:
    path.rename(next(old for n in itertools.count(1) if not (old := Path(f"{path}.old{n}")).exists()))


def _files(folder: Path, clip: Clip) -> tuple[Path, Path, Path]:
    audio = folder / clip.name
    return audio, audio.with_suffix(".txt"), audio.with_suffix(".TextGrid")


def with_transcript(clip: Clip) -> Clip:
    return clip if clip.text or clip.span else replace(clip, text=_text_beside(clip.path))


def _text_beside(audio: Path) -> str:
    transcript = next((path for suffix in (".txt", ".lab") if (path := audio.with_suffix(suffix)).is_file()), None)
    return " ".join(read_text(transcript).split()) if transcript else ""


def _per_speaker(clips: Sequence[Clip], minutes: float, seed: int) -> list[Clip]:
    """Clips in a seeded order, until each speaker has the minutes."""
    if not all(clip.speaker for clip in clips):
        raise SslnlError(
            f"--minutes needs every recording's speaker: give them in {METADATA}, or for IFADV with --speakers."
        )
    taken: Counter[str] = Counter()
    chosen = []
    for index in np.random.default_rng(seed).permutation(len(clips)):
        if taken[(clip := clips[index]).speaker] < minutes * 60_000:
            taken[clip.speaker] += round(stated_seconds(clip) * 1000)
            chosen.append(index)
    return [clips[index] for index in sorted(chosen)]
