"""Operators on a score or a probability for each class."""

import math
from dataclasses import dataclass

import numpy as np

from fewlabel._operators._program import Operator
from fewlabel._utils import Array


@dataclass(frozen=True)
class Softmax(Operator):
    """softmax(inverse_temperature x logits)."""

    inverse_temperature: float = 1.0

    def __call__(self, logits: Array) -> Array:
        by_class = np.multiply(logits.T, self.inverse_temperature, order="C")
        return softmax_in_place(by_class, np.log(np.finfo(by_class.dtype).tiny) / 2).T


@dataclass(frozen=True)
class Log(Operator):
    """log(p + floor)."""

    floor: float

    def __call__(self, probabilities: Array) -> Array:
        return np.log(probabilities + self.floor)


@dataclass(frozen=True)
class Mix(Operator):
    """t p + (1 - t) `fallback`, where t is `trust` times each further input, but at least `least_trust`."""

    fallback: Array | float
    trust: float = 1.0
    least_trust: float = 0.0

    def __call__(self, probabilities: Array, *trusts: Array) -> Array:
        product = math.prod((each.astype(np.float64).reshape(-1, 1) for each in trusts), start=self.trust)
        trust = np.maximum(product, self.least_trust)
        return trust * probabilities + (1 - trust) * self.fallback


@dataclass(frozen=True)
class Tilt(Operator):
    """Probabilities whose largest is that of the class with the largest logit plus margin. A class gets its
    margin times exp(-`decay` x how far it then trails), so the odds change little but in close calls."""

    margins: Array
    decay: float

    def __call__(self, logits: Array) -> Array:
        logits = logits.astype(np.float64)
        raised = logits + self.margins
        closeness = np.exp(self.decay * np.maximum(raised - raised.max(axis=1, keepdims=True), -20))
        return np.ascontiguousarray(Softmax()(logits + closeness * self.margins))


@dataclass(frozen=True)
class Product(Operator):
    """Of its inputs, each a number for each row."""

    def __call__(self, first: Array, *others: Array) -> Array:
        return math.prod((each.ravel() for each in others), start=first.ravel())


@dataclass(frozen=True)
class Nearness(Operator):
    """1 for a row that is no longer than `radius`, and beyond it `radius` / length."""

    radius: float

    def __call__(self, rows: Array) -> Array:
        return self.radius / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float)), self.radius)


@dataclass(frozen=True)
class Below(Operator):
    """Whether the product of its inputs, each a number for each row, is under the `limit`."""

    limit: float

    def __call__(self, *factors: Array) -> Array:
        return Product()(*factors) < self.limit


@dataclass(frozen=True)
class Fade(Operator):
    """A `Mix` with even shares, whose trust is 1 up to a distance of `span`, and then span / distance."""

    span: float
    least_trust: float = 1e-6  # enough to decide a row's class

    def __call__(self, probabilities: Array, distances: Array) -> Array:
        if not np.count_nonzero(distances > self.span):
            return probabilities
        mix = Mix(1 / probabilities.shape[1], least_trust=self.least_trust)
        return mix(probabilities, self.span / np.maximum(distances, self.span))


@dataclass(frozen=True)
class Favor(Operator):
    """softmax(logits), in which the class with the largest logit + `margins` is the likeliest.

    Where it was not, it takes the share `lead` of what it and the likeliest have together.
    """

    margins: Array
    lead: float

    def __call__(self, logits: Array) -> Array:
        logits = logits.astype(np.float64)
        best, chosen, shares = (
            logits.argmax(axis=1),
            (logits + self.margins).argmax(axis=1),
            Softmax()(logits),
        )
        rows = np.flatnonzero(best != chosen)
        pair = shares[rows, best[rows]] + shares[rows, chosen[rows]]
        # With three in the race, the third must not come out ahead either.
        shares[rows] = np.minimum(shares[rows], (1 - self.lead) * pair[:, None])
        shares[rows, best[rows]], shares[rows, chosen[rows]] = (1 - self.lead) * pair, self.lead * pair
        return np.ascontiguousarray(shares / shares.sum(axis=1, keepdims=True))


def softmax_in_place(logits: Array, lowest: float = -30) -> Array:
    """Over the last axis but one, as few classes on the last would be slow. So are subnormal numbers, so no
    logit counts as more than -`lowest` behind the best."""
    logits -= logits.max(axis=-2, keepdims=True)
    np.exp(np.maximum(logits, lowest, out=logits), out=logits)
    logits /= logits.sum(axis=-2, keepdims=True)
    return logits
