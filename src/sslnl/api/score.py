"""`sslnl score`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, check_seed, flatten, listed
from sslnl.api.given_vectors import with_given_vectors
from sslnl.api.runs import by_adapter, encoder_job, run_jobs
from sslnl.evaluate_metrics.measures import choose_measures
from sslnl.models import choose_layers, find_models
from sslnl.reporting.folder import earlier_results
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.results.records import Results
from sslnl.sslnl_dataset.contrasts import Pairs, given_contrasts
from sslnl.sslnl_dataset.sources import Data, data_name, open_set
from sslnl.studies.layerwise.scatter import scatter_tokens
from sslnl.studies.layerwise.scoring import Study
from sslnl.studies.layerwise.tasks import plan_tasks
from sslnl.util.errors import SslnlError


def score(
    *models: Any,
    data: Data | list[Data] = "sslnl",
    measures: str | Iterable[str] | None = None,
    layers: str | int | Iterable[str | int] | None = None,
    vectors: Name | Mapping[str, Any] | None = None,
    contrasts: Pairs = None,
    phones: str | Iterable[str] | None = None,
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    out: Name | None = None,
) -> pd.DataFrame:
    """Score models layer by layer, and write a report. Returns this run's rows of `scores.csv`.

    Args:
        models: A Hub id[@revision], `hf://owner/name/path`, a local folder, a fairseq `.pt` file, `mfcc` or
            `untrained:MODEL`. In Python, also a model in memory.
        data: `sslnl` (the official set), `demo` (synthetic Dutch), or a set's folder or Hub id. Repeatable.
            In Python, also what `load_dataset` returned, and a list gives several.
        measures: Of `phone_probe`, `phone_abx`, `word_rsa`, and `phone_` or `word_` with `pca`, `lda` or `lda_shrunk`.
            By default, all that the set allows.
        layers: Such as `CNN,embeds,T4-T8`. By default, all.
        vectors: Word vectors for RSA: a file, or the Hub id of vectors or of a text encoder. By default, the set's own.
            In Python, also a dict by word.
        contrasts: A table of phone pairs for ABX, with the columns A and B. In Python, also the pairs themselves.
        phones: The phones of the vowel scatter.
        language: Chooses the adapter of a model such as MMS, as in `nl`. By default the set's.
        seed: For untrained weights, for a split that must be made, and for the scatter's sample.
        device: Such as `cpu` or `cuda:1`. By default, a GPU if there is one.
        out: A folder for the results and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy. If only some models fail, the others' results are
            saved first, and the error has their rows as `table`.
    """
    check_seed(seed)
    names, layer_names, phone_names = flatten(models), listed(layers), listed(phones)
    wanted = choose_measures(listed(measures))
    folder = None if out is None else Path(out).expanduser()
    earlier = earlier_results(folder) if folder else Results()
    resolved = find_models(names)
    plan = list(zip(resolved, choose_layers(resolved, layer_names), strict=True))

    options = {
        "models": [model.name for model in resolved], "measures": [measure.name for measure in wanted],
        "layers": layer_names, "vectors": vectors and data_name(vectors),
        "contrasts": None if contrasts is None else data_name(contrasts),
        "phones": phone_names, "language": language, "device": device,
    }  # fmt: skip
    fitted = {measure.table for measure in wanted if measure.fitted}
    contrasts, studies, skipped = given_contrasts(contrasts), [], []
    for source_data in _each_set(data):
        eval_set, source = with_given_vectors(
            open_set(source_data, contrasts=contrasts, fitted=fitted, seed=seed), vectors
        )
        scatters = scatter_tokens(eval_set, phone_names, seed)
        tasks, set_skipped = plan_tasks(eval_set, wanted, source)
        skipped += set_skipped
        study = Study(eval_set, tasks, scatters if any(task.measure.level == "phone" for task in tasks) else {})
        facts = {"seed": seed, "data": eval_set.about(), "sources": [asdict(credit) for credit in eval_set.sources]}
        studies.append((study, describe_run("score", options | {"data": data_name(source_data)}, **facts)))
    records = [task.record for study, _ in studies for task in study.tasks]
    refuse_clash(earlier, records, {(model.name, layer) for model, chosen in plan for layer in chosen})

    jobs = []
    for model, model_layers in plan:
        work = defaultdict(list)
        for study, about in studies:
            for adapted, part in by_adapter(model, study, language):
                work[adapted.language].append((part.score, about))
        for adapter, parts in work.items():
            jobs.append(encoder_job(replace(model, language=adapter), model_layers, parts, device=device, seed=seed))
    return run_jobs(jobs, folder, start=Results(skipped=skipped))


def _each_set(data: Data | list[Data]) -> list[Data]:
    if not isinstance(data, list | tuple):
        return [data]
    if not data:
        raise SslnlError("Name at least one set as data, such as demo.")
    return list(data)
