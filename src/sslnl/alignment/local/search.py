"""The aligner's inner loops, compiled by Numba: the best path through a graph of states, and its boundaries."""

import numpy as np
from numba import njit

from sslnl.evaluate_metrics.tokens import Array

_NEVER = np.float32(-1e30)


@njit(nogil=True, cache=True)
def best_path(
    scores: Array, densities: Array, joins: Array, sources: Array, costs: Array, starts: Array, ends: Array
) -> tuple[float, Array]:
    """Viterbi: the best path's score and its state at each frame. The path is empty where the frames are too few.

    `scores` are frames x densities, and each state has one of those. A state follows itself and the one before it.
    The states `joins` instead follow their row of `sources`, which is padded with -1, at a cost.
    """
    n_frames, n_states = len(scores), len(densities)
    now, before = np.full(n_states + 1, _NEVER), np.full(n_states + 1, _NEVER)  # state s is at s + 1
    choices, heard = np.empty((n_frames, n_states), np.uint8), np.empty(n_states, np.float32)
    for state in starts:
        now[state + 1] = scores[0, densities[state]]
    for t in range(1, n_frames):
        now, before, row, chosen = before, now, scores[t], choices[t]
        for s in range(n_states):
            heard[s] = row[densities[s]]
        for s in range(n_states):
            chosen[s] = before[s] > before[s + 1]
            now[s + 1] = max(before[s], before[s + 1]) + heard[s]
        for j, s in enumerate(joins):
            best, choice = before[s + 1], 0
            for k in range(sources.shape[1]):
                if sources[j, k] < 0:
                    break
                if before[sources[j, k] + 1] - costs[j] > best:
                    best, choice = before[sources[j, k] + 1] - costs[j], k + 2
            now[s + 1], chosen[s] = best + heard[s], choice
    state = ends[np.argmax(now[ends + 1])]
    score, path = now[state + 1], np.empty(n_frames, np.int32)
    if score < _NEVER / 2:
        return -np.inf, path[:0]
    for t in range(n_frames - 1, 0, -1):
        path[t], choice = state, choices[t, state]
        state = state - choice if choice < 2 else sources[np.searchsorted(joins, state), choice - 2]
    path[0] = state
    return score, path


@njit(nogil=True, cache=True)
def free_score(scores: Array, states_each: int) -> float:
    """That of the best path through any phones in any order. Each phone's densities stand side by side."""
    now = np.full(scores.shape[1], _NEVER)
    now[::states_each] = scores[0, ::states_each]
    for row in scores[1:]:
        finished = now[states_each - 1 :: states_each].max()
        for s in range(len(now) - 1, -1, -1):
            now[s] = max(now[s], now[s - 1] if s % states_each else finished) + row[s]
    return float(now.max())


@njit(nogil=True, cache=True, fastmath=True)
def expected_boundaries(
    scores: Array, densities: Array, bounds: Array, bonus: Array, weights: Array, reach: int
) -> Array:
    """For one chain of states, the mean of each boundary over all paths that keep it within `reach` frames.

    `bounds` has each state's first frame, and then the end. Entering state i at frame t earns weights[i] * bonus[t].
    """
    n, width, n_frames = len(densities), 2 * reach + 1, len(scores)
    forward, backward = np.full((n + 1, width), -1e30), np.full((n + 1, width), -1e30)
    forward[0, reach] = backward[n, reach] = 0
    for is_forward in (True, False):
        for step in range(n):
            i = step if is_forward else n - 1 - step
            first, last = bounds[i] - reach, bounds[i + 1] + reach
            total = np.zeros(last - first + 1)  # of the state's scores, up to each frame
            for t in range(first, last):
                total[t - first + 1] = total[t - first] + (scores[t, densities[i]] if 0 <= t < n_frames else -1e6)
            gap, running = bounds[i + 1] - bounds[i], -1e30
            if is_forward:
                a = 0
                for b in range(width):
                    while a < width and a < gap + b:
                        running = np.logaddexp(running, forward[i, a] - total[a])
                        a += 1
                    t = min(max(first + gap + b, 0), n_frames - 1)
                    forward[i + 1, b] = running + total[gap + b] + weights[i + 1] * bonus[t]
            else:
                b = width - 1
                for a in range(width - 1, -1, -1):
                    while b >= 0 and a < gap + b:
                        t = min(max(first + gap + b, 0), n_frames - 1)
                        running = np.logaddexp(running, backward[i + 1, b] + total[gap + b] + weights[i + 1] * bonus[t])
                        b -= 1
                    backward[i, a] = running - total[a]
    means = np.empty(n + 1)
    for i in range(n + 1):
        both = forward[i] + backward[i]
        shares = np.exp(both - both.max())
        means[i] = bounds[i] - reach + (shares * np.arange(width)).sum() / shares.sum()
    return means
