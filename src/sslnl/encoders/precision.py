"""The precision of a model's matrix products."""

from typing import Literal, get_args

from sslnl.util.errors import SslnlError
from sslnl.util.files import digest

Precision = Literal["float32", "bfloat16"]
BFLOAT16_NOTE = "ran with its matrix products in bfloat16, which moves its scores a little."


def checked_precision(name: object) -> Precision:
    """By its name, or as torch's dtype."""
    for precision in get_args(Precision):
        if str(name).lower().removeprefix("torch.") == precision:
            return precision
    raise SslnlError(f"There is no precision {name}. Choose float32 or bfloat16.")


def at_precision(key: str, precision: Precision) -> str:
    """A model's id or cache key, so that nothing of one precision stands for the other."""
    return key if precision == "float32" else digest(key, precision)
