"""What results record of a model, and the names that tell models apart."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath

UNTRAINED = "untrained:"


@dataclass(frozen=True)
class ModelRecord:
    id: str  # a digest of the weights and of the settings that change their output
    given_as: str
    architecture: str
    layers: list[str]
    weights_digest: str | None = None
    path: str | None = None  # of a local folder
    revision: str | None = None  # the Hub commit
    untrained_seed: int | None = None
    normalised: bool | None = None
    device: str = "cpu"
    notes: list[str] = field(default_factory=list)

    @property
    def is_floor(self) -> bool:
        return self.architecture == "mfcc" or self.untrained_seed is not None


def display_names(models: Collection[ModelRecord]) -> dict[str, str]:
    """By id: the name as given, with a local path cut to the shortest ending that tells the models apart.

    Different weights under one name, such as a folder that was trained on, get the start of their id too.
    """
    endings = {model.id: _endings(model) for model in models}
    names = {}
    for model, own in endings.items():
        taken = {ending for other in endings.values() if other != own for ending in other}
        names[model] = next((ending for ending in own if ending not in taken), own[-1])
    uses = Counter(names.values())
    return {model: name if uses[name] == 1 else f"{name}#{model[:8]}" for model, name in names.items()}


def _endings(model: ModelRecord) -> list[str]:
    if model.path is None:
        return [model.given_as]
    parts, prefix = PurePath(model.path).parts, "" if model.untrained_seed is None else UNTRAINED
    return [prefix + PurePath(*parts[-n:]).as_posix() for n in range(1, len(parts) + 1)]
