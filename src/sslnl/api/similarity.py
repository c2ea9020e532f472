"""`sslnl similarity`."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, check_seed, listed
from sslnl.api.runs import jobs_by_language, named_models, results_folder, run_jobs
from sslnl.encoders.precision import Precision
from sslnl.models import with_layers
from sslnl.results.files import describe_run
from sslnl.results.merging import merged
from sslnl.results.records import Results
from sslnl.sslnl_dataset.building.subsets import Reading
from sslnl.sslnl_dataset.properties.token_sets import read_token_sets
from sslnl.sslnl_dataset.sources import Data, data_name
from sslnl.studies.similarity.report import SimilarityReport
from sslnl.studies.similarity.scoring import MAX_LAYERS, MAX_TOKENS, SimilarityStudy
from sslnl.util.errors import SslnlError


def similarity(
    *models: Any,
    data: Data = "sslnl",
    layers: str | int | Iterable[str | int] | None = None,
    alignments: Name | None = None,
    speakers: Name | None = None,
    phone_tier: str | None = None,
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: Precision = "float32",
    out: Name | None = None,
) -> pd.DataFrame:
    """Compare all layers of one or more models by CKA, on phones. Returns this run's rows of `similarity.csv`.

    Args:
        models: As in `score`.
        data: An evaluation set, as for `score`, or a folder of aligned speech, as for `build`.
        layers: As in `score`.
        alignments: As in `build`.
        speakers: As in `build`.
        phone_tier: As in `build`.
        language: As in `abx`.
        seed: For untrained weights, and for the sample of a large source.
        device: As in `score`.
        precision: As in `score`.
        out: A folder for the table, the heat maps and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    check_seed(seed)
    folder, _ = results_folder(out)
    named = named_models(models, listed(layers), precision)
    reading = Reading.of(alignments, None, phone_tier, speakers, language)
    token_sets = read_token_sets(data, "phone", reading, max_tokens=MAX_TOKENS, seed=seed, fitted=False)
    studies = [SimilarityStudy(tokens, seed) for tokens in token_sets]
    plan = with_layers(named, listed(layers), pd.concat([study.tokens.rows for study in studies]))
    if (n_layers := sum(len(of_model) for _, of_model in plan)) > MAX_LAYERS:
        raise SslnlError(f"These are {n_layers:,} layers, and the limit is {MAX_LAYERS:,}. Choose some with --layers.")

    options = {
        "models": [model.name for model in named], "data": data_name(data), "layers": listed(layers),
        "language": language, "device": device, "precision": precision,
    }  # fmt: skip
    sources = [asdict(credit) for credit in dict.fromkeys(credit for one in token_sets for credit in one.sources)]
    about = describe_run("similarity", options, seed=seed, sources=sources, works=["kornblith2019cka"])
    compared = Results()

    def compare(gathered: Results) -> Results:
        nonlocal compared
        for study in studies:
            compared = merged(compared, replace(study.compare(gathered), runs={study.run: about}))
        return compared

    work = [(study.tokens.language, study.gather, about) for study in studies]
    run_jobs(jobs_by_language(plan, work, language=language, device=device, seed=seed), folder, finish=compare)
    return SimilarityReport(compared).pairs
