"""`sslnl score`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, check_seed, listed
from sslnl.api.given_vectors import open_for_measures
from sslnl.api.runs import by_adapter, encoder_job, named_models, results_folder, run_jobs
from sslnl.evaluate_metrics.measures import choose_measures
from sslnl.models import with_layers
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.results.records import Results
from sslnl.sslnl_dataset.contrasts import Pairs, given_contrasts
from sslnl.sslnl_dataset.sources import Data, data_name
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
        models: A Hub id[@revision], `hf://owner/name/path`, a local folder, a fairseq `.pt` file, `mfcc`,
            `untrained:MODEL` or `features:PATH@RATE`. In Python, also a model in memory or from `from_function`.
        data: `sslnl` (the official set), `demo` (synthetic Dutch), or a set's folder or Hub id. Repeatable.
            In Python, also what `load_dataset` returned, and a list gives several.
        measures: Of `phone_probe`, `phone_abx`, `word_rsa`, `word_ap`, and `phone_` or `word_` with `pca`, `lda` or
            `lda_shrunk`. By default, all that the set allows.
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
    layer_names, phone_names = listed(layers), listed(phones)
    wanted = choose_measures(listed(measures))
    folder, earlier = results_folder(out)
    named = named_models(models, layer_names)

    options = {
        "models": [model.name for model in named], "measures": [measure.name for measure in wanted],
        "layers": layer_names, "vectors": vectors and data_name(vectors),
        "contrasts": None if contrasts is None else data_name(contrasts),
        "phones": phone_names, "language": language, "device": device,
    }  # fmt: skip
    contrasts, studies, skipped = given_contrasts(contrasts), [], []
    for set_data in _each_set(data):
        eval_set, source = open_for_measures(set_data, wanted, contrasts=contrasts, vectors=vectors, seed=seed)
        scatters = scatter_tokens(eval_set, phone_names, seed)
        tasks, set_skipped = plan_tasks(eval_set, wanted, source)
        skipped += set_skipped
        study = Study(eval_set, tasks, scatters if any(task.measure.level == "phone" for task in tasks) else {})
        facts = {"seed": seed, "data": eval_set.about(), "sources": [asdict(credit) for credit in eval_set.sources]}
        studies.append((study, describe_run("score", options | {"data": data_name(set_data)}, **facts)))
    plan = with_layers(named, layer_names, pd.concat([study.items() for study, _ in studies]))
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
