"""The vowel scatter: some phones' tokens on their first two principal components."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sslnl.evaluate_metrics.projections import principal_axes
from sslnl.evaluate_metrics.tokens import Array, spectrum, standardise
from sslnl.loaders.dutch import dutch_labels
from sslnl.loaders.eval_set import EvalSet
from sslnl.loaders.spelling import phone_key
from sslnl.sslnl_dataset.sampling import commonest_first
from sslnl.studies.layer import Layer
from sslnl.util.errors import SslnlError
from sslnl.util.wording import some

MAX_PHONES = 12
_TOKENS_PER_PHONE = 60
_DEFAULT_PHONES = 5
_DUTCH_FRONT_VOWELS = ("iː", "eː", "yː", "øː", "œy")
_FRONT_VOWELS = ("iː", "i", "eː", "yː", "y", "øː", "œy", "ɪ", "e", "ɛ", "IY", "IH", "EY", "EH", "AE")
_VOWEL_LETTERS = "aeiouyAEIOUæɐɑɒɔəɛɜɤɨɪɯɵøœʉʊʌʏ"


def scatter_tokens(eval_set: EvalSet, phones: Sequence[str] | None, seed: int) -> dict[str, pd.DataFrame]:
    """By subset, a seeded sample of the tokens of these phones; by default, of front vowels."""
    tokens = eval_set.in_fixed_order(eval_set.tokens[eval_set.tokens["table"] == "phone"])
    known = set(tokens["label"])
    spelt = {phone_key(phone): phone for phone in known}
    asked = [spelt.get(phone_key(phone), phone) for phone in phones or ()]
    if unknown := [phone for phone in asked if phone not in known]:
        raise SslnlError(f"The set has no phone {some(unknown)}. Choose from {some(sorted(known), 80)}.")
    if len(asked) > MAX_PHONES:
        raise SslnlError(f"The scatter can tell {MAX_PHONES} phones apart, not {len(asked)}. Give fewer with --phones.")
    chosen = {}
    for subset, rows in tokens.groupby("subset"):
        rows = rows[rows["label"].isin(asked or _default_phones(rows["label"]))]
        if len(rows) > 2:
            chosen[subset] = rows.sample(frac=1, random_state=seed).groupby("label").head(_TOKENS_PER_PHONE)
    return chosen


def scatter_points(vectors: Array, labels: Sequence[str]) -> list[list[Any]]:
    """Label, x and y for each token. The axes' signs are fixed by the first token."""
    x = standardise(vectors)
    projected = x @ principal_axes(*spectrum(x), 2)
    points = np.pad(projected * np.where(projected[0] < 0, -1, 1), ((0, 0), (0, 2 - projected.shape[1])))
    return [[label, *point] for label, point in zip(labels, points.round(3).tolist(), strict=True)]


def _default_phones(labels: pd.Series) -> list[str]:
    by_frequency = commonest_first(labels).tolist()
    if spelt := dutch_labels(by_frequency):
        return [spelt[vowel] for vowel in _DUTCH_FRONT_VOWELS if vowel in spelt]
    front = [vowel for vowel in _FRONT_VOWELS if vowel in by_frequency]
    vowels = [label for label in by_frequency if label[0] in _VOWEL_LETTERS]
    return next((phones for phones in (front, vowels) if len(phones) >= 3), by_frequency)[:_DEFAULT_PHONES]


def scatter_view(rows: pd.DataFrame) -> Callable[[Layer], list[list[Any]]]:
    def points(layer: Layer) -> list[list[Any]]:
        tokens = layer.tokens(rows)
        return scatter_points(tokens.vectors, tokens.labels.tolist())

    return points
