"""The members that spread labels over a graph."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fewlabel._utils import Array, Run, Sparse
from fewlabel.auto._axes import unit_rows
from fewlabel.auto._members import soft_log
from fewlabel.graph import GraphSolver, PointIndex, Space, drop_self, link

_NEIGHBORS = 15
_ONE_WAY = 0.05  # the weight of a link that is not returned
_REMOTE = 3  # a link is cut beyond this many radii of its far end, and of nine nodes in ten
_ALPHA = 0.99
_PROBES = 22
_TOLERANCE, _MOST_ITERATIONS = 1e-3, 500


@dataclass(frozen=True)
class Graph:
    weights: Sparse
    nodes: Array  # each row's node

    @classmethod
    def of_view(cls, view: Array, seed: int, run: Run) -> tuple["Graph", PointIndex, Array]:
        """The graph of mostly mutual neighbours, its index, and each node's distance to its furthest one."""
        points = Space("euclidean", view.shape[1], False, view.dtype).points(view, run)
        count = int(np.clip(len(points) // 4, 1, _NEIGHBORS))
        index = PointIndex.build(points, count, seed, run)
        ids, distances = drop_self(*index.search(None, run))
        radii = distances.max(axis=1, initial=0)
        # In many dimensions all neighbours are about as far, so what counts is the excess over the nearest.
        excess = distances**2 - distances[:, :1] ** 2
        weights = np.exp(-3 * excess / np.maximum(excess[:, -1:], 1e-30))
        weights /= weights.sum(axis=1, keepdims=True)
        weights[distances > _REMOTE * np.maximum(radii, np.quantile(radii, 0.9))[ids]] = 0
        directed = link(ids, weights, len(points))
        directed.sort_indices()
        reverse = directed.T.tocsr()
        both = directed.multiply(reverse).sqrt() + _ONE_WAY * (directed + reverse)
        return cls(sp.csr_array(sp.csr_matrix(both)), points.of_row), index, radii

    def components(self) -> Array:
        """Each row's connected component."""
        return connected_components(self.weights, connection="strong")[1][self.nodes]

    def cut(self, codes: Array, classes: int) -> float:
        """Given each row's class, the mean share of a class's links that leaves it; 1 for an empty class."""
        of_node = np.empty(self.weights.shape[0], np.intp)
        of_node[self.nodes] = codes
        starts, links = np.repeat(of_node, np.diff(self.weights.indptr)), self.weights.data
        inside = np.bincount(starts, links * (starts == of_node[self.weights.indices]), classes)
        return float(1 - np.mean(inside / (np.bincount(starts, links, classes) + 1e-30)))

    def smooth(self, values: Array, alpha: float, run: Run) -> Array:
        """The mean of `values` where a walk from each row ends, if it goes on with probability alpha."""
        sizes = np.bincount(self.nodes)
        means = link(self.nodes[:, None], 1 / sizes[self.nodes, None], len(sizes)).T @ values
        degrees = self.weights.sum(axis=1)[:, None]
        smoothed = self._solve(degrees * means * ((1 - alpha) / alpha), alpha, 10 * _TOLERANCE, run)
        return np.where(degrees > 0, smoothed, means)[self.nodes].astype(np.float32)

    def vote(self, rows: Array, codes: Array, classes: int, run: Run) -> list[tuple[Array, Array]]:
        """Two readings of the labels' influence G = (D / alpha - W)^-1, for all rows and held out.

        Holding label i out takes G_ii. The labels are dealt into a few probes, each one more column to solve.
        A probe gives G_ii plus the influence of i's mates in it: those of i's class are held out too, and the
        others' is estimated from their classes' totals. With no more labels than probes, this is exact.
        """
        count, at = len(codes), self.nodes[rows]
        probes = np.empty(count, np.intp)
        probes[np.argsort(codes, kind="stable")] = np.arange(count) % _PROBES
        right = np.zeros((self.weights.shape[0], classes + probes.max() + 1), np.float32)
        np.add.at(right, (at, codes), 1)
        np.add.at(right, (at, classes + probes), 1)
        solved = self._solve(right, _ALPHA, _TOLERANCE, run)

        own = np.eye(classes, dtype=bool)[codes]
        counts = own.sum(axis=0)
        mates = np.zeros((_PROBES, classes))
        np.add.at(mates, (probes, codes), 1)
        influence = solved[at, :classes]
        strangers = np.sum(influence * ~own * mates[probes] / np.maximum(counts, 1), axis=1)
        influence[own] -= solved[at, classes + probes] - strangers
        # Weighted by degree, every label's mean influence is the same.
        level = _ALPHA / (1 - _ALPHA) / (self.weights.sum() or 1)
        everywhere = _readings(solved[:, :classes], counts, level)
        held_out = _readings(influence, counts - own * mates[probes], level)
        return [(scores[self.nodes], held) for scores, held in zip(everywhere, held_out, strict=True)]

    def _solve(self, right: Array, alpha: float, tolerance: float, run: Run) -> Array:
        degrees = self.weights.sum(axis=1)
        diagonal = np.where(degrees > 0, degrees, 1) / alpha
        return GraphSolver(run, tolerance, _MOST_ITERATIONS).solve(
            self.weights, diagonal, right.astype(np.float32, copy=False)
        )


def _readings(influence: Array, counts: Array, level: float) -> tuple[Array, Array]:
    """Influence above its mean level, which suits classes of like size; and its shares, which suit any."""
    roots = np.sqrt(np.maximum(counts, 1))
    excess = (influence - level * counts) / roots
    masses = (np.maximum(influence, 0) + 1e-3 * level * (counts + 1)) / roots
    excess -= excess.mean(axis=1, keepdims=True)
    shares = masses / masses.sum(axis=1, keepdims=True)
    return unit_rows(excess).astype(np.float32), soft_log(shares).astype(np.float32)
