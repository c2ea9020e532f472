"""`sslnl score`."""

import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, check_seed, flatten, listed
from sslnl.api.runs import finish, for_each_model
from sslnl.core.errors import SslnlError
from sslnl.core.measures import choose_measures
from sslnl.core.results import Results, refuse_clash
from sslnl.core.results_files import describe_run
from sslnl.models import choose_layers, find_models
from sslnl.reporting.folder import earlier_results
from sslnl.reporting.notes import left_out
from sslnl.sslnl_dataset.sources import Data, data_name, open_set
from sslnl.studies.layerwise import Study
from sslnl.studies.scatter import scatter_tokens
from sslnl.studies.tasks import plan_tasks


def score(
    *models: Any,
    data: Data = "sslnl",
    measures: str | Iterable[str] | None = None,
    layers: str | int | Iterable[str | int] | None = None,
    vectors: Name | None = None,
    contrasts: Name | None = None,
    phones: str | Iterable[str] | None = None,
    seed: int = 0,
    device: str | None = None,
    out: Name | None = None,
) -> pd.DataFrame:
    """Score models layer by layer. Returns this run's rows of `scores.csv`.

    Args:
        models: Hub ids, transformers folders, fairseq `.pt` files, `mfcc`, `untrained:MODEL`, or models in memory.
        data: `sslnl` (the official set), `demo`, a set's folder or Hub id, or what `load_dataset` returned.
        measures: By default, all that the set allows.
        layers: Such as `"CNN,T4-T8"`. By default, all.
        vectors: Word vectors for RSA: a file, or a Hub id of vectors or of a text encoder.
        contrasts: A CSV file with the columns A and B: the pairs of phones for ABX.
        phones: The phones of the vowel scatter.
        seed: For untrained weights, for a split that must be made, and for the scatter's sample.
        device: Such as `cpu` or `cuda:1`. By default, a GPU if there is one.
        out: A folder for the results and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    check_seed(seed)
    names, layer_names, phone_names = flatten(models), listed(layers), listed(phones)
    wanted = choose_measures(listed(measures))
    vectors, contrasts = (None if name is None else os.fspath(name) for name in (vectors, contrasts))
    folder = None if out is None else Path(out).expanduser()
    earlier = earlier_results(folder) if folder else Results()
    found = find_models(names)
    plan = list(zip(found, choose_layers(found, layer_names), strict=True))

    fitted = {measure.table for measure in wanted if measure.fitted}
    own_contrasts = Path(contrasts).expanduser() if contrasts else None
    corpus = open_set(data, contrasts=own_contrasts, fitted=fitted, seed=seed)
    scatters = scatter_tokens(corpus, phone_names, seed)
    tasks, gaps = plan_tasks(corpus, wanted, vectors)
    study = Study(corpus, tasks, scatters if any(task.measure.level == "phone" for task in tasks) else {})
    refuse_clash(earlier, [task.record for task in tasks], {(m.name, layer) for m, own in plan for layer in own})

    options = {
        "models": [model.name for model in found], "data": data_name(data),
        "measures": [measure.name for measure in wanted],
        "layers": layer_names, "vectors": vectors, "contrasts": contrasts, "phones": phone_names, "device": device,
    }  # fmt: skip
    credits = [asdict(source) for source in corpus.sources]
    about = describe_run("score", options, seed=seed, data=corpus.about(), sources=credits)
    scored = for_each_model(plan if tasks else [], [study.score], about, device=device, seed=seed)
    results = Results(gaps=gaps).updated(scored)
    if not results.scores:
        raise SslnlError("\n- ".join(["Nothing could be scored:", *left_out(results)]))
    return finish(results, folder)
