"""One task's findings, in the words of a paper's results section."""

import itertools
import math
from collections.abc import Callable, Sequence

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.reporting.tables import number, p_value, percent
from sslnl.results.comparisons import Ranking
from sslnl.results.records import Results
from sslnl.util.wording import count

MOST_MODELS = 4


def sentences(results: Results, ranking: Ranking, where: str, what: str, in_percent: bool, picked: str = "") -> str:
    """`picked` is what chose the layers, if not the scores themselves."""
    names, shown = results.names, ranking.models[:MOST_MODELS]
    written: Callable[[float], str] = (lambda value: f"{percent(value)}%") if in_percent else number
    scores, ties = [], []
    for model in shown:
        best, curve = ranking.at_best_layer[model], ranking.curves[model]
        layer = f" at layer {best.layer}" if best.layer and len(results.models[model].layers) > 1 else ""
        scores.append(f"{written(best.estimate.score)}{_interval(best.estimate, written)} for {names[model]}{layer}")
        if len(curve) > 1 and best.estimate.ci_low is not None:
            tied = [curve[i].layer for i in ranking.best[model].tied if curve[i] is not best]
            ties.append(_tie(names[model], best.layer, tied, results.models[model].layers, len(curve) - 1))
    speakers = count(ranking.at_best_layer[shown[0]].estimate.n_speakers, ranking.task.unit)
    at = f", at the layers that {picked} chose" if picked else ""
    if not picked and any(len(ranking.curves[model]) > 1 for model in shown):
        at = ", at the best layer" if len(shown) == 1 else ", at each model’s best layer"
    where = f"{where.removesuffix(')')}; {speakers})" if where.endswith(")") else f"{where} ({speakers})"
    parts = [f"On {where}{at}, {what} was {joined(scores)}."]
    if rest := len(ranking.models) - len(shown):
        parts.append(f"The other {count(rest, 'model')} did no better.")
    differences = [_difference(ranking, names, pair, in_percent) for pair in itertools.combinations(shown, 2)]
    if (
        differences
        and (n_models := len(ranking.curves)) > 2
        and not math.isnan(ranking.comparisons[shown[0], shown[1]].p)
    ):
        differences.append(
            f"The p-values, unlike the intervals, are Holm-adjusted over all pairs of the {n_models:,} models."
        )
    return " ".join([*parts, *ties, *differences])


def joined(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def _interval(estimate: Estimate, written: Callable[[float], str], more: str = "") -> str:
    if estimate.ci_low is None or estimate.ci_high is None:
        return ""
    return f" (95% CI {written(estimate.ci_low)} to {written(estimate.ci_high)}{more})"


def _tie(model: str, best: str, tied: list[str], stack: list[str], n_others: int) -> str:
    if not tied:
        return f"For {model}, {best} was significantly better than every other layer."
    if len(tied) == n_others:
        return f"For {model}, no other layer could be distinguished from {best}."
    runs = [
        [layer for _, layer in run] for _, run in itertools.groupby(enumerate(tied), lambda p: stack.index(p[1]) - p[0])
    ]
    spans = [span for run in runs for span in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else run)]
    noun = "layer" if len(tied) == 1 else "layers"
    return f"For {model}, {noun} {joined(spans)} could not be distinguished from {best}."


def _difference(ranking: Ranking, names: dict[str, str], pair: tuple[str, str], in_percent: bool) -> str:
    comparison, margin, (ahead, behind) = ranking.comparisons[pair], ranking.margin(*pair), map(names.get, pair)
    written, p = percent if in_percent else number, p_value(comparison.p_holm)
    size = written(margin.score) + (" percentage points" if in_percent else "")
    if not p:
        return f"The difference between {ahead} and {behind} was {size}, with too few {ranking.task.unit}s to test it."
    size += _interval(margin, written, f", p {p}" if p[0] in "<>" else f", p = {p}")
    if comparison.is_clear:
        return f"{ahead} outperformed {behind} by {size}."
    return f"The difference between {ahead} and {behind}, {size}, was not significant."
