"""This process's place among those that torchrun or `accelerate launch` started."""

import os


def is_first_process() -> bool:
    return process_count() == 1 or os.environ.get("RANK", "0") == "0"


def process_count() -> int:
    """Other launchers set `WORLD_SIZE` too, but not the address at which the processes meet."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_ADDR" in os.environ else 1


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))
