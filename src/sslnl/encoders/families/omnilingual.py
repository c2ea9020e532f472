"""Omnilingual ASR: wav2vec2 under other names."""

from collections.abc import Iterator
from typing import Any

from sslnl.encoders.families.family import Config, Reach, tap_blocks, tap_input
from sslnl.encoders.families.wav2vec2 import Wav2Vec2


class Omnilingual(Wav2Vec2):
    config_key, prefix, fits_a_card = "audio_config", r"(model\.)?audio_tower\.", False
    extractor_name = "OmniASRFeatureExtractor"
    can_be_finetuned = False
    takes_padding = False

    def blocks(self, model: Any) -> Any:
        return model.layers

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        yield tap_input(model.subsampling.projection, reach)
        yield from tap_blocks(model.layers, reach)

    def usual_preprocessor(self, config: Config) -> tuple[Config, str]:
        return {}, "16 kHz audio and normalisation were assumed, as is usual for this architecture"

    def encoder_in(self, model: Any) -> Any:
        return model.model.audio_tower
