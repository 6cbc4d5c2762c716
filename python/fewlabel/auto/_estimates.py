"""How accurate a fit is, and how much the unlabelled rows have helped."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, logit, softmax

from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._calibration import Calibrated
from fewlabel.auto._networks import Networks, Tensor, trained
from fewlabel.auto._readings import Readings
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import Stack

_NORMAL_90, _SAMPLE, _WIDTH = 1.645, 20_000, 16


class Estimates(NamedTuple):
    accuracy: float
    interval: tuple[float, float]
    gain: float

    def widened(self, error: float) -> "Estimates":
        """By an independent `error` on either side, in logits."""
        centre, ends = logit(np.clip(self.accuracy, 0.01, 0.998)), logit(self.interval)
        low, high = expit(centre + np.array([-1, 1]) * np.hypot(ends - centre, error)).tolist()
        return self._replace(interval=(min(low, self.interval[0]), max(high, self.interval[1])))


class Outlook(NamedTuple):
    """What the fit expects of its unlabelled rows, or without any, of its held-out labels."""

    figures: Tensor
    accuracy: Tensor
    held_out_accuracy: Tensor
    changed: Tensor  # the share of rows on which it differs from the supervised members
    rows: Tensor
    labels: Tensor
    assured: Tensor  # the most that may be promised: what chance gives, if the labels show no skill


def estimate(outlook: Outlook, all_labeled: bool, unrepresentative: bool) -> Estimates:
    net = trained("estimates")
    new_rows, below, above, gain = map(float, judge_outlook(net, outlook))
    accuracy, rows = float(expit(new_rows) if all_labeled else outlook.accuracy), float(outlook.rows)
    low, high = map(float, expit(interval_logits(net, np.clip(accuracy, 0.01, 0.998), below, above, rows)))
    checks = c.CHECKS_TO_A_LABEL * outlook.labels
    if unrepresentative:
        checks = min(checks, max(c.CAUTIONED_CHECKS * outlook.labels, c.FEWEST_CHECKS))
    checked = betaincinv(accuracy * checks + 0.5, (1 - accuracy) * checks + 0.5, 0.05)  # Jeffreys' interval
    low = float(min(low, checked, outlook.assured))
    # Accuracy moves in steps of one row, and so can reach 1.
    return Estimates(
        accuracy, (min(low, accuracy), 1.0 if high > 1 - 0.5 / rows else max(high, accuracy)), gain
    )


def judge_outlook(net: Networks, outlook: Outlook) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The logit of the accuracy on rows such as the labelled ones; how far below and above the estimate's
    logit the true one may lie, on many rows; and the gain."""
    xp, found = net.xp, net("outlook", _WIDTH, 4, net.hidden("task", 2 * _WIDTH, outlook.figures))
    held_out = xp.log(outlook.held_out_accuracy / (1 - outlook.held_out_accuracy))
    below, above = (0.15 + xp.exp(2.5 * xp.tanh(found[..., at] / 2) - 1) for at in (1, 2))
    return held_out + 2 * xp.tanh(found[..., 0]), below, above, outlook.changed * xp.tanh(found[..., 3])


def interval_logits(
    net: Networks, accuracy: Tensor, below: Tensor, above: Tensor, rows: Tensor
) -> list[Tensor]:
    """With the luck of so many rows."""
    centre, luck = net.xp.log(accuracy / (1 - accuracy)), _NORMAL_90**2 / (rows * accuracy * (1 - accuracy))
    return [centre - (below**2 + luck) ** 0.5, centre + (above**2 + luck) ** 0.5]


def survey(chosen: Array, stack: Stack, readings: Readings, calibrated: Calibrated, task: Task) -> Outlook:
    """From the class `chosen` at each node."""
    hidden, rows = task.hidden[:_SAMPLE], len(task.hidden) + task.blank_rows
    chosen = chosen[hidden]
    at, trust = np.arange(len(hidden)), calibrated.trust[hidden]
    probabilities, baseline = (
        softmax(calibrated.logits[hidden], axis=1),
        stack.baseline[hidden].argmax(axis=1),
    )
    # A row that no label speaks for is taken to be wrong.
    right = np.sum(trust * probabilities[at, chosen]) * len(task.hidden) / max(len(hidden), 1)
    right += task.blank_rows * calibrated.shares.max()
    held_out, guesses = softmax(stack.held_out, axis=1), stack.baseline_held_out.argmax(axis=1)
    held_out_accuracy = np.clip(held_out.max(axis=1).mean(), 0.01, 0.998)
    accuracy = right / rows if rows else held_out_accuracy
    changed = np.mean(chosen != baseline) if len(hidden) else np.mean(held_out.argmax(axis=1) != guesses)
    tested = task.testable @ (1.0 * (held_out.argmax(axis=1) == task.codes) - (guesses == task.codes))
    expected = np.sum(probabilities[at, chosen] - probabilities[at, baseline]) / (
        np.sum(chosen != baseline) + 1
    )
    figures = [
        logit(np.clip(accuracy, 0.05, 0.998)) / 2 - 0.7,
        np.log(np.sum(1 - trust) / (len(hidden) + 1) + 0.003) / 2 + 2,
        np.log(changed + 0.01) + 2,
        3 * expected - 1,
        np.arcsinh(10 * tested / (task.testable.sum() + 10)),
    ]
    labels, rows = len(task.codes), rows or len(task.codes)
    guessed = np.bincount(chosen if len(hidden) else held_out.argmax(axis=1), minlength=task.classes)
    by_chance = (guessed / guessed.sum())[task.codes]  # how often a row of each label's class would be hit
    error = np.sqrt(by_chance.var() / labels + 0.25 * (1 + task.near_copies / labels) / rows)
    assured = by_chance.mean() - _NORMAL_90 * error if stack.unskilled else 1.0
    return Outlook(
        np.r_[readings.task, readings.rows, figures],
        accuracy,
        held_out_accuracy,
        changed,
        rows,
        labels,
        max(assured, 0),
    )
