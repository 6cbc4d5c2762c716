"""Ridge regression, which suits wide data."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fewlabel._operators import Affine, Program
from fewlabel._utils import Array, Features
from fewlabel.auto.members._base import Member, Output, Problem
from fewlabel.auto.members._ridge import MOST_LABELS, ridge


@dataclass(frozen=True, kw_only=True)
class Linear(Member):
    penalty: float
    supervised: bool = True
    uses_distances: bool = False

    def fit(self, problem: Problem) -> Output:
        parts, codes = problem.labels(self.view, MOST_LABELS)
        means = [np.asarray(part.sum(axis=0)) / part.shape[0] for part in problem.sample(self.view)]
        gram = np.sum(list(map(_centred_gram, parts, means)), axis=0)
        dual, held_out = ridge(gram, codes, problem.classes, self.penalty)
        weights = [
            part.T @ dual - np.outer(mean, dual.sum(axis=0)) for part, mean in zip(parts, means, strict=True)
        ]
        bias = -np.sum(list(map(np.matmul, means, weights)), axis=0)
        return Output(Program().then("scores", Affine(tuple(weights), bias), *self.view), held_out)


def _centred_gram(rows: Features, mean: Array) -> Array:
    if not sp.issparse(rows):
        return (centred := rows - mean) @ centred.T
    along = rows @ mean
    return (rows @ rows.T).toarray() - along - along[:, None] + mean @ mean
