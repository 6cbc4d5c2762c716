"""How likely each given label is to be wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import pdtrc, softmax

from fewlabel._stats import posterior_of_class
from fewlabel._utils import Array
from fewlabel.auto import _constants as c
from fewlabel.auto._task import Task
from fewlabel.auto.stacking import Stack


@dataclass(frozen=True)
class Audit:
    before: Array  # the labelled rows' probabilities without their own labels
    after: Array  # and with them
    noise: float  # the share of labels that are wrong


def audit_labels(stack: Stack, task: Task) -> Audit:
    """The stack allows for mistakes that name any other class. People also mistake one class for one
    other."""
    posterior, held_out, classes = stack.posterior, stack.scores.held_out, task.classes
    paired = paired_mistakes(posterior.logits(held_out), task.codes, float(posterior.noise.mean()))
    (before, after), rates = np.zeros((2, len(task.codes), classes)), []
    for draw, noise in enumerate(posterior.noise):
        probabilities = posterior.probabilities(held_out, draw).T
        probabilities[~task.testable] = 1 / classes
        given = np.maximum(paired, noise / (classes - 1))  # P(label | class), classes by labels
        np.fill_diagonal(given, 0)
        given *= c.MOST_OF_CLASS / np.maximum(given.sum(axis=1, keepdims=True), c.MOST_OF_CLASS)
        rates.append(np.average(given.sum(axis=1), weights=np.bincount(task.codes)))
        np.fill_diagonal(given, 1 - given.sum(axis=1))
        before += probabilities
        after += posterior_of_class(probabilities, task.codes, given)
    return Audit(before / len(rates), after / len(rates), float(np.mean(rates)))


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
    np.add.at(
        expected,
        best[clear],
        (probabilities * (1 - noise) + (1 - probabilities) * noise / (classes - 1))[clear],
    )
    surprising = pdtrc(np.maximum(seen - 1, 0), expected) < c.PAIR_CHANCE  # P(Poisson >= seen)
    rates = surprising * np.maximum(seen - c.PAIR_SLACK, 0) / (seen.sum(axis=1, keepdims=True) + c.PAIR_SLACK)
    confused = probabilities.T @ probabilities / (probabilities.sum(axis=0)[:, None] + 1e-30)
    return np.clip(rates, c.PAIR_CONFUSION * confused, c.MOST_OF_PAIR)


def among_equal_rows(audit: Audit, task: Task) -> tuple[Array, Array]:
    """For each label, its row's probabilities, and the votes for an unlabelled row that equals it.

    Equal rows can truly differ in class, as in a table of a few categories. Where they do, the labels at a
    node
    are a sample of its mix of classes: each is judged against the others, and does not correct them.
    """
    own, group = np.eye(task.classes)[task.codes], np.unique(task.labeled, return_inverse=True)[1]

    def totals(values: Array) -> Array:
        sums = np.zeros_like(own)
        np.add.at(sums, group, values)
        return sums[group]

    others = totals(own) - own
    mates = others.sum(axis=1, keepdims=True)
    # In a Dirichlet mix worth s labels, two of a node disagree s / (s + 1) times as often as by chance.
    shared = mates[:, 0] > 0
    seen, chance = (
        np.sum((each * (1 - own))[shared]) for each in (others / np.maximum(mates, 1), audit.before)
    )
    ratio = min(seen / (chance + c.CHANCE_CLASHES), c.MOST_CLASHES)
    strength = c.SURROUNDINGS + ratio / (1 - ratio)
    mixed = posterior_of_class(others + strength * audit.before, task.codes, audit.noise)
    after = np.where(shared[:, None], mixed, audit.after)
    return after, totals(after) + strength * totals(audit.before) / (mates + 1)
