"""A MODEL's name -> a loaded model."""

import json
import os
import platform
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sslnl.conversion.locate import Located, locate, names_a_fairseq_file
from sslnl.encoders.adapters import adapter_languages, choose_adapter
from sslnl.encoders.checkpoint import Checkpoint, find_checkpoint
from sslnl.encoders.deferred import KNOWN, DeferredEncoder
from sslnl.encoders.embeddings import FORMAT_VERSION, vector_folder
from sslnl.encoders.families.family import Family
from sslnl.encoders.families.registry import FAMILIES, family_of
from sslnl.encoders.finetuning import finetuning_of
from sslnl.encoders.given.encoder import OTHER_MODELS, GivenEncoder
from sslnl.encoders.given.saved import SavedFeatures
from sslnl.encoders.layer_names import layers_meant
from sslnl.encoders.mfcc import MfccEncoder
from sslnl.encoders.model_record import CONVERSION, FEATURES, UNTRAINED, ModelRecord
from sslnl.encoders.precision import BFLOAT16_NOTE, Precision, at_precision, checked_precision
from sslnl.loaders.languages import language_code
from sslnl.util.cache import get_cached, put_cached, remembered
from sslnl.util.errors import SslnlError, collecting, refuse
from sslnl.util.files import digest, file_digest
from sslnl.util.libraries import library_versions
from sslnl.util.records import read_record
from sslnl.util.wording import some

_OF_A_CHECKPOINT = (".json", ".safetensors", ".bin", ".txt", ".model")


