"""`features:PATH@RATE`: frames or units that were made elsewhere, as an encoder."""

import copy
import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslnl.encoders.given.encoder import GivenEncoder
from sslnl.encoders.given.saved_files import SavedFiles, SavedLayer
from sslnl.encoders.given.shapes import as_computed, check_length, check_values, frame_rate, stacked_layers, width_of
from sslnl.encoders.jobs import Channel, channels_of
from sslnl.encoders.layer_names import check_layer_names, units_of
from sslnl.encoders.model_record import EXTRACTION, FEATURES, ModelRecord
from sslnl.util.errors import SslnlError, abridged, refuse
from sslnl.util.files import digest
from sslnl.util.progress import run_all
from sslnl.util.records import damaged, read_record
from sslnl.util.wording import count, some

_EXAMPLE = f"{FEATURES}my-features@50"


class _Finding(NamedTuple):
    """On one layer in one file."""

    layer: str
    file: str
    fault: str = ""
    width: str = ""
    digest: str = ""
    frame_bytes: int = 0


class SavedFeatures(GivenEncoder):
    """Its layers are known once it is `on` some items: only the recordings tell a layer's folder from a speaker's.

    The cache knows it by the frames that were checked. Results know it by its files' names, sizes and times.
    """

    architecture, rate, whole_up_to = "features", 16_000, math.inf
    frame_bytes: dict[str, int]  # of each layer that was checked
    _channels: list[Channel]
    _layers: dict[str, SavedLayer]

    def __init__(self, name: str) -> None:
        self.name, given = name, name.removeprefix(FEATURES)
        location, at, rate = given.rpartition("@")
        if not at or os.path.exists(os.path.expanduser(given)):
            location, rate = given, ""
        path = Path(os.path.abspath(os.path.expanduser(location)))
        if not location or not path.exists():
            raise SslnlError(f"{name}: there is no {location or 'path'}. Give a folder or a file, as in {_EXAMPLE}.")
        self._given_rate = frame_rate(rate, name) if rate else None
        self._extracted, self.lead, self._n_codes = _extracted(path, self.rate)
        if not (self._given_rate or self._extracted):
            raise SslnlError(f"{name} lacks its frames a second. Add them after an @, as in {_EXAMPLE}.")
        self._saved = SavedFiles(path)

    def on(self, items: pd.DataFrame) -> Self:
        bound = copy.copy(self)
        bound._channels = channels_of(items.drop_duplicates(["recording", "path", "channel"]))
        bound._layers = self._saved.layers(bound._channels, self._extracted)
        bound.layers = tuple(bound._layers)
        check_layer_names(bound.layers, self.name)
        if not (self._given_rate or self._extracted.keys() >= bound._layers.keys()):
            raise SslnlError(f"{self.name} lacks the folders that `extract` wrote. Add the frames a second after an @.")
        bound.hops = [self.rate / (self._given_rate or self._extracted[layer]) for layer in bound.layers]
        return bound

    def checked(self, layers: Sequence[str]) -> Self:
        """Every file that will be used is read, and all that is wrong is listed."""
        layers = [name for name in self.layers if name in layers or name in map(units_of, layers)]
        problems = self._saved.unmatched(self._channels, [self._layers[layer] for layer in layers])
        by_channel = run_all(lambda channel: self._check(channel, layers), self._channels, f"Checking {self.name}")
        findings = [finding for of_channel in by_channel for finding in of_channel]
        refuse(problems + _faults(findings) + _mixed_widths(findings), self.name)
        checked = copy.copy(self)
        recordings = [(channel.recording, channel.channel) for channel in self._channels]
        checked.key = digest(recordings, findings, list(map(str, self.hops)), self.lead)
        checked.frame_bytes = {finding.layer: finding.frame_bytes for finding in findings}
        return checked

    def record(self) -> ModelRecord:
        identity = digest(self._saved.stamps, self.layers, list(map(str, self.hops)), self.lead)
        path = str(self._saved.path)
        return replace(super().record(), id=identity, path=path, n_codes=self._n_codes, hears_whole_recordings=True)

    def read(self, channel: Channel, layers: Sequence[str]) -> dict[str, NDArray[Any]]:
        frames: dict[str, NDArray[Any]] = {}
        for file, of_file in self._files(channel, layers).items():
            try:
                stack = stacked_layers(self._saved.array(file))
            except SslnlError as error:
                raise SslnlError(f"{self.name}: {file} {error}.") from error
            frames |= {layer: as_computed(stack[self._layers[layer].position]) for layer in of_file}
        return frames

    def _files(self, channel: Channel, layers: Sequence[str]) -> dict[str, list[str]]:
        """A recording's files, with the layers that each holds."""
        files = defaultdict(list)
        for layer in layers:
            if len(names := self._layers[layer].files.get(channel, [])) == 1:
                files[names[0]].append(layer)
        return files

    def _check(self, channel: Channel, layers: Sequence[str]) -> list[_Finding]:
        findings, hops = [], dict(zip(self.layers, self.hops, strict=True))
        for file, of_file in self._files(channel, layers).items():
            try:
                stack = stacked_layers(array := self._saved.array(file))
                check_length(stack[0], array.shape, channel.recording_seconds, self.rate / Fraction(hops[of_file[0]]))
                if len(stack) != (n_layers := self._layers[of_file[0]].n_in_a_file):
                    raise SslnlError(f"holds {count(len(stack), 'layer')}, not {n_layers}. Give each file as many")
                for layer in of_file:
                    check_values(frames := as_computed(stack[self._layers[layer].position]))
                    content = hashlib.sha256(np.ascontiguousarray(frames).data).hexdigest()
                    findings.append(_Finding(layer, file, "", width_of(frames), content, frames[:1].nbytes))
            except SslnlError as error:
                findings.append(_Finding(of_file[0], file, str(error)))
        return findings


def _extracted(folder: Path, sampling_rate: int) -> tuple[dict[str, Fraction], int, int | None]:
    """Each layer's frame rate, their lead and a codebook's size, for a folder that `extract` wrote."""
    if not (record := read_record(folder / EXTRACTION)):
        return {}, 0, None
    try:
        if record["options"]["pooling"] != "none":
            raise SslnlError(f"{folder} holds pooled vectors, not frames. Extract them with --pooling none.")
        model = ModelRecord(**record["model"])
        rates = {layer: frame_rate(rate, layer) for layer, rate in zip(model.layers, model.frame_rates, strict=True)}
        rates |= {units_of(layer): rate for layer, rate in rates.items()}
        return rates, round(model.frame_lead * sampling_rate), model.n_codes
    except (LookupError, TypeError, ValueError) as error:
        raise damaged(folder / EXTRACTION, repr(error), "Remove it, and give the rate after an @.") from error


def _faults(findings: Sequence[_Finding]) -> list[str]:
    """A few of each kind. Faults of one kind differ only in their numbers."""
    by_kind = defaultdict(list)
    for finding in findings:
        if finding.fault:
            by_kind["".join(filter(str.isalpha, finding.fault))].append(f"{finding.file} {finding.fault}.")
    return [problem for of_kind in by_kind.values() for problem in abridged(of_kind, 3)]


def _mixed_widths(findings: Sequence[_Finding]) -> list[str]:
    files: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for finding in findings:
        if finding.width:
            files[finding.layer][finding.width].append(finding.file)
    problems: dict[str, None] = {}
    for by_width in files.values():
        usual, *others = sorted(by_width, key=lambda width: -len(by_width[width]))
        for width in others:
            problems[f"{some(by_width[width], 3)}: {width}, where most files have {usual}. Give all one width."] = None
    return abridged(list(problems), 3)
