"""From the seed to a corpus's own acoustic model, by searching and fitting in turn."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from sslnl.alignment.local.features import normalised
from sslnl.alignment.local.lexicon import Lexicon
from sslnl.alignment.local.model import AcousticModel
from sslnl.alignment.local.pieces import LONGEST, Piece, pieces_of
from sslnl.alignment.local.recordings import TRAINING_SECONDS, Recording, batches_of
from sslnl.alignment.local.seed import seed_model
from sslnl.evaluate_metrics.tokens import Array
from sslnl.loaders.speech import Clip
from sslnl.util.progress import progress_bar

MIN_FIT = 0.3
_ROUNDS, _ADAPT_FROM = 14, 2
_CUT_AT = (0, 3, 7)  # the rounds at which long recordings are cut anew
_SIFT_AT = 9  # the round after which wrong transcripts are left out
_FOLDS = 10


@dataclass(frozen=True)
class Training:
    model: AcousticModel
    fits: Sequence[float]  # of its pieces
    judges: Mapping[Clip, AcousticModel]  # for a short recording that it learnt from, a model that did not

    @property
    def typical_fit(self) -> float:
        return float(np.median(self.fits))

    @property
    def least_fit(self) -> float:
        """That of a right transcript. Where a corpus fits evenly, one that is far below the rest is wrong too."""
        spread = 1.48 * float(np.median(np.abs(np.array(self.fits) - self.typical_fit)))  # as a standard deviation
        return max(MIN_FIT, min(self.typical_fit * 2 / 3, self.typical_fit - 4 * spread))

    def judge(self, clip: Clip) -> AcousticModel:
        """A model of a few minutes bends to any transcript that it learns from."""
        return self.judges.get(clip, self.model)


def train(
    lexicon: Lexicon,
    sample: Sequence[Recording],
    heard: Mapping[Clip, Array],
    numbers: Mapping[str, int],
    pool: Executor,
) -> Training:
    """`heard` has the cepstra of the sample. It stops early where most transcripts do not fit."""
    batches = [
        list(zip(batch, normalised([heard[one.clip] for one in batch]), strict=True)) for batch in batches_of(sample)
    ]
    starts = [frames[:LONGEST] for batch in batches for _, frames in batch]
    model = seed_model(lexicon, [recording.words for recording in sample], starts, numbers)
    most = max(2, TRAINING_SECONDS // 25 // len(sample))  # pieces of one long recording
    has_long_ones = any(len(frames) > LONGEST for batch in batches for _, frames in batch)

    def cut(batch: list[tuple[Recording, Array]], model: AcousticModel) -> list[tuple[Clip, Piece]]:
        return [
            (recording.clip, piece)
            for recording, frames in batch
            for piece in itertools.islice(pieces_of(frames, recording.words, numbers, model), most)
            if piece.graph.fewest_frames <= len(piece.features)
        ]

    models, fits = [model] * len(batches), [0.0]
    with progress_bar("Training the aligner", _ROUNDS) as advance:
        for round_ in range(_ROUNDS):
            if round_ == 0 or (has_long_ones and round_ in _CUT_AT):
                parts = list(pool.map(cut, batches, models))
                pieces = [[piece for _, piece in part] for part in parts]
            if not any(pieces):
                return Training(model, fits, {})
            paths = [pool.map(partial(Piece.densities, model=m), part) for part, m in zip(pieces, models, strict=True)]
            densities = list(map(list, paths))
            all_pieces, all_densities = list(itertools.chain(*pieces)), list(itertools.chain(*densities))
            model = AcousticModel.fitted(*_joined(all_pieces, all_densities), len(numbers))
            if round_ >= _ADAPT_FROM:
                models = list(pool.map(partial(adapted, model), pieces, densities))
            else:
                models = [model] * len(batches)
            if round_ in (_SIFT_AT, _ROUNDS - 1):
                judges = _judges(all_pieces, all_densities, len(numbers), pool)
            if round_ == _SIFT_AT:
                fits = list(pool.map(Piece.fit, judges, judges.values()))
                wrong = {piece for piece, fit in zip(judges, fits, strict=True) if fit < MIN_FIT}
                pieces = [[piece for piece in part if piece not in wrong] for part in pieces]
            advance(1)
    by_clip = {clip: judges[piece] for clip, piece in itertools.chain(*parts) if piece in judges}
    return Training(model, fits, {c: m for c, m in by_clip.items() if len(heard[c]) <= LONGEST})


def adapted(model: AcousticModel, pieces: list[Piece], densities: list[Array]) -> AcousticModel:
    return model.adapted(*_joined(pieces, densities)) if pieces else model


def _judges(pieces: list[Piece], densities: list[Array], n_phones: int, pool: Executor) -> dict[Piece, AcousticModel]:
    """For each piece, the model of the folds that it is not in."""

    def without(fold: int) -> AcousticModel:
        kept = [i for i in range(len(pieces)) if i % _FOLDS != fold] or [0]
        return AcousticModel.fitted(*_joined((pieces[i] for i in kept), (densities[i] for i in kept)), n_phones)

    return dict(zip(pieces, itertools.cycle(list(pool.map(without, range(_FOLDS)))), strict=False))


def _joined(pieces: Iterable[Piece], densities: Iterable[Array]) -> tuple[Array, Array]:
    return np.concatenate([piece.features for piece in pieces]), np.concatenate(list(densities))
