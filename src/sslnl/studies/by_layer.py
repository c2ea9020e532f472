"""Scores for each layer of an encoder, with the cache in front."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from sslnl import evaluate_metrics
from sslnl.encoders import embeddings
from sslnl.encoders.protocol import Encoder
from sslnl.util.cache import get_cached, put_cached
from sslnl.util.files import digest, file_digest
from sslnl.util.progress import run_all, worker_count

_BYTES_SIDE_BY_SIDE = 2**28  # of the layers that are in memory at once

# Takes the stores, a layer, the parts that it lacks and a `map` for free cores. Gives each part's outcome, as JSON.
type Compute[Stored] = Callable[[Sequence[Stored], str, list[str], Any], Iterator[Any]]


class HasLayers(Protocol):
    @property
    def layer_bytes(self) -> Mapping[str, int]: ...


def start_by_layer[Stored: HasLayers](
    encoder: Encoder,
    layers: Sequence[str],
    parts: Sequence[str],
    *,
    embed: Callable[[list[str]], Iterable[tuple[list[str], Sequence[Stored]]]],
    compute: Compute[Stored],
    code: Sequence[Callable[..., Any]],
    label: str,
) -> Callable[[], dict[str, dict[str, Any]]]:
    """Embed, and return the function that gives layer -> part -> outcome.

    A part's name stands for all its inputs, and `code` for the study's own functions. Only layers that lack an outcome
    are embedded, so a finished run loads no model. `embed` gives them in one group or in several, each with its stores.
    Only later groups still need the model.
    """
    version = _code_digest(*sorted({inspect.getfile(function) for function in code}))

    def key(layer: str, part: str) -> str:
        return digest(version, embeddings.FORMAT_VERSION, encoder.key, layer, part)

    def score(stores: Sequence[Stored], each: Any, layer: str) -> None:
        lacking = [part for part, outcome in outcomes[layer].items() if outcome is None]
        for part, outcome in zip(lacking, compute(stores, layer, lacking, each), strict=True):
            outcomes[layer][part] = outcome
            if encoder.cached:
                put_cached("scores", key(layer, part), outcome)

    outcomes = {layer: {part: get_cached("scores", key(layer, part)) for part in parts} for layer in layers}
    todo = [layer for layer in layers if None in outcomes[layer].values()]
    if not todo:
        return lambda: outcomes
    groups = (group for group in embed(todo))  # as a generator, which can be closed
    first = list(itertools.islice(groups, 1))
    libraries = ThreadpoolController()  # in another thread, its search could deadlock with an import in this one

    def score_group(group: list[str], stores: Sequence[Stored]) -> None:
        largest = max(sum(store.layer_bytes[layer] for store in stores) for layer in group)
        workers = min(worker_count(), len(group), max(1, _BYTES_SIDE_BY_SIDE // largest))
        with libraries.limit(limits=1, user_api="blas"), ThreadPoolExecutor(worker_count()) as pool:
            each = map if workers == worker_count() else pool.map  # a layer for each core, or all cores on a large one
            run_all(partial(score, stores, each), group, label, workers=workers)

    def finish() -> dict[str, dict[str, Any]]:
        with closing(groups):  # they may hold a lock, which a traceback would keep
            for group, stores in itertools.chain(first, groups):
                score_group(group, stores)
        return outcomes

    return finish


@cache
def _code_digest(*files: str) -> str:
    """Of the measures and these files, so that a cached score never outlives a correction."""
    measures = sorted(Path(evaluate_metrics.__file__).parent.glob("*.py"))
    return digest([file_digest(path) for path in (*measures, *map(Path, files)) if path.is_file()])