class Stock(NamedTuple):
    """A model as transformers has it: in float32, on the CPU, and without sslnl's kernels."""

    model: Any
    extractor: Any
    tokenizer: Any  # None without a head
    training: dict[str, Any]  # what is known of its training in fairseq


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
    in_memory: Any = None  # the caller's own transformers encoder
    given: GivenEncoder | None = None  # in place of any transformers model
    cached: bool = True  # False for weights that will not come again, as during training
    head: bool = False  # it is loaded as a recogniser, and not as an encoder
    adapters: tuple[str, ...] = ()  # the languages that it has one for
    language: str | None = None  # of the adapter to load, or the one that it is told whatever the data's
    precision: Precision = "float32"  # of a transformers model
    _digests: dict[tuple[object, ...], str] = field(default_factory=dict, compare=False)  # of its files, by stamp

    @property
    def family(self) -> Family:
        return family_of(self.config.get("model_type"))

    @property
    def transcribes(self) -> bool:
        return self.family.transcribes(self.config) and not self.name.startswith(UNTRAINED)

    def in_language(self, given: str | None, of_data: str = "") -> Model:
        if self.adapters:
            return replace(self, language=choose_adapter(self.name, self.adapters, given or of_data))
        if given and self.head and self.family.takes_a_language:
            return replace(self, language=language_code(given))
        return self

    @contextmanager
    def loaded(self, *, device: str | None = None, seed: int = 0) -> Iterator[tuple[Any, ModelRecord]]:
        """`load`, for one use. It keeps the caller's random state, and leaves no vectors that are of no later use."""
        with ExitStack() as stack:
            if self.in_memory is not None:
                from sslnl.encoders.in_memory import random_state_kept

                stack.enter_context(random_state_kept())

            def load() -> tuple[Any, ModelRecord]:
                loaded, record = self.load(device=device, seed=seed)
                if weights := getattr(loaded, "model", None):
                    from sslnl.encoders.kernels.cpu import release

                    stack.callback(release, weights)
                return loaded, record

            if (key := self._files_key(device, seed)) and (known := get_cached("models", key)):
                loaded: Any = DeferredEncoder(known["encoder"], lambda: load()[0])
                record = ModelRecord(**known["record"])
            else:
                loaded, record = load()
                if key and key == self._files_key(device, seed):
                    put_cached(
                        "models", key, {"encoder": {n: getattr(loaded, n) for n in KNOWN}, "record": asdict(record)}
                    )
            if self.in_memory is None and self.given is None:
                # Other processes find it by its name, since their files lie elsewhere.
                settings = self.name, self.head, self.language, self.precision, device, seed
                loaded.reopen = partial(_loaded_by_name, *settings), record.id
            elif not loaded.cached:
                stack.callback(shutil.rmtree, vector_folder(loaded), ignore_errors=True)
            yield loaded, record

    def fetch(self, *, device: str | None = None, seed: int = 0) -> None:
        """Download and read its files, so that `loaded` need not wait for the network or the disk."""
        key = self._files_key(device, seed)
        if self.checkpoint and not self.name.startswith(UNTRAINED) and not (key and get_cached("models", key)):
            shards = self.checkpoint.safetensors_with("" if self.head else self.family.prefix)
            for name in shards or ["pytorch_model.bin"]:
                self.checkpoint.file(name)

    def _files_key(self, device: str | None, seed: int) -> str | None:
        """Of all that loading depends on, so that a run on cached vectors or transcripts needs no torch."""
        if self.checkpoint:
            files = [] if self.checkpoint.hub else self._local_files(self.checkpoint)
        elif self.fairseq and not self.head:  # a head's dictionary may lie in another file
            files = [self.fairseq.path]
        else:
            return None
        contents = [(path.name, self._digest_of(path)) for path in files]
        switches = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "SSLNL_KERNELS")]
        machine = platform.node(), switches, library_versions("torch", "transformers")
        settings = self.preprocessor, self.head, self.language, self.precision, device, seed
        return digest(self.name, repr(self.checkpoint or self.fairseq), contents, settings, machine, FORMAT_VERSION)

    def _digest_of(self, path: Path) -> str:
        """A command reads a file once, unless it is written meanwhile."""
        if (key := tuple(_stamp(path))) not in self._digests:
            self._digests[key] = file_digest(path)
        return self._digests[key]

    def _local_files(self, checkpoint: Checkpoint) -> list[Path]:
        files = sorted(p for p in checkpoint.folder.iterdir() if p.suffix in _OF_A_CHECKPOINT and p.is_file())
        if self.family.prefix and not self.head and (shards := checkpoint.safetensors_with(self.family.prefix)):
            files = [path for path in files if path.name in shards or path.suffix == ".json"]
        return [path for path in files if not path.name.startswith("adapter.") or f".{self.language}." in path.name]

    def load(self, *, device: str | None = None, seed: int = 0, kernels: bool = True) -> tuple[Any, ModelRecord]:
        """An `Encoder` or, with its head, a `Recogniser`. The `kernels` are for inference only."""
        if self.given:
            return self.given, replace(self.given.record(), **_timing(self.given, self.layers))
        loaded, facts = self._recogniser(device) if self.head else self._encoder(device, seed, kernels=kernels)
        path, revision = self._origin()
        return loaded, ModelRecord(
            given_as=self.name,
            architecture=self.config["model_type"],
            layers=list(self.layers),
            path=str(path) if path else None,
            revision=revision,
            normalised=getattr(loaded.extractor, "do_normalize", None),
            device=str(loaded.model.device),
            language=self.language,
            precision=self.precision,
            notes=[*facts.pop("notes", ()), *([BFLOAT16_NOTE] if self.precision == "bfloat16" else [])],
            **facts,
        )

    def stock(self, seed: int = 0) -> Stock:
        from sslnl.conversion.checkpoint import read_weights  # these bring in torch, which takes seconds
        from sslnl.conversion.in_memory import fairseq_model, fairseq_tokenizer
        from sslnl.encoders.pretrained import feature_extractor, pretrained, tokenizer_of, untrained

        extractor = feature_extractor(self.name, self.family, self.preprocessor, self.checkpoint)
        if self.name.startswith(UNTRAINED):
            return Stock(untrained(self.name, self.family, self.config, seed), extractor, None, {})
        if self.fairseq:
            source = read_weights(self.fairseq)
            tokenizer = fairseq_tokenizer(source) if self.head else None
            training = {"updates": source.updates, "run": source.run}
            return Stock(fairseq_model(source, head=self.head), extractor, tokenizer, training)
        assert self.checkpoint
        adapter = self.language if self.adapters else None
        tokenizer = tokenizer_of(self.checkpoint, adapter) if self.head else None
        model = pretrained(self.checkpoint, self.family, self.config, head=self.head, adapter=adapter)
        return Stock(model, extractor, tokenizer, self.conversion)

    def _encoder(self, device: str | None, seed: int, *, kernels: bool) -> tuple[Any, dict[str, Any]]:
        """With its fields of the record."""
        from sslnl.encoders.in_memory import encoder_of
        from sslnl.encoders.pretrained import choose_device, on_device
        from sslnl.encoders.transformer import TransformerEncoder

        training: dict[str, Any] = {}
        if self.in_memory is not None:
            encoder = encoder_of(
                self.in_memory, self.preprocessor, device=device, cached=self.cached, precision=self.precision
            )
        else:
            target = choose_device(device)
            model, extractor, _, training = self.stock(seed)
            encoder = on_device(
                TransformerEncoder(model, extractor), target, self.name, kernels=kernels, precision=self.precision
            )
        if not self.fairseq and training.get("weights_digest") != encoder.weights:  # it was trained on since
            training = {}
        path, _ = self._origin()
        beside = str(path.parent) if path else self.name.rpartition("/")[0]
        return encoder, {
            "id": encoder.identity,
            **_timing(encoder, self.layers),
            "n_codes": self.family.n_codes(encoder.model),
            "weights_digest": encoder.weights,
            "untrained_seed": seed if self.name.startswith(UNTRAINED) else None,
            "notes": list(self.notes),
            "updates": training.get("updates"),
            "run": digest(beside, training["run"])[:16] if "run" in training else None,
        }

    def _recogniser(self, device: str | None) -> tuple[Any, dict[str, Any]]:
        """With its fields of the record."""
        from sslnl.encoders.pretrained import choose_device, move, on_device, set_precision
        from sslnl.encoders.transformer import TransformerEncoder
        from sslnl.encoders.weights import weights_digest

        target = choose_device(device)
        model, extractor, tokenizer, _ = self.stock()
        weights = weights_digest(model)
        encoder = TransformerEncoder(self.family.encoder_in(model), extractor) if self.layers else None
        float32_identity = encoder and encoder.identity
        move(model, target, self.name)
        if encoder:
            on_device(encoder, target, self.name, kernels=True, precision=self.precision)
        else:
            set_precision(self.family.encoder_in(model), self.precision, self.name)
        recogniser = self.family.recogniser(model, extractor, tokenizer)
        if self.language:
            recogniser.check_language(self.name, self.language)
        settings = float32_identity if encoder else [self.config, json.loads(extractor.to_json_string())]
        finetuning = finetuning_of(self.checkpoint)
        parent = finetuning.get("parent", {}) if finetuning.get("weights_digest") == weights else {}
        identity = digest(weights, settings, tokenizer.get_vocab(), recogniser.decoding(self.config, self.language))
        identity = at_precision(identity, self.precision)
        recogniser.key = digest(identity, recogniser.settings())
        return recogniser, {
            "id": identity,
            "weights_digest": weights,
            "encoder": encoder.identity if encoder else weights,
            "parent": parent.get("id"),
            "parent_name": parent.get("name"),
        }

    def _origin(self) -> tuple[Path | None, str | None]:
        """Its path if it is local, and its commit if it is from the Hub."""
        if self.checkpoint:
            return (None, self.checkpoint.hub.revision) if self.checkpoint.hub else (self.checkpoint.folder, None)
        if self.fairseq:
            return None if self.fairseq.origin else self.fairseq.path, self.fairseq.revision
        return None, None


