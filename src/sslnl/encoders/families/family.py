"""What a model family says of itself. The defaults are those of a CTC model whose layers sslnl cannot tap."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

Config = dict[str, Any]
Reach = Callable[[Any], None]  # takes the next layer, as batch x time x dimensions


@dataclass(frozen=True)
class Family:
    model_type: str  # as in config.json
    class_name: str = ""  # of the bare encoder, in transformers
    attention: str = "eager"  # named here, a config cannot name a kernel to download and run

    extractor_name: ClassVar[str] = ""
    whole_up_to: ClassVar[float] = 60  # seconds; a longer recording goes through in windows
    takes_batches: ClassVar[bool] = True
    takes_a_mask: ClassVar[bool] = False
    load_options: ClassVar[dict[str, Any]] = {}  # for the bare encoder's `from_pretrained`
    head_name: ClassVar[str] = "AutoModelForCTC"
    can_be_finetuned: ClassVar[bool] = False  # with CTC
    takes_a_language: ClassVar[bool] = False  # when it transcribes

    def model_class(self) -> Any:
        import transformers  # takes seconds

        return getattr(transformers, self.class_name)

    def layers(self, config: Config) -> tuple[str, ...]:
        """From the input on. Raises KeyError or TypeError where the config does not tell."""
        return ()

    def hops(self, model: Any, extractor: Any) -> tuple[int, ...]:
        """Samples a frame, for each layer."""
        return ()

    def min_samples(self, model: Any, extractor: Any) -> int:
        """The fewest that give a frame."""
        return 1

    def taps(self, model: Any, reach: Reach) -> Iterator[Any]:
        """Register hooks that hand each layer to `reach` in turn, and yield their handles."""
        return iter(())

    def usual_preprocessor(self, config: Config) -> tuple[Config, str]:
        """For a checkpoint without one: its settings, and words for the note on them."""
        return {"feature_size": config.get("num_mel_bins", 80)}, "the usual features were assumed"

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
    yield blocks[0].register_forward_pre_hook(lambda _, args: reach(args[0]))
    for block in blocks:
        yield block.register_forward_hook(lambda _, __, out: reach(out[0] if isinstance(out, tuple) else out))
