"""`sslnl probe` with `--tokens` or `--erase`: any targets on one table of items."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.api.runs import jobs_by_language, run_jobs
from sslnl.encoders.embeddings import Context
from sslnl.encoders.pooling import Pooling
from sslnl.loaders.catalogue import Catalogue
from sslnl.models import Model, with_layers
from sslnl.reporting.notes import skipped_notes
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.results.records import Results
from sslnl.sslnl_dataset.properties.columns import LabelFile
from sslnl.sslnl_dataset.properties.targets import OF_WHOLE_SUBSETS, NoTargetError, Target, Targets
from sslnl.sslnl_dataset.properties.token_sets import TokenSet
from sslnl.studies.erasure.planning import SPEAKER_NAMES, erasure_of, on_one_split, works_on_erasing
from sslnl.studies.probes.sample import Sample
from sslnl.studies.properties.planning import Planner, joined
from sslnl.studies.properties.scoring import TargetStudy
from sslnl.util.errors import SslnlError
from sslnl.util.files import location_of

type Valued = tuple[TokenSet, dict[str, Target]]


@dataclass(frozen=True)
class Questions:
    targets: list[str]
    across: str
    erase: str
    pooling: Pooling
    seed: int

    @property
    def columns(self) -> list[str]:
        erased = "" if self.erase in SPEAKER_NAMES else self.erase
        return list(filter(None, dict.fromkeys([*self.targets, self.across, erased])))

    def study(self, tokens: TokenSet, values: dict[str, Target], context: Context = "recording") -> TargetStudy:
        if self.erase and self.erase in self.columns and self.erase not in values:
            raise SslnlError(f"{tokens.name} has no {self.erase} to erase. Leave that subset out.")
        tokens = on_one_split(tokens) if self.erase else tokens
        erasure = erasure_of(self.erase, tokens.rows, values.__getitem__, self.seed) if self.erase else None
        planner = Planner(tokens, values.get(self.across), self.pooling, self.seed, baselines=not erasure)
        return TargetStudy(planner, [values[name] for name in self.targets if name in values], erasure, context)


def token_studies(
    token_sets: Sequence[TokenSet], questions: Questions, labels: LabelFile | None, classes: Sequence[str]
) -> list[TargetStudy]:
    """One for each subset, or one for all where the questions are about what tells them apart."""
    if len({tokens.name for tokens in token_sets}) < len(token_sets):
        raise SslnlError("Two of the sources, or two subsets of them, have the same name. Rename one.")
    parts: list[Valued] = [(tokens, {}) for tokens in token_sets]
    finders = [Targets(tokens, labels, classes) for tokens in token_sets]
    for name in questions.columns:
        errors = []
        for (_, values), finder in zip(parts, finders, strict=True):
            try:
                values[name] = finder.named(name)
            except NoTargetError as error:
                errors.append(error)
        if len(errors) == len(parts):
            raise errors[0]
        for tokens, values in parts:
            if name not in values:
                tokens.notes.append(f"{tokens.name} has no {name}.")
    if questions.across or set(questions.columns) & set(OF_WHOLE_SUBSETS):
        parts = [joined(parts)]
    studies = [questions.study(*part) for part in parts]
    for name in questions.targets:
        tried = [study for study, (_, values) in zip(studies, parts, strict=True) if name in values]
        if all(name in study.skipped for study in tried):
            raise SslnlError(
                f"{name} cannot be probed in {tried[0].tokens.name}: {tried[0].skipped[name].reason}. Give more data, "
                f"or choose from {finders[0].choices(name)}."
            )
    return studies


def snippet_study(catalogue: Catalogue, sample: Sample, questions: Questions, language: str) -> TargetStudy:
    speakers = sample.rows["speaker_id"].to_numpy(str)
    rows = sample.items.assign(
        label="",
        table="snippet",
        speaker_id=speakers,
        group=speakers,
        within=False,
        split=sample.rows["split"].to_numpy(),
    )
    tokens = TokenSet(
        name=catalogue.name,
        level=f"{sample.seconds:g} s snippet",
        rows=rows,
        data=catalogue.name,
        locations=tuple(location_of(source.folder) for source in catalogue.sources),
        notes=sample.notes,
        sources=tuple(source.credit for source in catalogue.sources),
        synthetic=any(source.synthetic for source in catalogue.sources),
        language=language,
    )
    labels = sample.labels.astype(str).set_axis(rows.index)
    return questions.study(tokens, {name: Target(name, labels[name], False) for name in questions.columns}, "item")


def run_studies(
    studies: Sequence[TargetStudy],
    models: list[Model],
    folder: Path | None,
    earlier: Results,
    questions: Questions,
    options: dict[str, Any],
) -> pd.DataFrame:
    """`options` are the command's others, as they are recorded."""
    start = Results(skipped=[skip for study in studies for skip in study.skipped.values()])
    if not (studies := [study for study in studies if study.tasks]):
        raise SslnlError("\n- ".join(["Nothing can be probed:", *skipped_notes(start)]))
    plan = with_layers(models, options["layers"], pd.concat([study.tokens.rows for study in studies]))
    records = [record for study in studies for task in study.tasks for record in task.records]
    refuse_clash(earlier, records, {(model.name, layer) for model, chosen in plan for layer in chosen})

    works = works_on_erasing(questions.erase)
    if {"f0", "f1", "f2"} & set(questions.columns):
        works += ["boersma2001praat", "jadoul2018parselmouth"]
    credits = dict.fromkeys(credit for study in studies for credit in study.tokens.sources)
    recorded = {"models": [model.name for model in models], **asdict(questions), **options}
    about = describe_run("probe", recorded, seed=questions.seed, sources=list(map(asdict, credits)), works=works)
    work = [(study.tokens.language, study.start, about) for study in studies]
    jobs = jobs_by_language(plan, work, language=options["language"], device=options["device"], seed=questions.seed)
    files = {name: text for study in studies for name, text in study.files.items()}
    return run_jobs(jobs, folder, start=start, attached=files)
