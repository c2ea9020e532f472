"""Tokens and a target -> the probes to fit, settled before any model loads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from sslnl.encoders.pooling import Pooling
from sslnl.evaluate_metrics.measure import Companion, TaskInputs, is_cross_validated
from sslnl.evaluate_metrics.measures import WITHIN
from sslnl.evaluate_metrics.prediction import FOLDS, Fold, folds_of
from sslnl.evaluate_metrics.probe import cross_validation_note
from sslnl.evaluate_metrics.target_probe import (
    ACCURACY,
    BALANCED_ACCURACY,
    IDENTITY,
    PROBE,
    R2,
    SHUFFLED,
    UNSEEN,
    ProbePlan,
    Question,
    label_folds,
)
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.phonology import without_tone
from sslnl.results.probe_terms import ALL
from sslnl.results.records import Origin, TaskRecord
from sslnl.sslnl_dataset.phones import digest_of
from sslnl.sslnl_dataset.properties.targets import Target
from sslnl.sslnl_dataset.properties.token_sets import TokenSet
from sslnl.studies.probes.design import MAX_CLASSES, MAX_DOMAINS
from sslnl.studies.properties.measures import CLASS_PROBE, NUMBER_PROBE
from sslnl.studies.tasks import Task
from sslnl.util.errors import SslnlError, UndefinedScoreError
from sslnl.util.files import digest
from sslnl.util.wording import count, some

STUDY = "properties"


class TargetConditions(NamedTuple):
    target: str
    level: str  # phone, word, a tier's name or a snippet's length
    pooling: str
    across: str
    train_domain: str
    test_domain: str


@dataclass(frozen=True)
class Planner:
    tokens: TokenSet
    across: Target | None
    pooling: Pooling
    seed: int
    baselines: bool = True

    def tasks(self, target: Target) -> list[Task]:
        """One for each domain that is trained on. Raises UndefinedScoreError where the tokens do not allow it."""
        rows = self.tokens.rows.join(target.values.rename("value"), how="inner")
        notes = _left_out(len(self.tokens.rows) - len(rows), f"as {target.name} is for {target.applies_to}")
        if self.across:
            rows = rows.join(self._domains, how="inner")
            # One person may speak in two domains, or two subsets, on different sides of their splits.
            is_tested = rows["group"].isin(rows["group"][rows["split"] == "test"])
            notes += _left_out((is_tested & (rows["split"] == "train")).sum(), "as their speakers are tested too")
            rows = rows[~is_tested | (rows["split"] == "test")]
        else:
            rows = rows.assign(domain=ALL)
        if rows["value"].nunique() < 2:
            raise UndefinedScoreError(f"it needs two values, and has only {some(rows['value'].unique()) or 'none'}")
        if not target.is_number:
            rows = self._with_common_classes(rows, notes)
        return [self._task(target, rows, domain, notes) for domain in sorted(set(rows["domain"]))]

    def record(self, target: Target, domain: str = ALL) -> TaskRecord:
        """Without what depends on the tokens that the target has."""
        tokens, by_recording = self.tokens, bool(self.tokens.rows["within"].any())
        across = self.across.name if self.across else ""
        return TaskRecord(
            id="",
            subset=tokens.name,
            measure=(R2 if target.is_number else BALANCED_ACCURACY) + (WITHIN if by_recording else ""),
            data=tokens.data,
            synthetic=tokens.synthetic,
            digests={},
            sources={},
            counts={},
            unit="recording" if by_recording else "speaker",
            notes=tokens.notes,
            study=STUDY,
            conditions=TargetConditions(target.name, tokens.level, self.pooling, across, domain, domain)._asdict(),
            origin=Origin.of(*tokens.locations, digest=tokens.digest),
            options={"seed": str(self.seed)},
        )

    @cached_property
    def _domains(self) -> pd.Series:
        assert self.across
        domains = self.across.values.astype(str).rename("domain")
        if not 2 <= domains.nunique() <= MAX_DOMAINS:
            raise SslnlError(
                f"--across {self.across.name} needs from 2 to {MAX_DOMAINS} values, and has {some(domains.unique())}. "
                "Give data in several, or another column."
            )
        return domains

    @cached_property
    def _in_folds(self) -> bool:
        return is_cross_validated(self.tokens.rows)

    def _with_common_classes(self, rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """Those that every domain trains and tests on; for the interval's sake, with two test speakers if it can."""
        train, test = (rows[(rows["split"] == side) | self._in_folds] for side in ("train", "test"))
        domains = sorted(set(rows["domain"]))

        def fewest(side: pd.DataFrame) -> pd.Series:
            speakers = side.groupby(["value", "domain"])["group"].nunique().unstack(fill_value=0)
            return speakers.reindex(columns=domains, fill_value=0).min(axis=1)

        trained, tested = fewest(train).align(fewest(test), fill_value=0)
        for n_tested in (2,) if self._in_folds else (2, 1):
            if len(kept := tested.index[(trained > 0) & (tested >= n_tested)]) >= 2:
                break
        else:
            raise UndefinedScoreError(
                f"it needs two classes that have both train and test tokens{' in every domain' if self.across else ''}"
                f", among {some(sorted(set(rows['value'])))}"
            )
        if len(kept) > MAX_CLASSES:
            raise UndefinedScoreError(f"it has {len(kept):,} classes, and the limit is {MAX_CLASSES}; group them")
        is_kept = rows["value"].isin(kept)
        rare = some(sorted(set(rows["value"][~is_kept])))
        notes += _left_out((~is_kept).sum(), "in classes too rare to train and test on", f" ({rare})")
        return rows[is_kept]

    def _task(self, target: Target, rows: pd.DataFrame, domain: str, notes: list[str]) -> Task:
        is_tested = ((rows["split"] == "test") | self._in_folds).to_numpy()
        in_domain = (rows["domain"] == domain).to_numpy()
        folds = self._folds(rows, in_domain)
        classes, values = None, rows["value"].to_numpy()
        if not target.is_number:
            classes, values = np.unique(values.astype(str), return_inverse=True)
        test_sets = {name: is_tested & (rows["domain"] == name).to_numpy() for name in sorted(set(rows["domain"]))}
        if lacking := [name for name, tested in test_sets.items() if len(set(values[tested])) < 2]:
            raise UndefinedScoreError(f"it needs test tokens with two values, and {some(lacking)} has none such")
        own_labels = rows["label"].map({label: self._bare(label) for label in set(rows["label"])}).to_numpy(str)
        plan = ProbePlan(values, classes, own_labels, folds, test_sets, (), self.seed)
        plan = replace(plan, questions=list(self._questions(plan, domain, in_domain)))

        record = self.record(target, domain)
        if shared := set(rows["group"].iloc[folds[0].train]) & set(rows["group"].iloc[folds[0].test]):
            record = replace(record, measure=record.measure.removesuffix(WITHIN) + WITHIN)
            notes = [*notes, f"Train and test are not apart ({some(sorted(shared), 3)} in both)."]
        counts = {"tokens": int(in_domain.sum()), "labels": 0 if classes is None else len(classes)}
        counts["left_out"] = len(self.tokens.rows) - len(rows)
        if self._in_folds:
            counts["folds"], notes = len(folds), [*notes, cross_validation_note(len(folds))]
        else:
            counts |= {"train": len(folds[0].train), "test": int(test_sets[domain].sum())}
        # Measurements may differ in their last digits between machines, and are the same data for all that.
        stable = rows.assign(value=rows["value"].map("{:.5g}".format)) if target.is_number else rows
        digests = {"tokens": digest(digest_of(stable, "group", "split", "value", "domain"), self._in_folds)}
        key = digest(record.subset, record.measure, record.conditions, digests, self.seed, self.baselines)
        record = replace(record, id=key, digests=digests, counts=counts, notes=[*record.notes, *notes])
        companions = [Companion(q.predictor + q.metric, {"test_domain": q.test_set}) for q in plan.questions[1:]]
        measure = replace(NUMBER_PROBE if target.is_number else CLASS_PROBE, pooling=self.pooling)
        return Task(measure, TaskInputs(rows, plan, companions=companions), record)

    def _bare(self, label: str) -> str:
        """A phone without its stress and tone, or its label alone would tell those."""
        return label if self.tokens.level == "word" else without_tone(label)[0]

    def _folds(self, rows: pd.DataFrame, in_domain: Array) -> list[Fold]:
        if self._in_folds:
            folds = folds_of(rows["group"].to_numpy(str), FOLDS)
        else:
            folds = [Fold(*(np.flatnonzero(rows["split"] == side) for side in ("train", "test")))]
        folds = [Fold(train[in_domain[train]], test) for train, test in folds]
        if any(rows["group"].iloc[train].nunique() < 2 for train, _ in folds):
            raise UndefinedScoreError("it needs train tokens of two speakers or recordings")
        return folds

    def _questions(self, plan: ProbePlan, domain: str, in_domain: Array) -> Iterator[Question]:
        metrics = [R2] if plan.classes is None else [BALANCED_ACCURACY, ACCURACY]
        for test_set in sorted(plan.test_sets, key=lambda name: name != domain):
            yield from (Question(PROBE, metric, test_set) for metric in metrics)
        if not self.baselines:
            return
        yield from (Question(SHUFFLED, metric, domain) for metric in metrics)
        if not pd.Series(plan.values[in_domain]).groupby(plan.own_labels[in_domain]).nunique().eq(1).all():
            yield from (Question(IDENTITY, metric, domain) for metric in metrics)
            return
        held_out = label_folds(plan.values, plan.own_labels, are_classes=plan.classes is not None)
        if len(set(plan.values[plan.test_sets[domain] & (held_out >= 0)])) > 1 and not self.across:
            yield Question(UNSEEN, metrics[0], domain)


