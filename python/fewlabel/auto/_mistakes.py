"""How likely each label is to be wrong.

The pool allows for mistakes that name any other class. People also mistake one class for one other.
"""

import numpy as np
import pandas as pd
from scipy.special import pdtrc, softmax

from fewlabel._utils import Array
from fewlabel.auto._pool import Posterior

_CHANCE = 0.2  # a pair's count is ignored if the pool expects so many at least this often
_SLACK = 2  # labels, taken off the count
_CONFUSION = 0.05  # where the pool confuses two classes, people do at least this share as often
_MOST_OF_PAIR, _MOST_OF_CLASS = 0.4, 0.6


def judge(posterior: Posterior, held_out: Array, codes: Array) -> tuple[Array, Array, float]:
    """The labelled rows' probabilities, rows by classes, before and after their own labels are seen; and the
    rate of wrong labels."""
    classes, counts = held_out.shape[1], np.bincount(codes)
    paired = paired_mistakes(posterior.logits(held_out), codes, float(posterior.noise.mean()))
    before, after = np.zeros((2, classes, len(codes)))
    rate = 0.0
    for draw, noise in enumerate(posterior.noise):
        probabilities = posterior.probabilities(held_out, draw)
        probabilities[:, counts[codes] == 1] = 1 / classes  # no other label can speak for a class's only one
        given = np.maximum(paired, noise / (classes - 1))  # P(label | class), classes by labels
        np.fill_diagonal(given, 0)
        given *= _MOST_OF_CLASS / np.maximum(given.sum(axis=1, keepdims=True), _MOST_OF_CLASS)
        rate += float(np.average(given.sum(axis=1), weights=counts))
        np.fill_diagonal(given, 1 - given.sum(axis=1))
        joint = probabilities * given[:, codes]
        before += probabilities
        after += joint / joint.sum(axis=0)
    draws = len(posterior.noise)
    return before.T / draws, after.T / draws, rate / draws


def paired_mistakes(logits: Array, codes: Array, noise: float) -> Array:
    """At least how often each class (row) is labelled as each other (column), from held-out logits.

    The clearer half of a class's rows hardly overlaps another class. If more of them bear its label than
    overlap and `noise` explain, those are mistakes.
    """
    classes, best, shares = logits.shape[1], logits.argmax(axis=1), softmax(logits, axis=1)
    margins = np.ptp(np.partition(logits, -2, axis=1)[:, -2:], axis=1)
    clear = pd.Series(margins).groupby(best).rank(pct=True).to_numpy() > 0.5
    seen, expected = np.zeros((2, classes, classes))
    np.add.at(seen, (best[clear], codes[clear]), 1)
    np.add.at(
        expected, best[clear], shares[clear] * (1 - noise) + (1 - shares[clear]) * noise / (classes - 1)
    )
    surprising = pdtrc(np.maximum(seen - 1, 0), expected) < _CHANCE  # P(Poisson >= seen)
    rates = surprising * np.maximum(seen - _SLACK, 0) / (seen.sum(axis=1, keepdims=True) + _SLACK)
    confused = shares.T @ shares / (shares.sum(axis=0)[:, None] + 1e-30)
    return np.clip(rates, _CONFUSION * confused, _MOST_OF_PAIR)
