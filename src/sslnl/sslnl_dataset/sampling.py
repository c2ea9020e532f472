"""From all aligned tokens to the seeded samples that a set's tables hold."""

import pandas as pd


def sample_per_speaker(tokens: pd.DataFrame, n: int, seed: int) -> pd.DataFrame:
    """Up to `n` tokens per speaker and label, of the labels that both splits have."""
    in_both = tokens.groupby("label")["split"].transform("nunique") == 2
    return sample_by(tokens[in_both], ["speaker_id", "label"], n, seed)


def sample_per_label(tokens: pd.DataFrame, n: int, seed: int) -> pd.DataFrame:
    """Up to `n` tokens per label, each from another speaker."""
    return sample_by(sample_by(tokens, ["speaker_id", "label"], 1, seed), ["label"], n, seed)


def commonest_first(labels: pd.Series) -> pd.Index:
    """Each label once. Ties are in the order of the alphabet, so that the order of the tokens does not count."""
    return labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index


def most_widespread(tokens: pd.DataFrame, n: int) -> pd.DataFrame:
    """The tokens of the `n` labels that most speakers say."""
    speakers = tokens.groupby("label")["speaker_id"].nunique()
    return tokens[tokens["label"].isin(speakers.nlargest(n).index)]


def sample_by(tokens: pd.DataFrame, by: list[str], n: int, seed: int) -> pd.DataFrame:
    """Up to `n` tokens of each combination of these columns, in their old order.

    Where the tokens have a `reserve`, a higher one is drawn only when the lower ones are used up.
    """
    shuffled = tokens.sample(frac=1, random_state=seed)
    if "reserve" in tokens:
        shuffled = shuffled.sort_values("reserve", kind="stable")
    return shuffled.groupby(by).head(n).sort_index()