def joined(parts: Sequence[tuple[TokenSet, dict[str, Target]]]) -> tuple[TokenSet, dict[str, Target]]:
    """Several subsets as one, each with its own split."""
    if len(parts) == 1:
        return parts[0]
    sets = [tokens for tokens, _ in parts]
    rows = pd.concat([tokens.rows for tokens in sets], keys=range(len(sets)))
    targets = {}
    for name in dict.fromkeys(name for _, of_part in parts for name in of_part):
        given = {i: of_part[name] for i, (_, of_part) in enumerate(parts) if name in of_part}
        if len({target.is_number for target in given.values()}) > 1:
            raise SslnlError(f"{name} is numbers in one subset and text in another. Give --classes {name}.")
        values = pd.concat({i: target.values for i, target in given.items()}).reindex(rows.index)
        targets[name] = replace(next(iter(given.values())), values=values.reset_index(drop=True).dropna())
    # Recordings that stand in for speakers may have the same name in two subsets.
    groups = rows["group"].mask(rows["within"], rows["subset"] + "/" + rows["group"])
    tokens = TokenSet(
        name=" + ".join(tokens.name for tokens in sets),
        level=sets[0].level,
        rows=rows.assign(group=groups).reset_index(drop=True),
        data=" + ".join(dict.fromkeys(tokens.data for tokens in sets)),
        locations=tuple(dict.fromkeys(place for tokens in sets for place in tokens.locations)),
        notes=list(dict.fromkeys(note for tokens in sets for note in tokens.notes)),
        sources=tuple(dict.fromkeys(credit for tokens in sets for credit in tokens.sources)),
        synthetic=any(tokens.synthetic for tokens in sets),
        language=sets[0].language if len({tokens.language for tokens in sets}) == 1 else "",
    )
    return tokens, targets


def _left_out(n: int, why: str, examples: str = "") -> list[str]:
    return [f"Left out, {why}: {count(n, 'token')}{examples}."] if n else []
