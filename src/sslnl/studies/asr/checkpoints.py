"""A MODEL's name -> a model that transcribes."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sslnl.conversion.locate import Located, locate, names_a_fairseq_file
from sslnl.encoders.adapters import adapter_languages, choose_adapter, load_adapter
from sslnl.encoders.architectures import ARCHITECTURES
from sslnl.encoders.checkpoint import Checkpoint, find_checkpoint
from sslnl.encoders.model_record import AUDIO_DIGESTS, FINETUNING, UTTERANCES, ModelRecord
from sslnl.loaders.languages import language_code
from sslnl.loaders.speakers import speaker_key
from sslnl.models import find_model, origin_of
from sslnl.util.csv_files import read_csv
from sslnl.util.distributed import offered
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest
from sslnl.util.records import read_record

if TYPE_CHECKING:
    from sslnl.encoders.recognisers import Recogniser

_NO_HEAD = "{} has no CTC head and is no Whisper model, so it cannot transcribe. Train one with `sslnl finetune`."


@dataclass(frozen=True)
class AsrModel:
    """Found and checked. Its weights are read by `load`."""

    name: str
    source: Checkpoint | Located
    config: dict[str, Any]
    adapters: tuple[str, ...] = ()  # the languages that it has one for
    language: str | None = None  # that of the adapter to load, or the one that Whisper is told whatever the source's

    def in_language(self, given: str | None, of_source: str) -> "AsrModel":
        if self.adapters:
            return replace(self, language=choose_adapter(self.name, self.adapters, given or of_source))
        return replace(self, language=language_code(given)) if given and self.is_whisper else self

    @property
    def is_whisper(self) -> bool:
        return self.config["model_type"] == "whisper"

    def utterances(self) -> dict[str, set[str]]:
        """The audio and the speakers' keys that `finetune` trained or validated it on. A release names no speakers."""
        heard: dict[str, set[str]] = {"audio": set(), "speaker_id": set()}
        if not (isinstance(self.source, Checkpoint) and self._finetuning()):
            return heard
        if path := self.source.file(UTTERANCES) or self.source.file(AUDIO_DIGESTS):
            try:
                rows = read_csv(path).query("split != 'test'")
                heard["audio"] = set(rows["audio"])
                heard["speaker_id"] = set(map(speaker_key, set(rows.get("speaker_id", ())))) - {""}
            except (KeyError, NameError, ValueError) as error:
                raise SslnlError(f"{self.name}: {path.name} is damaged ({error}). Restore or remove it.") from error
        return heard

    def parts(self) -> tuple[Any, Any, Any]:
        """The stock model in float32, its feature extractor and its tokenizer."""
        import transformers  # these take seconds

        from sslnl.encoders.pretrained import feature_extractor
        from sslnl.encoders.weights import load_weights, loading

        kind = self.config["model_type"]
        extractor = feature_extractor(kind, find_model(self.name).preprocessor) if kind in ARCHITECTURES else None
        if isinstance(self.source, Located):
            model, tokenizer = _from_fairseq(self.source)
            return model, extractor, tokenizer
        safely = {**self.source.location(), "trust_remote_code": False}
        with loading(self.name, "tokenizer or settings"):
            config = transformers.AutoConfig.from_pretrained(**safely)
            config._attn_implementation = ARCHITECTURES[kind].attention if kind in ARCHITECTURES else "eager"
            extractor = extractor or transformers.AutoFeatureExtractor.from_pretrained(**safely)
            phones = (self.source.read_json("tokenizer_config.json") or {}).get("do_phonemize")  # only to encode
            options: dict[str, Any] = {"do_phonemize": False} if phones else {}
            if self.adapters and self.language:
                options["target_lang"] = self.language
            tokenizer = transformers.AutoTokenizer.from_pretrained(**safely, **options)
        model_class = (
            transformers.WhisperForConditionalGeneration if kind == "whisper" else transformers.AutoModelForCTC
        )
        model = load_weights(model_class, self.source, config=config, trust_remote_code=False)
        if self.adapters and self.language:
            load_adapter(model, self.source, self.language)
        return model, extractor, tokenizer

    @contextmanager
    def loaded(self, device: str | None) -> Iterator[tuple["Recogniser", ModelRecord]]:
        from sslnl.encoders.kernels.cpu import release  # brings in torch

        recogniser, record = self.load(device)
        try:
            with offered(partial(_loaded_again, self, device), record.id):
                yield recogniser, record
        finally:
            release(recogniser.model)

    def load(self, device: str | None) -> tuple["Recogniser", ModelRecord]:
        from sslnl.encoders.recognisers import recogniser_of
        from sslnl.encoders.transformer import TransformerEncoder
        from sslnl.encoders.weights import weights_digest

        model, extractor, tokenizer = self.parts()
        kind, weights, finetuning = self.config["model_type"], weights_digest(model), self._finetuning()
        base = model.get_encoder() if kind == "whisper" else model.base_model
        encoder = TransformerEncoder(base, extractor) if kind in ARCHITECTURES else None
        settings = encoder.identity if encoder else [self.config, json.loads(extractor.to_json_string())]
        decoding = self._decoding(model) if self.is_whisper else None
        path, revision = origin_of(self.source)
        own = finetuning if finetuning.get("weights_digest") == weights else {}  # not so if it was trained on since
        recogniser = recogniser_of(model, extractor, tokenizer, device, self.name)
        if self.is_whisper and self.language:
            self._check_language(recogniser, self.language)
        return recogniser, ModelRecord(
            id=digest(weights, settings, tokenizer.get_vocab(), decoding),
            given_as=self.name,
            architecture=kind,
            layers=list(encoder.layers) if encoder else [],
            weights_digest=weights,
            path=str(path) if path else None,
            revision=revision,
            normalised=getattr(extractor, "do_normalize", None),
            device=str(model.device),
            encoder=encoder.identity if encoder else weights,
            parent=own.get("parent", {}).get("id"),
            parent_name=own.get("parent", {}).get("name"),
            language=self.language,
        )

    def _decoding(self, model: Any) -> dict[str, Any]:
        """What makes two Whisper models with the same weights two models."""
        decoding = model.generation_config.to_diff_dict() | {"transformers_version": ""}
        if "lang_to_id" not in decoding and (prompt := self.config.get("forced_decoder_ids")):
            decoding["forced_decoder_ids"] = prompt
        return decoding | ({"language": self.language} if self.language else {})

    def _check_language(self, recogniser: "Recogniser", language: str) -> None:
        told = recogniser.language(language)
        if told is None and language != "en":
            raise SslnlError(f"{self.name} knows only English, not {language}. Give a multilingual Whisper model.")
        if told == "":
            raise SslnlError(f"{self.name} does not know {language}. Give --language one that it knows, or none.")

    def _finetuning(self) -> dict[str, Any]:
        path = self.source.file(FINETUNING) if isinstance(self.source, Checkpoint) else None
        return read_record(path) if path else {}


