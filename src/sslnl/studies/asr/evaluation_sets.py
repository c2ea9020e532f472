"""What `wer` scores the models on."""

from dataclasses import dataclass
from typing import NamedTuple

from sslnl.loaders.speech import Clip
from sslnl.loaders.spelling import lower_case
from sslnl.loaders.splits import SPLITS, split_role, split_roles
from sslnl.loaders.text import NORMALISER, has_words
from sslnl.results.records import Origin, Skipped, TaskRecord
from sslnl.studies.asr.sources import Transcribed
from sslnl.studies.asr.splits import default_split, splits_of
from sslnl.studies.asr.utterances import Utterance, checked
from sslnl.util.errors import SslnlError, abridged, refuse
from sslnl.util.files import digest
from sslnl.util.wording import count, some

NO_WORDS = "its script has no spaces between words, so a word error rate would count whole sentences; see the CER"


class WerConditions(NamedTuple):
    split: str
    normaliser: str


@dataclass(frozen=True)
class EvaluationSet:
    name: str
    split: str
    language: str
    utterances: list[Utterance]
    speakers: list[str]  # what intervals are over, for each utterance
    tasks: dict[str, TaskRecord]  # by measure
    skipped: list[Skipped]


def evaluation_set(speech: Transcribed, split: str | None, language: str | None, seed: int) -> EvaluationSet:
    """By default the test split if there is one, and otherwise all. Audio that cannot be used is refused."""
    source, split = speech.corpus, split or default_split(speech.corpus)
    language = language or source.language
    clips, notes, is_made = _clips_of(speech, split, seed)
    # What is not there cannot be left out of a test set in silence. A split that is made is of what is there.
    absent = [] if is_made else [clip for clip in source.missing if _is_in(clip, split)]
    faults = [f"{speech.name} lists {clip.name}, which is not there. Add it, or remove its row." for clip in absent]
    refuse(abridged(faults), speech.name)
    utterances, faults = checked(clips, source.folder, speech.name, language)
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
    rows = sorted((u.key, u.text, who, *u.choices) for u, who in zip(utterances, speakers, strict=True))
    digests, origin = {"utterances": digest(rows)}, Origin.of(speech.location)
    options = {"casing": "Turkish" if lower_case("I", language) == "ı" else "usual"}
    if is_made:
        options["seed"] = str(seed)
    skipped = []
    if not has_words(u.text for u in utterances):
        skipped.append(Skipped(speech.name, "wer", NO_WORDS, origin=origin.key))
    counts = {"utterances": len(utterances), "words": words, "seconds": round(sum(u.seconds for u in utterances))}
    conditions = WerConditions(split, NORMALISER)._asdict()
    tasks = {
        measure: TaskRecord(
            id=digest(speech.name, measure, conditions, digests),
            subset=speech.name,
            measure=measure,
            data=speech.name,
            synthetic=source.synthetic,
            digests=digests,
            sources={},
            counts=counts,
            unit="recording" if unknown == len(utterances) else "speaker",
            notes=notes,
            study="wer",
            conditions=conditions,
            origin=origin,
            options=options,
        )
        for measure in (("cer",) if skipped else ("wer", "cer"))
    }
    return EvaluationSet(speech.name, split, language, utterances, speakers, tasks, skipped)


def _clips_of(speech: Transcribed, split: str, seed: int) -> tuple[list[Clip], list[str], bool]:
    """With notes, and whether the split had to be made. `split` is all, a role, or one of the source's own names."""
    source, notes = speech.corpus, list(speech.corpus.notes)
    clips, is_made = [clip for clip in source.clips if _is_in(clip, split)], False
    if split in SPLITS:
        split_roles((clip.split for clip in source.clips), source.folder)
        if split == "train" or not clips:
            splits, how = splits_of(source, seed)
            clips, notes, is_made = splits.get(split, []), notes + how, splits.get(split) != clips
    if not clips:
        raise SslnlError(f"{speech.name} has no {split} split. Choose train, validation, test or all with --split.")
    if split in SPLITS and len(names := sorted({clip.split for clip in clips})) > 1:
        notes.append(f"Its splits {some(names)} are scored together. Give --split one of them to score it alone.")
    return clips, notes, is_made


def _is_in(clip: Clip, split: str) -> bool:
    return split in ("all", clip.split, split_role(clip.split))
