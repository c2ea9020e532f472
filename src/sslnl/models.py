"""A MODEL's name -> a loaded model."""

import os
import platform
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sslnl.conversion.locate import Located, locate, names_a_fairseq_file
from sslnl.encoders.adapters import adapter_languages, choose_adapter
from sslnl.encoders.architectures import ARCHITECTURES, layer_names
from sslnl.encoders.checkpoint import Checkpoint, find_checkpoint
from sslnl.encoders.deferred import KNOWN, DeferredEncoder
from sslnl.encoders.embeddings import FORMAT_VERSION, vector_folder
from sslnl.encoders.mfcc import MfccEncoder
from sslnl.encoders.model_record import CONVERSION, UNTRAINED, ModelRecord
from sslnl.encoders.protocol import Encoder
from sslnl.util.cache import get_cached, put_cached
from sslnl.util.distributed import offered
from sslnl.util.errors import SslnlError, collecting, refuse
from sslnl.util.files import digest, file_digest
from sslnl.util.libraries import library_versions
from sslnl.util.records import read_record
from sslnl.util.wording import some

Found = TypeVar("Found")

_OF_A_CHECKPOINT = (".json", ".safetensors", ".bin")


@dataclass(frozen=True)
class Model:
    """A model that has been found and checked. Its weights are read by `loaded`."""

    name: str
    layers: tuple[str, ...]
    checkpoint: Checkpoint | None = None  # of a transformers folder or repo
    config: dict[str, Any] = field(default_factory=dict)
    preprocessor: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    fairseq: Located | None = None
    conversion: dict[str, Any] = field(default_factory=dict)  # the record of a local folder that `convert` wrote
    in_memory: Any = None  # the caller's own encoder
    cached: bool = True  # False for weights that will not come again, as during training
    adapters: tuple[str, ...] = ()  # the languages that it has one for
    adapter: str | None = None  # the one to load

    def in_language(self, language: str) -> "Model":
        """With the adapter of this language, if it is a model with adapters."""
        return replace(self, adapter=choose_adapter(self.name, self.adapters, language)) if self.adapters else self

    @contextmanager
    def loaded(self, *, device: str | None = None, seed: int = 0) -> Iterator[tuple[Encoder, ModelRecord]]:
        """`load`, for one use. It keeps the caller's random state, and leaves no vectors that are of no later use."""
        with ExitStack() as stack:
            if self.in_memory is not None:
                from sslnl.encoders.in_memory import random_state_kept

                stack.enter_context(random_state_kept())

            def load() -> tuple[Encoder, ModelRecord]:
                encoder, record = self.load(device=device, seed=seed)
                if weights := getattr(encoder, "model", None):
                    from sslnl.encoders.kernels.cpu import release

                    stack.callback(release, weights)
                return encoder, record

            if (key := self._files_key(device, seed)) and (known := get_cached("models", key)):
                encoder: Any = DeferredEncoder(known["encoder"], lambda: load()[0])
                record = ModelRecord(**known["record"])
            else:
                encoder, record = load()
                if key and key == self._files_key(device, seed):
                    put_cached(
                        "models", key, {"encoder": {n: getattr(encoder, n) for n in KNOWN}, "record": asdict(record)}
                    )
            if not encoder.cached:
                stack.callback(shutil.rmtree, vector_folder(encoder), ignore_errors=True)
            if self.in_memory is None:
                stack.enter_context(offered(partial(_loaded_by_name, self.name, self.adapter, device, seed), record.id))
            yield encoder, record

    def _files_key(self, device: str | None, seed: int) -> str | None:
        """Of all that loading a checkpoint depends on, so that a run on cached vectors needs no torch."""
        if not self.checkpoint:
            return None
        folder, hub = self.checkpoint.folder, self.checkpoint.hub
        files = [] if hub else sorted(p for p in folder.iterdir() if p.suffix in _OF_A_CHECKPOINT and p.is_file())
        machine = platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), library_versions("torch", "transformers")
        files = [path for path in files if not path.name.startswith("adapter.") or f".{self.adapter}." in path.name]
        contents = [(path.name, file_digest(path)) for path in files]
        settings = self.preprocessor, self.adapter, device, seed
        return digest(self.name, str(folder), repr(hub), contents, settings, machine, FORMAT_VERSION)

    def load(self, *, device: str | None = None, seed: int = 0) -> tuple[Encoder, ModelRecord]:
        if self.name == "mfcc":
            return MfccEncoder(), ModelRecord(MfccEncoder.key, self.name, "mfcc", list(self.layers))
        untrained_seed = seed if self.name.startswith(UNTRAINED) else None
        encoder, trained = self._encoder(device, untrained_seed)
        path, revision = origin_of(self.checkpoint or self.fairseq)
        beside = str(path.parent) if path else self.name.rpartition("/")[0]
        return encoder, ModelRecord(
            id=encoder.identity,
            given_as=self.name,
            architecture=self.config["model_type"],
            layers=list(self.layers),
            weights_digest=encoder.weights,
            path=str(path) if path else None,
            revision=revision,
            untrained_seed=untrained_seed,
            normalised=getattr(encoder.extractor, "do_normalize", None),
            device=str(encoder.model.device),
            notes=list(self.notes),
            updates=trained.get("updates"),
            run=digest(beside, trained["run"])[:16] if "run" in trained else None,
            language=self.adapter,
        )

    def _encoder(self, device: str | None, untrained_seed: int | None) -> tuple[Any, dict[str, Any]]:
        """With what is known of its training in fairseq."""
        from sslnl.conversion.checkpoint import read_weights  # these bring in torch, which takes seconds
        from sslnl.conversion.encoder import fairseq_encoder
        from sslnl.encoders.in_memory import encoder_of
        from sslnl.encoders.pretrained import load_encoder

        if self.in_memory is not None:
            return encoder_of(self.in_memory, self.preprocessor, device=device, cached=self.cached), {}
        if self.fairseq and untrained_seed is None:
            source = read_weights(self.fairseq)
            return fairseq_encoder(source, device), {"updates": source.updates, "run": source.run}
        checkpoint = self.checkpoint or Checkpoint(self.name, Path(), None)  # untrained, it needs no files
        encoder = load_encoder(
            checkpoint,
            self.config,
            self.preprocessor,
            device=device,
            untrained_seed=untrained_seed,
            adapter=self.adapter,
        )
        # Those facts are not of weights that were trained on and saved in the same folder.
        return encoder, self.conversion if self.conversion.get("weights_digest") == encoder.weights else {}


