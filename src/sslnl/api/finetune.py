"""`sslnl finetune`."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sslnl.api.arguments import Name, check_seed, listed, paths, speech_folders
from sslnl.encoders.checkpoint import Checkpoint
from sslnl.encoders.model_record import display_names
from sslnl.encoders.precision import Precision, checked_precision
from sslnl.encoders.recognisers import CtcRecogniser
from sslnl.encoders.weights import load_weights, weights_digest
from sslnl.loaders.languages import sole_language
from sslnl.loaders.text import NORMALISER
from sslnl.models import find_model
from sslnl.results.files import describe_run
from sslnl.studies.asr.sources import read_transcribed
from sslnl.training import ctc_folder
from sslnl.training.ctc_data import CtcData, ctc_data
from sslnl.training.ctc_model import Parent
from sslnl.training.ctc_trainer import CtcTrainer, training_arguments
from sslnl.training.schedule import Schedule
from sslnl.training.vocabulary import tokenizer_of, vocabulary_of
from sslnl.util.errors import SslnlError
from sslnl.util.files import check_writable
from sslnl.util.folders import refuse_input
from sslnl.util.libraries import library_versions
from sslnl.util.progress import log, tell
from sslnl.util.wording import count, duration


def finetune(
    model: Name,
    *,
    data: Name | Iterable[Name],
    out: Name,
    hours: float | None = None,
    components: str | Iterable[str] | None = None,
    language: str | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    warmup_steps: int | None = None,
    validate_every: int | None = None,
    pass_seconds: float = 60,
    seed: int = 0,
    device: str | None = None,
    precision: Precision | None = None,
) -> Path:
    """Fine-tune a model with CTC. Returns its folder.

    It keeps the best checkpoint by validation WER. Running it again resumes a killed run.

    Args:
        model: A Hub id, a local folder, or any other model that `score` takes, of an architecture that has a CTC class.
        data: CGN, MLS, Common Voice, IFADV, STM, or audio with a `metadata.csv`. A source's own splits are followed.
        out: Gets a folder that `pipeline("automatic-speech-recognition")` loads.
        hours: To train on, of each source. By default all, and of CGN 78.
        components: Of CGN. By default, `o`.
        language: For MMS's adapter and for letter case, such as `tr`. By default the sources'.
        steps: By default, 20 epochs, and with a new head at least 1,000 steps.
        epochs: In place of `steps`.
        batch_size: Utterances a step, over all processes. By default a hundredth of them, from 8 to 66.
        learning_rate: The peak. By default 3e-4, and lower for a batch under 66.
        warmup_steps: By default 300, or a tenth of the steps if that is fewer.
        validate_every: Steps between validations and checkpoints. By default a twentieth, and at least 25.
        pass_seconds: The audio in one forward pass. Lower it to save memory.
        seed: For splits that must be made, the new head, the order and the masks.
        device: `cpu` or `cuda`. By default, a GPU if there is one.
        precision: By default float32 on a CPU, and on a GPU bfloat16 or else float16. The weights stay in float32.

    Raises:
        SslnlError: On bad input, with the cause and the remedy.
    """
    given: dict[str, Any] = {
        "steps": steps, "epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate,
        "warmup_steps": warmup_steps, "validate_every": validate_every,
    }  # fmt: skip
    _check(given | {"hours": hours, "pass_seconds": pass_seconds}, seed, device)
    precision = None if precision is None else checked_precision(precision)
    folder, pretrained = Path(out).expanduser(), find_model(model)
    if not pretrained.family.can_be_finetuned:
        raise SslnlError(
            f"{pretrained.name} is no model that sslnl can fine-tune. Give a model such as facebook/wav2vec2-base."
        )
    refuse_input(folder, [model, *paths(data)])
    ctc_folder.recorded(folder)
    check_writable(folder)
    speech = read_transcribed(speech_folders(data), listed(components))
    parent = Parent.of(
        pretrained.in_language(language or sole_language(corpus.corpus.language for corpus in speech)), seed
    )
    arguments = training_arguments(folder / ctc_folder.CHECKPOINTS, device, precision)
    first = arguments.process_index == 0
    utterances = ctc_data(speech, hours, language, seed, parent.frames)
    vocabulary = vocabulary_of(utterance.text for utterance in utterances["train"])
    ctc, kept = parent.for_ctc(vocabulary, seed)
    schedule = Schedule.suiting(len(utterances["train"]), new_head=len(kept) < len(vocabulary) / 2, **given)
    plan = {
        "model": parent.record.id,
        "data": utterances.digest(),
        "seed": seed,
        "precision": precision,
        **asdict(schedule),
    }
    if ctc_folder.is_finished(folder, plan):
        tell(f"{folder} holds this fine-tuning already.")
        return folder

    recogniser = CtcRecogniser(ctc, parent.encoder.extractor, tokenizer_of(vocabulary))
    trainer = CtcTrainer(recogniser, utterances, schedule, arguments, seed=seed, pass_seconds=pass_seconds)
    trainer.accelerator.wait_for_everyone()  # all have seen the folder as it was
    if not first:
        trainer.run()
        return folder
    with ctc_folder.claimed(folder, plan, ctc.num_parameters()):
        _announce(utterances, schedule, len(kept), len(vocabulary))
        best, history = trainer.run(), trainer.history()
        (chosen,) = (row for row in history if row["step"] == trainer.state.best_global_step)
        table = utterances.table()
        hours_used = (table["end_time"] - table["start_time"]).groupby([table["source"], table["split"]]).sum() / 3600
        options = {"hours": hours, "components": listed(components), "language": language, "pass_seconds": pass_seconds}
        record = describe_run(
            "finetune",
            options | given,
            plan=plan,
            parent={"name": display_names([parent.record])[parent.record.id]}
            | {key: getattr(parent.record, key) for key in ("id", "weights_digest", "revision", "language")},
            weights_digest=weights_digest(load_weights(type(ctc), Checkpoint("The best checkpoint", best, None))),
            sources=[
                asdict(corpus.corpus.credit) | {"name": corpus.name, "synthetic": corpus.corpus.synthetic}
                for corpus in speech
            ],
            hours=[{"source": name, "split": split, "hours": round(n, 4)} for (name, split), n in hours_used.items()],
            normaliser=NORMALISER,
            kept_symbols=kept,
            processes=arguments.world_size,
            precision="bfloat16" if arguments.bf16 else "float16" if arguments.fp16 else "float32",
            best=chosen,
            history=history,
            notes=utterances.notes,
        )
        record["versions"] |= library_versions("accelerate")
        ctc_folder.write_model(folder, best, [recogniser.tokenizer, recogniser.extractor], record, table)
    if chosen["cer"] > 0.9:
        log.warning("The model has not learnt to transcribe yet. Try more --steps, or another --learning-rate.")
    return folder


def _check(numbers: dict[str, Any], seed: int, device: str | None) -> None:
    check_seed(seed)
    for name, value in numbers.items():
        if value is not None and not (0 < value < math.inf or (name, value) == ("warmup_steps", 0)):
            raise SslnlError(f"--{name.replace('_', '-')} is {value}. Give a number above 0.")
    if numbers["steps"] and numbers["epochs"]:
        raise SslnlError("Give --steps or --epochs, not both.")
    if device not in (None, "cpu", "cuda"):
        raise SslnlError("Fine-tuning takes --device cpu or cuda. Choose GPUs with CUDA_VISIBLE_DEVICES.")


def _announce(data: CtcData, schedule: Schedule, kept: int, symbols: int) -> None:
    for note in data.notes:
        log.warning(note)
    train = data["train"]
    tell(
        f"Training on {count(len(train), 'utterance')} ({duration(sum(u.seconds for u in train) / 3600)}) for "
        f"{count(schedule.steps, 'step')} of {schedule.batch_size}, at a learning rate of {schedule.learning_rate:g}. "
        f"Of its {symbols} symbols, {kept} keep their rows."
    )
