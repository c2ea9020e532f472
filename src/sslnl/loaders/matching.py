"""Which recording a name means: in a table that lists files, or as the name of an annotation."""

import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

from sslnl.loaders.folders import portable
from sslnl.loaders.formats.suffixes import AUDIO_SUFFIXES

_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,7}$")


def all_audio(files: Mapping[str, Path]) -> dict[str, Path]:
    return {name: path for name, path in files.items() if name.lower().endswith(AUDIO_SUFFIXES)}


def audio_among(files: Mapping[str, Path]) -> dict[str, Path]:
    """The recordings. One that is there in several formats counts once, in the best of them."""
    ranked = sorted(
        (AUDIO_SUFFIXES.index(suffix), name)
        for name, path in files.items()
        if (suffix := path.suffix.lower()) in AUDIO_SUFFIXES
    )
    best = {name.rpartition(".")[0]: name for _, name in reversed(ranked)}
    return {name: files[name] for name in sorted(best.values())}


class ListedFiles:
    """Finds the file that a table lists. It may leave out the folders or the extension, but never has other ones."""

    def __init__(self, folder: Path, audio: Mapping[str, Path]) -> None:
        self._audio, self._root = audio, unicodedata.normalize("NFC", folder.resolve().name).lower()
        self._best = audio_among(audio)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in audio:
            self._by_stem[_stem(name)].append(name)

    def named(self, listed: str) -> list[str]:
        """One where it is certain, and otherwise all that it could be."""
        listed = portable(listed)
        if listed in self._audio:
            return [listed]
        if listed.lower().endswith(AUDIO_SUFFIXES):
            wanted = dict.fromkeys(self.namesakes(listed), listed)
        else:
            names = self._by_stem.get(PurePosixPath(listed).name.lower(), [])
            wanted = {name: listed + PurePosixPath(name).suffix for name in names if name in self._best}
        exact = [name for name in wanted if name == wanted[name]]
        same = [name for name in wanted if name.lower() == wanted[name].lower()]
        return exact or same or [name for name in wanted if self._is_shorter_or_longer(wanted[name], name)]

    def namesakes(self, listed: str) -> list[str]:
        """The files of this name in any folder and format."""
        return self._by_stem.get(_stem(portable(listed)), [])

    def _is_shorter_or_longer(self, listed: str, name: str) -> bool:
        if os.path.isabs(listed) and os.path.exists(listed):
            return os.path.samefile(listed, self._audio[name])
        whole, actual = f"/{listed.lower()}", f"/{name.lower()}"
        if PureWindowsPath(listed).anchor:  # from the machine that the table was made on
            return whole.endswith(actual)
        return actual.endswith(whole) or whole.endswith(f"/{self._root}{actual}")


def _stem(name: str) -> str:
    return _EXTENSION.sub("", name.rpartition("/")[2].lower())


class NameFinder:
    """Finds the recording that an annotation is of. It has that name, but another extension and often folder."""

    def __init__(self, names: Collection[str]) -> None:
        self._by_stem: dict[str, list[str]] = {}
        for name in names:
            self._by_stem.setdefault(PurePosixPath(name).stem.lower(), []).append(name)
        self._folders = {_folders(name)[0] for name in names} - {""}

    def named(self, annotation: str) -> list[str]:
        """Those with this file name, whatever its extension and letter case, whose folders agree with it furthest."""
        annotation = portable(annotation)
        file, folders = annotation.rpartition("/")[2], _folders(annotation)
        names = self._by_stem.get(file.lower()) or self._by_stem.get(_stem(file), [])
        if folders[0] in self._folders:  # anna/01.TextGrid is never of bert/01.wav
            names = [name for name in names if _folders(name)[0] == folders[0]]

        def agreement(name: str) -> tuple[int, bool]:
            same = list(itertools.takewhile(bool, map(str.__eq__, _folders(name), folders, strict=False)))
            return len(same), file.startswith(PurePosixPath(name).stem)

        best = max(map(agreement, names), default=None)
        return [name for name in names if agreement(name) == best]


def _folders(name: str) -> list[str]:
    """The folders that a name lies in, from the nearest outwards, and then an empty one."""
    return [*name.lower().split("/")[-2::-1], ""] if "/" in name else [""]
