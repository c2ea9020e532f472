"""The tokenizer of a CTC model."""

import json
from collections import Counter
from pathlib import Path

import transformers

from sslnl.conversion.checkpoint import Fairseq
from sslnl.conversion.config import CTC_HEAD
from sslnl.conversion.locate import Located
from sslnl.util.errors import SslnlError

_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]  # fairseq's first four; its blank is <s>
_BETWEEN_WORDS = "|"


def ctc_symbols(model: Fairseq, dictionary: Located | None) -> list[str]:
    """Each output's symbol. A dictionary is never guessed: another one of the same size would garble every word."""
    listed = _SPECIAL + _read_dictionary(dictionary) if dictionary else None
    if not (symbols := model.symbols or listed):
        raise SslnlError(
            f"{model.name} does not hold its letters. Give --dict the dict.ltr.txt that it was trained with."
        )
    if dictionary and listed != symbols:
        raise SslnlError(f"{dictionary.name} differs from the letters that {model.name} holds. Leave --dict out.")
    if len(symbols) != (outputs := len(model.tensors[CTC_HEAD])):
        raise SslnlError(
            f"{model.name} has {outputs - 4} symbols besides fairseq's own four, but its dictionary has "
            f"{len(symbols) - 4}. Give --dict the one that it was trained with."
        )
    if symbols[:4] != _SPECIAL or (most := Counter(symbols).most_common(1)[0])[1] > 1:
        fault = f"has {most[0]!r} twice" if symbols[:4] == _SPECIAL else f"begins with {symbols[:4]}"
        raise SslnlError(f"The dictionary of {model.name} {fault}, which a tokenizer cannot express.")
    return symbols


def save_tokenizer(folder: Path, symbols: list[str]) -> None:
    """transformers takes its <pad> for the blank, so the first two names change places."""
    names = [symbols[1], symbols[0], *symbols[2:]]
    (vocabulary := folder / "vocab.json").write_text(json.dumps({name: i for i, name in enumerate(names)}))
    if _BETWEEN_WORDS in symbols:
        tokenizer = transformers.Wav2Vec2CTCTokenizer(vocabulary, clean_up_tokenization_spaces=False)
    else:  # phones or whole words, which want spaces between them
        tokenizer = transformers.Wav2Vec2PhonemeCTCTokenizer(vocabulary, do_phonemize=False)
    tokenizer.save_pretrained(folder)


def check_tokenizer(folder: Path, symbols: list[str]) -> None:
    """The stock tokenizer must give each symbol twice where a blank parts two runs of it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    separator = "" if _BETWEEN_WORDS in symbols else " "
    for index, symbol in list(enumerate(symbols))[4:]:
        text = tokenizer.decode([index, index, 0, index])
        if symbol != _BETWEEN_WORDS and text != symbol + separator + symbol:
            raise SslnlError(f"The tokenizer gives {text!r} for two of {symbol!r}, so nothing was written.")


def _read_dictionary(file: Located) -> list[str]:
    """Symbols are taken byte for byte, since composing accents could make two of them one."""
    try:
        lines = file.path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise SslnlError(f"{file.name} is not UTF-8 text. Give the dict.ltr.txt that fairseq read.") from error
    symbols = []
    for number, line in enumerate(lines, start=1):
        if line := line.rstrip().removesuffix(" #fairseq:overwrite"):
            symbol, _, count = line.replace("\t", " ").rpartition(" ")
            if not (symbol and count.isdecimal()):
                raise SslnlError(
                    f"{file.name}, line {number}: is not a symbol, a space and a count. Is it a dict.ltr.txt?"
                )
            symbols.append(symbol)
    return symbols
