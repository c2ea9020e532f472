"""Any encoder that has a CTC class, made ready to fine-tune."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import transformers

from sslnl.encoders.kernels.cpu import release
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.weights import quietly
from sslnl.models import Model
from sslnl.training.vocabulary import BLANK, keep_rows

_SETTINGS = {
    "mask_time_prob": 0.05, "mask_time_length": 10, "mask_time_min_masks": 0, "mask_feature_prob": 0.0,
    "apply_spec_augment": True, "layerdrop": 0.0, "ctc_loss_reduction": "mean", "ctc_zero_infinity": True,
}  # fmt: skip


@dataclass(frozen=True)
class Parent:
    """The model that is fine-tuned, on the CPU."""

    encoder: Any
    record: ModelRecord
    head: tuple[Any, Any] | None  # its CTC model and tokenizer, if it has them

    @classmethod
    def of(cls, model: Model, seed: int) -> Parent:
        encoder, record = model.load(device="cpu", seed=seed, kernels=False)
        if not model.transcribes:
            return cls(encoder, record, None)
        old, _, tokenizer, _ = replace(model, head=True).stock()
        old.base_model.to_empty(device="meta")
        return cls(encoder, record, (old, tokenizer))

    def frames(self, seconds: float) -> int:
        frames = max(0, (int(seconds * self.encoder.rate) - self.encoder.min_samples) // self.encoder.hops[-1] + 1)
        config = self.encoder.model.config
        if getattr(config, "add_adapter", False):
            frames //= config.adapter_stride**config.num_adapter_layers
        return frames

    def for_ctc(self, vocabulary: dict[str, int], seed: int) -> tuple[Any, list[str]]:
        """With no dropout and frozen convolutions, and the symbols whose rows it keeps. The parent is used up."""
        config = copy.deepcopy(self.encoder.model.config)
        config.update({name: 0.0 for name in config.to_dict() if name.endswith("dropout")})
        config.update(_SETTINGS | {"vocab_size": len(vocabulary), "pad_token_id": vocabulary[BLANK]})
        transformers.set_seed(seed)
        with quietly():
            model = transformers.AutoModelForCTC.from_config(config, attn_implementation=self.encoder.family.attention)
        weights = model.base_model.state_dict()
        trained = self.encoder.model.state_dict()
        mask = trained.get("masked_spec_embed", weights["masked_spec_embed"])
        if not mask.abs().max() < 100:  # the checkpoint lacks it, and it was never filled
            del trained["masked_spec_embed"]
        model.base_model.load_state_dict(weights | trained)
        release(self.encoder.model)
        if hasattr(model, "freeze_feature_encoder"):
            model.freeze_feature_encoder()
        return model, keep_rows(model.lm_head, vocabulary, *self.head) if self.head else []
