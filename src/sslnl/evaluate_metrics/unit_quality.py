"""How well discrete units go with phones, and what they cost."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import jackknife, leave_one_out_scores
from sslnl.evaluate_metrics.tokens import Array
from sslnl.util.errors import UndefinedScoreError

QUALITIES = ("pnmi", "phone_purity", "cluster_purity")
_UNITS_LISTED, _SMALLEST_SHARE = 200, 0.1


class UnitPhone(NamedTuple):
    unit: int
    phone: str
    tokens: int  # points
    share: float  # of the unit's points


def unit_quality(phones: Array, units: Array, speakers: Array, names: Array) -> dict[str, Estimate]:
    """PNMI, phone purity and cluster purity, from 0 to 1, of points that each have a phone, a unit and a speaker.

    All three are codes, the last into `names`. With phone y and unit z, PNMI is I(y; z) / H(y). Phone purity is the
    share of points that have their unit's commonest phone, and cluster purity the share that have their phone's
    commonest unit. Hsu et al. (2021).

    >>> points = np.array([0, 0, 1, 1]), np.array([0, 1, 2, 2]), np.zeros(4, int)
    >>> {name: round(one.score, 2) for name, one in unit_quality(*points, np.array(["anna"])).items()}
    {'pnmi': 1.0, 'phone_purity': 1.0, 'cluster_purity': 0.75}
    """
    units = np.unique_inverse(units).inverse_indices
    shape = phones.max() + 1, units.max() + 1
    tables = _all_and_without_each(phones * shape[1] + units, speakers, len(names), shape[0] * shape[1])
    scores = np.array([_qualities(table.reshape(shape)) for table in tables])
    if np.isnan(scores[0]).any():
        raise UndefinedScoreError("the test speakers have only one phone")
    return {name: _estimate(column, names, len(phones), 1) for name, column in zip(QUALITIES, scores.T, strict=True)}


def bitrate(units: Array, speakers: Array, names: Array, seconds: Array) -> Estimate:
    """Frames a second times the entropy of the frames' units, in bits. `seconds` are those of each speaker's audio."""
    units = np.unique_inverse(units).inverse_indices
    tables = _all_and_without_each(units, speakers, len(names), int(units.max()) + 1)
    rates = [
        table.sum() / time * _entropy(table) / np.log(2) if table.any() else np.nan
        for table, time in zip(tables, [seconds.sum(), *(seconds.sum() - seconds)], strict=True)
    ]
    return _estimate(np.array(rates), names, len(units), np.inf)


def phones_of_units(phones: Array, units: Array, phone_names: Array) -> list[UnitPhone]:
    """For each of the commonest units, the phones that have a tenth of its points, and always its commonest phone."""
    ids, codes = np.unique_inverse(units)
    counts = np.bincount(codes * len(phone_names) + phones, minlength=len(ids) * len(phone_names)).reshape(len(ids), -1)
    rows = []
    for unit in np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_UNITS_LISTED]):
        shares = counts[unit] / counts[unit].sum()
        for phone in np.flatnonzero(shares >= min(_SMALLEST_SHARE, shares.max())):
            share = round(float(shares[phone]), 4)
            rows.append(UnitPhone(int(ids[unit]), str(phone_names[phone]), int(counts[unit, phone]), share))
    return rows


def _all_and_without_each(codes: Array, speakers: Array, n_speakers: int, size: int) -> Iterator[Array]:
    """The codes' counts."""
    yield (counts := np.bincount(codes, minlength=size))
    ends = np.bincount(speakers, minlength=n_speakers).cumsum()
    for of_speaker in np.split(codes[np.argsort(speakers, kind="stable")], ends[:-1]):
        yield counts - np.bincount(of_speaker, minlength=size)


def _qualities(counts: Array) -> tuple[float, float, float]:
    """From phones x units."""
    if np.count_nonzero(of_phones := counts.sum(axis=1)) < 2:
        return np.nan, np.nan, np.nan
    information = _entropy(of_phones) + _entropy(counts.sum(axis=0)) - _entropy(counts)
    pnmi, n = max(0, information / _entropy(of_phones)), counts.sum()
    return pnmi, counts.max(axis=0).sum() / n, counts.max(axis=1).sum() / n


def _entropy(counts: Array) -> float:
    return float(special.entr(counts[counts > 0] / counts.sum()).sum())


def _estimate(scores: Array, speakers: Array, n_items: int, highest: float) -> Estimate:
    """From the score and those without each speaker.

    These measures are biased on few speakers, so the interval also reaches as far from the bias-corrected score.
    """
    estimate = jackknife(scores[0], scores[1:], speakers, n_items=n_items)
    if estimate.ci_low is None or estimate.ci_high is None:
        return estimate
    bias = (len(speakers) - 1) * (leave_one_out_scores(estimate).mean() - estimate.score)
    low, high = np.clip([estimate.ci_low - max(bias, 0), estimate.ci_high - min(bias, 0)], 0, highest)
    return replace(estimate, ci_low=float(low), ci_high=float(high))
