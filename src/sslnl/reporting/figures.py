"""All figures of a set of results, with their file names and captions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from sslnl.core.files import digest
from sslnl.core.model_record import training_runs
from sslnl.core.results import Results
from sslnl.reporting.layers_figure import depths_of, layers_figure
from sslnl.reporting.notes import interval_units, task_title
from sslnl.reporting.phone_figures import (
    MAX_CONTRASTS,
    MAX_MODELS,
    confusions_figure,
    contrasts_figure,
    phone_task,
    vowels_figure,
)
from sslnl.reporting.style import render, styled
from sslnl.reporting.training_figure import training_figure
from sslnl.studies.comparisons import SHOWN_OF_A_RUN, thinned

FILE_PATTERNS = (
    "layers.png",
    "layers.pdf",
    "vowels-*.pdf",
    "contrasts-*.pdf",
    "confusions-*.pdf",
    "training-*.pdf",
    "training-*.png",
)


@dataclass(frozen=True)
class Picture:
    name: str  # of its files, without the suffix
    subset: str | None
    title: str
    caption: str
    inches: float  # wide
    files: dict[str, bytes]  # by format


def pictures(results: Results) -> list[Picture]:
    caption = (
        f"Bands are 95% intervals over {interval_units(results)}. Measures marked * fit a linear map on the train "
        "tokens and are scored on the test tokens."
    )
    if len(depths_of(results)) > 1:
        caption += " The models differ in depth, so block i of n stands at i / n, and 0 is the first block's input."
    shown = thinned(results)
    if len(shown.models) < len(results.models):
        caption += f" Of each training run, {SHOWN_OF_A_RUN} checkpoints are drawn here and in the figures of phones."
    with styled():
        figure = layers_figure(shown)
        files = render(figure, "pdf", "svg", "png")
        found = [Picture("layers", None, "Scores by layer", caption, figure.get_figwidth(), files)]
        found += _training_pictures(results)
        for subset in shown.subsets:
            for kind, title, caption, figure in _phone_figures(shown, subset):
                if len(shown.models) > MAX_MODELS:
                    caption += f" Only the best {MAX_MODELS} models are shown."
                files = render(figure, "pdf", "svg")
                found.append(Picture(f"{kind}-{_slug(subset)}", subset, title, caption, figure.get_figwidth(), files))
    return found


def _training_pictures(results: Results) -> Iterator[Picture]:
    for number, run in enumerate(training_runs(results.models.values()), start=1):
        caption = (
            f"{len(run)} checkpoints, from {results.names[run[0].id]} to {results.names[run[-1].id]}, with a line for "
            "each layer. The thick one is the best at the last checkpoint, and its band is the 95% interval over "
            f"{interval_units(results)}. A dotted line is chance."
        )
        for subset in results.subsets:
            if figure := training_figure(results, subset, run):
                name, files = f"training-{number}-{_slug(subset)}", render(figure, "pdf", "svg", "png")
                yield Picture(name, None, "Scores over training", caption, figure.get_figwidth(), files)


def _phone_figures(results: Results, subset: str) -> Iterator[tuple[str, str, str, Figure]]:
    task = phone_task(results, subset, "pca", "abx", "lda_shrunk", "probe", "lda")
    if task and (figure := vowels_figure(results, task)):
        caption = (
            "Tokens of a few phones, from all speakers, on the first two principal components of those tokens. "
            f"Each model is at its best layer for “{task_title(task)}”. Choose the phones with --phones."
        )
        if len(figure.axes) < min(len(results.curves[task.id]), MAX_MODELS):
            caption += " Models that were scored with other phones are not shown."
        yield "vowels", "Vowel scatter", caption, figure
    if task := phone_task(results, subset, "abx"):
        n = task.counts["contrasts"]
        which = f"The {MAX_CONTRASTS} hardest of {n:,} contrasts" if n > MAX_CONTRASTS else "Each contrast"
        caption = f"{which}, with each model at its best ABX layer. All layers are in abx_contrasts.csv."
        yield "contrasts", "ABX per contrast", caption, contrasts_figure(results, task)
    if task := phone_task(results, subset, "probe"):
        caption = (
            "Each model is at its best probe layer. The colour scale is a square root, so that rare confusions "
            "show. All layers are in confusions.csv."
        )
        yield "confusions", "The probe’s confusions", caption, confusions_figure(results, task)


def _slug(subset: str) -> str:
    """A file name for a subset: itself where that is safe."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", subset)[:40]
    return safe if safe == subset else f"{safe}-{digest(subset)[:6]}"
