"""The check that a converted folder, as stock transformers loads it, computes what its source does."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sslnl.conversion.checkpoint import Fairseq
from sslnl.encoders.families.wav2vec2 import hop_and_field
from sslnl.util.errors import SslnlError

# Of an output's largest value, or of 1. Rounding stays well under it, and a wrong tensor or setting far over.
TOLERANCE = 5e-4
_FRAMES = 75


def check_audio(model: Fairseq) -> Tensor:
    """Synthetic: a gliding, pulsing tone in seeded noise. Both sides get these very samples, normalised or not."""
    _, kernels, strides = zip(*model.conv_layers, strict=True)
    hop, field = hop_and_field(kernels, strides)
    time = torch.arange(min(field + hop * (_FRAMES - 1), max(field, 60 * model.rate))) / model.rate
    voice = sum(torch.sin(2 * torch.pi * n * (110 * time + 30 * time**2)) / n for n in range(1, 12))
    audio = 0.1 * voice * torch.sin(9 * time).abs() + 0.01 * torch.randn(
        len(time), generator=torch.Generator().manual_seed(0)
    )
    return torch.nn.functional.layer_norm(audio, audio.shape) if model.normalise else audio


@torch.inference_mode()
def differences(model: Any, audio: Tensor, expected: Mapping[str, Tensor], other: str) -> dict[str, float]:
    """The largest difference in each of the expected outputs. One past the tolerance is an error."""
    outputs: dict[str, Tensor] = {}
    base, blocks = model.base_model, model.base_model.encoder.layers

    def keep(name: str, value: Any) -> None:
        outputs[name] = (value[0] if isinstance(value, tuple) else value)[0].clone()

    hooks = [
        base.feature_projection.projection.register_forward_pre_hook(lambda _, args: keep("CNN", args)),
        blocks[0].register_forward_pre_hook(lambda _, args: keep("embeds", args)),
        *(b.register_forward_hook(lambda _, __, out, n=n: keep(f"T{n}", out)) for n, b in enumerate(blocks, start=1)),
    ]
    outputs["output"] = base(audio[None]).last_hidden_state[0]
    for hook in hooks:
        hook.remove()
    if "log_probabilities" in expected:
        outputs["log_probabilities"] = model.lm_head(outputs["output"]).log_softmax(dim=-1)
    if "final_proj" in expected:  # the quantizer gets the other side's features, lest rounding pick another code
        outputs["final_proj"] = model.project_hid(outputs["output"])
        outputs["project_q"] = model.project_q(model.quantizer(expected["CNN"][None])[0])[0]

    differences = {}
    for name, values in expected.items():
        if not values.isfinite().all():
            raise SslnlError(
                f"The checkpoint gives NaN or infinity in {name}. Its training diverged: take an earlier one."
            )
        differences[name] = (
            float((outputs[name] - values).abs().max()) if outputs[name].shape == values.shape else float("inf")
        )
        if not differences[name] <= TOLERANCE * max(1, float(values.abs().max())):
            raise SslnlError(
                f"The converted model differs from {other} by {differences[name]:.2g} in {name}, "
                "so nothing was written. "
                "The checkpoint has a setting that sslnl does not know, or sslnl has a fault: please report it."
            )
    return differences


def run_fairseq(python: str, model: Fairseq, symbols: list[str] | None, audio: Tensor) -> tuple[dict[str, Tensor], str]:
    """Real fairseq's outputs, and its version. It gets the settings and tensors as plain data, never the pickle."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "tensors.npz", **{key: t.detach().float().numpy() for key, t in model.tensors.items()})  # type: ignore[arg-type]
        np.save(folder / "audio.npy", audio.numpy())
        request = {"stored": model.stored, "symbols": symbols, "head": model.head, "updates": model.updates or 0}
        (folder / "request.json").write_text(json.dumps(request))
        script = Path(__file__).with_name("in_fairseq.py").read_text("utf-8")
        done = subprocess.run([python, "-c", script], cwd=folder, env=_environment(), capture_output=True, check=False)
        if done.returncode or not (folder / "answer.json").exists():
            said = (done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}").splitlines()
            reason = next((line for line in reversed(said) if not line.startswith((" ", "\t"))), said[-1])
            raise SslnlError(
                f"fairseq did not run {model.name} in {python} ({reason[:300]}). Use the environment that it was "
                "trained in or one from `sslnl fairseq-env`, or leave out --fairseq-python."
            )
        answer = json.loads((folder / "answer.json").read_bytes())
        if answer["normalize"] != model.normalise:
            raise SslnlError(f"fairseq reads normalize={answer['normalize']} in {model.name}, and sslnl does not.")
        with np.load(folder / "outputs.npz") as outputs:
            return {key: torch.from_numpy(outputs[key]) for key in answer["outputs"]}, answer["version"]


def _environment() -> dict[str, str]:
    """Ours, with PYTHONPATH still right from another folder."""
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return os.environ | {"PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in paths if path)}
