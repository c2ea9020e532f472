"""`sslnl wer`."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial

import pandas as pd

from sslnl.api.arguments import Name, check_seed, flatten, listed, paths, speech_folders
from sslnl.api.runs import results_folder, run_jobs
from sslnl.api.sweep import Job
from sslnl.encoders.precision import Precision
from sslnl.loaders.splits import asked_split, split_role
from sslnl.models import find_models
from sslnl.results.files import describe_run
from sslnl.results.merging import refuse_clash
from sslnl.results.records import NO_LAYER
from sslnl.studies.asr.evaluation_sets import evaluation_set
from sslnl.studies.asr.scoring import overlap_notes, score_set
from sslnl.studies.asr.sources import read_transcribed
from sslnl.util.libraries import library_versions


def wer(
    *models: Name | Iterable[Name],
    data: Name | Iterable[Name],
    split: str | None = None,
    components: str | Iterable[str] | None = None,
    language: str | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: Precision = "float32",
    out: Name | None = None,
) -> pd.DataFrame:
    """Word and character error rates, with a report. Returns this run's rows of `scores.csv`.

    Args:
        models: CTC or Whisper checkpoints: Hub ids, transformers folders or fairseq `.pt` files.
        data: CGN, MLS, Common Voice, IFADV, STM files with their audio, or folders with a `metadata.csv`.
        split: `train`, `validation`, `test`, `all` or a split's name. By default test, or else all.
        components: Of CGN. By default, `o`.
        language: For Whisper, for MMS's adapter and for letter case, such as `nl`. By default the source's.
        seed: For splits that must be made; the same as in `finetune`.
        device: As in `score`.
        precision: As in `score`.
        out: A folder for the results, the hypotheses and the report. Results that are there already are added to.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    check_seed(seed)
    split = split and asked_split(split)
    folder, earlier = results_folder(out)
    recognisers = find_models(flatten(models), head=True, precision=precision)
    speech = read_transcribed(speech_folders(data), listed(components))
    sets = [evaluation_set(source, split, language, seed) for source in speech]
    tasks = [task for test_set in sets for task in test_set.tasks.values()]
    refuse_clash(earlier, tasks, {(model.name, NO_LAYER) for model in recognisers})

    options = {
        "models": [model.name for model in recognisers], "data": list(map(str, paths(data))), "split": split,
        "components": listed(components), "language": language, "device": device, "precision": precision,
    }  # fmt: skip
    about = describe_run("wer", options, seed=seed, sources=[asdict(corpus.corpus.credit) for corpus in speech])
    about["versions"] |= library_versions("jiwer")
    asked_for = split is not None and split_role(split) != "test"
    jobs: dict[tuple[str, str | None], Job] = {}
    for model in recognisers:
        for test_set in sets:
            adapted = model.in_language(language, test_set.language)
            job = Job(adapted, device)
            job = jobs.setdefault((model.name, adapted.language), job)
            notes = overlap_notes(model, test_set, asked_for=asked_for)
            job.studies.append((partial(score_set, test_set, notes), about))
    return run_jobs(list(jobs.values()), folder)
