"""`sslnl units`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pandas as pd

from sslnl.api.arguments import Name, check_seed, listed
from sslnl.api.runs import jobs_by_language, named_models, results_folder, run_jobs
from sslnl.encoders.precision import Precision
from sslnl.models import with_layers
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.results.records import Results
from sslnl.sslnl_dataset.building.subsets import Reading
from sslnl.sslnl_dataset.phones import read_phones
from sslnl.sslnl_dataset.sources import data_name
from sslnl.studies.units.scoring import UnitStudy
from sslnl.util.errors import SslnlError

MAX_K = 16_384


def units(
    *models: Any,
    data: Name,
    k: str | int | Iterable[str | int] = "100,500",
    abx: bool = False,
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
    """Cluster each layer into discrete units, and score them against phones. Returns this run's rows of `scores.csv`.

    The measures are PNMI, phone purity, cluster purity and bitrate. Codebooks and given units are scored as they are.

    Args:
        models: As in `score`.
        data: A folder of aligned speech, as for `build`.
        k: How many units k-means makes, such as `100,500`.
        abx: Also take the units' ABX error rates, on the test speakers' triphones.
        layers: As in `score`.
        alignments: As in `build`.
        speakers: As in `build`.
        phone_tier: As in `build`.
        language: As in `abx`.
        seed: For k-means, for a split that must be made, for the shuffled units and for untrained weights.
        device: As in `score`.
        precision: As in `score`.
        out: A folder for the results, the units, the centroids and the report. Results that are there are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    check_seed(seed)
    sizes = _sizes(k)
    folder, earlier = results_folder(out)
    named = named_models(models, listed(layers), precision)
    subsets = read_phones(data, Reading.of(alignments, None, phone_tier, speakers, language))
    studies = [UnitStudy(phones, sizes, with_abx=abx, seed=seed, folder=folder) for phones in subsets]
    plan = with_layers(named, listed(layers), pd.concat([study.items() for study in studies]))
    records = [record for study in studies for size in sizes for record in study.records(size).values()]
    refuse_clash(earlier, records, {(model.name, layer) for model, of_model in plan for layer in of_model})

    options = {
        "models": [model.name for model in named], "data": data_name(data), "k": sizes, "abx": abx,
        "layers": listed(layers), "language": language, "device": device, "precision": precision,
    }  # fmt: skip
    sources = [asdict(credit) for credit in dict.fromkeys(credit for phones in subsets for credit in phones.sources)]
    works = ["hsu2021hubert", "schatz2013abx"] if abx else ["hsu2021hubert"]
    about = describe_run("units", options, seed=seed, sources=sources, works=works)
    work = [(study.phones.language, study.score, about) for study in studies]
    jobs = jobs_by_language(plan, work, language=language, device=device, seed=seed)
    return run_jobs(jobs, folder, start=Results(skipped=[skipped for study in studies for skipped in study.skipped]))


def _sizes(k: str | int | Iterable[str | int]) -> list[int]:
    given = listed(k if isinstance(k, Iterable) else str(k)) or [""]
    if wrong := [size for size in given if not (size.isdecimal() and 2 <= int(size) <= MAX_K)]:
        raise SslnlError(f"--k has {wrong[0]!r}. Give whole numbers from 2 to {MAX_K:,}, such as 100,500.")
    return sorted(set(map(int, given)))