def _timing(encoder: Any, layers: Sequence[str]) -> dict[str, Any]:
    """The record's fields on where the frames lie."""
    hops = dict(zip(encoder.layers, encoder.hops, strict=True))
    rates = [float(encoder.rate / hops[layer]) for layer in layers]
    return {"frame_rates": rates, "frame_lead": encoder.lead / encoder.rate}


def _loaded_by_name(
    name: str, head: bool, language: str | None, precision: Precision, device: str | None, seed: int
) -> AbstractContextManager[tuple[Any, ModelRecord]]:
    return replace(find_model(name, head=head, precision=precision), language=language).loaded(device=device, seed=seed)


def find_models(names: Sequence[Any], *, head: bool = False, precision: str = "float32") -> list[Model]:
    """Check every name before any model runs, and list all that are wrong."""
    if not names:
        raise SslnlError("Name at least one model, such as facebook/wav2vec2-base-960h or mfcc.")
    checked_precision(precision)
    models: list[Model] = []
    problems: list[str] = []
    for name in dict.fromkeys(names):
        with collecting(problems):
            models.append(find_model(name, head=head, precision=precision))
    refuse(problems, "The list of models")
    return models


def find_model(name: Any, *, head: bool = False, feature_extractor: Any = None, precision: str = "float32") -> Model:
    """By its name or path, or in memory. Only a transformers model in memory can be given a `feature_extractor`."""
    if isinstance(name, os.PathLike):
        name = os.fspath(name)
    if not isinstance(name, str | GivenEncoder):
        return replace(_in_memory(name, feature_extractor), precision=checked_precision(precision))
    if feature_extractor is not None:
        raise SslnlError("feature_extractor= is for a model in memory. A checkpoint brings its own: leave it out.")
    given = _given(name)
    model = Model(given.name, given.scored_layers, given=given) if given else _in_files(str(name))
    if head and not model.transcribes:
        raise SslnlError(
            f"{model.name} has no CTC head and is no Whisper model, so it cannot transcribe. Train one with "
            "`sslnl finetune`."
        )
    if not (head or model.layers or given):
        known = (family.part_of[0] if family.part_of else family.model_type for family in FAMILIES.values())
        raise SslnlError(
            f"{model.name.removeprefix(UNTRAINED)} is a model of type {model.family.model_type}, not a speech encoder "
            f"that sslnl knows ({', '.join(dict.fromkeys(known))}). {OTHER_MODELS} A text model can give the word "
            "vectors: --vectors."
        )
    return replace(model, head=head, precision=checked_precision(precision))


