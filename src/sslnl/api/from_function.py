"""`sslnl.from_function`."""

from collections.abc import Callable, Mapping
from typing import Any

from sslnl.encoders.given.function import FunctionEncoder
from sslnl.util.errors import SslnlError

_RATES = range(1000, 192_001)


def from_function(
    f: Callable[[Any], Any], *, name: str, sampling_rate: int, frame_rate: float | Mapping[Any, float]
) -> FunctionEncoder:
    """Make a MODEL of a PyTorch module or any other function. It is tried on a few seconds of noise at once.

    >>> model = from_function(lambda wave: wave.unfold(0, 160, 160), name="raw", sampling_rate=16_000, frame_rate=100)
    >>> model.layers
    ('output',)

    Args:
        f: Takes a mono waveform as a float32 tensor, from -1 to 1 and not normalised. Returns frames x dimensions,
            or a dict of them by layer. Integers are units.
        name: The model's, in the results.
        sampling_rate: Of the waveform that `f` takes.
        frame_rate: Frames a second, or a dict of them by layer.

    Raises:
        SslnlError: Where `f` fails, or what it returns does not fit the frame rate.
    """
    if not callable(f):
        raise SslnlError(f"from_function takes a function or a module, not a {type(f).__name__}.")
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise SslnlError(f"name= is {name!r}. Give the model a name on one line, such as my-model.")
    if sampling_rate not in _RATES:
        raise SslnlError(f"sampling_rate= is {sampling_rate!r}. Give samples a second, such as 16000.")
    return FunctionEncoder(f, name.strip(), int(sampling_rate), frame_rate)
