"""wav2vec2 and its relatives: convolutions over the waveform, and then blocks."""

from collections.abc import Iterator, Sequence
from typing import Any

from sslnl.encoders.families.family import Config, Family, Reach, block_layers, tap_blocks, tap_input


class Wav2Vec2(Family):
    extractor_name = "Wav2Vec2FeatureExtractor"
    can_be_finetuned = True
    takes_padding = True

    def layers(self, config: Config) -> tuple[str, ...]:
        return block_layers(config["num_hidden_layers"])

    def blocks(self, model: Any) -> Any:
        return model.encoder.layers

    def hops(self, model: Any, extractor: Any) -> tuple[int, ...]:
        hop, _ = hop_and_field(model.config.conv_kernel, model.config.conv_stride)
        return (hop,) * (2 + len(self.blocks(model)))

    def min_samples(self, model: Any, extractor: Any) -> int:
        return hop_and_field(model.config.conv_kernel, model.config.conv_stride)[1]

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        yield tap_input(model.feature_projection.projection, reach)
        yield from tap_blocks(model.encoder.layers, reach)

    def run_padded(self, model: Any, inputs: Sequence[Any]) -> None:
        from sslnl.encoders.families.padding import run_padded  # brings in torch

        hop, field = hop_and_field(model.config.conv_kernel, model.config.conv_stride)
        waveforms = [one["input_values"][0] for one in inputs]
        run_padded(model, waveforms, [(len(waveform) - field) // hop + 1 for waveform in waveforms])

    def usual_preprocessor(self, config: Config) -> tuple[Config, str]:
        """fairseq's recipes normalise the audio unless the first convolution has a group norm, which does that."""
        normalise = self.model_type == "data2vec-audio" or config.get("feat_extract_norm") == "layer"
        how = "normalisation" if normalise else "no normalisation"
        return {"do_normalize": normalise}, f"16 kHz audio and {how} were assumed, as is usual for this architecture"


def hop_and_field(kernels: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """For a stack of convolutions, the samples between frames and the samples that one frame sees."""
    hop, field = 1, 1
    for kernel, stride in zip(kernels, strides, strict=True):
        hop, field = hop * stride, field + (kernel - 1) * hop
    return hop, field
