"""A DATA -> a checked EvalSet."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from sslnl.encoders.word_vectors import vectors_for
from sslnl.loaders.eval_set import TABLES, Contrasts, EvalSet, table_file
from sslnl.loaders.formats.archives import is_archive
from sslnl.sslnl_dataset.contrasts import Pairs, given_contrasts
from sslnl.sslnl_dataset.demo.voices import demo
from sslnl.sslnl_dataset.huggingface import exported
from sslnl.sslnl_dataset.official import release as official
from sslnl.sslnl_dataset.reading.folder import read_folder, tables_in
from sslnl.sslnl_dataset.reading.raw_set import RawSet, checked
from sslnl.util.errors import SslnlError
from sslnl.util.files import location_of
from sslnl.util.wording import some

Data = Any  # a name, a path, or what `datasets.load_dataset` returned


def open_set(data: Data, *, contrasts: Pairs = None, fitted: Collection[str] = (), seed: int = 0) -> EvalSet:
    """Read and check a set. `contrasts` replaces its own list; `fitted` names the tables whose split will be used.

    `sslnl` and `demo` always mean those sets: write `./sslnl` for a folder of that name.
    """
    eval_set = checked(_raw_set(data, given_contrasts(contrasts)), fitted=fitted, seed=seed)
    eval_set = replace(eval_set, contrasts_given=contrasts is not None)
    if not isinstance(data, str | os.PathLike):  # its rows may be any part of any set
        return replace(eval_set, location=f"{eval_set.name}#{str(eval_set.about()['digest'])[:8]}")
    return replace(eval_set, location=str(data) if data in ("sslnl", "demo") else location_of(data))


def with_word_vectors(eval_set: EvalSet, source: str | None = None) -> EvalSet:
    """With the word vectors in it, so that they can travel. The set's own Hub id stays one: it may mean gigabytes."""
    is_file = eval_set.vectors and not eval_set.word_vectors and os.path.exists(os.path.expanduser(eval_set.vectors))
    if not (source or is_file):
        return eval_set
    table = vectors_for(eval_set, source)
    return replace(eval_set, vectors=table.name if table else None, word_vectors=table.vectors if table else {})


def data_name(data: Data) -> str:
    """How results record the argument."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else f"<{type(data).__name__}>"


def _raw_set(data: Data, contrasts: Contrasts | None) -> RawSet:
    if not isinstance(data, str | os.PathLike):
        return _with_contrasts(exported.read_dataset(data, lambda name: with_word_vectors(open_set(name))), contrasts)
    if data == "sslnl":
        return official.download_official(contrasts)
    path = demo() if data == "demo" else Path(data).expanduser()
    if not path.exists() and isinstance(data, str) and (hub := exported.on_hub(data)):
        return _with_contrasts(exported.read_hub(hub, data), contrasts)
    if not (path.is_dir() or (path.is_file() and is_archive(path.name))):
        raise SslnlError(f"{data} is not a folder. Give --data the folder of an evaluation set, its Hub id, or demo.")
    raw = read_folder(path, tables, contrasts) if (tables := tables_in(path)) else None
    if not raw and (shards := exported.shards_in(path)):
        return _with_contrasts(exported.read_shards(shards, str(path)), contrasts)
    if not raw or (official.looks_official(raw) and not official.has_its_audio(raw)):
        raw = official.read_copy(path, contrasts) or raw
    if raw:
        return official.as_official(raw) if official.looks_official(raw) else raw
    raise SslnlError(
        f"{path} holds no evaluation set. Give the folder that has annotations/ in it, with at least one of "
        f"{some(map(table_file, TABLES))}. To make a set from aligned speech, run `sslnl build`."
    )


def _with_contrasts(raw: RawSet, contrasts: Contrasts | None) -> RawSet:
    return replace(raw, contrasts=contrasts or raw.contrasts)
