"""A `Trainer` callback that logs layerwise scores."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from transformers import TrainerCallback

from sslnl.api.arguments import Name, check_seed, listed
from sslnl.api.given_vectors import open_for_measures
from sslnl.api.metrics import Scorer
from sslnl.encoders.precision import checked_precision
from sslnl.evaluate_metrics.measures import choose_measures
from sslnl.models import choose_layers, find_model
from sslnl.sslnl_dataset.contrasts import Pairs
from sslnl.sslnl_dataset.sources import Data
from sslnl.studies.caveats import caveats
from sslnl.util.errors import SslnlError
from sslnl.util.progress import log


class SslnlCallback(TrainerCallback):
    """Logs `eval_sslnl/SUBSET/MEASURE/LAYER` while a model trains, and leaves the training as it would have been.

    It scores at the start, at the end, at each evaluation, and every `steps` steps. With neither of the
    last two, it scores after each epoch. The other arguments are those of `sslnl.score`.

    Args:
        trainer: Give it, and the scores also reach what the Trainer reports to, such as TensorBoard.
        feature_extractor: By default the Trainer's `processing_class`, or else that of the model's checkpoint.
    """

    def __init__(
        self,
        data: Data = "sslnl",
        measures: str | Iterable[str] = "phone_abx",
        layers: str | int | Iterable[str | int] | None = None,
        *,
        steps: int | None = None,
        trainer: Any = None,
        feature_extractor: Any = None,
        vectors: Name | None = None,
        contrasts: Pairs = None,
        seed: int = 0,
        precision: str = "float32",
    ) -> None:
        check_seed(seed)
        if steps is not None and steps < 1:
            raise SslnlError(f"steps is {steps}. Give 1 or more.")
        wanted = choose_measures(listed(measures))
        eval_set, source = open_for_measures(data, wanted, contrasts=contrasts, vectors=vectors, seed=seed)
        self._scorer = Scorer(eval_set, wanted, source)
        self._layers, self._steps, self._seed = listed(layers), steps, seed
        self._trainer, self._extractor = trainer, feature_extractor
        self._precision = checked_precision(precision)
        self._training, self._told = False, set[str]()
        self._latest: tuple[int, dict[str, float]] | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._training, self._latest = True, None
        if args.report_to and self._trainer is None:
            self._tell([f"To get these scores in {', '.join(args.report_to)} too, give SslnlCallback trainer=."])
        self._log(args, state, control, parts)

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if state.global_step >= state.max_steps or (self._steps and state.global_step % self._steps == 0):
            self._log(args, state, control, parts)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        # Not in on_train_end, by when the best checkpoint may have taken the last one's place.
        if control.should_training_stop or (not self._steps and args.eval_strategy == "no"):
            self._log(args, state, control, parts)

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **parts: Any) -> None:
        if not self._training:  # the weights may have changed within one step's number
            self._latest = None
        metrics.update(self._log(args, state, control, parts))

    def on_train_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._training = False

    def _log(self, args: Any, state: Any, control: Any, parts: dict[str, Any]) -> dict[str, float]:
        if self._latest and self._latest[0] == state.global_step:
            return self._latest[1]
        broadcast: list[dict[str, float]] = [self._scores(state, parts) if state.is_world_process_zero else {}]
        if args.world_size > 1 and torch.distributed.is_initialized():
            torch.distributed.broadcast_object_list(broadcast)
        self._latest = state.global_step, (scores := broadcast[0])
        if self._trainer is None:
            state.log_history.append({**scores, "epoch": state.epoch, "step": state.global_step})
        else:
            pending = control.should_log  # logging resets it, which would lose this step's loss
            self._trainer.log(dict(scores))
            control.should_log = pending
        return scores

    def _scores(self, state: Any, parts: dict[str, Any]) -> dict[str, float]:
        processor = parts.get("processing_class")
        usual = processor if hasattr(getattr(processor, "feature_extractor", processor), "sampling_rate") else None
        model = replace(
            find_model(parts["model"], feature_extractor=self._extractor or usual),
            cached=False,
            precision=self._precision,
        )
        (layers,) = choose_layers([model], self._layers)
        try:
            results = self._scorer(model, layers, device=None, seed=self._seed)
        except SslnlError as error:
            if not self._latest:  # a fault in the set-up, and no training to lose yet
                raise
            log.warning(f"No scores at step {state.global_step}: {error}")
            return {}
        self._tell(caveats(results))
        return {"/".join(["eval_sslnl", *results.row_key(s)[1:]]): s.estimate.score for s in results.in_order()}

    def _tell(self, notes: list[str]) -> None:
        for note in notes:
            if note not in self._told:
                log.warning(note)
        self._told.update(notes)
