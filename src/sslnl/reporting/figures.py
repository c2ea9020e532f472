"""All figures of a set of results, with their file names and captions."""

from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from sslnl.encoders.model_record import training_runs
from sslnl.reporting.layer_axis import LayerAxis
from sslnl.reporting.layers_figure import layers_figure
from sslnl.reporting.notes import interval_units, task_title
from sslnl.reporting.phone_figures import (
    MAX_CONTRASTS,
    MAX_MODELS,
    confusions_figure,
    contrasts_figure,
    phone_task,
    vowels_figure,
)
from sslnl.reporting.probe_figures import probe_confusions_figure, probe_layers_figure, sizes_figure, transfer_figure
from sslnl.reporting.style import render, styled
from sslnl.reporting.training_figure import training_figure
from sslnl.reporting.wer_figures import against_wer_figure, wer_figure
from sslnl.results.comparisons import SHOWN_OF_A_RUN, thinned
from sslnl.results.records import Results
from sslnl.studies.probes.findings import findings_of
from sslnl.util.files import digest, slug

FILE_PATTERNS = (
    "layers.png",
    "layers.pdf",
    "vowels-*.pdf",
    "contrasts-*.pdf",
    "confusions-*.pdf",
    "training-*.pdf",
    "training-*.png",
    "probe-*.pdf",
    "probe-layers.png",
    "wer.p[dn][fg]",
    "wer-against-*.p[dn][fg]",
)


@dataclass(frozen=True)
class Picture:
    name: str  # of its files, without the suffix
    section: str | None  # a subset, or a probe experiment
    title: str
    caption: str
    inches: float  # wide
    files: dict[str, bytes]  # by format


def pictures(results: Results) -> dict[str, list[Picture]]:
    """By study. `layers.png` is of `score`, or else of the probes."""
    layerwise, probes = results.of("score"), thinned(results.of("probe"))
    with styled():
        return {
            "score": list(_layerwise_pictures(layerwise)) if layerwise.scores else [],
            "probe": list(_probe_pictures(probes, "probe-layers" if layerwise.scores else "layers"))
            if probes.scores
            else [],
            "wer": list(_wer_pictures(layerwise, results.of("wer"))),
        }


def _picture(name: str, section: str | None, title: str, caption: str, figure: Figure) -> Picture:
    """One that belongs to no section also comes as a PNG file."""
    files = render(figure, "pdf", "svg", *["png"] * (section is None))
    return Picture(name, section, title, caption, figure.get_figwidth(), files)


def _depths_caption(results: Results) -> str:
    differ = len(LayerAxis(results).depths) > 1
    return " The models differ in depth, so block i of n stands at i / n, and 0 is the first block's input." * differ


def _layerwise_pictures(results: Results) -> Iterator[Picture]:
    caption = (
        f"Bands are 95% intervals over {interval_units(results)}. Measures marked * fit a linear map on the train "
        f"tokens and are scored on the test tokens.{_depths_caption(results)}"
    )
    shown = thinned(results)
    if len(shown.models) < len(results.models):
        caption += f" Of each training run, {SHOWN_OF_A_RUN} checkpoints are drawn here and in the figures of phones."
    yield _picture("layers", None, "Scores by layer", caption, layers_figure(shown))
    yield from _training_pictures(results)
    for subset in shown.subsets:
        for kind, title, caption, figure in _phone_figures(shown, subset):
            if len(shown.models) > MAX_MODELS:
                caption += f" Only the best {MAX_MODELS} models are shown."
            yield _picture(f"{kind}-{slug(subset)}", subset, title, caption, figure)


def _probe_pictures(results: Results, name: str) -> Iterator[Picture]:
    everything = findings_of(results)
    caption = (
        "At the largest training size, on new speakers. The drop is the mean accuracy of the one-domain probes in "
        f"their own domain minus that in the others.{_depths_caption(results)}"
    )
    yield _picture(name, None, "Probes by layer", caption, probe_layers_figure(results, everything))
    for findings in everything:
        ending = f"{slug(findings.target)}-{digest(findings.title)[:6]}"
        at = "In %, at the chosen layer and the largest training size."
        at += f" The first {MAX_MODELS} models are shown." * (len(findings.models) > MAX_MODELS)
        if figure := sizes_figure(findings):
            caption = "Each model is at its chosen layer. A smaller training set is a part of each larger one."
            yield _picture(f"probe-sizes-{ending}", findings.title, "Training size", caption, figure)
        if findings.domains:
            caption = (
                f"{at} A column is one test set. A frame marks a drop from its diagonal cell that is beyond noise."
            )
            yield _picture(f"probe-transfer-{ending}", findings.title, "Transfer", caption, transfer_figure(findings))
        caption = f"{at} The probe is trained on all domains. Every layer and cell is in confusions.csv."
        yield _picture(
            f"probe-confusions-{ending}", findings.title, "Confusions", caption, probe_confusions_figure(findings)
        )


def _wer_pictures(layerwise: Results, recognisers: Results) -> Iterator[Picture]:
    if not recognisers.scores:
        return
    caption = f"Bars are 95% intervals over {interval_units(recognisers)}."
    yield _picture("wer", None, "Error rates", caption, wer_figure(recognisers))
    caption += (
        " A fine-tuned model stands at the score of the model that it came from, and any other at that of its own "
        "encoder, with each speaker scored at the layer that is best without them. A few models cannot show a "
        "correlation."
    )
    for subset in layerwise.subsets:
        if figure := against_wer_figure(layerwise, subset, recognisers):
            yield _picture(f"wer-against-{slug(subset)}", None, "Each measure against WER", caption, figure)


def _training_pictures(results: Results) -> Iterator[Picture]:
    for number, run in enumerate(training_runs(results.models.values()), start=1):
        caption = (
            f"{len(run)} checkpoints, from {results.names[run[0].id]} to {results.names[run[-1].id]}, with a line for "
            "each layer. The thick one is the best at the last checkpoint, and its band is the 95% interval over "
            f"{interval_units(results)}. A dotted line is chance."
        )
        for subset in results.subsets:
            if figure := training_figure(results, subset, run):
                yield _picture(f"training-{number}-{slug(subset)}", None, "Scores over training", caption, figure)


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
