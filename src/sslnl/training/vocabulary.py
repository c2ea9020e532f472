"""The letters of a CTC model, and its head."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers

BLANK, UNKNOWN, BETWEEN_WORDS = "<pad>", "<unk>", "|"


def vocabulary_of(texts: Iterable[str]) -> dict[str, int]:
    letters = sorted({letter for text in texts for letter in text} - {" "})
    return {symbol: index for index, symbol in enumerate([BLANK, UNKNOWN, BETWEEN_WORDS, *letters])}


def tokenizer_of(vocabulary: dict[str, int]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "vocab.json")).write_text(json.dumps(vocabulary))
        return transformers.Wav2Vec2CTCTokenizer(
            path, bos_token=None, eos_token=None, clean_up_tokenization_spaces=False
        )


def keep_rows(head: torch.nn.Linear, vocabulary: dict[str, int], old: Any, old_tokenizer: Any) -> list[str]:
    """Copy the old model's rows for the symbols that stay, in whichever case it spelt them. Returns those symbols."""
    spelt = {symbol: row for symbol, row in old_tokenizer.get_vocab().items() if row < old.lm_head.out_features}
    rows = {symbol.lower(): row for symbol, row in spelt.items()} | spelt
    roles = {
        BLANK: old_tokenizer.pad_token,
        UNKNOWN: old_tokenizer.unk_token,
        BETWEEN_WORDS: getattr(old_tokenizer, "word_delimiter_token", None),
    }
    rows |= {symbol: spelt[name] for symbol, name in roles.items() if name in spelt}
    kept = [symbol for symbol in vocabulary if symbol in rows]
    with torch.no_grad():
        head.bias.fill_(old.lm_head.bias.min())  # a new letter starts out rare
        for symbol in kept:
            head.weight[vocabulary[symbol]] = old.lm_head.weight[rows[symbol]]
            head.bias[vocabulary[symbol]] = old.lm_head.bias[rows[symbol]]
    return kept
