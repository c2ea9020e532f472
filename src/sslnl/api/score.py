"""`sslnl score`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, check_seed, listed
from sslnl.api.given_vectors import open_for_measures
from sslnl.api.runs import (
    by_adapter,
    column_names,
    each_set,
    jobs_by_adapter,
    named_models,
    results_folder,
    run_jobs,
)
from sslnl.encoders.precision import Precision
from sslnl.evaluate_metrics.measures import choose_measures
from sslnl.loaders.formats.tables import plain_name
from sslnl.models import with_layers
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.results.records import Results
from sslnl.sslnl_dataset.contrasts import Pairs, given_contrasts
from sslnl.sslnl_dataset.phones import folder_of
from sslnl.sslnl_dataset.properties.columns import LabelFile
from sslnl.sslnl_dataset.sources import Data, data_name
from sslnl.studies.erasure.planning import plan_erased, works_on_erasing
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
    erase: str | None = None,
    labels: Name | None = None,
    classes: str | Iterable[str] | None = None,
    phones: str | Iterable[str] | None = None,
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: Precision = "float32",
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
        contrasts: A table of phone pairs for ABX, with the columns A, B and if you like `group`. Or `near`, for the
            pairs that differ in one feature. In Python, also the pairs themselves.
        erase: A property to remove from each layer: `speaker`, or any target of `probe --tokens`, such as `voicing`.
            Each score is then taken before, after, and after erasing random directions.
        labels: A table with a column `phone`, whose other columns can be erased.
        classes: The column to erase, if its numbers stand for classes.
        phones: The phones of the vowel scatter.
        language: Chooses the adapter of a model such as MMS, as in `nl`. By default the set's.
        seed: For untrained weights, for a split that must be made, and for the scatter's sample.
        device: Such as `cpu` or `cuda:1`. By default, a GPU if there is one.
        precision: Of matrix products. `bfloat16` is faster where the hardware has it, and moves scores a little.
        out: A folder for the results and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy. If only some models fail, the others' results are
            saved first, and the error has their rows as `table`.
    """
    check_seed(seed)
    layer_names, phone_names = listed(layers), listed(phones)
    if (labels or classes) and not erase:
        raise SslnlError("--labels and --classes are for --erase. Name the column to erase, or leave them out.")
    label_file = LabelFile.read(Path(labels).expanduser()) if labels else None
    wanted = choose_measures(listed(measures))
    folder, earlier = results_folder(out)
    named = named_models(models, layer_names, precision)

    options = {
        "models": [model.name for model in named], "measures": [measure.name for measure in wanted],
        "layers": layer_names, "vectors": vectors and data_name(vectors),
        "contrasts": None if contrasts is None else data_name(contrasts),
        "erase": erase, "phones": phone_names, "language": language, "device": device, "precision": precision,
    }  # fmt: skip
    contrasts, studies, skipped = given_contrasts(contrasts), [], []
    for set_data in each_set(data):
        eval_set, source = open_for_measures(set_data, wanted, contrasts=contrasts, vectors=vectors, seed=seed)
        facts = {"seed": seed, "data": eval_set.about(), "sources": [asdict(credit) for credit in eval_set.sources]}
        if erase:
            column, as_classes = plain_name(erase), column_names(classes)
            study, set_skipped = plan_erased(
                eval_set, folder_of(set_data), wanted, source, column, label_file, as_classes
            )
            facts["works"] = works_on_erasing(column)
        else:
            scatters = scatter_tokens(eval_set, phone_names, seed)
            tasks, set_skipped = plan_tasks(eval_set, wanted, source)
            study = Study(eval_set, tasks, scatters if any(task.measure.level == "phone" for task in tasks) else {})
        skipped += set_skipped
        studies.append((study, describe_run("score", options | {"data": data_name(set_data)}, **facts)))
    plan = with_layers(named, layer_names, pd.concat([study.items() for study, _ in studies]))
    records = [record for study, _ in studies for task in study.tasks for record in task.records]
    refuse_clash(earlier, records, {(model.name, layer) for model, chosen in plan for layer in chosen})

    jobs = []
    for model, model_layers in plan:
        work = [
            (adapted.language, part.start, about)
            for study, about in studies
            for adapted, part in by_adapter(model, study, language)
        ]
        jobs += jobs_by_adapter(model, model_layers, work, device=device, seed=seed)
    return run_jobs(jobs, folder, start=Results(skipped=skipped))
