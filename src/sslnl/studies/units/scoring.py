"""The unit tasks of one subset, and their scores on every layer of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sslnl.encoders.given.endings import file_names
from sslnl.encoders.jobs import channels_of
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.encoders.window_frames import LayerFrames, windows_of_recordings
from sslnl.evaluate_metrics.abx_cells import AbxDesign
from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.frame_abx import ItemFrames, frame_abx
from sslnl.evaluate_metrics.kmeans import assign, fit_kmeans
from sslnl.evaluate_metrics.tokens import Array
from sslnl.evaluate_metrics.unit_quality import QUALITIES, bitrate, phones_of_units, unit_quality
from sslnl.results.records import Origin, Results, Score, Skipped, TaskRecord
from sslnl.sslnl_dataset.building.paper_rules import speaker_split
from sslnl.sslnl_dataset.phones import Phones, digest_of
from sslnl.studies.abx.items import abx_items, design_of, frames_of_items
from sslnl.studies.long_frames import long_frames_notes
from sslnl.studies.on_frames import TOO_MANY_FRAMES, score_on_frames
from sslnl.studies.units.points import Points, Timeline
from sslnl.studies.units.saving import model_folder, packed, save_units
from sslnl.util.errors import SslnlError, UndefinedScoreError
from sslnl.util.files import digest
from sslnl.util.progress import tell
from sslnl.util.wording import count

SHUFFLED = "shuffled_"


class UnitConditions(NamedTuple):
    k: int


class UnitStudy:
    """k-means is fitted on the train speakers' frames, and everything is scored on the test speakers."""

    def __init__(self, phones: Phones, ks: Sequence[int], *, with_abx: bool, seed: int, folder: Path | None) -> None:
        if phones.origin != "alignments":
            raise SslnlError(
                f"{phones.data} has only a sample of its phones, and units are scored on all. Give --data a folder of "
                "aligned speech, such as the one that a set was built from."
            )
        self.phones, self.ks, self.seed, self.folder, self.notes = phones, ks, seed, folder, list(phones.notes)
        rows = phones.rows.assign(split=self._split(phones.rows))
        self.points, self.content = Points.of(rows), digest(digest_of(rows, "split", "clip_start"), seed)
        splits = rows.groupby("speaker_id")["split"].first()[self.points.speaker_names]
        self.train, self.test = (np.flatnonzero(splits == side) for side in ("train", "test"))
        self.origin, self.skipped = Origin.of(phones.location), list[Skipped]()
        self.designs: dict[str, AbxDesign] = {}
        if with_abx:
            self._plan_abx(list(self.points.speaker_names[self.test]))

    def items(self) -> pd.DataFrame:
        return self.points.recordings

    def records(self, k: int) -> dict[str, TaskRecord]:
        """By measure."""
        measures = [*QUALITIES, "bitrate", *(SHUFFLED + name for name in QUALITIES), *self.designs]
        conditions, phones = UnitConditions(k)._asdict(), self.phones
        counts = {"labels": len(self.points.phone_names), "train_speakers": len(self.train)}
        return {
            measure: TaskRecord(
                id=digest(phones.name, measure, conditions, self.content),
                subset=phones.name,
                measure=measure,
                data=phones.data,
                synthetic=phones.synthetic,
                digests={"phones and split": self.content},
                sources={},
                counts=counts,
                unit="speaker",
                notes=self.notes,
                study="units",
                conditions=conditions,
                origin=self.origin,
                options={"seed": str(self.seed)},
            )
            for measure in measures
        }

    def score(self, encoder: Encoder, model: ModelRecord, layers: Sequence[str], run: str) -> Results:
        parts = {digest(self.content, k, list(self.designs)): k for k in self.ks}

        def compute(layer: LayerFrames, lacking: list[str], each: Any) -> Iterator[dict[str, Any]]:
            timeline = Timeline.of(self.points, layer)
            if layer.frames.ndim == 1:  # they are scored as they are, whatever k
                k = model.n_codes or int(layer.frames.max()) + 1
                yield from [self._outcome(layer, timeline, layer.frames, k, each)] * len(lacking)
            else:
                yield from (self._clustered(layer, timeline, parts[part], model, each) for part in lacking)

        def windows() -> pd.DataFrame:
            return windows_of_recordings(self.points.recordings, encoder)

        code: list[Any] = [Points.of, abx_items, packed]
        outcomes = score_on_frames(encoder, model, layers, list(parts), windows=windows, compute=compute, code=code)
        results, rows = Results(models={model.id: model}), self.phones.rows
        long_frames = long_frames_notes(model, rows["end_time"] - rows["start_time"], "phone", self.phones.name)
        for layer in layers:
            if layer not in outcomes:
                skipped = self.phones.name, QUALITIES[0], TOO_MANY_FRAMES, model.id, layer, self.origin.key
                results.skipped.append(Skipped(*skipped))
            for k, outcome in {one["k"]: one for one in outcomes.get(layer, {}).values()}.items():
                for measure, record in self.records(k).items():
                    results.tasks[record.id] = record
                    estimate = Estimate.from_dict(outcome["estimates"][measure])
                    details = outcome["phones"] if measure == QUALITIES[0] else []
                    notes = long_frames.get(layer, [])
                    results.scores.append(Score(model.id, record.id, run, layer, estimate, details, notes=notes))
        if self.folder and outcomes:
            self._save(self.folder / model_folder(model, self.content), model, outcomes)
        return results

    def _save(self, folder: Path, model: ModelRecord, outcomes: dict[str, dict[str, Any]]) -> None:
        channels = channels_of(self.points.recordings)
        names = list(map(file_names(channels).__getitem__, channels))
        for layer, of_layer in outcomes.items():
            for k, arrays in {one["k"]: one["arrays"] for one in of_layer.values()}.items():
                save_units(folder / f"{layer}-k{k}", arrays, names)
        tell(f"The units of {model.given_as} are in {folder}")

    def _clustered(self, layer: LayerFrames, timeline: Timeline, k: int, model: ModelRecord, each: Any) -> Any:
        train = timeline.rows[np.isin(timeline.frame_speakers, self.train)]
        if k > len(train):
            raise SslnlError(
                f"--k is {k:,}, but the train speakers of {self.phones.name} have only {count(len(train), 'frame')} in "
                f"{model.given_as}. Give a smaller k, or more speech."
            )
        centroids = fit_kmeans(layer.frames, train, k, self.seed, each)
        return self._outcome(layer, timeline, assign(layer.frames, centroids, each), k, each, centroids=centroids)

    def _outcome(self, layer: LayerFrames, timeline: Timeline, units: Array, k: int, each: Any, **arrays: Array) -> Any:
        """`units` are those of the layer's rows."""
        units, names = units[timeline.rows], self.points.speaker_names[self.test]
        is_test, frame_is_test = np.isin(timeline.speakers, self.test), np.isin(timeline.frame_speakers, self.test)
        phones, frames = timeline.phones[is_test], timeline.frames[is_test]
        speakers = self.test.searchsorted(timeline.speakers[is_test])
        shuffled = units.copy()
        shuffled[frame_is_test] = np.random.default_rng(self.seed).permutation(units[frame_is_test])

        estimates = unit_quality(phones, units[frames], speakers, names)
        baselines = unit_quality(phones, shuffled[frames], speakers, names)
        estimates |= {SHUFFLED + name: estimate for name, estimate in baselines.items()}
        of_frames = self.test.searchsorted(timeline.frame_speakers[frame_is_test])
        estimates["bitrate"] = bitrate(units[frame_is_test], of_frames, names, self.points.seconds()[self.test])
        for measure, design in self.designs.items():
            estimates[measure] = frame_abx(design, self._units_of_triphones(layer, timeline, units), each)[0]
        return {
            "k": k,
            "estimates": {measure: asdict(estimate) for measure, estimate in estimates.items()},
            "phones": list(map(list, phones_of_units(phones, units[frames], self.points.phone_names))),
            "arrays": packed(units=units.astype(np.min_scalar_type(units.max())), bounds=timeline.bounds, **arrays),
        }

    def _units_of_triphones(self, layer: LayerFrames, timeline: Timeline, units: Array) -> ItemFrames:
        recording, n_frames = self.triphones["number"].to_numpy(), np.diff(timeline.bounds)
        first, lengths, _ = frames_of_items(self.triphones, layer, 0 * recording, n_frames[recording], "exact")
        return ItemFrames(units, timeline.bounds[recording] + first, lengths)

    def _plan_abx(self, speakers: list[str]) -> None:
        items = abx_items(self.phones, "within", triphones=True, per_speaker=0, seed=self.seed)
        numbers = self.points.recordings[["audio", "channel"]].rename_axis("number").reset_index()
        self.triphones = items[items["speaker_id"].isin(speakers)].merge(numbers, on=["audio", "channel"])
        for speaker in ("within", "across"):
            measure = f"unit_abx_{speaker}_speaker"
            try:
                self.designs[measure] = design_of(self.triphones, "within", across=speaker == "across")
            except UndefinedScoreError as error:
                reason = f"among the test speakers, {error}"
                self.skipped.append(Skipped(self.phones.name, measure, reason, origin=self.origin.key))

    def _split(self, rows: pd.DataFrame) -> pd.Series:
        """The source's own, in which validation speakers are on neither side, or else a seeded one."""
        if rows["speaker_id"].nunique() < 2:
            raise SslnlError(
                f"{self.phones.name} has one speaker. Units are fitted on some speakers and scored on others: give "
                "two or more."
            )
        if {"train", "test"} <= set(rows["split"]) and (rows.groupby("speaker_id")["split"].nunique() == 1).all():
            return rows["split"]
        split = speaker_split(rows.assign(group=rows["speaker_id"]), self.seed, self.notes)
        n_test = rows["speaker_id"][split == "test"].nunique()
        self.notes.append(f"The split was made by speaker, with {n_test:,} for testing and seed {self.seed}.")
        return split
