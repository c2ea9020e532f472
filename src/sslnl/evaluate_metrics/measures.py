"""The registry of the measures that `score` reports, in their usual order."""

from collections import ChainMap
from collections.abc import Mapping, Sequence

from sslnl.evaluate_metrics.abx import GROUP_ABX, PHONE_ABX
from sslnl.evaluate_metrics.measure import Measure, MeasureInfo
from sslnl.evaluate_metrics.probe import PHONE_PROBE
from sslnl.evaluate_metrics.rsa import WORD_RSA
from sslnl.evaluate_metrics.silhouette import silhouettes
from sslnl.evaluate_metrics.word_ap import WORD_AP
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

MEASURES = {
    measure.name: measure
    for measure in (
        PHONE_PROBE,
        PHONE_ABX,
        *silhouettes("phone", "phone"),
        *silhouettes("word", "word-clustering"),
        WORD_RSA,
        WORD_AP,
    )
}

# With the scores that come out of them besides their own.
REPORTED: Mapping[str, MeasureInfo] = ChainMap({GROUP_ABX.name: GROUP_ABX}, MEASURES)  # type: ignore[arg-type]

# Ends the name of a measure that was not taken on new speakers.
WITHIN = "_within"


def measure_of(name: str) -> Measure:
    return MEASURES[name.removesuffix(WITHIN)]


def choose_measures(names: Sequence[str] | None) -> list[Measure]:
    """The measures named, in their usual order; all of them if none are."""
    wanted = [name.lower().removesuffix(WITHIN) for name in names or MEASURES]
    if unknown := [name for name in wanted if name not in MEASURES]:
        raise SslnlError(f"There is no measure {some(unknown)}. Choose from {', '.join(MEASURES)}.")
    return [measure for name, measure in MEASURES.items() if name in wanted]
