"""Training on a corpus, and then aligning each of its recordings."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from sslnl.alignment.espeak import installed, voice_for
from sslnl.alignment.local.aligned import Aligned
from sslnl.alignment.local.features import FRAME_SECONDS, RATE, STEP, cepstra, is_sound, normalised
from sslnl.alignment.local.graph import numbered
from sslnl.alignment.local.lexicon import Lexicon, Word
from sslnl.alignment.local.model import AcousticModel
from sslnl.alignment.local.pieces import LONGEST, Piece, pieces_of
from sslnl.alignment.local.seed import seed_model
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.formats.audio import read_audio, read_clip
from sslnl.loaders.formats.dictionaries import read_dictionary
from sslnl.loaders.speech import Clip, Interval
from sslnl.util.errors import SslnlError
from sslnl.util.files import file_digest
from sslnl.util.progress import progress_bar, run_all, worker_count
from sslnl.util.wording import duration

MIN_SECONDS = 90  # of speech, without its pauses
MAX_MINUTES = 300  # of one recording
MIN_FIT = 0.35
MAX_SOUNDS = 500
_TRAINING_SECONDS = 1200
_BATCH_SECONDS = 600  # of one speaker, who is normalised and adapted to on so much at a time
_ROUNDS, _ADAPT_FROM = 14, 2
_CUT_AT = (0, 3, 7)  # the rounds at which long recordings are cut anew
_SIFT_AT = 9  # the round from which wrong transcripts are left out
_WRONG = "does not fit its transcript"


@dataclass(frozen=True)
class _Recording:
    clip: Clip
    words: list[Word]
    seconds: float

    @property
    def speaker(self) -> str:
        return self.clip.speaker or self.clip.name


@dataclass(frozen=True)
class TrainedAligner:
    model: AcousticModel
    numbers: Mapping[str, int]
    recordings: Mapping[Clip, _Recording]
    heard: dict[Clip, Array]  # the cepstra of those that it was trained on

    def align(self, clips: Iterable[Clip], keep: Callable[[Clip, Aligned], None]) -> None:
        """`keep` is called from several threads."""

        def align_batch(batch: list[_Recording]) -> None:
            frames = [self.heard.pop(one.clip) if one.clip in self.heard else _cepstra(one) for one in batch]
            for recording, aligned in zip(batch, _aligned(batch, frames, self.numbers, self.model), strict=True):
                keep(recording.clip, aligned)

        batches = list(_batches([self.recordings[clip] for clip in clips]))
        with threadpool_limits(1, user_api="blas"):
            run_all(align_batch, batches, "Aligning", size=lambda batch: sum(one.seconds for one in batch))


class LocalAligner:
    def __init__(self, language: str, dictionary: Path | None, where: object) -> None:
        """`where` is the speech's folder, for messages."""
        if not (language or dictionary):
            raise SslnlError(f"Which language is spoken in {where}? Give --language, such as en, nl or pt-BR.")
        voice = voice_for(language) if language else None
        if not (voice or dictionary):
            raise SslnlError(
                f"eSpeak NG does not speak {language}. Give --dictionary with its words, or one of its languages: "
                f"{', '.join(sorted(installed()['voices']))}."
            )
        self.lexicon, self.where = Lexicon(voice, read_dictionary(dictionary) if dictionary else {}, language), where
        parts = [f"eSpeak NG {installed()['version']}, {voice.language}"] if voice else []
        if dictionary:
            parts.append(f"{dictionary.name}#{file_digest(dictionary)[:8]}")
        self.name = f"sslnl's local aligner ({'; '.join(parts)})"

    def trained(self, clips: Mapping[Clip, float], seed: int) -> TrainedAligner:
        """On a sample of the `clips`, which come with their seconds."""
        transcripts = self.lexicon.read(clip.text for clip in clips)
        recordings = {
            clip: _Recording(clip, words, clips[clip]) for clip, words in zip(clips, transcripts, strict=True)
        }
        if len(numbers := numbered(transcripts)) > MAX_SOUNDS:
            raise SslnlError(f"The words have over {MAX_SOUNDS} phones. Put spaces between those in the dictionary.")
        sample = _sample([recording for recording in recordings.values() if recording.words], seed)
        with threadpool_limits(1, user_api="blas"):
            heard = dict(zip((one.clip for one in sample), run_all(_cepstra, sample, "Listening"), strict=True))
            with ThreadPoolExecutor(worker_count()) as pool:
                model = self._trained([one for one in sample if len(heard[one.clip])], heard, numbers, pool)
        return TrainedAligner(model, numbers, recordings, heard)

    def _trained(
        self, sample: list[_Recording], heard: Mapping[Clip, Array], numbers: Mapping[str, int], pool: Executor
    ) -> AcousticModel:
        seconds = FRAME_SECONDS * sum(int(is_sound(heard[one.clip]).sum()) for one in sample)
        if seconds < MIN_SECONDS:
            raise SslnlError(
                f"{self.where} has {seconds:.0f} s of transcribed speech, without its pauses. The aligner learns from "
                f"the speech itself, and needs {duration(MIN_SECONDS / 3600)}; four minutes or more are better. Add "
                "speech in that language, from any speaker, or bring alignments from the Montreal Forced Aligner."
            )
        batches = [list(zip(b, normalised([heard[one.clip] for one in b]), strict=True)) for b in _batches(sample)]
        starts = [frames[:LONGEST] for batch in batches for _, frames in batch]
        model = seed_model(self.lexicon, [one.words for one in sample], starts, numbers)
        models, pieces = [model] * len(batches), [list[Piece]() for _ in batches]
        most = max(2, _TRAINING_SECONDS // 25 // len(sample))  # pieces of one long recording

        def cut(batch: list[tuple[_Recording, Array]], model: AcousticModel) -> list[Piece]:
            of_each = (itertools.islice(pieces_of(frames, one.words, numbers, model), most) for one, frames in batch)
            return [piece for piece in itertools.chain(*of_each) if piece.graph.fewest_frames <= len(piece.features)]

        has_long_ones = any(len(frames) > LONGEST for batch in batches for _, frames in batch)
        with progress_bar("Training the aligner", _ROUNDS) as advance:
            for round_ in range(_ROUNDS):
                if round_ == 0 or (has_long_ones and round_ in _CUT_AT):
                    pieces = list(pool.map(cut, batches, models))
                if round_ == _SIFT_AT:
                    pieces = self._sifted(pieces, model, pool)
                if not any(pieces):
                    raise SslnlError(f"The transcripts of {self.where} are too long for their recordings. Check them.")
                paths = [
                    pool.map(partial(Piece.densities, model=m), part) for part, m in zip(pieces, models, strict=True)
                ]
                densities = [list(of_batch) for of_batch in paths]
                model = AcousticModel.fitted(
                    *_joined(itertools.chain(*pieces), itertools.chain(*densities)), len(numbers)
                )
                is_adapting = round_ >= _ADAPT_FROM
                models = (
                    list(pool.map(partial(_adapted, model), pieces, densities))
                    if is_adapting
                    else [model] * len(pieces)
                )
                advance(1)
        return model

    def _sifted(self, pieces: list[list[Piece]], model: AcousticModel, pool: Executor) -> list[list[Piece]]:
        fits = [list(pool.map(partial(Piece.fit, model=model), part)) for part in pieces]
        if (typical := np.median(list(itertools.chain(*fits)))) < MIN_FIT:
            raise SslnlError(
                f"Most transcripts of {self.where} do not fit their recordings: the median fit is {typical:.2f}, and "
                f"under {MIN_FIT} is a failure. Check --language, and that each transcript is of its own recording."
            )
        return [[p for p, fit in zip(*pair, strict=True) if fit >= MIN_FIT] for pair in zip(pieces, fits, strict=True)]


def _cepstra(recording: _Recording) -> Array:
    clip = recording.clip
    return cepstra([read_clip(clip, RATE)] if clip.span else read_audio(clip.path, RATE, clip.channel))


def _sample(recordings: list[_Recording], seed: int) -> list[_Recording]:
    """Seeded, and from each speaker in turn."""
    taken: dict[str, float] = defaultdict(float)
    turns = {}
    for index in np.random.default_rng(seed).permutation(len(recordings)):
        turns[index] = taken[recordings[index].speaker]
        taken[recordings[index].speaker] += recordings[index].seconds
    order = sorted(turns, key=turns.__getitem__)
    before = np.cumsum([0, *(recordings[index].seconds for index in order)])
    return [recordings[index] for index in sorted(order[: np.searchsorted(before, _TRAINING_SECONDS)])]


def _batches(recordings: Sequence[_Recording]) -> Iterator[list[_Recording]]:
    """Each of one speaker, and of about equal length."""
    by_speaker = defaultdict(list)
    for recording in recordings:
        by_speaker[recording.speaker].append(recording)
    for own in by_speaker.values():
        n = min(len(own), 1 + int(sum(recording.seconds for recording in own) / _BATCH_SECONDS))
        yield from (own[i::n] for i in range(n))


def _joined(pieces: Iterable[Piece], densities: Iterable[Array]) -> tuple[Array, Array]:
    return np.concatenate([piece.features for piece in pieces]), np.concatenate(list(densities))


def _adapted(model: AcousticModel, pieces: list[Piece], densities: list[Array]) -> AcousticModel:
    return model.adapted(*_joined(pieces, densities)) if pieces else model


def _aligned(
    batch: list[_Recording], heard: list[Array], numbers: Mapping[str, int], model: AcousticModel
) -> Iterator[Aligned]:
    """The fit is that to the model of all speakers, which no one recording can bend."""
    heard = normalised([frames if len(frames) else np.zeros((STEP, frames.shape[1]), np.float32) for frames in heard])
    pieces = [list(pieces_of(frames, one.words, numbers, model)) for one, frames in zip(batch, heard, strict=True)]
    fits = [[piece.fit(model) for piece in of_one] for of_one in pieces]
    good = [
        piece for piece, fit in zip(itertools.chain(*pieces), itertools.chain(*fits), strict=True) if fit >= MIN_FIT
    ]
    adapted = model
    for _ in range(2):
        adapted = _adapted(model, good, [piece.densities(adapted) for piece in good])
    for recording, of_one, its_fits in zip(batch, pieces, fits, strict=True):
        words, phones, doubts = list[Interval](), list[Interval](), list[Interval]()
        for piece, fit in zip(of_one, its_fits, strict=True):
            timed, its_phones = piece.intervals(adapted)
            words += timed
            phones += its_phones
            if fit < MIN_FIT:
                doubts.append(Interval(timed[0].start, timed[-1].end, _WRONG))
            else:
                doubts += [
                    at._replace(label=word.doubt) for at, word in zip(timed, piece.words, strict=True) if word.doubt
                ]
        lengths = [len(piece.words) for piece in of_one]
        fit = float(np.average(its_fits, weights=lengths)) if of_one else 0.0
        yield Aligned.of(
            max(recording.seconds, FRAME_SECONDS),
            words,
            phones,
            doubts,
            fit,
            failed=not its_fits or min(its_fits) < MIN_FIT,
        )
