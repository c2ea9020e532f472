"""A measure on vectors that the caller brings, by the same rules and code as `score`."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from sslnl.api.metrics import Result, as_result
from sslnl.encoders.word_vectors import WordVectors, word_vectors
from sslnl.evaluate_metrics.measures import WITHIN, Measure
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.eval_set import GIVEN, EvalSet
from sslnl.loaders.formats.tables import to_number
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.spelling import in_one_spelling, name_key, phone_key, word_key
from sslnl.loaders.splits import train_or_test
from sslnl.sslnl_dataset.contrasts import given_contrasts
from sslnl.sslnl_dataset.reading.speakers import seeded_split
from sslnl.sslnl_dataset.reading.token_tables import MAX_TOKENS
from sslnl.sslnl_dataset.sources import Data, open_set
from sslnl.studies.layer import Layer
from sslnl.studies.layerwise.tasks import GivenResources
from sslnl.util.errors import SslnlError, UndefinedScoreError
from sslnl.util.progress import worker_count
from sslnl.util.wording import count

_FEW_CLASSES = 20
_LONGEST_PHONE = 3  # letters
_MATRICES = ("embeddings", "text_vectors")


def checked_columns(given: Mapping[str, Any]) -> dict[str, Array]:
    """The per-token inputs that were given, as arrays of one length: numbers for vectors, and text for the rest."""
    columns = {name: _column(name, value) for name, value in given.items() if value is not None}
    if missing := [name for name in ("embeddings", "labels") if name not in columns]:
        raise SslnlError(f"There are no {' and no '.join(missing)}. Give embeddings= and labels=, or model=.")
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{len(column):,} {name}" for name, column in columns.items())
        raise SslnlError(f"There are {lengths}. Give one of each for every token.")
    return columns


def score_vectors(measure: Measure, columns: Mapping[str, Array], *, contrasts: Any, vectors: Any, seed: int) -> Result:
    """`columns` are from `checked_columns`. `vectors` is a dict of word vectors, or their file or Hub id."""
    n = len(columns["labels"])
    if not 0 < n <= MAX_TOKENS:
        raise SslnlError(f"There are {n:,} tokens. Give from 1 to {MAX_TOKENS:,}.")
    known = "speakers" in columns
    groups = _speakers(columns["speakers"]) if known else np.arange(n).astype(str)
    rows = pd.DataFrame({"label": _labels(columns["labels"], measure), "group": groups})
    notes = [] if known else ["Without speakers, each token stands for one. That says nothing about new speakers."]
    if measure.fitted:
        if "splits" in columns:
            rows["split"] = columns["splits"]
            rows["split"] = rows["split"].map({name: train_or_test(name) for name in rows["split"].unique()})
        else:
            rows["split"] = seeded_split(rows["group"], seed)
            notes.append(f"The split was made by {'speaker' if known else 'token'}: two thirds train, seed {seed}.")
        _check_split(rows, given="splits" in columns)
        if copied := _copied_vectors(columns["embeddings"], rows["split"]):
            notes.append(f"Train has the very same vector as {count(copied, 'test token')}. Copies raise the score.")
    try:
        read_words = partial(_text_vectors, rows["label"], columns.get("text_vectors"), vectors)
        inputs = measure.prepare(rows, GivenResources(given_contrasts(contrasts), read_words))
        if "text_vectors" in columns:  # they may differ between the tokens of a word
            inputs = replace(inputs, extra=columns["text_vectors"])
        if not known and not measure.needs_speakers:  # leaving out each token in turn would be slow, and of no use
            inputs = replace(inputs, tokens=inputs.tokens.assign(group=""))
        threads = 1 if measure.one_blas_thread else None
        with threadpool_limits(threads, user_api="blas"), ThreadPoolExecutor(worker_count()) as pool:
            estimate = Layer(columns["embeddings"], rows.index, pool.map).measure(measure, inputs).estimate
    except UndefinedScoreError as error:
        raise SslnlError(f"{measure.name} has no value on these tokens: {error}.") from error
    name = measure.name if known and not inputs.shares_speakers else measure.name + WITHIN
    if not known:
        estimate = replace(estimate, ci_low=None, ci_high=None, leave_one_out={}, why_no_interval="it needs speakers")
        if estimate.balanced:
            estimate = replace(estimate, balanced=replace(estimate.balanced, ci_low=None, ci_high=None))
    return as_result(estimate, name, inputs.sources, notes + inputs.notes)


def open_for_measures(
    data: Data, measures: Iterable[Measure], *, contrasts: Any, vectors: Any, seed: int
) -> tuple[EvalSet, str | None]:
    """The set with word vectors that were given as a dict, or else as it is with their file or Hub id."""
    fitted = {measure.table for measure in measures if measure.fitted}
    eval_set = open_set(data, contrasts=contrasts, fitted=fitted, seed=seed)
    if vectors is None or isinstance(vectors, str | os.PathLike):
        return eval_set, os.fspath(vectors) if vectors else None
    return replace(eval_set, vectors=GIVEN, word_vectors=as_word_vectors(vectors, eval_set.tokens["label"])), None


def _class_key(label: str) -> str:
    """Letter case counts in a phone, but not in a label that is too long for one, such as Male."""
    return name_key(label) if label.isalpha() and len(label) > _LONGEST_PHONE else phone_key(label)


def _copied_vectors(vectors: Array, splits: pd.Series) -> int:
    """How many test vectors are also in train. The same recording, under two names, gives such."""
    rows = pd.Series([hash(vector.tobytes()) for vector in vectors], splits.index)
    return int(rows[splits == "test"].isin(rows[splits == "train"]).sum())


def _labels(labels: Array, measure: Measure) -> pd.Series:
    """In one spelling. Numbers are classes too, unless they look like measurements."""
    given = pd.Series(labels, dtype=str)
    names = given.unique()
    numbers = np.array([to_number(name) for name in names])
    if np.isnan(numbers).any():
        return in_one_spelling(given, _class_key if measure.level == "phone" else word_key)
    is_fine_grained = (numbers % 1 != 0).any() or (measure.level == "phone" and len(names) > len(labels) / 5)
    if len(names) > _FEW_CLASSES and is_fine_grained:
        raise SslnlError(
            f"labels holds {len(names):,} different numbers for {len(labels):,} tokens, such as {names[0]}. "
            f"{measure.name} needs classes, not measurements: bin them, or fit a regression."
        )
    return in_one_spelling(given, name_key)


def _speakers(speakers: Array) -> pd.Series:
    ids = in_one_spelling(pd.Series(speakers, dtype=str), speaker_key)
    if (unknown := ids == "").any():
        raise SslnlError(
            f"speakers[{unknown.argmax()}] is {str(speakers[unknown.argmax()])!r}, so who speaks there is unknown. "
            "Name them, leave those tokens out, or give no speakers."
        )
    return ids


def _column(name: str, value: Any) -> Array:
    try:
        array = _array(value)
        if name in _MATRICES and array.dtype != np.float32:
            array = array.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise SslnlError(
            f"{name} is not a regular array ({error}). Pool each token's frames into one vector."
        ) from error
    if array.ndim != (2 if name in _MATRICES else 1) or not all(array.shape[1:]):
        wanted = "a row for each token; pool its frames first" if name in _MATRICES else "one value for each token"
        raise SslnlError(f"{name} has the shape {array.shape}. Give {wanted}.")
    wrong = ~np.isfinite(array).all(axis=1) if name in _MATRICES else pd.isna(array) | (array.astype(str) == "")
    if wrong.any():
        raise SslnlError(f"{name}[{wrong.argmax()}] is empty, NaN or infinite. Mend it, or leave that token out.")
    return array if name in _MATRICES else array.astype(str)


def _array(value: Any) -> Array:
    if hasattr(value, "detach"):  # a tensor, of any device and precision
        tensor = value.detach().cpu()
        return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
    if isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        return np.stack([_array(row) for row in value])
    array = np.asarray(value if hasattr(value, "__array__") else list(value))
    if array.dtype.kind == "U" and not hasattr(value, "__array__"):  # NumPy would spell a NaN among strings out
        return np.array(list(value), dtype=object)
    return np.stack(list(array)) if array.dtype == object and array.size and np.ndim(array.flat[0]) else array


def _check_split(rows: pd.DataFrame, *, given: bool) -> None:
    if unknown := sorted(set(rows["split"].unique()) - {"train", "test"}):
        raise SslnlError(f"splits holds {unknown[0]!r}. Write train or test for each token.")
    trained = rows["label"][rows["split"] == "train"].unique()
    if given and (untrained := sorted(set(rows["label"].unique()) - set(trained))):
        raise SslnlError(f"The label {untrained[0]!r} has no train token. Add some, or leave its tokens out.")


def _text_vectors(words: pd.Series, per_token: Array | None, vectors: Any) -> WordVectors:
    if (per_token is None) == (vectors is None):
        raise SslnlError("RSA needs the words' text vectors. Give either text_vectors= or vectors=.")
    if isinstance(vectors, str | os.PathLike):
        return word_vectors(os.fspath(vectors), set(words))
    by_word = as_word_vectors(vectors, words) if per_token is None else {word: [0.0] for word in words.unique()}
    return WordVectors(GIVEN, by_word, {}, encoder="not recorded")  # which spares a digest of them


def as_word_vectors(vectors: Mapping[Any, Any], words: Iterable[str]) -> dict[str, list[float]]:
    if not isinstance(vectors, Mapping):
        raise SslnlError("vectors= must be a file, a Hub id or a dict. An array for the tokens goes in text_vectors=.")
    by_name = {str(word): vector for word, vector in vectors.items()}
    by_key = {word_key(word): vector for word, vector in by_name.items()}
    by_word = {
        word: by_name.get(word, by_key[word_key(word)]) for word in sorted(set(words)) if word_key(word) in by_key
    }
    if not by_word:
        raise SslnlError("text_vectors has a vector for none of the words. Key it by the labels.")
    return dict(zip(by_word, _column("text_vectors", list(by_word.values())).tolist(), strict=True))
