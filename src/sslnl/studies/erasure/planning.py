"""`--erase COLUMN` -> the erasure of each subset, and the tasks of `score` under it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sslnl.evaluate_metrics.abx import PHONE_ABX
from sslnl.evaluate_metrics.measure import Measure
from sslnl.loaders.eval_set import Contrasts, EvalSet
from sslnl.results.records import Origin, Skipped
from sslnl.sslnl_dataset.contrasts import choose_contrasts
from sslnl.sslnl_dataset.properties.columns import LabelFile
from sslnl.sslnl_dataset.properties.targets import Target, Targets
from sslnl.sslnl_dataset.properties.token_sets import TokenSet, of_table
from sslnl.studies.erasure.erasers import SPEAKER, Erasure, Leace, SpeakerMeans
from sslnl.studies.layerwise.scoring import Study
from sslnl.studies.layerwise.tasks import plan_tasks
from sslnl.util.errors import SslnlError

SPEAKER_NAMES = (SPEAKER, "speakers", "speaker_id")


def works_on_erasing(name: str | None) -> list[str]:
    """The keys of what to cite. A speaker is erased by subtracting a mean, which needs none."""
    return ["belrose2023leace", "ledoit2004covariance"] if name and name not in SPEAKER_NAMES else []


def erasure_of(
    name: str,
    rows: pd.DataFrame,
    concept: Callable[[str], Target],
    seed: int,
    *,
    items: pd.DataFrame | None = None,
    min_speakers: int = 0,
) -> Erasure:
    """`items` are all that will be scored, where that is more than the `rows`."""
    if name in SPEAKER_NAMES:
        return SpeakerMeans(SPEAKER, rows, seed, items=rows if items is None else items)
    return Leace(name, rows, seed, concept=concept(name), min_speakers=min_speakers)


def on_one_split(tokens: TokenSet) -> TokenSet:
    """An eraser is fitted once, so a small set is not cross-validated."""
    return replace(tokens, rows=tokens.rows.assign(cross_validated=False))


def plan_erased(
    eval_set: EvalSet,
    folder: Path | None,
    measures: list[Measure],
    vectors: str | None,
    erase: str,
    labels: LabelFile | None,
    classes: list[str],
) -> tuple[Study, list[Skipped]]:
    """The eraser learns from the phone table or, in a set that has none, from the words to cluster."""
    token_sets = of_table(eval_set, "phone", folder) or of_table(eval_set, "word", folder)
    if lacking := set(eval_set.tokens["subset"]) - {tokens.name for tokens in token_sets}:
        raise SslnlError(f"--erase needs a table of phones, or of words to cluster, and {min(lacking)} has none.")
    origin = Origin.of(eval_set.location, digest=str(eval_set.about()["digest"]))
    tasks, skipped = [], []
    for tokens in token_sets:
        items = eval_set.in_fixed_order(eval_set.tokens[eval_set.tokens["subset"] == tokens.name])
        concept, needed = Targets(tokens, labels, classes).named, PHONE_ABX.min_speakers
        erasure = erasure_of(erase, tokens.rows, concept, eval_set.seed, items=items, min_speakers=needed)
        contrasts, planned = _contrasts(eval_set, tokens, erasure.concept), []
        for measure in measures:
            scored = erasure.scored(items, fitted=measure.fitted).assign(cross_validated=False)
            of_measure, its_skipped = plan_tasks(
                replace(eval_set, tokens=scored, contrasts=contrasts), [measure], vectors
            )
            planned += [replace(task, record=replace(task.record, origin=origin)) for task in of_measure]
            skipped += [replace(skip, measure=f"{skip.measure}, erasure {erasure.name}") for skip in its_skipped]
        tasks += erasure.tasks(planned)
    return Study(eval_set, tasks, {}, (token_sets[0].table,)), skipped


def _contrasts(eval_set: EvalSet, tokens: TokenSet, concept: Target | None) -> Contrasts | None:
    """Where the property follows from the phone, the pairs that differ in it are a group, and the others another."""
    if not concept or concept.is_number or tokens.level != "phone":
        return eval_set.contrasts
    by_phone = concept.values.groupby(tokens.rows["label"])
    if (by_phone.nunique() > 1).any():
        return eval_set.contrasts
    value, listed = by_phone.first().to_dict(), choose_contrasts(eval_set.contrasts, set(tokens.rows["label"]))
    differing = tuple((a, b) for a, b in listed.pairs if a in value and b in value and value[a] != value[b])
    others = tuple(pair for pair in listed.pairs if pair not in set(differing))
    if not (differing and others):
        return listed
    return replace(listed, groups={f"differ in {concept.name}": differing, "others": others, **listed.groups})
