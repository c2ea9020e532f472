"""`sslnl probe`."""

import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, check_pooling, check_seed, listed, paths
from sslnl.api.runs import column_names, each_set, encoder_job, named_models, results_folder, run_jobs
from sslnl.api.token_probes import Questions, run_studies, snippet_study, token_studies
from sslnl.encoders.pooling import WINDOW_SECONDS, Pooling
from sslnl.encoders.precision import Precision
from sslnl.loaders.catalogue import Catalogue, read_catalogue
from sslnl.loaders.formats.tables import plain_name, to_number
from sslnl.loaders.languages import sole_language
from sslnl.models import Model, with_layers
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.results.records import Results
from sslnl.sslnl_dataset.building.subsets import Reading
from sslnl.sslnl_dataset.properties.columns import LabelFile
from sslnl.sslnl_dataset.properties.token_sets import read_token_sets
from sslnl.sslnl_dataset.sources import Data, data_name
from sslnl.studies.probes.design import Design, balanced_grid, known_clips
from sslnl.studies.probes.experiment import Experiment
from sslnl.studies.probes.sample import Sample, TooFewSnippetsError, draw_sample
from sslnl.util.csv_files import csv_text
from sslnl.util.errors import SslnlError

Amounts = float | str | Iterable[float | str]
_SIZE = re.compile(r"(.*?)\s*(h|hours?|m|min|minutes?)", re.IGNORECASE)
_MIN_SNIPPET_SECONDS = 0.1
_LEVELS = {"phone": "phone", "phones": "phone", "word": "word", "words": "word"}


