"""The probes and test sets of a sample, and their scores on every layer of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from sslnl.encoders.embeddings import embed
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.pooling import Pooling
from sslnl.encoders.protocol import Encoder
from sslnl.encoders.store import Store
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import accuracy, balanced_accuracy
from sslnl.evaluate_metrics.probe import confusions
from sslnl.evaluate_metrics.tokens import Array
from sslnl.evaluate_metrics.transfer import Predictions, drop, refitted_probe
from sslnl.loaders.catalogue import Catalogue
from sslnl.loaders.formats.audio import read_audio
from sslnl.results.probe_terms import (
    ALL,
    ALL_BUT,
    CORPUS,
    EACH,
    MAIN_QUESTION,
    OTHERS,
    SAME,
    SAMPLE,
    TEST_DATA,
    TEST_SETS,
    ProbeConditions,
    Question,
)
from sslnl.results.records import Origin, Results, Score, TaskRecord
from sslnl.studies.by_layer import start_by_layer
from sslnl.studies.probes.design import Design
from sslnl.studies.probes.sample import Sample
from sslnl.util.files import digest, location_of, slug
from sslnl.util.wording import duration

_HEARD_MORE = (
    "was made from whole recordings, so its snippets have heard what is around them. A model hears each snippet "
    "alone, and may score lower for that."
)


class Experiment:
    """One sample, and all that is asked of it at each training size."""

    def __init__(self, sample: Sample, design: Design, pooling: Pooling) -> None:
        self.sample, self.design, self.pooling = sample, design, pooling
        rows = sample.rows
        self.classes, self.codes = np.unique(sample.labels[design.target].to_numpy(str), return_inverse=True)
        self.shuffled = np.searchsorted(self.classes, rows["shuffled_label"].to_numpy(str))
        self.speakers = _short(rows["speaker_id"])
        self.sizes = sorted(rows["size_hours"].dropna().unique().tolist())
        self.tested = np.flatnonzero(rows["split"] != "train")
        self.domain = sample.labels[design.across].to_numpy(str) if design.across else np.full(len(rows), "")
        split = rows["split"].to_numpy(str)[self.tested]
        self.domains = sorted(set(self.domain[self.tested][split == "test"].tolist()) - {""})
        self.test_sets = {  # as positions among the tested rows
            ALL: np.flatnonzero(split == "test"),
            **{name: np.flatnonzero((split == "test") & (self.domain[self.tested] == name)) for name in self.domains},
            **{name: np.flatnonzero(split == name) for name in dict.fromkeys(split.tolist()) if name != "test"},
        }
        self.file = f"sample-{slug(design.target)}-{sample.seconds:g}s-{self._digest(np.arange(len(rows)))[:8]}.csv"

    def training_sets(self, size: float) -> dict[str, Array]:
        rows = np.flatnonzero(self.sample.rows["size_hours"] <= size)
        sets = {ALL: rows} | {name: rows[self.domain[rows] == name] for name in self.domains}
        return sets | {
            ALL_BUT + name: rows[self.domain[rows] != name] for name in self.domains if len(self.domains) > 2
        }

    def questions(self) -> Iterator[Question]:
        yield from (Question(measure, ALL, ALL) for measure in ("accuracy", "cv_accuracy", "shuffled_accuracy"))
        corpora = [name for name in self.test_sets if name.startswith(CORPUS)]
        for train in (ALL, *self.domains):
            yield from (Question("accuracy", train, test) for test in self.domains + corpora)
            yield from (Question("balanced_accuracy", train, test) for test in corpora)
            yield from (Question("drop", train, test) for test in self.domains if train not in (ALL, test))
        for test in self.domains if len(self.domains) > 2 else ():
            yield from (Question(measure, ALL_BUT + test, test) for measure in ("accuracy", "drop"))
        if self.domains:
            yield from (
                Question("accuracy", EACH, SAME),
                Question("accuracy", EACH, OTHERS),
                Question("drop", EACH, OTHERS),
            )

    def tasks(self, catalogue: Catalogue, others: Sequence[Catalogue]) -> dict[tuple[float, Question], TaskRecord]:
        design, tasks, data = self.design, {}, catalogue.name
        synthetic = any(source.synthetic for corpus in (catalogue, *others) for source in corpus.sources)
        origin = Origin.of(*(location_of(source.folder) for source in catalogue.sources))
        options = {
            "seed": str(design.seed),
            "balanced in": "+".join(self.sample.labels),
            "test size": duration(design.test_hours),
        }
        of_corpora = {
            CORPUS + other.name: {TEST_DATA: digest(location_of(other.sources[0].folder))} for other in others
        }
        own_tests = digest(self._digest(self.tested[self.test_sets[ALL]]), design.seed)
        tests = {name: self._digest(self.tested[rows]) for name, rows in self.test_sets.items()}
        cells = len(self.sample.labels[self.sample.rows["split"] == "test"].drop_duplicates())
        for size in self.sizes:
            sets = self.training_sets(size)
            trained = self._digest(sets[ALL])
            counts = {
                name: {"train": len(rows), "train_speakers": len(np.unique(self.speakers[rows]))}
                for name, rows in sets.items()
            }
            for question in self.questions():
                train_counts = counts[self.domains[0] if question.train_domain == EACH else question.train_domain]
                conditions = ProbeConditions(
                    design.target, design.across, self.pooling, self.sample.seconds, size, question.train_domain,
                    question.test_domain, train_hours=round(train_counts["train"] * self.sample.seconds / 3600, 6),
                )._asdict()  # fmt: skip
                digests = {TEST_SETS: own_tests, "snippets": digest(trained, tests.get(question.test_domain))}
                is_main = question == MAIN_QUESTION
                tasks[size, question] = TaskRecord(
                    id=digest(data, question.measure, conditions, digests),
                    subset=data,
                    measure=question.measure,
                    data=data,
                    synthetic=synthetic,
                    digests=digests,
                    sources={SAMPLE: self.file, "balanced in": ", ".join(self.sample.labels)} if is_main else {},
                    counts={"labels": len(self.classes), "cells": cells}
                    | (train_counts if question.train_domain != EACH else {}),
                    unit="speaker",
                    notes=self.sample.notes if is_main else [],
                    study="probe",
                    conditions=conditions,
                    origin=origin,
                    options=options | of_corpora.get(question.test_domain, {}),
                )
        return tasks

    def score(
        self,
        tasks: dict[tuple[float, Question], TaskRecord],
        encoder: Encoder,
        model: ModelRecord,
        layers: Sequence[str],
        run: str,
    ) -> Results:
        """One model's results. What the cache has, vectors or finished scores, is not computed again."""
        at_size = {size: [task for (hours, _), task in tasks.items() if hours == size] for size in self.sizes}
        sizes = {digest([task.id for task in at_size[size]]): size for size in self.sizes}

        def embed_snippets(todo: list[str]) -> Iterator[tuple[list[str], list[Store]]]:
            items, name = self.sample.items, model.given_as
            store = embed(encoder, items, read_audio, layers=todo, name=name, pooling=self.pooling, context="item")
            yield todo, [store]

        def compute(stores: Sequence[Store], layer: str, parts: list[str], each: Any) -> Iterator[list[Any]]:
            vectors = stores[0][layer]
            for part in parts:
                yield [[asdict(estimate), details] for estimate, details in self.answers(vectors, sizes[part], each)]

        label = f"Probing {model.given_as}"
        outcomes = start_by_layer(
            encoder, layers, list(sizes), embed=embed_snippets, compute=compute, code=[compute], label=label
        )()
        notes = [_HEARD_MORE] if model.hears_whole_recordings else []
        scores = [
            Score(model.id, task.id, run, layer, Estimate.from_dict(estimate), details, notes=notes)
            for layer in layers
            for part, size in sizes.items()
            for task, (estimate, details) in zip(at_size[size], outcomes[layer][part], strict=True)
        ]
        return Results(models={model.id: model}, tasks={task.id: task for task in tasks.values()}, scores=scores)

    def answers(self, vectors: Array, size: float, each: Any) -> Iterator[tuple[Estimate, list[list[Any]]]]:
        """For each of the questions, on one layer: the estimate, and the confusions behind an accuracy."""
        groups, sets = self.sample.rows["group_of_speakers"].to_numpy(), self.training_sets(size)
        probes = {
            name: refitted_probe(
                vectors,
                rows,
                self.tested,
                self.codes[rows],
                groups[rows],
                self.shuffled[rows] if name == ALL else None,
                each,
            )
            for name, rows in sets.items()
        }
        for question in self.questions():
            estimate, details = self._answer(question, probes, sets[ALL])
            yield estimate if question == MAIN_QUESTION else estimate.brief(), details

    def _answer(
        self, question: Question, probes: dict[str, Predictions], train: Array
    ) -> tuple[Estimate, list[list[Any]]]:
        measure, trained, test = question
        rows = self.test_sets.get(test, self.test_sets[ALL])
        true, speakers, domain = (values[self.tested[rows]] for values in (self.codes, self.speakers, self.domain))

        def right(name: str) -> Array:
            return probes[name].test[:, rows] == true

        if trained == EACH:
            inside = np.sum([right(name) * (domain == name) for name in self.domains], axis=0)
            outside = (np.sum([right(name) for name in self.domains], axis=0) - inside) / (len(self.domains) - 1)
            if measure == "drop":
                return drop(inside, outside, speakers), []
            return accuracy((inside if test == SAME else outside)[0], true, speakers), []
        match measure:
            case "cv_accuracy":
                return accuracy(probes[ALL].held_out == self.codes[train], self.codes[train], self.speakers[train]), []
            case "shuffled_accuracy":
                return accuracy(np.asarray(probes[ALL].shuffled)[rows] == true, true, speakers), []
            case "balanced_accuracy":
                return balanced_accuracy(right(trained)[0], true, speakers), []
            case "drop":
                return drop(right(test), right(trained), speakers), []
        confused = confusions(self.classes[true], self.classes[probes[trained].test[0, rows]])
        return accuracy(right(trained)[0], true, speakers), list(map(list, confused))

    def _digest(self, rows: Array) -> str:
        """Identifies snippets by their audio, place, speaker and labels."""
        about = self.sample.rows.iloc[rows][["speaker_id", "group_of_speakers", "shuffled_label"]]
        labels = self.sample.labels.iloc[rows].to_dict("list")
        starts = self.sample.items.iloc[rows][["audio", "channel", "start_time"]].to_numpy().tolist()
        return digest(starts, about.to_dict("list"), labels)


def _short(speakers: pd.Series) -> Array:
    """Common Voice's ids of 128 characters cut to 16, where that keeps them apart."""
    cut = speakers.where(speakers.str.len() <= 40, speakers.str[:16])
    return (cut if cut.nunique() == speakers.nunique() else speakers).to_numpy(str)
