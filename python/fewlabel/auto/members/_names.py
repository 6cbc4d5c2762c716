"""What the classes' names say of each row, which counts most where labels are fewest."""

from dataclasses import dataclass

import numpy as np

from fewlabel._utils import Array
from fewlabel.auto.members._base import Member, Output, Problem

_USUAL_AGREEMENT, _USUAL_LABELS = 0.6, 2


@dataclass(frozen=True, kw_only=True)
class Names(Member):
    """Its prior is multiplied by `strength` x agreement^2 / (labels per class)."""

    strength: float

    def suits(self, problem: Problem) -> bool:
        return problem.name_scores is not None

    def fit(self, problem: Problem) -> Output:
        scores = np.asarray(problem.name_scores)
        held_out, per_class = scores[problem.labeled], len(problem.codes) / problem.classes
        factor = self.strength * _agreement(held_out, problem.codes) ** 2 / per_class
        return Output(scores, held_out, factor)


def _agreement(scores: Array, codes: Array) -> float:
    """The labelled rows' mean score for their own class, over that for their best; shrunk."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    ratio = scores[np.arange(len(codes)), codes].sum() / (scores.max(axis=1).sum() + 1e-12)
    shrunk = (len(codes) * ratio + _USUAL_LABELS * _USUAL_AGREEMENT) / (len(codes) + _USUAL_LABELS)
    return float(np.clip(shrunk, 0.02, 1))
