"""Labels spread over a graph, which suits curved clusters."""

from dataclasses import dataclass

import numpy as np

from fewlabel._operators import unit_rows
from fewlabel._utils import Array
from fewlabel.auto.members._base import Member, Output, Problem

_PROBES = 22
# A graph of more vertices gets just enough probes to fill a block of the solver's columns.
_LARGE, _FEWEST_PROBES, _BLOCK = 20_000, 6, 16


@dataclass(frozen=True, kw_only=True)
class Diffusion(Member):
    """Scores from the classes' influence G Y, where G = (D / alpha - W)^-1.

    Without a `floor` they are the influence above its mean level, which suits classes of like size. With one,
    they are the logarithms of its shares, which suit any.
    """

    alpha: float
    floor: float | None  # of an even share

    multithreaded = True

    def fit(self, problem: Problem) -> Output:
        graph = problem.graphs[self.view[0]]
        # Weighted by degree, every label's mean influence is the same.
        level = self.alpha / (1 - self.alpha) / (graph.degrees.sum() or 1)
        everywhere, held_out = problem.once(_influence, self.view[0], self.alpha)
        return Output(self.score(*everywhere, level)[graph.vertices], self.score(*held_out, level))

    def score(self, influence: Array, counts: Array, level: float) -> Array:
        roots = np.sqrt(np.maximum(counts, 1), dtype=np.float32)
        if self.floor is None:
            excess = (influence - (level * counts).astype(np.float32)) / roots
            return unit_rows(excess - excess.mean(axis=1, keepdims=True))
        masses = (np.maximum(influence, 0) + (1e-3 * level * (counts + 1)).astype(np.float32)) / roots
        return np.log(masses / masses.sum(axis=1, keepdims=True) + self.floor / influence.shape[1])


def _influence(problem: Problem, view: str, alpha: float) -> list[tuple[Array, Array]]:
    """At each vertex, and at each label without it; both with the counts of the labels that it comes from.

    Holding label i out takes G_ii. The labels are dealt into a few probes, each one more column to solve. A
    probe gives G_ii plus the influence of i's mates in it: those of i's class are held out too, and the
    others' is estimated from their classes' totals. With no more labels than probes, this is exact.
    """
    graph, codes, classes = problem.graphs[view], problem.codes, problem.classes
    count = _PROBES
    if graph.weights.shape[0] > _LARGE:
        count = _FEWEST_PROBES + -(classes + _FEWEST_PROBES) % _BLOCK
    at, probes = graph.vertices[problem.labeled], np.empty(len(codes), np.intp)
    probes[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % count
    right = np.zeros((graph.weights.shape[0], classes + probes.max() + 1), np.float32)
    np.add.at(right, (at, codes), 1)
    np.add.at(right, (at, classes + probes), 1)
    solved = graph.solve(right, alpha, problem.run)

    own, mates = np.eye(classes, dtype=bool)[codes], np.zeros((count, classes))
    np.add.at(mates, (probes, codes), 1)
    counts, influence = own.sum(axis=0), solved[at, :classes]
    strangers = np.sum(influence * ~own * mates[probes] / np.maximum(counts, 1), axis=1)
    influence[own] -= solved[at, classes + probes] - strangers
    return [(solved[:, :classes], counts), (influence, counts - own * mates[probes])]
