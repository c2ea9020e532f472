"""Train, validation and test: a source's own, or else made by speaker."""

from collections import defaultdict
from collections.abc import Sequence

from sslnl.loaders.corpora.registry import layout_of
from sslnl.loaders.formats.audio import stated_lengths
from sslnl.loaders.speech import Clip, Corpus
from sslnl.loaders.splits import SPLITS, split_roles
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest
from sslnl.util.wording import count, some

_HELD_OUT_HOURS, _HELD_OUT_SHARE = 10, 10 / 98
_MEASURED_AT_ONCE = 20_000  # clips

Splits = dict[str, list[Clip]]


def default_split(corpus: Corpus) -> str:
    """The test split if there is one, and otherwise all, unless that would put training rows among others."""
    roles = set(split_roles((clip.split for clip in corpus.clips), corpus.folder).values()) - {""}
    if layout_of(corpus).makes_test_split or "test" in roles:
        return "test"
    if len(roles) > 1:
        raise SslnlError(
            f"{corpus.folder} has a train and a validation split, but no test split. Choose with --split validation."
        )
    return "all"


def splits_of(corpus: Corpus, seed: int) -> tuple[Splits, list[str]]:
    """With notes. A source that has splits but none for validation gives some of its training speakers for it."""
    roles = split_roles((clip.split for clip in corpus.clips), corpus.folder)
    splits: Splits = defaultdict(list)
    for clip in corpus.clips:
        splits[roles[clip.split]].append(clip)
    others = splits.pop("", [])
    if not splits:
        return _made(others, ("test", "validation"), seed)
    notes = []
    if others and "train" not in splits:
        held = {clip.speaker for clips in splits.values() for clip in clips} - {""}
        splits["train"] = [clip for clip in others if clip.speaker not in held]
        notes.append("It has no train split, so that is the clips of the speakers who are in no other.")
    elif others:
        notes.append(f"Left out, as they are in none of its splits: {count(len(others), 'clip')}.")
    if splits["train"] and not splits["validation"]:
        made, how = _made(splits["train"], ("validation",), seed)
        splits, notes = splits | made, notes + how
    return {name: splits[name] for name in SPLITS}, notes


def up_to(clips: Sequence[Clip], hours: float, seed: int) -> list[Clip]:
    """A seeded sample of at most these hours, in the old order."""
    room, kept = hours * 3600, set()
    shuffled = sorted(clips, key=lambda clip: digest(seed, clip.name))
    batches = (shuffled[start : start + _MEASURED_AT_ONCE] for start in range(0, len(shuffled), _MEASURED_AT_ONCE))
    for clip, seconds in (pair for batch in batches for pair in zip(batch, stated_lengths(batch), strict=True)):
        if (room := room - seconds) < 0:
            break
        kept.add(clip.name)
    return [clip for clip in clips if clip.name in kept]


def _made(clips: Sequence[Clip], held_out: Sequence[str], seed: int) -> tuple[Splits, list[str]]:
    """A tenth, or at most 10 hours, for each of the `held_out`, in whole speakers where there are enough."""
    recordings = [clip.path.name if clip.span else clip.name for clip in clips]
    keys = {
        "speaker": [clip.speaker or recording for clip, recording in zip(clips, recordings, strict=True)],
        "recording": recordings,
        "utterance": [clip.name for clip in clips],
    }
    if not any(clip.speaker for clip in clips):
        del keys["speaker"]
    unit = next((unit for unit, values in keys.items() if len(set(values)) > 2), "utterance")
    if len(clips) <= len(held_out):
        raise SslnlError(
            f"{count(len(clips), 'utterance')} cannot be split into train and {some(held_out)}. Give more."
        )
    seconds: dict[str, float] = defaultdict(float)
    for key, length in zip(keys[unit], stated_lengths(clips), strict=True):
        seconds[key] += length
    wanted = min(_HELD_OUT_HOURS * 3600, _HELD_OUT_SHARE * sum(seconds.values()))
    waiting, side = sorted(seconds, key=lambda key: digest(seed, key)), {}
    for name in held_out:
        room = wanted
        for key in waiting:
            if seconds[key] < 2 * room:  # it brings the split nearer to its size
                side[key], room = name, room - seconds[key]
        if name not in side.values():
            side[min(waiting, key=seconds.__getitem__)] = name
        waiting = [key for key in waiting if key not in side]
    splits: Splits = {name: [] for name in ("train", *held_out)}
    for key, clip in zip(keys[unit], clips, strict=True):
        splits[side.get(key, "train")].append(clip)
    note = f"The {' and '.join(held_out)} {'splits were' if len(held_out) > 1 else 'split was'} made by {unit}"
    caveat = "" if unit == "speaker" else " Its speakers are too few or not known, so a voice may be in several splits."
    return splits, [f"{note}, with seed {seed}.{caveat}"]
