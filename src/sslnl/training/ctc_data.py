"""The utterances that a fine-tuning trains and validates on."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from sslnl.loaders.corpora.registry import layout_of
from sslnl.studies.asr.sources import Transcribed
from sslnl.studies.asr.splits import splits_of, up_to
from sslnl.studies.asr.utterances import Utterance, checked
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest
from sslnl.util.wording import count, duration, some

MAX_SECONDS = 40  # of a training utterance
_VALIDATION_HOURS = 10


@dataclass(frozen=True)
class CtcData:
    splits: dict[str, list[tuple[str, Utterance]]]  # train and validation, each utterance with its source's name
    notes: list[str]

    def __getitem__(self, split: str) -> list[Utterance]:
        return [utterance for _, utterance in self.splits[split]]

    def digest(self) -> str:
        return digest({split: [(u.key, u.text) for u in self[split]] for split in self.splits})

    def table(self) -> pd.DataFrame:
        rows = [
            (name, split, u.file, *(u.clip.span or (0, round(u.seconds, 3))), u.clip.speaker, u.key)
            for split, utterances in self.splits.items()
            for name, u in utterances
        ]
        return pd.DataFrame(
            rows, columns=["source", "split", "file_name", "start_time", "end_time", "speaker_id", "audio"]
        )


def ctc_data(
    speech: Sequence[Transcribed], hours: float | None, language: str | None, seed: int, frames: Callable[[float], int]
) -> CtcData:
    """`hours` are for training, of each source. `frames` gives the model's frames for so many seconds."""
    data = CtcData({"train": [], "validation": []}, [])
    validated: set[str] = set()
    unfit: dict[str, Callable[[Utterance], bool]] = {
        "with more labels than frames": lambda u: _frames_needed(u.text) > frames(u.seconds),
        f"over {MAX_SECONDS} s": lambda u: u.seconds > MAX_SECONDS,
        "without words": lambda u: not u.text,
        "that validation has too": lambda u: u.key in validated,
    }
    for part in speech:
        splits, notes = splits_of(part.corpus, seed)
        limits = {"train": hours or layout_of(part.corpus).train_hours, "validation": _VALIDATION_HOURS}
        folder, kept = part.corpus.folder, {}
        for split, limit in limits.items():
            clips = up_to(splits[split], limit, seed) if limit else splits[split]
            kept[split], faults = checked(clips, folder, f"{part.name}, {split}", language or part.corpus.language)
            faults = [fault.replace(f"{folder}{os.sep}", "") for fault in faults]
            if faults:
                notes.append(f"Left out of {split}, as unusable: {count(len(faults), 'recording')}. {some(faults, 3)}")
        if (has := sum(u.seconds for u in kept["train"]) / 3600) < 0.99 * (limits["train"] or 0) - MAX_SECONDS / 3600:
            notes.append(
                f"It has {duration(has)} to train on, of the {duration(limits['train'] or 0)} that it may take."
            )
        validated.update(u.key for u in kept["validation"])
        for why, is_unfit in unfit.items():
            if out := [u.file for u in kept["train"] if is_unfit(u)]:
                notes.append(
                    f"Left out of train: {count(len(out), 'utterance')} {why} ({some(dict.fromkeys(out), 3)})."
                )
                kept["train"] = [u for u in kept["train"] if not is_unfit(u)]
        if numbered := sum(any(map(str.isdigit, u.text)) for u in kept["train"]):
            notes.append(f"With digits, which are trained on as they are written: {count(numbered, 'utterance')}.")
        data.notes.extend(f"{part.name}: {note}" for note in (*part.corpus.notes, *notes))
        for split, utterances in kept.items():
            data.splits[split] += [(part.name, utterance) for utterance in utterances]
    for split in data.splits:
        if not any(utterance.text for utterance in data[split]):
            problem = f"There is no utterance for {split}. Give a source that has a train split, or none."
            raise SslnlError("\n- ".join([problem, *data.notes]))
    return data


def _frames_needed(text: str) -> int:
    """CTC takes a frame for each label, and a blank between two that are the same."""
    return len(text) + sum(a == b for a, b in itertools.pairwise(text))
