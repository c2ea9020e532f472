"""Whisper's encoder and those shaped like it: 30 s of log-mel spectrogram, two convolutions, and then blocks."""

from collections.abc import Iterator
from typing import Any

from sslnl.encoders.families.family import Config, Family, Reach, block_layers, tap_blocks, tap_output


class WhisperShaped(Family):
    extractor_name = "WhisperFeatureExtractor"
    whole_up_to = 30
    takes_batches = False  # each stretch is padded to 30 s

    def layers(self, config: Config) -> tuple[str, ...]:
        return block_layers(config.get("encoder_layers") or config["num_hidden_layers"])

    def blocks(self, model: Any) -> Any:
        return model.layers

    def hops(self, model: Any, extractor: Any) -> tuple[int, ...]:
        return (extractor.hop_length * model.conv2.stride[0],) * (2 + len(model.layers))

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        from torch.nn.functional import gelu

        yield tap_output(model.conv2, lambda output: reach(gelu(output).mT))
        yield from tap_blocks(model.layers, reach)


class Whisper(WhisperShaped):
    prefix = r"(model\.)?encoder\."
    head_name = "WhisperForConditionalGeneration"
    takes_a_language = True

    def model_class(self) -> Any:
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        return WhisperEncoder

    def transcribes(self, config: Config) -> bool:
        return True

    def encoder_in(self, model: Any) -> Any:
        return model.get_encoder()

    def recogniser(self, model: Any, extractor: Any, tokenizer: Any) -> Any:
        from sslnl.encoders.recognisers import WhisperRecogniser

        return WhisperRecogniser(model, extractor, tokenizer)
