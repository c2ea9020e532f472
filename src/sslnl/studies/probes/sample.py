"""The seeded sample: train and test snippets of different speakers, exactly balanced, and those of other corpora."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.transfer import GROUPS
from sslnl.loaders.catalogue import Catalogue
from sslnl.loaders.speakers import speaker_key
from sslnl.results.probe_terms import CORPUS
from sslnl.studies.probes.cells import MIN_SPEAKERS, Cell, cell_name, full_grid
from sslnl.studies.probes.design import Design, Grid, known_clips, labelled, too_few
from sslnl.studies.probes.drawing import Snippet, SnippetSampler, Stream, in_turn, tried
from sslnl.util.csv_files import NUMERIC
from sslnl.util.errors import SslnlError
from sslnl.util.progress import run_all
from sslnl.util.wording import count, duration, some

MAX_SNIPPETS = 1_000_000
_TRIED = 12  # speakers of a cell who are known to have a snippet before any is given a side
_OF_ALL = ["source", "file_name", "channel", "start_time", "end_time", "speaker_id", "split"]
_OF_TRAIN = ["size_hours", "group_of_speakers", "shuffled_label"]


class TooFewSnippetsError(SslnlError):
    """The clips do not allow snippets of this length."""


@dataclass(frozen=True)
class Sample:
    """`rows`, `labels` and `items` each have a row for each snippet.

    `split` is train, test, or the name of another corpus as a domain. A train snippet is in the
    training sets from `size_hours` up.
    """

    seconds: float
    rows: pd.DataFrame
    labels: pd.DataFrame
    items: pd.DataFrame
    notes: list[str]

    def table(self) -> pd.DataFrame:
        """As it is saved."""
        taken = NUMERIC | set(self.rows)
        labels = self.labels.rename(columns=lambda name: f"label_{name}" if name in taken else name)
        return pd.concat(
            [self.rows[_OF_ALL], labels, self.rows[_OF_TRAIN].astype({"group_of_speakers": "Int64"})], axis=1
        )


class _Entry(NamedTuple):
    snippet: Snippet
    cell: Cell
    split: str
    size_hours: float = np.nan
    group_of_speakers: int | None = None
    shuffled_label: str = ""


def draw_sample(
    catalogue: Catalogue, grid: Grid, design: Design, seconds: float, others: Sequence[Catalogue]
) -> Sample:
    sampler, columns = SnippetSampler(seconds, design.seed), grid.columns
    speakers, notes = _speakers_by_cell(sampler, catalogue, grid, design, seconds)
    languages = len({cell[columns.index("language")] for cell in speakers}) if "language" in columns else 1
    hours_each = seconds * len(speakers) / languages / 3600  # the size that one snippet of each cell makes

    def quota(hours: float) -> int:
        return max(2, int(hours / hours_each + 1e-6))

    asked = {"test": quota(design.test_hours), "train": quota(design.train_hours[-1])}
    tested = _test_speakers(speakers, asked["test"])
    sides: dict[str, dict[Cell, list[Snippet]]] = {}
    for side, n in asked.items():
        if side == "train" and min(n, min(map(len, grid.rows.values()))) * len(speakers) > MAX_SNIPPETS:
            raise SslnlError(f"That is over {MAX_SNIPPETS:,} snippets. Ask for fewer hours with --train-size.")
        streams = {
            cell: in_turn(s for name, s in of_cell.items() if (name in tested) == (side == "test"))
            for cell, of_cell in speakers.items()
        }
        by_cell = sampler.in_step(streams, n, f"Sampling {side} snippets of {seconds:g} s")
        short = min(by_cell, key=lambda cell: len(by_cell[cell]))
        if not (has := len(by_cell[short])):
            raise TooFewSnippetsError(
                f"{cell_name(columns, short)} has no {side} snippet of {seconds:g} s, once speakers who are in several "
                "cells are kept to one side and copies are left out. Give more speakers, or another --seed."
            )
        if has < n:
            each = " a language" if languages > 1 else ""
            notes.append(
                f"The {side} set has {duration(has * hours_each)}{each} of the {duration(n * hours_each)} asked "
                f"for, as {cell_name(columns, short)} gives only {count(has, 'snippet')} of {seconds:g} s, and every "
                "cell gets as many."
            )
        sides[side] = {cell: of_cell[:has] for cell, of_cell in by_cell.items()}

    most = len(next(iter(sides["train"].values())))
    sizes = sorted({min(most, quota(hours)) for hours in design.train_hours})
    entries = []
    for drawn, cell, rank, group, shuffled in _train_rows(sides["train"], columns.index(design.target), design.seed):
        hours = round(next(size for size in sizes if size > rank) * hours_each, 6)
        entries.append(_Entry(drawn, cell, "train", hours, group, shuffled))
    trained = {entry.snippet.speaker for entry in entries}
    entries += [_Entry(drawn, cell, "test") for cell, snippets in sides["test"].items() for drawn in snippets]
    classes = {cell[columns.index(design.target)] for cell in speakers}
    for other in others:
        snippets, its_notes = _other_corpus(sampler, other, design, seconds, classes, trained)
        cells = other.labels.iloc[[drawn.row for drawn in snippets]][columns].itertuples(index=False, name=None)
        entries += [_Entry(drawn, cell, CORPUS + other.name) for drawn, cell in zip(snippets, cells, strict=True)]
        notes += other.notes + [f"{other.name}: {note}" for note in its_notes]
    for passed, why in ((sampler.faults, "as unusable"), (sampler.copies, "as copies of other clips")):
        if passed:
            notes.append(f"Passed over, {why}: {count(len(passed), 'clip')}. {some(sorted(passed), 3)}")
    return _as_sample(entries, columns, seconds, catalogue.notes + grid.notes + notes)


def _as_sample(entries: Sequence[_Entry], columns: list[str], seconds: float, notes: list[str]) -> Sample:
    names = {folder: folder.resolve().name for folder in {entry.snippet.source.folder for entry in entries}}
    rows, items = [], []
    for snippet, _, *split_and_training in entries:
        folder, clip, start = snippet.source.folder, snippet.clip, snippet.start
        file, end = clip.path.relative_to(folder).as_posix(), start + seconds
        rows.append((names[folder], file, clip.channel, start, round(end, 6), snippet.speaker, *split_and_training))
        items.append((snippet.audio, clip.channel, start, end, file, clip.path, snippet.recording_seconds))
    return Sample(
        seconds,
        pd.DataFrame(rows, columns=_OF_ALL + _OF_TRAIN),
        pd.DataFrame([entry.cell for entry in entries], columns=columns),
        pd.DataFrame(
            items, columns=["audio", "channel", "start_time", "end_time", "recording", "path", "recording_seconds"]
        ),
        notes,
    )


def _speakers_by_cell(
    sampler: SnippetSampler, catalogue: Catalogue, grid: Grid, design: Design, seconds: float
) -> tuple[dict[Cell, dict[str, Stream]], list[str]]:
    """For the cells in which enough speakers have a clip that is long enough."""

    def speakers_of(cell: Cell) -> dict[str, Stream]:
        return tried(sampler.speakers(catalogue, grid.rows[cell]), _TRIED)

    speakers = dict(zip(grid.rows, run_all(speakers_of, list(grid.rows), "Finding speakers"), strict=True))
    cells, reasons = full_grid(grid.columns, {cell: len(streams) for cell, streams in speakers.items()}, design.target)
    who = f"speakers with {seconds:g} s of speech in one clip"
    if not cells:
        faults = f" Unusable: {count(len(sampler.faults), 'clip')}. {min(sampler.faults)}" if sampler.faults else ""
        raise TooFewSnippetsError(
            f"The clips are too short for snippets of {seconds:g} s, which are never padded. Each cell needs "
            f"{MIN_SPEAKERS} {who}, but {'; '.join(reasons[:5])}. Give a shorter --snippet, or more data.{faults}"
        )
    return {cell: speakers[cell] for cell in cells}, too_few(reasons, who)


def _test_speakers(speakers: Mapping[Cell, Mapping[str, Stream]], most: int) -> set[str]:
    """Every third of a cell's speakers, until each test snippet has its own. Small cells choose first."""
    is_test: dict[str, bool] = {}
    for streams in sorted(speakers.values(), key=len):
        settled = [is_test[name] for name in streams if name in is_test]
        seen, tests = len(settled), sum(settled)
        for name in (name for name in streams if name not in is_test):
            is_test[name] = tests < most and 3 * tests <= seen
            seen, tests = seen + 1, tests + is_test[name]
    return {name for name, tested in is_test.items() if tested}


