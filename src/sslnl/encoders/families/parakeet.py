"""Parakeet: a log-mel spectrogram, convolutions that subsample it, and then conformer blocks."""

from collections.abc import Iterator
from typing import Any

from sslnl.encoders.families.family import Config, Family, Reach, block_layers, tap_blocks, tap_input


class Parakeet(Family):
    config_key, prefix, fits_a_card = "encoder_config", r"encoder\.", False
    extractor_name = "ParakeetFeatureExtractor"
    identifying = ("scale_input", "preemphasis", "win_length")
    takes_a_mask = True

    def layers(self, config: Config) -> tuple[str, ...]:
        return block_layers(config["num_hidden_layers"])

    def blocks(self, model: Any) -> Any:
        return model.layers

    def hops(self, model: Any, extractor: Any) -> tuple[int, ...]:
        return (extractor.hop_length * model.config.subsampling_factor,) * (2 + len(model.layers))

    def lead(self, model: Any, extractor: Any) -> int:
        """Its frame i is centred on sample i x hop."""
        return self.hops(model, extractor)[0] // 2

    def min_samples(self, model: Any, extractor: Any) -> int:
        """The features are normalised, which takes two frames of them."""
        return 2 * extractor.hop_length

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        yield tap_input(model.subsampling.linear, reach)
        yield from tap_blocks(model.layers, reach)

    def run(self, model: Any, inputs: Any, n_samples: int, reach: Reach) -> None:
        """The extractor ends on a masked frame, which could become a frame of the model that has heard nothing."""
        model(inputs["input_features"][:, : int(inputs["attention_mask"][0].sum())])

    def encoder_in(self, model: Any) -> Any:
        return model.encoder
