"""What a model family says of itself. The defaults are those of a CTC model whose layers sslnl cannot tap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

Config = dict[str, Any]
Reach = Callable[[Any], None]  # takes the next output, as batch x time x dimensions, or batch x time for units


@dataclass(frozen=True)
class Family:
    model_type: str  # as in config.json
    class_name: str = ""  # of the bare encoder, in transformers
    attention: str = "eager"  # named here, a config cannot name a kernel to download and run
    part_of: tuple[str, ...] = ()  # the model types that hold it, with its settings under `config_key`

    config_key: ClassVar[str] = ""
    prefix: ClassVar[str] = ""  # a pattern for what its tensors' names start with in a larger model
    extractor_name: ClassVar[str] = ""
    identifying: ClassVar[tuple[str, ...]] = ()  # further settings that change its frames but not its tensors
    whole_up_to: ClassVar[float] = 60  # seconds; a longer recording goes through in windows
    takes_batches: ClassVar[bool] = True
    takes_padding: ClassVar[bool] = False  # it has `run_padded`
    takes_a_mask: ClassVar[bool] = False
    head_name: ClassVar[str] = "AutoModelForCTC"
    can_be_finetuned: ClassVar[bool] = False  # with CTC
    takes_a_language: ClassVar[bool] = False  # when it transcribes
    fits_a_card: ClassVar[bool] = True  # a card describes a Transformer encoder that `AutoModel` loads

    def model_class(self) -> Any:
        import transformers  # takes seconds

        return getattr(transformers, self.class_name)

    @property
    def side_by_side(self) -> bool:
        """Whether each core may take a recording.

        Eager attention holds a frames x frames matrix per head, and conformers rewrite a shared position table.
        """
        return self.attention == "sdpa"

    def encoder_config(self, config: Config) -> Config:
        return config[self.config_key] if config.get("model_type") in self.part_of else config

    def layers(self, config: Config) -> tuple[str, ...]:
        """From the input on. Raises KeyError or TypeError where the config does not tell."""
        return ()

    def outputs(self, config: Config) -> tuple[str, ...]:
        """Its layers, each followed by its units if it has any."""
        return self.layers(config)

    def n_codes(self, model: Any) -> int | None:
        """In each of its codebooks."""
        return None

    def blocks(self, model: Any) -> Any:
        """Its Transformer or conformer blocks."""
        return ()

    def causal_stack(self, model: Any) -> Any:
        """A module whose `layers` are causal convolutions with no tap among them. A CPU takes those in chunks."""
        return None

    def hops(self, model: Any, extractor: Any) -> tuple[int, ...]:
        """Samples a frame, for each output."""
        return ()

    def lead(self, model: Any, extractor: Any) -> int:
        """By how many samples frame i stands for a stretch that starts before sample i x hop."""
        return 0

    def min_samples(self, model: Any, extractor: Any) -> int:
        """The fewest that give a frame."""
        return 1

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        """Register hooks that hand each layer to `reach` in turn, and yield their handles."""
        return iter(())

    def run(self, model: Any, inputs: Any, n_samples: int, reach: Reach) -> None:
        """The forward pass, on what the feature extractor gave. It hands `reach` the outputs that no hook does."""
        model(**inputs)

    def run_padded(self, model: Any, inputs: Sequence[Any]) -> None:
        """One pass over what the feature extractor gave for stretches of unequal lengths. It changes no frame."""
        raise NotImplementedError

    def usual_preprocessor(self, config: Config) -> tuple[Config, str]:
        """For a checkpoint without one: its settings, and what to say was assumed."""
        return {"feature_size": config.get("num_mel_bins", 80)}, "16 kHz audio and the usual features were assumed"

    def transcribes(self, config: Config) -> bool:
        return any(str(name).endswith("ForCTC") for name in config.get("architectures") or ())

    def encoder_in(self, model: Any) -> Any:
        """Of a model with its head."""
        return model.base_model

    def recogniser(self, model: Any, extractor: Any, tokenizer: Any) -> Any:
        from sslnl.encoders.recognisers import CtcRecogniser  # brings in torch

        return CtcRecogniser(model, extractor, tokenizer)


def block_layers(n_blocks: int) -> tuple[str, ...]:
    if n_blocks < 1:
        raise KeyError(n_blocks)
    return ("CNN", "embeds", *(f"T{i}" for i in range(1, n_blocks + 1)))


def tap_blocks(blocks: Any, reach: Reach) -> Iterator[Any]:
    """The input of the first block, and each block's output."""
    yield tap_input(blocks[0], reach)
    yield from (tap_output(block, reach) for block in blocks)


def tap_input(module: Any, reach: Reach) -> Any:
    return module.register_forward_pre_hook(lambda _, args: reach(args[0]))


def tap_output(module: Any, reach: Reach) -> Any:
    return module.register_forward_hook(lambda _, __, output: reach(hidden_states(output)))


def hidden_states(output: Any) -> Any:
    """Of a block, which may give its attention weights too."""
    return output[0] if isinstance(output, tuple) else output
