"""Each token's intensity, and its F0 and formants as Praat measures them."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.formats.audio import read_clip
from sslnl.loaders.speech import Clip
from sslnl.sslnl_dataset.reading.speakers import stretches
from sslnl.util.cache import get_cached, put_cached
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest, file_digest
from sslnl.util.libraries import library_versions
from sslnl.util.progress import run_all

RATE = 16_000
HIGH_VOICE = 160  # Hz, as a speaker's median F0
CEILINGS = {False: 5000.0, True: 5500.0}  # Hz, for five formants; by whether the voice is high
_MARGIN = 0.5  # seconds around the tokens of one stretch of a long recording

# Takes samples, and tokens whose times count from the first sample. Gives a row of numbers for each token.
type Analysis = Callable[[Array, pd.DataFrame], Array]


class Acoustics:
    """Of items with a `speaker_id`. A value that cannot be measured is NaN."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows
        self.speakers = rows["speaker_id"].where(rows["speaker_id"] != "", rows["recording"])

    def intensity(self) -> pd.Series:
        """In dB above the median of the speaker's tokens, since its level mostly tells the microphone's."""
        return self._relative(_measured(self.rows, _decibels, "Measuring intensity")[0])

    def f0(self) -> pd.Series:
        """In semitones above the median of the speaker's tokens."""
        return self._relative(12 * np.log2(self._hertz))

    def formants(self, vowels: pd.Series) -> pd.DataFrame:
        """F1 and F2 in Hz, as the columns 0 and 1, at the midpoint of the tokens that are `vowels`."""
        is_high = self._hertz.groupby(self.speakers).transform("median") > HIGH_VOICE
        rows = self.rows.assign(ceiling=is_high.map(CEILINGS))[vowels]
        return _measured(rows, _formants, "Measuring formants", _praat_version()).reindex(self.rows.index)

    @cached_property
    def _hertz(self) -> pd.Series:
        return _measured(self.rows, _pitch, "Measuring F0", _praat_version())[0]

    def _relative(self, values: pd.Series) -> pd.Series:
        return values - values.groupby(self.speakers).transform("median")


def _praat_version() -> object:
    if not find_spec("parselmouth"):
        raise SslnlError("f0, f1 and f2 are measured by Praat, which is an extra: pip install 'sslnl[praat]'.")
    return library_versions("praat-parselmouth")


def _measured(rows: pd.DataFrame, analyse: Analysis, label: str, version: object = None) -> pd.DataFrame:
    """A recording of up to a minute is analysed whole, and a longer one in stretches. The cache keeps the values."""
    code = digest(file_digest(Path(__file__)), analyse.__name__, version)

    def of_stretch(tokens: pd.DataFrame) -> pd.DataFrame:
        first, inputs = tokens.iloc[0], tokens.filter(["start_time", "end_time", "ceiling"])
        key = digest(code, first["audio"], int(first["channel"]), inputs.to_dict("list"))
        if (values := get_cached("acoustics", key)) is None:
            start, span = 0, None
            if first["stretch"] != first["recording"]:
                start = max(0, int(tokens["start_time"].min() - _MARGIN))
                span = start, min(tokens["end_time"].max() + _MARGIN, first["recording_seconds"])
            samples = read_clip(Clip(first["recording"], first["path"], channel=int(first["channel"]), span=span), RATE)
            inputs[["start_time", "end_time"]] -= start
            measured = analyse(samples.astype(np.float64), inputs)
            put_cached("acoustics", key, values := np.where(np.isfinite(measured), measured, None).tolist())  # type: ignore[call-overload]
        return pd.DataFrame(np.array(values, float), tokens.index)

    rows = rows.assign(stretch=stretches(rows["recording"], rows["start_time"], rows["recording_seconds"]))
    return pd.concat(run_all(of_stretch, [tokens for _, tokens in rows.groupby(["stretch", "channel"])], label)).loc[
        rows.index
    ]


def _decibels(samples: Array, tokens: pd.DataFrame) -> Array:
    spans = np.rint(tokens[["start_time", "end_time"]].to_numpy() * RATE).astype(int)
    powers = np.array([[samples[a:b] @ samples[a:b] / max(1, b - a)] for a, b in spans])
    return 10 * np.log10(np.where(powers > 0, powers, np.nan))


def _pitch(samples: Array, tokens: pd.DataFrame) -> Array:
    """The median over a token's frames, where half of them or more are voiced. Praat's settings are its standard."""
    import parselmouth

    medians = np.full((len(tokens), 1), np.nan)
    with suppress(parselmouth.PraatError):  # a sound that is shorter than its window
        pitch = parselmouth.Sound(samples, RATE).to_pitch()
        hertz = pitch.selected_array["frequency"]
        for i, (a, b) in enumerate(np.searchsorted(pitch.xs(), tokens[["start_time", "end_time"]].to_numpy())):
            voiced = hertz[a:b][hertz[a:b] > 0]
            if 2 * len(voiced) >= b - a > 0:
                medians[i] = np.median(voiced)
    return medians


def _formants(samples: Array, tokens: pd.DataFrame) -> Array:
    """By Burg's method, with Praat's standard settings but for the ceiling."""
    import parselmouth

    values = np.full((len(tokens), 2), np.nan)
    middles, ceilings = ((tokens["start_time"] + tokens["end_time"]) / 2).to_numpy(), tokens["ceiling"].to_numpy()
    for ceiling in np.unique(ceilings):
        with suppress(parselmouth.PraatError):
            tracks: Any = parselmouth.Sound(samples, RATE).to_formant_burg(maximum_formant=ceiling)
            for i in np.flatnonzero(ceilings == ceiling):
                values[i] = [tracks.get_value_at_time(number, middles[i]) for number in (1, 2)]
    return values
