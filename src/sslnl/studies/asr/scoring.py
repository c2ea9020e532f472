"""One model's transcripts of a set, and their error rates."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from sslnl.core.cache import recall, remember
from sslnl.core.crew import run_shared
from sslnl.core.errors import SslnlError
from sslnl.core.files import digest
from sslnl.core.model_record import ModelRecord
from sslnl.core.results import NO_LAYER, Results, Score
from sslnl.core.wording import count
from sslnl.evaluate_metrics.error_rates import KINDS, edit_counts, error_rate
from sslnl.loaders.formats.audio import read_clip
from sslnl.loaders.text import normalise
from sslnl.studies.asr.checkpoints import AsrModel
from sslnl.studies.asr.evaluation_sets import EvaluationSet
from sslnl.studies.asr.utterances import Utterance

if TYPE_CHECKING:
    from sslnl.encoders.recognisers import Recogniser

_FORMAT_VERSION = 1  # raise it with any change to decoding


def overlap_notes(model: AsrModel, speech: EvaluationSet, *, asked_for: bool) -> list[str]:
    """What the model has heard of the set. Its own utterances are refused, unless the split was `asked_for`."""
    seen = model.utterances()
    if heard := sum(utterance.key in seen["audio"] for utterance in speech.utterances):
        text = f"was trained or validated on {heard:,} of {speech.name}'s {len(speech.utterances):,} utterances"
        if not asked_for:
            raise SslnlError(
                f"{model.name} {text}. Give --split test, with the --seed of the fine-tuning, or --split all to score "
                "them anyway."
            )
        return [f"{text}, so its error rates there are too low."]
    voices = {utterance.clip.speaker for utterance in speech.utterances} & seen["speaker_id"]
    return [f"has heard {count(len(voices), 'speaker')} of {speech.name} in training, going by speaker_id."] * bool(
        voices
    )


def transcribe(recogniser: "Recogniser", utterance: Utterance, language: str = "") -> str:
    return recogniser.transcribe(read_clip(utterance.clip, recogniser.rate), language)


def score_set(
    recogniser: "Recogniser", model: ModelRecord, speech: EvaluationSet, run: str, notes: list[str]
) -> Results:
    """Each transcript goes into the cache as it is made, so a stopped run resumes."""
    language = recogniser.language(speech.language)
    if language == "" and model.architecture == "whisper":
        notes = [*notes, f"guessed the language of each utterance of {speech.name}. Give --language to tell it."]

    def key(utterance: Utterance) -> str:
        return digest(_FORMAT_VERSION, model.id, utterance.key, language)

    def keep(utterance: Utterance, text: str) -> None:
        texts[utterance.key] = text
        remember("transcripts", key(utterance), text)

    texts = {utterance.key: recall("transcripts", key(utterance)) for utterance in speech.utterances}
    todo = sorted((u for u in speech.utterances if texts[u.key] is None), key=lambda u: -u.seconds)
    with recogniser.running() as workers:
        work, label = partial(transcribe, language=language or ""), f"Transcribing {speech.name} with {model.given_as}"
        run_shared(work, recogniser, todo, keep, label, workers=workers, size=lambda utterance: utterance.seconds)
    return _results(model, speech, [texts[utterance.key] for utterance in speech.utterances], run, notes)


def _results(model: ModelRecord, speech: EvaluationSet, heard: Sequence[str], run: str, notes: list[str]) -> Results:
    references, hypotheses, scores = [u.text for u in speech.utterances], list(map(normalise, heard)), []
    if numbered := sum(any(map(str.isdigit, set(b) - set(a))) for a, b in zip(references, hypotheses, strict=True)):
        notes = [
            *notes,
            f"wrote digits that the reference lacks in {count(numbered, 'utterance')} of {speech.name}. They "
            "count as errors.",
        ]
    for measure, task in speech.tasks.items():
        counts = edit_counts(references, hypotheses, characters=measure == "cer")
        rows = zip(speech.utterances, references, hypotheses, counts.tolist(), heard, strict=True)
        details = [
            [u.file, *(u.clip.span or (None, None)), u.clip.speaker, *pair, *own[1:], raw]
            for u, *pair, own, raw in rows
        ]
        totals = dict(zip(KINDS, counts[:, 1:].sum(axis=0).tolist(), strict=True))
        estimate = error_rate(counts, speech.speakers)
        scores.append(
            Score(model.id, task.id, run, NO_LAYER, estimate, details if measure == "wer" else [], totals, notes)
        )
    return Results(models={model.id: model}, tasks={task.id: task for task in speech.tasks.values()}, scores=scores)
