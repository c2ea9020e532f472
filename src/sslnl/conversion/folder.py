"""A fairseq checkpoint -> a transformers folder that has been loaded again and checked."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import save_file

from sslnl.conversion import proof, vocabulary
from sslnl.conversion.checkpoint import read_weights
from sslnl.conversion.config import class_name, preprocessor_config, setting_notes
from sslnl.conversion.locate import Located
from sslnl.conversion.reference import reference_outputs
from sslnl.conversion.tensors import converted
from sslnl.encoders.checkpoint import Checkpoint
from sslnl.encoders.weights import load_weights, weights_digest
from sslnl.util.errors import SslnlError
from sslnl.util.files import file_digest

_OURS = "sslnl's pass over fairseq's tensors"
_QUIET = (
    "This model normalises its audio. transformers adds 1e-7 to the variance there and fairseq 1e-5, so their "
    "outputs differ on very quiet recordings. The checks feed both the same normalised samples."
)


@dataclass(frozen=True)
class _Written:
    facts: dict[str, Any]
    digest: str
    audio: torch.Tensor
    expected: dict[str, dict[str, torch.Tensor]]  # by what computed it


def write_model(
    folder: Path, file: Located, *, dictionary: Located | None, pretrained: Located | None, python: str | None
) -> dict[str, Any]:
    """Fill an empty folder. Returns what is known of the source, and what was checked."""
    written = _write(folder, file, dictionary, pretrained, python)  # and lets go of the source's weights
    model = load_weights(getattr(transformers, written.facts["model_class"]), Checkpoint("The result", folder, None))
    if _all_tensors(model) != written.digest:
        raise SslnlError("The tensors that transformers loads are not those that were saved. Check the disk.")
    checks = [
        {"against": other, "largest_difference": proof.differences(model, written.audio, expected, other)}
        for other, expected in written.expected.items()
    ]
    return written.facts | {"weights_digest": weights_digest(model.base_model), "checks": checks}


def _write(
    folder: Path, file: Located, dictionary: Located | None, pretrained: Located | None, python: str | None
) -> _Written:
    source = read_weights(file, pretrained)
    if dictionary and source.head != "ctc":
        raise SslnlError(f"{file.name} is no CTC model, so it has no use for --dict. Leave it out.")
    result = converted(source)
    symbols = vocabulary.ctc_symbols(source, dictionary) if source.head == "ctc" else None
    audio = proof.check_audio(source)
    expected = {_OURS: reference_outputs(source, audio)}
    if python:
        outputs, version = proof.run_fairseq(python, source, symbols, audio)
        expected[f"fairseq {version}"] = outputs

    result.model.config.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(**preprocessor_config(source)).save_pretrained(folder)
    try:
        save_file(result.model.state_dict(), weights := folder / "model.safetensors", metadata={"format": "pt"})
    except SafetensorError as error:
        raise SslnlError(f"Cannot write the weights ({error}). Free some space or choose another folder.") from error
    shutil.copymode(folder / "config.json", weights)  # safetensors makes it private
    if symbols:
        vocabulary.save_tokenizer(folder, symbols)
        vocabulary.check_tokenizer(folder, symbols)
    facts = {
        "source": {
            "name": file.origin or file.path.name,
            "sha256": file_digest(file.path),
            "architecture": source.kind,
        },
        "updates": source.updates,
        "run": source.run,
        "model_class": class_name(source),
        "parameters": sum(parameter.numel() for parameter in result.model.parameters()),
        "dropped_tensors": result.dropped,
        "notes": [
            *result.changes,
            *([_QUIET] if source.normalise else []),
            *(f"The checkpoint {note}" for note in setting_notes(source)),
        ],
    }
    return _Written(facts, _all_tensors(result.model), audio, expected)


def _all_tensors(model: torch.nn.Module) -> str:
    hashed = hashlib.sha256()
    for _, tensor in sorted(model.state_dict().items()):
        hashed.update(tensor.numpy().data)
    return hashed.hexdigest()