def _train_rows(
    train: Mapping[Cell, list[Snippet]], target: int, seed: int
) -> Iterator[tuple[Snippet, Cell, int, int, str]]:
    """Each snippet with its cell, its rank there, and its speaker's group and shuffled label.

    Both are spread evenly in each cell, in the order of the ranks, so a larger sample keeps them.
    """
    classes = sorted({cell[target] for cell in train})

    def label_cycle(number: int) -> Iterator[str]:
        rng = np.random.default_rng([seed, number])
        return itertools.chain.from_iterable(rng.permutation(classes).tolist() for _ in itertools.count())

    labels = {cell: label_cycle(number) for number, cell in enumerate(train)}
    counters = {cell: itertools.count(2 * number) for number, cell in enumerate(train)}
    groups: dict[str, int] = {}
    shuffled: dict[str, dict[str, str]] = defaultdict(dict)
    for rank, of_each_cell in enumerate(zip(*train.values(), strict=True)):
        for cell, drawn in zip(train, of_each_cell, strict=True):
            if drawn.speaker not in groups:
                groups[drawn.speaker] = next(counters[cell]) % GROUPS
            if cell[target] not in shuffled[drawn.speaker]:
                shuffled[drawn.speaker][cell[target]] = next(labels[cell])
            yield drawn, cell, rank, groups[drawn.speaker], shuffled[drawn.speaker][cell[target]]


