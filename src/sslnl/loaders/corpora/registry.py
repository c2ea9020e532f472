"""A SOURCE's folder -> its clips, whichever corpus it is."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from sslnl.core.errors import SslnlError, abridged, refuse
from sslnl.core.speech import Clip, Credit, Source
from sslnl.core.wording import count, some
from sslnl.loaders.about import read_about
from sslnl.loaders.corpora import cgn, common_voice, ifadv, mls
from sslnl.loaders.folders import files_under, find, portable
from sslnl.loaders.formats.audio import SUFFIXES
from sslnl.loaders.formats.tables import read_table

METADATA = "metadata.csv"
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,7}$")


def list_source(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise SslnlError(f"{folder} is not a folder. Give the folder that holds the audio.")
    return files_under(folder)


def check_apart(folders: Sequence[Path]) -> None:
    if not folders:
        raise SslnlError("Name at least one folder of speech.")
    for one, other in itertools.combinations([folder.resolve() for folder in folders], 2):
        if one.is_relative_to(other) or other.is_relative_to(one):
            raise SslnlError(f"{other} has recordings that an earlier source has too. Give each once.")


def read_source(folder: Path, files: Mapping[str, Path], *, labels: Sequence[str] = ()) -> Source:
    """A corpus whose layout the files have, or else a plain folder of audio, with these `labels` from its table."""
    if dialogues := ifadv.find_dialogues(files):
        return ifadv.read_ifadv(folder, dialogues)
    if cgn.is_cgn(files):
        return cgn.read_cgn(folder, files)
    if places := common_voice.language_folders(folder):
        return common_voice.read_common_voice(folder, places)
    if not (audio := audio_among(files)):
        raise SslnlError(f"{folder} holds no audio. Give a folder with WAV, FLAC, MP3 or Ogg files, at any depth.")
    if mls.is_mls(audio):
        return mls.read_mls(folder, audio)
    about = read_about(folder)
    credit = about.sources[0] if len(about.sources) == 1 else Credit(folder.resolve().name)
    source = Source(folder, credit, [Clip(name, path) for name, path in audio.items()], about.language, about.synthetic)
    return with_metadata(source, table, labels) if (table := find(folder, METADATA)) else source


def audio_among(files: Mapping[str, Path]) -> dict[str, Path]:
    """The recordings. One that is there in several formats counts once, in the best of them."""
    ranked = sorted(
        (SUFFIXES.index(suffix), name) for name, path in files.items() if (suffix := path.suffix.lower()) in SUFFIXES
    )
    best = {name.rpartition(".")[0]: name for _, name in reversed(ranked)}
    return {name: files[name] for name in sorted(best.values())}


def with_metadata(source: Source, table: Path, labels: Sequence[str] = ()) -> Source:
    """The clips with the speaker, text, split and labels that a table gives them."""
    columns = {"speaker_id": "speaker", "text": "text", "split": "split"}
    rows = read_table(table, ["file_name"], list(dict.fromkeys([*columns, *labels])), prose="text")
    clips = ClipFinder(source.clips)
    given: dict[str, dict[str, str]] = {}
    problems, unknown = [], []
    for number, cells in rows.to_dict("index").items():
        name = cells.pop("file_name")
        matches = clips.named(name)
        cells = {key: value.lower() if key == "split" else value for key, value in cells.items()}
        if len(matches) > 1:
            problems.append(
                f"{table.name}, row {number}: {name} could be {some(c.name for c in matches)}. Add its folder."
            )
        elif not matches:
            unknown.append(name)
        elif given.setdefault(matches[0].name, cells) != cells:
            problems.append(f"{table.name}, row {number}: an earlier row says otherwise of {name}. Remove one.")
    if not given and not problems:
        problems.append(f"{table.name} names none of the recordings, such as {source.clips[0].name}. Check file_name.")
    refuse(abridged(problems), table.name)
    notes = [f"{table.name} lists {count(len(unknown), 'recording')} not found: {some(unknown, 3)}."] * bool(unknown)

    def described(clip: Clip) -> Clip:
        cells = given.get(clip.name, {})
        own: dict[str, Any] = {field: cells[column] for column, field in columns.items() if column in cells}
        return replace(clip, **own, labels={name: cells[name] for name in labels if name in cells})

    return replace(source, clips=list(map(described, source.clips)), notes=(*source.notes, *notes))


class ClipFinder:
    """Finds the clips that a name in a table, or an annotation file's name, can mean."""

    def __init__(self, clips: list[Clip]) -> None:
        self._by_stem: dict[str, list[Clip]] = {}
        for clip in clips:
            self._by_stem.setdefault(PurePosixPath(clip.name).stem.lower(), []).append(clip)
        self._folders = {_folders(clip.name)[0] for clip in clips} - {""}

    def named(self, name: str) -> list[Clip]:
        """Those with this file name, whatever its extension and letter case, whose folders agree with it furthest."""
        name = portable(name)
        file, folders = name.rpartition("/")[2].lower(), _folders(name)
        clips = self._by_stem.get(file) or self._by_stem.get(_EXTENSION.sub("", file), [])
        if folders[0] in self._folders:  # anna/01.TextGrid is never of bert/01.wav
            clips = [clip for clip in clips if _folders(clip.name)[0] == folders[0]]

        def agreement(clip: Clip) -> tuple[int, bool]:
            stem = PurePosixPath(clip.name).stem
            same = list(itertools.takewhile(bool, map(str.__eq__, _folders(clip.name), folders)))
            return len(same), name.rpartition("/")[2].startswith(stem)

        best = max(map(agreement, clips), default=None)
        return [clip for clip in clips if agreement(clip) == best]


def _folders(name: str) -> list[str]:
    """The folders that a name lies in, from the nearest outwards, and then an empty one."""
    return [*name.lower().split("/")[-2::-1], ""] if "/" in name else [""]