def _given(name: str | GivenEncoder) -> GivenEncoder | None:
    if isinstance(name, GivenEncoder):
        return name
    if name.startswith(FEATURES):
        return SavedFeatures(name)
    return MfccEncoder() if name == MfccEncoder.name else None


def _in_files(name: str) -> Model:
    source = name.removeprefix(UNTRAINED)
    if source in ("", MfccEncoder.name) or source.startswith(FEATURES):
        raise SslnlError(f"{name!r} names no checkpoint. Give one, as in untrained:facebook/wav2vec2-base.")
    if names_a_fairseq_file(source):
        return _in_fairseq(name, locate(source))
    return _in_checkpoint(name, find_checkpoint(source))


def _in_checkpoint(name: str, checkpoint: Checkpoint) -> Model:
    config = checkpoint.read_json("config.json") or {}
    if config.get("quantization_config"):
        raise SslnlError(f"{checkpoint.name} is quantized, and sslnl computes in float32. Give the original weights.")
    layers = _layers(checkpoint.name, config)
    preprocessor, notes = _preprocessor(checkpoint, config)
    adapters = () if name.startswith(UNTRAINED) else adapter_languages(checkpoint, config)
    conversion = read_record(checkpoint.folder / CONVERSION)
    return Model(name, layers, checkpoint, config, preprocessor, notes, conversion=conversion, adapters=adapters)


def _layers(name: str, config: dict[str, Any]) -> tuple[str, ...]:
    family = family_of(config.get("model_type"))
    try:
        return family.layers(family.encoder_config(config))
    except (KeyError, TypeError, AttributeError) as error:
        raise SslnlError(
            f"{name}: config.json does not give the number of layers. Restore it from its source."
        ) from error
    except SslnlError as error:
        raise SslnlError(f"{name} cannot be loaded: {error}. {OTHER_MODELS}") from error


