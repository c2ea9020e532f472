"""Text vectors for RSA, from a vector file or a text encoder, local or on the Hub."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path, PurePath

from rich import filesize

from sslnl.encoders.checkpoint import find_checkpoint
from sslnl.loaders.eval_set import EvalSet
from sslnl.loaders.formats.vector_files import SUFFIXES, Lookup, read_vectors
from sslnl.loaders.hub import HubPath, hub_errors
from sslnl.util.cache import get_cached, put_cached
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest, file_digest
from sslnl.util.progress import log
from sslnl.util.wording import some

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class WordVectors:
    name: str
    vectors: dict[str, list[float]]  # only the words that the source has
    stand_ins: dict[str, str]  # word -> how its vector was found, where not under its own spelling
    revision: str | None = None  # the Hub commit
    encoder: str | None = None  # identifies a text encoder, whose last digits differ between machines
    source: str | None = None  # identifies all that they were taken from, whichever words were asked for

    def digest(self, words: Collection[str]) -> str:
        return self.encoder or digest([self.vectors[word] for word in sorted(words)])


def vectors_for(eval_set: EvalSet, source: str | None) -> WordVectors | None:
    """For the words of a set's RSA table: from `source`, or else the set's own. None if there are neither."""
    words = eval_set.tokens["label"][eval_set.tokens["table"] == "word-rsa"].unique().tolist()
    if eval_set.word_vectors and not source:
        content = digest(eval_set.word_vectors)
        return WordVectors(eval_set.vectors or "the set's own", dict(eval_set.word_vectors), {}, source=content)
    source = source or eval_set.vectors
    return word_vectors(source, words) if source and words else None


def word_vectors(source: str, words: Collection[str]) -> WordVectors:
    """Vectors for these words. They are cached, so a large file is read once."""
    wanted = sorted(words)
    path = Path(os.path.abspath(os.path.expanduser(source)))
    if path.is_file():
        content = file_digest(path)
        return WordVectors(path.name, *_cached(content, wanted, lambda: read_vectors(path, wanted)), source=content)
    if not path.is_dir() and (file := _file_on_hub(source)):
        with hub_errors(source):
            if not file.is_fetched():
                log.warning(
                    f"Fetching the word vectors {source}: {filesize.decimal(file.size())}. A .bin file takes twice "
                    "that in memory, once. To do without, stop now and give --vectors, or --measures without word_rsa."
                )
            fetched = file.fetch()
        file = file.pinned_to(fetched)
        vectors = _cached(repr(file), wanted, lambda: read_vectors(fetched, wanted))
        return WordVectors(source, *vectors, file.revision, source=repr(file))

    checkpoint = find_checkpoint(source)
    files = (file_digest(file) for file in sorted(checkpoint.folder.iterdir()) if file.is_file())
    identity = digest(repr(checkpoint.hub) if checkpoint.hub else list(files))

    def encode() -> Lookup:
        from sslnl.encoders.text_encoder import encode_words  # brings in torch, which takes seconds

        return encode_words(checkpoint, wanted), {}

    name, revision = (source, checkpoint.hub.revision) if checkpoint.hub else (path.name, None)
    return WordVectors(name, *_cached(identity, wanted, encode), revision, identity, identity)


def _file_on_hub(source: str) -> HubPath | None:
    """The vector file that a Hub name means, or None where it means a text encoder."""
    hub = HubPath.parse(source)
    if hub is None or (not hub.path and source.endswith(SUFFIXES)):
        raise SslnlError(f"The word vectors {source} do not exist. Give a .vec, .vec.gz or .bin file, or a Hub id.")
    if PurePath(hub.path).name.endswith(SUFFIXES):
        return hub
    with hub_errors(source):
        if (hub / "config.json").is_fetched():
            return None
        names = hub.files(reuse=lambda names: len(_vector_files(names)) == 1)
    if "config.json" in names:
        return None
    files = _vector_files(names)
    if len(files) != 1:
        raise SslnlError(
            f"{source} holds no text encoder and no single vector file (it has {some(names) or 'nothing'}). "
            f"Name the file: hf://{hub.repo}/FILE."
        )
    return hub / files[0]


def _vector_files(names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(SUFFIXES)]


def _cached(identity: str, words: list[str], read: Callable[[], Lookup]) -> Lookup:
    key = digest(_FORMAT_VERSION, identity, words)
    if not (entry := get_cached("words", key)):
        entry = read()
        put_cached("words", key, entry)
    return entry[0], entry[1]
