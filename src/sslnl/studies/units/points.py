"""A point in the middle of every 10 ms of each recording, with its phone and its speaker."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sslnl.encoders.window_frames import LayerFrames
from sslnl.evaluate_metrics.tokens import Array

PAUSE = "(pause)"
NOBODY = -1
_A_SECOND = 100


@dataclass(frozen=True)
class Points:
    """A pause is of whoever spoke last. A point outside every aligned stretch is NOBODY's."""

    recordings: pd.DataFrame  # an item for each channel
    phones: list[Array]  # of each recording's points, as codes
    speakers: list[Array]
    phone_names: Array
    speaker_names: Array

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        """From the phones of alignments, which are in the order of time."""
        phone_codes, phone_names = pd.factorize(rows["label"], sort=True)
        speaker_codes, speaker_names = pd.factorize(rows["speaker_id"], sort=True)
        starts, ends, seconds = (rows[name].to_numpy() for name in ("start_time", "end_time", "recording_seconds"))
        stretches = rows[["clip_start", "clip_end"]].to_numpy()
        groups, phones, speakers = list(rows.groupby(["audio", "channel"]).indices.values()), [], []
        for group in groups:
            times = ((np.arange(max(1, math.ceil(seconds[group[0]] * _A_SECOND - 0.5))) + 0.5) / _A_SECOND).round(7)
            latest = group[(starts[group].searchsorted(times, "right") - 1).clip(0)]
            phones.append(np.where((starts[latest] <= times) & (times < ends[latest]), phone_codes[latest] + 1, 0))
            is_aligned = np.zeros(len(times), bool)
            for start, end in np.unique(stretches[group], axis=0):
                is_aligned[times.searchsorted(start) : times.searchsorted(end)] = True
            speakers.append(np.where(is_aligned, speaker_codes[latest], NOBODY))
        recordings = rows.iloc[[group[0] for group in groups]].reset_index(drop=True)
        return cls(recordings, phones, speakers, np.array([PAUSE, *phone_names]), speaker_names.to_numpy(object))

    def seconds(self) -> Array:
        """Of each speaker's audio."""
        total = np.zeros(len(self.speaker_names))
        for speakers, seconds in zip(self.speakers, self.recordings["recording_seconds"], strict=True):
            total += np.bincount(speakers[speakers != NOBODY], minlength=len(total)) * seconds / len(speakers)
        return total


@dataclass(frozen=True)
class Timeline:
    """How one layer's frames lie among the points. Its frames are those of all recordings, one after another."""

    rows: Array  # of each frame, in the layer
    bounds: Array  # of the recordings, in frames
    frame_speakers: Array
    frames: Array  # that holds each point. Points after a recording's last frame are left out.
    phones: Array
    speakers: Array

    @classmethod
    def of(cls, points: Points, layer: LayerFrames) -> Self:
        rows, (hop, lead, rate) = layer.of_recordings(), (layer.hop, layer.lead, layer.rate)
        bounds, parts = np.cumsum([0, *map(len, rows)]), []
        for first, of_recording, phones, speakers in zip(bounds, rows, points.phones, points.speakers, strict=False):
            half_points = (2 * np.arange(len(phones)) + 1) * rate + 2 * _A_SECOND * lead
            frames = half_points * hop.denominator // (2 * _A_SECOND * hop.numerator)
            centres = ((np.arange(len(of_recording)) + 0.5) * float(hop) - lead) / rate
            at_centres = speakers[(centres * _A_SECOND).astype(int).clip(0, len(speakers) - 1)]
            has_frame = frames < len(of_recording)
            parts.append((at_centres, first + frames[has_frame], phones[has_frame], speakers[has_frame]))
        return cls(np.concatenate(rows), bounds, *map(np.concatenate, zip(*parts, strict=True)))
