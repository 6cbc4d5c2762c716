"""A weighted graph on some rows, and what is computed on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from fewlabel._utils import Array, Run, Sparse
from fewlabel.graph import GraphSolver, link

_TOLERANCE, _MOST_ITERATIONS = 1e-3, 500
_LINKS = 8000  # of the stronger half, by which a cut is judged


@dataclass(frozen=True)
class Graph:
    weights: Sparse
    vertices: Array  # each row's; several rows may share one

    @cached_property
    def first_rows(self) -> Array:
        """Of each vertex."""
        return np.unique(self.vertices, return_index=True)[1]

    @cached_property
    def degrees(self) -> Array:
        return self.weights.sum(axis=1)

    @cached_property
    def components(self) -> Array:
        """Each row's connected component."""
        return connected_components(self.weights, connection="strong")[1][self.vertices]

    def cuts(self, labellings: Array, classes: int) -> Array:
        """For each labelling of the first rows, the mean share of a class's links that leaves it; 1 for an
        empty class. Those rows must cover the vertices."""
        first_row, links = self.first_rows, self.weights.tocoo()
        strong = np.flatnonzero(links.data >= np.median(links.data[:_LINKS])) if links.nnz else links.row
        strong = strong[:: len(strong) // _LINKS + 1]
        starts, ends = (labellings.take(first_row[each[strong]], axis=1) for each in (links.row, links.col))
        places = 2 * (starts + classes * np.arange(len(labellings))[:, None]) + (starts == ends)
        counts = np.bincount(places.ravel(), minlength=2 * classes * len(labellings)).reshape(-1, classes, 2)
        return 1 - np.mean(counts[..., 1] / (counts.sum(axis=2) + 1e-30), axis=1)

    def smooth(self, values: Array, alpha: float, run: Run) -> Array:
        """The mean of `values` where a walk from each row ends, if it goes on with probability alpha."""
        sizes = np.bincount(self.vertices)
        means = link(self.vertices[:, None], 1 / sizes[self.vertices, None], len(sizes)).T @ values
        means, degrees = means.astype(np.float32), self.degrees.astype(np.float32)[:, None]
        smoothed = self.solve(degrees * means * ((1 - alpha) / alpha), alpha, run, 10 * _TOLERANCE)
        return np.where(degrees > 0, smoothed, means)[self.vertices]

    def solve(self, right: Array, alpha: float, run: Run, tolerance: float = _TOLERANCE) -> Array:
        """(D / alpha - W)^-1 `right`, by vertex."""
        diagonal = np.where(self.degrees > 0, self.degrees, 1) / alpha
        solver = GraphSolver(run, tolerance, _MOST_ITERATIONS)
        return solver.solve(self.weights, diagonal, right.astype(np.float32, copy=False))
