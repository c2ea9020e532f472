"""A MODEL's name -> a loaded model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sslnl.core.errors import SslnlError, collecting, refuse
from sslnl.core.model_record import UNTRAINED, ModelRecord
from sslnl.core.wording import some
from sslnl.encoders.architectures import ARCHITECTURES, layer_names
from sslnl.encoders.checkpoint import Checkpoint, find_checkpoint
from sslnl.encoders.mfcc import MfccEncoder
from sslnl.encoders.protocol import Encoder


@dataclass(frozen=True)
class Model:
    """A model that has been found and checked. Its weights are read by `load`."""

    name: str
    layers: tuple[str, ...]
    checkpoint: Checkpoint | None = None  # None for mfcc
    config: dict[str, Any] = field(default_factory=dict)
    preprocessor: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def load(self, *, device: str | None = None, seed: int = 0) -> tuple[Encoder, ModelRecord]:
        if self.checkpoint is None:
            return MfccEncoder(), ModelRecord(MfccEncoder.key, self.name, "mfcc", list(self.layers))
        from sslnl.encoders.pretrained import load_encoder  # brings in torch, which takes seconds

        untrained_seed = seed if self.name.startswith(UNTRAINED) else None
        hub = self.checkpoint.hub
        encoder = load_encoder(
            self.checkpoint, self.config, self.preprocessor, device=device, untrained_seed=untrained_seed
        )
        return encoder, ModelRecord(
            id=encoder.identity,
            given_as=self.name,
            architecture=self.config["model_type"],
            layers=list(self.layers),
            weights_digest=encoder.weights,
            path=None if hub else str(self.checkpoint.folder),
            revision=hub.revision if hub else None,
            untrained_seed=untrained_seed,
            normalised=getattr(encoder.extractor, "do_normalize", None),
            device=str(encoder.model.device),
            notes=list(self.notes),
        )


def find_models(names: Sequence[str]) -> list[Model]:
    """Check every name before any model runs, and list all that are wrong."""
    if not names:
        raise SslnlError("Name at least one model, such as facebook/wav2vec2-base-960h or mfcc.")
    models: list[Model] = []
    problems: list[str] = []
    for name in dict.fromkeys(names):
        with collecting(problems):
            models.append(find_model(name))
    refuse(problems, "The list of models")
    return models


def find_model(name: str) -> Model:
    if name == "mfcc":
        return Model(name, MfccEncoder.layers)
    source = name.removeprefix(UNTRAINED)
    if source in ("", "mfcc"):
        raise SslnlError(f"{name!r} names no checkpoint. Give one, as in untrained:facebook/wav2vec2-base.")
    if source.endswith(".pt"):
        raise SslnlError(
            f"{source} looks like a fairseq checkpoint, which this version cannot read. Give a transformers folder."
        )
    checkpoint = find_checkpoint(source)
    config = checkpoint.read_json("config.json") or {}
    kind = str(config.get("model_type"))
    if kind not in ARCHITECTURES:
        raise SslnlError(
            f"{source} is a model of type {kind}, not a speech encoder that sslnl knows ({', '.join(ARCHITECTURES)}). "
            "A text model can give the word vectors: --vectors."
        )
    if config.get("quantization_config"):
        raise SslnlError(f"{source} is quantized, and the measures are defined in float32. Give the original weights.")
    n_blocks = config.get("encoder_layers" if kind == "whisper" else "num_hidden_layers")
    if not isinstance(n_blocks, int) or n_blocks < 1:
        raise SslnlError(f"{source}: config.json does not give the number of layers. Restore it from its source.")
    return Model(name, layer_names(n_blocks), checkpoint, config, *_preprocessor(checkpoint, config))


def choose_layers(models: Sequence[Model], wanted: Sequence[str] | None) -> list[tuple[str, ...]]:
    """For each model, those of the wanted layers that it has. `mfcc` always keeps its only one."""
    if not wanted:
        return [model.layers for model in models]
    known = {layer.lower(): layer for model in models for layer in model.layers}
    names = [name for item in wanted for name in _expand(item)]
    if unknown := [name for name in names if name.lower() not in known]:
        raise SslnlError(f"No model here has a layer {some(unknown)}. Choose from {some(known.values(), 60)}.")
    asked = {known[name.lower()] for name in names} | {"mfcc"}
    chosen = [tuple(layer for layer in model.layers if layer in asked) for model in models]
    if bare := [model for model, layers in zip(models, chosen, strict=True) if not layers]:
        raise SslnlError(f"{bare[0].name} has none of these layers. Add one of {some(bare[0].layers, 60)}.")
    return chosen


def _expand(item: str) -> list[str]:
    """Layer names from `T4`, `4` or `T4-T8`. Block 0 is `embeds`."""
    found = re.fullmatch(r"[Tt]?(\d{1,3})(?:-[Tt]?(\d{1,3}))?", item)
    blocks = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
    return [f"T{block}" if block else "embeds" for block in blocks] or [item]


def _preprocessor(checkpoint: Checkpoint, config: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The feature extractor's settings, and a note where they had to be assumed."""
    settings = checkpoint.read_json("preprocessor_config.json")
    if settings is None:
        processor = checkpoint.read_json("processor_config.json") or {}
        settings = processor.get("feature_extractor") or processor.get("audio_processor")
    if settings is not None:
        return settings, ()
    note = "has no preprocessor config, so 16 kHz audio and "
    if ARCHITECTURES[config["model_type"]].input != "waveform":
        return {"feature_size": config.get("num_mel_bins", 80)}, (note + "the usual features were assumed.",)
    # fairseq's recipes normalise the audio unless the first convolution has a group norm, which does that itself.
    normalise = config["model_type"] == "data2vec-audio" or config.get("feat_extract_norm") == "layer"
    how = "normalisation" if normalise else "no normalisation"
    return {"do_normalize": normalise}, (f"{note}{how} were assumed, as is usual for this architecture.",)