def has_ctc_head(config: dict[str, Any]) -> bool:
    return any(str(name).endswith("ForCTC") for name in config.get("architectures") or ())


def find_asr_model(name: str) -> AsrModel:
    if name == "mfcc" or name.startswith("untrained:"):
        raise SslnlError(_NO_HEAD.format(name))
    source = locate(name) if names_a_fairseq_file(name) else find_checkpoint(name)
    config = (source.read_json("config.json") or {}) if isinstance(source, Checkpoint) else find_model(name).config
    if not (has_ctc_head(config) or config.get("model_type") == "whisper"):
        raise SslnlError(_NO_HEAD.format(name))
    if config.get("quantization_config"):
        raise SslnlError(f"{name} is quantized. Give the original weights.")
    return AsrModel(name, source, config, adapter_languages(source, config) if isinstance(source, Checkpoint) else ())


def _loaded_again(model: AsrModel, device: str | None) -> AbstractContextManager[tuple["Recogniser", ModelRecord]]:
    """By its name, since another machine has its files elsewhere."""
    return replace(find_asr_model(model.name), language=model.language).loaded(device)


def _from_fairseq(file: Located) -> tuple[Any, Any]:
    from transformers import AutoTokenizer

    from sslnl.conversion.checkpoint import read_weights
    from sslnl.conversion.tensors import converted
    from sslnl.conversion.vocabulary import ctc_symbols, save_tokenizer

    if not (source := read_weights(file)).symbols:
        raise SslnlError(
            f"{file.name} does not hold its letters. Run `sslnl convert` with --dict, and give that folder."
        )
    with tempfile.TemporaryDirectory() as folder:
        save_tokenizer(Path(folder), ctc_symbols(source, None))
        return converted(source).model.eval(), AutoTokenizer.from_pretrained(folder)
