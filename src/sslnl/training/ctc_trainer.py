"""CTC fine-tuning on the transformers Trainer. A step depends only on its number, so a run resumes exactly."""

import contextlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from accelerate.utils import gather_object

from sslnl.encoders.kernels.bfloat16 import has_bfloat16, warn_without_bfloat16
from sslnl.encoders.precision import Precision
from sslnl.encoders.pretrained import choose_device
from sslnl.encoders.recognisers import CtcRecogniser
from sslnl.encoders.weights import quietly
from sslnl.evaluate_metrics.error_rates import edit_counts
from sslnl.loaders.formats.audio import read_clip
from sslnl.loaders.text import has_words, normalise
from sslnl.studies.asr.utterances import Utterance
from sslnl.training.ctc_data import CtcData
from sslnl.training.schedule import Schedule
from sslnl.training.vocabulary import BETWEEN_WORDS
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest
from sslnl.util.progress import progress_bar, tell
from sslnl.util.wording import error_rates

_WHOLE = "whole"  # a file in each checkpoint that was written to its end
_MIN_SECONDS = 0.5  # that a pass is padded to, so that a mask fits


def training_arguments(folder: Path, device: str | None, precision: Precision | None) -> Any:
    """They join the other processes, if torchrun or accelerate has started some."""
    target = choose_device(device)
    on_gpu = target.type == "cuda"
    if precision is None:
        bf16, fp16 = on_gpu and has_bfloat16(target), on_gpu and not has_bfloat16(target)
    else:
        bf16, fp16 = precision == "bfloat16", False
    if bf16:
        warn_without_bfloat16(target if on_gpu else torch.device("cpu"), "fine-tuning")
    with quietly():
        arguments = transformers.TrainingArguments(
            output_dir=str(folder), use_cpu=not on_gpu, bf16=bf16, fp16=fp16,
            per_device_train_batch_size=1, train_sampling_strategy="sequential", remove_unused_columns=False,
            dataloader_num_workers=2 if on_gpu else 0, dataloader_pin_memory=on_gpu, optim="adamw_torch_fused",
            metric_for_best_model="rank", greater_is_better=False, ddp_find_unused_parameters=True,
            ddp_broadcast_buffers=False, disable_tqdm=True, report_to="none", log_level="error",
            log_level_replica="error",
        )  # fmt: skip
    arguments._n_gpu = min(1, arguments.n_gpu)  # several GPUs take a process each
    return arguments


class Steps(torch.utils.data.Dataset[dict[str, Any]]):
    """An item is one process's share of one step, read when it is needed and cut into passes that fit in memory."""

    def __init__(
        self,
        utterances: list[Utterance],
        batches: list[list[int]],
        processes: int,
        recogniser: CtcRecogniser,
        seconds: float,
    ) -> None:
        self.utterances, self.batches, self.processes, self.seconds = utterances, batches, processes, seconds
        self.extractor, self.vocabulary = recogniser.extractor, recogniser.tokenizer.get_vocab()

    def __len__(self) -> int:
        return len(self.batches) * self.processes

    def __getitem__(self, index: int) -> dict[str, Any]:
        step, rank = divmod(index, self.processes)
        utterances = [self.utterances[i] for i in self.batches[step][rank :: self.processes]]
        n = max(1, int(self.seconds / utterances[0].seconds))
        return {"passes": [self._padded(utterances[start : start + n]) for start in range(0, len(utterances), n)]}

    def _padded(self, utterances: list[Utterance]) -> dict[str, torch.Tensor]:
        rate = self.extractor.sampling_rate
        audio = [read_clip(utterance.clip, rate) for utterance in utterances]
        audio[0] = np.pad(audio[0], (0, max(0, int(_MIN_SECONDS * rate) - len(audio[0]))))
        inputs = self.extractor(
            audio, sampling_rate=rate, padding=True, return_attention_mask=True, return_tensors="pt"
        )
        labels = [torch.tensor([self.vocabulary[c] for c in u.text.replace(" ", BETWEEN_WORDS)]) for u in utterances]
        return {**inputs, "labels": torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=-100)}


