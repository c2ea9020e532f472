"""An erasure: its eraser, its control, and each task before and after them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.erasure import leace, without_means
from sslnl.evaluate_metrics.measure import Measure, TaskInputs
from sslnl.evaluate_metrics.measures import WITHIN
from sslnl.evaluate_metrics.prediction import PENALTY_FOLDS, folds_of
from sslnl.evaluate_metrics.target_probe import BALANCED_ACCURACY, PROBE, R2, ProbePlan, Question, probe_target
from sslnl.evaluate_metrics.tokens import Array
from sslnl.results.probe_terms import ALL
from sslnl.sslnl_dataset.phones import digest_of
from sslnl.sslnl_dataset.properties.targets import Target
from sslnl.studies.layer import Layer, Transform
from sslnl.studies.probes.design import MAX_CLASSES
from sslnl.studies.tasks import Task
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest
from sslnl.util.wording import count, some

STUDY = "erasure"
BEFORE, RANDOM = "", "random"  # as `erased`
SPEAKER = "speaker"
MIN_ITEMS = 20  # of each speaker, for a mean that is the speaker's and not that of a few items
REMAINING = {
    metric: Measure(
        name=f"remaining_{metric}",
        title="What remains",
        quantity=quantity,
        definition="How well a new probe reads the erased property. It is cross-validated over the speakers that the "
        "eraser was not fitted on, and on no others.",
        table="",
        compute=probe_target,
        bounds=bounds,
        is_a_cost=True,
    )
    for metric, quantity, bounds in ((BALANCED_ACCURACY, "balanced accuracy", (0, 1)), (R2, "R²", (-inf, 1)))
}


@dataclass(frozen=True, eq=False)
class Erasure:
    """Of one subset. `rows` are the items that the eraser learns from or is checked on."""

    name: str
    rows: pd.DataFrame
    seed: int
    concept: Target | None = None

    def scored(self, rows: pd.DataFrame, *, fitted: bool) -> pd.DataFrame:
        """Those of these tokens that a measure may take, which is or is not `fitted` on their train side."""
        raise NotImplementedError

    def erase(self, layer: Layer) -> Array:
        raise NotImplementedError

    def erase_at_random(self, layer: Layer) -> Array:
        raise NotImplementedError

    def check_target(self, target: Target) -> None:
        pass

    def checks(self, like: Task) -> list[Task]:
        """Tasks that tell how much of the property remains."""
        return []

    @property
    def digest(self) -> str:
        raise NotImplementedError

    def tasks(self, tasks: Sequence[Task], shared: Sequence[str] = ()) -> list[Task]:
        """Each before, after, and after the control. `shared` are the conditions that they all have alike."""
        if not tasks:
            return []
        record = tasks[0].record
        like = replace(tasks[0], record=replace(record, conditions={name: record.conditions[name] for name in shared}))
        transforms: dict[str, Transform | None] = {BEFORE: None, self.name: self.erase, RANDOM: self.erase_at_random}
        all_tasks, eraser = [*self.checks(like), *tasks], self.digest

        def under(task: Task, erased: str) -> Task:
            record = replace(
                task.record,
                id=digest(task.record.id, self.name, erased, eraser),
                study=STUDY,
                conditions={"erasure": self.name, "erased": erased} | task.record.conditions,
                digests=task.record.digests | {"erasers": eraser},
                options=task.record.options | {"seed": str(self.seed)},
                notes=task.record.notes if erased == BEFORE else [],
            )
            return replace(task, record=record, transform=transforms[erased])

        return [under(task, erased) for erased in transforms for task in all_tasks]


@dataclass(frozen=True, eq=False, kw_only=True)
class Leace(Erasure):
    concept: Target
    min_speakers: int = 0  # that the eraser is to leave for the measures

    def __post_init__(self) -> None:
        if self.name == RANDOM:
            raise SslnlError(f"--erase cannot take {RANDOM}, which is the name of its control. Rename the column.")
        for side, rows in (("train", self._fitted), ("test", self._checked)):
            if rows["value"].nunique() < 2 or rows["group"].nunique() < 2:
                raise SslnlError(
                    f"--erase {self.name} needs two values, and two speakers or recordings, in the {side} tokens. They "
                    f"have {some(rows['value'].unique()) or 'no value'}. Give more data, or another column."
                )
        if not self.concept.is_number and self._fitted["value"].nunique() > MAX_CLASSES:
            raise SslnlError(f"--erase {self.name} has over {MAX_CLASSES} classes. Group them.")

    @cached_property
    def speakers(self) -> list[str]:
        """The train speakers, less any that are also tested, and any that it takes to leave `min_speakers`."""
        train, test = (set(self.rows["group"][self.rows["split"] == side]) for side in ("train", "test"))
        names = np.random.default_rng(self.seed).permutation(sorted(train - test)).tolist()
        lent = max(0, self.min_speakers - len(test))
        return sorted(names[lent:] if len(names) - lent >= self.min_speakers else names)

    def scored(self, rows: pd.DataFrame, *, fitted: bool) -> pd.DataFrame:
        is_new = ~rows["group"].isin(self.speakers)
        return rows[is_new | (rows["split"] == "train") if fitted else is_new]

    def erase(self, layer: Layer) -> Array:
        return leace(layer.vectors, layer.positions[self._fitted.index].to_numpy(), self._concept)

    def erase_at_random(self, layer: Layer) -> Array:
        concept = np.random.default_rng(self.seed).permutation(self._concept)
        return leace(layer.vectors, layer.positions[self._fitted.index].to_numpy(), concept)

    def checks(self, like: Task) -> list[Task]:
        rows, classes = self._checked, None
        if self.concept.is_number:
            values = rows["value"].to_numpy()
        else:  # a class of one speaker can never be told by the others
            is_shared = rows.groupby("value")["group"].transform("nunique") > 1
            rows = rows[is_shared] if rows["value"][is_shared].nunique() > 1 else rows
            classes, values = np.unique(rows["value"].to_numpy(str), return_inverse=True)
        # In the order of their values, so that a property of the speaker is spread evenly over the folds.
        order = pd.Series(values, rows.index).groupby(rows["group"]).mean().rank(method="first")
        folds = folds_of(rows["group"].map(order).to_numpy(), PENALTY_FOLDS)
        metric = R2 if classes is None else BALANCED_ACCURACY
        plan = ProbePlan(
            values, classes, values, folds, {ALL: np.full(len(rows), True)}, [Question(PROBE, metric, ALL)]
        )
        measure = replace(REMAINING[metric], table=like.measure.table, pooling=like.measure.pooling)
        counts = {"tokens": len(rows), "labels": 0 if classes is None else len(classes), "erased_on": len(self._fitted)}
        record = replace(
            like.record,
            id=digest(like.record.subset, measure.name, like.record.conditions),
            measure=measure.name + (WITHIN if rows["within"].any() else ""),
            digests={},
            sources={},
            counts=counts,
            notes=self._notes(like.record.unit),
            options={},
        )
        return [Task(measure, TaskInputs(rows, plan), record)]

    @cached_property
    def digest(self) -> str:
        values = self._with_values["value"].map("{:.5g}".format if self.concept.is_number else str)
        return digest(digest_of(self._with_values.assign(value=values), "group", "value"), self.speakers, self.seed)

    def _notes(self, unit: str) -> list[str]:
        unfitted = set(self.rows["group"]) - set(self.speakers)
        note = (
            f"The eraser of {self.name} is fitted on {count(len(self._fitted), 'item')} of "
            f"{count(len(self.speakers), f'train {unit}')}, and scores are of the other {len(unfitted):,}."
        )
        if lent := unfitted - set(self.rows["group"][self.rows["split"] == "test"]):
            note += f" Those include {count(len(lent), f'train {unit}')}, since ABX needs four for an interval."
        return [note]

    @cached_property
    def _with_values(self) -> pd.DataFrame:
        return self.rows.join(self.concept.values.rename("value"), how="inner")

    @cached_property
    def _fitted(self) -> pd.DataFrame:
        return self._with_values[self._with_values["group"].isin(self.speakers)]

    @cached_property
    def _checked(self) -> pd.DataFrame:
        return self._with_values[~self._with_values["group"].isin(self.speakers)]

    @cached_property
    def _concept(self) -> Array:
        values = self._fitted["value"]
        return (values.to_frame() if self.concept.is_number else pd.get_dummies(values)).to_numpy(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class SpeakerMeans(Erasure):
    """Each speaker's mean over the `rows` is taken from all their `items`."""

    items: pd.DataFrame

    def __post_init__(self) -> None:
        sizes = self.rows["speaker_id"].value_counts()
        if "" in sizes or len(sizes) < 2:
            raise SslnlError("--erase speaker needs two speakers or more, and a speaker_id for every token.")
        if len(few := sizes[sizes < MIN_ITEMS]):
            raise SslnlError(
                f"--erase speaker needs {MIN_ITEMS} items of each speaker, or their mean holds what they said too. "
                f"{len(few):,} of {count(len(sizes), 'speaker')} have fewer, down to {few.min()}. Give more speech "
                "of each, or leave those speakers out."
            )

    def check_target(self, target: Target) -> None:
        if (target.values.groupby(self.rows["speaker_id"]).nunique() <= 1).all():
            raise SslnlError(
                f"{target.name} is a property of the speaker, so --erase speaker removes it by construction. Choose "
                "another target, or erase a column such as gender."
            )

    def scored(self, rows: pd.DataFrame, *, fitted: bool) -> pd.DataFrame:
        return rows[rows["speaker_id"].isin(self.rows["speaker_id"])]

    def erase(self, layer: Layer) -> Array:
        return self._without_means(layer, self.items["speaker_id"])

    def erase_at_random(self, layer: Layer) -> Array:
        rng = np.random.default_rng(self.seed)
        speakers = self.items["speaker_id"].groupby(self.items["table"])
        return self._without_means(layer, speakers.transform(lambda names: rng.permutation(names.to_numpy())))

    @cached_property
    def digest(self) -> str:
        return digest(digest_of(self.items, "table"), self.seed)

    def _without_means(self, layer: Layer, groups: pd.Series) -> Array:
        codes = pd.factorize(groups.reindex(layer.positions.index), use_na_sentinel=False)[0]
        return without_means(layer.vectors, codes, layer.positions[self.rows.index].to_numpy())
