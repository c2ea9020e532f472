"""Audio to text, greedily and an utterance at a time, so that no transcript depends on another."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import transformers
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

from sslnl.encoders.inference import one_pass, series_of_passes
from sslnl.encoders.pooling import WINDOW_SECONDS
from sslnl.encoders.protocol import Samples
from sslnl.encoders.weights import quietly
from sslnl.loaders.languages import iso_codes
from sslnl.loaders.text import UNKNOWN
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest

_WHOLE_UP_TO = 60  # seconds
_CONTEXT_SECONDS = 5
_PLAIN = (str, int, float, bool)
_ENGLISH_ONLY_SYMBOLS = 51_864  # the vocabulary of Whisper's .en models
_WHISPERS_CODES = {"jv": "jw", "nb": "no", "fil": "tl", "cmn": "zh"}  # ISO's -> its own
_MIN_SECONDS = 0.1  # shorter audio is padded, or the convolutions would give no frame


class CtcRecogniser:
    key = ""  # a digest of all that shapes its transcripts
    layers, cached = (), True

    def __init__(self, model: Any, extractor: Any, tokenizer: Any) -> None:
        self.model, self.extractor, self.tokenizer, self.rate = model, extractor, tokenizer, extractor.sampling_rate

    def running(self, *, alone: bool = False) -> AbstractContextManager[int]:
        return series_of_passes(
            self.model.device, side_by_side=self.model.config._attn_implementation != "eager" and not alone
        )

    def language(self, name: str) -> str | None:
        """The language as the model is told it: empty where it does not know that one, and None where it takes none."""
        return None

    def decoding(self, config: dict[str, Any], language: str | None) -> dict[str, Any] | None:
        """What makes two models with the same weights and vocabulary two models."""
        return None

    def check_language(self, name: str, language: str) -> None:
        """Stop where the model cannot be told this language."""

    def settings(self) -> str:
        """A digest of all that shapes a transcript, beside the weights and the vocabulary."""
        tokenizer = {name: value for name, value in self.tokenizer.init_kwargs.items() if isinstance(value, _PLAIN)}
        parts = [self.model.config, self.extractor, getattr(self.model, "generation_config", None)]
        settings = [tokenizer, self.tokenizer.special_tokens_map, *(part.to_dict() for part in parts if part)]
        portable = [
            {name: value for name, value in part.items() if not name.endswith(("_path", "_file"))} for part in settings
        ]
        kind = type(self.tokenizer).__name__, self.model.device.type, str(self.model.dtype), transformers.__version__
        return digest(json.dumps(portable, default=str, sort_keys=True), kind)

    def transcribe(self, audio: Samples, language: str = "") -> str:
        """Long audio goes in windows of 30 s, of which the 5 s next to another window only give context."""
        if len(audio) <= _WHOLE_UP_TO * self.rate:
            symbols = self._symbols(audio)
        else:
            symbols, context = [], _CONTEXT_SECONDS * self.rate
            step = WINDOW_SECONDS * self.rate - 2 * context
            for start in range(0, len(audio), step):
                first = max(0, start - context)
                heard = self._symbols(window := audio[first : start + step + context])
                hop = 16 * round(len(window) / (len(heard) + 0.5) / 16)  # hops are multiples of 16 samples
                symbols += heard[round((start - first) / hop) : round((start + step - first) / hop)]
        text = self.tokenizer.decode(symbols, clean_up_tokenization_spaces=False)
        for token in self.tokenizer.all_special_tokens:
            if token.strip() and token != getattr(self.tokenizer, "word_delimiter_token", None):
                text = text.replace(token, UNKNOWN if token == self.tokenizer.unk_token else "")
        return text

    def _symbols(self, audio: Samples) -> list[int]:
        if len(audio) < 400 or self.model.main_input_name != "input_values":
            audio = np.pad(audio, (0, max(0, int(_MIN_SECONDS * self.rate) - len(audio))))
        inputs = self.extractor(audio, sampling_rate=self.rate, return_tensors="pt").to(self.model.device)
        if "input_values" in inputs:  # nothing is padded
            inputs.pop("attention_mask", None)
        with one_pass():
            logits = self.model(**inputs).logits[0]
        _check_finite(logits)
        return logits.argmax(dim=-1).tolist()


class WhisperRecogniser(CtcRecogniser):
    def __init__(self, model: Any, extractor: Any, tokenizer: Any) -> None:
        super().__init__(model, extractor, tokenizer)
        self._as_saved = model.generation_config.to_diff_dict() | {"transformers_version": ""}
        model.proj_out.register_forward_hook(lambda _, __, logits: _check_finite(logits))
        settings, symbols = model.generation_config, tokenizer.get_vocab()
        # Early checkpoints have no generation config. Their tokenizers have the tokens that it would list.
        self._lists_languages = bool(getattr(settings, "lang_to_id", None))
        if not self._lists_languages:
            settings.lang_to_id = {
                f"<|{code}|>": symbols[f"<|{code}|>"] for code in LANGUAGES if f"<|{code}|>" in symbols
            }
        if not getattr(settings, "task_to_id", None) and "<|transcribe|>" in symbols:
            settings.task_to_id = {"transcribe": symbols["<|transcribe|>"]}
        if not hasattr(settings, "no_timestamps_token_id") and "<|notimestamps|>" in symbols:
            settings.no_timestamps_token_id = symbols["<|notimestamps|>"]
        usually = model.config.vocab_size != _ENGLISH_ONLY_SYMBOLS
        self.is_multilingual = bool(settings.lang_to_id and getattr(settings, "is_multilingual", usually))
        if not self.is_multilingual:
            del settings.lang_to_id

    @contextmanager
    def running(self, *, alone: bool = False) -> Iterator[int]:
        with quietly(), series_of_passes(self.model.device, side_by_side=not alone) as workers:
            yield workers

    def language(self, name: str) -> str | None:
        if not self.is_multilingual:
            return None
        spellings = (TO_LANGUAGE_CODE.get(name.lower(), ""), name.lower().partition("-")[0])
        codes = (_WHISPERS_CODES.get(code, code) for code in (*spellings, *iso_codes(name)))
        return next((code for code in codes if f"<|{code}|>" in self.model.generation_config.lang_to_id), "")

    def decoding(self, config: dict[str, Any], language: str | None) -> dict[str, Any]:
        decoding = dict(self._as_saved)
        if "lang_to_id" not in decoding and (prompt := config.get("forced_decoder_ids")):
            decoding["forced_decoder_ids"] = prompt
        return decoding | ({"language": language} if language else {})

    def check_language(self, name: str, language: str) -> None:
        told = self.language(language)
        if told is None and language != "en":
            raise SslnlError(f"{name} knows only English, not {language}. Give a multilingual Whisper model.")
        if told == "":
            raise SslnlError(f"{name} does not know {language}. Give --language one that it knows, or none.")

    def transcribe(self, audio: Samples, language: str = "") -> str:
        """Over 30 s, each window starts at the last time that the one before gave."""
        long = len(audio) > WINDOW_SECONDS * self.rate
        how = {"truncation": False, "padding": "longest"} if long else {}
        inputs = self.extractor(audio, sampling_rate=self.rate, return_tensors="pt", return_attention_mask=True, **how)
        told = {}  # without a task, an early checkpoint follows the prompt in its config
        if self.is_multilingual and (language or self._lists_languages):
            told = {"task": "transcribe", "language": language or None}
        with one_pass():
            tokens = self.model.generate(
                **inputs.to(self.model.device), num_beams=1, temperature=0.0, return_timestamps=long, **told
            )
        return self.tokenizer.decode(tokens[0], skip_special_tokens=True).strip()


def _check_finite(logits: Any) -> None:
    if not logits.isfinite().all():
        raise SslnlError("The model gives NaN: its weights have diverged. Train with a lower --learning-rate.")


Recogniser = CtcRecogniser