class CtcTrainer(transformers.Trainer):
    def __init__(
        self,
        recogniser: CtcRecogniser,
        data: CtcData,
        schedule: Schedule,
        arguments: Any,
        *,
        seed: int,
        pass_seconds: float,
    ) -> None:
        if schedule.batch_size < arguments.world_size:
            raise SslnlError(
                f"{arguments.world_size} processes cannot share {schedule.batch_size} utterances. Raise --batch-size."
            )
        arguments.seed, arguments.max_steps = seed, schedule.steps
        arguments.learning_rate, arguments.warmup_steps = schedule.learning_rate, schedule.warmup_steps
        self.recogniser, self.validation, self.schedule = recogniser, data["validation"], schedule
        batches = schedule.batches([utterance.seconds for utterance in data["train"]], seed)
        steps = Steps(data["train"], batches, arguments.world_size, recogniser, pass_seconds)
        super().__init__(recogniser.model, arguments, data_collator=_only, train_dataset=steps)
        self.remove_callback(transformers.PrinterCallback)

    def run(self) -> Path:
        """Train, from the last whole checkpoint if there is one. Returns the best checkpoint."""
        folder = Path(self.args.output_dir)
        whole = folder.glob(f"checkpoint-*/{_WHOLE}")
        done = max((int(path.parent.name.partition("-")[2]) for path in whole), default=0)
        last, first = folder / f"checkpoint-{done}", self.is_world_process_zero()
        if done and first:
            tell(f"Resuming after step {done:,}.")
        if done < self.schedule.steps:
            with progress_bar("Fine-tuning", self.schedule.steps - done) as advance, quietly():
                self.add_callback(_Pace(self, advance))
                try:
                    self.train(resume_from_checkpoint=str(last) if done else None)
                except torch.OutOfMemoryError as error:
                    raise SslnlError("The GPU ran out of memory. Run again with a lower --pass-seconds.") from error
        else:
            self.state = transformers.TrainerState.load_from_json(str(last / "trainer_state.json"))
        return folder / f"checkpoint-{self.state.best_global_step}"

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None) -> torch.Tensor:
        """The gradient of the mean loss over the step's utterances, however they are shared out."""
        model.train()
        transformers.set_seed(int(digest(self.args.seed, self.state.global_step, self.args.process_index)[:8], 16))
        total = torch.zeros((), device=self.args.device)
        for batch in inputs["passes"]:
            with contextlib.nullcontext() if batch is inputs["passes"][-1] else self.accelerator.no_sync(model):
                share = len(batch["labels"]) * self.args.world_size / self.schedule.batch_size
                self.accelerator.backward(loss := model(**self._prepare_inputs(batch)).loss * share)
            total += loss.detach()
        return total

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """As `wer` does it. The character errors break a tie, as in the first steps, where every word is wrong.

        They alone count in a script without spaces.
        """
        self.model.eval()
        utterances = self.validation[self.args.process_index :: self.args.world_size]
        heard = (self.recogniser.transcribe(read_clip(u.clip, self.recogniser.rate)) for u in utterances)
        pairs = gather_object([(u.text, normalise(text)) for u, text in zip(utterances, heard, strict=True)])
        totals = [edit_counts(*zip(*pairs, strict=True), characters=kind).sum(axis=0) for kind in (False, True)]
        wer, cer = (float(total[1:].sum() / total[0]) for total in totals)
        metrics = {"eval_cer": cer, "eval_rank": cer}
        if has_words(u.text for u in self.validation):
            metrics |= {"eval_wer": wer, "eval_rank": wer + 1e-7 * cer}
        self.log(metrics)
        self.control.should_evaluate = False
        if self.is_world_process_zero():
            rates = error_rates(metrics, "eval_")
            tell(f"Step {self.state.global_step:,} of {self.schedule.steps:,}: validation {rates}")
        return metrics

    def history(self) -> list[dict[str, float]]:
        """For each validation: the step, the mean training loss since the one before, WER and CER."""
        rows: dict[int, dict[str, float]] = {}
        for entry in self.state.log_history:
            names = [name for name in ("step", "loss", "eval_wer", "eval_cer") if name in entry]
            rows.setdefault(entry["step"], {}).update({name.removeprefix("eval_"): entry[name] for name in names})
        return [row for row in rows.values() if "cer" in row]


class _Pace(transformers.TrainerCallback):
    """Validates and saves together, and removes an old checkpoint only once a newer one is whole."""

    def __init__(self, trainer: CtcTrainer, advance: Callable[[float], None]) -> None:
        self.trainer, self.advance = trainer, advance

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        due = state.global_step % self.trainer.schedule.validate_every == 0 or state.global_step == state.max_steps
        control.should_log = control.should_evaluate = control.should_save = due
        self.advance(1)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.trainer.accelerator.wait_for_everyone()
        if state.is_world_process_zero:
            folder = Path(args.output_dir)
            kept = [f"checkpoint-{step}" for step in (state.global_step, state.best_global_step)]
            (folder / kept[0] / _WHOLE).touch()
            for path in (path for path in folder.glob("checkpoint-*") if path.name not in kept):
                (path / _WHOLE).unlink(missing_ok=True)
                shutil.rmtree(path)


def _only(items: list[dict[str, Any]]) -> dict[str, Any]:
    return items[0]
