"""One model's transcripts of a set, and their error rates."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sslnl.encoders import runner
from sslnl.encoders.finetuning import heard_in_training
from sslnl.encoders.model_record import ModelRecord
from sslnl.encoders.store import Store
from sslnl.evaluate_metrics.error_rates import KINDS, edit_counts, error_rate, nearest_wording
from sslnl.loaders.formats.audio import read_clip
from sslnl.loaders.formats.stm import OPTIONAL
from sslnl.loaders.kept_audio import decoded_once
from sslnl.loaders.speakers import speaker_key
from sslnl.loaders.text import normalise
from sslnl.models import Model
from sslnl.results.records import NO_LAYER, Results, Score
from sslnl.studies.asr.evaluation_sets import EvaluationSet
from sslnl.studies.asr.utterances import Utterance
from sslnl.util.cache import cache_path, remembered
from sslnl.util.errors import SslnlError
from sslnl.util.files import digest
from sslnl.util.wording import count

if TYPE_CHECKING:
    from sslnl.encoders.recognisers import Recogniser

_FORMAT_VERSION = 2  # raise it with any change to decoding


def overlap_notes(model: Model, speech: EvaluationSet, *, asked_for: bool) -> list[str]:
    """What the model has heard of the set. Its own utterances are refused, unless the split was `asked_for`."""
    audio, speakers = heard_in_training(model.checkpoint)
    if heard := sum(utterance.key in audio for utterance in speech.utterances):
        text = f"was trained or validated on {heard:,} of {speech.name}'s {len(speech.utterances):,} utterances"
        if not asked_for:
            remedy = "Remove any copies, and give" if speech.split == "test" else "Give --split test, with"
            raise SslnlError(
                f"{model.name} {text}. {remedy} the --seed of the fine-tuning, or --split all to score them anyway."
            )
        return [f"{text}, so its error rates there are too low."]
    if voices := {speaker_key(utterance.clip.speaker) for utterance in speech.utterances} & speakers:
        return [f"has heard {count(len(voices), 'speaker')} of {speech.name} in training, going by speaker_id."]
    return []


def transcribe(recogniser: Recogniser, passes: Executor, utterance: Utterance, language: str = "") -> str:
    audio = decoded_once((utterance.key, recogniser.rate), partial(read_clip, utterance.clip, recogniser.rate))
    return passes.submit(recogniser.transcribe, audio, language).result()


def score_set(speech: EvaluationSet, notes: list[str], recogniser: Recogniser, model: ModelRecord, run: str) -> Results:
    """Each transcript goes into the cache as it is made, so a stopped run resumes."""
    # The recogniser may not be loaded yet, and need not be if all is in the cache.
    language = remembered(
        "models", digest(recogniser.key, speech.language), lambda: recogniser.language(speech.language)
    )
    if language == "":
        notes = [*notes, f"guessed the language of {speech.name}, or took the one in its config. Give --language."]

    folder = cache_path("transcripts", digest(_FORMAT_VERSION, recogniser.key, language)[:32])
    keys = [utterance.key for utterance in speech.utterances]
    store = Store(folder, [key.encode() for key in keys], ["text"], set(keys))

    def keep(utterance: Utterance, text: str) -> None:
        store.put(utterance.key, [utterance.key.encode()], {"text": [np.frombuffer(text.encode(), np.uint8)]})

    todo = sorted((speech.utterances[position] for position in store.missing.values()), key=lambda u: -u.seconds)
    work, label = partial(transcribe, language=language or ""), f"Transcribing {speech.name} with {model.given_as}"
    runner.run(recogniser, work, todo, keep, label, size=lambda utterance: utterance.seconds)
    return _results(model, speech, [text.tobytes().decode() for text in store["text"]], run, notes)


def _results(model: ModelRecord, speech: EvaluationSet, heard: Sequence[str], run: str, notes: list[str]) -> Results:
    hypotheses = [normalise(text, speech.language) for text in heard]
    scores: list[Score] = []
    in_words = "wer" in speech.tasks
    nearest = [_nearest_reference(u, text, in_words) for u, text in zip(speech.utterances, hypotheses, strict=True)]
    references = [text for text, _ in nearest]
    if numbered := sum(any(map(str.isdigit, set(b) - set(a))) for a, b in zip(references, hypotheses, strict=True)):
        notes = [
            *notes,
            f"wrote digits that the reference lacks in {count(numbered, 'utterance')} of {speech.name}. They "
            "count as errors.",
        ]
    for measure, task in speech.tasks.items():
        counts = edit_counts(references, hypotheses, characters=measure == "cer")
        if measure == "wer":
            counts[:, 0] += [n_omitted for _, n_omitted in nearest]
        if not counts[:, 0].any():
            raise SslnlError(f"Every word of {speech.name} may be left out, and was. Give other references.")
        rows = zip(speech.utterances, references, hypotheses, counts.tolist(), heard, strict=True)
        details = [
            [u.file, *(u.clip.span or (None, None)), u.clip.speaker, *pair, *errors[1:], raw]
            for u, *pair, errors, raw in rows
        ]
        totals = dict(zip(KINDS, counts[:, 1:].sum(axis=0).tolist(), strict=True))
        estimate = error_rate(counts, speech.speakers)
        # The utterances stand once, with the first measure.
        scores.append(Score(model.id, task.id, run, NO_LAYER, estimate, [] if scores else details, totals, notes))
    tasks = {task.id: task for task in speech.tasks.values()}
    return Results(models={model.id: model}, tasks=tasks, scores=scores, skipped=speech.skipped)


def _nearest_reference(utterance: Utterance, hypothesis: str, in_words: bool) -> tuple[str, int]:
    """The right transcript that is nearest, and how many optional words it leaves out. sclite counts those as right."""
    if not utterance.choices:
        return utterance.text, 0
    units: Callable[[str], list[str]] = str.split if in_words else list
    parts = [[[] if way == OPTIONAL else units(way) for way in part] for part in utterance.choices]
    chosen = [part[i] for part, i in zip(utterance.choices, nearest_wording(parts, units(hypothesis)), strict=True)]
    n_omitted = sum(
        OPTIONAL in part and way in (OPTIONAL, "") for part, way in zip(utterance.choices, chosen, strict=True)
    )
    return normalise(" ".join(way for way in chosen if way != OPTIONAL)), n_omitted
