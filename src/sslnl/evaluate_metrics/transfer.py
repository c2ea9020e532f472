"""A probe with its refits, and how much it loses outside the domain that it was trained on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass

import numpy as np

from sslnl.evaluate_metrics.estimate import Estimate
from sslnl.evaluate_metrics.intervals import jackknife, jackknife_variance, without_each
from sslnl.evaluate_metrics.logistic import Logistic
from sslnl.evaluate_metrics.tokens import Array, Scaling, blocks, spectrum

GROUPS = 5  # of training speakers
_BLOCK = 4096  # rows that are copied at a time
_ROWS_FOR_AXES = 16_384


@dataclass(frozen=True)
class Predictions:
    test: Array  # fits x test rows: the whole probe, and then its refit without each group
    held_out: Array  # of each train row, by the refit without its group
    shuffled: Array | None  # of each test row, by a probe of the shuffled labels


def refitted_probe(
    vectors: Array,
    train: Array,
    test: Array,
    codes: Array,
    groups: Array,
    shuffled: Array | None = None,
    each: Callable[..., Iterable[Array]] = map,
) -> Predictions:
    """Fit on the rows `train`, standardised on them, and predict the rows `test`. Only one copy of train is made.

    `codes`, `groups` and `shuffled` have a value for each train row. The refits keep the standardising.
    `each` maps the fits, which may run side by side.
    """
    scaling = Scaling(*(part.astype(np.float32) for part in astuple(Scaling.of(vectors, train))))

    def standardised(rows: Array) -> Iterator[Array]:
        return (scaling(vectors[part]) for part in blocks(rows, _BLOCK))

    axes = spectrum(scaling(vectors[train[:: -(-len(train) // _ROWS_FOR_AXES)]]))
    regression = Logistic(standardised(train), len(train), *axes, codes.max() + 1)
    labellings = [codes] if shuffled is None else [codes, shuffled]
    whole, *control = each(regression.fit, labellings)
    refits = list(each(lambda group: regression.fit(codes, used=groups != group, start=whole), range(GROUPS)))
    by_refit = (regression.inputs @ np.concatenate(refits).T.astype(np.float32)).reshape(len(train), GROUPS, -1)
    held_out, solutions = by_refit[np.arange(len(train)), groups.astype(int)].argmax(axis=1), [whole, *refits, *control]
    weights, intercept = regression.weights(np.concatenate(solutions))
    logits = (block @ weights + intercept for block in standardised(test))
    predicted = np.concatenate([block.reshape(len(block), len(solutions), -1).argmax(axis=2) for block in logits]).T
    return Predictions(predicted[: 1 + GROUPS], held_out, None if shuffled is None else predicted[-1])


def drop(inside: Array, outside: Array, speakers: Array) -> Estimate:
    """In-domain minus out-of-domain accuracy on the same test items, from -1 to 1.

    Both are fits x items, as in `Predictions.test`, and say what is right. The variance is that of the
    jackknife over the test speakers plus that of the jackknife over the groups of training speakers.
    """
    differences, n = inside.astype(float) - outside, len(speakers)
    names, leave_one_out = without_each(differences[0], speakers)
    # The variance of two paired proportions with half a count added to each cell, so that it is never zero.
    floor = (np.sum(differences[0] ** 2) + 1 - differences[0].sum() ** 2 / (n + 2)) / (n + 2) ** 2
    # Refits also differ by luck on these test speakers, which the first jackknife has counted already.
    changes = differences[1:] - differences[1:].mean(axis=0)
    by_luck = np.mean([jackknife_variance(without_each(change, speakers)[1]) for change in changes])
    of_training = (GROUPS - 1) * max(0, np.var(changes.mean(axis=1)) - by_luck)
    return jackknife(
        differences[0].mean(), leave_one_out, names, n_items=n, bounds=(-1, 1), chance=0.0, floor=floor,
        extra_variance=of_training, extra_degrees=GROUPS - 1,
    )  # fmt: skip
