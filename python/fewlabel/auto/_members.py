"""The members that score any row directly.

Each `fit` also returns the scores that its labelled rows get without their own labels.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fewlabel._utils import Array, Run, core
from fewlabel.auto._views import Rows

_LINEAR_PENALTY, _KERNEL_PENALTY = 0.1, 0.3  # over the mean of the kernel's diagonal
_CENTRING_ROWS = 128
_ROUNDS, _MOST_TREE_ROWS = 40, 5000
_FLOOR = 0.1  # of an even share, added to a probability so that no member can veto a class


def soft_log(shares: Array, axis: int = -1) -> Array:
    return np.log(shares + _FLOOR / shares.shape[axis])


@dataclass(frozen=True)
class Linear:
    """Ridge regression on the columns and the words."""

    of_columns: Array
    of_terms: Array

    @classmethod
    def fit(cls, labeled: Rows, onehot: Array, sample: Rows) -> tuple["Linear", Array]:
        columns, terms = labeled.columns - sample.columns.mean(axis=0), labeled.terms
        mean = np.asarray(sample.terms.sum(axis=0)) / len(sample.columns)
        along = terms @ mean
        gram = columns @ columns.T + ((terms @ terms.T).toarray() - along - along[:, None] + mean @ mean)
        dual, held_out = ridge(gram, onehot, _LINEAR_PENALTY)
        linear = cls(columns.T @ dual, terms.T @ dual - np.outer(mean, dual.sum(axis=0)))
        return linear, held_out + linear.scores(sample).mean(axis=0)

    def scores(self, rows: Rows) -> Array:
        return rows.columns @ self.of_columns + rows.terms @ self.of_terms


@dataclass(frozen=True)
class Kernel:
    """Ridge regression with a Gaussian kernel on the fine view, centred on a sample of all rows."""

    centres: Array
    gamma: float
    weights: Array

    @classmethod
    def fit(cls, labeled: Rows, onehot: Array, sample: Rows) -> tuple["Kernel", Array]:
        others, count = sample.fine[-_CENTRING_ROWS:], len(onehot)
        gamma = 1 / (float(np.median(squared_distances(others, others))) + 1e-6)
        centres = np.vstack([labeled.fine, others])
        gram = np.exp(-gamma * squared_distances(centres, centres))
        means = gram[count:].mean(axis=0)
        offsets = means[:count] - means[count:].mean()
        dual, held_out = ridge(gram[:count, :count] - means[:count, None] - offsets, onehot, _KERNEL_PENALTY)
        spread = np.tile(dual.sum(axis=0) / -len(others), (len(others), 1))
        return cls(centres, gamma, np.vstack([dual, spread])), held_out + offsets @ dual

    def scores(self, rows: Rows) -> Array:
        squares = squared_distances(rows.fine, self.centres)
        squares *= -self.gamma
        return np.exp(squares, out=squares) @ self.weights


@dataclass(frozen=True)
class Forest:
    """Extremely randomised trees on the columns and the topics."""

    trees: Any  # as the core takes them

    @classmethod
    def fit(cls, labeled: Rows, codes: Array, classes: int, seed: int, run: Run) -> tuple["Forest", Array]:
        table = np.hstack([labeled.columns, labeled.topics])
        tries = int(np.ceil(min(0.4 * table.shape[1], 3 * np.sqrt(table.shape[1]))))
        trees, held_out = core.grow_forest(
            table, codes, classes, (_ROUNDS, tries, _MOST_TREE_ROWS, seed), run
        )
        return cls(trees), soft_log(held_out)

    def scores(self, rows: Rows) -> Array:
        table = np.hstack([rows.columns, rows.topics]) if rows.topics.size else rows.columns
        return soft_log(core.vote_forest(self.trees, np.ascontiguousarray(table, np.float32), Run(1)))


def ridge(gram: Array, onehot: Array, penalty: float) -> tuple[Array, Array]:
    """With H = (K + penalty I)^-1, the dual weights A = H T and the leave-one-out fits T_i - A_i / H_ii.

    A class's targets are divided by the square root of its count, halfway to giving each the same say.
    """
    targets = onehot / np.sqrt(np.maximum(onehot.sum(axis=0), 1))
    targets -= targets.mean(axis=1, keepdims=True)
    identity = np.eye(len(gram))
    inverse = cho_solve(cho_factor(gram + (penalty * gram.diagonal().mean() + 1e-4) * identity), identity)
    dual = inverse @ targets
    return dual.astype(np.float32), targets - dual / inverse.diagonal()[:, None]


def squared_distances(rows: Array, others: Array) -> Array:
    squares = rows @ (-2 * others.T)
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)
