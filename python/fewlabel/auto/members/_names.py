"""What the classes' names say of each row, which counts most where labels are fewest."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import Softmax, unit_rows
from fewlabel._utils import Array
from fewlabel.auto.members._base import Member, Output, Problem
from fewlabel.auto.members._ridge import MOST_LABELS, ridge

_USUAL_AGREEMENT, _USUAL_LABELS = 0.6, 2


@dataclass(frozen=True, kw_only=True)
class Names(Member):
    """Its prior is multiplied by agreement^2 (1 + `boost` / (labels per class)^3)."""

    boost: float

    def suits(self, problem: Problem) -> bool:
        return problem.name_scores is not None

    def fit(self, problem: Problem) -> Output:
        scores = np.asarray(problem.name_scores)
        held_out, per_class = scores[problem.labeled], len(problem.codes) / problem.classes
        factor = _agreement(held_out, problem.codes) ** 2 * (1 + self.boost / per_class**3)
        return Output(scores, held_out, factor)


@dataclass(frozen=True, kw_only=True)
class NamedRidge(Member):
    """Ridge regression on the names' probabilities and a smoothed view, which learns where the names err."""

    penalty: float
    sharpness: float = 1.5
    length: float = 0.7  # of the names' part of a row; that of the view's is 1
    alpha: float = 0.5

    multithreaded = True

    def suits(self, problem: Problem) -> bool:
        return problem.name_scores is not None

    def fit(self, problem: Problem) -> Output:
        (view,) = problem.view(self.view, np.arange(problem.nodes))
        smoothed = unit_rows(problem.graphs[self.view[0]].smooth(view, self.alpha, problem.run))
        named = Softmax(self.sharpness)(np.asarray(problem.name_scores))
        rows = np.hstack([smoothed, self.length * unit_rows(named - named.mean(axis=0))])
        rows -= rows.mean(axis=0)
        labeled = rows[problem.labeled[:MOST_LABELS]]
        dual, held_out = ridge(
            labeled @ labeled.T, problem.codes[:MOST_LABELS], problem.classes, self.penalty
        )
        return Output(rows @ (labeled.T @ dual), held_out)


def _agreement(scores: Array, codes: Array) -> float:
    """The labelled rows' mean score for their own class, over that for their best; shrunk."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    ratio = scores[np.arange(len(codes)), codes].sum() / (scores.max(axis=1).sum() + 1e-12)
    shrunk = (len(codes) * ratio + _USUAL_LABELS * _USUAL_AGREEMENT) / (len(codes) + _USUAL_LABELS)
    return float(np.clip(shrunk, 0.02, 1))
