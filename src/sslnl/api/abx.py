"""`sslnl abx`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from sslnl.api.arguments import Name, check_seed, chosen, listed
from sslnl.api.runs import jobs_by_language, named_models, results_folder, run_jobs
from sslnl.encoders.precision import Precision
from sslnl.models import with_layers
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.results.records import Results
from sslnl.sslnl_dataset.building.subsets import Reading
from sslnl.sslnl_dataset.phones import Phones, phones_of_item_file, read_phones
from sslnl.sslnl_dataset.sources import Data, data_name
from sslnl.studies.abx.scoring import AbxOptions, AbxStudy
from sslnl.util.errors import SslnlError


def abx(
    *models: Any,
    data: Data = "sslnl",
    items: Name | None = None,
    speaker: str | Iterable[str] = "within,across",
    context: str | Iterable[str] | None = None,
    tokens: Literal["triphone", "phone"] | None = None,
    slicing: Literal["exact", "libri-light"] = "exact",
    per_speaker: int = 30,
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
    """ZeroSpeech's ABX error rate, on the frames of every layer. Returns this run's rows of `scores.csv`.

    Args:
        models: As in `score`.
        data: A folder of aligned speech, as for `build`, or the audio of `items`, or an evaluation set.
        items: A ZeroSpeech `.item` file, in place of alignments.
        speaker: `within`, `across` or both: whether X is by the speaker of A and B.
        context: `within`, `any` or both: whether A, B and X have the same phones around them. By default `within`,
            and `any` on a set without alignments.
        tokens: What an item from alignments spans. By default a triphone, and in any context a phone.
        slicing: `libri-light` leaves out each item's last frame, as Libri-Light and ZeroSpeech 2021 do.
        per_speaker: In any context, the most tokens of each phone that a speaker gives.
        layers: As in `score`.
        alignments: As in `build`.
        speakers: As in `build`.
        phone_tier: As in `build`.
        language: The speech's, such as `nl`. It maps phones as in `build`, and chooses an adapter as in `score`.
        seed: For the sample in any context, and for untrained weights.
        device: As in `score`.
        precision: As in `score`.
        out: A folder for the results, the items and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    check_seed(seed)
    modes = chosen(speaker, ("within", "across"), "--speaker")
    contexts = None if context is None else chosen(context, ("within", "any"), "--context")
    _check(contexts, tokens, slicing, per_speaker, has_items=items is not None)
    folder, earlier = results_folder(out)
    named = named_models(models, listed(layers), precision)
    if items is None:
        subsets = read_phones(data, Reading.of(alignments, None, phone_tier, speakers, language))
    else:
        subsets = [phones_of_item_file(Path(items).expanduser(), data)]

    def study_of(phones: Phones) -> AbxStudy:
        if tokens == "triphone" and phones.origin == "table":
            raise SslnlError(f"{phones.data} has no alignments, and so no triphones. Leave out --tokens.")
        usual, file = ["any" if phones.origin == "table" else "within"], Path(items).name if items else ""
        return AbxStudy(
            phones, AbxOptions(modes, contexts or usual, tokens != "phone", slicing, per_speaker, seed, file)
        )

    planned = list(map(study_of, subsets))
    studies = [study for study in planned if study.tasks]
    start = Results(skipped=[skipped for study in planned for skipped in study.skipped])
    if not studies:
        return run_jobs([], folder, start=start)
    plan = with_layers(named, listed(layers), pd.concat([study.items() for study in studies]))
    records = [task.record for study in studies for task in study.tasks.values()]
    refuse_clash(earlier, records, {(model.name, layer) for model, of_model in plan for layer in of_model})

    options = {
        "models": [model.name for model in named], "data": data_name(data), "items": items and Path(items).name,
        "speaker": modes, "context": contexts, "tokens": tokens, "slicing": slicing, "per_speaker": per_speaker,
        "layers": listed(layers), "language": language, "device": device, "precision": precision,
    }  # fmt: skip
    sources = [asdict(credit) for credit in dict.fromkeys(c for study in studies for c in study.phones.sources)]
    about = describe_run("abx", options, seed=seed, sources=sources, works=["schatz2013abx"])
    work = [(study.phones.language, study.score, about) for study in studies]
    jobs = jobs_by_language(plan, work, language=language, device=device, seed=seed)
    item_files = {name: text for study in studies for name, text in study.item_files.items()}
    return run_jobs(jobs, folder, start=start, attached=item_files)


def _check(contexts: list[str] | None, tokens: str | None, slicing: str, per_speaker: int, *, has_items: bool) -> None:
    if slicing not in ("exact", "libri-light"):
        raise SslnlError(f"--slicing is {slicing!r}. Choose exact or libri-light.")
    if tokens not in (None, "triphone", "phone"):
        raise SslnlError(f"--tokens is {tokens!r}. Choose triphone or phone.")
    if tokens and has_items:
        raise SslnlError("An item file gives its own spans. Leave out --tokens.")
    if tokens == "triphone" and "any" in (contexts or ()):
        raise SslnlError("--context any is for single phones. Leave out --tokens, or give --context within.")
    if per_speaker < 2:
        raise SslnlError(f"--per-speaker is {per_speaker}. Give 2 or more, since A and X are two tokens.")
