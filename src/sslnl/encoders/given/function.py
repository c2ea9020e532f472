"""Any function from a waveform to frames, as an encoder."""

import hashlib
import math
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sslnl.encoders.given.encoder import GivenEncoder
from sslnl.encoders.given.shapes import as_computed, check_length, check_values, frame_rate, stacked_layers, width_of
from sslnl.encoders.in_memory import random_state_kept
from sslnl.encoders.inference import one_pass, series_of_passes
from sslnl.encoders.layer_names import check_layer_names
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.protocol import Samples
from sslnl.loaders.formats.feature_files import to_numpy
from sslnl.util.errors import SslnlError, first_line
from sslnl.util.files import digest
from sslnl.util.wording import some

_TRIAL_SECONDS = 3.3
_MIN_SECONDS = 0.1  # shorter audio is padded
_SAME_WITHIN = 1e-3  # of a layer's range: a GPU may round differently each time
_Layers = dict[str, tuple[NDArray[Any], tuple[int, ...]]]  # the frames, and the shape of the array that they came in


class FunctionEncoder(GivenEncoder):
    """Nothing tells when a function has changed, so nothing of it is cached. Results know it by what it gives."""

    architecture, cached = "function", False

    def __init__(self, function: Callable[[Any], Any], name: str, rate: int, rates: object) -> None:
        self.function, self.name, self.rate = function, name, rate
        owner = getattr(function, "__self__", function)
        self._owners = [owner] if isinstance(owner, torch.nn.Module) else []
        self._modules: set[torch.nn.Module] = set()
        self._noise = np.random.default_rng(0).normal(0, 0.1, int(_TRIAL_SECONDS * rate)).astype(np.float32)
        with self.running(), self._finding_modules():
            layers = self._call(self._noise)
        self.layers, self._widths = tuple(layers), {layer: width_of(x) for layer, (x, _) in layers.items()}
        check_layer_names(self.layers, name)
        if not isinstance(rates, Mapping):
            rates = dict.fromkeys(self.layers, rates)
        rates = {str(layer): value for layer, value in rates.items()}
        if lacking := [layer for layer in self.layers if layer not in rates]:
            raise SslnlError(f"{name}: frame_rate= lacks the layer {some(lacking)}. Give a rate for each layer.")
        self.hops = [rate / frame_rate(rates[layer], name) for layer in self.layers]
        self.min_samples = math.ceil(max(_MIN_SECONDS * rate, float(max(self.hops))))
        self.record()  # so that a fault shows where the function is given

    def record(self) -> ModelRecord:
        """The function is tried each time, since it may have been trained on."""
        with self.running():
            first, again = (self.frames(self._noise[None], len(self.layers)) for _ in range(2))
        for layer, a, b in zip(self.layers, first, again, strict=True):
            if a.shape != b.shape or np.abs(a - b).max() > _SAME_WITHIN * np.ptp(a):
                raise SslnlError(
                    f"{self.name} gives other frames for the same audio each time, in layer {layer}. Switch off its "
                    "dropout, masking or dither, as with `.eval()`."
                )
        self.key = uuid.uuid4().hex
        outputs = [hashlib.sha256(frames.tobytes()).hexdigest() for frames in first]
        identity = digest(self.name, self.layers, self.rate, list(map(str, self.hops)), outputs)
        return replace(super().record(), id=identity, device=str(self._device()))

    @contextmanager
    def running(self, *, alone: bool = False) -> Iterator[int]:
        """One pass at a time, since the user's code may not bear threads. Its modules are in evaluation mode."""
        with ExitStack() as self._restoring, random_state_kept():
            for module in (*self._owners, *self._modules):
                self._evaluate(module)
            with series_of_passes(self._device(), side_by_side=False) as workers:
                yield workers

    def frames(self, audio: Samples, depth: int) -> list[Any]:
        (samples,) = audio
        layers, frames = self._call(samples), []
        if tuple(layers) != self.layers:
            raise SslnlError(f"{self.name} gave the layers {some(self.layers)}, and now {some(layers)}. Keep them.")
        for layer, hop in zip(self.layers[:depth], self.hops, strict=False):
            values, shape = layers[layer]
            try:
                check_length(values, shape, len(samples) / self.rate, self.rate / hop)  # type: ignore[arg-type]
                check_values(values)
                if width_of(values) != self._widths[layer]:
                    raise SslnlError(f"had {self._widths[layer]}, and now has {width_of(values)}. Keep one width")
            except SslnlError as error:
                raise SslnlError(f"{self.name}: the layer {layer} {error}.") from error
            frames.append(as_computed(values)[None])
        return frames

    def _call(self, samples: Samples) -> _Layers:
        with one_pass():
            try:
                output = self.function(torch.tensor(samples, device=self._device()))
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # the user's own code
                raise SslnlError(
                    f"{self.name} fails on {len(samples) / self.rate:.2f} s of audio ({type(error).__name__}: "
                    f"{first_line(error)}). It gets a float32 tensor of one axis, on {self._device()}: add a batch "
                    "with `wave[None]`."
                ) from error
        try:
            return _as_layers(output)
        except SslnlError as error:
            raise SslnlError(f"What {self.name} returns {error}.") from error

    def _device(self) -> torch.device:
        """That of a module's weights. Any other function gets its audio on the CPU."""
        return next((p.device for owner in self._owners for p in owner.parameters()), torch.device("cpu"))

    def _evaluate(self, module: torch.nn.Module) -> None:
        for part in module.modules():
            if part.training:
                self._restoring.callback(setattr, part, "training", True)
                part.training = False

    def _finding_modules(self) -> Any:
        """While this is open, each module that the function calls is noted, and put in evaluation mode first."""

        def note(module: torch.nn.Module, _: Any) -> None:
            self._modules.add(module)
            self._evaluate(module)

        return torch.nn.modules.module.register_module_forward_pre_hook(note)


def _as_layers(output: Any) -> _Layers:
    """A dict names its layers. Those of a list or of a stacked array are L0, L1 and so on."""
    if isinstance(output, Mapping):
        named = {str(layer): value for layer, value in output.items()}
    elif isinstance(output, list | tuple) and all(hasattr(value, "shape") for value in output):
        named = {f"L{i}": value for i, value in enumerate(output)}
    else:
        array = to_numpy(output).copy()
        stack = stacked_layers(array)
        return {f"L{i}" if len(stack) > 1 else "output": (x, array.shape) for i, x in enumerate(stack)}
    layers: _Layers = {}
    for layer, value in named.items():
        array = to_numpy(value).copy()  # the function may use its memory again
        if len(stack := stacked_layers(array)) > 1:
            raise SslnlError(f"has the shape {array.shape} under {layer}. Give frames x dimensions for each layer")
        layers[layer] = stack[0], array.shape
    if not layers:
        raise SslnlError("is empty. Give frames x dimensions, or a dict of them by layer")
    return layers
