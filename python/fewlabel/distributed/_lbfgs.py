"""The core's L-BFGS (cpp/src/proportions/lbfgs.cpp), for an objective that Python evaluates.

It takes the same steps. The objective is not convex, so another minimiser would end at another model.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewlabel._utils import Array, Run

_MEMORY, _MOST_TRIALS = 10, 16
_SUFFICIENT_GAIN, _SUFFICIENT_FLATTENING = 1e-4, 0.9


class Iterate(NamedTuple):
    position: Array
    value: float
    gradient: Array


def minimize(
    evaluate: Callable[[Array], Iterate], start: Array, tol: float, max_iter: int, run: Run
) -> tuple[Iterate, int, bool]:
    """The best point, the iterations taken, and whether the last gained under `tol` of the objective."""
    best, history = evaluate(start), deque[tuple[Array, Array]](maxlen=_MEMORY)
    for iteration in range(1, max_iter + 1):
        if run.progress:
            run.progress("Fitting", iteration / max_iter)
        least_gain = tol * max(abs(best.value), 1)
        found = _search_line(evaluate, best, _direction(history, best.gradient), least_gain)
        if found is None or not best.value - found.value > least_gain:
            return found or best, iteration, True
        step, change = found.position - best.position, found.gradient - best.gradient
        if np.vdot(step, change) > 0:
            history.append((step, change))
        best = found
    return best, max_iter, False


def _direction(history: deque[tuple[Array, Array]], gradient: Array) -> Array:
    """The two-loop recursion. Without a history, the step has length 1."""
    if not history:
        return -gradient / (np.linalg.norm(gradient) or 1)
    direction, shares = gradient, []
    for step, change in reversed(history):
        shares.append(np.vdot(step, direction) / np.vdot(step, change))
        direction = direction - shares[-1] * change
    step, change = history[-1]
    direction = direction * -float(np.vdot(step, change) / np.vdot(change, change))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction = direction - (share + np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction


def _search_line(
    evaluate: Callable[[Array], Iterate], start: Iterate, direction: Array, least_gain: float
) -> Iterate | None:
    """A point that meets the weak Wolfe conditions, or failing that the last one with a sufficient gain."""
    slope, found = float(np.vdot(start.gradient, direction)), None
    too_short, too_long, length = 0.0, 0.0, 1.0
    for _ in range(_MOST_TRIALS if slope < 0 else 0):
        trial = evaluate(start.position + length * direction)
        rise = trial.value - start.value
        if rise <= _SUFFICIENT_GAIN * length * slope:
            found = trial
            if np.vdot(trial.gradient, direction) >= _SUFFICIENT_FLATTENING * slope:
                break
            too_short = length
            length = (too_short + too_long) / 2 if too_long else 4 * length
        else:
            too_long = length
            parabola = -slope * length / (2 * (rise - slope * length))
            length = (too_short + too_long) / 2 if found else length * min(max(0.1, parabola), 0.5)
            if -slope * length < least_gain:
                break
    return found
