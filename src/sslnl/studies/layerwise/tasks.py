"""What is to be scored: each measure on each subset, with its tokens settled before any model loads."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sslnl.encoders.word_vectors import WordVectors, vectors_for
from sslnl.evaluate_metrics.abx import triplet_counts
from sslnl.evaluate_metrics.measures import WITHIN, Measure
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.eval_set import GIVEN, Contrasts, EvalSet, table_file
from sslnl.results.records import RECONSTRUCTED, Origin, Skipped, TaskRecord, option_value
from sslnl.sslnl_dataset.contrasts import choose_contrasts
from sslnl.util.errors import UndefinedScoreError
from sslnl.util.files import digest
from sslnl.util.wording import count, some


@dataclass(frozen=True)
class TaskInputs:
    """What a measure takes besides a model's vectors, and what results should say of it."""

    tokens: pd.DataFrame
    contrasts: list[tuple[str, str]] = field(default_factory=list)
    text_vectors: Array = field(default_factory=lambda: np.empty(0))
    digests: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shares_speakers: bool = False  # between train and test


@dataclass(frozen=True)
class Task:
    measure: Measure
    inputs: TaskInputs
    record: TaskRecord


def plan_tasks(eval_set: EvalSet, measures: list[Measure], vectors: str | None) -> tuple[list[Task], list[Skipped]]:
    """The tasks that this set allows, and why it does not allow the others."""
    text = vectors_for(eval_set, vectors) if any(measure.method == "rsa" for measure in measures) else None
    tasks, skipped, origin = [], [], Origin.of(eval_set.place, digest=str(eval_set.about()["digest"]))
    given = {}  # what replaces the set's own
    if eval_set.contrasts and eval_set.contrasts_given:
        given["contrasts"] = option_value(eval_set.contrasts.name, sorted(map(sorted, eval_set.contrasts.pairs)))
    if text and (vectors or eval_set.vectors == GIVEN):
        given["word vectors"] = option_value(text.name, text.source)
    for subset, tokens in eval_set.in_fixed_order(eval_set.tokens).groupby("subset"):
        for measure in measures:
            rows = tokens[tokens["table"] == measure.table]
            try:
                if rows.empty:
                    raise UndefinedScoreError(f"it needs rows in annotations/{table_file(measure.table)}")
                inputs = inputs_for(measure, rows, eval_set.contrasts, text)
                tasks.append(Task(measure, inputs, _record(eval_set, origin, given, subset, measure, inputs)))
            except UndefinedScoreError as error:
                skipped.append(Skipped(subset, measure.name, str(error), origin=origin.key))
    return tasks, skipped


def inputs_for(
    measure: Measure, rows: pd.DataFrame, contrasts: Contrasts | None, text: WordVectors | None
) -> TaskInputs:
    """`rows` have a `label`, a `group` and, for a fitted measure, a `split`."""
    if measure.fitted:
        return _for_fitting(rows)
    return _for_abx(rows, contrasts) if measure.method == "abx" else _for_rsa(rows, text)


def _for_fitting(rows: pd.DataFrame) -> TaskInputs:
    # A split that was given and has such labels is refused when the set is read.
    trained = rows["label"].isin(rows["label"][rows["split"] == "train"].unique())
    notes = _left_out(rows[~trained], "the split that was made has no train token of")
    train, test = (rows[trained & (rows["split"] == side)] for side in ("train", "test"))
    if train["label"].nunique() < 2 or test.empty:
        raise UndefinedScoreError("it needs train tokens of two labels, and test tokens")
    if len(test) < (rows["split"] == "test").sum() / 2:
        raise UndefinedScoreError("most test tokens have a label that no train token has, so it needs fewer classes")
    if shared := sorted(set(train["group"].unique()) & set(test["group"].unique())):
        notes.append(
            f"Train and test are not apart ({some(shared, 3)} in both), so scores say nothing of new speakers."
        )
    counts = {"train": len(train), "test": len(test), "left_out": int((~trained).sum())}
    return TaskInputs(rows[trained], counts=counts, notes=notes, shares_speakers=bool(shared))


