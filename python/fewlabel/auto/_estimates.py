"""How accurate a fit is, and how much the unlabelled rows have helped."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._audit import Audit
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import Stack, fit_posterior

_NORMAL_90 = 1.645
_SAMPLE = 20_000


class Estimates(NamedTuple):
    accuracy: float
    interval: tuple[float, float]
    gain: float


def estimate(distributions: Array, stack: Stack, audit: Audit, task: Task) -> Estimates:
    """On the unlabelled rows; without any, on new rows, for which held-out labels stand.

    The gain is how much likelier the best guesses are than those of the supervised members' own stack.
    """
    scores, unknown, order = stack.scores, ~task.labels_by_row.known, task.features.order
    accuracy = float(distributions.max(axis=1)[unknown].mean() if unknown.any() else stack.accuracies.mean())
    rows = order[(unknown & (task.features.node_of_row >= 0))[order]][:_SAMPLE]
    best, tested = distributions[rows], scores.everywhere[:, :, task.hidden[:_SAMPLE]]
    if not len(rows):
        best, tested = audit.before, scores.held_out
    alone = fit_posterior(scores, task, scores.supervised).logits(tested[scores.supervised]).argmax(axis=1)
    gain = float(np.mean(best.max(axis=1) - best[np.arange(len(best)), alone]))
    return Estimates(accuracy, _interval(accuracy, stack.accuracies, unknown.sum() or len(task.codes)), gain)


def _interval(accuracy: float, draws: Array, rows: int) -> tuple[float, float]:
    """90% limits for the accuracy on `rows` rows, given its value under each draw of the posterior."""
    centre = np.clip(accuracy, 0.01, 0.999)
    # Held-out labels are harder than the other rows, most of all if they were suggested, or if few rows err.
    unseen = c.MODEL_SPREAD * np.array([1, max(logit(centre), 1)])
    spread = np.sqrt(
        logit(np.clip(draws, 0.001, 0.999)).var() + unseen**2 + 1 / (rows * centre * (1 - centre))
    )
    low, high = expit(logit(centre) + _NORMAL_90 * spread * np.array([-1, 1]))
    # Accuracy moves in steps of one row, and so can reach 1.
    return float(min(low, accuracy)), float(1 if high > 1 - 0.5 / rows else max(high, accuracy))
