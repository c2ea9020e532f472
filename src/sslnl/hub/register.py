"""Makes `load_dataset` and `evaluate.load` know our names."""

import functools
from collections.abc import Callable
from typing import Any

import datasets.inspect
import datasets.load
import evaluate.loading

from sslnl.model_card.metric_cards import METRICS
from sslnl.util.cache import made_once
from sslnl.util.files import digest


@functools.cache
def register() -> None:
    """After this, `load_dataset("sslnl")` and `evaluate.load("sslnl_abx")` work in any folder.

    So do `sslnl_silhouette`, `sslnl_rsa` and `sslnl_probe`. Other names load as before, and a second call does nothing.
    """
    for module in (datasets.load, datasets.inspect):
        module.dataset_module_factory = _with_our_dataset(module.dataset_module_factory)
    evaluate.loading.evaluation_module_factory = _with_our_metrics(evaluate.loading.evaluation_module_factory)


def _with_our_dataset(factory: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(factory)
    def find(path: str, *args: Any, **options: Any) -> Any:
        if path != "sslnl":
            return factory(path, *args, **options)
        return datasets.load.DatasetModule("sslnl.sslnl_dataset.huggingface.builder", "", {"dataset_name": "sslnl"})

    return find


def _with_our_metrics(factory: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(factory)
    def find(path: str, *args: Any, **options: Any) -> Any:
        if card := METRICS.get(path):  # the script that `export` writes, from the cache
            name = f"{card.name}.py"
            script = card.files()[name]
            path = str(made_once("metrics", digest(script), lambda folder: (folder / name).write_text(script)) / name)
        return factory(path, *args, **options)

    return find
