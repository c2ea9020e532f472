"""A fairseq checkpoint, converted in memory. It has the digests, and so the cache entries, of its converted folder."""

import tempfile
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from sslnl.conversion.checkpoint import Fairseq
from sslnl.conversion.tensors import converted
from sslnl.conversion.vocabulary import ctc_symbols, save_tokenizer
from sslnl.util.errors import SslnlError


def fairseq_model(source: Fairseq, *, head: bool) -> Any:
    model = converted(source).model.eval()
    model = model if head else model.base_model
    for parameter in model.parameters():  # a run that is still training may write over the mapped file
        parameter.data = parameter.data.clone()
    return model


def fairseq_tokenizer(source: Fairseq) -> Any:
    if not source.symbols:
        raise SslnlError(
            f"{source.name} does not hold its letters. Run `sslnl convert` with --dict, and give that folder."
        )
    with tempfile.TemporaryDirectory() as folder:
        save_tokenizer(Path(folder), ctc_symbols(source, None))
        return AutoTokenizer.from_pretrained(folder)
