"""Neural codecs: an encoder, and then codebooks that each quantise what those before have left over."""

import itertools
import math
from collections.abc import Iterator
from operator import mul
from typing import Any

from sslnl.encoders.families.family import Config, Family, Reach, tap_input, tap_output
from sslnl.encoders.layer_names import LATENT, is_codebook, units_of
from sslnl.util.errors import SslnlError


class Codec(Family):
    """The frames of layer Qk are the sum of the first k quantised vectors, and its units are the codes of the kth."""

    extractor_name = "EncodecFeatureExtractor"
    identifying = (
        "upsampling_ratios", "downsampling_ratios", "dilation_growth_rate", "use_causal_conv", "pad_mode", "normalize",
        "sliding_window",
    )  # fmt: skip
    fits_a_card, side_by_side = False, True

    def encoder_layers(self, config: Config) -> list[str]:
        """Those before `latent`, which is the quantiser's input."""
        raise NotImplementedError

    def encoder_hops(self, model: Any) -> list[int]:
        """Of those layers and of `latent`."""
        raise NotImplementedError

    def n_codebooks(self, config: Config) -> int:
        raise NotImplementedError

    def codes(self, model: Any, audio: Any) -> Any:
        """Batch x codebooks x time."""
        return model.encode(audio, return_dict=True).audio_codes

    def quantised(self, model: Any, codebook: int, codes: Any) -> Any:
        """One codebook's vectors, as batch x dimensions x time."""
        raise NotImplementedError

    def layers(self, config: Config) -> tuple[str, ...]:
        if config.get("audio_channels", 1) > 1 or config.get("chunk_length_s"):
            raise SslnlError("it takes stereo audio or overlapping chunks, and sslnl gives a model neither")
        return (*self.encoder_layers(config), LATENT, *(f"Q{k + 1}" for k in range(self.n_codebooks(config))))

    def outputs(self, config: Config) -> tuple[str, ...]:
        names = ([layer, units_of(layer)] if is_codebook(layer) else [layer] for layer in self.layers(config))
        return tuple(itertools.chain(*names))

    def n_codes(self, model: Any) -> int:
        return model.config.codebook_size

    def hops(self, model: Any, extractor: Any) -> tuple[int, ...]:
        hops = self.encoder_hops(model)
        return (*hops, *[hops[-1]] * 2 * self.n_codebooks(model.config.to_dict()))

    def run(self, model: Any, inputs: Any, n_samples: int, reach: Reach) -> None:
        total = 0
        for codebook, codes in enumerate(self.codes(model, inputs["input_values"]).unbind(1)):
            total = total + self.quantised(model, codebook, codes).mT
            reach(total)
            reach(codes)

    def usual_preprocessor(self, config: Config) -> tuple[Config, str]:
        settings: Config = {name: config[name] for name in ("sampling_rate", "hop_length") if name in config}
        return settings, "the sampling rate in its config was taken"


class Mimi(Codec):
    def encoder_layers(self, config: Config) -> list[str]:
        return ["CNN", *(f"T{i + 1}" for i in range(config["num_hidden_layers"]))]

    def encoder_hops(self, model: Any) -> list[int]:
        config = model.config
        hop = math.prod(config.upsampling_ratios)
        return [hop] * (1 + config.num_hidden_layers) + [round(config.sampling_rate / config.frame_rate)]

    def n_codebooks(self, config: Config) -> int:
        return config.get("num_quantizers", 32)

    def causal_stack(self, model: Any) -> Any:
        return getattr(model.encoder, "encoder_seanet", model.encoder) if model.config.use_causal_conv else None

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        encoder = model.encoder if hasattr(model.encoder, "downsample") else model  # it moved after transformers 5.17
        blocks = encoder.encoder_transformer.layers
        yield tap_input(blocks[0], reach)
        yield from (tap_output(block, reach) for block in blocks)
        yield _tap_convolution(encoder.downsample, reach)

    def quantised(self, model: Any, codebook: int, codes: Any) -> Any:
        part = model.quantizer.semantic_residual_vector_quantizer
        if codebook >= len(part.layers):
            part, codebook = model.quantizer.acoustic_residual_vector_quantizer, codebook - len(part.layers)
        vectors = part.layers[codebook].decode(codes)
        return part.output_proj(vectors) if part.output_proj else vectors


class Encodec(Codec):
    def encoder_layers(self, config: Config) -> list[str]:
        return [*(f"C{i + 1}" for i in range(len(config["upsampling_ratios"]))), "LSTM"]

    def encoder_hops(self, model: Any) -> list[int]:
        hops = list(itertools.accumulate(reversed(model.config.upsampling_ratios), mul))
        return [*hops, hops[-1], hops[-1]]

    def n_codebooks(self, config: Config) -> int:
        """At its highest bandwidth."""
        frame_rate = math.ceil(config["sampling_rate"] / math.prod(config["upsampling_ratios"]))
        return int(1000 * config["target_bandwidths"][-1] // (frame_rate * math.log2(config["codebook_size"])))

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        for module in model.encoder.layers:
            if hasattr(module, "lstm") or (hasattr(module, "conv") and module.conv.stride[0] > 1):
                yield _tap_convolution(module, reach)
        yield _tap_convolution(model.encoder, reach)

    def codes(self, model: Any, audio: Any) -> Any:
        return model.encode(audio, bandwidth=model.config.target_bandwidths[-1], return_dict=True).audio_codes[0]

    def quantised(self, model: Any, codebook: int, codes: Any) -> Any:
        return model.quantizer.layers[codebook].decode(codes)


class Dac(Codec):
    extractor_name = "DacFeatureExtractor"

    def encoder_layers(self, config: Config) -> list[str]:
        return [f"C{i + 1}" for i in range(len(config["downsampling_ratios"]))]

    def encoder_hops(self, model: Any) -> list[int]:
        hops = list(itertools.accumulate(model.config.downsampling_ratios, mul))
        return [*hops, hops[-1]]

    def n_codebooks(self, config: Config) -> int:
        return config["n_codebooks"]

    def min_samples(self, model: Any, extractor: Any) -> int:
        return self.encoder_hops(model)[-1]

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        return (_tap_convolution(module, reach) for module in (*model.encoder.block, model.encoder))

    def quantised(self, model: Any, codebook: int, codes: Any) -> Any:
        quantiser = model.quantizer.quantizers[codebook]
        return quantiser.out_proj(quantiser.codebook(codes).mT)


def _tap_convolution(module: Any, reach: Reach) -> Any:
    return tap_output(module, lambda output: reach(output.mT))
