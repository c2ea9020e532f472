"""Whisper: a log-mel spectrogram that is padded to 30 s, two convolutions, and then blocks."""

from collections.abc import Iterator
from typing import Any, ClassVar

from sslnl.encoders.families.family import Config, Family, Reach, block_layers, tap_blocks


class Whisper(Family):
    extractor_name = "WhisperFeatureExtractor"
    whole_up_to = 30
    takes_batches = False  # each stretch is padded to 30 s
    load_options: ClassVar[dict[str, Any]] = {"key_mapping": {r"^(model\.)?encoder\.": ""}}
    head_name = "WhisperForConditionalGeneration"
    takes_a_language = True

    def model_class(self) -> Any:
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        return WhisperEncoder

    def layers(self, config: Config) -> tuple[str, ...]:
        return block_layers(config["encoder_layers"])

    def hops(self, model: Any, extractor: Any) -> tuple[int, ...]:
        return (extractor.hop_length * model.conv2.stride[0],) * (2 + len(model.layers))

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        from torch.nn.functional import gelu

        yield model.conv2.register_forward_hook(lambda _, __, out: reach(gelu(out).mT))
        yield from tap_blocks(model.layers, reach)

    def transcribes(self, config: Config) -> bool:
        return True

    def encoder_in(self, model: Any) -> Any:
        return model.get_encoder()

    def recogniser(self, model: Any, extractor: Any, tokenizer: Any) -> Any:
        from sslnl.encoders.recognisers import WhisperRecogniser

        return WhisperRecogniser(model, extractor, tokenizer)
