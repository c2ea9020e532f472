"""The local aligner: it checks that it can learn a corpus, learns it, and aligns each recording."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from sslnl.alignment.espeak import installed, voice_for
from sslnl.alignment.local.aligned import WRONG, Aligned
from sslnl.alignment.local.features import FRAME_SECONDS, STEP, is_sound, normalised
from sslnl.alignment.local.graph import numbered
from sslnl.alignment.local.lexicon import NOISE, Lexicon, Word
from sslnl.alignment.local.pieces import pieces_of
from sslnl.alignment.local.recordings import Recording, batches_of, training_sample
from sslnl.alignment.local.rivals import rival_voices
from sslnl.alignment.local.training import MIN_FIT, Training, adapted, train
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.formats.dictionaries import read_dictionary
from sslnl.loaders.speech import Clip, Interval
from sslnl.util.errors import SslnlError
from sslnl.util.files import file_digest
from sslnl.util.progress import run_all, tell, worker_count

MIN_SECONDS = 90  # of speech, without its pauses
MAX_MINUTES = 300  # of one recording
MAX_SOUNDS = 500
_LONGEST_PHONE = 0.6  # seconds
_CLEARLY_BETTER = 0.03  # of another language's median fit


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
        recordings = {clip: Recording(clip, words, clips[clip]) for clip, words in zip(clips, transcripts, strict=True)}
        if len(numbers := numbered(transcripts)) > MAX_SOUNDS:
            raise SslnlError(f"The words have over {MAX_SOUNDS} phones. Put spaces between those in the dictionary.")
        sample = training_sample([recording for recording in recordings.values() if recording.words], seed)
        with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(worker_count()) as pool:
            heard = dict(
                zip((one.clip for one in sample), run_all(Recording.cepstra, sample, "Listening"), strict=True)
            )
            sample = [recording for recording in sample if len(heard[recording.clip])]
            self._check_amount(sample, heard)
            training = train(self.lexicon, sample, heard, numbers, pool)
            self._check_language(training, sample, heard, pool)
        if training.typical_fit < MIN_FIT:
            raise SslnlError(
                f"Most transcripts of {self.where} do not fit their recordings: the median fit is "
                f"{training.typical_fit:.2f}, and under {MIN_FIT} is a failure. Check --language, and that each "
                "transcript is of its own recording."
            )
        return TrainedAligner(training, numbers, recordings, heard)

    def _check_amount(self, sample: list[Recording], heard: Mapping[Clip, Array]) -> None:
        seconds = FRAME_SECONDS * sum(int(is_sound(heard[recording.clip]).sum()) for recording in sample)
        if seconds < MIN_SECONDS:
            raise SslnlError(
                f"{self.where} has {seconds:.0f} s of transcribed speech, without its pauses. The aligner learns from "
                f"the speech itself, and needs {MIN_SECONDS} s; four minutes or more are better. Add speech in that "
                "language, from any speaker, or bring alignments from the Montreal Forced Aligner."
            )
        words = [word for recording in sample for word in recording.words]
        if len(doubted := [word for word in words if word.doubt]) > len(words) / 2:
            raise SslnlError(
                f"Most words of {self.where} have no pronunciation to trust, such as {doubted[0].label} "
                f"({doubted[0].doubt}). Check --language, or give a --dictionary that has them."
            )

    def _check_language(
        self, training: Training, sample: list[Recording], heard: Mapping[Clip, Array], pool: ThreadPoolExecutor
    ) -> None:
        """With another language's rules, the model still learns what the letters sound like, but not as well."""
        voice, words = self.lexicon.voice, (word.label for recording in sample for word in recording.words)
        fits = {}
        for rival in rival_voices(voice, words) if voice and not self.lexicon.dictionary else ():
            tell(f"The words could also be of the language {rival.language}. Trying that.")
            transcripts = (lexicon := Lexicon(rival, {}, rival.language)).read(one.clip.text for one in sample)
            as_rival = [replace(one, words=words) for one, words in zip(sample, transcripts, strict=True)]
            fits[rival.language] = train(lexicon, as_rival, heard, numbered(transcripts), pool).typical_fit
        if fits and fits[best := max(fits, key=fits.__getitem__)] > max(
            MIN_FIT, training.typical_fit + _CLEARLY_BETTER
        ):
            raise SslnlError(
                f"{self.where} fits the language {best} better than {self.lexicon.language}: {fits[best]:.2f} against "
                f"{training.typical_fit:.2f}. Correct --language or, if you are sure, give a --dictionary of any size."
            )


@dataclass(frozen=True)
class TrainedAligner:
    training: Training
    numbers: Mapping[str, int]
    recordings: Mapping[Clip, Recording]
    heard: dict[Clip, Array]  # the cepstra of those that it was trained on

    def align(self, clips: Iterable[Clip], keep: Callable[[Clip, Aligned], None]) -> None:
        """`keep` is called from several threads."""

        def align_batch(batch: list[Recording]) -> None:
            for recording, aligned in zip(batch, self._aligned(batch), strict=True):
                keep(recording.clip, aligned)

        batches = list(batches_of([self.recordings[clip] for clip in clips]))
        with threadpool_limits(1, user_api="blas"):
            run_all(align_batch, batches, "Aligning", size=lambda batch: sum(one.seconds for one in batch))

    def _aligned(self, batch: list[Recording]) -> Iterator[Aligned]:
        model, least = self.training.model, self.training.least_fit
        heard = [self.heard.pop(one.clip) if one.clip in self.heard else one.cepstra() for one in batch]
        heard = normalised(
            [frames if len(frames) else np.zeros((STEP, frames.shape[1]), np.float32) for frames in heard]
        )
        pieces = [list(pieces_of(x, one.words, self.numbers, model)) for one, x in zip(batch, heard, strict=True)]
        fits = {
            piece: piece.fit(self.training.judge(recording.clip))
            for recording, of_recording in zip(batch, pieces, strict=True)
            for piece in of_recording
        }
        good, own = [piece for piece in itertools.chain(*pieces) if fits[piece] >= least], model
        for _ in range(2):
            own = adapted(model, good, [piece.densities(own) for piece in good])
        for recording, of_recording in zip(batch, pieces, strict=True):
            words, phones, doubts = list[Interval](), list[Interval](), list[Interval]()
            for piece in of_recording:
                timed, its_phones = piece.intervals(own)
                words += timed
                phones += its_phones
                if fits[piece] < least:
                    doubts.append(Interval(timed[0].start, timed[-1].end, WRONG))
                else:
                    doubts += _doubted_words(piece.words, timed, its_phones)
            fit = sum(fits[piece] * len(piece.words) for piece in of_recording) / max(1, len(words))
            seconds = max(recording.seconds, FRAME_SECONDS, *(word.end for word in words[-1:]))
            yield Aligned(seconds, words, phones, doubts, fit)


def _doubted_words(words: Sequence[Word], timed: list[Interval], phones: list[Interval]) -> Iterator[Interval]:
    """A phone that lasts very long has taken in a noise, or speech that the transcript lacks."""
    stretched = [phone for phone in phones if phone.end - phone.start > _LONGEST_PHONE and phone.label != NOISE]
    for word, at in zip(words, timed, strict=True):
        if word.doubt:
            yield at._replace(label=word.doubt)
        elif any(at.start <= phone.start < at.end for phone in stretched):
            yield at._replace(label="has a very long phone")
