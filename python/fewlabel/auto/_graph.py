"""A weighted graph on some rows, and what is computed on it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from fewlabel._utils import Array, Run, Sparse
from fewlabel.graph import GraphSolver, link

_TOLERANCE, _MOST_ITERATIONS = 1e-3, 500


@dataclass(frozen=True)
class Graph:
    weights: Sparse
    vertices: Array  # each row's; several rows may share one

    def components(self) -> Array:
        """Each row's connected component."""
        return connected_components(self.weights, connection="strong")[1][self.vertices]

    def cut(self, codes: Array, classes: int) -> float:
        """Given each row's class, the mean share of a class's links that leaves it; 1 for an empty class."""
        of_vertex = np.empty(self.weights.shape[0], np.intp)
        of_vertex[self.vertices[: len(codes)][::-1]] = codes[::-1]  # the first row of each
        starts, links = np.repeat(of_vertex, np.diff(self.weights.indptr)), self.weights.data
        inside = np.bincount(starts, links * (starts == of_vertex[self.weights.indices]), classes)
        return float(1 - np.mean(inside / (np.bincount(starts, links, classes) + 1e-30)))

    def smooth(self, values: Array, alpha: float, run: Run) -> Array:
        """The mean of `values` where a walk from each row ends, if it goes on with probability alpha."""
        sizes = np.bincount(self.vertices)
        means = link(self.vertices[:, None], 1 / sizes[self.vertices, None], len(sizes)).T @ values
        degrees = self.weights.sum(axis=1)[:, None]
        smoothed = self.solve(degrees * means * ((1 - alpha) / alpha), alpha, run, 10 * _TOLERANCE)
        return np.where(degrees > 0, smoothed, means)[self.vertices].astype(np.float32)

    def solve(self, right: Array, alpha: float, run: Run, tolerance: float = _TOLERANCE) -> Array:
        """(D / alpha - W)^-1 `right`, by vertex."""
        degrees = self.weights.sum(axis=1)
        diagonal = np.where(degrees > 0, degrees, 1) / alpha
        solver = GraphSolver(run, tolerance, _MOST_ITERATIONS)
        return solver.solve(self.weights, diagonal, right.astype(np.float32, copy=False))