def _loaded_by_name(
    name: str, adapter: str | None, device: str | None, seed: int
) -> AbstractContextManager[tuple[Encoder, ModelRecord]]:
    return replace(find_model(name), adapter=adapter).loaded(device=device, seed=seed)


def origin_of(source: Checkpoint | Located | None) -> tuple[Path | None, str | None]:
    """Its path if it is local, and its commit if it is from the Hub."""
    if isinstance(source, Checkpoint):
        return (None, source.hub.revision) if source.hub else (source.folder, None)
    return (None if source.origin else source.path, source.revision) if source else (None, None)


def find_models(names: Sequence[Any]) -> list[Model]:
    return find_each(names, find_model)


def find_each(names: Sequence[Any], find: Callable[[Any], Found]) -> list[Found]:
    """Check every name before any model runs, and list all that are wrong."""
    if not names:
        raise SslnlError("Name at least one model, such as facebook/wav2vec2-base-960h or mfcc.")
    models: list[Found] = []
    problems: list[str] = []
    for name in dict.fromkeys(names):
        with collecting(problems):
            models.append(find(name))
    refuse(problems, "The list of models")
    return models


def find_model(model: Any, *, feature_extractor: Any = None) -> Model:
    """By its name or path, or in memory. Only the latter can be given a `feature_extractor`."""
    if not isinstance(model, str | os.PathLike):
        return _in_memory(model, feature_extractor)
    if feature_extractor is not None:
        raise SslnlError("feature_extractor= is for a model in memory. A checkpoint brings its own: leave it out.")
    name = os.fspath(model)
    if name == "mfcc":
        return Model(name, MfccEncoder.layers)
    source = name.removeprefix(UNTRAINED)
    if source in ("", "mfcc"):
        raise SslnlError(f"{name!r} names no checkpoint. Give one, as in untrained:facebook/wav2vec2-base.")
    if names_a_fairseq_file(source):
        return _in_fairseq(name, locate(source))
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
    return Model(
        name, layer_names(n_blocks), checkpoint, config, *_preprocessor(checkpoint, config),
        conversion=read_record(checkpoint.folder / CONVERSION),
        adapters=() if name.startswith(UNTRAINED) else adapter_languages(checkpoint, config),
    )  # fmt: skip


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


def _in_fairseq(name: str, file: Located) -> Model:
    from sslnl.conversion.checkpoint import read_fairseq  # these bring in torch
    from sslnl.conversion.config import preprocessor_config, setting_notes, transformers_config

    source = read_fairseq(file)
    config = transformers_config(source)
    layers, notes = layer_names(config["num_hidden_layers"]), tuple(setting_notes(source))
    return Model(name, layers, None, config, preprocessor_config(source), notes, fairseq=file)


def _in_memory(model: Any, extractor: Any) -> Model:
    from sslnl.encoders.in_memory import block_count, speech_encoder_in  # brings in torch

    base = speech_encoder_in(model)
    config, origin = base.config.to_dict(), base.config.name_or_path
    preprocessor, notes = _preprocessor(None, config)
    if extractor is not None:
        if not hasattr(extractor := getattr(extractor, "feature_extractor", extractor), "sampling_rate"):
            raise SslnlError("feature_extractor= must be a transformers feature extractor or processor for audio.")
        preprocessor, notes = extractor.to_dict(), ()
    elif origin:
        with suppress(SslnlError):
            preprocessor, notes = _preprocessor(find_checkpoint(origin), config)
    name = f"{os.path.basename(origin.rstrip('/')) or type(model).__name__} (in memory)"
    return Model(name, layer_names(block_count(base)), None, config, preprocessor, notes, in_memory=base)


def _preprocessor(checkpoint: Checkpoint | None, config: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The feature extractor's settings, and a note where they had to be assumed."""
    settings = checkpoint.read_json("preprocessor_config.json") if checkpoint else None
    if checkpoint and settings is None:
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
