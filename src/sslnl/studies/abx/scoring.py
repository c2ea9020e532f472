"""The ABX tasks of one subset, and their scores on every layer of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.encoders.window_frames import LayerFrames, windows_of_items
from sslnl.evaluate_metrics.abx_cells import AbxDesign
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.frame_abx import ItemFrames, frame_abx
from sslnl.results.records import Origin, Results, Score, Skipped, TaskRecord, option_value
from sslnl.sslnl_dataset.phones import Phones, digest_of
from sslnl.studies.abx.items import Slicing, abx_items, as_item_file, design_of, frames_of_items
from sslnl.studies.long_frames import long_frames_notes
from sslnl.studies.on_frames import TOO_MANY_FRAMES, score_on_frames
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.files import digest, slug
from sslnl.util.wording import count

ITEMS, SPAN = "items", "span"  # a task's sources: its item file, and what an item spans


class AbxConditions(NamedTuple):
    context: str
    slicing: str


class AbxOptions(NamedTuple):
    speakers: Sequence[str]  # within, across
    contexts: Sequence[str]  # within, any
    triphones: bool  # in the context `within`
    slicing: Slicing
    per_speaker: int
    seed: int
    item_file: str = ""  # its name


class _Task(NamedTuple):
    record: TaskRecord
    items: pd.DataFrame
    design: AbxDesign


@dataclass
class AbxStudy:
    phones: Phones
    options: AbxOptions
    tasks: dict[str, _Task] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    item_files: dict[str, str] = field(default_factory=dict)  # their text, by name

    def __post_init__(self) -> None:
        for context in self.options.contexts:
            self._plan(context)

    def items(self) -> pd.DataFrame:
        """All that a model is given."""
        return pd.concat([task.items.iloc[task.design.items] for task in self.tasks.values()], ignore_index=True)

    def score(self, encoder: Encoder, model: ModelRecord, layers: Sequence[str], run: str) -> Results:
        windows = cache(lambda: windows_of_items(self.items(), encoder))
        ends = np.cumsum([len(task.design.items) for task in self.tasks.values()])

        def compute(layer: LayerFrames, parts: list[str], each: Any) -> Iterator[dict[str, Any]]:
            numbers = dict(zip(self.tasks, np.split(windows()[1], ends[:-1]), strict=True))
            for part in parts:
                yield self._outcome(self.tasks[part], layer, numbers[part], each)

        outcomes = score_on_frames(
            encoder, model, layers, list(self.tasks), windows=lambda: windows()[0], compute=compute, code=[abx_items]
        )
        results = Results(models={model.id: model}, tasks={key: task.record for key, task in self.tasks.items()})
        for key, (record, items, _) in self.tasks.items():
            lengths = items["end_time"] - items["start_time"]
            long_frames = long_frames_notes(model, lengths, record.sources[SPAN], record.subset)
            for layer in layers:
                if layer not in outcomes:
                    skipped = record.subset, record.measure, TOO_MANY_FRAMES, model.id, layer, record.origin.key
                    results.skipped.append(Skipped(*skipped))
                    continue
                outcome, notes = outcomes[layer][key], list(long_frames.get(layer, []))
                if n := outcome["without a frame"]:
                    rate = model.frame_rates[model.layers.index(layer)]
                    notes.append(
                        f"has no frame in {count(n, record.sources[SPAN])} of {record.subset} at {rate:g} frames a "
                        f"second, so {record.measure} takes the nearest for those."
                    )
                estimate = Estimate.from_dict(outcome["estimate"])
                results.scores.append(Score(model.id, key, run, layer, estimate, outcome["details"], notes=notes))
        return results

    def _outcome(self, task: _Task, layer: LayerFrames, windows: Any, each: Any) -> dict[str, Any]:
        """`windows` has the number of each used item's."""
        used, first_samples = task.design.items, layer.windows["start"].to_numpy()[windows]
        first, n_frames, is_empty = frames_of_items(
            task.items.iloc[used], layer, first_samples, layer.lengths[windows], self.options.slicing
        )
        starts, lengths = np.zeros((2, len(task.items)), np.int64)
        starts[used], lengths[used] = layer.starts[windows] + first, n_frames
        estimate, contrasts = frame_abx(task.design, ItemFrames(layer.frames, starts, lengths), each)
        return {
            "estimate": asdict(estimate),
            "details": list(map(list, contrasts)),
            "without a frame": int(is_empty.sum()),
        }

    def _plan(self, context: str) -> None:
        phones, options = self.phones, self.options
        triphones = options.triphones and context == "within"
        items = abx_items(phones, context, triphones=triphones, per_speaker=options.per_speaker, seed=options.seed)
        content, origin = digest_of(items, "previous", "next"), Origin.of(phones.location)
        span = {"items": "item", "table": "phone"}.get(phones.origin, "triphone" if triphones else "phone")
        chosen = {ITEMS: option_value(options.item_file, digest_of(phones.rows)) if options.item_file else f"{span}s"}
        if context == "any":
            chosen |= {"per speaker": str(options.per_speaker), "seed": str(options.seed)}
        conditions = AbxConditions(context, options.slicing)._asdict()
        file = f"items-{slug(phones.name)}-{content[:8]}.item"
        for speaker in options.speakers:
            measure = f"abx_{speaker}_speaker"
            try:
                if items.empty:
                    raise UndefinedScoreError("no phone has a phone on both sides")
                design = design_of(items, context, across=speaker == "across")
            except UndefinedScoreError as error:
                self.skipped.append(
                    Skipped(phones.name, measure, f"in the context {context}, {error}", origin=origin.key)
                )
                continue
            counts = {"tokens": len(design.items), "labels": len(design.phone_names), "cells": design.n_cells}
            record = TaskRecord(
                id=digest(phones.name, measure, conditions, content),
                subset=phones.name,
                measure=measure,
                data=phones.data,
                synthetic=phones.synthetic,
                digests={ITEMS: content},
                sources={ITEMS: file, SPAN: span},
                counts=counts | {"items": len(items)},
                unit="speaker",
                notes=phones.notes,
                study="abx",
                conditions=conditions,
                origin=origin,
                options=chosen,
            )
            self.tasks[record.id] = _Task(record, items, design)
            if file not in self.item_files:
                self.item_files[file] = as_item_file(items, phones)
