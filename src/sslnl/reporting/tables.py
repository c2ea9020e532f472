"""The CSV files beside scores.csv."""

import pandas as pd

from sslnl.core.estimate import Estimate
from sslnl.core.measures import measure_of
from sslnl.core.results import Results
from sslnl.studies.comparisons import layer_differences, rankings

_PLACE = ["model", "subset", "measure", "layer"]
_GAP = ["difference", "ci_low", "ci_high", "n_speakers"]
COLUMNS = {
    "leave_one_out.csv": [*_PLACE, "speaker_left_out", "score"],
    "differences.csv": ["subset", "measure", "model_a", "layer_a", "model_b", "layer_b", *_GAP],
    "comparisons.csv": ["subset", "measure", "model_a", "model_b", *_GAP],
    "abx_contrasts.csv": [*_PLACE, "A", "B", "score"],
    "confusions.csv": [*_PLACE, "true", "predicted", "tokens"],
}


def detail_tables(results: Results) -> dict[str, pd.DataFrame]:
    names = results.names
    scores = [((names[score.model], *results.place(score)[1:]), score) for score in results.in_order()]

    def details(method: str) -> list[tuple[object, ...]]:
        return [(*at, *row) for at, score in scores if measure_of(at[2]).method == method for row in score.details]

    rows = {
        "leave_one_out.csv": [(*at, *pair) for at, score in scores for pair in score.estimate.left_out.items()],
        "differences.csv": [
            (*results.place(a)[1:3], names[a.model], a.layer, names[b.model], b.layer, *_gap(gap))
            for a, b, gap in layer_differences(results)
        ],
        "comparisons.csv": [
            (subset, ranking.task.measure, names[a], names[b], *_gap(gap))
            for subset in results.subsets
            for ranking in rankings(results, subset)
            for a, b, gap in ranking.gaps()
        ],
        "abx_contrasts.csv": details("abx"),
        "confusions.csv": details("probe"),
    }
    return {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}


def _gap(gap: Estimate) -> tuple[object, ...]:
    return gap.score, gap.ci_low, gap.ci_high, gap.n_speakers
