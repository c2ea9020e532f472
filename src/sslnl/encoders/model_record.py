"""What results record of a model, and the names that tell models apart."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath

UNTRAINED, FEATURES = "untrained:", "features:"
EXTRACTION = "extract.json"  # in a folder that `extract` wrote
CONVERSION = "conversion.json"  # in a folder that `convert` wrote
FINETUNING, UTTERANCES = "finetune.json", "utterances.csv"  # in one that `finetune` wrote
AUDIO_DIGESTS = "audio-digests.csv"  # in a release, in place of the utterances, which name speakers and files


@dataclass(frozen=True)
class ModelRecord:
    id: str  # a digest of the weights and of the settings that change their output
    given_as: str
    architecture: str
    layers: list[str]
    weights_digest: str | None = None
    path: str | None = None  # of a local folder or file
    revision: str | None = None  # the Hub commit
    untrained_seed: int | None = None
    normalised: bool | None = None
    device: str = "cpu"
    notes: list[str] = field(default_factory=list)
    updates: int | None = None  # of a fairseq checkpoint
    run: str | None = None  # the same for checkpoints that lie side by side and share their training settings
    encoder: str | None = None  # of a model that transcribes: the id that its encoder has in `score`
    parent: str | None = None  # the id of the model that it was fine-tuned from
    parent_name: str | None = None
    language: str | None = None  # that of its adapter, or the one that Whisper was told with --language
    frame_rates: list[float] = field(default_factory=list)  # frames a second, for each layer
    frame_lead: float = 0  # seconds: frame i stands for the time from i / rate - lead on
    n_codes: int | None = None  # in each of a codec's codebooks
    precision: str = "float32"  # of its matrix products
    hears_whole_recordings: bool = False  # also where a study gives the other models a snippet alone

    @property
    def is_floor(self) -> bool:
        return self.architecture == "mfcc" or self.untrained_seed is not None


def training_runs(models: Collection[ModelRecord]) -> list[list[ModelRecord]]:
    """The checkpoints of each run that has two or more, by update count. Two at one count are no run."""
    runs = defaultdict(list)
    for model in sorted((model for model in models if model.updates is not None), key=lambda m: m.updates or 0):
        runs[model.run].append(model)
    in_order = (runs[run] for run in dict.fromkeys(model.run for model in models) if run in runs)
    return [run for run in in_order if len({model.updates for model in run}) == len(run) > 1]


def in_training_order(models: Collection[ModelRecord]) -> list[ModelRecord]:
    """Checkpoints by run and update count, in the places that checkpoints have. Other models stay where they are."""
    of_runs = [model for run in training_runs(models) for model in run]
    lone = (model for model in models if model.updates is not None and model not in of_runs)
    checkpoints = iter([*of_runs, *sorted(lone, key=lambda model: model.updates or 0)])
    return [model if model.updates is None else next(checkpoints) for model in models]


def display_names(models: Collection[ModelRecord]) -> dict[str, str]:
    """By id: the name as given, with a local path cut to the shortest ending that tells the models apart.

    One that stands here for several languages or precisions gets each after its name. Different weights under one
    name, such as a folder that was trained on, get the start of their id too.
    """
    endings = {model.id: _endings(model) for model in models}
    names = {}
    for model, candidates in endings.items():
        taken = {ending for other in endings.values() if other != candidates for ending in other}
        names[model] = next((ending for ending in candidates if ending not in taken), candidates[-1])
    for variant in (lambda m: m.language, lambda m: "" if m.precision == "float32" else m.precision):
        variants = defaultdict(set)
        for record in models:
            variants[names[record.id], bool(record.encoder)].add(variant(record))
        for record in models:
            if variant(record) and len(variants[names[record.id], bool(record.encoder)]) > 1:
                names[record.id] += f" ({variant(record)})"
    # A model that transcribes may share its name with its own encoder.
    uses = Counter(
        names[model.id]
        for model in models
        if not any(m.encoder == model.id for m in models if names[m.id] == names[model.id])
    )
    return {model: name if uses[name] == 1 else f"{name}#{model[:8]}" for model, name in names.items()}


def _endings(model: ModelRecord) -> list[str]:
    if model.path is None:
        return [model.given_as]
    parts = PurePath(model.path).parts
    prefix = next((prefix for prefix in (UNTRAINED, FEATURES) if model.given_as.startswith(prefix)), "")
    return [prefix + PurePath(*parts[-n:]).as_posix() for n in range(1, len(parts) + 1)]
