"""`sslnl wer`."""

import uuid
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from sslnl.api.arguments import Name, check_seed, flatten, listed, paths
from sslnl.api.runs import finish, is_listed
from sslnl.core.results import NO_LAYER, Results, refuse_clash
from sslnl.core.results_files import describe_run, library_versions
from sslnl.models import find_each
from sslnl.reporting.folder import earlier_results
from sslnl.studies.asr.checkpoints import find_asr_model
from sslnl.studies.asr.evaluation_sets import evaluation_set
from sslnl.studies.asr.scoring import overlap_notes, score_set
from sslnl.studies.asr.sources import read_transcribed
from sslnl.studies.asr.splits import split_name


def wer(
    *models: Name | Iterable[Name],
    data: Name | Iterable[Name],
    split: str | None = None,
    components: str | Iterable[str] | None = None,
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    out: Name | None = None,
) -> pd.DataFrame:
    """Word and character error rates of each model on each source. Returns this run's rows of `scores.csv`.

    Args:
        models: CTC or Whisper checkpoints: Hub ids, transformers folders or fairseq `.pt` files.
        data: CGN, MLS, Common Voice, IFADV, STM files with their audio, or folders with a `metadata.csv`.
        split: `train`, `validation`, `test` or `all`. By default a source's test split if it has one, else all.
        components: Of CGN. By default, `o`.
        language: For Whisper, such as `nl`. By default the source's, where that is known.
        seed: For splits that must be made; the same as in `finetune`.
        device: Such as `cpu` or `cuda:1`. By default, a GPU if there is one.
        out: A folder for the results, the hypotheses and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    check_seed(seed)
    split = split and (split_name(split) or split.lower())
    folder = None if out is None else Path(out).expanduser()
    earlier = earlier_results(folder) if folder else Results()
    found, speech = find_each(flatten(models), find_asr_model), read_transcribed(paths(data), listed(components))
    sets = [evaluation_set(source, split, language, seed) for source in speech]
    refuse_clash(earlier, [task for own in sets for task in own.tasks.values()], {(m.name, NO_LAYER) for m in found})
    heard = [[overlap_notes(model, own, asked_for=split not in (None, "test")) for own in sets] for model in found]

    options = {
        "models": [model.name for model in found], "data": list(map(str, paths(data))), "split": split,
        "components": listed(components), "language": language, "device": device,
    }  # fmt: skip
    about = describe_run("wer", options, seed=seed, sources=[asdict(one.source.credit) for one in speech])
    about["versions"] |= library_versions("jiwer")
    results, run = Results(), uuid.uuid4().hex
    for model, notes in zip(found, heard, strict=True):
        with model.loaded(device) as (recogniser, record):
            for own, own_notes in () if is_listed(record, results) else zip(sets, notes, strict=True):
                results = results.updated(
                    replace(score_set(recogniser, record, own, run, own_notes), runs={run: about})
                )
    return finish(results, folder)
