"""The measures of `probe --tokens`."""

from dataclasses import replace
from math import inf

from sslnl.evaluate_metrics.measure import Measure, MeasureInfo
from sslnl.evaluate_metrics.probe import CONFUSIONS
from sslnl.evaluate_metrics.target_probe import (
    ACCURACY,
    BALANCED_ACCURACY,
    IDENTITY,
    R2,
    SHUFFLED,
    UNSEEN,
    probe_target,
)

CLASS_PROBE = Measure(
    name=BALANCED_ACCURACY,
    title="Balanced accuracy",
    quantity="balanced accuracy",
    definition="The mean over the classes of the share of their test tokens that logistic regression (L2, C = 1) gets "
    "right. Chance is 1 / classes.",
    table="",
    compute=probe_target,
    details=CONFUSIONS,
    fitted=True,
)
NUMBER_PROBE = Measure(
    name=R2,
    title="R²",
    quantity="R²",
    definition="The share of the test tokens’ variance that ridge regression explains. Its penalty is chosen by "
    "cross-validation over the train speakers. Below 0, it does worse than the test tokens’ mean.",
    table="",
    compute=probe_target,
    bounds=(-inf, 1),
    fitted=True,
)
_PLAIN = MeasureInfo(name=ACCURACY, title="Accuracy", quantity="accuracy", fitted=True)
BASELINES = {SHUFFLED: "shuffled targets", IDENTITY: "the token’s label alone", UNSEEN: "labels not trained on"}
PROBE_MEASURES: dict[str, MeasureInfo] = {measure.name: measure for measure in (CLASS_PROBE, NUMBER_PROBE, _PLAIN)}
PROBE_MEASURES |= {
    start + name: replace(measure, name=start + name, title=f"{measure.title}, {what}", definition="", details=None)
    for name, measure in PROBE_MEASURES.items()
    for start, what in BASELINES.items()
}