def probe(
    *models: Any,
    data: Data | Iterable[Data],
    target: str | Iterable[str] | None = None,
    tokens: str | None = None,
    across: str | None = None,
    erase: str | None = None,
    labels: Name | None = None,
    classes: str | Iterable[str] | None = None,
    max_tokens: int = 20_000,
    alignments: Name | None = None,
    speakers: Name | None = None,
    word_tier: str | None = None,
    phone_tier: str | None = None,
    balance: str | Iterable[str] | None = None,
    test_data: Name | Iterable[Name] | None = None,
    snippet: Amounts = 2,
    train_size: Amounts = "30m",
    test_size: float | str = "20m",
    pooling: Pooling | None = None,
    layers: str | int | Iterable[str | int] | None = None,
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: Precision = "float32",
    out: Name | None = None,
) -> pd.DataFrame:
    """Probe for gender, language, voicing, F1 or any other property. Returns this run's rows of `scores.csv`.

    A probe is trained on every layer, and tested on new speakers: on snippets of speech, or with `--tokens` on phones,
    words or another tier.

    Args:
        models: As in `score`.
        data: Folders of Common Voice, Pangloss, or audio with a `metadata.csv`. With `--tokens`, evaluation sets as
            for `score`, or aligned speech as for `build`.
        target: The column to predict, such as `gender` or `language`. With `--tokens`, several: any column or tier, and
            `manner`, `place`, `voicing`, `height`, `backness`, `rounding`, `stress`, `tone`, `previous`, `next`,
            `duration`, `intensity`, `f0`, `f1` and `f2`.
        tokens: `phone`, `word` or the name of a tier, in place of snippets.
        across: A column whose values are domains: a probe is trained on each, and tested on each.
        erase: As in `score`.
        labels: For tokens: a table with a column `phone` or `word`, whose other columns are targets of your own.
        classes: For tokens: the columns whose numbers stand for classes.
        max_tokens: For tokens: how many to sample from each aligned source.
        alignments: As in `build`.
        speakers: As in `build`.
        word_tier: As in `build`.
        phone_tier: As in `build`.
        balance: For snippets: further columns to balance, or `none`. By default gender and language, where they cross.
        test_data: For snippets: other corpora to test on.
        snippet: For snippets: lengths in seconds, such as `2,5`.
        train_size: For snippets: nested sizes for each language, such as `30m,8h,20h`. In Python, a number is hours.
        test_size: For snippets: for each language.
        pooling: `max` or `mean`, over the frames. By default, the maximum for snippets and the mean for tokens.
        layers: As in `score`.
        language: Chooses the adapter of a model such as MMS, as in `nl`. By default the data's, if they are in one.
        seed: For the sample, and for untrained weights.
        device: As in `score`.
        precision: As in `score`.
        out: A folder for the results, the sample and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    check_seed(seed)
    pooling = pooling or ("mean" if tokens else "max")
    check_pooling(pooling)
    for_tokens = {
        "labels": labels, "classes": classes, "alignments": alignments, "speakers": speakers, "word_tier": word_tier,
        "phone_tier": phone_tier, "max_tokens": max_tokens,
    }  # fmt: skip
    for_snippets = {
        "balance": balance, "test_data": test_data, "snippet": snippet, "train_size": train_size, "test_size": test_size
    }  # fmt: skip
    if tokens:
        _refuse_given(for_snippets, "is for snippets. Leave it out, or leave out --tokens.")
    else:
        _refuse_given(for_tokens, "is for tokens. Add --tokens phone, word or a tier's name.")
    label_file = LabelFile.read(Path(labels).expanduser()) if labels else None
    targets = column_names(target) or (label_file.targets if label_file else [])
    questions = Questions(targets, plain_name(across or ""), plain_name(erase or ""), pooling, seed)
    if not targets or questions.across in targets:
        raise SslnlError("--target needs a column, and --across another one.")
    _refuse_reserved([*targets, questions.across])
    folder, earlier = results_folder(out)
    named = named_models(models, listed(layers), precision)
    options: dict[str, Any] = {"layers": listed(layers), "language": language, "device": device, "precision": precision}
    if not tokens:
        design, lengths = _design(questions, balance, train_size, test_size), _lengths(snippet)
        return _on_snippets(named, folder, earlier, questions, options, design, lengths, paths(data), paths(test_data))

    if max_tokens < 1:
        raise SslnlError(f"--max-tokens is {max_tokens}. Give 1 or more.")
    level = _LEVELS.get(tokens.lower(), tokens)
    reading, sources = Reading.of(alignments, word_tier, phone_tier, speakers, language), each_set(data)
    token_sets = [s for one in sources for s in read_token_sets(one, level, reading, max_tokens=max_tokens, seed=seed)]
    studies = token_studies(token_sets, questions, label_file, column_names(classes))
    options |= {
        "data": list(map(data_name, sources)), "tokens": level, "max_tokens": max_tokens,
        "labels": label_file and label_file.name, "classes": column_names(classes),
    }  # fmt: skip
    return run_studies(studies, named, folder, earlier, questions, options)


def _refuse_reserved(columns: Iterable[str | None]) -> None:
    if reserved := [name for name in columns if name in ("speaker_id", "file_name")]:
        raise SslnlError(
            f"{reserved[0]} cannot be a label, since probes are tested on new speakers. Choose another column."
        )


def _refuse_given(options: dict[str, Any], why: str) -> None:
    defaults = probe.__kwdefaults__ or {}
    if given := [name for name, value in options.items() if value and str(value) != str(defaults[name])]:
        raise SslnlError(f"--{given[0].replace('_', '-')} {why}")


def _on_snippets(
    named: list[Model],
    folder: Path | None,
    earlier: Results,
    questions: Questions,
    options: dict[str, Any],
    design: Design,
    lengths: list[float],
    sources: list[Path],
    corpora: list[Path],
) -> pd.DataFrame:
    if questions.erase and (corpora or len(design.train_hours) > 1):
        raise SslnlError("--erase takes one --train-size, and no --test-data. Run those without it.")
    columns = list(dict.fromkeys([*design.wanted, "language"]))
    catalogue, others = read_catalogue(sources, columns), [read_catalogue([corpus], columns) for corpus in corpora]
    if len({other.name for other in others}) < len(others):
        raise SslnlError("Two folders of --test-data have the same name, which the results go by. Rename one.")
    for other in others:
        known_clips(other, [design.target])
    samples = _samples(catalogue, design, lengths, others)
    spoken = options["language"] or sole_language(catalogue.labels["language"].unique())
    options = asdict(design) | options | {
        "models": [model.name for model in named], "snippet": lengths, "pooling": questions.pooling,
        "data": list(map(str, sources)), "test_data": list(map(str, corpora)),
    }  # fmt: skip
    if questions.erase:
        erased = [snippet_study(catalogue, sample, questions, spoken or "") for sample in samples]
        return run_studies(erased, named, folder, earlier, questions, options)

    experiments = [Experiment(sample, design, questions.pooling) for sample in samples]
    tasks = [experiment.tasks(catalogue, others) for experiment in experiments]
    plan = with_layers(named, options["layers"], pd.concat([sample.items for sample in samples]))
    rescored = {(model.name, layer) for model, chosen in plan for layer in chosen}
    refuse_clash(earlier, [task for by_key in tasks for task in by_key.values()], rescored)

    files = {experiment.file: csv_text(experiment.sample.table()) for experiment in experiments}
    credits = [asdict(source.credit) for corpus in (catalogue, *others) for source in corpus.sources]
    about = describe_run("probe", options, seed=design.seed, samples=list(files), sources=credits)
    studies = [(partial(experiment.score, part), about) for experiment, part in zip(experiments, tasks, strict=True)]
    jobs = [
        encoder_job(model.in_language(spoken), chosen, studies, device=options["device"], seed=design.seed)
        for model, chosen in plan
    ]
    return run_jobs(jobs, folder, attached=files)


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


def _design(questions: Questions, balance: str | Iterable[str] | None, train: Amounts, test: float | str) -> Design:
    (target, *more), balanced = questions.targets, listed(balance)
    if more:
        raise SslnlError("Snippets are sampled for one --target. Run the command for each, or add --tokens.")
    columns = None if balanced is None else tuple(plain_name(name) for name in balanced if name.lower() != "none")
    _refuse_reserved(columns or ())
    sizes = train.split(",") if isinstance(train, str) else train if isinstance(train, Iterable) else [train]
    hours = sorted({_hours(size, "--train-size") for size in sizes}) or [_hours("", "--train-size")]
    erased = questions.erase if questions.erase in questions.columns else ""
    return Design(target, questions.across, columns, tuple(hours), _hours(test, "--test-size"), questions.seed, erased)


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
