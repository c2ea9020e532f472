"""The check of recut turns, on simulated dialogues: a few tokens a turn, timed by an aligner that errs."""

import numpy as np
import pandas as pd
import pytest
from made_up_speech import textgrid

from sslnl.loaders.corpora.ifadv import Dialogue
from sslnl.loaders.dutch import IPA
from sslnl.sslnl_dataset.official.turn_check import confirmed_turns


def zipf(rng, n, size):
    return rng.choice(n, size, p=(odds := 1 / np.arange(1, n + 1)) / odds.sum())


def simulated(folder, seed, n_turns=150):
    """A dialogue, and tokens with the `index` and `channel` of their turn."""
    rng, at, channel, rows = np.random.default_rng(seed), 0.0, 1, []
    chunks, words, phones = ({1: [], 2: []} for _ in range(3))
    for index in range(n_turns):
        channel, start = 3 - channel if rng.random() < 0.7 else channel, (at := at + 1)
        spans = []
        for word in (said := [f"woord{number}" for number in zipf(rng, 300, 1 + rng.geometric(0.15))]):
            own = [(at + 0.07 * i, at + 0.07 * (i + 1), IPA[phone]) for i, phone in enumerate(zipf(rng, 37, 3))]
            phones[channel] += own
            words[channel].append(whole := (at, at := own[-1][1], word))
            spans += [("word-rsa", *whole), *(("phone", *phone) for phone in own)]
        chunks[channel].append((start, at, " ".join(said)))
        astray = rng.normal(0, 1) * (rng.random() < 0.03)
        for table, first, last, label in spans:
            if rng.random() < 0.08:
                end = np.clip(last - start + astray + rng.normal(0, 0.03), last - first, at - start)
                label = rng.choice(IPA) if table == "phone" and rng.random() < 0.15 else label
                rows.append((index, channel, table, end - (last - first), end, label))
    for name, kinds in (("a.ort", [chunks]), ("a.stg", [words, words, phones])):
        (folder / name).write_text(textgrid([(f"spreker{c}", kind[c]) for c in (1, 2) for kind in kinds]), "utf-8")
    tokens = pd.DataFrame(rows, columns=["index", "channel", "table", "start_time", "end_time", "label"])
    return Dialogue("DVA1A", folder / "a.ort", folder / "a.stg", None), tokens


def is_refused(dialogue, tokens, index):
    names = "DVA1A_ti-" + index.astype(str) + "_ch-" + tokens["channel"].astype(str)
    return bool(confirmed_turns(dialogue, tokens.assign(turn=names))[1])


@pytest.mark.slow
def test_an_aligners_errors_pass_and_a_slip_in_the_numbering_does_not(tmp_path):
    for seed in range(4):
        dialogue, tokens = simulated(tmp_path, seed)
        index = tokens["index"]
        assert not is_refused(dialogue, tokens, index)
        assert is_refused(dialogue, tokens, index + (1, -1, 2, -2)[seed] * (index > 130))