def check_layers(models: Sequence[Model], wanted: Sequence[str] | None) -> None:
    """Before any data are read, as far as the layers are known then."""
    if all(model.layers for model in models):
        choose_layers(models, wanted)


def with_layers(
    models: Sequence[Model], wanted: Sequence[str] | None, items: pd.DataFrame
) -> list[tuple[Model, tuple[str, ...]]]:
    """Each model with its wanted layers, checked as far as it can be without running on these items."""
    bound = []
    for model in models:
        given = model.given and model.given.on(items)
        bound.append(replace(model, given=given, layers=given.scored_layers) if given else model)
    return [
        (replace(model, given=model.given and model.given.checked(layers)), layers)
        for model, layers in zip(bound, choose_layers(bound, wanted), strict=True)
    ]


def choose_layers(models: Sequence[Model], wanted: Sequence[str] | None) -> list[tuple[str, ...]]:
    """For each model, those of the wanted layers that it has. A model of one layer always keeps that."""
    if not wanted:
        return [model.layers for model in models]
    asked = layers_meant(wanted, [layer for model in models for layer in model.layers])
    chosen = []
    for model in models:
        chosen.append(tuple(layer for layer in model.layers if layer in asked or len(model.layers) == 1))
        if not chosen[-1]:
            raise SslnlError(f"{model.name} has none of these layers. Add one of {some(model.layers, 60)}.")
    return chosen


def _in_fairseq(name: str, file: Located) -> Model:
    key = digest(*_stamp(file.path), library_versions("transformers"))
    config, preprocessor, notes = remembered("models", key, partial(_fairseq_settings, file))
    layers = family_of(config["model_type"]).layers(config)
    return Model(name, layers, None, config, preprocessor, tuple(notes), fairseq=file)


def _stamp(path: Path) -> list[object]:
    """It changes with any writing, even where the time of change is set back."""
    status = path.stat()
    return [str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _fairseq_settings(file: Located) -> list[Any]:
    from sslnl.conversion.checkpoint import read_fairseq  # these bring in torch
    from sslnl.conversion.config import preprocessor_config, setting_notes, transformers_config

    source = read_fairseq(file)
    return [transformers_config(source), preprocessor_config(source), list(setting_notes(source))]


def _in_memory(model: Any, extractor: Any) -> Model:
    from sslnl.encoders.in_memory import config_of, speech_encoder_in  # brings in torch

    base = speech_encoder_in(model)
    config, origin = config_of(base), base.config.name_or_path
    preprocessor, notes = _preprocessor(None, config)
    if extractor is not None:
        if not hasattr(extractor := getattr(extractor, "feature_extractor", extractor), "sampling_rate"):
            raise SslnlError("feature_extractor= must be a transformers feature extractor or processor for audio.")
        preprocessor, notes = extractor.to_dict(), ()
    elif origin:
        with suppress(SslnlError):
            preprocessor, notes = _preprocessor(find_checkpoint(origin), config)
    name = f"{os.path.basename(origin.rstrip('/')) or type(model).__name__} (in memory)"
    return Model(name, _layers(name, config), None, config, preprocessor, notes, in_memory=base)


def _preprocessor(checkpoint: Checkpoint | None, config: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The feature extractor's settings, and a note where they had to be assumed."""
    settings = checkpoint.read_json("preprocessor_config.json") if checkpoint else None
    if checkpoint and settings is None:
        processor = checkpoint.read_json("processor_config.json") or {}
        settings = processor.get("feature_extractor") or processor.get("audio_processor")
    if settings is not None:
        return settings, ()
    family = family_of(config.get("model_type"))
    settings, assumed = family.usual_preprocessor(family.encoder_config(config))
    return settings, (f"has no preprocessor config, so {assumed}.",)
