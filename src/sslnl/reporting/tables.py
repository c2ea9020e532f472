"""The CSV files beside scores.csv."""

from typing import Any

import pandas as pd

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.reporting.wer_tables import HYPOTHESIS, gaps
from sslnl.results.comparisons import layer_differences, rankings
from sslnl.results.records import Results, Score
from sslnl.studies.probes.findings import findings_of

_PLACE = ["model", "subset", "measure", "layer"]
_GAP = ["difference", "ci_low", "ci_high", "n_speakers"]
COLUMNS = {
    "leave_one_out.csv": [*_PLACE, "speaker_left_out", "score"],
    "differences.csv": ["subset", "measure", "model_a", "layer_a", "model_b", "layer_b", *_GAP],
    "comparisons.csv": ["subset", "measure", "model_a", "model_b", *_GAP],
    "abx_contrasts.csv": [*_PLACE, "A", "B", "score"],
    "confusions.csv": [*_PLACE, "true", "predicted", "tokens"],
    "hypotheses.csv": ["model", "subset", *HYPOTHESIS],
}


def detail_tables(results: Results) -> dict[str, pd.DataFrame]:
    """Each with the columns of its scores' conditions. Without results of `score`, empty ones are left out."""
    names, layerwise = results.names, results.of("score")
    scores = [((names[score.model], *results.place(score)[1:4]), score) for score in results.in_order()]

    def details(*measures: str) -> list[tuple[Score, tuple[Any, ...]]]:
        return [(score, (*at, *row)) for at, score in scores if at[2].startswith(measures) for row in score.details]

    leads = [
        (layerwise.curves[ranking.task.id][a][0], b, gap)
        for subset in layerwise.subsets
        for ranking in rankings(layerwise, subset)
        for a, b, gap in ranking.gaps()
    ] + [(a, b.model, gap) for findings in findings_of(results) for a, b, gap in findings.gaps()]
    leads += [(a, b.model, gap) for task in results.of("wer").tasks.values() for a, b, gap in gaps(results, task)]
    rows = {
        "leave_one_out.csv": [(s, (*at, *pair)) for at, s in scores for pair in s.estimate.leave_one_out.items()],
        "differences.csv": [
            (a, (*results.place(a)[1:3], names[a.model], a.layer, names[b.model], b.layer, *_gap(gap)))
            for a, b, gap in layer_differences(results.only([s for s in results.scores if s.estimate.leave_one_out]))
        ],
        "comparisons.csv": [(a, (*results.place(a)[1:3], names[a.model], names[b], *_gap(gap))) for a, b, gap in leads],
        "abx_contrasts.csv": details("phone_abx"),
        "confusions.csv": details("phone_probe", "accuracy"),
        "hypotheses.csv": [(score, (*row[:2], *row[4:])) for score, row in details("wer", "cer")],
    }
    return {
        name: pd.DataFrame([row for _, row in own], columns=COLUMNS[name]).join(results.conditions([s for s, _ in own]))
        for name, own in rows.items()
        if own or (layerwise.scores and name != "hypotheses.csv")
    }


def _gap(gap: Estimate) -> tuple[object, ...]:
    return gap.score, gap.ci_low, gap.ci_high, gap.n_speakers
