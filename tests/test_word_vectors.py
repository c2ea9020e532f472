import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from made_up import write_vectors

from sslnl import SslnlError
from sslnl.encoders import word_vectors as module
from sslnl.encoders.word_vectors import word_vectors

WORDS = ["één", "nan", "boom"]
# Tiny files that gensim 4.4 wrote, with the vectors that it reads from them.
BINARY = Path(__file__).with_name("stored") / "vectors"
EXPECTED = json.loads((BINARY / "expected.json").read_text("utf-8"))


def assert_holds(found, expected):
    assert found.vectors.keys() == expected.keys()
    for word, vector in expected.items():
        np.testing.assert_allclose(found.vectors[word], vector, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("plain.vec", str.encode),
        ("packed.vec.gz", lambda text: gzip.compress(text.encode())),
        ("windows.vec", lambda text: text.replace("\n", " \r\n").encode("utf-8-sig")),
        ("glove.txt", lambda text: text.split("\n", 1)[1].encode()),
        ("tabs.vec", lambda text: text.replace(" ", "\t").encode()),
        ("commas.vec", lambda text: text.replace(".", ",").encode()),
        ("empty rows.vec", lambda text: ("\n" + text.replace("\n", "\n\n")).encode()),
        ("decomposed.vec", lambda text: text.replace("é", "e\u0301").encode()),
    ],
)
def test_text_forms(tmp_path, name, save):
    expected = write_vectors(tmp_path / "clean", WORDS)
    (tmp_path / name).write_bytes(save((tmp_path / "clean").read_text("utf-8")))
    found = word_vectors(str(tmp_path / name), [*WORDS, "absent"])
    assert_holds(found, expected)
    assert found.stand_ins == {}


def test_word2vec_binary_and_letter_case():
    expected = EXPECTED["word2vec.bin"]
    found = word_vectors(str(BINARY / "word2vec.bin"), ["Boom", "Huis", "huis", "één"])
    assert_holds(found, {"Boom": expected["boom"], **{word: expected[word] for word in ("Huis", "huis", "één")}})
    assert found.stand_ins == {"Boom": "in another letter case"}


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_fasttext_binary_covers_unknown_words_and_is_read_once(suffix, pack, tmp_path, monkeypatch):
    (path := tmp_path / f"model.bin{suffix}").write_bytes(pack((BINARY / "fasttext.bin").read_bytes()))
    expected = EXPECTED["fasttext.bin"]
    found = word_vectors(str(path), list(expected))
    assert_holds(found, expected)
    assert found.stand_ins == dict.fromkeys(["bomen", "reëel", "ʃ"], "from fastText's subwords")
    monkeypatch.delattr(module, "read_vectors")
    assert word_vectors(str(path), list(expected)) == found


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("share", [0.01, 0.1, 0.6])
def test_a_binary_file_that_is_cut_short_is_refused(name, share, tmp_path):
    whole = (BINARY / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(SslnlError, match="is not a whole fastText or word2vec file"):
        word_vectors(str(tmp_path / name), WORDS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 2\nboom 1 2\n", "announces 3 words, but has 1"),
        ("2 2\nnan 1 2\nboom 1\n", "line 3"),
        ("1 2\nboom 1 x\n", "line 2"),
        ("1 2\nboom nan 1\n", "line 2"),
        ("boom;1;2\n", "line 1"),
        ("1 2\nboom 1e999 1\n", "NaN or infinity"),
        ("", "no word vectors"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, text, message):
    (tmp_path / "w.vec").write_text(text)
    with pytest.raises(SslnlError, match=message):
        word_vectors(str(tmp_path / "w.vec"), WORDS)


def test_a_missing_file_and_a_speech_model_are_refused(model):
    with pytest.raises(SslnlError, match="do not exist"):
        word_vectors("cc.nl.300.vec.gz", WORDS)
    with pytest.raises(SslnlError, match="is a speech model"):
        word_vectors(str(model), WORDS)


def test_a_text_encoder_takes_each_word_alone(tmp_path):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "boom", "##pje", "huis"]
    tokenizer = transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)})
    config = transformers.BertConfig(vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2)
    model = transformers.BertForMaskedLM(config).eval()
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path / "bert")
    with torch.no_grad():
        states = {w: model.bert(**tokenizer(w, return_tensors="pt"))[0] for w in ("boom", "boompje", "huis")}
    found = word_vectors(str(tmp_path / "bert"), [*states, "unspellable"])
    assert_holds(found, {word: state[0].mean(dim=0) for word, state in states.items()})