def _for_abx(rows: pd.DataFrame, contrasts: Contrasts | None) -> TaskInputs:
    listed = choose_contrasts(contrasts, set(rows["label"].unique()))
    possible = triplet_counts(rows["label"].to_numpy(str), rows["group"].to_numpy(str), listed.pairs)
    directions = {pair: (pair in possible) + (pair[::-1] in possible) for pair in listed.pairs}
    pairs = [pair for pair, n in directions.items() if n]
    if not pairs:
        raise UndefinedScoreError(
            f"no contrast in {listed.name} has a triplet from three different speakers; "
            f"the table's phones are {some(sorted(set(rows['label'])))}"
        )
    notes = []
    if lacking := ["–".join(pair) for pair, n in directions.items() if n == 0]:
        notes.append(
            f"ABX leaves out {count(len(lacking), 'contrast')} that the tokens give no triplet for: {some(lacking)}."
        )
    if one_way := ["–".join(pair) for pair, n in directions.items() if n == 1]:
        notes.append(f"ABX has triplets in one direction only for {some(one_way)}.")
    unused = rows[~rows["label"].isin({label for pair in pairs for label in pair})]
    return TaskInputs(
        rows,  # all of them are standardised on
        contrasts=pairs,
        digests={"contrasts": digest(sorted(map(sorted, pairs)))},
        sources={"contrasts": listed.name},
        counts={"contrasts": len(pairs), "left_out": len(unused)},
        notes=notes + _left_out(unused, "no ABX contrast has"),
    )


def _for_rsa(rows: pd.DataFrame, text: WordVectors | None) -> TaskInputs:
    if text is None:
        raise UndefinedScoreError("it needs word vectors: give --vectors, or put words.vec in the set's folder")
    known = rows["label"].isin(text.vectors)
    words = sorted(set(rows["label"][known]))
    if len(words) < 3:
        raise UndefinedScoreError(f"it needs three words, and {text.name} has vectors for {len(words)} of the table's")
    notes = _left_out(rows[~known], f"{text.name} has no vector for")
    for how in sorted(set(text.stand_ins.values())):
        if found := [word for word in words if text.stand_ins.get(word) == how]:
            notes.append(f"RSA takes the vectors of {count(len(found), 'word')} {how}: {some(found)}.")
    return TaskInputs(
        rows[known],
        text_vectors=np.array([text.vectors[word] for word in rows["label"][known]]),
        digests={"word vectors": text.digest(words)},
        sources={"word vectors": text.name} | ({"revision": text.revision} if text.revision else {}),
        counts={"left_out": int((~known).sum())},
        notes=notes,
    )


def _left_out(rows: pd.DataFrame, because: str) -> list[str]:
    if rows.empty:
        return []
    return [f"Left out: {count(len(rows), 'token')}, because {because} {some(sorted(set(rows['label'])))}."]


def _record(
    eval_set: EvalSet, origin: Origin, given: dict[str, str], subset: str, measure: Measure, inputs: TaskInputs
) -> TaskRecord:
    tokens = inputs.tokens
    by_recording = bool(tokens["within"].any())
    name = measure.name + (WITHIN if by_recording or inputs.shares_speakers else "")
    # Word vectors come first: other vectors often mean other tokens too, and they are the cause to name.
    digests = {**inputs.digests, "tokens": eval_set.digest(tokens, *(["split"] if measure.fitted else []))}
    filled_in = [
        note.text
        for note in eval_set.notes
        if (note.table, note.subset) == (measure.table, subset) and (measure.fitted or not note.split_only)
    ]
    options = {what: given.get(what, "of the set") for what in inputs.digests}
    if measure.fitted and tokens["split_made"].any():
        options["seed"] = str(eval_set.seed)
    sources = inputs.sources
    if note := eval_set.reconstructed(subset):
        sources = {**sources, "audio": RECONSTRUCTED}
        filled_in.insert(0, note)
    return TaskRecord(
        id=digest(subset, name, digests),
        subset=subset,
        measure=name,
        data=eval_set.name,
        synthetic=eval_set.synthetic,
        digests=digests,
        sources=sources,
        counts={"tokens": len(tokens), "labels": int(tokens["label"].nunique()), **inputs.counts},
        unit="recording" if by_recording else "speaker",
        notes=filled_in + inputs.notes,
        origin=origin,
        options=options,
    )
