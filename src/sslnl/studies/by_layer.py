"""Scores for each layer of an encoder, with the cache in front. `score` and `probe` both work this way."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from sslnl import evaluate_metrics
from sslnl.encoders import embeddings
from sslnl.encoders.protocol import Encoder
from sslnl.encoders.store import Store
from sslnl.util.cache import get_cached, put_cached
from sslnl.util.files import digest, file_digest
from sslnl.util.progress import run_all, worker_count

_BYTES_SIDE_BY_SIDE = 2**28  # of the layers that are in memory at once

# Takes the stores, a layer, the parts that it lacks and a `map` for free cores. Gives each part's outcome, as JSON.
Compute = Callable[[Sequence[Store], str, list[str], Any], Iterator[Any]]


def score_by_layer(
    encoder: Encoder,
    layers: Sequence[str],
    parts: Sequence[str],
    *,
    embed: Callable[[list[str]], Sequence[Store]],
    compute: Compute,
    code: Sequence[Callable[..., Any]],
    label: str,
) -> dict[str, dict[str, Any]]:
    """Layer -> part -> outcome. A part's name stands for all its inputs, and `code` for the study's own functions.

    Only layers that lack an outcome are embedded, so a finished run loads no model.
    """
    version = _code_digest(*sorted({inspect.getfile(function) for function in code}))

    def key(layer: str, part: str) -> str:
        return digest(version, embeddings.FORMAT_VERSION, encoder.key, layer, part)

    outcomes = {layer: {part: get_cached("scores", key(layer, part)) for part in parts} for layer in layers}
    todo = [layer for layer in layers if None in outcomes[layer].values()]
    if not todo:
        return outcomes
    stores = embed(todo)

    def score(layer: str) -> None:
        lacking = [part for part, outcome in outcomes[layer].items() if outcome is None]
        for part, outcome in zip(lacking, compute(stores, layer, lacking, each), strict=True):
            outcomes[layer][part] = outcome
            if encoder.cached:
                put_cached("scores", key(layer, part), outcome)

    largest = max(sum(store.layer_bytes[layer] for store in stores) for layer in todo)
    workers = min(worker_count(), max(1, _BYTES_SIDE_BY_SIDE // largest))
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(worker_count()) as pool:
        each = map if workers == worker_count() else pool.map  # a layer for each core, or all cores on a large one
        run_all(score, todo, label, workers=workers)
    return outcomes


@cache
def _code_digest(*files: str) -> str:
    """Of the measures and these files, so that a cached score never outlives a correction."""
    measures = sorted(Path(evaluate_metrics.__file__).parent.glob("*.py"))
    return digest([file_digest(path) for path in (*measures, *map(Path, files)) if path.is_file()])
