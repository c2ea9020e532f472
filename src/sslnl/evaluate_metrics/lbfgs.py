"""L-BFGS for a convex loss, with a preconditioner that follows the solution. SciPy's takes none."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sslnl.evaluate_metrics.tokens import Array
from sslnl.util.errors import UndefinedScoreError

type Preconditioner = Callable[[Array], Array]  # multiplies by roughly the inverse of the Hessian

MAX_STEPS = 5000
NOT_CONVERGED = f"the probe did not converge in {MAX_STEPS:,} steps"
_MEMORY = 8  # steps
_STEPS_TO_A_PRECONDITIONER = 12
_ROUNDING = 1e-6  # of a loss that is summed from float32


class Point(NamedTuple):
    """The loss at some weights."""

    loss: float
    gradient: Array
    preconditioner: Callable[[], Preconditioner]  # makes one for these weights, which costs a few steps' time


class _Step(NamedTuple):
    move: Array
    change: Array  # of the gradient
    preconditioned_change: Array
    curvature: float  # the product of the move and the change


def minimise(evaluate: Callable[[Array], Point], weights: Array, tolerance: float) -> Array:
    """From these weights on, until a step is to gain less than `tolerance` of the loss.

    The first steps take no preconditioner: far from the solution, it would lead them astray.
    """
    point, steps = evaluate(weights), deque[_Step](maxlen=_MEMORY)
    precondition: Preconditioner = np.copy
    preconditioned = point.gradient
    for n_steps in range(1, MAX_STEPS + 1):
        move = -_inverse_hessian_times(point.gradient, preconditioned, steps)
        gain = -float(np.vdot(point.gradient, move))
        if gain < 0:  # rounding has spoilt the preconditioner
            precondition, preconditioned = np.copy, point.gradient
            steps.clear()
            continue
        if gain <= (tolerance * max(1, point.loss) if steps else 0):
            return weights + move
        while (reached := evaluate(weights + move)).loss > point.loss * (1 + _ROUNDING) - 1e-4 * gain:
            move, gain = move / 2, gain / 2
        change, before = reached.gradient - point.gradient, preconditioned
        weights, point, preconditioned = weights + move, reached, precondition(reached.gradient)
        if (curvature := float(np.vdot(move, change))) > 0:
            steps.append(_Step(move, change, preconditioned - before, curvature))
        if n_steps % _STEPS_TO_A_PRECONDITIONER == 0:
            precondition = point.preconditioner()
            preconditioned = precondition(point.gradient)
            steps = deque((step._replace(preconditioned_change=precondition(step.change)) for step in steps), _MEMORY)
    raise UndefinedScoreError(NOT_CONVERGED)


def _inverse_hessian_times(gradient: Array, preconditioned: Array, steps: Sequence[_Step]) -> Array:
    """The two-loop recursion. With no steps to go by, it has length 1."""
    if not steps:
        return preconditioned / (np.linalg.norm(preconditioned) or 1)
    gradient, product, shares = gradient.copy(), preconditioned.copy(), []
    for step in reversed(steps):
        shares.append(np.vdot(step.move, gradient) / step.curvature)
        gradient -= shares[-1] * step.change
        product -= shares[-1] * step.preconditioned_change
    product *= steps[-1].curvature / np.vdot(steps[-1].change, steps[-1].preconditioned_change)
    for step, share in zip(steps, reversed(shares), strict=True):
        product += (share - np.vdot(step.change, product) / step.curvature) * step.move
    return product
