"""What lies at the PATH of `features:PATH@RATE`: its layers, and each recording's file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from sslnl.encoders.given.endings import Endings, file_names
from sslnl.encoders.given.shapes import stacked_layers
from sslnl.encoders.jobs import Channel
from sslnl.encoders.layer_names import in_natural_order
from sslnl.loaders.folders import files_under
from sslnl.loaders.formats.feature_files import SUFFIXES, read_array, read_units
from sslnl.util.errors import SslnlError, abridged
from sslnl.util.wording import count, some

_ONLY_LAYER = "features"
_MAX_LAYERS = 128  # in a file; a longer first axis is its frames
_FILES_LOOKED_AT = 9  # to tell how many layers a file has

Matches = dict[Channel, list[str]]  # each recording's files, of which there must be one


class SavedLayer(NamedTuple):
    files: Matches
    folder: str = ""
    position: int = 0  # in a file
    n_in_a_file: int = 1


class SavedFiles:
    """The files in a folder, or the lines of a file of units, which count as files too."""

    def __init__(self, path: Path) -> None:
        self.path, self._units, self._paths = path, dict[str, NDArray[Any]](), dict[str, Path]()
        if path.is_dir():
            self._paths = {name: file for name, file in files_under(path).items() if name.lower().endswith(SUFFIXES)}
            if not self._paths:
                raise SslnlError(f"{path} holds no .npy or .pt files. Save one for each recording, named after it.")
        elif path.suffix.lower() in (*SUFFIXES, ".npz"):
            raise SslnlError(f"{path.name} is one file of frames. Give a folder that has one for each recording.")
        else:
            self._units = read_units(path)
        self.stamps = {name: _stamp(file) for name, file in (self._paths or {"": path}).items()}

    def array(self, file: str) -> NDArray[Any]:
        if file in self._units:
            return self._units[file]
        if _stamp(self._paths[file]) != self.stamps[file]:
            raise SslnlError("changed during the run. Run it again once all files are written")
        return read_array(self._paths[file])

    def layers(self, channels: Sequence[Channel], extracted: Iterable[str]) -> dict[str, SavedLayer]:
        """`extracted` are the layers that a record of `extract` names."""
        endings, folders = Endings(channels), defaultdict(list)
        for file in self._paths:
            folders[file.partition("/")[0] if "/" in file else ""].append(file)

        def in_folder(name: str) -> SavedLayer:
            return SavedLayer(self._matches(endings, folders[name], f"{name}/"), name)

        if names := [name for name in extracted if name in folders]:
            return {name: in_folder(name) for name in names}

        # A layer's folder holds most recordings, and a speaker's or a split's does not.
        half = len(channels) / 2
        full = [name for name in folders if name and len(folders[name]) > half and len(in_folder(name).files) > half]
        is_lone_layer = len(folders) == len(full) == 1 and not any(
            full[0] in channel.path.parts for channel in channels
        )
        if len(full) > 1 or is_lone_layer:
            layers = {name: in_folder(name) for name in in_natural_order(filter(None, folders))}
            return {name: layer for name, layer in layers.items() if layer.files}

        files = self._matches(endings, [*self._units, *self._paths])
        depths = Counter(self._n_layers(names[0]) for names in list(files.values())[:_FILES_LOOKED_AT])
        if (n := max(depths, key=depths.__getitem__, default=1)) == 1:
            return {_ONLY_LAYER: SavedLayer(files)}
        return {f"L{i}": SavedLayer(files, "", i, n) for i in range(n)}

    def unmatched(self, channels: Sequence[Channel], layers: Iterable[SavedLayer]) -> list[str]:
        """The recordings that have no file, or several."""
        problems, expected = [], file_names(channels)
        for folder, files in {layer.folder: layer.files for layer in layers}.items():
            where = f"{self.path.name}/{folder}" if folder else self.path.name
            if missing := [channel for channel in channels if channel not in files]:
                name = expected[missing[0]] + (".npy or .pt" if self._paths else "")
                problems.append(
                    f"{where} has nothing for {len(missing):,} of {count(len(channels), 'recording')} "
                    f"({some((channel.recording for channel in missing), 3)}). Add them, the first as {name}."
                )
            several = {channel.recording: names for channel, names in files.items() if len(names) > 1}
            problems += abridged([f"{name} could be {some(names, 3)}. Keep one." for name, names in several.items()], 3)
        return problems

    def _matches(self, endings: Endings, files: Iterable[str], folder: str = "") -> Matches:
        by_name: Mapping[str, list[str]] = defaultdict(list)
        for file in files:
            by_name[file if self._units else file.removeprefix(folder).rpartition(".")[0]].append(file)
        matched = endings.files_among(by_name)
        return {channel: [file for name in names for file in by_name[name]] for channel, names in matched.items()}

    def _n_layers(self, file: str) -> int:
        """What is wrong with a file is told later, with all else."""
        try:
            n_layers = len(stacked_layers(self.array(file)))
        except SslnlError:
            return 1
        return n_layers if n_layers <= _MAX_LAYERS else 1


def _stamp(path: Path) -> list[int]:
    """The last time also changes where a program puts the file's old time back."""
    try:
        status = path.stat()
    except OSError:  # such as a broken link, which is named if a recording needs it
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
