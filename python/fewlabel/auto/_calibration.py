"""From the opinions of each node and label to probabilities that mean what they say."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Mix, Softmax, Tilt
from fewlabel._stats import match_shares
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._coverage import Coverage
from fewlabel.auto._networks import Networks, Tensor, trained
from fewlabel.auto._readings import Readings
from fewlabel.auto._task import Task

_SAMPLE, _WIDTH = 20_000, 32
_LABEL_WEIGHTS = np.array([0.8, 0.3, 0], np.float32)  # where training starts


@dataclass(frozen=True)
class Calibrated:
    logits: Array  # by node, as is the next
    trust: Array  # the chance that the labels speak for it; if not, it falls back on `shares`
    stack_weight: float  # the usual factor on the stack's logits
    shares: Array  # of the classes among the unlabelled rows
    tilt: Tilt
    of_labels: Array  # the probabilities of each label's own row

    @property
    def mix(self) -> Mix:
        return Mix(self.shares, least_trust=c.LEAST_TRUST)

    def probabilities(self, task: Task) -> Array:
        """Of an unlabelled row at each node."""
        return self.mix(self.tilt(self.logits), self.trust, ~task.blank)


def calibrate(readings: Readings, coverage: Coverage, task: Task) -> Calibrated:
    net, sample = trained("calibration"), (task.hidden if len(task.hidden) else task.labeled)[:_SAMPLE]
    logits, novelty, stack_weights = judge_nodes(net, readings)
    logits, trust = logits.T, 1 / (1 + np.exp(novelty))
    trust = np.minimum(trust, 1 / np.maximum(coverage.remoteness / c.TRUSTED_SPAN, 1) ** 2)
    if (shares := task.class_prior) is None:
        shares = Softmax()(logits[sample]).sum(axis=0) + task.classes * task.counts / len(task.codes)
        shares /= shares.sum()
        margins = c.RARITY_POWER * np.log(shares.max() / shares)
    else:
        logits, margins = logits + match_shares(logits[sample], np.ones(len(sample)), shares), 0 * shares
    of_labels = judge_labels(net, readings).T.astype(np.float64)
    of_labels /= of_labels.sum(axis=1, keepdims=True)
    return Calibrated(
        logits, trust, float(stack_weights.mean()), shares, Tilt(margins, c.RARITY_DECAY), of_labels
    )


def _summary(net: Networks, name: str, readings: Readings, *more: Tensor) -> Tensor:
    """Of the task's figures and the labels'."""
    testable = readings.testable[..., None]
    total = (net.hidden(f"{name} labels", 16, readings.labels) * testable).sum(axis=-2)
    return net.hidden(
        name, _WIDTH, readings.task, net.xp.asinh(10 * total / (testable.sum(axis=-2) + 3)), *more
    )


def judge_nodes(net: Networks, readings: Readings) -> tuple[Tensor, Tensor, Tensor]:
    """Logits as classes by nodes; the log odds that a node is of a class without labels; and the stack's
    weights."""
    xp, state = net.xp, _summary(net, "task", readings, readings.rows)
    moves = xp.tanh(net("opinions", _WIDTH, 3, state))
    # No opinion counts against itself.
    weights = net.stack(0.7 + 0.5 * moves[..., 0], 0.4 + 0.4 * moves[..., 1], moves[..., 2])
    found = net("node", _WIDTH, 2, readings.nodes, state[..., None, :])
    sharpness = xp.exp(2 * xp.tanh(found[..., 0] / 2))
    logits = (weights[..., None, None] * readings.opinions).sum(axis=-3) * sharpness[..., None, :]
    return logits, xp.clip(2 * found[..., 1] - 4, -20, 20), weights[..., :1] * sharpness


def judge_labels(net: Networks, readings: Readings) -> Tensor:
    """Each label's probabilities, as classes by labels: Bayes' rule on its held-out ones, with mistakes that
    name any other class alike, and those that name one class for one other."""
    xp, one_hot, classes = net.xp, readings.one_hot, readings.one_hot.shape[-2]
    found = net("labels", _WIDTH, 5, state := _summary(net, "label task", readings))
    sharpness = xp.exp(1.5 * xp.tanh(net("label", _WIDTH, 1, readings.labels, state[..., None, :])[..., 0]))
    weights = (net.constant(_LABEL_WEIGHTS) + 1.5 * xp.tanh(found[..., :3]))[..., None, None]
    before = net.softmax(
        (weights * readings.held_out).sum(axis=-3) * (sharpness * readings.testable)[..., None, :], -2
    )
    noise, paired = (1 / (1 + xp.exp(-xp.clip(2 * found[..., at, None, None] - 2, -12, 12))) for at in (3, 4))
    noise, paired = 0.45 * noise + 1e-4, 1.5 * paired
    right = xp.clip(1 - noise - paired * readings.paired_totals[..., None], 1 - c.MOST_OF_CLASS, None)
    after = before * (one_hot * right + (1 - one_hot) * (noise / (classes - 1) + paired * readings.paired))
    return after / after.sum(axis=-2, keepdims=True)
