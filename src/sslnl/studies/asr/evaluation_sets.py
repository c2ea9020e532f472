"""What `wer` scores the models on."""

from dataclasses import dataclass

from sslnl.core.errors import SslnlError, abridged, refuse
from sslnl.core.files import digest
from sslnl.core.results import TaskRecord
from sslnl.core.wording import count
from sslnl.loaders.languages import language_code
from sslnl.loaders.text import NORMALISER
from sslnl.studies.asr.sources import Transcribed
from sslnl.studies.asr.splits import has_test_split, split_name, splits_of
from sslnl.studies.asr.utterances import Utterance, checked

MEASURES = ("wer", "cer")


@dataclass(frozen=True)
class EvaluationSet:
    name: str
    split: str
    language: str
    utterances: list[Utterance]
    speakers: list[str]  # what intervals are over, for each utterance
    tasks: dict[str, TaskRecord]  # by measure


def evaluation_set(speech: Transcribed, split: str | None, language: str | None, seed: int) -> EvaluationSet:
    """By default the test split if there is one, and otherwise all. Audio that cannot be used is refused."""
    source, notes = speech.source, list(speech.source.notes)
    split = split or ("test" if has_test_split(source) else "all")
    if split == "all":
        clips = source.clips
    elif not (clips := [c for c in source.clips if (split_name(c.split) or c.split) == split and split != "train"]):
        splits, how = splits_of(source, seed)
        clips, notes = splits.get(split, []), notes + how
    if not clips:
        raise SslnlError(f"{speech.name} has no {split} split. Choose train, validation, test or all with --split.")
    utterances, faults = checked(clips, source.folder, speech.name)
    refuse(abridged(faults), speech.name)
    if not (words := sum(len(utterance.text.split()) for utterance in utterances)):
        raise SslnlError(f"The {split} split of {speech.name} has no words to count errors against. Choose another.")

    speakers = [utterance.clip.speaker or utterance.file for utterance in utterances]
    if unknown := sum(not utterance.clip.speaker for utterance in utterances):
        notes.append(
            f"For {count(unknown, 'utterance')} the speaker is not known, so the recording stands in. The intervals "
            "are too narrow if someone speaks in several."
        )
    if empty := sum(not utterance.text for utterance in utterances):
        notes.append(
            f"With no words in the reference: {count(empty, 'utterance')}. Any word heard there is an insertion."
        )
    if numbered := sum(any(map(str.isdigit, utterance.text)) for utterance in utterances):
        notes.append(f"With digits in the reference, which are not spelt out: {count(numbered, 'utterance')}.")
    digests = {"utterances": digest(sorted((u.key, u.text, who) for u, who in zip(utterances, speakers, strict=True)))}
    conditions = {"split": split, "normaliser": NORMALISER}
    tasks = {
        measure: TaskRecord(
            id=digest(speech.name, measure, conditions, digests),
            subset=speech.name,
            measure=measure,
            data=speech.name,
            synthetic=source.synthetic,
            digests=digests,
            sources={},
            counts={
                "utterances": len(utterances),
                "words": words,
                "seconds": round(sum(u.seconds for u in utterances)),
            },
            unit="recording" if unknown == len(utterances) else "speaker",
            notes=notes,
            study="wer",
            conditions=conditions,
        )
        for measure in MEASURES
    }
    return EvaluationSet(speech.name, split, language_code(language or source.language), utterances, speakers, tasks)
