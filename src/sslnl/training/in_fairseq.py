"""Loaded by fairseq as its `user_dir`, so that every interval's checkpoint is kept.

fairseq writes no numbered file for an interval that ends on an epoch's last update. This copies one.
"""

import os
import shutil
from typing import Any


def keeping_intervals(save: Any) -> Any:
    def save_checkpoint(cfg: Any, trainer: Any, epoch_itr: Any, val_loss: Any) -> Any:
        saved = save(cfg, trainer, epoch_itr, val_loss)
        updates, interval = trainer.get_num_updates(), cfg.save_interval_updates
        last = os.path.join(cfg.save_dir, "checkpoint_last.pt")
        numbered = os.path.join(cfg.save_dir, f"checkpoint_{epoch_itr.epoch}_{updates}.pt")
        is_due = interval > 0 and updates % interval == 0 and trainer.data_parallel_rank == 0
        if is_due and os.path.exists(last) and not os.path.exists(numbered):
            shutil.copyfile(last, f"{numbered}.partial")
            os.replace(f"{numbered}.partial", numbered)
        return saved

    return save_checkpoint


if not __name__.startswith("sslnl."):
    from fairseq import checkpoint_utils

    checkpoint_utils.save_checkpoint = keeping_intervals(checkpoint_utils.save_checkpoint)
