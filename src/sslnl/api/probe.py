"""`sslnl probe`."""

import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, check_pooling, check_seed, listed, paths
from sslnl.api.runs import encoder_job, named_models, results_folder, run_jobs
from sslnl.encoders.pooling import WINDOW_SECONDS, Pooling
from sslnl.loaders.catalogue import Catalogue, read_catalogue
from sslnl.loaders.formats.tables import plain_name, to_number
from sslnl.loaders.languages import sole_language
from sslnl.models import with_layers
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.studies.probes.design import Design, balanced_grid, known_clips
from sslnl.studies.probes.experiment import Experiment
from sslnl.studies.probes.sample import Sample, TooFewSnippetsError, draw_sample
from sslnl.util.csv_files import csv_text
from sslnl.util.errors import SslnlError

Amounts = float | str | Iterable[float | str]
_SIZE = re.compile(r"(.*?)\s*(h|hours?|m|min|minutes?)", re.IGNORECASE)
_MIN_SNIPPET_SECONDS = 0.1


def probe(
    *models: Any,
    data: Name | Iterable[Name],
    target: str,
    across: str | None = None,
    balance: str | Iterable[str] | None = None,
    test_data: Name | Iterable[Name] | None = None,
    snippet: Amounts = 2,
    train_size: Amounts = "30m",
    test_size: float | str = "20m",
    pooling: Pooling = "max",
    layers: str | int | Iterable[str | int] | None = None,
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    out: Name | None = None,
) -> pd.DataFrame:
    """Probe for gender, language or any label, in and out of domain. Returns this run's rows of `scores.csv`.

    A probe is trained on every layer, and tested on new speakers.

    Args:
        models: As in `score`.
        data: Folders of Common Voice, Pangloss, or audio with a `metadata.csv`.
        target: The column to predict, such as `gender`, `language`, `age` or `accent`.
        across: A column whose values are domains: a probe is trained on each, and tested on each.
        balance: Further columns to balance, or `none`. By default gender and language, where they cross.
        test_data: Other corpora to test on.
        snippet: Lengths in seconds, such as `2,5`.
        train_size: Nested sizes for each language, such as `30m,8h,20h`. In Python, a number is hours.
        test_size: For each language.
        pooling: `max` or `mean`, over a snippet's frames.
        layers: As in `score`.
        language: Chooses the adapter of a model such as MMS, as in `nl`. By default the data's, if they are in one.
        seed: For the sample, and for untrained weights.
        device: As in `score`.
        out: A folder for the results, the sample and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    check_seed(seed)
    check_pooling(pooling)
    design, lengths = _design(target, across, balance, train_size, test_size, seed), _lengths(snippet)
    folder, earlier = results_folder(out)
    named = named_models(models, listed(layers))

    sources, corpora = paths(data), paths(test_data)
    columns = list(dict.fromkeys([*design.wanted, "language"]))
    catalogue, others = read_catalogue(sources, columns), [read_catalogue([corpus], columns) for corpus in corpora]
    if len({other.name for other in others}) < len(others):
        raise SslnlError("Two folders of --test-data have the same name, which the results go by. Rename one.")
    for other in others:
        known_clips(other, [design.target])
    experiments = [Experiment(sample, design, pooling) for sample in _samples(catalogue, design, lengths, others)]
    speech = [source for corpus in (catalogue, *others) for source in corpus.sources]
    tasks = [experiment.tasks(catalogue, others) for experiment in experiments]
    plan = with_layers(named, listed(layers), pd.concat([experiment.sample.items for experiment in experiments]))
    rescored = {(model.name, layer) for model, chosen in plan for layer in chosen}
    refuse_clash(earlier, [task for by_key in tasks for task in by_key.values()], rescored)

    options = asdict(design) | {
        "models": [model.name for model, _ in plan], "layers": listed(layers), "snippet": lengths, "pooling": pooling,
        "data": list(map(str, sources)), "test_data": list(map(str, corpora)), "language": language,
        "device": device,
    }  # fmt: skip
    samples = {experiment.file: csv_text(experiment.sample.table()) for experiment in experiments}
    about = describe_run("probe", options, seed=seed, samples=list(samples), sources=[asdict(s.credit) for s in speech])
    studies = [(partial(experiment.score, part), about) for experiment, part in zip(experiments, tasks, strict=True)]
    spoken = language or sole_language(catalogue.labels["language"].unique())
    jobs = [encoder_job(model.in_language(spoken), chosen, studies, device=device, seed=seed) for model, chosen in plan]
    return run_jobs(jobs, folder, attached=samples)


def _samples(catalogue: Catalogue, design: Design, lengths: list[float], others: list[Catalogue]) -> list[Sample]:
    """One for each length that the clips allow."""
    grid, samples, failures = balanced_grid(catalogue, design), [], []
    for seconds in lengths:
        try:
            samples.append(draw_sample(catalogue, grid, design, seconds, others))
        except TooFewSnippetsError as error:
            failures.append(error)
    if not samples:
        raise failures[0]
    return [replace(sample, notes=[*sample.notes, *map(str, failures)]) for sample in samples]


def _design(
    target: str, across: str | None, balance: str | Iterable[str] | None, train: Amounts, test: float | str, seed: int
) -> Design:
    target, across, balanced = plain_name(target), plain_name(across or ""), listed(balance)
    if not target or target == across:
        raise SslnlError("--target needs a column, and --across another one.")
    columns = None if balanced is None else tuple(plain_name(name) for name in balanced if name.lower() != "none")
    if reserved := {target, across, *(columns or ())} & {"speaker_id", "file_name"}:
        raise SslnlError(
            f"{min(reserved)} cannot be a label, since probes are tested on new speakers. Choose another column."
        )
    sizes = train.split(",") if isinstance(train, str) else train if isinstance(train, Iterable) else [train]
    hours = sorted({_hours(size, "--train-size") for size in sizes}) or [_hours("", "--train-size")]
    return Design(target, across, columns, tuple(hours), _hours(test, "--test-size"), seed)


def _hours(size: float | str, option: str) -> float:
    """Text needs a unit, so that 1,5h is never taken for two sizes."""
    if isinstance(size, str):
        match = _SIZE.fullmatch(size.strip())
        hours = to_number(match[1]) / (60 if match[2][0] in "mM" else 1) if match else 0
    else:
        hours = float(size)
    if not 0 < hours < 1e6:
        raise SslnlError(f"{option} has {size!r}. Give hours or minutes above 0, such as 30m or 0.5h.")
    return hours


def _lengths(snippet: Amounts) -> list[float]:
    given = listed(snippet if isinstance(snippet, Iterable) else str(snippet)) or [""]  # type: ignore[arg-type]
    lengths = [to_number(item.removesuffix("s").strip()) for item in given]
    if not all(_MIN_SNIPPET_SECONDS <= seconds <= WINDOW_SECONDS for seconds in lengths):
        raise SslnlError(f"--snippet takes seconds from {_MIN_SNIPPET_SECONDS} to {WINDOW_SECONDS}, such as 2 or 2,5.")
    return sorted(set(lengths))
