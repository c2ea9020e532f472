"""What results say of one model, or of one set."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from sslnl.evaluate_metrics.layer_choice import best_layer_estimate
from sslnl.evaluate_metrics.measures import measure_of
from sslnl.model_card.anonymous import anonymous_results
from sslnl.reporting import notes
from sslnl.reporting.layers_figure import layers_figure
from sslnl.reporting.probe_figures import probe_layers_figure
from sslnl.reporting.style import render, styled
from sslnl.reporting.wer_tables import normaliser_ending
from sslnl.results.comparisons import best_layer, ranked_tasks, thinned
from sslnl.results.files import load_results
from sslnl.results.merging import merged
from sslnl.results.records import Results, Score
from sslnl.studies.probes.findings import findings_of
from sslnl.util.errors import SslnlError
from sslnl.util.local_paths import without_paths
from sslnl.util.wording import count, duration, some


def results_of_model(folders: Sequence[Path], ids: Collection[str], name: str) -> Results:
    """Its scores under this name, with those of the floors. A folder without any is refused."""
    parts = []
    for folder in folders:
        results = load_results(folder)
        tasks = {score.task for score in results.scores if score.model in ids}
        if not tasks:
            raise SslnlError(
                f"{folder} holds the results of other weights ({some(results.names.values(), 4)}). Score this model, "
                "and give that folder."
            )
        parts.append(
            _pruned(
                results,
                [s for s in results.scores if s.task in tasks and (s.model in ids or results.models[s.model].is_floor)],
            )
        )
    whole = anonymous_results(reduce(merged, parts, Results()))
    return replace(
        whole,
        models={key: replace(m, given_as=name, path=None) if key in ids else m for key, m in whole.models.items()},
    )


def languages_in(folders: Sequence[Path]) -> set[str]:
    """Those that models in these results were given. With each, a model has an id of its own."""
    return {model.language for folder in folders for model in load_results(folder).models.values() if model.language}


def results_of_set(folders: Sequence[Path], set_digest: str) -> Results:
    parts = []
    for folder in folders:
        results = load_results(folder)
        own = [s for s in results.scores if results.runs.get(s.run, {}).get("data", {}).get("digest") == set_digest]
        if not own:
            raise SslnlError(
                f"{folder} holds results on another set. Score some models on this one, and give that folder."
            )
        parts.append(_pruned(results, own))
    return anonymous_results(reduce(merged, parts, Results()))


def score_facts(results: Results, ids: Collection[str] | None) -> dict[str, Any]:
    """The headline scores of these models, or of all, and the caveats."""
    own = results if ids is None else results.only([score for score in results.scores if score.model in ids])
    rows = [
        {
            "model": results.names[score.model], "data": task.data, "subset": notes.subset_title(results, task.subset),
            "synthetic": task.synthetic, "study": task.study, "split": task.conditions.get("split"),
            "measure": task.measure, "title": title, "layer": score.layer, "score": score.estimate.score,
            "shown": notes.number(score.estimate.score), "interval": notes.interval(score.estimate),
            "over": count(score.estimate.n_speakers, task.unit),
        }
        for title, score in _headlines(own)
        for task in [results.tasks[score.task]]
    ]  # fmt: skip
    return {"rows": rows, "notes": without_paths(notes.caveats(results)), "held_out": True, "anonymous": True}


def figure_of(results: Results) -> bytes | None:
    layerwise, probes = (thinned(results.of(study)) for study in ("score", "probe"))
    if not (layerwise.scores or probes.scores):
        return None
    with styled():
        return render(
            layers_figure(layerwise) if layerwise.scores else probe_layers_figure(probes, findings_of(probes)), "png"
        )["png"]


def _headlines(results: Results) -> Iterator[tuple[str, Score]]:
    layerwise = results.of("score")
    for task in (task for subset in layerwise.subsets for task in ranked_tasks(layerwise, subset)):
        bounds = (0, 1) if measure_of(task.measure).quantity == "accuracy" else (-1, 1)
        for curve in layerwise.curves[task.id].values():
            estimate = best_layer_estimate([score.estimate for score in curve], bounds)
            yield notes.task_title(task), replace(best_layer(curve), estimate=estimate)
    for findings in findings_of(results):
        for score in filter(None, (findings.largest(model, n) for model in findings.models for n in findings.lengths)):
            c = results.tasks[score.task].conditions
            across = f" across {c['across']}" if c.get("across") else ""
            yield (
                f"Probe of {c['target']}{across} ({c['snippet_s']:g} s, {c['pooling']}-pooled, trained on "
                f"{duration(c['train_hours'])})",
                score,
            )
    for score in results.of("wer").in_order():
        task = results.tasks[score.task]
        yield task.measure.upper() + normaliser_ending(results, task), score


def _pruned(results: Results, scores: list[Score]) -> Results:
    part = results.only(scores)
    return replace(
        part,
        scatters=[scatter for scatter in part.scatters if scatter.model in part.models],
        skipped=[gap for gap in part.skipped if gap.model in (None, *part.models)],
    )
