"""The official set's audio, made again from MLS and IFADV where its release has none."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from sslnl.loaders.corpora import ifadv, mls
from sslnl.loaders.folders import files_under
from sslnl.loaders.formats import audio
from sslnl.loaders.formats.archives import unpacked
from sslnl.loaders.formats.suffixes import AUDIO_SUFFIXES
from sslnl.loaders.matching import audio_among
from sslnl.loaders.speech import Clip
from sslnl.services.zenodo import find_record
from sslnl.sslnl_dataset.official.turn_check import confirmed_turns
from sslnl.util.cache import made_once
from sslnl.util.errors import SslnlError, abridged, refuse
from sslnl.util.files import digest
from sslnl.util.progress import log, run_all
from sslnl.util.wording import count, some

_VERSION = 1  # raise it with any change to how turns are cut or checked
_NO_GUESSING = "So no turn was cut. Ask the SSL-NL authors for their audio, and put it where the tables point."


def reconstruct(corpus: str, tokens: pd.DataFrame) -> tuple[dict[str, Path], str]:
    """The file for each audio_filepath of one subset, `mls` or `ifadv`, and where they came from."""
    stems = tokens["audio_filepath"].map(lambda name: PurePosixPath(name).stem)
    files, how = _segments(sorted(set(stems))) if corpus == "mls" else _turns(tokens.assign(turn=stems))
    return {name: files[stem] for name, stem in zip(tokens["audio_filepath"], stems, strict=True)}, how


def _segments(ids: list[str]) -> tuple[dict[str, Path], str]:
    if copy := _users_copy("SSLNL_MLS"):
        folders = [path for pattern in ("audio", "*/audio", "*/*/audio") for path in sorted(copy.glob(pattern))]
        files = {
            path.stem: path
            for suffix in reversed(AUDIO_SUFFIXES)
            for folder in folders
            for segment in ids
            if (path := folder.joinpath(*segment.split("_")[:2], segment + suffix)).is_file()
        }
        _refuse_missing(ids, files, f"{copy} (SSLNL_MLS)", "Give the folder mls_dutch, or unset it to download them.")
        return files, "taken from a copy of MLS"

    def fetch(folder: Path) -> None:
        for segment, content in mls.segments_on_hub(ids):
            (folder / (segment + (".flac" if content.startswith(b"fLaC") else ".opus"))).write_bytes(content)
        _refuse_missing(ids, _by_stem(folder), mls.ON_HUB.repo, "Set SSLNL_MLS to a copy of mls_dutch.")

    how = f"taken from {mls.ON_HUB.repo}, whose coding may differ from that of the authors' copy"
    return _by_stem(made_once("reconstructed", digest("mls", ids), fetch)), how


def _turns(tokens: pd.DataFrame) -> tuple[dict[str, Path], str]:
    copy = _users_copy("SSLNL_IFADV")

    def cut(folder: Path) -> None:
        by_dialogue = tokens.groupby(tokens["turn"].str.partition("_")[0])
        names = sorted(by_dialogue.groups)
        dialogues = ifadv.find_dialogues(files_under(copy or _from_zenodo("Annotations.zip", names)))
        origin, remedy = str(copy or "IFADV's Zenodo record"), "Set SSLNL_IFADV to a whole, unpacked copy of IFADV."
        _refuse_missing(names, dialogues, origin, remedy)
        turns: list[Clip] = []
        problems: list[str] = []
        for name, rows in by_dialogue:
            confirmed, faults = confirmed_turns(dialogues[name], rows)
            turns += confirmed
            problems += faults
        if problems:
            refuse([*abridged(problems), _NO_GUESSING], "The IFADV audio, when cut again,")
        heard = _by_stem(copy or _from_zenodo("AudioFLAC.zip", names))
        _refuse_missing(names, heard, f"The audio of {origin}", remedy)

        def write(turn: Clip) -> None:
            (folder / turn.name).write_bytes(audio.encoded(replace(turn, path=heard[turn.name.partition("_")[0]])))

        run_all(write, turns, "Cutting IFADV's turns")

    key = digest("ifadv", _VERSION, tokens[["turn", "start_time", "end_time", "label"]].to_dict("list"))
    return _by_stem(made_once("reconstructed", key, cut)), "cut from IFADV and checked against its own alignments"


def _from_zenodo(archive: str, dialogues: Collection[str]) -> Path:
    file = next((file for file in find_record(ifadv.ZENODO_RECORD).files if file.name == archive), None)
    if file is None:
        raise SslnlError(f"IFADV's Zenodo record has no {archive}. Set SSLNL_IFADV to an unpacked copy of IFADV.")
    log.warning(f"The set lacks its IFADV audio, so {archive} is needed. To use your own copy, set SSLNL_IFADV.")
    return unpacked(file.fetch(), lambda name: PurePosixPath(name).name.startswith(tuple(dialogues)))


def _users_copy(variable: str) -> Path | None:
    if not (name := os.environ.get(variable)):
        return None
    if not (folder := Path(name).expanduser()).is_dir():
        raise SslnlError(f"{variable} is {name}, which is not a folder. Mend or unset it.")
    return folder


def _by_stem(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in audio_among(files_under(folder)).values()}


def _refuse_missing(wanted: Collection[str], present: Collection[str], origin: str, remedy: str) -> None:
    if missing := [name for name in wanted if name not in present]:
        raise SslnlError(f"{origin} lacks {count(len(missing), 'recording')} of the set ({some(missing, 3)}). {remedy}")
