"""Which saved frames are of which recording: those whose name ends as the recording's path does."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from sslnl.encoders.jobs import Channel
from sslnl.loaders.folders import portable
from sslnl.loaders.formats.suffixes import AUDIO_SUFFIXES
from sslnl.util.errors import SslnlError

Parts = tuple[str, ...]


def file_names(channels: Collection[Channel]) -> dict[Channel, str]:
    """For each, without an extension: as few last parts of the path as tell all of them apart."""
    parts = {channel: _path_of(channel) for channel in channels}
    for n in range(1, max(map(len, parts.values())) + 1):
        names = {channel: "/".join(of_channel[-n:]) for channel, of_channel in parts.items()}
        name, times = Counter(map(_folded, names.values())).most_common(1)[0]
        if times == 1:
            return names
    raise SslnlError(f"Several recordings are called {name}, but for their extension or letter case. Rename one.")


class Endings:
    """Finds recordings' files among some names."""

    def __init__(self, channels: Collection[Channel]) -> None:
        parts = {channel: tuple(map(_folded, _path_of(channel))) for channel in channels}
        uses = Counter(ending for of_channel in parts.values() for ending in _endings(of_channel))
        self._folders = {of_channel[-2] for of_channel in parts.values() if len(of_channel) > 1}
        self._parts = parts
        # From the longest ending to the shortest that no other recording has.
        self._distinct = {c: [ending for ending in _endings(parts[c]) if uses[ending] == 1] for c in channels}

    def files_among(self, names: Iterable[str]) -> dict[Channel, list[str]]:
        """For each recording that has any, the names that agree with it furthest. More than one is no answer."""
        by_ending: dict[Parts, list[tuple[str, Parts]]] = defaultdict(list)
        for name in names:
            parts = tuple(map(_folded, _parts(name)))
            for ending in _endings(parts):
                by_ending[ending].append((name, parts))
        files = {}
        for channel, endings in self._distinct.items():
            for ending in endings:
                if agreeing := [name for name, parts in by_ending.get(ending, ()) if self._may_be(parts, channel)]:
                    files[channel] = agreeing
                    break
        return files

    def _may_be(self, parts: Parts, channel: Channel) -> bool:
        """anna/01 is never of bert/01, where anna has recordings too."""
        return len(parts) == 1 or parts[-2] not in self._folders or parts[-2] in self._parts[channel][:-1]


def _path_of(channel: Channel) -> Parts:
    """An exported set's audio lies in the cache under another name. One channel of several is NAME.ch1."""
    path = channel.path.absolute().as_posix()
    *folders, stem = _parts(path if _folded(path).endswith(_folded(channel.recording)) else channel.recording)
    return (*folders, f"{stem}.ch{channel.channel}" if channel.channel else stem)


def _parts(name: str) -> Parts:
    path = PurePosixPath(portable(name) or "?")
    stem = path.stem if path.suffix.lower() in AUDIO_SUFFIXES else path.name
    return (*(part for part in path.parts[:-1] if part.strip("/.") and ":" not in part), stem)


def _endings(parts: Parts) -> list[Parts]:
    return [parts[start:] for start in range(len(parts))]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()