def _other_corpus(
    sampler: SnippetSampler, corpus: Catalogue, design: Design, seconds: float, classes: set[str], trained: set[str]
) -> tuple[list[Snippet], list[str]]:
    """Up to the test size of each of its languages, spread over the speakers and not balanced."""
    known_clips(corpus, [design.target])
    labels, notes = labelled(corpus, [design.target])
    values = labels[design.target]
    if unknown := sorted(set(values.unique()) - classes):
        notes.append(f"Left out, as the probe is not trained on it: {design.target} {some(unknown)}.")
    voices = corpus.speakers[values.index]
    keys = set(map(speaker_key, trained))
    if shared := sorted(speaker for speaker in voices.unique() if speaker_key(speaker) in keys):
        notes.append(
            f"Left out, as the training set has the same speaker_id: {count(len(shared), 'speaker')} "
            f"({some((s[:16] for s in shared), 3)})."
        )
    rows = values.index[values.isin(classes) & ~voices.isin(shared)].to_numpy()
    by_language = pd.Series(rows).groupby(corpus.labels["language"].array[rows], observed=True)
    streams = {
        language: in_turn(sampler.speakers(corpus, group.to_numpy()).values()) for language, group in by_language
    }
    n = max(1, int(design.test_hours * 3600 / seconds + 1e-6))
    snippets = sampler.in_step(streams, n, f"Sampling {corpus.name}", evenly=False)
    if not (drawn := [snippet for group in snippets.values() for snippet in group]):
        problem = f"{corpus.name} has no snippet of {seconds:g} s to test on."
        raise TooFewSnippetsError(" ".join([problem, *notes, "Give other --test-data, or a shorter --snippet."]))
    if len(drawn) < n * len(snippets):
        notes.append(
            f"It gives {duration(len(drawn) * seconds / 3600)} of the {duration(n * len(snippets) * seconds / 3600)} "
            "asked for."
        )
    return drawn, notes
