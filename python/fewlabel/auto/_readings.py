"""What the calibration's networks are told of the task, of each node and of each label."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, pdtrc, softmax

from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._coverage import Coverage
from fewlabel.auto._networks import Tensor
from fewlabel.auto._refinement import Refinement
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import Stack

_SAMPLE = 2000
_FEW_ROWS = (
    20  # a mean over the unlabelled rows leans to that over the labels, as if it had this many of those
)
_NOISES, _SHARPENINGS = np.array([0.003, 0.03, 0.1, 0.2, 0.35]), np.array([0.6, 1, 1.7, 3])


class Readings(NamedTuple):
    """Training puts an axis of tasks before each."""

    task: Tensor  # figures that a few blanks hardly change
    rows: Tensor  # figures that set the unlabelled rows beside the labelled ones
    nodes: Tensor  # by figures
    opinions: Tensor  # of the nodes: kinds by classes by nodes, as logits
    held_out: Tensor  # the same of the labels
    labels: Tensor  # by figures
    testable: Tensor  # 1 or 0 for each label
    one_hot: Tensor  # classes by labels
    paired: Tensor  # classes by labels: at least how often each class is mistaken for that label's
    paired_totals: Tensor  # for each class: how often it is so mistaken for any other


def take_readings(stack: Stack, refined: Refinement, coverage: Coverage, task: Task) -> Readings:
    hidden, codes, labels = task.hidden[:_SAMPLE], task.codes, np.arange(len(task.codes))
    probabilities, held_out = stack.probabilities, softmax(stack.held_out, axis=1)
    best, shares = probabilities.argmax(axis=1), task.counts / len(codes)
    sizes = (probabilities[hidden].sum(axis=0) + _FEW_ROWS * shares) / (len(hidden) + _FEW_ROWS)

    def at_best(values: Array) -> Array:
        return np.take_along_axis(values, best[:, None], axis=1)[:, 0]

    weights, scores = stack.weights / stack.weights.sum(), stack.scores
    agreement = weights @ (
        np.take_along_axis(scores.everywhere, best[None, None], 1)[:, 0] == scores.everywhere.max(axis=1)
    )
    around, level = np.exp(at_best(refined.surroundings)), at_best(stack.logits) - stack.logits.mean(axis=1)
    nodes = np.column_stack(
        [
            coverage.of_nodes,
            np.log(1.01 - at_best(probabilities)) / 2 + 1,
            np.log(1.03 - around) / 2 + 1,
            3 * agreement - 2,
            np.log(level / (level.mean() + 1e-6) + 0.1),
            np.log(sizes / shares).clip(-3, 3)[best],
            np.log(np.minimum(task.counts, 300))[best] / 2 - 1.5,
            np.log1p(np.bincount(task.labeled, minlength=task.nodes).clip(max=50)) / 2,
        ]
    )

    def over_labels(values: Array) -> Array:
        return (task.testable @ values + np.mean(values)) / (task.testable.sum() + 1)

    def contrast(of_rows: Array, of_labels: Array) -> list[Array]:
        """Over the labels; by how much the unlabelled rows exceed that; and the same in standard errors."""
        mean = of_labels.mean()
        excess = np.sum(of_rows - mean) / (len(of_rows) + _FEW_ROWS)
        error = (np.r_[of_rows, of_labels].std() + 0.01) * np.sqrt(
            1 / len(of_labels) + 1 / (len(of_rows) + 1)
        )
        return [4 * mean - 3, 8 * excess, np.arcsinh(excess / error)]

    alike = softmax(stack.logits[hidden] - stack.shift, axis=1)
    votes, hits = scores.held_out.argmax(axis=1), held_out[labels, codes]
    held_agreement = weights @ (votes == held_out.argmax(axis=1))
    lengths = np.sqrt(np.mean(np.tensordot(weights, scores.held_out, 1) ** 2, axis=0))
    of_labels = np.column_stack(
        [
            np.log(hits + 0.001) / 2 + 1,
            np.log(1.003 - held_out.max(axis=1)) / 2 + 1,
            refined.others[labels, codes] / 2 + 1,
            np.log(1.03 - np.exp(refined.others.max(axis=1)).clip(max=1)) / 2 + 1,
            3 * held_agreement - 2,
            2 * np.mean(votes == codes, axis=0) - 1,
            np.log(lengths + 0.1),
            np.log(shares * task.classes).clip(-3, 2)[codes],
        ]
    )
    figures = [
        10 * stack.noise - 1,
        np.log(stack.weights.sum()) - 0.45 * np.log(task.classes),
        *(3 * weights @ [[one.supervised, one.uses_distances] for one in scores.members] - 1.5),
        5 * over_labels(held_out.argmax(axis=1) == codes) - 4,
        5 * over_labels(refined.others.argmax(axis=1) == codes) - 4,
        2 * over_labels(np.log(hits + 0.02)) + 1,
        2 * over_labels(np.log((hits + 0.02) / (shares[codes] + 0.02))).clip(max=2) - 1,
        5 * around[:_SAMPLE].mean() - 4,
        5 * agreement[:_SAMPLE].mean() - 4,
        *_noise_profile(stack.held_out[:_SAMPLE], codes[:_SAMPLE], task.testable[:_SAMPLE]),
    ]
    of_rows = [
        np.log(len(hidden) + _FEW_ROWS) - 6.5,
        np.minimum(stack.shift.std(), 3),
        3 * sizes.max() - 1.5,
        np.log(min(task.nodes, 300) / 300) / 2,
        *contrast(alike.max(axis=1), held_out.max(axis=1)),
        *contrast(agreement[hidden], held_agreement),
        *np.arcsinh(coverage.z_scores / 2),
        *coverage.of_nodes[hidden, -4:].sum(axis=0) / (len(hidden) + _FEW_ROWS) * 3,
        *coverage.of_nodes[:, -4:-2].max(axis=0),
    ]
    paired = paired_mistakes(stack.held_out, codes, stack.noise)
    parts = (
        np.r_[stack.figures, figures],
        of_rows,
        nodes,
        _opinions(stack.logits, refined.surroundings, np.log(sizes)),
        _opinions(stack.held_out, refined.others, np.log(shares)),
        of_labels,
        task.testable,
        np.arange(task.classes)[:, None] == codes,
        paired[:, codes],
        paired.sum(axis=1),
    )
    return Readings(*(np.asarray(part, np.float32) for part in parts))


def _opinions(*logits: Array) -> Array:
    return np.array([each.T for each in np.broadcast_arrays(*logits)], np.float32)


def _noise_profile(logits: Array, codes: Array, testable: Array) -> Array:
    """How much likelier the labels are under each rate of wrong labels than under next to none."""
    hits = np.array([softmax(each * logits, axis=1)[np.arange(len(codes)), codes] for each in _SHARPENINGS])
    noises = _NOISES[:, None, None]
    likelihoods = np.log((1 - noises) * hits + noises * (1 - hits) / (logits.shape[1] - 1)) @ testable
    profile = logsumexp(likelihoods, axis=1)
    return np.arcsinh(profile[1:] - profile[0]) / 2


def paired_mistakes(logits: Array, codes: Array, noise: float) -> Array:
    """At least how often each class (row) is labelled as each other (column), from held-out logits.

    The clearer half of a class's rows hardly overlaps another class. If more of them bear its label than
    overlap and `noise` explain, those are mistakes.
    """
    classes, best, probabilities = logits.shape[1], logits.argmax(axis=1), softmax(logits, axis=1)
    margins = np.ptp(np.partition(logits, -2, axis=1)[:, -2:], axis=1)
    clear = pd.Series(margins).groupby(best).rank(pct=True).to_numpy() > 0.5
    seen, expected = np.zeros((2, classes, classes))
    np.add.at(seen, (best[clear], codes[clear]), 1)
    noisy = probabilities * (1 - noise) + (1 - probabilities) * noise / (classes - 1)
    np.add.at(expected, best[clear], noisy[clear])
    surprising = pdtrc(np.maximum(seen - 1, 0), expected) < c.PAIR_CHANCE  # P(Poisson >= seen)
    rates = surprising * np.maximum(seen - c.PAIR_SLACK, 0) / (seen.sum(axis=1, keepdims=True) + c.PAIR_SLACK)
    return np.minimum(rates, c.MOST_OF_PAIR) * (1 - np.eye(classes))
