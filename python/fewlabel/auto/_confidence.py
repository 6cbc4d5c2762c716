"""From logits to probabilities that mean what they say, and to an estimate of accuracy."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

from fewlabel._utils import Array

_LEAST_SHARE = 0.7  # of the rows that a class is expected to have, it is given at least this many
_NORMAL_90 = 1.645
_MODEL_SPREAD = 0.27  # of logit(accuracy), for what the posterior cannot see: that its model is not the truth
_USUAL_AGREEMENT, _AGREEMENT_SAY = 0.87, 0.65  # with 50 components, and with 10 labels
_EASE = 0.3  # the odds of agreeing by accident go as this power of 1 / components


def after_second_look(accuracy: float, noise: float, classes: int) -> float:
    """The accuracy to expect once wrong labels are mended. They scatter over more than two classes, and are
    then easily outvoted."""
    return float(expit(logit(accuracy) + noise * (1 - 2 / classes)))


def given_agreement(accuracy: float, agreement: float, labels: int, components: int) -> float:
    """A few labels hardly tell easy data from hard, so `accuracy` is then mostly its prior. The unlabelled
    rows do: where unlike members agree on them, they tend to be right. Its say fades as labels come in."""
    usual = logit(_USUAL_AGREEMENT) + _EASE * np.log(max(50 / components, 1))
    surplus = logit(np.clip(agreement, 0.3, 0.97)) - usual
    return float(expit(logit(accuracy) + _AGREEMENT_SAY * np.sqrt(min(10 / labels, 1)) * surplus))


def sharpness_for(logits: Array, accuracy: float) -> float:
    """The factor on `logits` at which their mean confidence is `accuracy`, or as near as it can come."""

    def excess(power: float) -> float:
        return float(softmax(np.exp(power) * logits, axis=1).max(axis=1).mean() - accuracy)

    low, high = -4.0, 0.5
    if excess(low) >= 0 or excess(high) <= 0:
        return float(np.exp(low if excess(low) >= 0 else high))
    return float(np.exp(brentq(excess, low, high, xtol=1e-5)))


def rare_class_reach(logits: Array, expected: Array) -> Array:
    """For each class, by how much its logit may trail a row's best while it still takes the row.

    Where a rare class is nowhere the likeliest, the best guess for every row gives it up. It is then given
    the rows where it comes closest, up to part of its `expected` share of these.
    """
    gaps = logits.max(axis=1, keepdims=True) - logits
    wanted = np.minimum((_LEAST_SHARE * expected * len(logits)).astype(np.intp), len(logits) - 1)
    ordered = np.sort(gaps, axis=0)
    return ordered[wanted, np.arange(len(wanted))] * (expected < 1 / len(wanted))


def probabilities(logits: Array, reach: Array, trusted: Array) -> Array:
    """A class that takes a row by its reach is put just ahead of the row's best, as a toss-up."""
    logits = logits.astype(np.float64)
    rows, best, chosen = np.arange(len(logits)), logits.argmax(axis=1), (logits + reach).argmax(axis=1)
    shares = softmax(logits, axis=1)
    rows, best, chosen = (part[best != chosen] for part in (rows, best, chosen))
    pair = shares[rows, best] + shares[rows, chosen]
    shares[rows, chosen], shares[rows, best] = 0.505 * pair, 0.495 * pair
    # With three in the race, the third must not come out ahead of the pair.
    shares[rows] = np.minimum(shares[rows], 0.495 * pair[:, None])
    shares[rows, chosen] = 0.505 * pair
    shares /= shares.sum(axis=1, keepdims=True)
    trusted = trusted.astype(np.float64)[:, None]
    return trusted * shares + (1 - trusted) / logits.shape[1]


def interval(estimate: float, draws: Array, rows: int) -> tuple[float, float]:
    """90% limits for the accuracy on `rows` rows, given its value under each draw of the posterior."""
    centre = np.clip(estimate, 0.01, 0.999)
    slope = centre * (1 - centre)
    # Held-out labels are harder than the other rows, most of all if they were suggested, or if few rows err.
    unseen = np.array([_MODEL_SPREAD, _MODEL_SPREAD * max(logit(centre), 1)])
    spread = np.sqrt(logit(np.clip(draws, 0.001, 0.999)).var() + unseen**2 + 1 / (rows * slope))
    low, high = expit(logit(centre) + _NORMAL_90 * spread * np.array([-1, 1]))
    # Accuracy moves in steps of one row, and so can reach 1.
    return float(min(low, estimate)), float(1 if high > 1 - 0.5 / rows else max(high, estimate))
