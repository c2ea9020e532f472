"""The fairseq config for pre-training, after section 2 of de Heer Kloots et al. (2025)."""

import json
import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sslnl.loaders.formats.audio import CLIP_RATE
from sslnl.training.pieces import MAX_SECONDS, MIN_SECONDS
from sslnl.util.templates import template

Size = Literal["base", "tiny"]
PRESETS = {"w2v2-nl": {"CGN": 537.0, "MLS": 211.0, "Common Voice": 83.0}}  # hours

_LONGEST = MAX_SECONDS * CLIP_RATE  # samples
# Samples in an update: for base, those of the original recipe's 64 GPUs.
_BATCH: dict[Size, int] = {"base": 64 * 1_400_000, "tiny": 2 * _LONGEST}
_SAMPLES_PER_GB = 70_000  # an estimate, which gives 2.8 million on the paper's 40 GB cards
_SIZES: dict[Size, dict[str, int]] = {
    "base": {"conv": 512, "layers": 12, "width": 768, "heads": 12, "final": 256, "codes": 320, "negatives": 100},
    "tiny": {"conv": 32, "layers": 3, "width": 64, "heads": 4, "final": 32, "codes": 32, "negatives": 20},
}
_CHECKPOINTS = 20
_PLUGIN = "sslnl_keep_checkpoints"


@dataclass(frozen=True)
class Recipe:
    folder: Path  # absolute, since hydra changes directory
    size: Size
    gpus: int  # in all; 0 is the CPU
    gpu_memory: float  # GB
    updates: int
    seed: int

    @property
    def accumulation(self) -> int:
        fits = max(_LONGEST, self.gpu_memory * _SAMPLES_PER_GB if self.gpus else 2 * _LONGEST)
        return math.ceil(_BATCH[self.size] / max(1, self.gpus) / fits)

    @property
    def max_tokens(self) -> int:
        return max(_LONGEST, _BATCH[self.size] // (max(1, self.gpus) * self.accumulation))

    @property
    def command(self) -> str:
        return f"fairseq-hydra-train --config-dir {shlex.quote(str(self.folder))} --config-name pretrain"

    def files(self) -> dict[str, str]:
        page = template(
            "sslnl.training", "pretrain.yaml.jinja", quoted=lambda path: json.dumps(str(path), ensure_ascii=False)
        )
        config = page.render(
            recipe=self,
            size=_SIZES[self.size],
            plugin=self.folder / _PLUGIN,
            limits=(MIN_SECONDS * CLIP_RATE, _LONGEST),
            interval=max(1, self.updates // _CHECKPOINTS),
            warmup=round(0.32 * self.updates),
        )
        return {
            "pretrain.yaml": config,
            f"{_PLUGIN}/__init__.py": Path(__file__).with_name("in_fairseq.py").read_text("utf-8"),
        }
