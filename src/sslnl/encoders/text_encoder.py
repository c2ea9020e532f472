"""Word vectors from a transformers text encoder."""

import itertools

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from sslnl.encoders.checkpoint import Checkpoint
from sslnl.encoders.families.registry import FAMILIES
from sslnl.encoders.weights import load_weights, loading
from sslnl.util.errors import SslnlError

_BATCH = 256


def encode_words(checkpoint: Checkpoint, words: list[str]) -> dict[str, list[float]]:
    """Each word on its own: the mean of the last layer over its pieces, special tokens included.

    A word that the tokenizer cannot spell gets no vector.
    """
    with loading(checkpoint.name, "settings"):
        config = AutoConfig.from_pretrained(**checkpoint.location(), trust_remote_code=False)
        config._attn_implementation = "eager"  # whatever kernel the config may name
    if config.model_type in FAMILIES:
        raise SslnlError(f"{checkpoint.name} is a speech model. --vectors takes a text encoder or a vector file.")
    with loading(checkpoint.name, "tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(**checkpoint.location(), trust_remote_code=False)
    model = load_weights(AutoModel, checkpoint, config=config, trust_remote_code=False)
    encoder = model.get_encoder() if config.is_encoder_decoder else model

    pieces = dict(zip(words, tokenizer(words)["input_ids"], strict=True))
    spelt = [word for word in words if tokenizer.unk_token not in tokenizer.tokenize(word)]
    vectors: dict[str, list[float]] = {}
    # Words of one length go together, so that nothing is padded.
    for _, group in itertools.groupby(sorted(spelt, key=lambda w: len(pieces[w])), key=lambda w: len(pieces[w])):
        same_length = list(group)
        for start in range(0, len(same_length), _BATCH):
            batch = same_length[start : start + _BATCH]
            with torch.inference_mode():
                means = encoder(input_ids=torch.tensor([pieces[w] for w in batch])).last_hidden_state.mean(dim=1)
            if not means.isfinite().all():
                raise SslnlError(f"{checkpoint.name} gives NaN for some words. Use other word vectors.")
            vectors.update(zip(batch, means.tolist(), strict=True))
    return vectors
